"""What reading a batch gives: its files, stacked into tables of text."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from monitor.notation.faults import Fault
from monitor.stats.arrays import Floats

if TYPE_CHECKING:
    import polars as pl


@dataclass
class File:
    name: str
    position: int
    """Its order among the batch's files."""
    rows: Sequence[int]
    """The number by which a spreadsheet shows each of its data rows."""
    header: list[str]
    unfinished: str = ""
    """The column in which the file ends with no line ending."""
    contents: Callable[[], bytes] = field(default=bytes, repr=False, compare=False)
    """Gives its bytes, which for the members of a zip are not kept in memory."""

    @cached_property
    def sha256(self) -> str:
        """The hash of the file's bytes, or "" for data that came in no file."""
        data = self.contents()
        return hashlib.sha256(data).hexdigest() if data else ""


@dataclass
class Table:
    """The files of a batch that have the same wanted columns, one under another."""

    files: list[File]
    columns: dict[str, "pl.Series"]
    """By folded name. Cells are stripped text and never null, and numbers have a decimal point."""
    numbers: dict[str, Floats] = field(default_factory=dict)
    """For the columns in which they have been read already: each cell that is plainly a number, or else NaN."""
    totals: list[int] = field(default_factory=list)
    """Indexes of the rows that sum up the others."""
    doubts: dict[int, list[Fault]] = field(default_factory=dict)
    """By row index, the numbers that can be read in two ways. Their cells are empty."""
