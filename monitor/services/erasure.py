"""Erasing a participant who has withdrawn: the one exception to an append-only record."""

import re
import secrets
from collections import defaultdict

from sqlalchemy import insert, select, update

from monitor.errors import Conflict, NotFound
from monitor.protocol.columns import FILE
from monitor.services import analyses, findings
from monitor.services.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.context import Context
from monitor.services.corrections import NO_SUCH_ID
from monitor.store import chain, checkpoints
from monitor.store.chain import Entry, Kind, StoredRevision
from monitor.store.ledger import Ledger
from monitor.store.models import Detail, Revision, Tombstone


def erase(context: Context, actor: Actor, name: str, id_: str, reason: str | None) -> None:
    reason = read_reason(reason)
    with reading(context, actor, name, Right.MANAGE):
        pass
    # Waiting batches are judged first, with everyone in them, as they would have been a moment later.
    for _ in range(20):
        analyses.catch_up(context, name)
        with changing(context, actor, name) as access:
            if access.ledger.experiment.analysed >= access.ledger.experiment.last_input:
                _erase(access, id_, reason)
                break
    else:
        raise Conflict("Batches are still waiting for their analysis. Try again when it has finished.")
    if not context.database.scrub():
        raise Conflict(
            "The participant is erased, but a long read kept old bytes in the database's log. They go when it ends."
        )


def _erase(access: Access, id_: str, reason: str) -> None:
    ledger, connection = access.ledger, access.ledger.connection
    revisions = _erase_revisions(ledger, id_)
    # Not within a word, a number or a date: erasing the id 10 must leave "2027-01-10" alone.
    mention = re.compile(rf"(?<![^\W_])(?<!\d[-./:]){re.escape(id_)}(?![^\W_])(?![-./:]\d)", re.IGNORECASE)
    parts, events = defaultdict(list), {revision.event for revision in revisions}
    for entry in ledger.entries():
        for part, sealed in entry.details.items():
            if sealed.content is not None and _may_reveal(
                entry, part, events, mention, numeric=id_.isdecimal() and len(id_) <= 3
            ):
                parts[part].append(entry.number)
                this = Detail.experiment_id == ledger.id, Detail.event == entry.number, Detail.part == part
                connection.execute(update(Detail).where(*this).values(salt=None, content=None))

    # Where the id is the file's name, the same file under another name must not come back either.
    files = {r.origin[:64] for r in revisions if r.origin and access.protocol.columns.id == [FILE]}
    key = ledger.experiment.tombstone_key or secrets.token_hex(32)
    tombstones = sorted(chain.tombstone(key, name) for name in {id_} | files - ledger.erased(files))
    connection.execute(insert(Tombstone), [{"experiment_id": ledger.id, "digest": digest} for digest in tombstones])
    places = sorted([revision.event, revision.position] for revision in revisions)
    facts = {"tombstones": tombstones, "key": chain.digest(key), "revisions": places, "details": parts}
    details = {"reason": mention.sub("[erased]", reason)}
    _reanalyse(ledger, ledger.append(Kind.ERASURE, access.actor.name, facts, details, tombstone_key=key))


def _erase_revisions(ledger: Ledger, id_: str) -> list[StoredRevision]:
    theirs = Revision.experiment_id == ledger.id, Revision.subject == id_
    query = select(*(getattr(Revision, name) for name in StoredRevision._fields)).where(*theirs)
    revisions = list(map(StoredRevision._make, ledger.connection.execute(query))) if id_.isprintable() else []
    if not revisions:
        raise NotFound(NO_SUCH_ID)
    for revision in revisions:
        gone = dict.fromkeys(("subject", "record", "origin", "salt")) | {"seal": chain.seal_of(revision)}
        ledger.connection.execute(update(Revision).where(*theirs, Revision.event == revision.event).values(gone))
    return revisions


def _may_reveal(entry: Entry, part: str, their_events: set[int], mention: re.Pattern[str], *, numeric: bool) -> bool:
    since = entry.number >= min(their_events)
    if part == findings.RESULTS:
        # Two Bayes factors, one before and one after, can give a value away.
        return entry.facts["of"] >= min(their_events)
    if part == "files":
        # A batch keeps no list of the ids that it found known or filtered out, so any such may be theirs.
        unlisted = (since and entry.facts["rows"]["known"]) or entry.facts["rows"]["filtered_out"]
        files = entry.detail(part)
        named = not numeric and mention.search(" ".join([*files["notes"], *(file["name"] for file in files["files"])]))
        return bool(entry.number in their_events or unlisted or named)
    # A small number in the reason for an amendment or a closing is hardly ever a participant.
    could_mean_them = not numeric or (since and chain.REVISIONS in entry.digests)
    return part == "reason" and (
        entry.number in their_events or (could_mean_them and bool(mention.search(entry.detail(part))))
    )


def _reanalyse(ledger: Ledger, entry: Entry) -> None:
    """In the same transaction, because the checkpoint holds traces of their values too."""
    versions = ledger.protocols()
    protocol, step = analyses.step_for(ledger, checkpoints.load(ledger), entry, versions)
    analyses.record(ledger, entry, step)
    checkpoints.save(ledger, protocol, step.state)
