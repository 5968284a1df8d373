"""Erasing a participant who has withdrawn: the one exception to an append-only record."""

import logging
import secrets
from collections import defaultdict
from dataclasses import replace

from sqlalchemy import insert, update

from monitor import events
from monitor.errors import Conflict
from monitor.notation.phrases import first_of
from monitor.protocol.columns import FILE
from monitor.results import Erased
from monitor.services.context import Context
from monitor.services.experiments import ids, labels, redaction
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import analyses
from monitor.store import chain, checkpoints, scrub
from monitor.store.chain import StoredRevision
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


def erase(context: Context, actor: Actor, name: str, typed_id: str, reason: str | None) -> Erased:
    """Destroy a participant's id and values. Doing it again finishes whatever was left undone."""
    notes, words = _erase_once_analysed(context, actor, name, typed_id, read_reason(reason))
    scrubbed = _scrub(context)
    with reading(context, actor, name, Right.MANAGE) as access:
        notes += _what_stays(access, words)
    if not scrubbed:
        notes.append(_NOT_SCRUBBED)
    if not context.database.is_sqlite:
        notes.append(_ON_POSTGRESQL)
    return Erased(notes=[*notes, _OUT_OF_REACH], scrubbed=scrubbed)


def whom(access: Access, typed_id: str) -> str | None:
    """Find the stored id that is meant, or None if that participant has been erased already."""
    tombstones = access.ledger.tombstones
    found = ids.exact(access, typed_id)
    if found:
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
) -> tuple[list[str], set[str]]:
    """Waiting batches are judged first, with everyone in them, as they would have been a moment later."""
    with reading(context, actor, name, Right.MANAGE):
        pass
    for _ in range(_CATCH_UP_TRIES):
        analyses.catch_up(context, name)
        with changing(context, actor, name) as access:
            if access.ledger.experiment.analysed >= access.ledger.experiment.last_input:
                return _erase(access, typed_id, reason)
    raise Conflict(STILL_WAITING)


def _erase(access: Access, typed_id: str, reason: str) -> tuple[list[str], set[str]]:
    """Returns notes on what was done, and the words that would point to the participant."""
    ledger = access.ledger

    # 1. Find their revisions. There are none if this repeats an erasure.
    stored_id = whom(access, typed_id)
    id_ = stored_id or typed_id.strip()
    theirs = ledger.stored_revisions_of(stored_id) if stored_id else []

    # 2. Keep hashes by which they are known if they come again, or are mentioned.
    words = redaction.words_for(access, id_, theirs)
    ways_back = _ways_back(access, id_, theirs) if theirs else set()
    tombstones = _add_tombstones(access, ways_back, words)

    # 3. Destroy their revisions, and their traces in other revisions, in events' details and in labels.
    for revision in theirs:
        gone = StoredRevision(revision.event, revision.position, None, None, None, None, chain.seal_of(revision))
        redaction.overwrite(access, gone)
    rewritten = redaction.rewrite_file_names(access)
    details = _erase_details(ledger, {revision.event for revision in theirs})
    of_labels = labels.remove(ledger, details)

    # 4. Record what went, if anything did.
    if theirs or tombstones or rewritten or details:
        event_class = events.Erasure if theirs else events.Redaction
        event = event_class(
            tombstones=tombstones,
            revisions=[(revision.event, revision.position) for revision in theirs],
            rewritten=rewritten,
            details=details,
            key=chain.digest(ledger.tombstones.key),
            reason=ledger.tombstones.masked(reason, about_them=True),
        )
        _record(access, event)
    outcome = "Erased." if theirs else "That participant had been erased already."
    return [outcome, *of_labels], words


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
    """Destroy the details that mention the participant or could tell of them. Returns the events that lost each."""
    erased = defaultdict(list)
    for event in ledger.events(events.Event):
        mentioning = set(ledger.tombstones.masked_details(event))
        for part in sorted(mentioning | _revealing_details(event, their_events)):
            erased[part].append(event.number)
            detail = update(Detail).filter_by(experiment_id=ledger.id, event=event.number, part=part)
            ledger.connection.execute(detail.values(salt=None, content=None))
    return erased


def _revealing_details(event: events.Event, their_events: set[int]) -> set[str]:
    """Name the event's details that could tell something of the participant without naming them."""
    parts: set[str] = set()
    if not their_events:
        return parts
    # Two Bayes factors, one before and one after, can give a value away.
    if isinstance(event, events.Analysis | events.Moved) and event.results and event.of >= min(their_events):
        parts.add("results")
    if isinstance(event, events.Batch) and event.files and _may_have_held_them(event, their_events):
        parts.add("files")
    if isinstance(event, events.Reasoned) and event.reason and event.number in their_events:
        parts.add("reason")
    return parts


def _may_have_held_them(batch: events.Batch, their_events: set[int]) -> bool:
    """A batch keeps no list of the ids that it found known or filtered out, so any such may be theirs."""
    if batch.number in their_events or batch.rows.filtered_out:
        return True
    return batch.number >= min(their_events) and batch.rows.known > 0


def _record(access: Access, event: events.Erasing) -> None:
    ledger = access.ledger
    event = ledger.append(event, access.actor.name, tombstone_key=ledger.tombstones.key)
    if event.needs_analysis:
        # In the same transaction, because the checkpoint holds traces of their values too.
        analyses.record(ledger, [analyses.analyse(ledger, checkpoints.load(ledger), event, ledger.protocols())])
    # A receiver that refused an alert may have quoted its Bayes factor.
    ledger.connection.execute(update(Outbox).where(Outbox.experiment_id == ledger.id).values(reply=None))
    scrub.owe(ledger.connection)


def _what_stays(access: Access, words: set[str]) -> list[str]:
    notes = []
    others = redaction.still_mentioning(access, words)
    if others:
        which = "" if access.blind else f" ({first_of(others, 10)})"
        notes.append(
            f"The id is also part of the id or of a value of other observations{which}. Those are unchanged: erase"
            " any that belong to the same person."
        )
    if redaction.is_in_protocol(access, words):
        notes.append("The id is also written in the protocol, which an erasure cannot change.")
    return notes + labels.what_stays(access.ledger, redaction.finder_of(words))
