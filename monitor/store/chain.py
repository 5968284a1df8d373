"""What is hashed, and how. `docs/audit.md` states the same, so that anyone can check an export.

An event's hash covers the hash before it, its facts, and the digests of its details and revisions. Each
digest has a salt of its own, kept beside the content, so that once both are erased it reveals nothing.
"""

import hashlib
import hmac
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

REVISIONS = "revisions"


class Kind(StrEnum):
    PROTOCOL = "protocol"
    AMENDMENT = "amendment"
    BATCH = "batch"
    REFUSAL = "refusal"
    CORRECTION = "correction"
    EXCLUSION = "exclusion"
    WITHDRAWAL = "withdrawal"
    ERASURE = "erasure"
    REDACTION = "redaction"
    ANALYSIS = "analysis"
    DECISION = "decision"
    LAPSE = "lapse"
    RESTORATION = "restoration"
    UPGRADE = "upgrade"
    MOVED = "moved"
    FAILURE = "failure"
    SILENCE = "silence"
    CLOSING = "closing"
    REOPENING = "reopening"
    UNBLINDING = "unblinding"
    VIEWING = "viewing"
    ALERT = "alert"
    CHANNEL = "channel"
    TEST = "test"
    MEMBER = "member"
    TOKEN = "token"


ERASING = {Kind.ERASURE, Kind.REDACTION}
"""A redaction removes further traces of someone who had been erased already."""
_ALWAYS_ANALYSED = {Kind.AMENDMENT, Kind.ERASURE, Kind.CLOSING, Kind.REOPENING}
MAY_BE_ANALYSED = _ALWAYS_ANALYSED | {Kind.BATCH, Kind.CORRECTION, Kind.EXCLUSION, Kind.WITHDRAWAL, Kind.UPGRADE}


class Sealed(NamedTuple):
    """A detail. Both fields are None once it is erased."""

    salt: str | None
    content: str | None


class StoredRevision(NamedTuple):
    event: int
    position: int
    subject: str | None
    record: str | None
    origin: str | None
    salt: str | None
    seal: str | None


@dataclass
class StoredEvent:
    """An event with its details, as stored."""

    number: int
    kind: str
    actor: str
    at: str
    facts_text: str
    digests_text: str
    hash: str = ""
    details: dict[str, Sealed] = field(default_factory=dict)

    @cached_property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.facts_text)

    @cached_property
    def digests(self) -> dict[str, str]:
        return json.loads(self.digests_text)

    @property
    def needs_analysis(self) -> bool:
        if self.kind == Kind.UPGRADE:
            return self.facts["redraws"]  # an experiment with no data has nothing to redraw
        return self.kind in _ALWAYS_ANALYSED or REVISIONS in self.digests

    @property
    def head(self) -> str:
        """What to note down in order to check later that nothing up to here was removed or rewritten."""
        return f"{self.number}:{self.hash}"

    def detail(self, part: str) -> Any:
        """None if there is no such part, or it has been erased."""
        content = self.details[part].content if part in self.details else None
        return content and json.loads(content)

    def linked_to(self, previous_hash: str) -> str:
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
    return digest(revision.salt or "", revision.subject or "", revision.record or "", revision.origin or "")


def digest_of_seals(seals: Iterable[str]) -> str:
    running = hashlib.sha256()
    for seal in seals:
        running.update(seal.encode())
    return running.hexdigest()


def tombstone(key: str, subject: str) -> str:
    return hmac.digest(key.encode(), subject.encode(), "sha256").hex()


to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
