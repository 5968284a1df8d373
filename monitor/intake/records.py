"""What is stored of one id, and how a new file's rows are laid over it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, cast

from monitor.intake.cells import Readers
from monitor.intake.uploads import UNNAMED


class Session(TypedDict):
    file: str
    columns: dict[str, list[str]]


class Record(TypedDict, total=False):
    """Text as received, by folded column name, without blanks. Never changed in place."""

    cells: dict[str, str]
    """Absent once the batch that brought the id has been withdrawn."""
    trials: list[Session]
    rows: int
    filtered: bool
    """A later file showed that the id fails `where`."""
    by_hand: dict[str, str]
    """Corrections, which lie on top of the files."""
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
    if "trials" in sent:
        new["trials"], clash = _merge_trials(old.get("trials", []), sent["trials"][0], readers)
        overwrites += [clash] if clash else []
    if "rows" in sent:
        new["rows"] = max(old.get("rows", 0), sent["rows"])
    return new, overwrites


def _merge_trials(sessions: list[Session], sent: Session, readers: Readers) -> tuple[list[Session], Overwrite | None]:
    clashes = [_first_clash(session, sent, readers) for session in sessions]
    if None in clashes:
        at = clashes.index(None)
        return [*sessions[:at], _filled(sessions[at], sent), *sessions[at + 1 :]], None
    rivals = [
        i
        for i, session in enumerate(sessions)
        if not readers.columns.data.sessions or session["file"] == sent["file"] != UNNAMED
    ]
    if not rivals:
        return [*sessions, sent], None
    at = rivals[0]
    last = length(sessions[at]) - 1
    clash = clashes[at]
    assert clash is not None
    # The stored file may have been caught in the middle of its last number.
    cut_short = clash.trial == last and (clash.value or "").startswith(clash.stored or "")
    cut_short = cut_short and length(sent) > last + 1 and _first_clash(sessions[at], sent, readers, skip=clash) is None
    return [*sessions[:at], sent, *sessions[at + 1 :]], None if cut_short else clash


def _first_clash(stored: Session, sent: Session, readers: Readers, skip: Overwrite | None = None) -> Overwrite | None:
    found = []
    for column, cells in stored["columns"].items():
        others, reader = sent["columns"].get(column, []), readers[column]
        if cells == others[: len(cells)]:
            continue
        for i, (old, new) in enumerate(zip(cells, others, strict=False)):
            if old and new and not reader.same(old, new) and Overwrite(column, old, new, i) != skip:
                found.append(Overwrite(column, old, new, i))
                break
    return min(found, key=lambda clash: clash.trial or 0, default=None)


def _filled(stored: Session, sent: Session) -> Session:
    count = max(length(stored), length(sent))

    def padded(session: Session, column: str) -> list[str]:
        cells = session["columns"].get(column, [])
        return cells + [""] * (count - len(cells))

    columns = {
        column: [old or new for old, new in zip(padded(stored, column), padded(sent, column), strict=True)]
        for column in stored["columns"] | sent["columns"]
    }
    return {"file": stored["file"], "columns": columns}


def length(session: Session) -> int:
    return max(map(len, session["columns"].values()), default=0)


def undo(current: Record, brought: Record, before: Record | None) -> Record:
    """`current` without what one batch changed, from `before` to `brought`, unless it has changed again."""
    if "cells" not in current:
        return current
    earlier: dict[str, Any] = dict(before or {})
    record: dict[str, Any] = _restored(dict(current), brought, earlier)
    record["cells"] = _restored(current["cells"], brought["cells"], earlier.get("cells", {}))
    if "trials" in record and current.get("trials") != brought.get("trials"):
        added = [session for session in brought.get("trials", []) if session not in earlier.get("trials", [])]
        record["trials"] = [session for session in record["trials"] if session not in added]
    record |= {"corrected": current["corrected"]} if "corrected" in current else {}
    gone = "cells" not in earlier and not record["cells"] and not record.get("trials")
    return Record() if gone else cast(Record, record)


def _restored(current: Mapping[str, Any], brought: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    keys = [*current, *(key for key in before if key not in current)]
    sources = {key: before if current.get(key) == brought.get(key) else current for key in keys}
    return {key: source[key] for key, source in sources.items() if key in source}
