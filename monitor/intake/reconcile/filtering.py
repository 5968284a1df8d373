"""`[data].where`, over all the files of a batch.

A file may lack one of its columns, as a task's file lacks the consent that a survey took. Each id then takes its value
from its other files, in this batch or stored.
"""

from collections.abc import Sequence

import numpy as np

from monitor.intake import texts
from monitor.intake.cells import Cells
from monitor.intake.observe.conditions import PASSES, Unmet, first_failed
from monitor.intake.observe.trials import own_text
from monitor.intake.reconcile.rows import Rows
from monitor.intake.reconcile.stored import Stored
from monitor.intake.records import Record
from monitor.notation.conditions import Clause
from monitor.notation.formulas.evaluation import judge
from monitor.progress import in_parts
from monitor.stats.arrays import Bools

_RECORDS_AT_ONCE = 2000
_NO_VALUE = "the file lacks this column, and no other file has given this id's value."
_SEND_BOTH = "Send it in one batch with the file that has the column, or once that file has been taken."


def apply_where(tables: Sequence[Rows], ids: Sequence[str], stored: Stored, unmet: Unmet) -> None:
    """Set `failed` for the rows of every table."""
    # 1. Apply the conditions for which a table has every column.
    incomplete = []
    for rows in tables:
        own = [clause for clause in rows.columns.where if not _lacking(rows, clause)]
        if len(own) < len(rows.columns.where):
            incomplete.append(rows)
        _judge(rows, own, unmet, report=rows not in incomplete)

    # 2. Apply them all, with the values of other files. A value is lent by a row that passes, if there is one.
    borrowers = [_Borrower(rows, tables, ids, stored) for rows in incomplete]
    for borrower in borrowers:
        borrower.judge()


def _lacking(rows: Rows, clause: Clause) -> list[str]:
    return [name for name in rows.columns.sources_of_clause(clause) if not rows.has(name)]


def _judge(rows: Rows, clauses: list[Clause], unmet: Unmet | None, *, report: bool) -> None:
    if not clauses:
        return
    failed, spoilt = first_failed(clauses, rows, rows.is_data, unmet)
    rows.failed = np.array([*map(rows.columns.where.index, clauses), PASSES], np.int16)[failed]
    for verdict, faulty in spoilt if report else ():
        for row in np.flatnonzero(faulty).tolist():
            rows.report_fault(verdict.faults[verdict.fault_codes[row]], row)  # type: ignore[index]


class _Borrower:
    """A table that lacks some columns of `where`."""

    def __init__(self, rows: Rows, tables: Sequence[Rows], ids: Sequence[str], stored: Stored) -> None:
        self._rows = rows
        self._ids = ids
        self._where = rows.columns.where
        names = [name for name in rows.columns.filters if not rows.has(name)]
        self._lent: dict[str, dict[int, str]] = {name: _lent_by(tables, name, passing=True) for name in names}
        """For each lacking column, the text of each id that has one."""
        self._stored_verdicts: dict[int, str | None] = {}
        """For a stored id, the title of the condition that it failed, or None if it passed."""

        of_failing = {name: _lent_by(tables, name, passing=False) for name in names}
        own = np.unique(rows.ids[rows.is_taken]).tolist()
        wanting = [number for number in own if any(number not in lent for lent in self._lent.values())]
        for part in in_parts(wanting, _RECORDS_AT_ONCE):
            records = stored.latest([ids[number] for number in part])
            for number in part:
                self._ask_elsewhere(number, records.get(ids[number], Record()), of_failing)

    def judge(self) -> None:
        rows = self._rows
        for name, lent in self._lent.items():
            rows.borrow(
                name, texts.series_of([*(lent.get(number, "") for number in range(len(self._ids))), ""])[rows.ids]
            )
        _judge(rows, self._where, None, report=True)

        # Where no value is to be had, a stored verdict will do, and otherwise the batch is refused.
        failed = np.full(rows.size, PASSES, np.int16)
        unjudged: list[tuple[Bools, str]] = []
        for position, clause in reversed(list(enumerate(self._where))):
            verdict = judge(clause.formula, rows)
            fails = ~verdict.is_true & ~verdict.has_fault
            for name in _lacking(rows, clause):
                has_none = rows.is_taken & ~np.isin(rows.ids, list(self._lent[name]))
                passed, failed_before = self._stored_verdict(clause, has_none)
                is_open = has_none & ~passed & ~failed_before & ~verdict.is_true
                is_open &= not self._blank_passes(clause)
                fails = (fails & ~passed & ~is_open) | failed_before
                if self._needs(name):
                    unjudged.append((is_open, name))
            failed[fails] = position
        rows.failed = failed
        for is_open, name in unjudged:
            self._report(is_open & (failed == PASSES), name)

    def _ask_elsewhere(self, number: int, record: Record, of_failing: dict[str, dict[int, str]]) -> None:
        """A survey that now fails overrides what is stored, but a file of practice trials does not."""
        for name, lent in self._lent.items():
            in_trials = (cell for session in record.get("trials", ()) for cell in session["columns"].get(name, ()))
            candidates = (next(in_trials, None), of_failing[name].get(number) or None, own_text(record, name))
            text = next((text for text in candidates if text is not None), of_failing[name].get(number))
            if text is not None:
                lent.setdefault(number, text)
        if "cells" in record and (record["cells"] or record.keys() & {"filtered", "trials", "filters"}):
            under = record.get("under")
            is_current = under is None or under.columns.where == self._where
            if is_current or "filtered" in record:
                self._stored_verdicts[number] = record.get("filtered")

    def _stored_verdict(self, clause: Clause, among: Bools) -> tuple[Bools, Bools]:
        """Mark the rows of the stored ids that passed `where`, and of those that failed this condition."""
        verdicts = self._stored_verdicts
        passed = [number for number, title in verdicts.items() if title is None]
        failed = [number for number, title in verdicts.items() if title in (clause.title, "")]
        return among & np.isin(self._rows.ids, passed), among & np.isin(self._rows.ids, failed)

    def _needs(self, name: str) -> bool:
        """A file with nothing to store need not wait for a value, nor need a survey for a column of the trials."""
        rows = self._rows
        is_of_trials = name in rows.columns.trial and not rows.has_any_of(rows.columns.measured)
        has_a_condition = any(not _lacking(rows, clause) for clause in self._where)
        has_values = any(column in rows.table.columns for column in rows.columns.stored)
        return has_values and not (is_of_trials and has_a_condition)

    def _blank_passes(self, clause: Clause) -> bool:
        return bool(judge(clause.formula, Cells(self._rows.readers, 1)).is_true[0])

    def _report(self, unjudged: Bools, name: str) -> None:
        found = np.flatnonzero(unjudged)
        for row in found[np.unique(self._rows.ids[found], return_index=True)[1]].tolist():
            self._rows.report(_NO_VALUE, _SEND_BOTH, row, name, id=self._rows.id_at(row), awaits_a_file=True)


def _lent_by(tables: Sequence[Rows], name: str, *, passing: bool) -> dict[int, str]:
    """Give each id's text in this column, from the rows that pass or from those that fail. A blank comes last."""
    lent: dict[int, str] = {}
    for rows in tables:
        if name not in rows.table.columns:
            continue
        found = np.flatnonzero(rows.is_taken & ((rows.failed == PASSES) == passing))
        found = found[np.argsort(rows.column(name).is_blank[found], kind="stable")]
        numbers, first = np.unique(rows.ids[found], return_index=True)
        for number, text in zip(numbers.tolist(), rows.table.columns[name][found[first]].to_list(), strict=True):
            lent[number] = lent.get(number) or text
    return lent
