"""An id's record once a batch has been withdrawn, and when it comes back."""

from collections.abc import Iterable, Sequence

from monitor.intake import trials
from monitor.intake.cells import Readers
from monitor.intake.records import Record, merge, row_count


def is_whole(sent: Record, merged: Record) -> bool:
    """Whether one file alone gives all that the files together have given."""

    def size(record: Record) -> tuple[int, int, int]:
        columns = (cells for session in record.get("trials", ()) for cells in session["columns"].values())
        return len(record["cells"]), row_count(record), sum(len(cells) - cells.count("") for cells in columns)

    return size(sent) == size(merged)


def from_files(record: Record) -> tuple[object, ...]:
    """What tells two records apart, changes by hand aside."""
    return record.get("cells"), record.get("trials"), record.get("rows"), record.get("filtered")


def rebuilt(versions: Sequence[Record], standing: Iterable[tuple[Record | None, Record]], readers: Readers) -> Record:
    """From what the batches that still stand each changed, as (before, after). Changes by hand stay on top."""
    record = Record()
    for before, after in standing:
        earlier = before or Record()
        known = earlier.get("cells", {})
        record["cells"] = record.get("cells", {}) | {
            k: text for k, text in after["cells"].items() if known.get(k) != text
        }
        was, now = earlier.get("trials", []), after.get("trials", [])
        sessions = [session for session in record.get("trials", []) if session in now or session not in was]
        if sessions := trials.merge(sessions, [session for session in now if session not in was], readers)[0]:
            record["trials"] = sessions
        if "rows" in after:
            record["rows"] = after["rows"]
        if "filtered" in after and "filtered" not in earlier:
            record["filtered"] = True
        elif "filtered" not in after:
            record.pop("filtered", None)
    current = versions[-1]
    for key in ("excluded", "corrected"):
        if key in current:
            record[key] = current[key]
    if "cells" not in record:
        if current.get("by_hand"):
            record |= {"by_hand": current["by_hand"], "withdrawn": current.get("withdrawn") or _data(current)}
        return record
    # A withdrawn file may have displaced a correction, so each one ever made is tried, the newest last.
    by_hand = {
        column: text
        for version in versions
        for column, text in version.get("by_hand", {}).items()
        if "cells" in version and _still_applies(column, version, record, readers)
    }
    return record | {"by_hand": by_hand} if by_hand else record


def returned(empty: Record, sent: Record, readers: Readers) -> Record:
    """An id that comes back after a withdrawal keeps the corrections whose errors it still has."""
    record, was = empty | sent, empty.get("withdrawn")
    if was:
        del record["withdrawn"]
        record["by_hand"] = {
            column: text for column, text in empty["by_hand"].items() if _still_applies(column, was, sent, readers)
        }
    return record


def _still_applies(name: str, was: Record, now: Record, readers: Readers) -> bool:
    """Whether a correction of this column or measure, made to `was`, would correct the same error in `now`."""
    if name not in readers.columns.measures:
        return readers[name].same(was["cells"].get(name, ""), now["cells"].get(name, ""))
    changed = (overwrite.column for overwrite in merge(_data(was), _data(now), readers)[1])
    return readers.columns.behind([name]).isdisjoint(changed)


def _data(record: Record) -> Record:
    return {"cells": record["cells"], "trials": record["trials"]} if "trials" in record else {"cells": record["cells"]}
