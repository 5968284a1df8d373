"""Which columns a protocol names, and what it does with each. Keys are folded names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from monitor.errors import BadArgument, suggest
from monitor.notation.conditions import Conditions, compiled
from monitor.notation.values import Value, fold, value_of
from monitor.protocol.data import Data
from monitor.protocol.hypotheses import Binary, Hypothesis
from monitor.stats.arrays import require

FILE, ROW = "@file", "@row"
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

        self.id = self._name(data.id)
        self.measures = dict(zip(self._name(data.measures), data.measures.values(), strict=True))
        self.include = self._judged(data.include)
        self.needs = [self._name(h.needs) + self._judged(h.where) for h in hypotheses]
        self.grouping = {fold(column) for h in hypotheses if h.groups for column in h.groups.columns}
        for hypothesis in hypotheses:
            self._note_kinds(hypothesis)

        plain = [name for names in (*self.needs, self.include) for name in names if name not in self.measures]
        trial = []
        for name, measure in self.measures.items():
            sources = self._name(measure.sources)
            if measure.statistic != "count":
                self.numeric.update(sources)
            if measure.over_rows:
                trial += sources + self._judged(measure.where)
            else:
                plain += [source for source in sources if not self.is_measure_in(source, name)]
        self.session = self._name([data.session_by] if data.session_by and trial else [])
        trial += self.session
        self.plain = list(dict.fromkeys(plain))
        """Those with one value per id."""
        self.trial = list(dict.fromkeys(trial))
        """Those kept row by row."""
        self.stored = list(dict.fromkeys(plain + trial))
        self.filters = self._judged(data.where)
        self.order = self._name([data.order_by] if data.order_by else [])
        checked = self._name(key for key in (*data.range, *data.recode) if "*" not in key)
        self.read = list(dict.fromkeys(self.id + self.stored + self.filters + self.order + checked))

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
            if (measure := self.measures.get(name)) is None:
                found.add(name)
                continue
            for source in map(fold, [*measure.sources, *measure.where]):
                inner = not measure.over_rows and self.is_measure_in(source, name)
                found |= self.behind([source]) if inner else {source}
        return found

    @property
    def shown(self) -> list[str]:
        """What an observation has one value of: its plain columns and its measures."""
        return list(dict.fromkeys([*self.plain, *self.measures]))

    @property
    def idle_patterns(self) -> list[str]:
        return [key for key in (*self.data.recode, *self.data.range) if not self._matching(key)]

    def check(self) -> None:
        for key in self.data.later:
            hint = suggest(key, [self.spelling[name] for name in self.read])
            require("data.later", fold(key) in self.read, f"{key!r} is no column that the protocol uses.{hint}")
        for name, measure in self.measures.items():
            where = f"data.measures.{self.spelling[name]}"
            if name in self.read and name not in self.stored:
                raise BadArgument(
                    where, "id, where, recode, range and order_by take columns. Use `include` for a measure."
                )
            if not measure.over_rows:
                for item in map(fold, measure.sources):
                    if item != name and item in self.measures and not self.is_measure_in(item, name):
                        raise BadArgument(where, f"{item!r} is a scale itself. List its items.")
            for item in measure.reverse:
                if fold(item) not in self.ranges:
                    raise BadArgument(where, f"to reverse {item!r}, give its lowest and highest value in `range`.")

    def _name(self, names: Iterable[str]) -> list[str]:
        folded = []
        for name in names:
            self.spelling.setdefault(fold(name), name)
            folded.append(fold(name))
        return folded

    def _judged(self, conditions: Conditions) -> list[str]:
        for column, condition in compiled(conditions):
            self.labels[column] |= condition.labels - {""}
            if condition.needs_number:
                self.numeric.add(column)
        return self._name(conditions)

    def _note_kinds(self, hypothesis: Hypothesis) -> None:
        self.numeric.update(map(fold, hypothesis.numbers))
        if isinstance(hypothesis, Binary):
            name, stated = fold(hypothesis.outcome), [*hypothesis.success, *hypothesis.failure]
            self.labels[name].update(map(value_of, stated))
            if not (hypothesis.success and hypothesis.failure):
                self.implied[name] = set(hypothesis.outcomes[1])
        if hypothesis.groups:
            for cell in hypothesis.groups.index:
                for column, level in zip(hypothesis.groups.columns, cell, strict=True):
                    self.labels[fold(column)].add(level)

    def _matching(self, key: str) -> list[str]:
        pattern = fold(key).replace("[", "[[]").replace("?", "[?]")
        candidates = self.read if "*" not in key else [c for c in self.read if c not in self.id or c in self.stored]
        return [column for column in candidates if fnmatchcase(column, pattern)]

    def _by_column(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """A column's own entry wins over a pattern such as "trust_*", and a longer pattern over a shorter."""
        keys = sorted(settings, key=lambda key: ("*" not in key, len(key), key))
        return {column: settings[key] for key in keys for column in self._matching(key)}
