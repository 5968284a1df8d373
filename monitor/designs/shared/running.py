"""A design that keeps running means and co-moments, and so has a point for each observation at little cost.

Its `Model` says which variables to keep, and how their moments give the summary. The worker and the planner
call the same model: the one with the observations that came, the other with those of many simulated studies.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.designs.shared.effect_trajectory import EffectTrajectory, as_numbers, joined, log_bf10_between_gaps
from monitor.designs.shared.moments import Moments
from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Kept, Point
from monitor.stats.arrays import Floats, Ints
from monitor.stats.summaries import BalancedSample, Summary

if TYPE_CHECKING:
    from monitor.designs.shared.generator import DataGenerator

_NUMBERS_AT_ONCE = 1_000_000  # in the co-moments of one run of observations, so that memory stays flat
_SHORTEST_RUN = 16
_LONGEST_RUN = 65_536
_LONGEST_RUN_WITH_FACTORS = 256  # each observation may bring a new level, and so a new variable
_LEVELS_EXPECTED = 30  # in one such run


@dataclass
class Totals:
    """The moments after the newest observation: all that the next one needs. The first three are by group."""

    counts: list[float] = field(default_factory=list)
    means: list[list[float]] = field(default_factory=list)
    comoments: list[list[list[float]]] = field(default_factory=list)
    shift: list[float] = field(default_factory=list)
    magnitude: list[float] = field(default_factory=list)
    latest: list[float] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Running:
    """Everything known at each point. Means are relative to `shift`, which keeps 1e9 + noise exact."""

    counts: Floats
    """[group, point]"""
    by_group: list[Moments]
    shift: Floats
    magnitude: Floats
    """[variable, point]: the largest number so far that went into the variable, which sets its rounding."""
    latest: Floats
    """[variable, point]: the variables of the newest observation."""

    @property
    def n(self) -> Floats:
        return self.counts.sum(axis=0)


class Model(ABC):
    against: float = 0.0
    """The value from which the effect is measured."""

    def __init__(self, hypothesis: "RunningDesign") -> None:
        self.hypothesis = hypothesis

    def variables(self, sample: Sample, levels: list[str]) -> tuple[Floats, Floats]:
        """As [variable, observation], with their magnitudes. New levels of factors are added to `levels`."""
        x = np.array(sample.rows, float).reshape(len(sample), len(self.hypothesis.numbers) or 1).T
        return x, np.abs(x)

    @abstractmethod
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        """The summary at each point, and its gap. Where there is a gap, the summary holds anything."""

    def sample_size(self, running: Running) -> Floats:
        return running.n

    def balanced_sample(self, per_group: int) -> BalancedSample:
        """The size of a study that has so many observations in each group."""
        n = float(per_group * self.hypothesis.group_count)
        effective_n = n / 4 if self.hypothesis.groups else n - 1
        return BalancedSample(n, n - len(self.hypothesis.needs), effective_n)

    def if_variances_differ(self, running: Running) -> Summary | None:
        """At a single point, Welch's summary if this model pools its groups' variances and that matters there."""
        return None


class RunningDesign(OneEffect):
    @property
    @abstractmethod
    def model(self) -> Model: ...

    @property
    def generator(self) -> "type[DataGenerator] | None":
        """What makes up its data for plans and forecasts."""
        return None

    @property
    def can_be_simulated(self) -> bool:
        return self.generator is not None and not self.leaves_out_outliers

    def generating(
        self, supposed: Mapping[str, Any], data: Running | None = None, *, in_units: bool = False
    ) -> "DataGenerator":
        assert self.generator
        return self.generator(self, supposed, data, in_units=in_units)

    def follow(self, kept: Kept, sample: Sample) -> "SummaryTrajectory":
        model = self.model
        start = Totals(**kept)
        totals = start
        parts: list[Part] = []
        for run in _runs(self, sample, start):
            running, totals = _accumulate(model, totals, run)
            # Each run begins with the last point of the one before.
            parts.append(Part.of(model, running, skip=1 if parts else 0))

        def moments_at(point: int) -> Running:
            # Only the last point's moments were kept, so an earlier one's are worked out again.
            is_last = point == len(sample)
            return self.standing_at(totals if is_last else _totals_after(self, start, sample[:point]))

        return SummaryTrajectory.of_parts(self, parts, vars(totals), moments_at)

    def standing_at(self, totals: Totals) -> Running:
        """The moments that were kept, as a single point."""
        return _accumulate(self.model, totals, Sample([], []))[0]

    def warnings_on(self, sample: Sample) -> list[str]:
        """Those that these observations alone would bring. It computes no Bayes factor, since an upload waits."""
        last = Part.of(self.model, self.standing_at(_totals_after(self, Totals(), sample)), skip=0)
        return [] if last.gap[0] else self.warnings(Point(int(last.n[0]), summary=as_numbers(last.summary)))


@dataclass(frozen=True)
class SummaryTrajectory(EffectTrajectory):
    """A trajectory whose summaries come from moments."""

    hypothesis: RunningDesign
    moments_at: Callable[[int], Running]

    @classmethod
    def of_parts(
        cls, hypothesis: RunningDesign, parts: list["Part"], kept: Kept, moments_at: Callable[[int], Running]
    ) -> "SummaryTrajectory":
        gap = np.concatenate([part.gap for part in parts])
        summary = joined([part.summary for part in parts])
        log_bf10 = log_bf10_between_gaps(hypothesis, summary, gap)
        n = np.concatenate([part.n for part in parts]).astype(np.int64)
        return cls(n, log_bf10, gap, hypothesis.gap_reasons, kept, hypothesis, summary, moments_at)

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        point = super().point(at, interval)
        if point.log_bf10 is None:
            return point
        return replace(point, log_bf10_unequal_variances=self._log_bf10_unequal_variances(at))

    def _log_bf10_unequal_variances(self, at: int) -> float | None:
        hypothesis = self.hypothesis
        if not hypothesis.groups:
            return None
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            summary = hypothesis.model.if_variances_differ(self.moments_at(at))
        return None if summary is None else float(hypothesis.comparison.log_bf10(summary)[0])


@dataclass(frozen=True)
class Part:
    """The points of one run of observations."""

    n: Floats
    gap: Ints
    summary: Summary

    @classmethod
    def of(cls, model: Model, running: Running, skip: int) -> "Part":
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # at points that have a gap
            summary, gap = model.summarise(running)
        points = np.arange(skip, len(gap))
        return cls(model.sample_size(running)[points], gap[points], summary.take(points))


def _totals_after(hypothesis: RunningDesign, totals: Totals, sample: Sample) -> Totals:
    for run in _runs(hypothesis, sample, totals):
        _, totals = _accumulate(hypothesis.model, totals, run)
    return totals


def _runs(hypothesis: RunningDesign, sample: Sample, start: Totals) -> Iterator[Sample]:
    """The observations, a few at a time. There is always one run, since point 0 needs it."""
    variables = len(hypothesis.needs)
    longest = _LONGEST_RUN
    if hypothesis.categories:
        variables += len(start.levels) + _LEVELS_EXPECTED
        longest = _LONGEST_RUN_WITH_FACTORS
    numbers_per_point = variables**2 * hypothesis.group_count
    size = min(max(_NUMBERS_AT_ONCE // numbers_per_point, _SHORTEST_RUN), longest)
    for first in range(0, max(len(sample), 1), size):
        yield sample[first : first + size]


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _accumulate(model: Model, totals: Totals, sample: Sample) -> tuple[Running, Totals]:
    """The moments before these observations and after each, and the totals to go on from."""
    group_count = model.hypothesis.group_count
    levels = list(totals.levels)
    x, magnitudes = model.variables(sample, levels)

    def as_column(values: list[float]) -> Floats:
        """A variable that is new, such as a new level's dummy, has been 0 so far."""
        return np.array([*values, *[0.0] * (len(x) - len(values))])[:, None]

    # The first observation of all sets the shift.
    started = any(totals.counts)
    shift = as_column(totals.shift) if started or not len(sample) else x[:, :1]

    # [group, observation], and then [group, point]
    is_member = np.array(sample.groups, int) == np.arange(group_count)[:, None]
    arrived = np.hstack([np.zeros((group_count, 1), int), is_member.cumsum(axis=1)])
    counts = arrived + np.array(totals.counts or [0.0] * group_count)[:, None]

    by_group = []
    for group in range(group_count):
        before = _moments_of(totals, group).widened(len(x)) if started else Moments.empty(len(x))
        by_group.append(before.extended(x[:, is_member[group]] - shift).at(arrived[group]))
    magnitude = np.maximum.accumulate(np.hstack([as_column(totals.magnitude), magnitudes]), axis=1)
    latest = np.hstack([as_column(totals.latest), x])

    after = Totals(
        counts=counts[:, -1].tolist(),
        means=[moments.mean[:, -1].tolist() for moments in by_group],
        comoments=[moments.comoment[..., -1].tolist() for moments in by_group],
        shift=shift[:, 0].tolist(),
        magnitude=magnitude[:, -1].tolist(),
        latest=latest[:, -1].tolist(),
        levels=levels,
    )
    return Running(counts, by_group, shift[:, 0], magnitude, latest), after


def _moments_of(totals: Totals, group: int) -> Moments:
    n = np.array([totals.counts[group]])
    return Moments(n, np.array(totals.means[group])[:, None], np.array(totals.comoments[group])[..., None])
