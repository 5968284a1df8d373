"""An id's record once a batch has been withdrawn, and when it comes back."""

from collections.abc import Iterable, Sequence

from monitor.intake.cells import Readers
from monitor.intake.observe.trials import count_alike
from monitor.intake.reconcile import matching
from monitor.intake.records import Record, Session, TrialCorrection, from_files, length, without

_REPLACED_WHOLE = ("under", "of_id", "rows", "filters", "borrowed", "sparse", "dropped", "unstored", "runs", "held")
_OF_ONE_LEFT_OUT = ("filtered", "group")


def rebuilt(versions: Sequence[Record], standing: Iterable[tuple[Record | None, Record]], readers: Readers) -> Record:
    """Make the record from what the batches that still stand each changed, given as (before, after)."""
    record = Record()
    for before, after in standing:
        record = _with_step(record, before or Record(), after, readers)
    current = versions[-1]
    record |= without(current, *from_files(current), "by_hand", "withdrawn")
    if "cells" not in record or "filtered" in record:
        return set_aside(record, current)
    # A withdrawn file may have displaced a correction, so each one ever made is tried, the newest last.
    by_hand = {
        column: text
        for version in versions
        for column, text in version.get("by_hand", {}).items()
        if _is_unchanged(readers.columns.behind([column]), version.get("withdrawn", version), record, readers)
    }
    if by_hand:
        record["by_hand"] = by_hand
    of_trials = _corrections_of_trials(versions, record, readers)
    if of_trials:
        record["trials_by_hand"] = of_trials
    return record


def _corrections_of_trials(versions: Sequence[Record], record: Record, readers: Readers) -> list[TrialCorrection]:
    """Give those that still stand, and those that a file displaced and whose trials are back."""
    found = {}
    for version in versions:
        for correction in version.get("trials_by_hand", []):
            is_back = 0 < count_alike(correction, version, readers) <= count_alike(correction, record, readers)
            if is_back or version is versions[-1]:
                found[tuple(correction["row"].items()), correction["earlier_alike"]] = correction
    return list(found.values())


def returned(empty: Record, sent: Record, readers: Readers) -> Record:
    """An id that comes back after a withdrawal keeps the changes by hand that were made to these very data."""
    record = without(empty, "withdrawn", "by_hand", "under") | sent
    if "filtered" in sent:
        return set_aside(record, empty)
    record |= lasting_corrections(empty, sent, readers)
    # Format 0001 did not keep the data of an id that was only excluded.
    if "withdrawn" in empty and not _is_the_same_person(empty["withdrawn"], sent, readers):
        return without(record, "excluded", "trials_by_hand")
    return record


def lasting_corrections(empty: Record, sent: Record, readers: Readers) -> Record:
    """Give those corrections of an id that had no values whose errors are in the data that have come."""
    was = empty.get("withdrawn", empty)
    by_hand = {
        column: text
        for column, text in empty.get("by_hand", {}).items()
        if _is_unchanged(readers.columns.behind([column]), was, sent, readers)
    }
    return Record(by_hand=by_hand) if by_hand else Record()


def set_aside(empty: Record, current: Record) -> Record:
    """Let a record that has no values keep the changes by hand, with the data that they were made to."""
    record = empty.copy()
    if current.get("by_hand"):
        record["by_hand"] = current["by_hand"]
    if record.keys() & {"by_hand", "trials_by_hand", "excluded"}:
        data = Record(cells=current.get("cells", {}))
        if "trials" in current:
            data["trials"] = [Session(file=one["file"], columns=one["columns"]) for one in current["trials"]]
        record["withdrawn"] = current.get("withdrawn", data)
    return record


def _with_step(record: Record, before: Record, after: Record, readers: Readers) -> Record:
    """Make the changes that one batch made."""
    if "filtered" in after:
        return from_files(after)
    known = before.get("cells", {})
    kept = {name: text for name, text in record.get("cells", {}).items() if name in after["cells"] or name not in known}
    brought = {
        name: text
        for name, text in after["cells"].items()
        if known.get(name) != text and (readers[name][text] is not None or name not in kept)
    }
    result = without(record, *_REPLACED_WHOLE, *_OF_ONE_LEFT_OUT, "trials")
    result |= without(after, *(key for key in after if key not in _REPLACED_WHOLE))
    result["cells"] = kept | brought

    was = before.get("trials", [])
    now = after.get("trials", [])
    added = [session for session in now if session not in was]
    sessions = [one for one in record.get("trials", []) if one in now or one not in was]
    sessions = [one for one in sessions if not any(_takes_the_place_of(one, new, readers) for new in added)] + added
    if sessions:
        result["trials"] = sessions
    return result


def _takes_the_place_of(old: Session, new: Session, readers: Readers) -> bool:
    """The withdrawn batch may have stood between these two, so that they were never compared."""
    columns = readers.columns
    if (old["columns"].keys() & new["columns"].keys()).isdisjoint(columns.measured):
        return False
    if columns.session:
        return readers[columns.session[0]].same(old.get("key", ""), new.get("key", "")) and "key" in old
    if not columns.data.sessions or old["file"] == new["file"]:
        return True
    old_rows, new_rows = matching.parsed([old, new], columns.trial, readers)
    return len(set(old_rows)) > 1 and not matching.missing_from(new_rows, old_rows)


def _is_unchanged(names: Iterable[str], was: Record, now: Record, readers: Readers) -> bool:
    """Say whether these stored columns have the same values in both records."""
    wanted = set(names)
    if not all(readers[name].same(was["cells"].get(name, ""), now["cells"].get(name, "")) for name in wanted):
        return False
    old, new = _rows_of(was, now, sorted(wanted.intersection(readers.columns.trial)), readers)
    return len(old) == len(new) and not matching.missing_from(new, old)


def _is_the_same_person(was: Record, now: Record, readers: Readers) -> bool:
    """Say whether the data agree with those that were withdrawn, as far as both go."""
    filled = [
        name
        for name in was["cells"].keys() & now["cells"].keys()
        if readers[name][was["cells"][name]] is not None and readers[name][now["cells"][name]] is not None
    ]
    if not all(readers[name].same(was["cells"][name], now["cells"][name]) for name in filled):
        return False
    fewer, more = sorted(_rows_of(was, now, readers.columns.trial, readers), key=len)
    return not matching.missing_from(more, fewer)


def _rows_of(first: Record, second: Record, names: list[str], readers: Readers) -> list[list[matching.Row]]:
    """Give each record's trials in these columns."""
    if not names:
        return [[], []]
    own = [[session for session in record.get("trials", []) if length(session)] for record in (first, second)]
    rows = matching.parsed(own[0] + own[1], names, readers)
    return [[row for one in part for row in one] for part in (rows[: len(own[0])], rows[len(own[0]) :])]
