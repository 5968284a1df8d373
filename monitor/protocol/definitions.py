"""Checks how a protocol's formulas, computed columns and measures build on one another.

A formula is about rows (a computed column, `[data].where`, a measure's `where`, the condition in `x[...]`) or about
ids (a measure, `include`, a hypothesis's `where`). In the first kind a name is a column, and in the second a measure
if there is one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import BadArgument, suggest
from monitor.notation.conditions import as_formula
from monitor.notation.formulas.errors import FormulaError
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.tree import Formula, Name, Subset
from monitor.notation.formulas.uses import names_in, references_in, steps_in, steps_through_rows, subsets_in
from monitor.notation.values import fold
from monitor.protocol.data import Data, Measure

LONGEST_CHAIN = 200
"""Of computed columns, or of measures, each of which builds on the one before."""
MOST_SUBSETS = 1000
"""Of `measure[condition]` behind one measure. Each level of them multiplies the work."""

Uses = Mapping[str, list[str]]
"""For each definition, the others of its kind that it uses."""


class WrittenFormula(NamedTuple):
    key: str
    """Where the protocol has it, such as `data.computed.correct`."""
    text: str
    is_about_rows: bool

    @property
    def formula(self) -> Formula:
        return parse(self.text)

    def refusal(self, node: Formula, complaint: str) -> BadArgument:
        return BadArgument(self.key, str(FormulaError(self.text, node.at, complaint)))


def written_formulas(data: Data, hypotheses: Sequence[Hypothesis]) -> Iterator[WrittenFormula]:
    """Give every formula that the protocol has. Tables of conditions are left out."""
    about_rows: dict[str, object] = {f"data.computed.{name}": text for name, text in data.computed.items()}
    about_rows["data.where"] = data.where
    about_ids: dict[str, object] = {}
    for name, measure in data.measures.items():
        if isinstance(measure, Measure):
            about_rows[f"data.measures.{name}.where"] = measure.where
        else:
            about_ids[f"data.measures.{name}"] = measure
    about_ids["data.include"] = data.include
    for number, hypothesis in enumerate(hypotheses, 1):
        about_ids[f"hypotheses.{number}.where"] = hypothesis.where
    for key, written in (about_rows | about_ids).items():
        if isinstance(written, str):
            yield WrittenFormula(key, written, is_about_rows=key in about_rows)


def check_definitions(data: Data, hypotheses: Sequence[Hypothesis]) -> None:
    definitions = _Definitions(data)
    for written in written_formulas(data, hypotheses):
        if written.is_about_rows:
            definitions.check_about_rows(written, written.formula)
        else:
            definitions.check_about_ids(written)
    definitions.check_choice_of_rows()


def measures_over_trials(data: Data) -> set[str]:
    """Give the folded names of the measures that come from trials, at first hand or through others."""
    return _Definitions(data).over_rows


class _Definitions:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.measures = {fold(name): name for name in data.measures}

        # 1. Computed columns, each after those that it uses.
        self.behind: dict[str, set[str]] = {}
        """For each computed column, all the columns that it comes from."""
        computed = data.computed_formulas
        uses = {name: [used for used in _names(formula) if used in computed] for name, formula in computed.items()}
        for name in _in_order("data.computed", data.computed, uses, computed):
            self.behind[name] = self._with_columns_behind(_names(computed[name]))
        self.stepping = {name for name, formula in computed.items() if steps_through_rows(formula)}

        # 2. Measures, likewise.
        self.over_rows: set[str] = set()
        """The measures that come from trials, at first hand or through others."""
        self.subsets: dict[str, set[tuple[Subset, ...]]] = {}
        """For each measure, the subsets within subsets that it needs."""
        uses = {name: self._measures_used_by(name) for name in self.measures}
        for name in _in_order("data.measures", data.measures, uses, data.formulas):
            is_summary_of_rows = name in data.summaries and data.summaries[name].over_rows
            if is_summary_of_rows or self.over_rows.intersection(uses[name]):
                self.over_rows.add(name)
            self._count_subsets(name, uses[name])

    def check_about_rows(self, written: WrittenFormula, formula: Formula) -> None:
        for subset in subsets_in(formula):
            complaint = "[condition] belongs in a measure's formula, in `include` or in a hypothesis's `where`."
            raise written.refusal(subset, complaint)
        for name in names_in(formula):
            if name.name in self.measures and not self._is_column_too(name.name):
                complaint = (
                    f"{name} is a measure, with one value for each id, and this formula is about single rows. Use it in"
                    " another measure or in `include`. If a column has this name too, give the measure another."
                )
                raise written.refusal(name, complaint)

    def check_about_ids(self, written: WrittenFormula) -> None:
        for call in steps_in(written.formula, into_subsets=False):
            complaint = (
                f"{call.function} steps through rows, and this formula has one value for each id."
                " Use it in a computed column, or in a measure's `where`."
            )
            raise written.refusal(call, complaint)
        for subset in subsets_in(written.formula):
            if subset.measure.name not in self.over_rows:
                raise written.refusal(subset, self._why_no_subset(subset))
            self.check_about_rows(written, subset.condition)

    def check_choice_of_rows(self) -> None:
        """Refuse lag, lead and row() in what settles which rows they step through."""
        data = self.data
        reason = "lag, lead and row() step through the rows that `id`, `where`, `session_by` and `repeats` have chosen"
        remedy = "To leave out trials by their order, use a measure's `where`."
        where = as_formula(data.where)
        for call in steps_in(where, into_subsets=False):
            written = WrittenFormula("data.where", str(data.where), is_about_rows=True)
            raise written.refusal(call, f"{reason}, so they cannot be used here. {remedy}")
        choosing = {
            "id": data.id,
            "where": [name.spelling for name in names_in(where)],
            "session_by": [data.session_by] if data.session_by else [],
            "repeats.by": [data.repeats.by] if data.repeats else [],
        }
        for key, columns in choosing.items():
            for column in columns:
                if self.stepping & self._with_columns_behind([fold(column)]):
                    raise BadArgument(f"data.{key}", f"{reason}, and {column!r} depends on them. {remedy}")

    def _with_columns_behind(self, columns: Iterable[str]) -> set[str]:
        return {found for column in columns for found in (column, *self.behind.get(column, ()))}

    def _measures_used_by(self, name: str) -> list[str]:
        if name in self.data.formulas:
            return [used for used in _names(self.data.formulas[name]) if used in self.measures]
        measure = self.data.summaries[name]
        if measure.over_rows:
            return []
        # Under the scale's own name, an item is the column.
        return [item for item in map(fold, measure.sources) if item in self.measures and item != name]

    def _count_subsets(self, name: str, used: list[str]) -> None:
        references: list[Name | Subset] = [Name.spelt(item) for item in used]
        if name in self.data.formulas:
            references = references_in(self.data.formulas[name])
        needed: set[tuple[Subset, ...]] = set()
        for reference in references:
            if isinstance(reference, Subset):
                inner = self.subsets.get(reference.measure.name, set())
                needed.update((reference, *nested) for nested in [(), *inner])
            else:
                needed.update(self.subsets.get(reference.name, set()))
            if len(needed) > MOST_SUBSETS:
                complaint = f"a measure may rest on at most {MOST_SUBSETS:,} subsets such as x[condition]."
                raise BadArgument(f"data.measures.{self.measures[name]}", complaint)
        self.subsets[name] = needed

    def _is_column_too(self, name: str) -> bool:
        """Whether the protocol shows that a measure shares its name with a column, as in `rt = { mean = "rt" }`."""
        data = self.data
        columns = [*data.computed, *data.rename.values()]
        for own_name, measure in data.summaries.items():
            if measure.over_rows or own_name == name:
                columns += measure.sources
        if name in map(fold, columns):
            return True
        return name in self._columns_of(name)

    def _columns_of(self, measure: str) -> set[str]:
        """Give the columns from which a measure takes or chooses its trials, through other measures too."""
        columns: list[str] = []
        reached = [measure]
        for name in reached:
            reached += [used for used in dict.fromkeys(self._measures_used_by(name)) if used not in reached]
            summary = self.data.summaries.get(name)
            if summary and summary.over_rows:
                columns += [*map(fold, summary.sources), *_names(as_formula(summary.where))]
        return self._with_columns_behind(columns)

    def _why_no_subset(self, subset: Subset) -> str:
        name = subset.measure
        if name.name in self.data.summaries:
            return f"{name} is a scale of plain columns. To score it on some rows, give it a `where`."
        if name.name in self.measures:
            return f"{name} comes from no measure over trials, so it has no rows to choose from."
        example = f'{{ mean = "{name.spelling}" }}'
        hint = suggest(name.spelling, self.measures.values()) or f" Make one under [data.measures], as {example}."
        return f"[condition] can only follow a measure, and {name} is none.{hint}"


def _names(formula: Formula) -> list[str]:
    return [name.name for name in names_in(formula)]


def _in_order(section: str, written: Mapping[str, object], uses: Uses, formulas: Mapping[str, Formula]) -> list[str]:
    """Put each definition after those that it uses. Refuses a cycle, and a chain that is too long."""
    spelling = {fold(name): name for name in written}
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]  # now each uses the next, and the last is the first again
        key = f"{section}.{spelling[cycle[0]]}"
        chain = ", which uses ".join(spelling[name] for name in cycle[1:])
        complaint = (
            f"it depends on itself: {spelling[cycle[0]]} uses {chain}."
            " If a column of the file is meant, give this a name of its own."
        )
        if cycle[0] not in formulas:
            raise BadArgument(key, complaint) from None
        culprit = next(name for name in names_in(formulas[cycle[0]]) if name.name == cycle[1])
        text = str(written[spelling[cycle[0]]])
        raise BadArgument(key, str(FormulaError(text, culprit.at, complaint))) from None
    lengths: dict[str, int] = {}
    for name in order:
        lengths[name] = 1 + max((lengths[used] for used in uses[name]), default=0)
        if lengths[name] > LONGEST_CHAIN:
            complaint = f"at most {LONGEST_CHAIN} definitions may build on one another in a chain."
            raise BadArgument(f"{section}.{spelling[name]}", complaint)
    return order
