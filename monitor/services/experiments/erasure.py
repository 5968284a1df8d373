"""Erasing a participant who has withdrawn: the one exception to an append-only record."""

import logging
import secrets
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import insert, update

from monitor.errors import Conflict
from monitor.intake.receipt import first_of
from monitor.protocol.columns import FILE
from monitor.services.context import Context
from monitor.services.experiments import ids, redaction
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import analyses
from monitor.services.record import analysis_events
from monitor.store import chain, checkpoints, scrub
from monitor.store.chain import Kind, StoredEvent, StoredRevision
from monitor.store.database import DBAPIError, describe_failure
from monitor.store.ledger import Ledger
from monitor.store.models import Detail, Outbox, Tombstone
from monitor.store.tombstones import Tombstones

log = logging.getLogger(__name__)

STILL_WAITING = "Batches are still waiting for their analysis. Try again when it has finished."
_OUT_OF_REACH = "Backups, earlier exports and the lab's own files still hold the data."
_NOT_SCRUBBED = (
    "The old bytes are still in the database's files, since another task is reading them or the disk refused. The"
    " scheduler keeps trying to overwrite them. To try again and see whether they are gone, repeat this erasure."
)
_ON_POSTGRESQL = "PostgreSQL keeps the old bytes in its log and free space until it uses those again."
_CATCH_UP_TRIES = 20
_SCRUB_TRIES = 40  # about two seconds, which ordinary requests do not outlast


@dataclass(frozen=True)
class Erased:
    notes: list[str]
    scrubbed: bool
    """False while the old bytes have yet to be overwritten."""


def erase(context: Context, actor: Actor, name: str, typed_id: str, reason: str | None) -> Erased:
    """Destroy a participant's id and values. Doing it again finishes whatever was left undone."""
    found, words = _erase_once_analysed(context, actor, name, typed_id, read_reason(reason))
    scrubbed = _scrub(context)
    notes = ["Erased." if found else "That participant had been erased already."]
    with reading(context, actor, name, Right.MANAGE) as access:
        notes += _what_stays(access, words)
    if not scrubbed:
        notes.append(_NOT_SCRUBBED)
    if not context.database.is_sqlite:
        notes.append(_ON_POSTGRESQL)
    return Erased([*notes, _OUT_OF_REACH], scrubbed)


def whom(access: Access, typed_id: str) -> str | None:
    """Find the stored id that is meant, or None if that participant has been erased already."""
    tombstones = access.ledger.tombstones
    if found := ids.exact(access, typed_id):
        return found[0]
    # Repeating an erasure must never take someone else whose id looks the same.
    spellings = ids.spellings(access, typed_id)
    if any(map(tombstones.hold, spellings)):
        return None
    found = ids.alike(access, typed_id)
    if any(map(tombstones.hold_a_lookalike, spellings)):
        ids.require_spelt_out(found, typed_id)
        return found[0] if found else None
    return ids.the_one(found)


def _scrub(context: Context) -> bool:
    try:
        return scrub.finish(context.database, _SCRUB_TRIES)
    except DBAPIError as error:  # the erasure itself has been committed, and must be reported
        log.error(describe_failure(error))
        return False


def _erase_once_analysed(
    context: Context, actor: Actor, name: str, typed_id: str, reason: str
) -> tuple[bool, set[str]]:
    """Waiting batches are judged first, with everyone in them, as they would have been a moment later."""
    with reading(context, actor, name, Right.MANAGE):
        pass
    for _ in range(_CATCH_UP_TRIES):
        analyses.catch_up(context, name)
        with changing(context, actor, name) as access:
            if access.ledger.experiment.analysed >= access.ledger.experiment.last_input:
                return _erase(access, typed_id, reason)
    raise Conflict(STILL_WAITING)


def _erase(access: Access, typed_id: str, reason: str) -> tuple[bool, set[str]]:
    """Returns whether the participant was still there, and the words that would point to them."""
    ledger = access.ledger
    stored_id = whom(access, typed_id)
    id_ = stored_id or typed_id.strip()
    theirs = ledger.stored_revisions_of(stored_id) if stored_id else []
    words = redaction.words_for(access, id_, theirs)

    tombstones = _add_tombstones(access, _ways_back(access, id_, theirs) if theirs else set(), words)
    for revision in theirs:
        gone = StoredRevision(revision.event, revision.position, None, None, None, None, chain.seal_of(revision))
        redaction.overwrite(access, gone)
    facts: dict[str, Any] = {
        "tombstones": tombstones,
        "revisions": [[revision.event, revision.position] for revision in theirs],
        "rewritten": redaction.rewrite_file_names(access),
        "details": _erase_details(ledger, {revision.event for revision in theirs}),
    }
    if any(facts.values()):
        _record(access, facts, reason)
    return bool(theirs), words


def _ways_back(access: Access, id_: str, theirs: list[StoredRevision]) -> set[str]:
    """Give all by which a later batch could bring the participant back."""
    found = {id_, ids.with_file_renamed(access, id_, _tombstones_with_key(access.ledger).alias)}
    if access.protocol.columns.id == [FILE]:  # the same file under another name
        found |= {revision.origin.partition(" ")[0] for revision in theirs if revision.origin}
    return found


def _tombstones_with_key(ledger: Ledger) -> Tombstones:
    if not ledger.tombstones.key:
        ledger.tombstones = replace(ledger.tombstones, key=secrets.token_hex(32))
    return ledger.tombstones


def _add_tombstones(access: Access, erased_ids: set[str], words: set[str]) -> list[str]:
    """Returns the new ones."""
    ledger = access.ledger
    old = _tombstones_with_key(ledger)
    ledger.tombstones = old.adding(erased_ids, words)
    new = sorted(ledger.tombstones.digests - old.digests)
    if new:
        ledger.connection.execute(insert(Tombstone), [{"experiment_id": ledger.id, "digest": digest} for digest in new])
    return new


def _erase_details(ledger: Ledger, their_events: set[int]) -> dict[str, list[int]]:
    """Returns the events that lost each kind of detail."""
    erased = defaultdict(list)
    for entry in ledger.entries():
        for part, sealed in entry.details.items():
            if sealed.content is None:
                continue
            if _mentions_them(entry, part, ledger.tombstones) or _may_reveal(entry, part, their_events):
                erased[part].append(entry.number)
                detail = update(Detail).filter_by(experiment_id=ledger.id, event=entry.number, part=part)
                ledger.connection.execute(detail.values(salt=None, content=None))
    return erased


def _mentions_them(entry: StoredEvent, part: str, tombstones: Tombstones) -> bool:
    if part not in ("reason", "files"):
        return False
    detail = entry.detail(part)
    return tombstones.masked_detail(part, detail) != detail


def _may_reveal(entry: StoredEvent, part: str, their_events: set[int]) -> bool:
    """Say whether a detail could tell something of the participant without naming them."""
    if not their_events:
        return False
    arrival = min(their_events)
    if part == analysis_events.RESULTS:
        # Two Bayes factors, one before and one after, can give a value away.
        return entry.facts["of"] >= arrival
    if part == "files":
        # A batch keeps no list of the ids that it found known or filtered out, so any such may be theirs.
        rows = entry.facts["rows"]
        unlisted = rows["filtered_out"] or (entry.number >= arrival and rows["known"])
        return bool(entry.number in their_events or unlisted)
    return part == "reason" and entry.number in their_events


def _record(access: Access, facts: dict[str, Any], reason: str) -> None:
    ledger = access.ledger
    key = ledger.tombstones.key
    entry = ledger.append(
        Kind.ERASURE if facts["revisions"] else Kind.REDACTION,
        access.actor.name,
        facts | {"key": chain.digest(key)},
        {"reason": ledger.tombstones.masked(reason, about_them=True)},
        tombstone_key=key,
    )
    if entry.needs_analysis:
        # In the same transaction, because the checkpoint holds traces of their values too.
        protocol, step = analyses.step_for(ledger, checkpoints.load(ledger), entry, ledger.protocols())
        analyses.record(ledger, entry, step)
        checkpoints.save(ledger, protocol, step.state)
    # A receiver that refused an alert may have quoted its Bayes factor.
    ledger.connection.execute(update(Outbox).where(Outbox.experiment_id == ledger.id).values(reply=None))
    scrub.owe(ledger.connection)


def _what_stays(access: Access, words: set[str]) -> list[str]:
    notes = []
    if others := redaction.still_mentioning(access, words):
        which = "" if access.blind else f" ({first_of(others, 10)})"
        notes.append(
            f"The id is also part of the id or of a value of other observations{which}. Those are unchanged: erase"
            " any that belong to the same person."
        )
    if redaction.is_in_protocol(access, words):
        notes.append("The id is also written in the protocol, which an erasure cannot change.")
    return notes
