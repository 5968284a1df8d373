"""When the looks are: the keys of `[stopping]` that say so, and the looks that follow from them."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import field_validator

from monitor.notation.fields import Count, Section, Shown
from monitor.stats.arrays import Bools, Floats, Ints

MIN_N_PER_GROUP = 20

_MIN_N = Shown("First look, at a total n of", "number", f"The default is {MIN_N_PER_GROUP} for each group.")
_EVERY = Shown(
    "Look", "counts", "After each batch by default; or give a step such as 10, or a list of n such as 50, 100, 1000."
)


class Schedule(Section):
    min_n: Annotated[Count | None, _MIN_N] = None
    min_per_group: Annotated[Count | None, Shown("Fewest in each group at a look", "number", advanced=True)] = None
    max_n: Annotated[Count | None, Shown("Last look, at a total n of", "number")] = None
    every: Annotated[Any, _EVERY] = "batch"

    @property
    def last_n(self) -> int | None:
        """The n of the last look: `max_n` or the end of the list in `every`, whichever comes first."""
        if not isinstance(self.every, list):
            return self.max_n
        return min(self.every[-1], self.max_n or self.every[-1])

    def least_n(self, groups: int) -> int:
        return self.min_n or MIN_N_PER_GROUP * groups

    def least_per_group(self, groups: int) -> int:
        return self.min_per_group or self._half_a_share(groups)

    def has_enough(self, groups: int, n: Ints, smallest_group: Floats) -> Bools:
        """Say at which looks a hypothesis with this many groups has the observations that a verdict needs."""
        enough = n >= self.least_n(groups)
        if groups == 1:
            return enough
        return enough & (smallest_group >= self.least_per_group(groups))

    def minimums_at_default(self, group_counts: Collection[int]) -> list[str]:
        """Name the keys that say what the default would, for hypotheses with these numbers of groups."""
        keys = []
        if all(self.least_n(groups) == MIN_N_PER_GROUP * groups for groups in group_counts):
            keys.append("min_n")
        if all(self.least_per_group(groups) == self._half_a_share(groups) for groups in group_counts if groups > 1):
            keys.append("min_per_group")
        return keys

    def _half_a_share(self, groups: int) -> int:
        return math.ceil(self.least_n(groups) / groups / 2)

    @field_validator("every")
    @classmethod
    def _is_a_schedule(cls, every: Any) -> Any:
        if every == "batch":
            return every
        sizes = every if isinstance(every, list) else [every]
        if not sizes or not all(type(n) is int and 1 <= n <= 10**9 for n in sizes):
            raise ValueError('must be "batch", a step such as 10, or a list of sample sizes.')
        if any(earlier >= later for earlier, later in pairwise(sizes)):
            raise ValueError("the sample sizes must rise.")
        return every


class Looks:
    """The looks of one protocol. Every n here is that of its lead hypothesis, which has `groups` groups."""

    def __init__(self, schedule: Schedule, groups: int) -> None:
        self.first_n = schedule.least_n(groups)
        self.last_n = schedule.last_n
        self.every = schedule.every
        self.after_each_batch: bool = schedule.every == "batch"

    def count_by(self, n: Ints) -> Ints:
        """Count the looks that are fixed in advance and fall at or before each n."""
        before_last = np.minimum(n, self.last_n - 1) if self.last_n else n
        if self.after_each_batch:
            count = np.zeros_like(n)
        elif isinstance(self.every, list):
            listed = [size for size in self.every if size >= self.first_n]
            count = np.searchsorted(listed, before_last, side="right")
        else:
            count = np.maximum((before_last - self.first_n) // self.every + 1, 0)
        return count + self.is_last(n)

    def index_at(self, n: Ints) -> Ints:
        """Number the latest scheduled look at each n, from 0."""
        return np.maximum(self.count_by(n) - 1, 0)

    def is_last(self, n: Ints) -> Bools:
        return n >= (self.last_n or np.inf)
