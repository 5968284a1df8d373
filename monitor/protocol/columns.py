"""Which columns a protocol names, and what it does with each. Keys are folded names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import TypeVar

from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import BadArgument, suggest
from monitor.notation.conditions import Conditions, compiled
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.uses import names_in
from monitor.notation.values import Value, fold, value_of
from monitor.protocol.data import Data, Measure
from monitor.stats.arrays import require

# Two columns that no file has: the name of the file, and the number of the row.
FILE = "@file"
ROW = "@row"
Setting = TypeVar("Setting")


class Columns:
    def __init__(self, data: Data, hypotheses: Sequence[Hypothesis]) -> None:
        self.data = data
        self.spelling: dict[str, str] = {}
        """Each column and measure as the protocol first writes it."""
        self.labels: dict[str, set[Value]] = defaultdict(set)
        self.implied: dict[str, set[Value]] = {}
        """Labels that count without being named: an outcome's yes and no."""
        self.numeric: set[str] = set()

        # 1. What the hypotheses and `include` need of each id.
        self.id = self._name(data.id)
        self.measures = data.summaries
        self._name(data.measures)
        self.include = self._judged(data.include)
        self.needs = [self._name(hypothesis.needs) + self._judged(hypothesis.where) for hypothesis in hypotheses]
        self.grouping: set[str] = set()
        for hypothesis in hypotheses:
            self._note_kinds(hypothesis)

        # 2. The columns that must be stored to give that.
        plain = [name for name in chain(*self.needs, self.include) if name not in self.measures]
        items, trial = self._sources_of_measures()
        self.session = self._name([data.session_by] if data.session_by and trial else [])
        self.plain = _distinct(plain + items)
        """Those with one value per id."""
        self.trial = _distinct(trial + self.session)
        """Those kept row by row."""
        self.stored = _distinct(self.plain + self.trial)

        # 3. The columns that are read to filter, order or check the rows, and need not be stored.
        self.filters = self._judged(data.where)
        self.order = self._name([data.order_by] if data.order_by else [])
        checked = self._name(key for key in (*data.range, *data.recode) if "*" not in key)
        self.read = _distinct(self.id + self.stored + self.filters + self.order + checked)

        # 4. How each column's cells are read.
        self.ranges = self._by_column(data.range)
        self.numeric.update(self.ranges)
        self.padded = set(self.id) - self.numeric - self.grouping
        """Columns in which leading zeros count."""
        self.recodes = {
            column: {value_of(old): value_of(new) for old, new in table.items()}
            for column, table in self._by_column(data.recode).items()
        }

    def is_measure_in(self, item: str, scale: str) -> bool:
        """A scale's item may be a measure over trials; under the scale's own name it is the column."""
        return item != scale and item in self.measures and self.measures[item].over_rows

    def behind(self, names: Iterable[str]) -> set[str]:
        """The stored columns from which these columns and measures take their values."""
        found = set()
        for name in names:
            measure = self.measures.get(name)
            if measure is None:
                found.add(name)
                continue
            for source in map(fold, [*measure.sources, *measure.where]):
                if not measure.over_rows and self.is_measure_in(source, name):
                    found |= self.behind([source])
                else:
                    found.add(source)
        return found

    @property
    def shown(self) -> list[str]:
        """What an observation has one value of: its plain columns and its measures."""
        return _distinct([*self.plain, *self.measures])

    @property
    def idle_patterns(self) -> list[str]:
        return [key for key in (*self.data.recode, *self.data.range) if not self._matching(key)]

    def check(self) -> None:
        """Refuse settings that name a column or a measure in a way that cannot work."""
        for key in self.data.later:
            hint = suggest(key, [self.spelling[name] for name in self.read])
            require("data.later", fold(key) in self.read, f"{key!r} is no column that the protocol uses.{hint}")
        for name, measure in self.measures.items():
            self._check_measure(name, measure)

    def _check_measure(self, name: str, measure: Measure) -> None:
        key = f"data.measures.{self.spelling[name]}"
        if name in self.read and name not in self.stored:
            raise BadArgument(key, "id, where, recode, range and order_by take columns. Use `include` for a measure.")
        if not measure.over_rows:
            for item in map(fold, measure.sources):
                if item != name and item in self.measures and not self.measures[item].over_rows:
                    raise BadArgument(key, f"{item!r} is a scale itself. List its items.")
        for item in measure.reverse:
            if fold(item) not in self.ranges:
                raise BadArgument(key, f"to reverse {item!r}, give its lowest and highest value in `range`.")

    def _sources_of_measures(self) -> tuple[list[str], list[str]]:
        """List the columns that are items of scales, and those that are summed up over trials."""
        items: list[str] = []
        trial: list[str] = []
        for name, measure in self.measures.items():
            sources = self._name(measure.sources)
            if measure.statistic != "count":
                self.numeric.update(sources)
            if measure.over_rows:
                trial += sources + self._judged(measure.where)
            else:
                items += [source for source in sources if not self.is_measure_in(source, name)]
        return items, trial

    def _name(self, names: Iterable[str]) -> list[str]:
        """Fold the names, and remember how each was first spelt."""
        folded = []
        for name in names:
            self.spelling.setdefault(fold(name), name)
            folded.append(fold(name))
        return folded

    def _judged(self, conditions: Conditions) -> list[str]:
        """Note the labels and numbers that these conditions expect. Returns their columns."""
        if isinstance(conditions, str):
            return self._name(name.spelling for name in names_in(parse(conditions)))
        for column, condition in compiled(conditions):
            self.labels[column] |= condition.labels - {""}
            if condition.needs_number:
                self.numeric.add(column)
        return self._name(conditions)

    def _note_kinds(self, hypothesis: Hypothesis) -> None:
        """Note which of the hypothesis's columns hold numbers, and which labels the others may hold."""
        self.numeric.update(map(fold, hypothesis.numbers))
        if hypothesis.outcomes:
            column, codes, stated, has_implied = hypothesis.outcomes
            self.labels[fold(column)].update(stated)
            if has_implied:
                self.implied[fold(column)] = set(codes)
        if hypothesis.groups:
            self.grouping.update(map(fold, hypothesis.groups.columns))
            for cell in hypothesis.groups.index:
                for column, level in zip(hypothesis.groups.columns, cell, strict=True):
                    self.labels[fold(column)].add(level)

    def _matching(self, key: str) -> list[str]:
        """List the columns that a key of `range` or `recode` applies to."""
        pattern = fold(key).replace("[", "[[]").replace("?", "[?]")  # only * is a wildcard
        candidates = self.read
        if "*" in key:
            # A pattern leaves the id alone, unless that is also used as a value.
            candidates = [column for column in self.read if column not in self.id or column in self.stored]
        return [column for column in candidates if fnmatchcase(column, pattern)]

    def _by_column(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """A column's own setting wins over a pattern such as "trust_*", and a longer pattern over a shorter."""
        keys = sorted(settings, key=lambda key: ("*" not in key, len(key), key))
        return {column: settings[key] for key in keys for column in self._matching(key)}


def _distinct(names: list[str]) -> list[str]:
    """Drop repeats, and keep the order."""
    return list(dict.fromkeys(names))
