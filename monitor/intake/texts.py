"""Columns of text. Polars holds them, and is imported only when there are data to work on."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    from polars import Series

FEW = 1000
"""One call of Polars costs as much as this many cells do in Python."""


class SharedColumn:
    """A column that holds the rows of many sessions."""

    def __init__(self, series: "Series", numbers: Floats | None = None) -> None:
        """`numbers` are its plain numbers, if those have been read already."""
        self.series = series
        self.numbers = numbers

    @cached_property
    def cells(self) -> list[str]:
        return self.series.to_list()

    def part(self, start: int, stop: int) -> "SharedColumn":
        numbers = None if self.numbers is None else self.numbers[start:stop]
        return SharedColumn(self.series.slice(start, stop - start), numbers)

    def at(self, rows: Ints) -> "SharedColumn":
        if span := _span_of(rows):
            return self.part(span.start, span.stop)
        return SharedColumn(taken(self.series, rows), None if self.numbers is None else self.numbers[rows])


class Stretch(Sequence[str]):
    """One session's part of a shared column. It acts as a list, but its cells become Python's only if asked for."""

    __slots__ = ("column", "start", "stop")

    def __init__(self, column: SharedColumn, start: int, stop: int) -> None:
        self.column = column
        self.start = start
        self.stop = stop

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, index: Any) -> Any:
        return self.column.cells[self.start : self.stop][index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.column.cells[self.start : self.stop])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def series_of(cells: Sequence[str]) -> "Series":
    import polars as pl

    return pl.Series(cells, dtype=pl.String)


def joined(parts: Iterable[Sequence[str]]) -> SharedColumn:
    """Put the parts one under another."""
    import polars as pl

    pieces = []
    for column, run in groupby(parts, lambda part: part.column if type(part) is Stretch else None):
        if column is None:
            pieces.append(SharedColumn(series_of(list(chain.from_iterable(run)))))
        else:
            pieces += [column.part(start, stop) for start, stop in _spans(run)]
    if len(pieces) == 1:
        return pieces[0]
    return SharedColumn(pl.concat([piece.series for piece in pieces] or [series_of([])], rechunk=True))


def _spans(stretches: Iterable[Any]) -> list[list[int]]:
    """Give the start and the stop of each unbroken run of stretches."""
    spans: list[list[int]] = []
    for stretch in stretches:
        if spans and spans[-1][1] == stretch.start:
            spans[-1][1] = stretch.stop
        else:
            spans.append([stretch.start, stretch.stop])
    return spans


def numbers_in(texts: "Series") -> Floats:
    """Read each cell that is plainly a number. The others give NaN. The array may be read-only."""
    import polars as pl

    # Whole numbers, such as codes and ratings, are read in a third of the time.
    if len(texts) and texts[0].isdigit():
        whole = texts.cast(pl.Int32, strict=False)
        if not whole.has_nulls():
            return whole.to_numpy().astype(float)
    return texts.cast(pl.Float64, strict=False).to_numpy()


def run_together(texts: "Series") -> bytes:
    import polars as pl

    return "".join(texts.to_list()).encode() if len(texts) < FEW else texts.str.join().cast(pl.Binary).item()


def coded(texts: "Series") -> tuple[Ints, list[str]]:
    """Give each cell's index among the distinct texts, and those texts in the order in which they first come."""
    import polars as pl

    if len(texts) < FEW:
        indexes: dict[str, int] = {}
        return np.array([indexes.setdefault(text, len(indexes)) for text in texts.to_list()], np.int64), list(indexes)

    # An id's rows mostly come together, so only the first of each run of equal cells is looked up.
    lengths, firsts = texts.rle().struct.unnest()
    distinct = firsts.unique(maintain_order=True)
    if len(distinct) == len(firsts):
        codes = np.arange(len(firsts))
    else:
        codes = firsts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    return np.repeat(codes, lengths.to_numpy()), distinct.to_list()


def taken(texts: "Series", rows: Ints) -> "Series":
    """Give the cells of these rows."""
    if span := _span_of(rows):
        return texts if len(span) == len(texts) else texts.slice(span.start, len(span))
    if not len(rows) or (first := int(rows.min())) < 0:
        return texts[rows]
    # A column may be held in many chunks, which Polars would join for each call if it were given them all.
    return texts.slice(first, int(rows.max()) + 1 - first)[rows - first]


def _span_of(rows: Ints) -> range | None:
    """Rows that follow one another can be taken with no copy."""
    span = range(rows[0], rows[-1] + 1) if len(rows) else range(0)
    follow = len(span) == len(rows) and span.start >= 0 and (rows[1:] > rows[:-1]).all()
    return span if follow else None
