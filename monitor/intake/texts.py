"""Columns of text. Polars holds them, and is imported only when there are data to work on."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    from polars import Series


class SharedColumn:
    """A column that holds the rows of many sessions."""

    def __init__(self, series: "Series") -> None:
        self.series = series

    @cached_property
    def cells(self) -> list[str]:
        return self.series.to_list()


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


def joined(parts: Iterable[Sequence[str]]) -> "Series":
    """Put the parts one under another."""
    import polars as pl

    series = []
    for column, run in groupby(parts, lambda part: part.column if type(part) is Stretch else None):
        if column is None:
            series.append(series_of(list(chain.from_iterable(run))))
        else:
            series += [column.series.slice(start, stop - start) for start, stop in _spans(run)]
    return series[0] if len(series) == 1 else pl.concat(series or [series_of([])], rechunk=True)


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
    """Read each cell that is plainly a number. The others give NaN."""
    import polars as pl

    return texts.cast(pl.Float64, strict=False).to_numpy(writable=True)


def coded(texts: "Series") -> tuple[Ints, list[str]]:
    """Give each cell's index among the distinct texts, and those texts in the order in which they first come."""
    import polars as pl

    # An id's rows mostly come together, so only the first of each run of equal cells is looked up.
    begins = np.ones(len(texts), bool)
    begins[1:] = (texts.slice(1) != texts.slice(0, max(len(texts) - 1, 0))).to_numpy()
    starts = np.flatnonzero(begins)
    firsts = taken(texts, starts)
    distinct = firsts.unique(maintain_order=True) if len(firsts) > 1 else firsts
    if len(distinct) == len(firsts):
        codes = np.arange(len(firsts))
    else:
        codes = firsts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    return np.repeat(codes, np.diff(starts, append=len(texts))), distinct.to_list()


def taken(texts: "Series", rows: Ints) -> "Series":
    """Give the cells of these rows. Rows that follow one another need no copy."""
    is_a_stretch = len(rows) and rows[0] >= 0 and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return texts.slice(int(rows[0]), len(rows)) if is_a_stretch else texts[rows]
