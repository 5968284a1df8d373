"""Which columns a protocol names, and what it does with each. Keys are folded names.

A name may stand for three things: a column of the files, a column that a formula computes from those, or a measure.
Only columns of the files are read and stored. Everything else is derived from them.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from typing import TypeVar

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.designs.shared.row_columns import RowColumn, RowColumns
from monitor.errors import BadArgument, suggest
from monitor.notation.conditions import Clause, Conditions, clauses
from monitor.notation.formulas.tree import Formula
from monitor.notation.formulas.uses import expectations, names_in, steps_through_rows, subsets_in
from monitor.notation.values import Value, fold, value_of
from monitor.protocol.data import Data, Measure
from monitor.stats.arrays import require

# Two columns that no file has: the name of the file, and the number of the row.
FILE = "@file"
ROW = "@row"
_NO_TRIALS = (
    "uses no column of the files, so nothing says which rows are its trials."
    ' To count trials, count a column that each of them has, as in { count = "rt" }.'
)
Setting = TypeVar("Setting")


class Columns:
    def __init__(self, data: Data, hypotheses: Sequence[Hypothesis]) -> None:
        self.data = data
        self.computed = data.computed_formulas
        self.summaries = data.summaries
        """The measures that sum up trials or items."""
        self.formulas = data.formulas
        """The measures that a formula makes of others."""
        self.spelling: dict[str, str] = {}
        """Each name as the protocol first writes it."""
        self.labels: dict[str, set[Value]] = defaultdict(set)
        self.implied: dict[str, set[Value]] = {}
        """Labels that count without being named: an outcome's yes and no."""
        self.numeric: set[str] = set()
        self.scores: set[str] = set()
        """Columns whose numbers a hypothesis tests as they are."""
        self.truths: set[str] = set()
        """Columns that are taken to say true or false."""
        self.categories: set[str] = set()
        """Columns in which every label is a level."""
        self.grouping: set[str] = set()
        self.factors: set[str] = set()
        """Columns whose levels a hypothesis takes row by row."""
        self.codes: set[str] = set()
        """Columns that only tell apart the levels of a grouping, such as items."""
        self.cells = {subset.condition for one in hypotheses for subset in one.cell_measures}
        """The conditions that choose the trials of each cell of some factors."""
        self._follow_ups = [one.follow_up for one in hypotheses if one.follow_up]
        self._behind_computed: dict[str, list[str]] = {}

        # 1. What the hypotheses and `include` need of each id.
        self.id = self._name(data.id)
        self.id_sources = self.sources_of(self.id)
        self.measures = self._name(data.measures)
        self._name(data.computed)
        conditions = [data.include, *(hypothesis.where for hypothesis in hypotheses)]
        included, *subgrouped = map(self._judged, conditions)
        taken = list(map(self._taken_by, hypotheses))
        self.needs = [names + own + included for names, own in zip(taken, subgrouped, strict=True)]
        """For each hypothesis, the names that settle where an id stands with it."""
        for hypothesis in hypotheses:
            self._note_kinds(hypothesis)
        self.by_row = [self._taken_by_row(one, names) for one, names in zip(hypotheses, taken, strict=True)]
        """For each hypothesis, the columns that it takes of each trial, the outcome first."""
        self.ungrouped = any(one.row_columns and not own for one, own in zip(hypotheses, self.by_row, strict=True))
        """Whether a hypothesis could take trials, but does not group them by id."""
        self.row_outcomes = [names[0] for names in self.by_row if names]

        # 2. The columns that must be stored to give that.
        of_each_id = []
        for names, by_row, own in zip(taken, self.by_row, subgrouped, strict=True):
            of_each_id += [name for name in names if name not in by_row] + own + included
        of_each_id = [name for name in of_each_id if name not in self.measures] + self._items_and_terms()
        formulas = [*self.formulas.values(), *_formulas_in(conditions)]
        self._in_brackets = [subset.condition for formula in formulas for subset in subsets_in(formula)]
        self.trial, self.measured = self._rows_of_measures()
        """The columns that are needed row by row, and those of them whose values are summed up."""
        self.over_rows = [name for name in _distinct(of_each_id) if self._varies_with_the_rows(name)]
        """Computed columns that must have one value per id, but are worked out on its trials."""
        self.measured = _distinct(self.measured + self.sources_of(self.over_rows))
        self.session = self._name([data.session_by] if data.session_by and self.measured else [])
        self.trial = _distinct(self.trial + self.measured + [n for n in self.session if n not in self.computed])
        self.plain = self.sources_of(name for name in of_each_id if name not in self.over_rows)
        """The columns with one value per id."""
        self.stored = _distinct(self.plain + self.trial)
        self.shown = _distinct([*self.plain, *of_each_id, *self.measures])
        """What an observation has one value of."""

        # 3. The columns that filter, order or check the rows.
        self.filters = self.sources_of(self._judged(data.where))
        self.stored_filters = [name for name in self.filters if name not in (*self.id, FILE, ROW)]
        """They are stored too, so that a stricter `where` can be applied to what is stored."""
        self.in_sessions = _distinct(self.trial + self.stored_filters)
        """The columns that are stored row by row."""
        self.order = self._name([data.order_by] if data.order_by else [])
        self.run = self._name([data.repeats.by] if data.repeats else [])
        self.updates = set(map(fold, data.updates))
        self._checked = self._name(key for key in (*data.range, *data.recode) if "*" not in key)
        others = self.sources_of(self.session + self.order + self.run + self._checked)
        self.read = _distinct(self.id_sources + self.stored + self.filters + others)

        # 4. How each column's cells are read.
        self.ranges = self._by_column(data.range)
        self.numeric.update(self.ranges)
        self.padded = {*self.id, *self.id_sources} - self.numeric - self.grouping - self.factors
        """Columns in which leading zeros count."""
        self.codes -= self.numeric | self.padded | self.labels.keys()
        self.recodes = {
            column: {value_of(old): value_of(new) for old, new in table.items()}
            for column, table in self._by_column(data.recode).items()
        }

        # 5. The conditions, now that it is known how their values are read.
        self.where = clauses(data.where, padded=self.padded)
        self.include, *self.subgroups = (clauses(one, blank_waits=True, padded=self.padded) for one in conditions)
        self.where_of = {name: clauses(one.where, padded=self.padded) for name, one in self.summaries.items()}

    def sources_of(self, names: Iterable[str]) -> list[str]:
        """List the columns of the files that these columns are, or are computed from."""
        found = []
        for name in names:
            if name in self.computed and name not in self._behind_computed:
                self._behind_computed[name] = self.sources_of(self._used_by(self.computed[name], as_condition=False))
            found += self._behind_computed.get(name, [name])
        return _distinct(found)

    def has_a_whole_measure(self, present: Container[str]) -> bool:
        """Say whether these columns of a file are all that some summed-up column is computed from."""
        summed_up = [fold(name) for one in self.summaries.values() if one.over_rows for name in one.sources]
        needs = filter(None, (self.sources_of([name]) for name in summed_up + self.over_rows + self.row_outcomes))
        return any(all(source in present for source in sources) for sources in needs)

    def groupings_by_id(self, wanted: RowColumns) -> list[tuple[str, ...]]:
        """List the groupings in which no level has rows of two ids."""
        return [names for names in wanted.groupings if self.id and set(self.id) <= set(names)]

    def is_own_id(self, column: RowColumn) -> bool:
        """Say whether this column only tells whose a row is, which is known without storing it."""
        return column.kind == "label" and [fold(column.name)] == self.id

    def computed_from(self, name: str) -> list[str]:
        """List the columns in a computed column's formula. A column of the files has none."""
        return [part.name for part in names_in(self.computed[name])] if name in self.computed else []

    def sources_of_clause(self, clause: Clause) -> list[str]:
        return self.sources_of(name.name for name in names_in(clause.formula))

    def is_measure_in(self, item: str, scale: str) -> bool:
        """A scale's item may be another measure. Under the scale's own name it is the column."""
        return item != scale and item in self.measures

    def parts_of(self, name: str) -> list[str]:
        """List the names, each with one value per id, of which a formula or a scale is made."""
        if name in self.formulas:
            return [part.name for part in names_in(self.formulas[name])]
        if name in self.summaries and not self.summaries[name].over_rows:
            return list(map(fold, self.summaries[name].sources))
        return []

    def behind(self, names: Iterable[str]) -> set[str]:
        """Give the stored columns from which these columns and measures take their values."""
        found: set[str] = set()
        waiting = list(names)
        seen = set(waiting)
        while waiting:
            name = waiting.pop()
            parts = self.parts_of(name)
            measures = {part for part in parts if self.is_measure_in(part, name)}
            found.update(self.sources_of([part for part in parts if part not in measures] + self._row_names(name)))
            waiting += measures - seen
            seen |= measures
        return found

    def needed_by(self, position: int) -> set[str]:
        """Give the stored columns that settle where an id stands with the hypothesis at this position."""
        judged = map(self.behind_clause, self.include + self.subgroups[position])
        return self.behind(self.needs[position]).union(*judged)

    @cached_property
    def of_follow_up(self) -> set[str]:
        """The stored columns from which a time to an event, or that event, is taken."""
        return self.behind(fold(name) for one in self._follow_ups for name in (one.time, one.event))

    def times_of_event(self, name: str) -> set[str]:
        """If this stored column says whether an event happened, give those that say by when."""
        events = [one for one in self._follow_ups if name in self.behind([fold(one.event)])]
        return self.behind(fold(one.time) for one in events) - {name}

    def behind_clause(self, clause: Clause) -> set[str]:
        """Give the stored columns that a condition on each id depends on."""
        in_brackets = self.sources_of(_names_in_brackets([clause.formula]))
        return self.behind(name.name for name in names_in(clause.formula)).union(in_brackets)

    @cached_property
    def correctable(self) -> list[str]:
        """What can be corrected by hand for a whole id. A measure cannot, if it is also taken on some of its rows."""
        formulas = [
            *self.formulas.values(),
            *(clause.formula for own in (self.include, *self.subgroups) for clause in own),
        ]
        in_part = [subset.measure.name for formula in formulas for subset in subsets_in(formula)]
        for name in in_part:
            in_part += [part for part in self.parts_of(name) if part in self.measures and part not in in_part]
        return [name for name in _distinct([*self.plain, *self.measures]) if name not in in_part]

    @cached_property
    def correctable_in_a_trial(self) -> list[str]:
        return [name for name in self.trial if name not in self.session]

    @cached_property
    def computed_on_trials(self) -> list[str]:
        """The computed columns that can be worked out from the stored trials."""
        stored = set(self.in_sessions)
        return [name for name in self.computed if stored.issuperset(self.sources_of([name]))]

    @property
    def idle_patterns(self) -> list[str]:
        return [key for key in (*self.data.recode, *self.data.range) if not self._matching(key)]

    def check(self) -> None:
        """Refuse settings that name a column or a measure in a way that cannot work."""
        for setting, known in (("later", self.read), ("updates", self.stored + self.filters)):
            for key in getattr(self.data, setting):
                hint = suggest(key, [self.spelling[name] for name in known])
                complaint = f"{key!r} is no column of the files that the protocol uses.{hint}"
                require(f"data.{setting}", fold(key) in known, complaint)
        for name in self.computed.keys() & self.recodes.keys():
            raise BadArgument("data.recode", f"{self.spelling[name]!r} is computed. Change its formula instead.")
        for name in filter(self.steps, self.session + self.order + self.run + self._checked):
            complaint = "uses lag, lead or row(), so range, order_by, session_by and repeats cannot use it."
            raise BadArgument(f"data.computed.{self.spelling[name]}", complaint)
        for name in self.measures:
            self._check_measure(name)
        if self.over_rows and not self.measured:
            raise BadArgument(f"data.computed.{self.spelling[self.over_rows[0]]}", _NO_TRIALS)

    @cached_property
    def steps_through_rows(self) -> bool:
        """Whether the order of an id's rows matters."""
        wheres = _formulas_in(measure.where for measure in self.summaries.values())
        return any(map(steps_through_rows, [*self.computed.values(), *wheres, *self._in_brackets]))

    def _check_measure(self, name: str) -> None:
        key = f"data.measures.{self.spelling[name]}"
        if name in self.read and name not in self.stored:
            raise BadArgument(key, "id, where, recode, range and order_by take columns. Use `include` for a measure.")
        if name in self.summaries and self.summaries[name].over_rows and not self.measured:
            raise BadArgument(key, _NO_TRIALS)
        for item in self.summaries[name].reverse if name in self.summaries else ():
            if fold(item) not in self.ranges:
                raise BadArgument(key, f"to reverse {item!r}, give its lowest and highest value in `range`.")

    def _items_and_terms(self) -> list[str]:
        """List the columns that scales and formulas take of each id."""
        found = []
        for name in self.measures:
            if name in self.formulas:
                self._used_by(self.formulas[name], as_condition=False)
            else:
                sources = self._name(self.summaries[name].sources)
                if self.summaries[name].statistic != "count":
                    self.numeric.update(sources)
            found += [part for part in self.parts_of(name) if not self.is_measure_in(part, name)]
        return found

    def _rows_of_measures(self) -> tuple[list[str], list[str]]:
        """List all the columns that the measures take row by row, and those that they take for their values."""
        over_rows = [measure for measure in self.summaries.values() if measure.over_rows]
        used = [self._name(measure.sources) + self._judged(measure.where) for measure in over_rows]
        used += [self._used_by(condition, as_condition=True) for condition in self._in_brackets]
        summed_up = [fold(name) for measure in over_rows for name in measure.sources]
        return self.sources_of(chain(*used, *self.by_row)), self.sources_of(summed_up + self.row_outcomes)

    def _taken_by(self, hypothesis: Hypothesis) -> list[str]:
        """List the columns and measures whose values a hypothesis takes."""
        names = self._name(hypothesis.needs)
        if not hypothesis.row_columns:
            return names
        return [fold(column.name) for column in hypothesis.row_columns.columns if not self.is_own_id(column)]

    def _taken_by_row(self, hypothesis: Hypothesis, names: list[str]) -> list[str]:
        """A hypothesis takes trials only if it groups them by id, and its outcome is no measure.

        Where a measure has the name of the column that it sums up, that name is then the column's.
        """
        summed_up = {fold(name) for one in self.summaries.values() if one.over_rows for name in one.sources}
        columns = [name for name in names if name not in self.measures or name in summed_up]
        is_grouped = hypothesis.row_columns and self.groupings_by_id(hypothesis.row_columns)
        return columns if is_grouped and names[0] in columns else []

    def _row_names(self, name: str) -> list[str]:
        """List the columns that a measure takes row by row. A column stands for itself."""
        if name in self.formulas:
            return _names_in_brackets([self.formulas[name]])
        measure: Measure | None = self.summaries.get(name)
        if measure is None:
            return [name]
        if not measure.over_rows:
            return []
        judged = [part.name for formula in _formulas_in([measure.where]) for part in names_in(formula)]
        return [*map(fold, measure.sources), *judged]

    def _varies_with_the_rows(self, name: str) -> bool:
        if name not in self.computed:
            return False
        varying = {*self.trial, FILE} if self.data.sessions else set(self.trial)
        return self.steps(name) or not varying.isdisjoint(self.sources_of([name]))

    def steps(self, name: str) -> bool:
        waiting = {name} & self.computed.keys()
        seen = set(waiting)
        while waiting:
            formula = self.computed[waiting.pop()]
            if steps_through_rows(formula):
                return True
            waiting |= ({part.name for part in names_in(formula)} & self.computed.keys()) - seen
            seen |= waiting
        return False

    def _name(self, names: Iterable[str]) -> list[str]:
        """Fold the names, and remember how each was first spelt."""
        folded = []
        for name in names:
            self.spelling.setdefault(fold(name), name)
            folded.append(fold(name))
        return folded

    def _judged(self, conditions: Conditions) -> list[str]:
        return [name for formula in _formulas_in([conditions]) for name in self._used_by(formula, as_condition=True)]

    def _used_by(self, formula: Formula, *, as_condition: bool) -> list[str]:
        """Note the labels and numbers that a formula expects. Returns the names in it."""
        expected = expectations(formula, as_condition=as_condition)
        for name, labels in expected.labels.items():
            self.labels[name] |= labels
        self.numeric |= expected.numeric
        self.truths |= expected.truths
        return self._name(name.spelling for name in names_in(formula))

    def _note_kinds(self, hypothesis: Hypothesis) -> None:
        """Note which of the hypothesis's columns hold numbers, and which labels the others may hold."""
        self.scores.update(set(map(fold, hypothesis.numbers)) - set(self.measures))
        self.numeric.update(map(fold, hypothesis.numbers))
        self.categories.update(map(fold, hypothesis.categories))
        for wanted in hypothesis.row_columns.columns if hypothesis.row_columns else ():
            self._note_kind_in_rows(wanted)
        if hypothesis.outcomes:
            column, codes, stated, has_implied, _ = hypothesis.outcomes
            self.labels[fold(column)].update(stated)
            if has_implied:
                self.implied[fold(column)] = set(codes)
        if hypothesis.groups:
            self.grouping.update(map(fold, hypothesis.groups.columns))
            for cell in hypothesis.groups.index:
                for column, level in zip(hypothesis.groups.columns, cell, strict=True):
                    self.labels[fold(column)].add(level)

    def _note_kind_in_rows(self, column: RowColumn) -> None:
        name = fold(column.name)
        if column.kind == "factor":
            self.factors.add(name)
            self.labels[name].update(column.levels)
        elif column.kind == "binary":
            self.truths.add(name)
        elif column.kind != "label":
            self.numeric.add(name)
        elif not self.is_own_id(column):
            self.categories.add(name)
            self.codes.add(name)

    def _matching(self, key: str) -> list[str]:
        """List the columns that a key of `range` or `recode` applies to."""
        if "*" not in key:
            return [fold(key)]
        pattern = fold(key).replace("[", "[[]").replace("?", "[?]")  # only * is a wildcard
        # A pattern leaves the id alone, unless that is also used as a value.
        candidates = [column for column in self.read if column not in self.id_sources or column in self.stored]
        return [column for column in candidates if fnmatchcase(column, pattern)]

    def _by_column(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """A column's own setting wins over a pattern such as "trust_*", and a longer pattern over a shorter."""
        keys = sorted(settings, key=lambda key: ("*" not in key, len(key), key))
        return {column: settings[key] for key in keys for column in self._matching(key)}


def _formulas_in(conditions: Iterable[Conditions]) -> list[Formula]:
    return [clause.formula for written in conditions for clause in clauses(written)]


def _names_in_brackets(formulas: Iterable[Formula]) -> list[str]:
    """List the columns that choose the rows in any `measure[condition]`."""
    return [name.name for formula in formulas for subset in subsets_in(formula) for name in names_in(subset.condition)]


def _distinct(names: list[str]) -> list[str]:
    """Drop repeats, and keep the order."""
    return list(dict.fromkeys(names))
