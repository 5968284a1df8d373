"""A batch: its tables compared with what is stored, and turned into revisions and a receipt."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from monitor.intake.read.sources import Sources
from monitor.intake.reconcile import fits, jatos
from monitor.intake.reconcile.receiver import Received, Receiver, Sending
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import Protocol
from monitor.protocol.columns import FILE
from monitor.results import Receipt

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Batch(Generic[Kept]):
    revisions: Kept
    """What the caller made of the ids that change."""
    receipt: Receipt
    remarks: list[str]
    """More notes for the sender, which name ids and values and so are not stored."""
    repeated: set[str]
    """Stored ids for which it gave every value again."""


def receive(
    protocol: Protocol,
    sources: Sources,
    stored: Stored,
    keep: Callable[[Iterator[Received]], Kept],
    sending: Sending | None = None,
    *,
    holds_bad_ids: bool = False,
) -> Batch[Kept]:
    """Work out what a batch changes, or refuse it. `keep` gets the ids as they come, so that they need not all be held.

    With `holds_bad_ids`, problems that are each of one id do not refuse the batch, so long as it has other ids.
    """
    sending = sending or Sending()
    receiver = Receiver(protocol, sources, stored, sending)
    kept = keep(_checked(protocol, receiver, stored, sending))
    problems = receiver.problems
    held = {**problems.by_id, **sending.held}
    if holds_bad_ids and problems.are_all_of_ids and len(held) > len(sending.held) and receiver.has_ids_besides(held):
        return receive(protocol, sources, stored, keep, replace(sending, held=held), holds_bad_ids=True)
    problems.refuse_if_any()
    receipt = receiver.tally.receipt()
    receipt = replace(receipt, ignored_columns=sources.ignored_columns, notes=[*sources.notes, *receipt.notes])
    return Batch(kept, receipt, list(receiver.tally.remarks()), receiver.repeated)


def _checked(protocol: Protocol, receiver: Receiver, stored: Stored, sending: Sending) -> Iterator[Received]:
    """Pass on what is received, with the checks that span its ids."""
    received = receiver.received()
    if protocol.columns.id == [FILE]:
        received = jatos.counted_once(received, protocol, stored, receiver.problems)
    if not sending.reasoned and any(hypothesis.cumulative_n for hypothesis in protocol.hypotheses):
        received = fits.in_order(received, protocol, stored, receiver.problems)
    return received
