"""The observations that a hypothesis analyses, and how they are shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from monitor.notation.values import Value, spelt, value_of
from monitor.stats.arrays import Bools, Floats

Row = tuple[Any, ...]
"""What a hypothesis takes from one observation: its `numbers`, its yes or no as 1 or 0, then its `categories`."""
YES: set[Value] = {1.0, "yes"}  # true equals 1
NO: set[Value] = {0.0, "no"}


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
    unknown: tuple[str, str] = (
        "{value} is neither success nor failure.",
        "Correct it, or name it under `success`, `failure` or `missing`.",
    )
    """The complaint about any other label, and its remedy."""


class Requirement(NamedTuple):
    """What the values in one of a hypothesis's `numbers` must meet. Any other value refuses its batch."""

    column: str
    is_met: Callable[[Floats], Bools]
    complaint: str
    """In which `{value}` stands for the value."""
    remedy: str


class FollowUp(NamedTuple):
    """A time, and whether it ended in an event. Until it does, later files may lengthen it."""

    time: str
    event: str
    time_position: int
    event_position: int
    """Where the two are in a row."""

    def goes_on(self, before: Row, now: Row) -> bool:
        """Say whether a row differs from an earlier one only by follow-up that has grown, or ended in the event."""
        was_open = not before[self.event_position]
        has_not_shrunk = now[self.time_position] >= before[self.time_position]
        return was_open and has_not_shrunk and self.as_in(before, now) == tuple(before)

    def as_in(self, earlier: Row, row: Row) -> Row:
        """Return a row with the follow-up of an earlier one."""
        positions = (self.time_position, self.event_position)
        return tuple(earlier[i] if i in positions else value for i, value in enumerate(row))

    def as_far_as(self, earlier: Row, row: Row) -> Row:
        """Return a row without the follow-up that it has gained since an earlier one. Other changes stay."""
        shortened = self.as_in(earlier, row)
        return shortened if self.goes_on(shortened, row) else row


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
