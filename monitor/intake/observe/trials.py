"""The trials and the plain values of many records, as columns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from monitor.intake import texts
from monitor.intake.cells import Cells, Readers
from monitor.intake.records import Record, Session, TrialCorrection, length
from monitor.notation.formulas.values import Values
from monitor.stats.arrays import Bools, Ints

if TYPE_CHECKING:
    from polars import Series


class Trials(Cells):
    """Each record's sessions, one under another, with its corrections by hand.

    The versions of one id's record share their sessions, as a diary's do. Each session is therefore read only once.
    """

    def __init__(self, records: Sequence[Record], readers: Readers) -> None:
        self.sessions: list[Session] = []
        sessions_of_each = []
        for record in records:
            own = corrected_sessions(record, readers) if "trials_by_hand" in record else record.get("trials", ())
            self.sessions += own
            sessions_of_each.append(len(own))
        self._records = records
        self._distinct, self._codes = _by_identity(self.sessions)
        self.lengths = self.of_each_session(length, int)
        self.session_owners = np.arange(len(records)).repeat(sessions_of_each)
        self.owners = self.session_owners.repeat(self.lengths)
        """For each row, the position of its record."""
        self.counts = np.bincount(self.session_owners, self.lengths, len(records)).astype(int)
        """How many rows each record has."""
        super().__init__(readers, len(self.owners))

    def of_each_session(self, fact: Callable[[Session], Any], kind: type) -> NDArray[Any]:
        return np.array(list(map(fact, self._distinct)), kind)[self._codes]

    def steps(self) -> tuple[Ints, Ints]:
        return self._steps

    def from_files_with(self, columns: Sequence[str]) -> Bools:
        """Mark the rows whose files had any of these columns. The others are of another task."""
        wanted = set(columns)
        has_one = self.of_each_session(lambda session: not wanted or not wanted.isdisjoint(session["columns"]), bool)
        return has_one.repeat(self.lengths)

    @cached_property
    def _steps(self) -> tuple[Ints, Ints]:
        before = np.arange(self.size) - (self.lengths.cumsum() - self.lengths).repeat(self.lengths)
        return before, self.lengths.repeat(self.lengths) - 1 - before

    def texts_of(self, name: str) -> "Series":
        column, rows = self._stored_once(name)
        return column.series if rows is None else column.series[rows]

    def _read(self, name: str) -> Values:
        column, rows = self._stored_once(name)
        values = self.readers[name].column(column.series, column.numbers)
        return values if rows is None else values.take(rows)

    def _stored_once(self, name: str) -> tuple[texts.SharedColumn, Ints | None]:
        """Give the cells of the distinct sessions, and each row's place among them. None means that they are the rows.

        A column that a session's file lacked takes the id's one value from its other files. Those values come last.
        """
        parts = [session["columns"].get(name, ()) for session in self._distinct]
        sizes = np.array(list(map(len, parts)), int)
        if sizes.sum() == self.size:
            return texts.joined(parts), None
        in_session = (sizes.cumsum() - sizes)[self._codes].repeat(self.lengths) + self._steps[0]
        of_id = [_text_for_all_trials(record, name) for record in self._records]
        rows = np.where(self.from_files_with([name]), in_session, sizes.sum() + self.owners)
        return texts.joined([*parts, of_id]), rows


def _by_identity(sessions: list[Session]) -> tuple[list[Session], Ints]:
    """Give the distinct objects in the order in which they first come, and each session's index among them."""
    identities = list(map(id, sessions))
    distinct = dict(zip(identities, sessions, strict=True))
    indexes = dict(zip(distinct, count()))
    return list(distinct.values()), np.fromiter(map(indexes.get, identities), int, len(sessions))


def _text_for_all_trials(record: Record, name: str) -> str:
    by_hand = record.get("by_hand", {}).get(name) if name in record.get("cells", ()) else None
    return (own_text(record, name) or "") if by_hand is None else by_hand


class PlainCells(Cells):
    """One row for each record, with the columns in which an id has one value."""

    def __init__(self, records: Sequence[Record], readers: Readers, by_hand: Mapping[int, dict[str, str]]) -> None:
        """`by_hand` has the corrections, by their record's position."""
        super().__init__(readers, len(records))
        self._records = records
        self._cells: list[Any] = [record.get("cells", {}) for record in records]
        self._by_hand = by_hand

    def texts_of(self, name: str) -> "Series":
        cells = [own.get(name) for own in self._cells]
        if None in cells:
            cells = [own_text(record, name) or "" for record in self._records]
        if name not in self.readers.columns.measures:
            for i, by_hand in self._by_hand.items():
                cells[i] = by_hand.get(name, cells[i])
        return texts.series_of(cells)


def own_text(record: Record, name: str) -> str | None:
    """Give the one value that the id's files have in this column, or None if no such value is stored."""
    text = record.get("cells", {}).get(name)
    if text is None:
        text = record.get("filters", {}).get(name)
    return record.get("of_id", {}).get(name) if text is None else text


def corrected_sessions(record: Record, readers: Readers) -> list[Session]:
    received = record.get("trials", [])
    sessions = list(received)
    for correction in record.get("trials_by_hand", []):
        found = trial_of(correction, received, readers)
        if found:
            position, row = found
            columns = dict(sessions[position]["columns"])
            cells = list(columns[correction["column"]])
            cells[row] = correction["text"]
            columns[correction["column"]] = cells
            sessions[position] = sessions[position] | {"columns": columns}
    return sessions


def trial_of(correction: TrialCorrection, sessions: Sequence[Session], readers: Readers) -> tuple[int, int] | None:
    """Find the session and the row that a correction is of. None if the files no longer have that row."""
    alike = rows_like(correction["row"], sessions, readers)
    earlier = correction["earlier_alike"]
    return alike[earlier] if earlier < len(alike) else None


def count_alike(correction: TrialCorrection, record: Record, readers: Readers) -> int:
    """Count the record's trials that have the cells of the one that was corrected."""
    return len(rows_like(correction["row"], record.get("trials", []), readers))


def rows_like(cells: dict[str, str], sessions: Sequence[Session], readers: Readers) -> list[tuple[int, int]]:
    """List the session and the row of every trial that has these cells."""
    found = []
    for position, session in enumerate(sessions):
        shared = [name for name in cells if name in session["columns"]]
        if not shared or shared[0] != next(iter(cells)):  # the first is the column that was corrected
            continue
        for row, own in enumerate(zip(*(session["columns"][name] for name in shared), strict=True)):
            if all(readers[name].same(cells[name], text) for name, text in zip(shared, own, strict=True)):
                found.append((position, row))
    return found
