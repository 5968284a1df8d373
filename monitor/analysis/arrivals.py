"""The order of arrival: which observations each hypothesis takes, and at which place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from monitor.analysis.history import END, Derived, History, Revised
from monitor.designs.shared.sample import Row, Sample
from monitor.intake.observe.observer import IDS_AT_ONCE
from monitor.intake.observe.standings import ANALYSED, AWAITING, Standing, changes_the_past
from monitor.progress import in_parts, tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Ints

# What ids are counted by, besides their status.
LACKS = "lacks"
NEEDS_FILES = "needs files"
TRIALS = "trials"
HELD = "held"
BLANK_ROWS = "blank rows"
_KIND = attrgetter("status", "group", "trials", "lacks", "needs_files", "blank_rows")

_ENROLLED = Standing(ANALYSED, 0, ())
_NOT_ENROLLED = Standing(AWAITING, None, None, lacks="inclusion")


@dataclass
class Arrivals:
    """The observations that one hypothesis analyses, in order: the place, the group and the values of each."""

    places: list[int] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    flow: Counter[tuple[str, int | None]] = field(default_factory=Counter)
    """Observations gained or lost, by status and group."""
    details: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The same by what the incomplete lack, by how many trials the analysed have, and by being held for review."""

    def add(self, standings: Iterable[Standing], places: Iterable[int]) -> None:
        """Keep those of these observations that are analysed."""
        for place, standing in zip(places, standings, strict=True):
            if standing.entry is not None:
                self.places.append(place)
                self.groups.append(standing.group or 0)
                self.rows.append(standing.entry)

    def count(self, standings: Iterable[Standing], held: int, sign: int = 1) -> None:
        """Count these observations, or with a sign of -1 take them out of the counts."""
        kinds = Counter(map(_KIND, standings))
        for (status, group, trials, lacks, needs_files, blank_rows), count in kinds.items():
            self.flow[status, group] += sign * count
            if status == AWAITING:
                self.details[NEEDS_FILES if needs_files else LACKS, lacks] += sign * count
            elif status == ANALYSED and trials:
                self.details[TRIALS, str(trials)] += sign * count
                self.details[BLANK_ROWS, ""] += sign * count * blank_rows
        self.details[HELD, ""] += sign * held

    @property
    def sample(self) -> Sample:
        return Sample(self.groups, self.rows)

    def count_by(self, places: Ints | Sequence[int]) -> Ints:
        """Count those that have arrived by each place, which is also the point of their trajectory there."""
        return np.searchsorted(np.array(self.places, np.int64), places, side="right")


def appended(
    protocol: Protocol, history: History, event: int, *, revises: bool, with_enrolment: bool = False
) -> list[Arrivals] | None:
    """Return what an event adds at the end, or None if it changes the past, which must then be redrawn.

    Only an event that `revises` has any id that was known already. `with_enrolment` adds the arrivals in the study as
    a whole, after those of the hypotheses.
    """
    arrivals = [Arrivals() for _ in range(len(protocol.hypotheses) + with_enrolment)]
    revisions = tracked(history.revisions(protocol, event, event), "Analysing")
    for part in in_parts(map(_enrolling, revisions) if with_enrolment else revisions, IDS_AT_ONCE):
        if any(derived.was_corrected or derived.standings is None for _, _, derived in part):
            return None
        earlier = history.before(protocol, [id_ for _, id_, _ in part], event) if revises else {}
        if with_enrolment:
            earlier = {id_: _with_enrolment(derived) for id_, derived in earlier.items()}
        previous = {place: earlier[id_] for place, id_, _ in part if id_ in earlier}
        for i, arrived in enumerate(arrivals):
            now = {place: derived.standings[i] for place, _, derived in part if derived.standings}
            before = {place: derived.standings[i] for place, derived in previous.items() if derived.standings}
            if any(changes_the_past(before[place], now[place]) for place in before):
                return None
            arrived.count(now.values(), _held(derived for _, _, derived in part))
            arrived.count(before.values(), _held(previous.values()), sign=-1)
            for place, was in before.items():
                if was.status == ANALYSED:
                    del now[place]
            arrived.add(now.values(), now.keys())
    return arrivals


def _enrolling(revised: Revised) -> Revised:
    place, id_, derived = revised
    return place, id_, _with_enrolment(derived)


def _with_enrolment(derived: Derived) -> Derived:
    """Give it one more standing, as if with a hypothesis that takes everyone who is included, and needs no value."""
    if derived.standings is None:
        return derived
    enrolment = _ENROLLED if derived.standings[0].is_enrolled else _NOT_ENROLLED
    return derived._replace(standings=(*derived.standings, enrolment))


def _held(revisions: Iterable[Derived]) -> int:
    return sum(derived.is_held for derived in revisions)


def redrawn(protocol: Protocol, history: History, last: int = END, *, with_enrolment: bool = False) -> list[Arrivals]:
    """Return all the arrivals up to an event."""
    return read_on(protocol, history, last, with_enrolment=with_enrolment).arrivals()


def read_on(protocol: Protocol, history: History, last: int, *, with_enrolment: bool) -> "Queue":
    """Read the history up to an event, from where the last such reading stopped, so that a replay reads it once."""
    key = (protocol.fingerprint, with_enrolment)
    queue = history.memo.get(key)
    if not isinstance(queue, Queue) or queue.last > last:
        queue = history.memo[key] = Queue(len(protocol.hypotheses) + with_enrolment)
    revisions = tracked(history.revisions(protocol, queue.last + 1, last), "Redrawing")
    queue.revise(map(_enrolling, revisions) if with_enrolment else revisions)
    queue.last = last
    return queue


class Queue:
    """Where each id stands as revisions are read in order: with its newest values, at the place where it first did."""

    def __init__(self, hypotheses: int) -> None:
        self.last = 0
        """The last event that has been read."""
        self._newest: dict[str, Derived] = {}
        self.places: list[dict[str, int]] = [{} for _ in range(hypotheses)]
        """For each hypothesis, in order. An id has no place until it is counted or left out by its values."""

    def revise(self, revisions: Iterable[Revised]) -> None:
        for place, id_, derived in revisions:
            if derived.standings is None:  # it was withdrawn
                self._newest.pop(id_, None)
                for places in self.places:
                    places.pop(id_, None)
                continue
            self._newest[id_] = derived
            for standing, places in zip(derived.standings, self.places, strict=True):
                if standing.keeps_place or not standing.is_waiting:
                    places.setdefault(id_, place)
                elif not derived.was_corrected:  # one that a correction has left waiting keeps its place
                    places.pop(id_, None)

    def arrivals(self) -> list[Arrivals]:
        return [self._arrivals_of(i, places) for i, places in enumerate(self.places)]

    def standings(self, position: int) -> dict[str, Standing]:
        return {id_: derived.standings[position] for id_, derived in self._newest.items() if derived.standings}

    def _arrivals_of(self, position: int, places: dict[str, int]) -> Arrivals:
        standings = self.standings(position)
        arrived = Arrivals()
        arrived.count(standings.values(), _held(self._newest.values()))
        arrived.add(map(standings.__getitem__, places), places.values())
        return arrived
