"""One file's share of a batch, as a format's reader gives it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.typed_cells import column_of, doubtful_texts, text_of
from monitor.intake.read.wanted import Wanted


class NoTable(Unreadable):
    """A file that holds no data, such as a log. Beside files that do, it is passed over."""

    def __init__(self, file: str, complaint: str, remedy: str, reason: str) -> None:
        super().__init__(file, complaint, remedy)
        self.reason = reason
        """Completes "Passed over, as ..."."""


class Leftover(NoTable):
    """A file that lab software leaves in a data folder in the ordinary way, such as an empty one. It is no fault."""


@dataclass
class Part:
    file: str
    header: list[str]
    """If no row names a wanted column, this is the first row."""
    columns: dict[str, pl.Series]
    """The wanted ones by folded name, as text that has not been cleaned."""
    rows: Sequence[int]
    """The number by which a spreadsheet would show each row."""
    separator: str | None = None
    """None for a format that stores numbers as numbers."""
    doubtful_texts: set[str] = field(default_factory=set)
    """In such a format, the cells like "1.250" that it stores as text."""
    is_typed: bool = False
    """Whether someone typed it in, and so meant 2,5 as a number."""
    is_survey: bool = False
    """Whether it is from Qualtrics, which writes ticked boxes as 1,2."""
    unfinished: str = ""
    """The column in which the file ends with no line ending."""
    totals: list[int] = field(default_factory=list)
    """Indexes of the rows whose first cell says that they sum up the others."""
    notes: list[str] = field(default_factory=list)

    def add_column(self, name: str, cells: Sequence[Any]) -> None:
        """Add cells of any type."""
        self.columns[name] = column_of(cells)
        self.doubtful_texts |= doubtful_texts(cells)


def from_columns(file: str, columns: Iterable[tuple[Any, Sequence[Any]]], wanted: Wanted) -> Part:
    """Read a table that is in Python already, as pairs of a name and its cells."""
    pairs = list(columns)
    header = [text_of(name) for name, _ in pairs]
    lengths = {len(cells) for _, cells in pairs}
    if len(lengths) > 1:
        raise Unreadable(file, "its columns differ in length.", "Give each column one value for every row.")
    count = max(lengths, default=0)
    places = places_of(file, header, wanted)
    limit_rows(file, count, len(places))

    part = Part(file, header, {}, range(1, count + 1))
    for name, place in places.items():
        part.add_column(name, pairs[place][1])
    return part


def places_of(file: str, header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """Find where in a header each wanted column is."""
    limits.enforce(len(header), limits.COLUMNS, "columns", file)
    places: dict[str, int] = {}
    for place, heading in enumerate(header):
        name = wanted.name_of(heading)
        if name in places and wanted.uses:
            remedy = "Rename one, or list a name for every column in `columns` under [data], with `label_rows = 1`."
            raise Unreadable(file, f"two columns are called {quoted(heading.strip())}.", remedy)
        if wanted.takes(name):
            places.setdefault(name, place)
    return places


def most_rows(columns: int) -> int:
    """Give the limit on a file's rows, when this many of its columns are in use."""
    return min(limits.ROWS, limits.CELLS // max(columns, 1))


def limit_rows(file: str, rows: int, columns: int) -> None:
    limits.enforce(rows, most_rows(columns), "rows", file)


def limit_lines(file: str, lines: int) -> None:
    """Blank lines do not count as rows, but there must be an end to them too."""
    if lines > 2 * limits.ROWS:
        limits.enforce(lines, limits.ROWS, "rows", file)
