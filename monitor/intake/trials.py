"""An id's trials, and how a new file's relate to the stored ones: the same, more, another session, or a clash."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, NotRequired, TypedDict

from monitor.intake.cells import Readers
from monitor.intake.uploads import UNNAMED
from monitor.notation.values import fold, spelt


class Session(TypedDict):
    file: str
    columns: dict[str, list[str]]
    sha256: NotRequired[str]
    """Of its file, where sessions are pooled."""


class Clash(NamedTuple):
    trial: int
    column: str
    stored: str
    value: str


def length(session: Session) -> int:
    return max(map(len, session["columns"].values()), default=0)


def merge(sessions: list[Session], sent: list[Session], readers: Readers) -> tuple[list[Session], list[Clash]]:
    """After a clash, the sessions are as they would be if it were accepted as a correction."""
    if readers.columns.session:
        return _merge_by_key(sessions, sent, readers)
    found = []
    for session in sent:
        sessions, clash = _merge_by_content(sessions, session, readers)
        found += [clash] if clash else []
    return sessions, found


def _merge_by_content(sessions: list[Session], sent: Session, readers: Readers) -> tuple[list[Session], Clash | None]:
    pooled = readers.columns.data.sessions
    if pooled and any(_lies_within(sent, session, readers) for session in sessions):
        return sessions, None
    if pooled:
        sessions = _not_gathered_in(sent, sessions, readers)
    for at, session in enumerate(sessions):
        if next(clashes(session, sent, readers), None) is None:
            return [*sessions[:at], _filled(session, sent), *sessions[at + 1 :]], None
    for at, session in enumerate(sessions):
        if not pooled or session["file"] == sent["file"] != UNNAMED or _is_an_edit(session, sent, readers):
            return [*sessions[:at], sent, *sessions[at + 1 :]], min(clashes(session, sent, readers))
    return [*sessions, sent], None


def _merge_by_key(sessions: list[Session], sent: list[Session], readers: Readers) -> tuple[list[Session], list[Clash]]:
    """With `session_by`, that column alone says which session rows belong to."""
    [column], found, rows_before = readers.columns.session, [], 0

    def key(session: Session) -> object:
        return readers[column][session["columns"].get(column, [""])[0]]

    def rows(*some: Session) -> Counter[str]:
        others = [name for name in readers.columns.trial if name != column]
        return Counter(line for session in some for line in _lines(session, readers, others))

    # One that was stored before the protocol named the column gives way to the same rows with their key.
    unkeyed = [session for session in sessions if column not in session["columns"] and not rows(session) <= rows(*sent)]
    by_key = {key(session): session for session in sessions if column in session["columns"]}
    for session in sent:
        stored = by_key.setdefault(key(session), session)
        if clash := min(clashes(stored, session, readers), default=None):
            found.append(clash._replace(trial=rows_before + clash.trial))
        by_key[key(session)] = session if clash else _filled(stored, session)
        rows_before += length(session)
    return [*unkeyed, *by_key.values()], found


def may_be_chance(sessions: list[Session], sent: Session, readers: Readers) -> bool:
    """Whether another file matches stored rows too plainly to tell a repeat from a new session, as a diary's can."""
    if not readers.columns.data.sessions or readers.columns.session or _is_distinctive(sent, readers):
        return False
    alike = [session for session in sessions if _lies_within(sent, session, readers)]
    same_file = (s.get("sha256") == sent.get("sha256") or s["file"] == sent["file"] != UNNAMED for s in alike)
    return bool(alike) and not any(same_file)


def holds_in_order(whole: Session, part: Session, readers: Readers) -> bool:
    """Whether `whole` is `part` with more rows put in, and perhaps with blanks filled."""
    rows = iter(range(length(whole)))

    def same(i: int, j: int) -> bool:
        return all(
            not cells[i] or (name in whole["columns"] and readers[name].same(cells[i], whole["columns"][name][j]))
            for name, cells in part["columns"].items()
        )

    return length(whole) > length(part) and all(any(same(i, j) for j in rows) for i in range(length(part)))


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
    return stored | {"columns": columns}


def _lines(session: Session, readers: Readers, names: list[str]) -> list[str]:
    blank = [""] * length(session)
    columns = [[spelt(readers[name][cell], 13) for cell in session["columns"].get(name, blank)] for name in names]
    return ["\t".join(row) for row in zip(*columns, strict=True)]


def _lies_within(part: Session, whole: Session, readers: Readers) -> bool:
    inner, outer = (_lines(session, readers, readers.columns.trial) for session in (part, whole))
    return "\n".join(["", *inner, ""]) in "\n".join(["", *outer, ""])


def _is_distinctive(session: Session, readers: Readers) -> bool:
    """One row, or rows that are all alike, could match others by chance."""
    return len(set(_lines(session, readers, readers.columns.trial))) > 1


def _not_gathered_in(sent: Session, sessions: list[Session], readers: Readers) -> list[Session]:
    """One file may gather several sessions that came one by one. One that it only continues keeps its place."""
    lines, *stored = (_lines(session, readers, readers.columns.trial) for session in (sent, *sessions))
    joined = list(chain.from_iterable(stored))
    one_row_each = len(joined) == len(stored) and Counter(joined) <= Counter(lines)
    if len(sessions) > 1 and (one_row_each or lines[: len(joined)] == joined):
        return []
    return [
        session
        for session, own in zip(sessions, stored, strict=True)
        if lines[: len(own)] == own or not (_is_distinctive(session, readers) and _lies_within(session, sent, readers))
    ]


def _is_an_edit(stored: Session, sent: Session, readers: Readers) -> bool:
    """Half of the measured values are the same, and they are too varied for that to be chance."""
    measured = [fold(source) for m in readers.columns.measures.values() if m.over_rows for source in m.sources]
    old, new = (_lines(session, readers, measured) for session in (stored, sent))
    same = {line for line, other in zip(old, new, strict=False) if line == other and line.strip()}
    return len(same) > 1 and len(same) >= len(set(old)) / 2 > len(old) / 4
