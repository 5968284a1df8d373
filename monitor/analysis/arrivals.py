"""The order of arrival: which observations each hypothesis takes, and at which place."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter

import numpy as np

from monitor.analysis.new_columns import NewColumns, Version
from monitor.designs.shared.sample import Row, Sample
from monitor.intake.observations import ANALYSED, AWAITING, Standing, observer_of
from monitor.intake.records import Record, Revision
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Ints

History = Iterable[tuple[int, str, Record]]
"""Every revision so far, oldest first, with its place and its id."""
_POSITIONS = 10**7  # more than a batch can hold


def place_of(event: int, position: int = _POSITIONS - 1) -> int:
    """Return a place in the order of arrival; by default, the end of the event."""
    return event * _POSITIONS + position


def event_of(place: int) -> int:
    return place // _POSITIONS


def newest(history: History) -> dict[str, Record]:
    """Return the latest record of each id that has not been withdrawn or erased."""
    records = {id_: record for _, id_, record in history}
    return {id_: record for id_, record in records.items() if "cells" in record}


@dataclass
class Arrivals:
    """The observations that one hypothesis analyses, in order: the place, the group and the values of each."""

    places: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    flow: Counter[tuple[str, int | None]] = field(default_factory=Counter)
    """Observations gained or lost, by status and group."""
    places_kept: int = 0
    """How many keep their places while they lack a column that was not stored. Only a redraw finds them."""
    awaited: list[str] = field(default_factory=list)
    """The columns for which their files must be sent again."""

    def add(self, standings: Collection[Standing], places: Iterable[int]) -> None:
        """Count these observations, and keep those of them that are analysed."""
        self.flow.update([(status, group) for status, group, _ in standings])
        for place, (_, group, entry) in zip(places, standings, strict=True):
            if entry is not None:
                self.places.append(place)
                self.groups.append(group or 0)
                self.rows.append(entry)

    @property
    def sample(self) -> Sample:
        return Sample(self.groups, self.rows)

    def count_by(self, places: Ints | Sequence[int]) -> Ints:
        """Count those that have arrived by each place, which is also the point of their trajectory there."""
        return np.searchsorted(np.array(self.places, np.int64), places, side="right")


def appended(protocol: Protocol, event: int, revisions: Iterable[Revision]) -> list[Arrivals] | None:
    """Return what the revisions add at the end, or None if they change the past, which must then be redrawn."""
    observer = observer_of(protocol)
    arrivals = [Arrivals() for _ in protocol.hypotheses]
    first_place = place_of(event, 0)
    for part, observed in observer.in_parts(tracked(revisions, "Analysing"), attrgetter("record")):
        if any("corrected" in revision.record for revision in part):
            return None

        # An id that was known already may now stand otherwise than it did.
        previous = {place: one.previous for place, one in enumerate(part, first_place) if one.previous is not None}
        earlier = list(observer.each(previous.values()))

        for i, arrived in enumerate(arrivals):
            now = {place: standings[i] for place, standings in enumerate(observed.standings, first_place)}
            before = {place: observation.standings[i] for place, observation in zip(previous, earlier, strict=True)}
            if any(_changes_the_past(before[place], now[place]) for place in before):
                return None
            _add_news(arrived, before, now)
        first_place += len(part)
    return arrivals


def _changes_the_past(before: Standing, now: Standing) -> bool:
    """An observation that was waiting may become anything, and one that was left out may get another reason."""
    if now == before or before.status == AWAITING:
        return False
    return now.status == AWAITING or ANALYSED in (now.status, before.status)


def _add_news(arrived: Arrivals, before: dict[int, Standing], now: dict[int, Standing]) -> None:
    """Add the observations that are new, or that stand otherwise than before. Both dicts are by place."""
    news = now.copy()
    for place, was in before.items():
        if now[place] == was:
            del news[place]
        else:
            arrived.flow[was.status, was.group] -= 1
    arrived.add(news.values(), news.keys())


def redrawn(protocol: Protocol, history: History, versions: Sequence[Version] = ()) -> list[Arrivals]:
    """Return all the arrivals. Each has its newest values, at the place where it was first counted or left out.

    `versions` are the protocols under which the history was stored, if those may have stored other columns.
    """
    queues = [_Queue(NewColumns(protocol, hypothesis, versions)) for hypothesis in protocol.hypotheses]
    for part, observed in observer_of(protocol).in_parts(tracked(history, "Redrawing"), itemgetter(2)):
        for i, queue in enumerate(queues):
            for row, (place, id_, record) in enumerate(part):
                if queue.new_columns.are_any:
                    queue.new_columns.note(id_, event_of(place), record, observed.values, row)
                queue.revise(id_, place, record, observed.standings[row][i])
    return [queue.arrivals() for queue in queues]


@dataclass
class _Queue:
    """Where each id stands with one hypothesis, as the history is read from its start."""

    new_columns: NewColumns
    standings: dict[str, Standing] = field(default_factory=dict)
    places: dict[str, int] = field(default_factory=dict)
    """In order. An id has none until it is counted or left out, or lacks only a new column."""

    def revise(self, id_: str, place: int, record: Record, standing: Standing) -> None:
        if "cells" not in record:  # it was withdrawn or erased
            self.standings.pop(id_, None)
            self.places.pop(id_, None)
            return
        self.standings[id_] = standing
        if standing.status != AWAITING or self.new_columns.keeps_place(id_):
            self.places.setdefault(id_, place)
        elif "corrected" not in record:  # one that a correction has left waiting keeps its place
            self.places.pop(id_, None)

    def arrivals(self) -> Arrivals:
        arrived = Arrivals()
        arrived.add([self.standings[id_] for id_ in self.places], self.places.values())
        waiting = [standing for id_, standing in self.standings.items() if id_ not in self.places]
        arrived.flow.update((standing.status, standing.group) for standing in waiting)
        incomplete = [id_ for id_, standing in self.standings.items() if standing.status == AWAITING]
        kept = list(filter(self.new_columns.keeps_place, incomplete))
        arrived.places_kept = len(kept)
        arrived.awaited = self.new_columns.awaited(kept)
        return arrived
