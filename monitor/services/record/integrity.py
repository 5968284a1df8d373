"""Whether a record is as it was written: its chain, and its contents against the chain. Nothing is recomputed here."""

import string
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

from pydantic_core import from_json

from monitor.analysis.arrivals import History, place_of
from monitor.errors import BadArgument, Refusal
from monitor.store import chain
from monitor.store.chain import Kind, StoredEvent, StoredRevision
from monitor.store.ledger import Ledger

_SHORTEST_HASH = 16  # of its 64 characters, so that a head can be read out or written down
_ALIKE = 0.85  # the share of characters in common: two slips in the shortest hash, or nine in a whole one


class Mismatch(Refusal):
    """The first thing that differs. It names places, never values, since the blind may verify too."""


@dataclass(frozen=True)
class AuditTrail:
    """A record, from a database or from a bundle."""

    name: str
    entries: list[StoredEvent]
    revisions: Callable[..., Iterator[StoredRevision]]
    """In order; takes the first and last event, or nothing for all."""

    @classmethod
    def of(cls, ledger: Ledger) -> "AuditTrail":
        return cls(ledger.experiment.name, ledger.entries(), ledger.stored_revisions)

    def following(self, analysis: StoredEvent, kinds: Collection[str]) -> list[StoredEvent]:
        """The event straight after an analysis, if it is of one of these kinds."""
        return [entry for entry in self.entries[analysis.number : analysis.number + 1] if entry.kind in kinds]

    def history(self, last: int) -> History:
        stored = self.revisions(0, last)
        return (
            (place_of(r.event, r.position), r.subject, from_json(r.record)) for r in stored if r.subject and r.record
        )

    @property
    def protocols(self) -> list[StoredEvent]:
        return [entry for entry in self.entries if entry.kind in (Kind.PROTOCOL, Kind.AMENDMENT)]


def expect(holds: object, complaint: str) -> None:
    if not holds:
        raise Mismatch(complaint)


def check_chain(trail: AuditTrail) -> None:
    previous = chain.genesis(trail.name)
    expect(trail.entries, "The audit trail is empty.")
    for number, entry in enumerate(trail.entries, 1):
        expect(entry.number == number, f"Event {number} is missing.")
        expect(
            entry.linked_to(previous) == entry.hash, f"Event {number} does not match its hash: it was changed or moved."
        )
        previous = entry.hash


def check_head(trail: AuditTrail, known_head: str) -> None:
    """Check that the trail passes through a head that was noted down earlier."""
    number, _, noted = known_head.strip().lower().rpartition(":")
    if len(noted) < _SHORTEST_HASH or not (number.isdecimal() or not number):
        raise BadArgument("head", "give it as an alert or export shows it: a number, a colon, and a hash.")
    matching = next((entry for entry in trail.entries if entry.hash.startswith(noted)), None)
    if matching and (not number or int(number) == matching.number):
        return
    if meant := matching or _nearly_matching(trail, noted):
        raise BadArgument("head", f"it is very nearly that of event {meant.number}, so it was mistyped. Copy it again.")
    if not set(noted) <= set(string.hexdigits):
        raise BadArgument("head", "a hash has only the digits and the letters a to f. Copy it again from its source.")
    if number and int(number) > len(trail.entries):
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
    for entry in trail.entries:
        if any(piece in entry.hash for piece in pieces):  # a cheap first test, since a trail can be long
            likeness = SequenceMatcher(None, noted, entry.hash[: len(noted)]).ratio()
            if likeness >= _ALIKE:
                return entry
    return None


def check_contents(trail: AuditTrail) -> None:
    erasures = [entry.facts for entry in trail.entries if entry.kind in chain.ERASING]
    erased_parts = {(n, part) for facts in erasures for part, numbers in facts["details"].items() for n in numbers}
    erased_rows = {tuple(place) for facts in erasures for place in facts["revisions"]}
    # Where several erasures rewrote a revision, the last one vouches for it.
    rewritten = {(n, position): digest for facts in erasures for n, position, digest in facts.get("rewritten", [])}

    def seals(event: int, rows: Iterator[StoredRevision]) -> Iterator[str]:
        for position, row in enumerate(rows):
            expect(row.position == position, f"An observation of event {event} was removed, added or moved.")
            if (event, position) in erased_rows:
                expect(
                    not any((row.subject, row.record, row.origin, row.salt)),
                    f"An erased observation of event {event} is back.",
                )
            elif (event, position) in rewritten:
                expect(
                    chain.digest_of_content(row) == rewritten[event, position],
                    f"An observation of event {event} is not as an erasure left it.",
                )
            else:
                expect(
                    row.salt and not row.seal, f"An observation of event {event} is gone, and no erasure is on record."
                )
            yield chain.seal_of(row)

    found = {
        event: chain.digest_of_seals(seals(event, rows))
        for event, rows in groupby(trail.revisions(), lambda r: r.event)
    }
    for entry in trail.entries:
        where, digests = f"event {entry.number} ({entry.kind})", dict(entry.digests)
        expect(
            digests.pop(chain.REVISIONS, None) == found.pop(entry.number, None),
            f"The stored data of {where} were changed.",
        )
        expect(digests.keys() == entry.details.keys(), f"A detail of {where} was removed or added.")
        for part, (salt, content) in entry.details.items():
            if (entry.number, part) in erased_parts:
                expect(salt is content is None, f"The erased {part} of {where} is back.")
            else:
                expect(chain.digest(salt or "", content or "") == digests[part], f"The {part} of {where} was changed.")
    expect(not found, "There are stored data that belong to no event.")
