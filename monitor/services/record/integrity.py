"""Whether a record is as it was written: its chain, and its contents against the chain. Nothing is recomputed here."""

import string
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, repeat

from monitor.analysis.history import History, Version, place_of
from monitor.errors import BadArgument, Refusal
from monitor.events import Analysis, Consequence, Erasing, Event, ProtocolVersion, classes_of
from monitor.protocol import Protocol
from monitor.store import chain
from monitor.store.chain import StoredEvent, StoredRevision
from monitor.store.encoding import Codec
from monitor.store.ledger import Ledger, SomeEvent

_SHORTEST_HASH = 16  # of its 64 characters, so that a head can be read out or written down
_ALIKE = 0.85  # the share of characters in common: two slips in the shortest hash, or nine in a whole one


class Mismatch(Refusal):
    """The first thing that differs. It names places, never values, since the blind may verify too."""


@dataclass(frozen=True)
class AuditTrail:
    """A record, from a database or from a bundle."""

    name: str
    stored_events: list[StoredEvent]
    revisions: Callable[..., Iterator[StoredRevision]]
    """It yields them in order, and takes the first and last event's number, or nothing for all."""

    @classmethod
    def of(cls, ledger: Ledger) -> "AuditTrail":
        return cls(ledger.experiment.name, ledger.stored_events(), ledger.stored_revisions)

    @cached_property
    def events(self) -> list[Event]:
        """They are read only when asked for, so that a changed event is first found by its hash."""
        return [stored.read() for stored in self.stored_events]

    def only(self, family: type[SomeEvent]) -> list[SomeEvent]:
        return [event for event in self.events if isinstance(event, family)]

    @cached_property
    def protocols(self) -> list[ProtocolVersion]:
        return [event for event in self.events if isinstance(event, ProtocolVersion)]

    def consequence_of(self, analysis: Analysis) -> Consequence | None:
        if analysis.number >= len(self.events):
            return None
        following = self.events[analysis.number]  # numbers start at 1
        return following if isinstance(following, Consequence) else None

    @cached_property
    def history(self) -> History:
        return _TrailHistory(self)


class _TrailHistory(History):
    """It trusts nothing that was derived, and works everything out from the records."""

    def __init__(self, trail: AuditTrail) -> None:
        super().__init__()
        self._codec = Codec(lambda: trail.protocols)
        self._places: list[int] = []
        self._ids: list[str] = []
        self._texts: dict[str, list[tuple[int, int, str, str | None]]] = defaultdict(list)
        for row in trail.revisions():
            if row.subject and row.record:
                self._places.append(place_of(row.event, row.position))
                self._ids.append(row.subject)
                self._texts[row.subject].append((row.event, row.position, row.record, row.trials))

    def listed(self, protocol: Protocol, first: int, last: int) -> Iterator[tuple[int, str, None]]:
        start = bisect_left(self._places, place_of(first, 0))
        stop = bisect_right(self._places, place_of(last))
        return zip(self._places[start:stop], self._ids[start:stop], repeat(None))

    def listed_before(self, protocol: Protocol, ids: Collection[str], event: int) -> Iterator[tuple[int, str, None]]:
        for id_ in ids:
            earlier = bisect_left(self._texts[id_], (event,))
            if earlier:
                yield place_of(*self._texts[id_][earlier - 1][:2]), id_, None

    def versions(self, ids: Collection[str]) -> dict[str, list[Version]]:
        return {id_: list(self._codec.decode(id_, self._texts[id_])) for id_ in ids}


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Mismatch(complaint)


def check_chain(trail: AuditTrail) -> None:
    """Check that the events are numbered in order, and that each follows from the one before."""
    previous = chain.genesis(trail.name)
    expect(trail.stored_events, "The audit trail is empty.")
    for number, event in enumerate(trail.stored_events, 1):
        expect(event.number == number, f"Event {number} is missing.")
        expect(
            event.linked_to(previous) == event.hash, f"Event {number} does not match its hash: it was changed or moved."
        )
        previous = event.hash


def check_head(trail: AuditTrail, known_head: str) -> None:
    """Check that the trail passes through a head that was noted down earlier."""
    number, _, noted = known_head.strip().lower().rpartition(":")
    if len(noted) < _SHORTEST_HASH or not (number.isdecimal() or not number):
        raise BadArgument("head", "give it as an alert or export shows it: a number, a colon, and a hash.")
    matching = next((event for event in trail.stored_events if event.hash.startswith(noted)), None)
    if matching and (not number or int(number) == matching.number):
        return
    meant = matching or _nearly_matching(trail, noted)
    if meant:
        raise BadArgument("head", f"it is very nearly that of event {meant.number}, so it was mistyped. Copy it again.")
    if not set(noted) <= set(string.hexdigits):
        raise BadArgument("head", "a hash has only the digits and the letters a to f. Copy it again from its source.")
    if number and int(number) > len(trail.stored_events):
        raise Mismatch(
            f"The trail ends before event {number}. Either its tail was removed, or that head is of a later copy of"
            " this record, or of another experiment."
        )
    raise Mismatch(
        "The trail does not pass through that head. Either its history was rewritten, or that head is of another"
        " experiment."
    )


def _nearly_matching(trail: AuditTrail, noted: str) -> StoredEvent | None:
    """Any change to a record gives a wholly different hash, so one that is nearly right can only be a slip."""
    quarter = len(noted) // 4
    pieces = [noted[start : start + quarter] for start in range(0, 4 * quarter, quarter)]
    for event in trail.stored_events:
        if any(piece in event.hash for piece in pieces):  # a cheap first test, since a trail can be long
            likeness = SequenceMatcher(None, noted, event.hash[: len(noted)]).ratio()
            if likeness >= _ALIKE:
                return event
    return None


class _Erased:
    """What a trail's erasures say that they destroyed or rewrote."""

    def __init__(self, trail: AuditTrail) -> None:
        self.details: set[tuple[int, str]] = set()
        self.revisions: set[tuple[int, int]] = set()
        self.rewritten: dict[tuple[int, int], str] = {}
        kinds = [cls.kind for cls in classes_of(Erasing)]
        for stored in trail.stored_events:
            event = stored.read() if stored.kind in kinds else None
            if isinstance(event, Erasing):
                self._add(event)

    def _add(self, erasure: Erasing) -> None:
        for part, numbers in erasure.details.items():
            self.details.update((number, part) for number in numbers)
        self.revisions.update(erasure.revisions)
        # Where several erasures rewrote a revision, the last one vouches for it.
        for number, position, digest in erasure.rewritten:
            self.rewritten[number, position] = digest


def check_contents(trail: AuditTrail) -> None:
    """Check each event's revisions and details against its digests, and that only an erasure removed any."""
    erased = _Erased(trail)
    of_revisions = {}
    for number, revisions in groupby(trail.revisions(), lambda revision: revision.event):
        of_revisions[number] = chain.digest_of_seals(_checked_seals(number, revisions, erased))
    for event in trail.stored_events:
        _check_digests(event, of_revisions.pop(event.number, None), erased)
    expect(not of_revisions, "There are stored data that belong to no event.")


def _checked_seals(number: int, revisions: Iterable[StoredRevision], erased: _Erased) -> Iterator[str]:
    """Yield the seal of each of an event's revisions."""
    for position, revision in enumerate(revisions):
        expect(revision.position == position, f"An observation of event {number} was removed, added or moved.")
        if (number, position) in erased.revisions:
            is_empty = not any((revision.subject, revision.record, revision.origin, revision.salt, revision.trials))
            expect(is_empty, f"An erased observation of event {number} is back.")
        elif (number, position) in erased.rewritten:
            is_as_left = chain.digest_of_content(revision) == erased.rewritten[number, position]
            expect(is_as_left, f"An observation of event {number} is not as an erasure left it.")
        else:
            is_whole = revision.salt and not revision.seal
            expect(is_whole, f"An observation of event {number} is gone, and no erasure is on record.")
        yield chain.seal_of(revision)


def _check_digests(event: StoredEvent, of_revisions: str | None, erased: _Erased) -> None:
    where = f"event {event.number} ({event.kind})"
    digests = dict(event.digests)
    expect(digests.pop(chain.REVISIONS, None) == of_revisions, f"The stored data of {where} were changed.")
    expect(digests.keys() == event.details.keys(), f"A detail of {where} was removed or added.")
    for part, sealed in event.details.items():
        if (event.number, part) in erased.details:
            expect(sealed == (None, None), f"The erased {part} of {where} is back.")
        else:
            expect(sealed.digest() == digests[part], f"The {part} of {where} was changed.")
