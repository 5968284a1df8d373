"""What is stored of one id, and how a new file's rows are laid over it."""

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
    new = old.copy()
    new["cells"], by_hand, overwrites = _merge_cells(old, sent, readers)
    if "by_hand" in old:
        new["by_hand"] = by_hand
    if new.pop("filtered", False):
        overwrites.append(Overwrite(None))
    if "trials" in sent:
        new["trials"], clashes = trials.merge(old.get("trials", []), sent["trials"], readers)
        overwrites += [Overwrite(clash.column, clash.stored, clash.value, clash.trial) for clash in clashes]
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


def _merge_cells(old: Record, sent: Record, readers: Readers) -> tuple[dict[str, str], dict[str, str], list[Overwrite]]:
    """Give the new cells, the corrections by hand that still stand, and the values that were overwritten."""
    cells = dict(old["cells"])
    by_hand = dict(old.get("by_hand", {}))
    overwrites = []
    for column, text in sent["cells"].items():
        reader = readers[column]
        stored = cells.get(column, "")
        if reader.same(stored, text):
            continue
        cells[column] = text
        shown = by_hand.pop(column, stored)
        had_value = reader[shown] is not None or column in old.get("by_hand", ())
        if had_value and not reader.same(shown, text):
            overwrites.append(Overwrite(column, shown, text))
    return cells, by_hand, overwrites


def _finishes(old: Record, sent: Record, change: Overwrite, readers: Readers) -> bool:
    """Whether it only completes the value that the last file ended in."""
    if change.column != old.get("unfinished", "") or not (change.value or "").startswith(change.stored or ""):
        return False
    if change.trial is None:
        return change.column not in old.get("by_hand", ())
    last = old["trials"][-1]
    clashing = ([clash.trial for clash in trials.clashes(last, session, readers)] for session in sent["trials"])
    return last["columns"][change.column or ""][-1] == change.stored and [trials.length(last) - 1] in clashing
