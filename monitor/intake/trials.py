"""An id's trials, and how a new file's relate to the stored ones: the same, more, another session, or a clash."""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from monitor.intake.cells import Readers
from monitor.intake.uploads import UNNAMED
from monitor.protocol.values import fold, spelt


class Session(TypedDict):
    file: str
    columns: dict[str, list[str]]


class Clash(NamedTuple):
    trial: int
    column: str
    stored: str
    value: str


def length(session: Session) -> int:
    return max(map(len, session["columns"].values()), default=0)


def merge(sessions: list[Session], sent: Session, readers: Readers) -> tuple[list[Session], Clash | None]:
    """After a clash, the sessions are as they would be if it were accepted as a correction."""
    pooled = readers.columns.data.sessions
    if pooled and any(_lies_within(sent, session, readers) for session in sessions):
        return sessions, None
    # One file may gather several sessions that came one by one.
    sessions = [session for session in sessions if not (pooled and _lies_within(session, sent, readers))]
    for at, session in enumerate(sessions):
        if next(clashes(session, sent, readers), None) is None:
            return [*sessions[:at], _filled(session, sent), *sessions[at + 1 :]], None
    for at, session in enumerate(sessions):
        if not pooled or session["file"] == sent["file"] != UNNAMED or _is_an_edit(session, sent, readers):
            return [*sessions[:at], sent, *sessions[at + 1 :]], min(clashes(session, sent, readers))
    return [*sessions, sent], None


def clashes(stored: Session, sent: Session, readers: Readers) -> Iterator[Clash]:
    """Row against row from the first. A blank clashes with nothing, nor does a row that only one of them has."""
    for column, cells in stored["columns"].items():
        others, reader = sent["columns"].get(column, []), readers[column]
        if cells != others[: len(cells)]:
            for i, (old, new) in enumerate(zip(cells, others, strict=False)):
                if old and new and not reader.same(old, new):
                    yield Clash(i, column, old, new)


def begins_with(sent: Session, stored: Session, least: int, readers: Readers) -> bool:
    """The very same rows, blanks included, as far as both go, which is at least `least` rows."""
    first, second = (_lines(session, readers, readers.columns.trial) for session in (sent, stored))
    shared = min(len(first), len(second))
    return shared >= least and first[:shared] == second[:shared]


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


def _lines(session: Session, readers: Readers, names: list[str]) -> list[str]:
    blank = [""] * length(session)
    columns = [[spelt(readers[name][cell], 13) for cell in session["columns"].get(name, blank)] for name in names]
    return ["\t".join(row) for row in zip(*columns, strict=True)]


def _lies_within(part: Session, whole: Session, readers: Readers) -> bool:
    """Further down than the first row. One row, or rows that are all alike, could lie there by chance."""
    inner, outer = (_lines(session, readers, readers.columns.trial) for session in (part, whole))
    return len(set(inner)) > 1 and "\n".join(["", *inner, ""]) in "\n".join([*outer, ""])


def _is_an_edit(stored: Session, sent: Session, readers: Readers) -> bool:
    """Half of the measured values are the same, and they are too varied for that to be chance."""
    measured = [fold(source) for m in readers.columns.measures.values() if m.over_rows for source in m.sources]
    old, new = (_lines(session, readers, measured) for session in (stored, sent))
    same = {line for line, other in zip(old, new, strict=False) if line == other and line.strip()}
    return len(same) > 1 and len(same) >= len(set(old)) / 2 > len(old) / 4
