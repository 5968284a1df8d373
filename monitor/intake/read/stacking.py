"""Files that have the same columns, stacked into one table and cleaned."""

import re
from bisect import bisect_right
from itertools import accumulate

import numpy as np
import polars as pl

from monitor.intake import limits, texts
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.read import decimals, totals
from monitor.intake.read.parts import Part
from monitor.intake.read.tables import File, Table
from monitor.intake.read.threads import side_by_side
from monitor.intake.read.wanted import Wanted
from monitor.stats.arrays import Floats

_SPACES = b" \t\r\n\v\f"
_UNUSUAL_NUMBER = rf",\d|\d[{decimals.SPACERS}]\d|−|\.\d{{3}}\."
_REGROUPED = re.compile(rb"\.\d{3}\.\d{3}")
_SHORTENED_ID = r"^\d[.,]\d+E\+\d\d$"


class _Outline:
    """What a column's characters show, so that each step of cleaning runs only where it has something to do."""

    def __init__(self, cells: pl.Series, numbers: Floats | None) -> None:
        """A cell that is known to be a plain number has nothing to clean but its length."""
        text = texts.run_together(cells if numbers is None else cells[np.flatnonzero(np.isnan(numbers))])
        is_ascii = text.isascii()
        could_be_long = numbers is not None or len(text) > limits.CELL_CHARACTERS
        self.has_long_cells = could_be_long and (cells.str.len_bytes() > limits.CELL_CHARACTERS).any()
        self.has_spaces = not is_ascii or any(space in text for space in _SPACES)
        self.has_nul = b"\0" in text
        self.has_exponents = b"+" in text
        self.has_marks = not is_ascii or any(mark in text for mark in b",' ") or bool(_REGROUPED.search(text))


def stack(files: list[File], parts: list[Part], wanted: Wanted, problems: Problems, notes: list[str]) -> list[Table]:
    groups: dict[frozenset[str], list[tuple[File, Part]]] = {}
    for file, part in zip(files, parts, strict=True):
        _find_totals(part, wanted, problems)
        notes += part.notes
        groups.setdefault(frozenset(part.columns), []).append((file, part))
    return [_Stack(group, wanted, problems).table() for group in groups.values()]


def _find_totals(part: Part, wanted: Wanted, problems: Problems) -> None:
    found, misplaced = totals.by_id(part, wanted)
    part.totals += found
    for problem in misplaced:
        problems.add(problem)
    for row in part.totals:
        part.notes.append(f"{part.file}: row {part.rows[row]} sums up the others, and was left out.")
    for row in sorted(set(totals.footnotes(part, wanted)) - set(part.totals)):
        part.totals.append(row)
        part.notes.append(f"{part.file}: row {part.rows[row]} is a footnote, and was left out.")


class _Stack:
    def __init__(self, group: list[tuple[File, Part]], wanted: Wanted, problems: Problems) -> None:
        self._files = [file for file, _ in group]
        self._parts = [part for _, part in group]
        self._starts = [0, *accumulate(len(part.rows) for part in self._parts)]
        self._wanted = wanted
        self._problems = problems

    def table(self) -> Table:
        table = Table(self._files, {name: self._stacked(name) for name in list(self._parts[0].columns)})
        for part, start in zip(self._parts, self._starts, strict=False):
            table.totals += [start + row for row in part.totals]
        if not table.columns or not self._starts[-1]:
            return table

        as_read = dict(table.columns)
        outlines = self._outlines(table)
        for name, outline in outlines.items():
            table.columns[name] = self._cleaned(name, table.columns[name], outline)
            if outline.has_exponents and name in self._wanted.ids:
                self._refuse_shortened_ids(name, table.columns[name])
        if self._needs_settling(table, outlines):
            table.doubts = decimals.settle(table.columns, self._parts, self._wanted)
        table.numbers = {name: own for name, own in table.numbers.items() if table.columns[name] is as_read[name]}
        return table

    def _outlines(self, table: Table) -> dict[str, _Outline]:
        """The numbers in the columns of trials are read now too, side by side."""
        uses = self._wanted.uses
        of_trials = set(uses.trial if uses else ()) - set(self._wanted.ids)

        def look_at(name: str) -> _Outline:
            if name in of_trials:
                table.numbers[name] = texts.numbers_in(table.columns[name])
            return _Outline(table.columns[name], table.numbers.get(name))

        names = list(table.columns)
        outlines = map(look_at, names) if self._starts[-1] < texts.FEW else side_by_side(look_at, names)
        return dict(zip(names, outlines, strict=True))

    def _needs_settling(self, table: Table, outlines: dict[str, _Outline]) -> bool:
        """Whether any number could be written otherwise than with a plain decimal point."""
        if self._wanted.settings.decimal == "," or any(part.separator == ";" for part in self._parts):
            return True
        names = [name for name in table.columns if outlines[name].has_marks]
        return any(
            decimals.may_hold_numbers(name, self._wanted) and table.columns[name].str.contains(_UNUSUAL_NUMBER).any()
            for name in names
        )

    def _stacked(self, name: str) -> pl.Series:
        # Each file lets go of its cells, so that they are in memory twice for only one column at a time.
        pieces = [part.columns.pop(name) for part in self._parts]
        cells = pieces[0] if len(pieces) == 1 else pl.concat(pieces, rechunk=True)
        return cells.alias(name)

    def _cleaned(self, name: str, cells: pl.Series, outline: _Outline) -> pl.Series:
        if outline.has_spaces:
            cells = cells.str.strip_chars()
        if outline.has_long_cells:
            # An unused row may hold anything here, such as a page of instructions. Its start tells it apart.
            is_long = cells.str.len_chars() > limits.CELL_CHARACTERS
            cells = (cells.str.head(limits.CELL_CHARACTERS) + "…").zip_with(is_long, cells)
        if outline.has_nul:
            complaint = f"column {quoted(self._wanted.spelling(name))} holds a character that is not text."
            self._report_first(cells.str.contains("\0", literal=True), complaint, "Remove it.")
            cells = cells.str.replace_all("\0", "\ufffd", literal=True)
        return cells

    def _refuse_shortened_ids(self, name: str, cells: pl.Series) -> None:
        """Excel saves a long number as 1.23457E+11, which makes different participants one."""
        complaint = f"Excel has shortened the ids in column {quoted(self._wanted.spelling(name))}, and lost digits."
        remedy = "Send the file as it was before Excel saved it."
        self._report_first(cells.str.contains(_SHORTENED_ID), complaint, remedy)

    def _report_first(self, is_faulty: pl.Series, complaint: str, remedy: str) -> None:
        for row in is_faulty.arg_true().head(1):
            index = bisect_right(self._starts, row) - 1
            file = self._files[index]
            self._problems.add(Problem(complaint, remedy, file.name, file.rows[row - self._starts[index]]))
