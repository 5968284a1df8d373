"""Decimal commas and thousands marks.

Each column of each file is read by the mark that its own numbers show, or else by the one that the file's other
columns show. A number that can still be read in two ways is a doubt.
"""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.intake.read.parts import Part
from monitor.intake.read.typed_cells import POINT_OR_THOUSANDS
from monitor.intake.read.wanted import Wanted
from monitor.notation.faults import Fault
from monitor.stats.arrays import Bools

Integers = NDArray[np.integer]
SPACERS = "'’ \u00a0\u202f"
MOST_BOXES = 30
"""Up to which number "2,12" may be two ticked boxes."""


class Shape(IntEnum):
    """What a cell's own text says of its marks."""

    OTHER = 0
    HUNDREDS = 1  # 987
    WHOLE = 2  # 12 and 1 250
    POINT_OR_THOUSANDS = 3  # 1.250
    COMMA_OR_THOUSANDS = 4  # 1,250
    REGROUPED = 5  # 1.234.567
    BOXES = 6  # 1,2
    POINT = 7  # 1.25
    COMMA = 8  # 1,75
    POINT_WITH_THOUSANDS = 9  # 1,250.5
    COMMA_WITH_THOUSANDS = 10  # 1.250,5
    MORE_BOXES = 11  # 1,2,4


def _number(groups: str, fraction: str) -> str:
    return rf"[+−-]?(?:\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+){fraction}(?:[eE][+-]?\d+)?"


# The first that matches is a cell's shape.
_PATTERNS = {
    Shape.HUNDREDS: r"-?[1-9]\d\d",
    Shape.WHOLE: _number(SPACERS, ""),
    Shape.POINT_OR_THOUSANDS: POINT_OR_THOUSANDS,
    Shape.COMMA_OR_THOUSANDS: r"[+−-]?[1-9]\d{0,2},\d{3}",
    Shape.REGROUPED: r"[+−-]?[1-9]\d{0,2}(?:\.\d{3}){2,}",
    Shape.BOXES: r"[1-9]?\d,[1-9]?\d",
    Shape.POINT: _number(SPACERS, r"\.\d+"),
    Shape.COMMA: _number(SPACERS, r",\d+"),
    Shape.POINT_WITH_THOUSANDS: _number("," + SPACERS, r"(?:\.\d+)?"),
    Shape.COMMA_WITH_THOUSANDS: _number("." + SPACERS, r",\d+"),
    Shape.MORE_BOXES: r"\d\d?(?:,\d\d?){2,}",
}
_SHOWING = {
    ".": (Shape.POINT, Shape.POINT_WITH_THOUSANDS),
    ",": (Shape.COMMA, Shape.COMMA_WITH_THOUSANDS, Shape.BOXES),
}

Doubt = tuple[str, str]
"""A complaint and its remedy."""
Reading = str | Doubt
"""The decimal mark with which to read a cell, or "" to leave it as it is, or why it cannot be read."""

_SETTLE = 'Set decimal = "," or decimal = "." under [data].'
_ONE_WAY = "Write all numbers one way, and check `decimal` under [data]."
_THOUSANDS = "{value} could be a decimal or a number in the thousands.", _SETTLE
_OTHER_MARK = {
    ".": ("{value} has a decimal point, but the others have a comma.", _ONE_WAY),
    ",": ("{value} has a decimal comma, but the others have a point.", _ONE_WAY),
}
_BOXES = (
    "{value} could be two ticked boxes or a decimal.",
    'If it is a decimal, set decimal = "," under [data]. If not, export a column for each box.',
)
_REGROUPED = (
    "{value} looks like a decimal whose digits Excel has regrouped in thousands.",
    'Send the file as it was before Excel saved it. If these are millions, set decimal = "," under [data].',
)


@dataclass
class _File:
    """What one file's numbers show."""

    part: Part
    stated: str | None
    shapes: dict[str, Counter[Shape]]
    """For each column of numbers."""

    def readings(self, name: str) -> dict[Shape, Reading]:
        if name not in self.shapes:
            return self._of_labels()
        own = self.shapes[name]
        mark = self._mark(own)
        other = "," if mark == "." else "."
        readings: dict[Shape, Reading] = {Shape.WHOLE: "."}
        readings |= dict.fromkeys(_SHOWING[mark], mark)
        readings |= dict.fromkeys(_SHOWING[other], _OTHER_MARK[other])
        readings |= self._of_thousands(own, mark)
        if own[Shape.BOXES] and self._may_be_boxes(name):
            readings[Shape.BOXES] = _BOXES
        if self.part.separator is None:
            readings[Shape.POINT] = "."  # in a workbook, a number that was typed with a comma stands among true ones
        return readings

    def _of_labels(self) -> dict[Shape, Reading]:
        """In a column that need not hold numbers, only a decimal comma is rewritten."""
        if (self.stated or self._shown_by_file()) != ",":
            return {}
        readings: dict[Shape, Reading] = dict.fromkeys((Shape.COMMA, Shape.COMMA_OR_THOUSANDS), ",")
        if not self.part.is_survey:
            readings[Shape.BOXES] = ","
        return readings

    def _mark(self, own: Counter[Shape]) -> str:
        shown = self._shown(own)
        # A column with only points can mean nothing else, whatever the setting.
        if shown == "." and not self._count(own, ","):
            return "."
        return self.stated or shown or self._shown_by_file() or "."

    def _of_thousands(self, own: Counter[Shape], mark: str) -> dict[Shape, Reading]:
        """Decide on the numbers in which a mark is followed by three digits."""
        everything = sum(self.shapes.values(), Counter[Shape]())
        if mark == ",":
            grouped = bool(self.stated or everything[Shape.COMMA_WITH_THOUSANDS])
            spoilt = own[Shape.POINT] or not (grouped or self._count(own, ","))
            return {
                Shape.COMMA_OR_THOUSANDS: ",",
                Shape.POINT_OR_THOUSANDS: "," if grouped or (own[Shape.REGROUPED] and not spoilt) else _THOUSANDS,
                Shape.REGROUPED: _REGROUPED if spoilt else ",",
            }
        grouped = self.stated == "." or bool(everything[Shape.POINT_WITH_THOUSANDS])
        # In a file from a German Excel, 987 beside 1.250 most likely means 1250.
        is_german = self.part.separator == ";" and not self._count(everything, ".") and own[Shape.HUNDREDS]
        has_both = self._count(everything, ".") and self._count(everything, ",") and not self._count(own, ".")
        return {
            Shape.COMMA_OR_THOUSANDS: "." if grouped else _THOUSANDS,
            Shape.POINT_OR_THOUSANDS: _THOUSANDS if (is_german or has_both) and not self.stated else ".",
            Shape.REGROUPED: _REGROUPED,
        }

    def _may_be_boxes(self, name: str) -> bool:
        """Survey tools write the boxes that were ticked as 1,2. A decimal such as 0,5 shows that these are not."""
        own = self.shapes[name]
        if self.stated == "," or self.part.is_typed:
            return False
        if own[Shape.MORE_BOXES]:
            return True
        witnesses = [own] if self.part.is_survey else self.shapes.values()
        has_decimals = any(shapes[Shape.COMMA] or shapes[Shape.COMMA_WITH_THOUSANDS] for shapes in witnesses)
        has_points = any(self._count(shapes, ".") for shapes in self.shapes.values())
        # Semicolons between the cells are themselves a sign of decimal commas.
        return not has_decimals and (self.part.is_survey or has_points or self.part.separator != ";")

    def _shown_by_file(self) -> str | None:
        marks = {self._shown(shapes) for shapes in self.shapes.values()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _shown(self, shapes: Counter[Shape]) -> str | None:
        """Give the mark that most of these numbers show, if any shows one."""
        points = self._count(shapes, ".")
        commas = self._count(shapes, ",")
        if commas > points:
            return ","
        return "." if points else None

    def _count(self, shapes: Counter[Shape], mark: str) -> int:
        if mark == "." and self.part.separator is None:
            return shapes[Shape.POINT_WITH_THOUSANDS]  # a true number says nothing of how text is written
        return sum(shapes[shape] for shape in _SHOWING[mark])


def settle(columns: dict[str, pl.Series], parts: list[Part], wanted: Wanted) -> dict[int, list[Fault]]:
    """Rewrite the numbers of stacked files with a decimal point and no other mark. Returns the doubts by row."""
    names = [name for name in columns if may_hold_numbers(name, wanted)]
    file_of_row = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.rows) for part in parts])

    # 1. Count the shapes in each column of each file.
    shapes = {name: _shapes(columns[name], parts, file_of_row, name, wanted) for name in names}
    files = [_File(part, wanted.settings.decimal, {}) for part in parts]
    for name in filter(lambda name: _holds_numbers(name, wanted), names):
        counts = np.bincount(file_of_row * len(Shape) + shapes[name], minlength=len(parts) * len(Shape))
        for file, own in zip(files, counts.reshape(len(parts), -1).tolist(), strict=True):
            file.shapes[name] = Counter({shape: count for shape, count in zip(Shape, own, strict=True) if count})

    # 2. Decide how each file's cells of each shape are to be read, and read them so.
    doubts: dict[int, list[Fault]] = {}
    for name in names:
        readings: dict[Reading, int] = {"": 0}
        chosen = np.zeros((len(parts), len(Shape)), np.uint8)
        for index, file in enumerate(files):
            for shape, reading in file.readings(name).items():
                chosen[index, shape] = readings.setdefault(reading, len(readings))
        chosen_for_row = chosen[file_of_row, shapes[name]]
        for reading, code in readings.items():
            rows = np.flatnonzero(chosen_for_row == code)
            if reading and len(rows):
                columns[name] = _read(columns[name], rows, reading, name, doubts)
    return doubts


def _read(cells: pl.Series, rows: Integers, reading: Reading, name: str, doubts: dict[int, list[Fault]]) -> pl.Series:
    """Give the column with these rows read by one mark, or made blank and added to the doubts."""
    found = cells.gather(rows)
    if isinstance(reading, str):
        thousands = "," if reading == "." else "."
        changes = dict.fromkeys([*SPACERS, thousands], "") | {"−": "-", reading: "."}
        return cells.clone().scatter(rows, found.str.replace_many(changes))
    faults = {cell: Fault(name, cell, *reading) for cell in found.unique()}
    for row, cell in zip(rows.tolist(), found, strict=True):
        doubts.setdefault(row, []).append(faults[cell])
    return cells.clone().scatter(rows, "")


def _shapes(cells: pl.Series, parts: list[Part], file_of_row: Integers, name: str, wanted: Wanted) -> Integers:
    """Give the shape of each cell."""
    cell = pl.col("cell")
    shape = pl.coalesce(
        *(pl.when(cell.str.contains(f"^{pattern}$")).then(int(shape)) for shape, pattern in _PATTERNS.items()),
        int(Shape.OTHER),
    )
    named = [label for label in wanted.labels(name) if isinstance(label, str)]
    is_no_number = cell.is_in(named) | ~cell.str.contains("[0-9]")
    distinct = cells.unique().to_frame("cell").with_columns(shape=pl.when(is_no_number).then(0).otherwise(shape))
    shapes = cells.replace_strict(distinct["cell"], distinct["shape"], return_dtype=pl.UInt8).to_numpy().copy()

    rows = np.flatnonzero(shapes == Shape.BOXES)
    shapes[rows[~_could_be_boxes(cells, rows, parts, file_of_row)]] = Shape.COMMA

    # Where a format stores 1.125 as a number, there is no doubt about it.
    rows = np.flatnonzero(shapes == Shape.POINT_OR_THOUSANDS)
    rows = rows[np.array([part.separator is None for part in parts])[file_of_row[rows]]]
    found = zip(file_of_row[rows].tolist(), cells.gather(rows), strict=True)
    is_number = np.array([text not in parts[file].doubtful_texts for file, text in found], bool)
    shapes[rows[is_number]] = Shape.POINT
    return shapes


def _could_be_boxes(cells: pl.Series, rows: Integers, parts: list[Part], file_of_row: Integers) -> Bools:
    """Say which of these rows, each with two small numbers, could be ticked boxes. No box is ticked twice."""
    first, second = cells.gather(rows).str.split_exact(",", 1).struct.unnest().cast(pl.Int32).to_numpy().T
    files = file_of_row[rows]

    # Most tools count the boxes from 1 and list them in order. Qualtrics lets its codes be changed.
    is_survey = np.array([part.is_survey for part in parts])[files]
    is_usual = np.where(is_survey, second > 0, (first < second) & (second <= MOST_BOXES)) & (first > 0)

    # Others count from 0, or list them as they were clicked. Then the same codes come before a comma and after it.
    has_codes = np.zeros(len(parts), bool)
    for file in np.unique(files[~is_usual]).tolist():
        start, stop = file_of_row.searchsorted([file, file + 1]).tolist()
        own = slice(*files.searchsorted([file, file + 1]))
        alone = cells[start:stop].cast(pl.Int8, strict=False).drop_nulls().unique()
        has_codes[file] = _are_codes(set(second[own].tolist()), {*first[own].tolist(), *alone})
    return (first != second) & (is_usual | has_codes[files])


def _are_codes(after_a_comma: set[int], elsewhere: set[int]) -> bool:
    are_halves = after_a_comma <= {0, 5}
    return not are_halves and 2 * len(after_a_comma & elsewhere) > len(after_a_comma)


def may_hold_numbers(name: str, wanted: Wanted) -> bool:
    """An id or a time is left as it is, unless it is used as a value too."""
    uses = wanted.uses
    return uses is None or name in uses.stored or name not in (*wanted.ids, *uses.order)


def _holds_numbers(name: str, wanted: Wanted) -> bool:
    has_fraction = any(isinstance(label, float) and not label.is_integer() for label in wanted.labels(name))
    return name in wanted.numeric or has_fraction
