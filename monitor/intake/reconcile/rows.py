"""One table's rows: the file and the id of each, and the way to report what is wrong with one."""

import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.errors import suggest
from monitor.intake import grouping, limits, texts
from monitor.intake.cells import BLANKS, Cells, Readers
from monitor.intake.ids import as_part, joined_id
from monitor.intake.observe.conditions import PASSES, all_hold
from monitor.intake.observe.observer import range_faults
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.read.tables import File, Table
from monitor.intake.reconcile.identities import FileName
from monitor.intake.uploads import UNNAMED
from monitor.notation.faults import Fault
from monitor.notation.formulas.values import Values
from monitor.notation.values import fold, spelt
from monitor.protocol.columns import FILE, ROW
from monitor.stats.arrays import Bools, Ints

if TYPE_CHECKING:
    from polars import Series

NO_ID = -1
NOBODY = "\0"
"""Stands for the id of rows that have none. No real id holds this character."""


class Ids(dict[str, int]):
    """The ids of a batch, numbered as they are met."""

    def numbers_of(self, ids: list[str]) -> Ints:
        return np.array([self.setdefault(id_, len(self)) if id_ else NO_ID for id_ in ids], int)


class Rows(Cells):
    def __init__(
        self, table: Table, readers: Readers, names: Mapping[int, FileName], ids: Ids, problems: Problems
    ) -> None:
        self.table = table
        self.columns = readers.columns
        self.names = [names[file.position] for file in table.files]
        self.problems = problems
        lengths = np.array([len(file.rows) for file in table.files])
        self.file_ends = lengths.cumsum()
        self.files = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
        """For each row, the position of its file in the table."""
        self.borrowed: dict[str, Series] = {}
        """Columns of `where` that these files lack, with each id's value from its other files."""
        super().__init__(readers, len(self.files))

        self._id_texts: list[str] = []
        has_ids = self._has_its_ids()
        self._own_ids = self._read_ids() if has_ids else np.full(self.size, NO_ID)
        self.ids = ids.numbers_of([*self._id_texts, ""])[self._own_ids]
        """For each row, the number of its id in the batch."""
        self.is_data = np.full(self.size, has_ids)
        """False for rows of totals, and those of ids that are erased or held."""
        self.is_data[table.totals] = False
        self.failed = np.full(self.size, PASSES, np.int16)
        """For each row, the position of the first condition of `where` that it fails."""

    @property
    def is_taken(self) -> Bools:
        return self.is_data & (self.ids != NO_ID)

    @property
    def passes(self) -> Bools:
        return self.is_data & (self.failed == PASSES)

    @cached_property
    def has_passing_rows(self) -> Bools:
        """For each file, once `where` has been applied."""
        return np.bincount(self.files[self.passes], minlength=len(self.table.files)) > 0

    def count_passing(self, ids: int) -> tuple[int, Ints]:
        """Count the rows that pass `where`: those with no id, and those of each of the batch's ids."""
        bounds = grouping.runs_of(self.ids)
        starts = bounds[:-1]
        passing = bounds[1:] - starts - grouping.counts_between(~self.passes, bounds)
        counts = np.bincount(self.ids[starts] - NO_ID, passing, ids + 1).astype(int)
        return int(counts[0]), counts[1:]

    def count_failing(self) -> int:
        return int(np.count_nonzero(self.is_data & ~self.passes)) + len(self.table.totals)

    def has(self, name: str) -> bool:
        return name in self.table.columns or name in (FILE, ROW)

    def has_any_of(self, names: list[str]) -> bool:
        return any(map(self.has, self.columns.sources_of(names)))

    def id_at(self, row: int) -> str:
        return self._id_texts[self._own_ids[row]] if self._own_ids[row] != NO_ID else ""

    def number_of(self, row: int) -> int:
        """Give the number by which a spreadsheet shows the row."""
        return self.file_at(row).rows[row - self.file_ends[self.files[row]]]

    def file_at(self, row: int) -> File:
        return self.table.files[self.files[row]]

    def borrow(self, name: str, cells: "Series") -> None:
        self.borrowed[name] = cells
        self._known.clear()

    # Reporting

    def report(self, complaint: str, remedy: str, row: int, column: str | None = None, **more: Any) -> None:
        """`row` counts from 0 among the table's rows."""
        file = self.file_at(row)
        number = self.number_of(row)
        is_under_the_header = len(file.rows) > 1 and number == file.rows[0] > 1
        if is_under_the_header and more.get("stored") is None and "id" not in more:
            remedy += " If this row holds labels or units, set `label_rows` under [data]."
        name = column and self.columns.spelling.get(column, column)
        problem = Problem(complaint, remedy, file.name, number, column=name, **more)
        self.problems.add(problem, about=self.id_at(row) or NOBODY)

    def report_fault(self, fault: Fault, row: int, **more: Any) -> None:
        cells = self.table.columns.get(fault.column)
        is_in_this_row = cells is not None and self.holds(fault, cells[row])
        value = cells[row] if cells is not None and is_in_this_row else spelt(fault.value)
        self.report(fault.complaint, fault.remedy, row, fault.column, value=value, expected=fault.expected, **more)

    def holds(self, fault: Fault, text: str) -> bool:
        """Say whether this is the text of the faulty value."""
        value = fold(fault.value) if isinstance(fault.value, str) else fault.value
        read = self.readers[fault.column][text]
        return bool(text) and value in (read, spelt(read), fold(text))

    def check(self) -> None:
        """Report the rows that pass `where`, and that have no id or a value that cannot be used."""
        passes = self.passes
        self._check_rows_without_id(passes & (self.ids == NO_ID))
        for name, bounds in self.columns.ranges.items():
            if not self.has_any_of([name]):
                continue
            for row, fault in range_faults(name, self.column(name), bounds):
                if passes[row] and self.ids[row] != NO_ID:
                    self.report_fault(fault, row)
        # A number that can be read in two ways matters only if its row is kept, or if it decides that.
        for row, doubts in self.table.doubts.items():
            for doubt in doubts:
                if passes[row] or (self.is_data[row] and doubt.column in self.columns.filters):
                    self.report_fault(doubt, row)

    def values_without_id(self) -> Bools:
        lacking = self.is_data & (self.ids == NO_ID)
        return lacking & self._holds_a_value(lacking)

    def _check_rows_without_id(self, lacking: Bools) -> None:
        if not lacking.any():
            return
        named = [name for name in self.columns.id if name not in (FILE, ROW)]
        for row in np.flatnonzero(lacking & self._holds_a_value(lacking)).tolist():
            written = {name: self.table.columns[name][row] for name in named if name in self.table.columns}
            column, text = next(
                ((name, text) for name, text in written.items() if text.lower() in BLANKS), (named[0], "")
            )
            if text:
                complaint = f"the row has values, but its id is {quoted(text)}, which means a missing value."
                recode = f'{self.columns.spelling[column]} = {{ "{text}" = "{text}" }}'
                remedy = f"Fill in the id. If that really is someone's id, add {recode} under [data.recode]."
                self.report(complaint, remedy, row, column)
            else:
                self.report("the row has values but no id.", "Fill in the id, or remove the row.", row, column)

    def _holds_a_value(self, among: Bools) -> Bools:
        """Mark the rows with a value that would be used. A trial counts only if some measure would take it."""
        found = np.zeros(self.size, bool)
        for name in self.columns.plain + self.columns.sources_of(self.columns.row_outcomes):
            found |= ~self.column(name).is_blank & (name not in (FILE, ROW))
        for name, measure in self.columns.summaries.items():
            chosen, _ = all_hold(self.columns.where_of[name], self, among)
            for source in self.columns.sources_of(map(fold, measure.sources)):
                found |= chosen & ~self.column(source).is_blank
        return found

    # Columns and ids

    def texts_of(self, name: str) -> "Series | None":
        if name == FILE:
            return texts.series_of(list(map(self._file_name, self.table.files, self.names)))[self.files]
        if name == ROW:
            return texts.series_of([str(row + 1) for file in self.table.files for row in range(len(file.rows))])
        return self.table.columns.get(name, self.borrowed.get(name))

    def shared(self, name: str, rows: Ints) -> texts.SharedColumn:
        cells = self.texts_of(name)
        assert cells is not None
        return texts.SharedColumn(cells, self.table.numbers.get(name)).at(rows)

    def _read(self, name: str) -> Values:
        if name in self.table.numbers:
            return self.readers[name].column(self.table.columns[name], self.table.numbers[name])
        return super()._read(name)

    def _file_name(self, file: File, name: FileName) -> str:
        if FILE in self.columns.id:
            return name.as_id
        return name.stored if FILE in self.columns.stored else file.name

    def _read_ids(self) -> Ints:
        """Give each row's index into `_id_texts`."""
        if not self.columns.id:
            self._id_texts = [f"{file.position}:{row}" for file in self.table.files for row in range(len(file.rows))]
            return np.arange(self.size)
        codes, distinct = self._id_column(self.columns.id[0])
        if len(self.columns.id) > 1:
            distinct = list(map(as_part, distinct))
        for name in self.columns.id[1:]:
            more_codes, more = self._id_column(name)
            pairs, codes = np.unique(codes * len(more) + more_codes, return_inverse=True)
            parts = ((distinct[pair // len(more)], as_part(more[pair % len(more)])) for pair in pairs.tolist())
            distinct = [joined_id(both) if all(both) else "" for both in parts]
        longest = max(map(len, distinct), default=0)
        limits.enforce(longest, limits.ID_CHARACTERS, "characters in an id", self.table.files[0].name)
        self._id_texts = distinct
        return codes

    def _id_column(self, name: str) -> tuple[Ints, list[str]]:
        """Codes such as -9 or 99 never make an id missing."""
        cells = self.texts_of(name)
        if name in self.columns.computed or cells is None:
            codes, distinct = self.column(name).distinct_spellings()
            return np.where(codes < 0, len(distinct), codes), [*distinct, ""]
        codes, distinct = texts.coded(cells)
        if not "".join(distinct).isascii():
            distinct = [unicodedata.normalize("NFC", text) for text in distinct]  # macOS spells ë as two characters
        blanks = BLANKS - self.readers[name].named
        return codes, ["" if text.lower() in blanks else text for text in distinct]

    def _has_its_ids(self) -> bool:
        found = []
        if FILE in self.columns.read and self.table.files[0].name == UNNAMED:
            found.append(
                Problem('the protocol uses "@file", but these data have no name.', "Send them as a named file.")
            )
        for name in self.columns.id:
            if self.has_any_of([name]):
                continue
            wanted = self.columns.spelling[next(iter(self.columns.sources_of([name])), name)]
            for file in self.table.files:
                complaint = f"it has no column {quoted(wanted)}, which holds the id.{suggest(wanted, file.header)}"
                found.append(Problem(complaint, "Add the column, or correct `id` under [data].", file.name))
        for problem in found:
            self.problems.add(problem)
        return not found
