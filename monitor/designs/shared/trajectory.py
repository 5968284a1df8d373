"""What a design gives the analysis: its Bayes factor after each observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.posterior import Posterior

Kept = dict[str, Any]
"""What a design keeps between batches, as JSON. It is empty before the first observation."""


class Gap(IntEnum):
    """Why a point has no Bayes factor. A design can add reasons, in an `IntEnum` of its own that starts at 100."""

    NONE = 0
    TOO_FEW = 1
    GROUP_TOO_SMALL = 2
    NO_VARIANCE = 3
    PERFECT = 4
    COLLINEAR = 5
    TOO_MANY_LEVELS = 6
    UNSUITABLE = 7
    NO_SPREAD = 8


GapReasons = Mapping[Any, str]
"""The words for each gap. The keys are members of an `IntEnum`, so a plain number finds them too."""

GAP_REASONS: GapReasons = {
    Gap.TOO_FEW: "too few values",
    Gap.GROUP_TOO_SMALL: "a group has too few values",
    Gap.NO_VARIANCE: "the values do not vary",
    Gap.PERFECT: "the values fit perfectly",
    Gap.COLLINEAR: "the predictor does not vary, or repeats the covariates",
    Gap.TOO_MANY_LEVELS: "the factors have too many levels",
    Gap.UNSUITABLE: "the values do not suit the test",
    Gap.NO_SPREAD: (
        "so many scores are equal that their MAD or interquartile range is 0, and outliers cannot be judged by it"
        " (a rule in SDs can be applied)"
    ),
}


def first_gap(*cases: tuple[Bools, int]) -> Ints:
    """For each point, the first of these gaps that applies there, or `Gap.NONE`."""
    gap = np.zeros((), np.int64)
    for applies, reason in reversed(cases):
        gap = np.where(applies, int(reason), gap)
    return gap


@dataclass
class Point:
    """The evidence after one observation."""

    n: int = 0
    log_bf10: float | None = None
    reason: str | None = GAP_REASONS[Gap.TOO_FEW]
    """Why there is no Bayes factor."""
    interval: list[float] | None = None
    """The posterior's lower end, median and upper end."""
    summary: dict[str, float | None] | None = None
    curves: dict[str, list[Any]] | None = None
    """The parts of the summary that are no single numbers. They are neither shown nor recorded."""
    sign: int = 0
    """Whether the data point above the null (1) or below it (-1); 0 where the test has no such sides."""
    fits_neither: bool = False
    """Whether the data are far from what both hypotheses predict."""
    log_bf10_unequal_variances: float | None = None
    """Given where the test supposes equal variances, and the data cast doubt on that."""
    outliers: list[int] | None = None
    """How many of each group were left out, if the hypothesis has a rule for that. They are not in `n`."""
    cautions: list[str] = field(default_factory=list)
    """Sentences that must follow this Bayes factor wherever it is given, such as that its fit is singular."""
    chances: dict[str, float] = field(default_factory=dict)
    """The probabilities that the stopping rule watches, if it watches any."""

    @property
    def count(self) -> int:
        """The n before outliers are left out. It places the looks, and tells nothing of the values."""
        return self.n + sum(self.outliers or ())


@dataclass(frozen=True)
class Trajectory:
    """From `follow`, point 0 is where the hypothesis stood before, and point i follows the i-th new observation.

    From a `Refitter`, there is a point for each fit.
    """

    n: Ints
    log_bf10: Floats
    """NaN where there is a gap."""
    gap: Ints
    reasons: GapReasons
    kept: Kept
    """As it is after the last point."""
    outliers: Sequence[list[int]] | None = field(default=None, kw_only=True)
    """As [point, group], if the hypothesis leaves any out."""

    @classmethod
    def of(cls, n: Ints, log_bf10: Floats, kept: Kept) -> Self:
        """Bayes factors alone. There is a gap before the first observation, and where one is NaN."""
        gap = first_gap((n < 1, Gap.TOO_FEW), (~np.isfinite(log_bf10), Gap.UNSUITABLE))
        return cls(n, np.where(gap, np.nan, log_bf10), gap, GAP_REASONS, kept)

    def posterior(self, points: Ints, credible_level: float) -> Posterior | None:
        """At points that have no gap. None if the design has no posterior."""
        return None

    def intervals(self, points: Ints, credible_level: float) -> Floats:
        """The posterior's [lower end, median or upper end, point]. NaN where there is no posterior."""
        intervals = np.full((3, len(points)), np.nan)
        defined = self.gap[points] == Gap.NONE
        posterior = self.posterior(points[defined], credible_level) if defined.any() else None
        if posterior:
            intervals[:, defined] = posterior.interval
        return intervals

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        """`interval` is this point's, from `intervals`."""
        n = int(self.n[at])
        outliers = self.outliers[at] if self.outliers else None
        if self.gap[at]:
            return Point(n, reason=self.reasons[self.gap[at]], outliers=outliers)
        ends = np.array(interval, float)
        known_ends = None if np.isnan(ends).any() else ends.tolist()
        return Point(n, float(self.log_bf10[at]), None, known_ends, outliers=outliers)
