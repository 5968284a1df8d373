"""The `[stopping]` section."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from monitor.errors import BadArgument
from monitor.notation.fields import Count, Number, Scalar, Section
from monitor.notation.values import fold
from monitor.stats.arrays import require
from monitor.stats.categories import CATEGORIES
from monitor.stats.priors import parse_number

UPPER = 4
MIN_N_PER_GROUP = 20


class Stopping(Section):
    upper: Scalar = UPPER
    lower: Scalar | None = None
    min_n: Count | None = None
    min_per_group: Count | None = None
    max_n: Count | None = None
    every: Any = "batch"
    width: Annotated[Number, Field(gt=0)] | None = None
    require: Literal["all", "agree"] = "all"

    @property
    def upper_bound(self) -> float | None:
        return _threshold("upper", self.upper, 1)

    @property
    def lower_bound(self) -> float | None:
        if self.lower is not None:
            return _threshold("lower", self.lower, -1)
        return self.upper_bound and 1 / self.upper_bound

    @property
    def log_bounds(self) -> tuple[float, float]:
        lower, upper = self.lower_bound, self.upper_bound
        return math.log(lower) if lower else -math.inf, math.log(upper) if upper else math.inf

    @property
    def last_n(self) -> int | None:
        listed = self.every[-1] if isinstance(self.every, list) else None
        return min(filter(None, (listed, self.max_n)), default=None)

    def least_n(self, groups: int) -> int:
        return self.min_n or MIN_N_PER_GROUP * groups

    def least_per_group(self, groups: int) -> int:
        return self.min_per_group or math.ceil(self.least_n(groups) / groups / 2)

    @field_validator("every")
    @classmethod
    def _schedule(cls, every: Any) -> Any:
        steps = every if isinstance(every, list) else [every]
        if every != "batch" and not (steps and all(type(n) is int and 1 <= n <= 10**9 for n in steps)):
            raise ValueError('must be "batch", a step such as 10, or a list of sample sizes.')
        if any(earlier >= later for earlier, later in pairwise(steps)):
            raise ValueError("the sample sizes must rise.")
        return every

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        require("upper", self.upper_bound is None or self.upper_bound > 1, "must be above 1.")
        complaint = 'with no upper threshold, say whether to stop for the null: give one such as "1/4", or false.'
        require("lower", self.upper_bound is not None or self.lower is not None, complaint)
        complaint = 'must lie between 0 and 1: it is a Bayes factor for the alternative, such as "1/4".'
        require("lower", self.lower_bound is None or 0 < self.lower_bound < 1, complaint)
        return self


def _threshold(name: str, given: Any, power: int) -> float | None:
    if given is False:
        return None
    if (least := CATEGORIES.get(fold(str(given)).replace("-", " "))) is not None:
        return float(least**power)
    try:
        return parse_number(str(given))
    except ValueError:
        named = ", ".join(f'"{category}"' for category in list(CATEGORIES)[1:])
        raise BadArgument(name, f'must be a number, a fraction such as "1/4", false, or one of {named}.') from None
