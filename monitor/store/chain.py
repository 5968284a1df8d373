"""What is hashed, and how. `docs/audit.md` states the same, so that anyone can check an export.

An event's hash covers the hash before it, its facts, and the digests of its details and revisions. Each
digest has a salt of its own, kept beside the content, so that once both are erased it reveals nothing.
"""

import hashlib
import hmac
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from monitor import events

REVISIONS = "revisions"
SALT = "salt"
"""An empty detail, for an event with hidden facts and no other digest. Its hash would otherwise confirm a guess."""


class Sealed(NamedTuple):
    """A detail. Both fields are None once it is erased."""

    salt: str | None
    content: str | None

    def read(self) -> Any:
        return None if self.content is None else json.loads(self.content)

    def digest(self) -> str:
        return digest(self.salt or "", self.content or "")


class StoredRevision(NamedTuple):
    """One id's record after an event, as stored. An erasure leaves only its event, its position and its seal."""

    event: int
    position: int
    subject: str | None
    record: str | None
    origin: str | None
    salt: str | None
    seal: str | None
    trials: str | None = None


@dataclass
class StoredEvent:
    """An event as the text that is stored and hashed. `read` gives the typed event."""

    number: int
    kind: str
    actor: str
    at: str
    facts_text: str
    digests_text: str
    hash: str = ""
    details: dict[str, Sealed] = field(default_factory=dict)

    @cached_property
    def digests(self) -> dict[str, str]:
        return json.loads(self.digests_text)

    @property
    def common_fields(self) -> dict[str, Any]:
        """The fields that every typed event has."""
        return {
            "number": self.number,
            "actor": self.actor,
            "at": self.at,
            "hash": self.hash,
            "has_revisions": REVISIONS in self.digests,
        }

    def read(self) -> events.Event:
        """Return the typed event, or raise MalformedEvent."""
        try:
            details = {part: sealed.read() for part, sealed in self.details.items() if part != SALT}
            return events.read(self.kind, self.common_fields, json.loads(self.facts_text), details)
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise events.MalformedEvent(self.number) from None

    def linked_to(self, previous_hash: str) -> str:
        """Return the hash that the event must have if it follows that one."""
        return digest(
            previous_hash, str(self.number), self.kind, self.actor, self.at, self.facts_text, self.digests_text
        )


def digest(*fields: str) -> str:
    """No field can hold a NUL, so joining by it is unambiguous."""
    return hashlib.sha256("\0".join(fields).encode()).hexdigest()


def genesis(name: str) -> str:
    """Stands before the first event, and ties the chain to its experiment."""
    return digest("bayes-monitor", name)


def seal_of(revision: StoredRevision) -> str:
    """The digest that its event holds, which is kept as `seal` when an erasure destroys or rewrites the revision."""
    return revision.seal or digest_of_content(revision)


def digest_of_content(revision: StoredRevision) -> str:
    _, _, id_, record, origin, salt, _, trials = revision
    return digest_of_revision(salt or "", id_ or "", record or "", origin or "", trials)


def digest_of_revision(salt: str, id_: str, record: str, origin: str, trials: str | None) -> str:
    return digest(salt, id_, record, origin) if trials is None else digest(salt, id_, record, origin, trials)


def digest_of_seals(seals: Iterable[str]) -> str:
    running = hashlib.sha256()
    for seal in seals:
        running.update(seal.encode())
    return running.hexdigest()


def tombstone(key: str, subject: str) -> str:
    return hmac.digest(key.encode(), subject.encode(), "sha256").hex()


to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
