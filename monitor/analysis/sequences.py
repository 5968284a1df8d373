"""The order of arrival: which observations each hypothesis takes, and at which place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from monitor.analysis.designs.base import Entry
from monitor.intake.observations import ANALYSED, AWAITING, Observer, Standing
from monitor.intake.records import Record, Revision
from monitor.progress import tracked
from monitor.protocol import Protocol

History = Iterable[tuple[str, Record]]
"""Every revision so far, oldest first."""


@dataclass
class Arrivals:
    """Of one hypothesis. A place counts back from the newest revision, which is at -1."""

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


def appended(protocol: Protocol, revisions: Sequence[Revision]) -> list[Arrivals] | None:
    """What the revisions add at the end; None if they change the past, which must then be redrawn."""
    observer, arrivals = Observer(protocol), [Arrivals() for _ in protocol.hypotheses]
    for place, (_, record, previous) in enumerate(tracked(revisions, "Analysing", len(revisions)), -len(revisions)):
        if "corrected" in record or "cells" not in record:
            return None
        standings = observer.observe(record).standings
        if previous is None:
            for arrived, standing in zip(arrivals, standings, strict=True):
                arrived.add(place, standing)
            continue
        for arrived, now, before in zip(arrivals, standings, observer.observe(previous).standings, strict=True):
            if now == before:
                continue
            if before.status != AWAITING and ANALYSED in (now.status, before.status):
                return None
            arrived.flow[before[:2]] -= 1
            arrived.add(place, now)
    return arrivals


def redrawn(protocol: Protocol, history: History, *, without_corrections: bool = False) -> list[Arrivals]:
    """An observation has its newest values, at the place where it first became complete."""
    observer, count = Observer(protocol), 0
    places: list[dict[str, int]] = [{} for _ in protocol.hypotheses]
    standings: list[dict[str, Standing]] = [{} for _ in protocol.hypotheses]
    for count, (id_, record) in enumerate(tracked(history, "Redrawing"), 1):
        found = observer.observe(record).standings if "cells" in record else None
        for i, (place, standing) in enumerate(zip(places, standings, strict=True)):
            if without_corrections and "corrected" in record and id_ in place:
                continue
            if found is None:
                place.pop(id_, None)
                standing.pop(id_, None)
                continue
            standing[id_] = found[i]
            if found[i].entry is not None:
                place.setdefault(id_, count)

    arrivals = [Arrivals() for _ in protocol.hypotheses]
    for arrived, place, standing in zip(arrivals, places, standings, strict=True):
        for id_, at in place.items():
            arrived.add(at - count - 1, standing.pop(id_))
        arrived.flow.update(waiting[:2] for waiting in standing.values())
    return arrivals
