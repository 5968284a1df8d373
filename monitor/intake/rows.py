"""One table, cleaned (`missing`, `recode`, `where`, `range`) and gathered by id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from monitor.errors import suggest
from monitor.intake import limits, trials
from monitor.intake.cells import BLANKS, Readers
from monitor.intake.measures import passes
from monitor.intake.problems import Problem, Problems, Unreadable, quoted
from monitor.intake.records import Record
from monitor.intake.trials import Session
from monitor.notation.conditions import compiled
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.values import Value, fold, spelt
from monitor.protocol.columns import FILE, ROW

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ID_JOINER = " / "


@dataclass
class Table:
    """One file's share of a table."""

    file: str
    header: list[str]
    columns: dict[str, list[str]]
    rows: Sequence[int]
    sha256: str
    unfinished: str = ""
    stored_as: str = ""
    totals: list[int] = field(default_factory=list)
    doubts: dict[int, list[Fault]] = field(default_factory=dict)


def joined_id(parts: Iterable[str]) -> str:
    return _ID_JOINER.join(parts)


def id_parts(id_: str, columns: Sequence[str]) -> dict[str, str]:
    """Split an id into the columns that it was made of. Gives nothing if it does not have one part for each."""
    parts = id_.split(_ID_JOINER) if len(columns) > 1 else [id_]
    return dict(zip(columns, parts, strict=True)) if len(parts) == len(columns) else {}


def range_fault(column: str, value: Value | None, bounds: Sequence[float]) -> Fault | None:
    if isinstance(value, str):
        return Fault(column, value, *NOT_A_NUMBER)
    if value is None or bounds[0] <= value <= bounds[1]:
        return None
    complaint = f"{{value}} is outside the range {spelt(bounds[0])} to {spelt(bounds[1])}."
    return Fault(column, value, complaint, "Correct it, or list it under `missing` in [data].")


class Rows:
    """`kept` holds each id's rows that pass `where`; `dropped`, those that fail it."""

    def __init__(self, table: Table, readers: Readers, problems: Problems, id_prefix: str = "") -> None:
        self.table, self.readers, self.problems, self.columns = table, readers, problems, readers.columns
        self._doubts = table.doubts
        self.ids = self._ids(id_prefix)
        self.texts = {name: self._without_blanks(name) for name in self.columns.stored if name in table.columns}
        self._plain = [(name, self.texts[name]) for name in self.columns.plain if name in self.texts]
        self._trial = [(name, self.texts[name]) for name in self.columns.trial if name in self.texts]

        where = compiled(self.columns.data.where, self.columns.padded)
        self.unjudged = [name for name, rule in where if name not in table.columns and not rule.holds(None)]
        """Columns of `where` that the file lacks. It can then only add to ids that have passed already."""
        self._where = [(name, rule) for name, rule in where if name in table.columns]
        self.kept: dict[str, list[int]] = {}
        self.dropped: dict[str, list[int]] = {}
        self.filtered_count = self.empty_count = 0
        self._gather()
        self._report_doubts()

    def record(self, id_: str, rows: list[int]) -> Record:
        if len(rows) == 1:
            row = rows[0]
            record: Record = {"cells": {name: texts[row] for name, texts in self._plain if texts[row]}}
        else:
            record = {"cells": dict(self._single_values(id_, rows))}
        if self._trial:
            sessions = map(self.as_session, self._by_session(rows))
            if filled := [session for session in sessions if any(map(any, session["columns"].values()))]:
                record["trials"] = filled
        elif self.columns.data.min_rows:
            record["rows"] = len(rows)
        if (last := self.table.unfinished) in self.texts and rows[-1] == len(self.ids) - 1:
            record["unfinished"] = last
        return record

    def failed_column(self, row: int) -> str | None:
        """The column of `where` in which a value, and not a mere blank, drops the row."""
        values = {name: self._value(name, row) for name, _ in self._where}
        failed = (rule[0] for rule in self._where if not passes([rule], values.get, []))
        return next((name for name in failed if values[name] is not None), None)

    def without_failing(self, old: Record, id_: str, failing: list[int]) -> Record | None:
        """The record without what these rows show to fail `where`; None if they are not stored rows at all."""
        kept = self.kept.get(id_, [])
        if "trials" not in old:
            return None if kept else old | {"filtered": True}
        # Trials that drop out of the middle clash with the stored ones. These are those that drop off the end.
        sent = self.as_session(kept + [row for row in failing if not kept or row > kept[-1]])
        for at, session in enumerate(old["trials"]):
            if trials.length(session) > len(kept) and trials.begins_with(sent, session, len(kept) + 1, self.readers):
                sessions = [*old["trials"][:at], *([self.as_session(kept)] if kept else []), *old["trials"][at + 1 :]]
                return old | {"trials": sessions} if sessions else old | {"filtered": True}
        return None

    def as_session(self, rows: list[int]) -> Session:
        columns = {name: [texts[row] for row in rows] for name, texts in self._trial}
        session = Session(file=self.table.stored_as, columns=columns)
        if self.columns.data.sessions and not self.columns.session:
            session["sha256"] = self.table.sha256
        return session

    def report(self, complaint: str, remedy: str, row: int, column: str | None = None, **more: Any) -> None:
        """`row` counts from 0 among the table's rows."""
        if (
            row == 0
            and len(self.ids) > 1
            and self.table.rows[0] > 1
            and more.get("stored") is None
            and "id" not in more
        ):
            remedy += " If this row holds labels or units, set `label_rows` under [data]."
        name = column and self.columns.spelling.get(column, column)
        self.problems.add(Problem(complaint, remedy, self.table.file, self.table.rows[row], column=name, **more))

    def report_fault(self, fault: Fault, rows: list[int]) -> None:
        cells = self.table.columns.get(fault.column)
        found = [row for row in rows if cells and self.readers[fault.column][cells[row]] == fault.value]
        value = cells[found[0]].strip() if cells and found else spelt(fault.value)
        self.report(
            fault.complaint, fault.remedy, (found or rows)[0], fault.column, value=value, expected=fault.expected
        )

    def _by_session(self, rows: list[int]) -> Iterable[list[int]]:
        if not (named := [name for name in self.columns.session if name in self.texts]):
            return [rows]
        sessions = defaultdict(list)
        for row in rows:
            sessions[self._value(named[0], row)].append(row)
        return sessions.values()

    def _value(self, name: str, row: int) -> Value | None:
        return self.readers[name][self.table.columns[name][row]]

    def _without_blanks(self, name: str) -> list[str]:
        cells = self.table.columns[name]
        return [
            "" if value is None else cell.strip()
            for cell, value in zip(cells, self.readers[name].all(cells), strict=True)
        ]

    def _ids(self, prefix: str) -> list[str]:
        if not self.columns.id:
            return [f"{prefix}{row}" for row in range(len(self.table.rows))]
        parts = []
        for name in self.columns.id:
            if (cells := self.table.columns.get(name)) is None:
                wanted = self.columns.spelling[name]
                complaint = (
                    f"it has no column {quoted(wanted)}, which holds the id.{suggest(wanted, self.table.header)}"
                )
                raise Unreadable(self.table.file, complaint, "Add the column, or correct `id` under [data].")
            # A spreadsheet's 7.0 is 7, and codes such as -9 or 99 never make an id missing.
            texts = cells
            if not "".join(texts).isascii():
                texts = [unicodedata.normalize("NFC", text) for text in texts]  # macOS spells ë as two characters
            parts.append(["" if text.lower() in BLANKS else text for text in texts])
        ids = parts[0]
        if len(parts) > 1:
            ids = [
                joined_id(part.replace(_ID_JOINER, " // ") for part in row) if all(row) else ""
                for row in zip(*parts, strict=True)
            ]
        limits.enforce(max(map(len, ids), default=0), limits.ID_CHARACTERS, "characters in an id", self.table.file)
        return ids

    def _gather(self) -> None:
        ranged = [(name, bounds) for name, bounds in self.columns.ranges.items() if name in self.table.columns]
        faults: list[Fault] = []
        summing = set(self.table.totals)
        for row, id_ in enumerate(self.ids):
            if self._where and not passes(self._where, lambda name: self._value(name, row), faults):  # noqa: B023
                self.filtered_count += 1
                self.dropped.setdefault(id_, []).append(row)
            elif row in summing:
                self.filtered_count += 1
            elif id_:
                self.kept.setdefault(id_, []).append(row)
                if ranged:
                    faults += filter(
                        None, (range_fault(name, self._value(name, row), bounds) for name, bounds in ranged)
                    )
            elif self._holds_a_value(row):
                column = next(name for name in self.columns.id if name not in (FILE, ROW))
                self.report("the row has values but no id.", "Fill in the id, or remove the row.", row, column)
            else:
                self.empty_count += 1
            while faults:
                self.report_fault(faults.pop(), [row])
        self.dropped.pop("", None)

    def _report_doubts(self) -> None:
        """A number that can be read in two ways matters only if its row is kept, or if it decides that."""
        left_out = {row for rows in self.dropped.values() for row in rows} if self._doubts else set()
        for row, doubts in self._doubts.items():
            for doubt in doubts:
                if row not in left_out or doubt.column in self.columns.filters:
                    self.report_fault(doubt, [row])

    def _holds_a_value(self, row: int) -> bool:
        """One that would be used: a trial counts only if some measure would take it."""
        if any(texts[row] for _, texts in self._plain):
            return True
        values = {name: self._value(name, row) for name, _ in self._trial}
        return any(
            passes(compiled(measure.where, self.columns.padded), values.get, [])
            and any(values.get(fold(source)) is not None for source in measure.sources)
            for measure in self.columns.measures.values()
        )

    def _single_values(self, id_: str, rows: list[int]) -> Iterator[tuple[str, str]]:
        for name, texts in self._plain:
            if not (filled := [row for row in rows if texts[row]]):
                continue
            first = texts[filled[0]]
            yield name, first
            if (
                other := next((row for row in filled if not self.readers[name].same(first, texts[row])), None)
            ) is not None:
                complaint = f"{{value}} differs from this id's value in row {self.table.rows[filled[0]]}."
                remedy = (
                    "If the rows are trials, reduce them to one number per id under [data.measures]. If they are two"
                    " people, give each an id."
                )
                self.report(complaint, remedy, other, name, id=id_, value=texts[other])
