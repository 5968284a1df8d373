"""Taking back a batch: the data become what the other batches alone would have given."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from monitor import events
from monitor.analysis.history import Version
from monitor.errors import Conflict, NotFound
from monitor.intake.cells import Readers
from monitor.intake.observe.observer import IDS_AT_ONCE, observer_of
from monitor.intake.reconcile.rebuilding import rebuilt
from monitor.intake.records import Record, Revision, from_files
from monitor.notation import phrases
from monitor.progress import in_parts
from monitor.services.context import Context
from monitor.services.experiments.corrections import revise
from monitor.services.people.access import Access, Actor, changing
from monitor.store.ledger import Ledger

_SEND_AGAIN = (
    "A later batch held only part of some ids' values. Those that it merely repeated are gone too: send it again."
)


def withdraw(context: Context, actor: Actor, name: str, number: int, reason: str | None) -> list[str]:
    """Take back the batch whose event has this number. Returns notes for whoever asked."""
    with changing(context, actor, name) as access:
        # 1. Find the batch, and the others that still stand.
        ledger = access.ledger
        batch, standing = _batch_and_standing(ledger, number)

        # 2. Work out each of its ids' records from those others alone, and store the records that differ.
        keepers: list[int] = []
        revised = revise(
            access, events.Withdrawal(batch=number, revised=0), _rebuilt(access, batch, standing, keepers), reason
        )

    notes = _staying(keepers)
    later = [other for other in standing.values() if other.number > number]
    if revised and any(map(_repeats_in_part, later)):
        notes.append(_SEND_AGAIN)
    return notes


def _rebuilt(
    access: Access, batch: events.Batch, standing: dict[int, events.Batch], keepers: list[int]
) -> Iterator[Revision]:
    """Yield the records that change. For each id that a later batch keeps as it is, add that batch to `keepers`."""
    readers = observer_of(access.protocol).readers
    repeating = [other for other in reversed(standing.values()) if other.repeated]
    for part in in_parts(_ids_in(access.ledger, batch), IDS_AT_ONCE):
        for id_, versions in access.ledger.versions(part).items():
            keeper = _first_to_repeat(repeating, versions)
            old = versions[-1].record
            new = _from_standing(versions, standing, keeper, readers)
            if from_files(new) != from_files(old):
                yield Revision(id_, new, old)
            elif keeper and keeper.number > batch.number:
                keepers.append(keeper.number)


def _batch_and_standing(ledger: Ledger, number: int) -> tuple[events.Batch, dict[int, events.Batch]]:
    """Return the batch, if it can be withdrawn, and by their numbers the others that have not been."""
    batches = {batch.number: batch for batch in ledger.events(events.Batch)}
    withdrawn = ledger.withdrawn_batches()
    batch = batches.pop(number, None)
    if batch is None:
        raise NotFound(f"There is no batch {number}. Its number is on its receipt and in the audit trail.")
    if number in withdrawn:
        raise Conflict(f"Batch {number} has been withdrawn already.")
    if not (batch.has_revisions or batch.repeated or _repeats_in_part(batch)):
        raise Conflict(f"Batch {number} changed nothing, so there is nothing to withdraw.")
    return batch, {other.number: other for other in batches.values() if other.number not in withdrawn}


def _ids_in(ledger: Ledger, batch: events.Batch) -> dict[str, None]:
    """Return the ids that the batch brought or changed, and those that it only repeated."""
    ids = {id_: None for _, id_ in ledger.places(batch.number, batch.number)}
    if batch.repeated:
        ids |= {id_: None for place, id_ in ledger.places(last=batch.number - 1) if _repeats(batch, place)}
    return ids


def _first_to_repeat(batches: list[events.Batch], versions: Sequence[Version]) -> events.Batch | None:
    for batch in batches:
        if any(_repeats(batch, version.place) for version in versions):
            return batch
    return None


def _from_standing(
    versions: Sequence[Version], standing: dict[int, events.Batch], keeper: events.Batch | None, readers: Readers
) -> Record:
    """`keeper` is the last standing batch that gave every value of the id, and not only what it changed."""
    records = [version.record for version in versions]
    # For each standing batch, the id's record before it and after it.
    steps: dict[int, tuple[Record | None, Record]] = {}
    before = None
    for version in versions:
        if version.event in standing:
            steps[version.event] = (before, version.record)
        before = version.record
    if keeper:
        up_to_keeper = [version.record for version in versions if version.event <= keeper.number]
        steps[keeper.number] = (None, up_to_keeper[-1])
    return rebuilt(records, [steps[event] for event in sorted(steps)], readers)


def _repeats(batch: events.Batch, place: int) -> bool:
    """Say whether the batch repeated the id whose revision has this place."""
    if batch.repeated is None:
        return False
    spans = batch.repeated.spans
    started = bisect_right(spans, place, key=lambda span: span[0])
    return started > 0 and place <= spans[started - 1][1]


def _repeats_in_part(batch: events.Batch) -> bool:
    """Say whether the batch held a stored id without giving all of its values again."""
    in_full = batch.repeated.ids if batch.repeated else 0
    return batch.observations.known + batch.revised > in_full


def _staying(keepers: list[int]) -> list[str]:
    if not keepers:
        return []
    return [
        f"Later batches, of which the last is {max(keepers)}, hold the same values for"
        f" {phrases.count(len(keepers), 'id')}. These stay unless those batches are withdrawn too."
    ]
