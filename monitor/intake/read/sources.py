"""The files of one batch, read into tables and checked for the columns that the protocol names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from monitor.errors import suggest
from monitor.intake import limits
from monitor.intake.problems import BatchRefused, Problem, Problems, Unreadable, quoted
from monitor.intake.read import formats, grids, stacking
from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.grids import Wanted, from_columns
from monitor.intake.read.tables import File, Table
from monitor.intake.uploads import UNNAMED, Upload, is_data_file
from monitor.notation.phrases import first_of
from monitor.notation.values import fold
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.columns import FILE, ROW, Columns
from monitor.protocol.definitions import first_mention


@dataclass
class Sources:
    columns: Columns
    fingerprint: str
    """Of the protocol under which they were read."""
    hypotheses: Sequence[Hypothesis] = ()
    tables: list[Table] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[File]:
        return sorted((file for table in self.tables for file in table.files), key=lambda file: file.position)

    @property
    def present(self) -> set[str]:
        return {name for table in self.tables for name in table.columns}

    @property
    def ignored_columns(self) -> list[str]:
        names = dict.fromkeys(name.strip() for file in self.files for name in file.header)
        return [printable(name) for name in names if name and fold(name) not in self.columns.read]

    def require_columns(self, seen_before: Collection[str], *, more_to_come: bool) -> None:
        """A column that never turns up is far more often a misspelling than a follow-up yet to come."""
        if not self.tables:
            self.problems.refuse_if_any()
            raise BatchRefused([Problem("No file holds any of the protocol's columns.", "Send the data files.")])
        columns, ignored = self.columns, self.ignored_columns
        absent = [name for name in columns.read if name not in {*self.present, *columns.id, FILE, ROW}]
        excused = {*seen_before, *map(fold, columns.data.later)}
        if more_to_come and not ignored:
            excused.update(absent)  # there is no other column that could have been meant
        if self.present.isdisjoint(columns.stored):
            excused -= set(columns.stored) - set(map(fold, columns.data.later))
        for name in absent:
            spelling = columns.spelling[name]
            if name in excused:
                self.notes.append(f"This batch has no column {quoted(spelling)}.")
            else:
                self.problems.add(self._no_such_column(name, ignored))
        if not excused.issuperset(absent):
            self.problems.refuse_if_any()

    def _no_such_column(self, name: str, ignored: list[str]) -> Problem:
        """What was meant may be another column of the files, or a measure or a computed column of the protocol."""
        data = self.columns.data
        spelling = self.columns.spelling[name]
        defined = [own for own in (*data.computed, *data.measures) if fold(own) != name]
        complaint = f"there is no column {quoted(spelling)}.{suggest(spelling, [*ignored, *defined])}"
        remedy = "Correct the name, or list it as `later` under [data] if it only comes in later files."
        formula = first_mention(data, self.hypotheses, name)
        if formula:
            remedy += " In a formula, a label goes in quotes."
        return Problem(complaint, remedy, self.files[0].name, formula=formula)


def read_sources(protocol: Protocol, data: BatchData, constants: Mapping[str, str] | None = None) -> Sources:
    """Read a batch into tables. `constants` adds columns that have the same value in every row."""
    columns = protocol.columns
    wanted = Wanted(protocol.data, frozenset(columns.read), columns)
    sources = Sources(columns, protocol.fingerprint, protocol.hypotheses)
    read = _read_files(data.uploads, wanted, sources)
    if data.columns is not None:
        read.append(from_columns(UNNAMED, data.columns, wanted))
    for column, text in (constants or {}).items():
        _add_constant(sources, read, column, text)
    sources.tables = stacking.stack(read, columns, sources.problems, sources.notes)
    _refuse_unused_columns(protocol, sources)
    return sources


def printable(text: str) -> str:
    """Names of files and columns are stored and shown, so they must be short and free of control codes."""
    if len(text) <= 250 and text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " for c in text[:250])


def _read_files(uploads: Sequence[Upload], wanted: Wanted, sources: Sources) -> list[grids.Table]:
    read = []
    passed_over, rows, cells = [], 0, 0
    for found in formats.unpack(uploads):
        upload = Upload(printable(found.name), found.data, found.swept_up)
        if upload.swept_up and not (upload.data and is_data_file(upload.name)):
            passed_over.append(upload.name)
            continue
        try:
            table = formats.read_table(upload, wanted)
        except Unreadable as refusal:
            sources.problems.add(refusal.problems[0])
            continue
        if upload.swept_up and not table.columns:
            passed_over.append(upload.name)
        elif not table.columns:
            sources.problems.add(_no_columns(table, sources.columns))
        else:
            limits.enforce(rows := rows + len(table.rows), limits.ROWS, "rows")
            limits.enforce(cells := cells + len(table.rows) * len(table.columns), limits.CELLS, "cells in use")
            read.append(table)
    if passed_over:
        sources.notes.append(f"Passed over, as holding no data for this protocol: {first_of(passed_over, 10)}.")
    return read


def _refuse_unused_columns(protocol: Protocol, sources: Sources) -> None:
    """Most columns can be passed over, but a test may know of one that it would be wrong to ignore."""
    for column in sources.ignored_columns:
        objections = [hypothesis.objection_to(column) for hypothesis in protocol.hypotheses]
        for complaint, remedy in dict.fromkeys(filter(None, objections)):
            sources.problems.add(Problem(f"The column {quoted(column)} {complaint}", remedy))


def _no_columns(table: grids.Table, columns: Columns) -> Problem:
    names = [columns.spelling[name] for name in columns.read if name not in (FILE, ROW)]
    hint = next(filter(None, (suggest(name, map(printable, table.header)) for name in names)), "")
    complaint = f"no row names any of the protocol's columns ({', '.join(map(quoted, names[:6]))}).{hint}"
    return Problem(
        complaint, "Check that it is the right table. If it has no header, list its `columns` under [data].", table.file
    )


def _add_constant(sources: Sources, read: list[grids.Table], column: str, text: str) -> None:
    name = fold(column)
    if name not in sources.columns.read or name in (FILE, ROW):
        hint = suggest(column, sources.columns.spelling.values())
        sources.problems.add(
            Problem(f"The protocol uses no column {quoted(column)} to set.{hint}", "Correct its name.")
        )
    elif clash := next((table for table in read if name in table.columns), None):
        sources.problems.add(Problem(f"it has a column {quoted(column)} already.", "Do not set that one.", clash.file))
    else:
        for table in read:
            table.columns[name] = [text] * len(table.rows)
