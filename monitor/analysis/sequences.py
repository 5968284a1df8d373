"""The order of arrival: which observations each hypothesis takes, and at which place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.analysis.designs.base import Entry
from monitor.intake.observations import ANALYSED, AWAITING, Observer, Standing
from monitor.intake.records import Record, Revision
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Ints

History = Iterable[tuple[int, str, Record]]
"""Every revision so far, oldest first, with its place and its id."""
_POSITIONS = 10**7  # more than a batch can hold


def place_of(event: int, position: int = _POSITIONS - 1) -> int:
    """A place in the order of arrival; by default, the end of the event."""
    return event * _POSITIONS + position


def newest(history: History) -> dict[str, Record]:
    records = {id_: record for _, id_, record in history}
    return {id_: record for id_, record in records.items() if "cells" in record}


@dataclass
class Arrivals:
    """Of one hypothesis."""

    places: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    flow: Counter[tuple[str, int | None]] = field(default_factory=Counter)
    """Observations gained or lost, by status and group."""

    def add(self, place: int, standing: Standing) -> None:
        self.flow[standing[:2]] += 1
        if standing.entry is not None:
            self.places.append(place)
            self.groups.append(standing.group or 0)
            self.entries.append(standing.entry)

    def count_by(self, places: Ints | Sequence[int]) -> Ints:
        """How many have arrived by each place, which is also the point of their trace there."""
        return np.searchsorted(np.array(self.places, np.int64), places, side="right")


def appended(protocol: Protocol, event: int, revisions: Sequence[Revision]) -> list[Arrivals] | None:
    """What the revisions add at the end; None if they change the past, which must then be redrawn."""
    observer, arrivals = Observer(protocol), [Arrivals() for _ in protocol.hypotheses]
    for place, (_, record, previous) in enumerate(tracked(revisions, "Analysing", len(revisions)), place_of(event, 0)):
        if "corrected" in record:
            return None
        standings = observer.observe(record).standings
        if previous is None:
            for arrived, standing in zip(arrivals, standings, strict=True):
                arrived.add(place, standing)
            continue
        for arrived, now, before in zip(arrivals, standings, observer.observe(previous).standings, strict=True):
            if now == before:
                continue
            if before.status != AWAITING and (now.status == AWAITING or ANALYSED in (now.status, before.status)):
                return None
            arrived.flow[before[:2]] -= 1
            arrived.add(place, now)
    return arrivals


def redrawn(protocol: Protocol, history: History, *, without_corrections: bool = False) -> list[Arrivals]:
    """An observation has its newest values, at the place where it was first counted or left out."""
    observer = Observer(protocol)
    places: list[dict[str, int]] = [{} for _ in protocol.hypotheses]
    standings: list[dict[str, Standing]] = [{} for _ in protocol.hypotheses]
    for at, id_, record in tracked(history, "Redrawing"):
        found = observer.observe(record).standings if "cells" in record else None
        for i, (place, standing) in enumerate(zip(places, standings, strict=True)):
            if without_corrections and "corrected" in record and id_ in place:
                continue
            if found is None:
                place.pop(id_, None)
                standing.pop(id_, None)
                continue
            standing[id_] = found[i]
            if found[i].status != AWAITING:
                place.setdefault(id_, at)
            elif "corrected" not in record:
                place.pop(id_, None)

    arrivals = [Arrivals() for _ in protocol.hypotheses]
    for arrived, place, standing in zip(arrivals, places, standings, strict=True):
        for id_, at in place.items():
            arrived.add(at, standing.pop(id_))
        arrived.flow.update(waiting[:2] for waiting in standing.values())
    return arrivals
