"""What a design takes of each row, if it analyses an id's rows and not one value for each id."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.designs.shared.sample import Row, Sample
from monitor.notation.values import Value
from monitor.stats.arrays import Ints

Kind = Literal["number", "positive", "count", "binary", "factor", "label"]
OWN_ID = ""
"""It stands for the id in the id's own column, so that no id is among the values that are analysed."""


class RowColumn(NamedTuple):
    name: str
    kind: Kind
    """Any other value is refused. A factor's value is given as the position of its level, and a label as it is."""
    levels: tuple[Value, ...] = ()


@dataclass(frozen=True)
class RowColumns:
    """An observation then holds its id's complete rows, one after another, each with a value for every column."""

    columns: list[RowColumn]
    """The outcome comes first."""
    groupings: list[tuple[str, ...]]
    """The folded names of the columns by which the design knows that rows belong together.

    Trials are not people, so an id may have several rows only if one of these groupings has just that id's rows.
    """

    def entries(self, columns: Sequence[Any], lengths: Ints) -> list[Row]:
        """Cut the columns' values into observations that have so many rows each."""
        table = np.empty((lengths.sum(), len(self.columns)), object)
        for position, values in enumerate(columns):
            table[:, position] = values
        cells = table.ravel().tolist()
        ends = np.cumsum(lengths) * len(self.columns)
        return [tuple(cells[start:stop]) for start, stop in pairwise([0, *ends.tolist()])]

    def table(self, sample: Sample) -> tuple[NDArray[Any], Ints]:
        """Return all the observations' values as [column, row], and how many rows each observation has."""
        values = np.array([value for row in sample.rows for value in row], object)
        lengths = np.array([len(row) for row in sample.rows], np.int64)
        return values.reshape(-1, len(self.columns)).T, lengths // len(self.columns)
