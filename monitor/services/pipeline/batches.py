"""Taking in a batch: the first step from upload to alert. `analyses` takes the next."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from monitor import events
from monitor.analysis import advice
from monitor.errors import Conflict, TooLarge
from monitor.intake.batch import Batch, receive
from monitor.intake.problems import BatchRefused
from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.sources import Sources, read_sources
from monitor.results import Receipt
from monitor.services.context import Context
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import outbox
from monitor.store import chain, checkpoints
from monitor.store.models import now

_BETWEEN_REFUSAL_ALERTS = timedelta(hours=1)


def ingest(
    context: Context,
    actor: Actor,
    name: str,
    data: BatchData,
    *,
    reason: str | None = None,
    constants: Mapping[str, str] | None = None,
    dry_run: bool = False,
    unattended: bool = False,
) -> Receipt:
    """Store the batch whole, or not at all. `unattended` means that no person will read a refusal."""
    if reason is not None:
        reason = read_reason(reason)

    # 1. Check that this sender may add data. `reading` and `changing` each open a transaction, and give an `access`
    # with the sender's rights and the protocol. Those two can still be read once the transaction has ended.
    with reading(context, actor, name, Right.SEND, snapshot=False) as access:
        access.require_open()

    try:
        # 2. Read the files. That can be slow, so it is done before the lock is taken.
        sources = read_sources(access.protocol, data, constants)

        # 3. Lock the experiment, and check that it has not changed meanwhile. A dry run needs no lock.
        transaction = reading if dry_run else changing
        with transaction(context, actor, name, Right.SEND) as access:
            access.require_open()
            if sources.fingerprint != access.protocol.fingerprint:
                raise Conflict("The protocol changed while the batch was being read. Send it again.")

            # 4. Compare the rows with those that are stored, to find what is new.
            batch = _receive(access, sources, reasoned=reason is not None, dry_run=dry_run)

            # 5. Store that, with an event in the audit trail. The scheduler will find the event, and analyse it.
            if dry_run:
                return batch.receipt
            event = _store(access, sources, batch, reason)
            return replace(batch.receipt, batch=event.number, head=event.head)

    # 6. If the batch was refused, put that on the record, and tell a blind sender no values.
    except (BatchRefused, TooLarge) as refusal:
        if not dry_run:
            problems = refusal.count if isinstance(refusal, BatchRefused) else 1
            _record_refusal(context, actor, name, problems, unattended=unattended)
        if access.blind and isinstance(refusal, BatchRefused):
            raise refusal.blinded() from None
        raise


def _receive(access: Access, sources: Sources, *, reasoned: bool, dry_run: bool) -> Batch:
    """Work out what the batch would change, and write its receipt. Nothing is stored yet."""
    ledger = access.ledger
    sources.require_columns(ledger.columns_seen(), more_to_come=True)
    # A dry run leaves no trace, so for the blind it must not say whether a guess matches a stored value.
    probing = dry_run and access.blind
    batch = receive(access.protocol, sources, ledger, ledger.head_number + 1, reasoned=reasoned, compare=not probing)
    if probing:
        batch.receipt.notes.append("Because you are blind, ids that are stored already were not compared.")
    else:
        batch.receipt.notes.extend(_warnings_about_units(access, batch))
    return batch


def _warnings_about_units(access: Access, batch: Batch) -> list[str]:
    """Where a prior is in raw units, give the warnings about this batch, or else those that still stand."""
    if not advice.has_raw_effects(access.protocol):
        return []
    warnings = advice.on_batch(access.protocol, batch.revisions)
    if warnings:
        return warnings
    earlier = checkpoints.load_overview(access.ledger)
    if earlier is None:
        return []
    return [warning for result in earlier.hypotheses for warning in result.warnings]


def _store(access: Access, sources: Sources, batch: Batch, reason: str | None) -> events.Batch:
    """Append the batch's event with its revisions, and note in the experiment's row what has arrived."""
    ledger = access.ledger
    receipt = batch.receipt
    repeated = None
    if batch.repeated:
        repeated = events.Repeated(ids=len(batch.repeated), spans=ledger.spans_of(batch.repeated))
    event = events.Batch(
        rows_read=receipt.rows_read,
        rows=events.Counts(**receipt.rows),
        observations=events.Counts(**receipt.observations),
        revised=sum(revision.previous is not None for revision in batch.revisions),
        repeated=repeated,
        files=_files(sources, receipt),
        reason=reason,
    )
    return ledger.append(
        event,
        access.actor.name,
        batch.revisions,
        batch.origins,
        columns_seen=chain.to_text(sorted({*ledger.columns_seen(), *sources.present})),
        refused_at=None,
        last_data_at=now() if batch.revisions else ledger.experiment.last_data_at,
    )


def _files(sources: Sources, receipt: Receipt) -> events.Files | None:
    if receipt.rows["erased"]:
        return None  # a file that holds someone erased must not bring back its name and hash
    files = [events.File(name=file.name, sha256=file.sha256) for file in sources.files]
    return events.Files(files=files, ignored_columns=receipt.ignored_columns, notes=receipt.notes)


def _record_refusal(context: Context, actor: Actor, name: str, problems: int, *, unattended: bool) -> None:
    with changing(context, actor, name, Right.SEND) as access:
        ledger = access.ledger
        refusal = events.BatchRefusal(problems=problems, unattended=unattended)
        refusal = ledger.append(refusal, actor.name, refused_at=now())
        # A folder of 200 bad files is one piece of news.
        if unattended and not outbox.was_queued_within(ledger, events.BatchRefusal, _BETWEEN_REFUSAL_ALERTS):
            outbox.queue(ledger, refusal)
