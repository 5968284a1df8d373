"""Files that have the same columns, stacked into one table and cleaned."""

from bisect import bisect_right
from itertools import accumulate

import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.read import decimals, totals
from monitor.intake.read.parts import Part
from monitor.intake.read.tables import File, Table
from monitor.intake.read.wanted import Wanted

_SPACES = " \t\r\n\v\f"
_UNUSUAL_NUMBER = rf",\d|\d[{decimals.SPACERS}]\d|−|\.\d{{3}}\."
_SHORTENED_ID = r"^\d[.,]\d+E\+\d\d$"
_FEW = 1000  # cells


class _Outline:
    """What a column's characters show, so that each step of cleaning runs only where it has something to do."""

    def __init__(self, cells: pl.Series) -> None:
        if len(cells) < _FEW:  # a call of Polars costs as much as a thousand cells in Python
            texts = cells.to_list()
            text = "".join(texts)
            self.longest = max(map(len, texts), default=0)
        else:
            text, self.longest = cells.to_frame("cell").select(pl.first().str.join(), _LONGEST).row(0)
        is_ascii = text.isascii()
        self.has_spaces = not is_ascii or any(space in text for space in _SPACES)
        self.has_nul = "\0" in text
        self.has_exponents = "+" in text
        could_be_regrouped = self.longest >= len("1.234.567") and "." in text
        self.has_marks = not is_ascii or could_be_regrouped or any(mark in text for mark in ",' ")


_LONGEST = pl.first().str.len_bytes().max().alias("longest")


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


class _Stack:
    def __init__(self, group: list[tuple[File, Part]], wanted: Wanted, problems: Problems) -> None:
        self._files = [file for file, _ in group]
        self._parts = [part for _, part in group]
        self._starts = [0, *accumulate(len(part.rows) for part in self._parts)]
        self._wanted = wanted
        self._problems = problems

    def table(self) -> Table:
        table = Table(self._files, {})
        for part, start in zip(self._parts, self._starts, strict=False):
            table.totals += [start + row for row in part.totals]

        has_marks = self._wanted.settings.decimal == "," or any(part.separator == ";" for part in self._parts)
        shortened = []
        for name in list(self._parts[0].columns):
            cells = self._stacked(name)
            outline = _Outline(cells)
            cells = table.columns[name] = self._cleaned(name, cells, outline)
            if not has_marks and outline.has_marks and decimals.may_hold_numbers(name, self._wanted):
                has_marks = cells.str.contains(_UNUSUAL_NUMBER).any()
            if outline.has_exponents and name in self._wanted.ids:
                shortened.append(name)

        for name in shortened:
            self._refuse_shortened_ids(name, table.columns[name])
        if has_marks and self._starts[-1]:
            table.doubts = decimals.settle(table.columns, self._parts, self._wanted)
        return table

    def _stacked(self, name: str) -> pl.Series:
        # Each file lets go of its cells, so that they are in memory twice for only one column at a time.
        pieces = [part.columns.pop(name) for part in self._parts]
        cells = pieces[0] if len(pieces) == 1 else pl.concat(pieces)
        return cells.rechunk().alias(name)

    def _cleaned(self, name: str, cells: pl.Series, outline: _Outline) -> pl.Series:
        if outline.has_spaces:
            cells = cells.str.strip_chars()
        if outline.longest > limits.CELL_CHARACTERS:
            # An unused row may hold anything here, such as a page of instructions. Its start tells it apart.
            is_long = cells.str.len_chars() > limits.CELL_CHARACTERS
            cells = (cells.str.head(limits.CELL_CHARACTERS) + "…").zip_with(is_long, cells)
        if outline.has_nul:
            complaint = f"column {quoted(self._wanted.spelling(name))} holds a character that is not text."
            self._report_first(cells.str.contains("\0", literal=True), complaint, "Remove it.")
            cells = cells.str.replace_all("\0", "\ufffd", literal=True)
        return cells.rechunk()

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
