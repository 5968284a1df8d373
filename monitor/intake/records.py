"""What is stored of one id, and how a new file's rows are laid over it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from monitor.intake import trials
from monitor.intake.cells import Readers
from monitor.intake.trials import Session


class Record(TypedDict, total=False):
    """Text as received, by folded column name, without blanks. Never changed in place."""

    cells: dict[str, str]
    """Absent once every batch that brought the id has been withdrawn."""
    trials: list[Session]
    rows: int
    unfinished: str
    """The column in which its file ended with no line ending, perhaps in the middle of a value."""
    filtered: bool
    """A later file showed that the id fails `where`."""
    by_hand: dict[str, str]
    """Corrections, which lie on top of the files."""
    withdrawn: "Record"
    """While it has no cells: the data that those corrections were made to."""
    excluded: bool
    corrected: int
    """The event that last corrected it, so that results can also be given without the change."""


class Revision(NamedTuple):
    id: str
    record: Record
    previous: Record | None


@dataclass(frozen=True)
class Overwrite:
    """A stored value that a file contradicts. `column` is None for the id's inclusion."""

    column: str | None
    stored: str | None = None
    value: str | None = None
    trial: int | None = None


def row_count(record: Record) -> int:
    return sum(map(trials.length, record["trials"])) if "trials" in record else record.get("rows", 1)


def merge(old: Record, sent: Record, readers: Readers) -> tuple[Record, list[Overwrite]]:
    """The same values change nothing, and a blank never erases."""
    new, overwrites = old.copy(), []
    cells, by_hand = dict(old["cells"]), dict(old.get("by_hand", {}))
    for column, text in sent["cells"].items():
        reader, stored = readers[column], cells.get(column, "")
        if not reader.same(stored, text):
            cells[column], shown = text, by_hand.pop(column, stored)
            if (reader[shown] is not None or column in old.get("by_hand", ())) and not reader.same(shown, text):
                overwrites.append(Overwrite(column, shown, text))
    new["cells"] = cells
    if "by_hand" in old:
        new["by_hand"] = by_hand
    if new.pop("filtered", False):
        overwrites.append(Overwrite(None))
    rows_before = 0
    for session in sent.get("trials", ()):
        new["trials"], clash = trials.merge(new.get("trials", []), session, readers)
        overwrites += [Overwrite(clash.column, clash.stored, clash.value, rows_before + clash.trial)] if clash else []
        rows_before += trials.length(session)
    if "rows" in sent:
        new["rows"] = max(old.get("rows", 0), sent["rows"])
    if "unfinished" in sent and new != old:
        new["unfinished"] = sent["unfinished"]
    elif "unfinished" not in sent and (old.get("unfinished") in sent["cells"] or "trials" in sent):
        new.pop("unfinished", None)
    overwrites = [overwrite for overwrite in overwrites if not _finishes(old, sent, overwrite, readers)]
    for name in by_hand.keys() & readers.columns.measures.keys():
        if not readers.columns.behind([name]).isdisjoint(overwrite.column for overwrite in overwrites):
            del by_hand[name]  # it corrected other data than these
    return new, overwrites


def is_whole(sent: Record, merged: Record) -> bool:
    """Whether one file alone gives all that the files together have given."""

    def size(record: Record) -> tuple[int, int, int]:
        columns = (cells for session in record.get("trials", ()) for cells in session["columns"].values())
        return len(record["cells"]), row_count(record), sum(len(cells) - cells.count("") for cells in columns)

    return size(sent) == size(merged)


def from_files(record: Record) -> tuple[object, ...]:
    """What tells two records apart, changes by hand aside."""
    return record.get("cells"), record.get("trials"), record.get("rows"), record.get("filtered")


def _finishes(old: Record, sent: Record, change: Overwrite, readers: Readers) -> bool:
    """Whether it only completes the value that the last file ended in."""
    if change.column != old.get("unfinished", "") or not (change.value or "").startswith(change.stored or ""):
        return False
    if change.trial is None:
        return change.column not in old.get("by_hand", ())
    last = old["trials"][-1]
    clashing = ([clash.trial for clash in trials.clashes(last, session, readers)] for session in sent["trials"])
    return last["columns"][change.column or ""][-1] == change.stored and [trials.length(last) - 1] in clashing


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
        for session in now:
            if session not in was:
                sessions = trials.merge(sessions, session, readers)[0]
        if sessions:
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
