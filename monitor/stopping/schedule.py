"""When the looks are: the keys of `[stopping]` that say so, and the looks that follow from them."""

import math
from collections.abc import Collection
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, field_validator

from monitor.notation.fields import Count, Section, Shown
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stopping.criterion import LAST_LOOK

MIN_N_PER_GROUP = 20
DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12}
"""The periods by which looks can follow the calendar."""
_YEARS = range(2000, 2200)

_MIN_N = Shown("First look, at a total n of", "number", f"The default is {MIN_N_PER_GROUP} for each group.")
_EVERY = Shown(
    "Look",
    "counts",
    "After each batch by default. Or give a step such as 10, a list of n such as 50, 100, 1000, or day, week or month.",
)
_COUNT = Shown(
    "Those numbers count",
    "choice",
    choices={
        "": "The observations of the first deciding hypothesis",
        "study": "Everyone who is included in the study",
        "events": "The events of the first deciding hypothesis",
    },
    advanced=True,
)


def _as_date(given: Any) -> Any:
    """TOML has dates of its own. JSON and the form give them as text."""
    try:
        day = date.fromisoformat(str(given))
    except ValueError:
        raise ValueError("must be a date such as 2027-06-01.") from None
    if day.year not in _YEARS:
        raise ValueError(f"its year must be from {_YEARS[0]} to {_YEARS[-1]}.")
    return day


Date = Annotated[date, BeforeValidator(_as_date)]


class Schedule(Section):
    min_n: Annotated[Count | None, _MIN_N] = None
    min_per_group: Annotated[Count | None, Shown("Fewest in each group at a look", "number", advanced=True)] = None
    max_n: Annotated[Count | None, Shown("Last look, at a total n of", "number")] = None
    every: Annotated[Any, _EVERY] = "batch"
    count: Annotated[Literal["study", "events"] | None, _COUNT] = None
    until: Annotated[Date | None, Shown("Last look, at the end of", "text", "Such as 2027-06-01.", advanced=True)] = (
        None
    )

    @property
    def period(self) -> str | None:
        """That of the looks, if they follow the calendar."""
        return self.every if isinstance(self.every, str) and self.every in DAYS_IN else None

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

    def minimums_at_default(self, group_counts: Collection[int]) -> list[str]:
        """Name the keys that say what the default would, for hypotheses with these numbers of groups."""
        keys = []
        if all(self.least_n(groups) == MIN_N_PER_GROUP * groups for groups in group_counts):
            keys.append("min_n")
        grouped = [groups for groups in group_counts if groups > 1 or self.count]
        if all(self.least_per_group(groups) == self._half_a_share(groups) for groups in grouped):
            keys.append("min_per_group")
        return keys

    def _half_a_share(self, groups: int) -> int:
        half = math.ceil(self.least_n(groups) / groups / 2)
        # Where the rule counts something else, a hypothesis may rightly have far fewer observations than `min_n`.
        return min(half, MIN_N_PER_GROUP // 2) if self.count else half

    @field_validator("every")
    @classmethod
    def _is_a_schedule(cls, every: Any) -> Any:
        if every in ("batch", *DAYS_IN):
            return every
        sizes = every if isinstance(every, list) else [every]
        if not sizes or not all(type(n) is int and 1 <= n <= 10**9 for n in sizes):
            raise ValueError('must be "batch", "day", "week", "month", a step such as 10, or a list of sample sizes.')
        if any(earlier >= later for earlier, later in pairwise(sizes)):
            raise ValueError("the sample sizes must rise.")
        return every


class Looks:
    """The looks of one protocol. Every n here is of what its rule counts. Its lead hypothesis has `groups` groups."""

    def __init__(self, schedule: Schedule, groups: int) -> None:
        self.first_n = schedule.least_n(groups)
        self.last_n = schedule.last_n
        self.every = schedule.every
        self.after_each_batch: bool = schedule.every == "batch"
        self._schedule = schedule

    def have_enough(self, counted: Ints, group_sizes: Floats) -> Bools:
        """Say at which looks a hypothesis has the observations that a verdict needs, given its n by [group, look]."""
        groups = len(group_sizes)
        smallest_is_enough = group_sizes.min(axis=0) >= self._schedule.least_per_group(groups)
        if self._schedule.count:
            return (counted >= self.first_n) & smallest_is_enough
        enough = group_sizes.sum(axis=0) >= self._schedule.least_n(groups)
        return enough & smallest_is_enough if groups > 1 else enough

    def count_by(self, n: Ints) -> Ints:
        """Count the looks that are fixed in advance and fall at or before each n."""
        before_last = np.minimum(n, self.last_n - 1) if self.last_n else n
        if isinstance(self.every, str):
            count = np.zeros_like(n)
        elif isinstance(self.every, list):
            listed = [size for size in self.every if size >= self.first_n]
            count = np.searchsorted(listed, before_last, side="right")
        else:
            count = np.maximum((before_last - self.first_n) // self.every + 1, 0)
        return count + self.is_last(n)

    def index_at(self, n: Ints, is_last: Bools) -> Ints:
        """Give the position of each of these looks in the list of looks, if there is one, or else 0."""
        listed = self.every if isinstance(self.every, list) else []
        return np.where(is_last, LAST_LOOK, np.maximum(np.searchsorted(listed, n, side="right") - 1, 0))

    def is_last(self, n: Ints) -> Bools:
        return n >= (self.last_n or np.inf)
