"""From records to observations."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.intake.cells import Readers
from monitor.intake.observe.amendments import amended
from monitor.intake.observe.conditions import Unmet
from monitor.intake.observe.measures import Measures
from monitor.intake.observe.standings import AWAITING, Standing, Standings
from monitor.intake.records import Hold, Record
from monitor.notation.faults import Fault
from monitor.notation.formulas.values import Values
from monitor.notation.values import Value, spelt
from monitor.progress import in_parts
from monitor.protocol import Protocol

IDS_AT_ONCE = 500
"""Enough to spread the cost of each step, and few enough that memory stays flat."""


class Observation(NamedTuple):
    values: dict[str, Value | None]
    """Its columns and measures, without the blank ones."""
    standings: tuple[Standing, ...]
    faults: list[Fault]
    held: Hold | None


class Observed:
    """What some records mean. Lists and dicts go by a record's position."""

    def __init__(self, observer: "Observer", records: Sequence[Record], unmet: Unmet | None = None) -> None:
        protocol = observer.protocol
        self._columns = protocol.columns
        self.records = records
        self.amended = amended(records, protocol, observer.readers)
        self.measures = Measures(records, self.amended.trials, unmet)
        standings = Standings(protocol, records, self.amended, self.measures, unmet)
        by_hypothesis = [standings.of(position) for position in range(len(protocol.hypotheses))]
        self.standings: list[tuple[Standing, ...]] = list(zip(*by_hypothesis, strict=True))
        self.faults = {i: list(dict.fromkeys(faults)) for i, faults in sorted(standings.faults.items()) if faults}
        if unmet and self._columns.cells:
            trials = self.amended.trials
            unmet.note_cells(self._columns.cells, trials, trials.from_files_with(self._columns.measured))

    def values(self, name: str) -> list[Value | None]:
        return self.measures.column(name).to_list()

    def observations(self) -> Iterator[Observation]:
        values = {name: self.values(name) for name in self._columns.shown}
        for i, standings in enumerate(self.standings):
            own = {name: column[i] for name, column in values.items() if column[i] is not None}
            yield Observation(own, standings, self.faults.get(i, []), self.records[i].get("held"))

    def counted_columns(self, i: int) -> set[str]:
        """Name the stored columns whose values have been counted for this id, or have decided its inclusion."""
        columns = self._columns
        found = set()
        for position, standing in enumerate(self.standings[i]):
            if standing.status != AWAITING or standing.keeps_place:
                found |= columns.needed_by(position)
        judged = {name for clause in columns.include for name in columns.behind_clause(clause)}
        return found | judged

    def out_of_range(self) -> Iterator[tuple[int, Fault]]:
        """Yield each stored value that lies outside its `range`. Those of new rows are checked as they are read."""
        columns = self._columns
        trials = self.amended.trials
        for name, bounds in columns.ranges.items():
            sources = set(columns.sources_of([name]))
            if sources <= set(columns.trial):
                faults = range_faults(name, trials.column(name), bounds)
                yield from ((int(trials.owners[row]), fault) for row, fault in faults)
            elif sources <= set(columns.plain):
                yield from range_faults(name, self.measures.of_id(name), bounds)


def range_faults(name: str, values: Values, bounds: Sequence[float]) -> Iterator[tuple[int, Fault]]:
    """Yield each row whose value is no number within the bounds, with its fault."""
    low, high = bounds
    values = values.as_numbers(name)
    complaint = f"{{value}} is outside the range {spelt(low)} to {spelt(high)}."
    remedy = "Correct it, or list it under `missing` in [data]."
    for row in np.flatnonzero(values.has_fault | (values.numbers < low) | (values.numbers > high)).tolist():
        yield row, values.fault_at(row) or Fault(name, float(values.numbers[row]), complaint, remedy)


class Observer:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.columns = protocol.columns
        self.readers = Readers(self.columns)

    def observe(self, records: Sequence[Record], unmet: Unmet | None = None) -> Observed:
        return Observed(self, records, unmet)

    def each(self, records: Iterable[Record]) -> Iterator[Observation]:
        for part in in_parts(records, IDS_AT_ONCE):
            yield from self.observe(part).observations()


@lru_cache(maxsize=64)
def observer_of(protocol: Protocol) -> Observer:
    """It is kept, since its readers remember the labels that they have seen."""
    return Observer(protocol)
