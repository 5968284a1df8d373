"""What records mean under a protocol: their values, and where each stands with each hypothesis.

The work is done a column at a time over many records, which is several times faster than record by record.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from monitor.intake.cells import Readers
from monitor.intake.measures import Scorer, Values
from monitor.intake.records import Record, row_count
from monitor.notation.conditions import Conditions, NotANumber, compiled
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.values import Value, fold, spelt
from monitor.progress import in_parts
from monitor.protocol import Hypothesis, Protocol

ANALYSED, AWAITING = "analysed", "awaiting"
BY_HAND, FILTERED = "excluded by hand", "where"
# Each record needs several short-lived tuples. Few at a time, they are gone before Python takes them for lasting.
_AT_ONCE = 200

Item = TypeVar("Item")
ByColumn = dict[str, list[Value | None]]
Faults = defaultdict[int, list[Fault]]
Bars = list[str | None]
"""For each record, what keeps it out: a rule's name, AWAITING, or nothing."""


class Standing(NamedTuple):
    status: str
    """ANALYSED, AWAITING, or the rule that leaves the observation out."""
    group: int | None
    entry: tuple[Any, ...] | None
    """If analysed: the numbers that the hypothesis takes, then the labels of its factors."""


class Observation(NamedTuple):
    values: dict[str, Value | None]
    standings: tuple[Standing, ...]
    faults: list[Fault]


class Observed(NamedTuple):
    """Of several records."""

    values: ByColumn
    standings: list[tuple[Standing, ...]]
    faults: Faults


class Observer:
    def __init__(self, protocol: Protocol) -> None:
        self.columns, self.min_rows = protocol.columns, protocol.data.min_rows or 0
        self.readers = Readers(self.columns)
        scorers = [Scorer(name, self.columns) for name in self.columns.measures]
        self._over_rows = [scorer for scorer in scorers if scorer.measure.over_rows]
        self._scales = [scorer for scorer in scorers if not scorer.measure.over_rows]
        self._include = _Rules("include", protocol.data.include, protocol)
        self._takers = [_Taker(hypothesis, protocol) for hypothesis in protocol.hypotheses]

    def observe(self, record: Record) -> Observation:
        return next(self.each([record]))

    def each(self, records: Iterable[Record]) -> Iterator[Observation]:
        for _, (values, standings, faults) in self.in_parts(records, lambda record: record):
            for i, own in enumerate(standings):
                yield Observation(
                    {name: cells[i] for name, cells in values.items() if cells[i] is not None}, own, faults[i]
                )

    def in_parts(
        self, items: Iterable[Item], record_of: Callable[[Item], Record]
    ) -> Iterator[tuple[list[Item], Observed]]:
        """Some of the items at a time, with what their records mean."""
        for part in in_parts(items, _AT_ONCE):
            records, faults = list(map(record_of, part)), Faults(list)
            values = self._values(records, faults)
            bars = self._include.judge(values, self._bars(records), faults, even_if_awaiting=False)
            standings = zip(*(taker.stand(values, bars, faults) for taker in self._takers), strict=True)
            yield part, Observed(values, list(standings), faults)

    def counted_columns(self, record: Record) -> set[str]:
        """Those whose values have been counted, or have decided an inclusion."""
        if row_count(record) < self.min_rows:
            return set()
        values, standings, _ = self.observe(record)
        names = [name for name in self.columns.include if name in values]
        for needs, standing in zip(self.columns.needs, standings, strict=True):
            names += needs if standing.status != AWAITING else []
        return self.columns.behind(names)

    def _values(self, records: list[Record], faults: Faults) -> ByColumn:
        readers, cells = self.readers, [record.get("cells", {}) for record in records]
        values = {name: readers[name].all([own.get(name, "") for own in cells]) for name in self.columns.shown}
        for i, record in enumerate(records):
            if not (self._over_rows or self._scales or "by_hand" in record):
                continue
            by_hand = {name: readers[name][text] for name, text in record.get("by_hand", {}).items()}
            rows = self._trials(record)
            own = {name: column[i] for name, column in values.items()}
            own |= {scorer.name: scorer.of_rows(rows, faults[i]) for scorer in self._over_rows} | by_hand
            own |= {s.name: s.of_items(own, faults[i]) for s in self._scales if s.name not in by_hand}
            for name, column in values.items():
                column[i] = own[name]
        return values

    def _trials(self, record: Record) -> list[Values]:
        rows: list[Values] = []
        for session in record.get("trials", ()):
            read = [self.readers[name].all(cells) for name, cells in session["columns"].items()]
            rows += [dict(zip(session["columns"], row, strict=True)) for row in zip(*read, strict=True)]
        return rows

    def _bars(self, records: list[Record]) -> Bars:
        bars: Bars = [BY_HAND if "excluded" in r else FILTERED if "filtered" in r else None for r in records]
        if self.min_rows:
            return [
                bar or (AWAITING if row_count(r) < self.min_rows else None)
                for bar, r in zip(bars, records, strict=True)
            ]
        return bars


@lru_cache(maxsize=64)
def observer_of(protocol: Protocol) -> Observer:
    """Kept, since setting one up costs more than observing a small batch."""
    return Observer(protocol)


class _Rules:
    """`include`, or a hypothesis's `where`."""

    def __init__(self, kind: str, conditions: Conditions, protocol: Protocol) -> None:
        spelling = protocol.columns.spelling
        self.rules = [
            (name, rule, f"{kind}: {spelling[name]}") for name, rule in compiled(conditions, protocol.columns.padded)
        ]

    def judge(self, values: ByColumn, bars: Bars, faults: Faults, *, even_if_awaiting: bool) -> Bars:
        if not self.rules:
            return bars
        open_ = (None, AWAITING) if even_if_awaiting else (None,)
        return [(self._first_failed(values, i, faults) or bar) if bar in open_ else bar for i, bar in enumerate(bars)]

    def _first_failed(self, values: ByColumn, i: int, faults: Faults) -> str | None:
        """AWAITING if no rule fails but some lack their value."""
        waiting = False
        for name, condition, title in self.rules:
            value = values[name][i]
            try:
                if value is None and condition.waits_on_blank():
                    waiting = True
                elif not condition.holds(value):
                    return title
            except NotANumber:
                faults[i].append(Fault(name, value or "", *NOT_A_NUMBER))
                waiting = True
        return AWAITING if waiting else None


class _Taker:
    """Takes one hypothesis's values from observations."""

    def __init__(self, hypothesis: Hypothesis, protocol: Protocol) -> None:
        self.hypothesis, self.where = hypothesis, _Rules("where", hypothesis.where, protocol)

    def stand(self, values: ByColumn, bars: Bars, faults: Faults) -> list[Standing]:
        hypothesis, bars = self.hypothesis, self.where.judge(values, bars, faults, even_if_awaiting=True)

        def report(i: int, fault: Fault) -> None:
            if bars[i] in (None, AWAITING):
                faults[i].append(fault)

        columns: list[list[Any]] = [_numbers(name, values[name], report) for name in map(fold, hypothesis.numbers)]
        if hypothesis.outcomes:
            name, codes = fold(hypothesis.outcomes.column), hypothesis.outcomes.codes
            columns.append(_outcomes(name, values[name], codes, report))
        for name in map(fold, hypothesis.categories):
            columns.append([None if label is None else spelt(label) for label in values[name]])
        rows = zip(bars, self._groups(values, bars, report), zip(*columns, strict=True), strict=True)
        found = [
            (bar or AWAITING, group, None) if bar or group is None or None in entry else (ANALYSED, group, entry)
            for bar, group, entry in rows
        ]
        return list(map(partial(tuple.__new__, Standing), found))  # as Standing(*one), at a third of the cost

    def _groups(self, values: ByColumn, bars: Bars, report: Callable[[int, Fault], None]) -> list[int | None]:
        if (groups := self.hypothesis.groups) is None:
            return [0] * len(bars)
        names = [fold(name) for name in groups.columns]
        cells: list[Any] = list(zip(*(values[name] for name in names), strict=True))
        found = list(map(groups.index.get, cells))
        for i, cell in enumerate(cells) if None in found else ():
            # While its `where` is undecided, the observation may yet belong to a group that is left out.
            if found[i] is None and None not in cell and not (bars[i] and self.where.rules):
                known = [set(levels) for levels in zip(*groups.index, strict=True)]
                at = next((j for j, level in enumerate(cell) if level not in known[j]), len(cell) - 1)
                remedy = "Correct it, or leave such rows out with the hypothesis's `where`."
                report(
                    i, Fault(names[at], cell[at], "{value} is not one of the groups.", remedy, "; ".join(groups.names))
                )
        return found


def _numbers(name: str, values: list[Value | None], report: Callable[[int, Fault], None]) -> list[Value | None]:
    if set(map(type, values)) <= {float, type(None)}:
        return values
    for i, value in enumerate(values):
        if value is not None and type(value) is not float:
            report(i, Fault(name, value, *NOT_A_NUMBER))
    return [value if type(value) is float else None for value in values]


def _outcomes(
    name: str, labels: list[Value | None], codes: dict[Value, float], report: Callable[[int, Fault], None]
) -> list[float | None]:
    remedy = "Correct it, or name it under `success`, `failure` or `missing`."
    for i, label in enumerate(labels):
        if label is not None and label not in codes:
            report(
                i, Fault(name, label, "{value} is neither success nor failure.", remedy, ", ".join(map(spelt, codes)))
            )
    return [None if label is None else codes.get(label) for label in labels]
