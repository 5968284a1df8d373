"""The observations that a hypothesis analyses, and how they are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from monitor.notation.values import Value, spelt, value_of
from monitor.stats.arrays import Bools, Floats

Row = tuple[Any, ...]
"""What a hypothesis takes from one observation: its `numbers`, its yes or no as 1 or 0, then its `categories`."""


@dataclass(frozen=True)
class Groups:
    """The groups that a hypothesis compares."""

    columns: list[str]
    cells: list[tuple[Any, ...]]
    """As written: each group's level in each of the columns."""

    @classmethod
    def of_levels(cls, column: str, levels: Sequence[Any]) -> "Groups":
        return cls([column], [(level,) for level in levels])

    @cached_property
    def index(self) -> dict[tuple[Value, ...], int]:
        return {tuple(map(value_of, cell)): i for i, cell in enumerate(self.cells)}

    @cached_property
    def names(self) -> list[str]:
        return [", ".join(map(spelt, cell)) for cell in self.cells]


class Outcomes(NamedTuple):
    """A yes-or-no column."""

    column: str
    codes: dict[Value, float]
    """What each label counts as: 1 or 0."""
    stated: set[Value]
    """The labels that the protocol names."""
    has_implied: bool
    """Whether it leaves one side unnamed, so that the usual labels, such as 1 and "yes", count too."""


@dataclass(frozen=True)
class Sample:
    """Some observations, in order of arrival."""

    groups: Sequence[int]
    """The number of each one's group; 0 where there are no groups."""
    rows: Sequence[Row]

    @classmethod
    def of_kept(cls, kept: Mapping[str, Any]) -> "Sample":
        """All the observations so far, from what is kept for a design that reads all the rows."""
        return cls(kept.get("groups", []), list(map(tuple, kept.get("rows", []))))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Sample":
        return Sample(self.groups[part], self.rows[part])

    def where(self, is_chosen: Bools) -> "Sample":
        return Sample(list(compress(self.groups, is_chosen)), list(compress(self.rows, is_chosen)))

    def column(self, position: int) -> Floats:
        """One of the numbers, of every observation."""
        return np.array([row[position] for row in self.rows], float)


@dataclass(frozen=True)
class Scatter:
    """A plot of one variable against another."""

    x_name: str
    y_name: str
    x: Floats
    y: Floats


@dataclass(frozen=True)
class SideBySide:
    """A plot of several sets of values: as boxes, or for a yes or no as shares."""

    name: str
    values: dict[str, Floats]
    binary: bool = False


DataPlot = Scatter | SideBySide
