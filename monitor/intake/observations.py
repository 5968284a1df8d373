"""What a record means under a protocol: its values, and where it stands with each hypothesis."""

from typing import Any, NamedTuple

from monitor.intake.cells import Readers
from monitor.intake.measures import NOT_A_NUMBER, Fault, Scorer, Values
from monitor.intake.records import Record
from monitor.intake.trials import length
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.conditions import Condition, NotANumber, compiled
from monitor.protocol.values import Value, fold, spelt

ANALYSED, AWAITING = "analysed", "awaiting"
BY_HAND, FILTERED = "excluded by hand", "where"


class Standing(NamedTuple):
    status: str
    """ANALYSED, AWAITING, or the rule that leaves the observation out."""
    group: int | None
    entry: tuple[Any, ...] | None = None
    """If analysed: the numbers that the hypothesis takes, then the labels of its factors."""


class Observation(NamedTuple):
    values: dict[str, Value | None]
    standings: list[Standing]
    faults: list[Fault]


class Observer:
    def __init__(self, protocol: Protocol) -> None:
        self.columns, self.min_rows = protocol.columns, protocol.data.min_rows or 0
        self.readers = Readers(self.columns)
        scorers = [Scorer(name, self.columns) for name in self.columns.measures]
        self._over_rows = [scorer for scorer in scorers if scorer.measure.over_rows]
        self._scales = [scorer for scorer in scorers if not scorer.measure.over_rows]
        self._include = _named_rules("include", protocol.data.include, protocol)
        self._takers = [_Taker(hypothesis, protocol) for hypothesis in protocol.hypotheses]

    def observe(self, record: Record) -> Observation:
        readers, faults = self.readers, list[Fault]()
        values = {column: readers[column][text] for column, text in record["cells"].items()}
        by_hand = {name: readers[name][text] for name, text in record["by_hand"].items()} if "by_hand" in record else {}
        if self._over_rows:
            rows = self._trials(record)
            values |= {scorer.name: scorer.of_rows(rows, faults) for scorer in self._over_rows}
        if by_hand:
            values |= by_hand
        if self._scales:
            values |= {s.name: s.of_items(values, faults) for s in self._scales if s.name not in by_hand}

        if "excluded" in record or "filtered" in record:
            barred: str | None = BY_HAND if "excluded" in record else FILTERED
        elif self.min_rows and self._row_count(record) < self.min_rows:
            barred = AWAITING
        else:
            barred = _judge(self._include, values, faults) if self._include else None
        return Observation(values, [taker.stand(values, barred, faults) for taker in self._takers], faults)

    def counted_columns(self, record: Record) -> set[str]:
        """Those whose values have been counted, or have decided an inclusion."""
        observation = self.observe(record)
        if self._row_count(record) < self.min_rows:
            return set()
        names = [name for name in self.columns.include if observation.values.get(name) is not None]
        for needs, standing in zip(self.columns.needs, observation.standings, strict=True):
            names += needs if standing.status != AWAITING else []
        return self.columns.behind(names)

    def _trials(self, record: Record) -> list[Values]:
        rows: list[Values] = []
        for session in record.get("trials", ()):
            read = [map(self.readers[name].__getitem__, cells) for name, cells in session["columns"].items()]
            rows += [dict(zip(session["columns"], row, strict=True)) for row in zip(*read, strict=True)]
        return rows

    @staticmethod
    def _row_count(record: Record) -> int:
        return sum(map(length, record["trials"])) if "trials" in record else record.get("rows", 1)


class _Taker:
    """Takes one hypothesis's values from an observation."""

    def __init__(self, hypothesis: Hypothesis, protocol: Protocol) -> None:
        self.where = _named_rules("where", hypothesis.where, protocol)
        self.numbers = [fold(name) for name in hypothesis.numbers]
        self.categories = [fold(name) for name in hypothesis.categories]
        self.groups = hypothesis.groups
        self.group_columns = [fold(name) for name in self.groups.columns] if self.groups else []
        self.outcomes = hypothesis.outcomes and (fold(hypothesis.outcomes[0]), hypothesis.outcomes[1])

    def stand(self, values: Values, barred: str | None, faults: list[Fault]) -> Standing:
        group: int | None = 0
        if self.groups:
            cell = tuple(map(values.get, self.group_columns))
            group = self.groups.index.get(cell)  # type: ignore[arg-type]
        if self.where and barred in (None, AWAITING):
            barred = _judge(self.where, values, faults) or barred
        if barred and barred != AWAITING:
            return Standing(barred, group)

        entry = list(map(values.get, self.numbers))
        for column, value in zip(self.numbers, entry, strict=True):
            if type(value) is not float and value is not None:
                faults.append(Fault(column, value, *NOT_A_NUMBER))
                barred = AWAITING
        if self.outcomes:
            column, codes = self.outcomes
            entry.append(codes.get(label) if (label := values.get(column)) is not None else None)
            if label is not None and label not in codes:
                mend = "Correct it, or name it under `success`, `failure` or `missing`."
                faults.append(
                    Fault(column, label, "{value} is neither success nor failure.", mend, ", ".join(map(spelt, codes)))
                )
        # While its `where` is undecided, the observation may yet belong to a group that is left out.
        if group is None and None not in cell and not (barred and self.where):
            faults.append(self._unknown_group(cell))
        if self.categories:
            entry += [None if (label := values.get(name)) is None else spelt(label) for name in self.categories]
        if barred or group is None or None in entry:
            return Standing(AWAITING, group)
        return Standing(ANALYSED, group, tuple(entry))

    def _unknown_group(self, cell: tuple[Any, ...]) -> Fault:
        assert self.groups
        known = [set(levels) for levels in zip(*self.groups.index, strict=True)]
        at = next((i for i, level in enumerate(cell) if level not in known[i]), len(cell) - 1)
        mend = "Correct it, or leave such rows out with the hypothesis's `where`."
        return Fault(
            self.group_columns[at], cell[at], "{value} is not one of the groups.", mend, "; ".join(self.groups.names)
        )


def _named_rules(kind: str, conditions: dict[str, Any], protocol: Protocol) -> list[tuple[str, Condition, str]]:
    return [
        (name, rule, f"{kind}: {protocol.columns.spelling[name]}")
        for name, rule in compiled(conditions, protocol.columns.padded)
    ]


def _judge(rules: list[tuple[str, Condition, str]], values: Values, faults: list[Fault]) -> str | None:
    """The first rule that fails; AWAITING if none does but some lack their value; otherwise None."""
    waiting = False
    for name, condition, title in rules:
        value = values.get(name)
        try:
            if value is None and condition.waits_on_blank():
                waiting = True
            elif not condition.holds(value):
                return title
        except NotANumber:
            faults.append(Fault(name, value or "", *NOT_A_NUMBER))
            waiting = True
    return AWAITING if waiting else None
