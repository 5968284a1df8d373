"""A hypothesis's `outliers`: which of one group's scores lie too far from the rest."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from monitor.notation.fields import Number, Section
from monitor.stats.arrays import Bools, Floats

_MAD_TO_SD = 1.4826  # 1 / qnorm(3/4), which makes the MAD of normal scores estimate their SD
_ROUNDING = 4e-15  # of the numbers behind a score: a few steps of floating-point arithmetic

Multiple = Annotated[Number, Field(gt=0, le=1000)]


class NoSpread(Exception):
    """The MAD or the interquartile range is 0, so the rule would leave out everyone who is off the median."""


class _Fences(NamedTuple):
    """A score is an outlier if it lies more than `multiple` spreads below `low` or above `high`."""

    low: float
    high: float
    spread: float
    multiple: float


class OutlierRule(Section):
    sd: Multiple | None = None
    mad: Multiple | None = None
    iqr: Multiple | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_one_rule(cls, given: Any) -> Any:
        if not isinstance(given, dict) or sum(value is not None for value in given.values()) != 1:
            raise ValueError("give one rule, such as sd = 2.5, mad = 3 or iqr = 1.5.")
        return given

    def in_words(self) -> str:
        """Return the words that follow "lay"."""
        if self.sd:
            return f"more than {self.sd:g} SD from the mean"
        if self.mad:
            return f"more than {self.mad:g} MAD (the median absolute deviation, times {_MAD_TO_SD}) from the median"
        return f"more than {self.iqr:g} times the interquartile range beyond the nearer quartile"

    def outliers(self, scores: Floats, magnitudes: Floats) -> Bools:
        """Judge one group's scores. `magnitudes` are the sizes of the numbers behind each, which set its rounding."""
        if len(scores) < 2:
            return np.zeros(len(scores), bool)
        low, high, spread, multiple = self._fences(scores)
        excess = np.maximum(low - scores, scores - high) - multiple * spread

        # A score on a fence stays in, on whichever side its last bit falls. Only the scores that stay set the
        # allowance, since one wild value would make it wide enough to hide other outliers.
        rounding = _ROUNDING * magnitudes[excess <= 0].max(initial=0)
        is_outlier = excess > rounding * (1 + multiple)
        if spread <= rounding and is_outlier.any():
            raise NoSpread
        return is_outlier

    def _fences(self, scores: Floats) -> _Fences:
        if self.sd:
            mean = float(scores.mean())
            return _Fences(mean, mean, float(scores.std(ddof=1)), self.sd)
        if self.mad:
            median = float(np.median(scores))
            return _Fences(median, median, _MAD_TO_SD * float(np.median(np.abs(scores - median))), self.mad)
        assert self.iqr
        first, third = np.quantile(scores, [0.25, 0.75], method="linear")  # R's type 7
        return _Fences(first, third, third - first, self.iqr)
