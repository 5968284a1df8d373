"""Taking in a batch."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from monitor.analysis import advice
from monitor.errors import Conflict, TooLarge
from monitor.intake.batch import Batch, receive
from monitor.intake.problems import BatchRefused
from monitor.intake.receipt import Receipt
from monitor.intake.sources import Sources, read_sources
from monitor.intake.uploads import Upload
from monitor.progress import bulk_work
from monitor.services.context import Context
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import outbox
from monitor.stats.summaries import Estimate
from monitor.store import chain, checkpoints
from monitor.store.chain import Entry, Kind
from monitor.store.models import now

_BETWEEN_REFUSAL_ALERTS = timedelta(hours=1)


def ingest(
    context: Context,
    actor: Actor,
    name: str,
    data: Any,
    *,
    reason: str | None = None,
    constants: Mapping[str, str] | None = None,
    dry_run: bool = False,
    unattended: bool = False,
) -> Receipt:
    """Store the batch whole, or not at all. `unattended` means that no person will read a refusal."""
    reason = read_reason(reason) if reason is not None else None
    blind, early = True, None
    try:
        with bulk_work():
            if not _is_small(data):  # read before the lock is taken, so that no one else is held up
                with reading(context, actor, name, Right.SEND, snapshot=False) as access:
                    access.require_open()
                blind, early = access.blind, read_sources(access.protocol, data, constants)
            with (reading if dry_run else changing)(context, actor, name, Right.SEND) as access:
                access.require_open()
                blind = access.blind
                sources = early or read_sources(access.protocol, data, constants)
                if sources.fingerprint != access.protocol.fingerprint:
                    raise Conflict("The protocol changed while the batch was being read. Send it again.")
                batch = _receive(access, sources, reasoned=reason is not None, dry_run=dry_run)
                if not dry_run:
                    entry = _store(access, sources, batch, reason)
                    batch.receipt.batch, batch.receipt.head = entry.number, entry.head
                return batch.receipt
    except (BatchRefused, TooLarge) as refusal:
        if not dry_run:
            _record_refusal(context, actor, name, getattr(refusal, "count", 1), unattended=unattended)
        if blind and isinstance(refusal, BatchRefused):
            raise refusal.blinded() from None
        raise


def _is_small(data: Any) -> bool:
    """One short piece of JSON or CSV, such as an experiment's script sends after each participant."""
    one = data[0] if isinstance(data, list) and len(data) == 1 else None
    return isinstance(one, Upload) and len(one.data) < 2000 and one.data[:2] != b"PK"


def _receive(access: Access, sources: Sources, *, reasoned: bool, dry_run: bool) -> Batch:
    ledger, protocol = access.ledger, access.protocol
    sources.require_columns(ledger.columns_seen(), more_to_come=True)
    # A dry run leaves no trace, so for the blind it must not say whether a guess matches a stored value.
    probing = dry_run and access.blind
    batch = receive(protocol, sources, ledger, ledger.head_number + 1, reasoned=reasoned, compare=not probing)
    notes = batch.receipt.notes
    if probing:
        notes.append("Because you are blind, ids that are stored already were not compared.")
    elif any(hypothesis.summary_kind is Estimate for hypothesis in protocol.hypotheses):
        earlier = checkpoints.load_overview(ledger) or {"hypotheses": []}
        notes += advice.on_batch(protocol, batch.revisions) or [
            text for h in earlier["hypotheses"] for text in h["warnings"]
        ]
    return batch


def _store(access: Access, sources: Sources, batch: Batch, reason: str | None) -> Entry:
    ledger, receipt = access.ledger, vars(batch.receipt)
    facts = {key: receipt[key] for key in ("rows_read", "rows", "observations")}
    facts["revised"] = sum(revision.previous is not None for revision in batch.revisions)
    if batch.repeated:
        facts["repeated"] = {"ids": len(batch.repeated), "spans": ledger.spans_of(batch.repeated)}
    files = {
        "files": [{"name": table.file, "sha256": table.sha256} for table in sources.tables],
        "ignored_columns": receipt["ignored_columns"],
        "notes": receipt["notes"],
    }
    # A file that holds someone erased must not bring back its name and hash.
    details = {"files": None if batch.receipt.rows["erased"] else files, "reason": reason}
    seen = chain.to_text(sorted({*ledger.columns_seen(), *sources.present}))
    fresh = {"last_data_at": now()} if batch.revisions else {}
    return ledger.append(
        Kind.BATCH,
        access.actor.name,
        facts,
        details,
        batch.revisions,
        batch.origins,
        columns_seen=seen,
        refused_at=None,
        **fresh,
    )


def _record_refusal(context: Context, actor: Actor, name: str, problems: int, *, unattended: bool) -> None:
    with changing(context, actor, name, Right.SEND) as access:
        ledger = access.ledger
        # A folder of 200 bad files is one piece of news.
        last = outbox.last_queued(ledger, Kind.REFUSAL) if unattended else None
        recent = last is not None and now() - datetime.fromisoformat(last) < _BETWEEN_REFUSAL_ALERTS
        entry = ledger.append(
            Kind.REFUSAL, actor.name, {"problems": problems, "unattended": unattended}, refused_at=now()
        )
        if unattended and not recent:
            outbox.queue(ledger, entry)
