"""A running design in which each observation has a score, so that it can leave out outliers.

Who is an outlier depends on everyone else, and so changes as the data arrive. With `outliers` the moments therefore
cannot be kept running: they are worked out afresh at each look, and go through the same model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from monitor.designs.shared.moments import Moments
from monitor.designs.shared.outlier_rule import NoSpread, OutlierRule
from monitor.designs.shared.refitting import Refitter
from monitor.designs.shared.running import Part, Running, RunningDesign, SummaryTrajectory
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Gap, Trajectory
from monitor.notation.fields import Shown
from monitor.stats.arrays import Bools

_OUTLIERS = Shown(
    "Leave out outliers",
    "shares",
    "Write sd = 2.5, mad = 3 or iqr = 1.5. They are judged afresh at each look. This raises the rate of false stops,"
    " and no error rates can be given.",
    advanced=True,
)


class Scored(RunningDesign):
    outliers: Annotated[OutlierRule | None, _OUTLIERS] = None

    @property
    def score_count(self) -> int:
        """How many of the model's variables, from the first, are judged. An outlier on any of them is left out."""
        return 1

    @property
    def score_in_words(self) -> str:
        """To follow "a participant whose"."""
        return self.numbers[0]

    @property
    def leaves_out_outliers(self) -> bool:
        return self.outliers is not None

    @property
    def refitter(self) -> "type[_WithoutOutliers] | None":
        return _WithoutOutliers if self.outliers else None

    def outliers_in(self, sample: Sample) -> Bools:
        if not self.outliers:
            return super().outliers_in(sample)
        return _WithoutOutliers(self, sample).judge(len(sample))[0]

    def methods(self, was: str) -> Iterator[str]:
        if self.outliers:
            within = " of their own group" if self.groups else ""
            yield (
                f"At each look, a participant whose {self.score_in_words} lay {self.outliers.in_words()}{within}"
                f" {was} left out as an outlier."
            )
            yield (
                f"That {was} judged afresh on all the data so far, in one pass, and the sample sizes of the stopping"
                " rule include the outliers."
            )
        yield from super().methods(was)


@dataclass(frozen=True)
class _Fit:
    count: int
    part: Part
    outliers: list[int]
    """How many of each group were left out."""


class _WithoutOutliers(Refitter[_Fit]):
    hypothesis: Scored
    looks_at_once = 256

    def __init__(self, hypothesis: Scored, sample: Sample) -> None:
        super().__init__(hypothesis, sample)
        self.variables, self.magnitudes = hypothesis.model.variables(sample, [])
        self.groups = np.array(sample.groups, int)

    def judge(self, count: int) -> tuple[Bools, Gap]:
        """Find the outliers among the first observations. Where the rule cannot be applied there is a gap, and none."""
        rule = self.hypothesis.outliers
        assert rule
        is_outlier = np.zeros(count, bool)
        try:
            for group in range(self.hypothesis.group_count):
                members = np.flatnonzero(self.groups[:count] == group)
                for score in range(self.hypothesis.score_count):
                    is_outlier[members] |= rule.outliers(
                        self.variables[score, members], self.magnitudes[score, members]
                    )
        except NoSpread:
            return np.zeros(count, bool), Gap.NO_SPREAD
        return is_outlier, Gap.NONE

    def fit(self, count: int) -> _Fit:
        is_outlier, gap = self.judge(count)
        part = Part.of(self.hypothesis.model, self._moments(~is_outlier), skip=0)
        if gap:
            part = replace(part, gap=np.array([gap]))
        by_group = np.bincount(self.groups[:count][is_outlier], minlength=self.hypothesis.group_count)
        return _Fit(count, part, by_group.tolist())

    def evidence(self, fits: Sequence[_Fit]) -> Trajectory:
        def moments_at(point: int) -> Running:
            is_outlier, _ = self.judge(fits[point].count)
            return self._moments(~is_outlier)

        trajectory = SummaryTrajectory.of_parts(self.hypothesis, [fit.part for fit in fits], {}, moments_at)
        return replace(trajectory, outliers=[fit.outliers for fit in fits])

    def _moments(self, is_left_in: Bools) -> Running:
        """Return the moments of these observations, as a single point."""
        chosen = np.flatnonzero(is_left_in)
        if not len(chosen):
            nothing = np.zeros((len(self.variables), 1))
            by_group = [Moments.empty(len(nothing))] * self.hypothesis.group_count
            return Running(np.zeros((len(by_group), 1)), by_group, nothing[:, 0], nothing, nothing)
        x = self.variables[:, chosen]
        shift = x[:, :1]
        groups = self.groups[chosen]
        by_group = [Moments.of(x[:, groups == group] - shift) for group in range(self.hypothesis.group_count)]
        return Running(
            counts=np.array([moments.n for moments in by_group]),
            by_group=by_group,
            shift=shift[:, 0],
            magnitude=self.magnitudes[:, chosen].max(axis=1, keepdims=True),
            latest=x[:, -1:],
        )
