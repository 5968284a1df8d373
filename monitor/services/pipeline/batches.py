"""Taking in a batch: the first step from upload to alert. `analyses` takes the next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from monitor import events
from monitor.analysis import advice
from monitor.errors import Conflict, TooLarge
from monitor.intake.observe.standings import Standing
from monitor.intake.problems import BatchRefused
from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.sources import Sources, read_sources
from monitor.intake.reconcile.batch import receive
from monitor.intake.reconcile.receiver import Received, Sending
from monitor.results import Receipt
from monitor.services.context import Context
from monitor.services.people.access import Access, Actor, Right, changing, read_reason, reading
from monitor.services.pipeline import outbox
from monitor.store import chain, checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import now
from monitor.store.revisions import NewRevisions

_BETWEEN_REFUSAL_ALERTS = timedelta(hours=1)


@dataclass(frozen=True)
class _Terms:
    reason: str | None
    dry_run: bool
    unattended: bool


@dataclass(frozen=True)
class _Prepared:
    """A batch that has been compared with what is stored, and is ready to be stored itself."""

    event: events.Batch
    revisions: NewRevisions
    receipt: Receipt
    compared_with: tuple[int, int]
    """How the experiment stood, as `_standing` gives it."""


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
    """Store the batch whole, or not at all.

    `unattended` means that no person will read a refusal. An id that cannot be taken is then held for review, and the
    rest of the batch goes in.
    """
    terms = _Terms(None if reason is None else read_reason(reason), dry_run, unattended)

    is_blind = True
    try:
        with context.database.turn_of(name):
            # 1. Check that this sender may add data. `reading` and `changing` each open a transaction, and give an
            # `access` with the sender's rights and the protocol.
            with reading(context, actor, name, Right.SEND) as access:
                access.require_open()
                is_blind = access.blind

                # 2. Read the files.
                sources = read_sources(access.protocol, data, constants)

                # 3. Compare the rows with those that are stored. That can be slow, so the database is not locked.
                batch = _prepare(access, sources, terms)
            if dry_run:
                return batch.receipt

            # 4. Store what is new, with an event in the audit trail. The scheduler will find that, and analyse it.
            with changing(context, actor, name, Right.SEND) as access:
                if _standing(access.ledger) != batch.compared_with:  # another process has changed the data meanwhile
                    batch = _prepare(access, sources, terms)
                event = _store(access, sources, batch)
        receipt = batch.receipt
        return replace(receipt, batch=event.number, head=event.head)

    # 5. If the batch was refused, put that on the record, and tell a blind sender no values.
    except (BatchRefused, TooLarge) as refusal:
        if not dry_run:
            problems = refusal.count if isinstance(refusal, BatchRefused) else 1
            with changing(context, actor, name, Right.SEND) as recording:
                _record_refusal(recording, events.BatchRefusal(problems=problems, unattended=unattended))
        if is_blind and isinstance(refusal, BatchRefused):
            raise refusal.blinded() from None
        raise


def _standing(ledger: Ledger) -> tuple[int, int]:
    """Give what changes whenever the protocol or anything that a batch is compared with does."""
    return hash((ledger.experiment.fingerprint, ledger.tombstones.digests)), ledger.experiment.last_input


def _prepare(access: Access, sources: Sources, terms: _Terms) -> _Prepared:
    """Work out what the batch would change, and write its receipt. Nothing is stored yet."""
    ledger = access.ledger
    protocol = access.protocol
    access.require_open()
    if sources.fingerprint != protocol.fingerprint:
        raise Conflict("The protocol changed while the batch was being read. Send it again.")
    sources.require_columns(ledger.columns_seen(), more_to_come=True)
    first: list[tuple[Standing, ...]] = []

    def encoded(received: Iterator[Received]) -> NewRevisions:
        return NewRevisions(advice.keeping_the_first(received, first), protocol, ledger.codec)

    # A dry run leaves no trace, so for the blind it must not say whether a guess matches a stored value.
    probing = terms.dry_run and access.blind
    sending = Sending(reasoned=terms.reason is not None, blind=access.blind, compares=not probing)
    batch = receive(protocol, sources, ledger, encoded, sending, holds_bad_ids=terms.unattended)
    receipt = batch.receipt
    if probing:
        receipt.notes.append("Because you are blind, ids that are stored already were not compared.")
    else:
        receipt.notes.extend(_warnings_about_units(access, first))

    event = events.Batch(
        rows_read=receipt.rows_read,
        rows=events.Counts(**receipt.rows),
        observations=events.Counts(**receipt.observations),
        revised=batch.revisions.revised,
        repeated=events.Repeated(ids=len(batch.repeated), spans=ledger.spans_of(batch.repeated))
        if batch.repeated
        else None,
        files=_files(sources, receipt),
        reason=terms.reason,
    )
    return _Prepared(event, batch.revisions, replace(receipt, notes=receipt.notes + batch.remarks), _standing(ledger))


def _warnings_about_units(access: Access, standings: list[tuple[Standing, ...]]) -> list[str]:
    """Where a prior is in raw units, give the warnings about this batch, or else those that still stand."""
    if not advice.has_raw_effects(access.protocol):
        return []
    warnings = advice.on_batch(access.protocol, standings)
    if warnings:
        return warnings
    earlier = checkpoints.load_overview(access.ledger)
    if earlier is None:
        return []
    return [warning for result in earlier.hypotheses for warning in result.warnings]


def _store(access: Access, sources: Sources, batch: _Prepared) -> events.Batch:
    """Append the batch's event with its revisions, and note in the experiment's row what has arrived."""
    ledger = access.ledger
    access.require_open()
    event = ledger.append(
        batch.event,
        access.actor.name,
        batch.revisions,
        columns_seen=chain.to_text(sorted({*ledger.columns_seen(), *sources.present})),
        refused_at=None,
        last_data_at=now() if batch.revisions.count else ledger.experiment.last_data_at,
    )
    held = event.observations.held
    if held:
        _record_refusal(access, events.BatchRefusal(problems=held, unattended=True, held=held))
    return event


def _files(sources: Sources, receipt: Receipt) -> events.Files | None:
    if receipt.rows["erased"]:
        return None  # a file that holds someone erased must not bring back its name and hash
    files = [events.File(name=file.name, sha256=file.sha256) for file in sources.files]
    return events.Files(files=files, ignored_columns=receipt.ignored_columns, notes=list(receipt.notes))


def _record_refusal(access: Access, refusal: events.BatchRefusal) -> None:
    ledger = access.ledger
    refusal = ledger.append(refusal, access.actor.name, refused_at=None if refusal.held else now())
    # A folder of 200 bad files is one piece of news.
    if refusal.unattended and not outbox.was_queued_within(ledger, events.BatchRefusal, _BETWEEN_REFUSAL_ALERTS):
        outbox.queue(ledger, refusal)
