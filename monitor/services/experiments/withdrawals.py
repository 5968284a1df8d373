"""Taking back a batch: the data become what the other batches alone would have given."""

from bisect import bisect_right
from collections.abc import Sequence

from monitor.errors import Conflict, NotFound
from monitor.intake.cells import Readers
from monitor.intake.observations import observer_of
from monitor.intake.rebuilding import from_files, rebuilt
from monitor.intake.records import Record, Revision
from monitor.notation import phrases
from monitor.services.context import Context
from monitor.services.experiments.corrections import revise
from monitor.services.people.access import Actor, changing
from monitor.store.chain import REVISIONS, Kind, StoredEvent
from monitor.store.ledger import Version

_SEND_AGAIN = (
    "A later batch held only part of some ids' values. Those that it merely repeated are gone too: send it again."
)


def withdraw(context: Context, actor: Actor, name: str, batch: int, reason: str | None) -> list[str]:
    """Returns notes for whoever asked."""
    with changing(context, actor, name) as access:
        ledger = access.ledger
        batches = {entry.number: entry for entry in ledger.entries([Kind.BATCH])}
        withdrawn = ledger.withdrawn_batches()
        if (entry := batches.pop(batch, None)) is None:
            raise NotFound(f"There is no batch {batch}. Its number is on its receipt and in the audit trail.")
        if batch in withdrawn:
            raise Conflict(f"Batch {batch} has been withdrawn already.")
        if REVISIONS not in entry.digests and "repeated" not in entry.facts:
            raise Conflict(f"Batch {batch} changed nothing, so there is nothing to withdraw.")
        standing = {number: other for number, other in batches.items() if number not in withdrawn}
        repeating = [other for other in reversed(standing.values()) if "repeated" in other.facts]

        brought = {id_ for _, id_, _ in ledger.history(batch, batch)}
        earlier = ledger.history(last=batch - 1) if "repeated" in entry.facts else ()
        held = brought | {id_ for place, id_, _ in earlier if _repeats(entry, place)}
        revisions, keepers, readers = [], [], observer_of(access.protocol).readers
        for id_, versions in ledger.versions(held).items():
            keeper = next((other for other in repeating if any(_repeats(other, v.place) for v in versions)), None)
            old, new = versions[-1].record, _from_standing(versions, standing, keeper, readers)
            if from_files(new) != from_files(old):
                revisions.append(Revision(id_, new, old))
            elif keeper and keeper.number > batch:
                keepers.append(keeper.number)
        revise(access, Kind.WITHDRAWAL, {"batch": batch}, revisions, reason)

    in_part = revisions and any(_repeats_in_part(other) for number, other in standing.items() if number > batch)
    return _staying(keepers) + ([_SEND_AGAIN] if in_part else [])


def _from_standing(
    versions: Sequence[Version], standing: dict[int, StoredEvent], keeper: StoredEvent | None, readers: Readers
) -> Record:
    """`keeper` is the last standing batch that gave every value of the id, and not only what it changed."""
    records = [version.record for version in versions]
    pairs = zip([None, *records], versions, strict=False)
    steps = {version.event: (before, version.record) for before, version in pairs if version.event in standing}
    if keeper:
        steps[keeper.number] = None, [version.record for version in versions if version.event <= keeper.number][-1]
    return rebuilt(records, [steps[event] for event in sorted(steps)], readers)


def _repeats(batch: StoredEvent, place: int) -> bool:
    spans = batch.facts["repeated"]["spans"]
    at = bisect_right(spans, place, key=lambda span: span[0])
    return bool(at) and place <= spans[at - 1][1]


def _repeats_in_part(batch: StoredEvent) -> bool:
    facts = batch.facts
    return facts["observations"]["known"] + facts["revised"] > facts.get("repeated", {"ids": 0})["ids"]


def _staying(keepers: list[int]) -> list[str]:
    if not keepers:
        return []
    return [
        f"Later batches, of which the last is {max(keepers)}, hold the same values for"
        f" {phrases.count(len(keepers), 'id')}. These stay unless those batches are withdrawn too."
    ]
