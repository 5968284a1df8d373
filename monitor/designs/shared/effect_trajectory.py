"""The trajectory of a design with one effect. It has the summary at each point, and so a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.trajectory import Gap, Point, Trajectory
from monitor.stats import misfit
from monitor.stats.arrays import Floats, Ints
from monitor.stats.evidence import posterior_of
from monitor.stats.posterior import Posterior
from monitor.stats.summaries import Summary


@dataclass(frozen=True)
class EffectTrajectory(Trajectory):
    hypothesis: OneEffect
    summary: Summary
    """Where there is a gap, it holds anything."""

    def posterior(self, points: Ints, credible_level: float) -> Posterior:
        return posterior_of(self.summary.take(points), self.hypothesis.comparison, credible_level, points.shape)

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        point = super().point(at, interval)
        if point.log_bf10 is None:
            return point
        summary = self.summary.take(np.array([at]))
        comparison = self.hypothesis.comparison
        return replace(
            point,
            summary=as_numbers(summary),
            curves=_curves_of(summary) or None,
            sign=misfit.sign(summary, comparison),
            fits_neither=misfit.fits_neither(summary, comparison),
        )


def log_bf10_between_gaps(hypothesis: OneEffect, summary: Summary, gap: Ints) -> Floats:
    """Return the log Bayes factor at each point, with NaN where there is a gap."""
    log_bf10 = np.full(len(gap), np.nan)
    defined = gap == Gap.NONE
    if defined.any():
        log_bf10[defined] = hypothesis.comparison.log_bf10(summary.take(defined))
    return log_bf10


def joined(summaries: Sequence[Summary]) -> Summary:
    """Put the looks of these summaries one after another."""
    first = summaries[0]
    statistics = {
        name: None if values is None else np.concatenate([vars(summary)[name] for summary in summaries])
        for name, values in vars(first).items()
    }
    return type(first)(**statistics)


def as_numbers(one_point: Summary) -> dict[str, float | None]:
    numbers = {name: values for name, values in vars(one_point).items() if np.ndim(values) < 2}
    return {
        name: None if values is None or np.isnan(values[0]) else float(values[0]) for name, values in numbers.items()
    }


def _curves_of(one_point: Summary) -> dict[str, list[Any]]:
    return {name: values[0].tolist() for name, values in vars(one_point).items() if np.ndim(values) > 1}
