"""The order of arrival: which observations each hypothesis takes, and at which place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from monitor.analysis.designs.base import Entry
from monitor.intake.observations import ANALYSED, AWAITING, Standing, observer_of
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


def event_of(place: int) -> int:
    return place // _POSITIONS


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

    def add(self, found: list[tuple[int, Standing]]) -> None:
        self.flow.update([standing[:2] for _, standing in found])
        if analysed := [(place, group, entry) for place, (_, group, entry) in found if entry is not None]:
            places, groups, entries = zip(*analysed, strict=True)
            self.places += places
            self.groups += groups
            self.entries += entries

    def count_by(self, places: Ints | Sequence[int]) -> Ints:
        """How many have arrived by each place, which is also the point of their trajectory there."""
        return np.searchsorted(np.array(self.places, np.int64), places, side="right")


def appended(protocol: Protocol, event: int, revisions: Iterable[Revision]) -> list[Arrivals] | None:
    """What the revisions add at the end; None if they change the past, which must then be redrawn."""
    observer, arrivals = observer_of(protocol), [Arrivals() for _ in protocol.hypotheses]
    place = place_of(event, 0)
    for part, observed in observer.in_parts(tracked(revisions, "Analysing"), itemgetter(1)):
        if any("corrected" in revision.record for revision in part):
            return None
        earlier = observer.each(revision.previous for revision in part if revision.previous is not None)
        revised = {i: next(earlier).standings for i, revision in enumerate(part) if revision.previous is not None}
        for h, (arrived, standings) in enumerate(zip(arrivals, zip(*observed.standings, strict=True), strict=True)):
            found = dict(enumerate(standings, place))
            for i, was in revised.items():
                now, before = standings[i], was[h]
                if now == before:
                    del found[place + i]
                elif before.status != AWAITING and (now.status == AWAITING or ANALYSED in (now.status, before.status)):
                    return None
                else:
                    arrived.flow[before[:2]] -= 1
            arrived.add(list(found.items()))
        place += len(part)
    return arrivals


def redrawn(protocol: Protocol, history: History) -> list[Arrivals]:
    """An observation has its newest values, at the place where it was first counted or left out."""
    observer = observer_of(protocol)
    places: list[dict[str, int]] = [{} for _ in protocol.hypotheses]
    standings: list[dict[str, Standing]] = [{} for _ in protocol.hypotheses]
    for part, observed in observer.in_parts(tracked(history, "Redrawing"), itemgetter(2)):
        for place, standing, found in zip(places, standings, zip(*observed.standings, strict=True), strict=True):
            for (at, id_, record), now in zip(part, found, strict=True):
                standing[id_] = now
                if "cells" not in record:
                    place.pop(id_, None)
                    del standing[id_]
                elif now.status != AWAITING:
                    place.setdefault(id_, at)
                elif "corrected" not in record:
                    place.pop(id_, None)

    arrivals = [Arrivals() for _ in protocol.hypotheses]
    for arrived, place, standing in zip(arrivals, places, standings, strict=True):
        arrived.add([(at, standing.pop(id_)) for id_, at in place.items()])
        arrived.flow.update(waiting[:2] for waiting in standing.values())
    return arrivals
