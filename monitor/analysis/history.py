"""An experiment's revisions, as the analysis takes them: where each left its id standing."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from monitor.intake.observe.observer import IDS_AT_ONCE, observer_of
from monitor.intake.observe.standings import Standing
from monitor.intake.records import THIS_EVENT, Record
from monitor.progress import in_parts
from monitor.protocol import Protocol

END = 2**31 - 1
"""Beyond every event's number: the largest that PostgreSQL's integer holds."""
_POSITIONS = 10**7  # more than a batch can hold


def place_of(event: int, position: int = _POSITIONS - 1) -> int:
    """Return a place in the order of arrival; by default, the end of the event."""
    return event * _POSITIONS + position


def event_of(place: int) -> int:
    return place // _POSITIONS


def position_of(place: int) -> int:
    return place % _POSITIONS


class Version(NamedTuple):
    """One of the records that an id has had."""

    place: int
    record: Record

    @property
    def event(self) -> int:
        return event_of(self.place)


class Derived(NamedTuple):
    """All that the analysis needs of one revision, under one protocol."""

    standings: tuple[Standing, ...] | None
    """None once the id's batches have been withdrawn."""
    was_corrected: bool = False
    """Whether this revision or an earlier one was a correction."""
    is_correction: bool = False
    is_held: bool = False

    @classmethod
    def of(cls, record: Record, standings: tuple[Standing, ...], event: int = THIS_EVENT) -> "Derived":
        corrected = record.get("corrected")
        return cls(
            standings if "cells" in record else None, corrected is not None, corrected == event, "held" in record
        )


Revised = tuple[int, str, Derived]
"""A revision's place, its id, and what it means."""


def derive(protocol: Protocol, versions: Iterable[Version]) -> Iterator[Derived]:
    for part in in_parts(versions, IDS_AT_ONCE):
        observed = observer_of(protocol).observe([version.record for version in part])
        for version, standings in zip(part, observed.standings, strict=True):
            yield Derived.of(version.record, standings, version.event)


class History(ABC):
    """What was derived may be stored with each revision. Where it is not, it is worked out from the records, once."""

    def __init__(self) -> None:
        self.worked_out: dict[str, dict[int, Derived]] = defaultdict(dict)
        """By a protocol's fingerprint, and then by place."""
        self.memo: dict[Hashable, object] = {}
        """For readers that go on from where they last stopped."""

    @abstractmethod
    def listed(self, protocol: Protocol, first: int, last: int) -> Iterable[tuple[int, str, Derived | None]]:
        """Yield the place and the id of these events' revisions, in order, with what is stored under this protocol."""

    @abstractmethod
    def listed_before(
        self, protocol: Protocol, ids: Collection[str], event: int
    ) -> Iterable[tuple[int, str, Derived | None]]:
        """Yield likewise the last revision before this event of each id that has one."""

    @abstractmethod
    def versions(self, ids: Collection[str]) -> dict[str, list[Version]]:
        """Give every record that each id has had, oldest first."""

    def revisions(self, protocol: Protocol, first: int = 0, last: int = END) -> Iterator[Revised]:
        for part in in_parts(self.listed(protocol, first, last), IDS_AT_ONCE):
            yield from self._completed(protocol, part)

    def before(self, protocol: Protocol, ids: Collection[str], event: int) -> dict[str, Derived]:
        listed = list(self.listed_before(protocol, ids, event))
        return {id_: derived for _, id_, derived in self._completed(protocol, listed)}

    def records(self, ids: Sequence[str], last: int = END) -> dict[str, Record]:
        """Give the record that each id had after this event, in the order given, if it then had data."""
        versions = self.versions(ids)
        found = {}
        for id_ in ids:
            records = [version.record for version in versions.get(id_, ()) if version.event <= last]
            if records and "cells" in records[-1]:
                found[id_] = records[-1]
        return found

    def newest(self, protocol: Protocol, last: int = END) -> Iterator[dict[str, Record]]:
        """Yield the records of the ids that had data after this event, some at a time, in the order first received."""
        ids = dict.fromkeys(id_ for _, id_, _ in self.listed(protocol, 0, last))
        for part in in_parts(ids, IDS_AT_ONCE):
            yield self.records(part, last)

    def _completed(self, protocol: Protocol, listed: Sequence[tuple[int, str, Derived | None]]) -> list[Revised]:
        known = self.worked_out[protocol.fingerprint]
        lacking = dict.fromkeys(id_ for place, id_, derived in listed if derived is None and place not in known)
        for ids in in_parts(lacking, IDS_AT_ONCE):
            versions = [version for own in self.versions(ids).values() for version in own]
            known.update(zip((version.place for version in versions), derive(protocol, versions), strict=True))
        return [(place, id_, derived or known[place]) for place, id_, derived in listed]


class OneBatch(History):
    """The history of `analyze`, in which nothing came before, and nothing is ever redrawn from records."""

    def __init__(self, received: Iterable[tuple[str, tuple[Standing, ...]]]) -> None:
        super().__init__()
        self._received = list(received)

    def listed(self, protocol: Protocol, first: int, last: int) -> Iterator[Revised]:
        for place, (id_, standings) in enumerate(self._received if first <= 1 <= last else (), place_of(1, 0)):
            yield place, id_, Derived(standings)

    def listed_before(self, protocol: Protocol, ids: Collection[str], event: int) -> list[Revised]:
        return []

    def versions(self, ids: Collection[str]) -> dict[str, list[Version]]:
        return {}
