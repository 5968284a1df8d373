"""What the Bayes factor would have been, had nobody corrected, excluded, withdrawn or amended anything."""

from collections.abc import Iterator

from monitor.analysis.arrivals import NEEDS_FILES, Queue
from monitor.analysis.courses import log_bf10_of
from monitor.analysis.history import Derived, History, Version, derive, event_of
from monitor.intake.cells import Readers
from monitor.intake.observe.observer import IDS_AT_ONCE, observer_of
from monitor.intake.records import Record, from_files
from monitor.progress import in_parts
from monitor.protocol import Protocol


def log_bf10_at(place: int, first_protocol: Protocol, history: History) -> dict[str, float | None]:
    """Return what each hypothesis would have had, at a look's place in the order of arrival.

    It is None where that protocol would need rows or columns that a later one did not store.
    """
    revisions = list(history.revisions(first_protocol, last=event_of(place)))
    changed = dict.fromkeys(id_ for _, id_, derived in revisions if derived.was_corrected)
    readers = observer_of(first_protocol).readers
    instead: dict[int, Derived] = {}
    for ids in in_parts(changed, IDS_AT_ONCE):
        versions = [one for own in history.versions(ids).values() for one in _without_changes(own, readers)]
        instead.update(zip((version.place for version in versions), derive(first_protocol, versions), strict=True))
    queue = Queue(len(first_protocol.hypotheses))
    queue.revise((own_place, id_, instead.get(own_place, derived)) for own_place, id_, derived in revisions)

    found = {}
    for hypothesis, arrived in zip(first_protocol.hypotheses, queue.arrivals(), strict=True):
        is_known = not any(kind == NEEDS_FILES for kind, _ in arrived.details)
        count = arrived.count_by([place])[0]
        found[hypothesis.name] = log_bf10_of(hypothesis, arrived.sample[:count]) if is_known else None
    return found


def _without_changes(versions: list[Version], readers: Readers) -> Iterator[Version]:
    """Yield one id's records as the files alone would have made them, with every counted value as it first came."""
    actual = Record()
    unchanged = Record()
    for version in versions:
        record = version.record
        if "corrected" not in record:  # nobody has changed this id
            unchanged = record
        elif record["corrected"] == version.event:  # this event changed it
            unchanged = _filled_in(unchanged, record, readers)
        else:  # an earlier event did
            unchanged = _carried_on(unchanged, actual, record, readers)
        actual = record
        yield Version(version.place, unchanged)


def _filled_in(unchanged: Record, corrected: Record, readers: Readers) -> Record:
    """A file that corrects one value may bring another for the first time, and that would have come anyway."""
    record = unchanged.copy()
    record["cells"] = corrected.get("cells", {}) | _filled(unchanged, readers)
    if "trials" in corrected and "trials" not in unchanged:
        record["trials"] = corrected["trials"]
    return record


def _carried_on(unchanged: Record, before: Record, after: Record, readers: Readers) -> Record:
    """Add what an ordinary batch brought for an id that was changed earlier."""
    if "filtered" in unchanged and "filtered" in before:
        return from_files(after)
    known = before.get("cells", {})
    brought = {column: text for column, text in after.get("cells", {}).items() if known.get(column) != text}
    record = unchanged.copy()
    if "cells" in before:
        record["cells"] = unchanged["cells"] | brought
    else:  # an id that was withdrawn and sent again keeps the values that it first had
        record["cells"] = brought | _filled(unchanged, readers)
    if "trials" in after and before.get("trials") == unchanged.get("trials"):
        record["trials"] = after["trials"]
    elif "trials" in after and "trials" in before and "trials" in unchanged:
        record["trials"] = unchanged["trials"] + after["trials"][len(before["trials"]) :]
    if "rows" in after:
        record["rows"] = max(after["rows"], unchanged.get("rows", 0))
    return record


def _filled(record: Record, readers: Readers) -> dict[str, str]:
    return {name: text for name, text in record.get("cells", {}).items() if readers[name][text] is not None}
