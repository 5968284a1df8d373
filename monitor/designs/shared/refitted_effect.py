"""A design of one effect that reads all the rows. It gives a summary at each look, and the priors do the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.designs.shared.effect_trajectory import EffectTrajectory, as_numbers, joined, log_bf10_between_gaps
from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.refitting import Refitter
from monitor.designs.shared.trajectory import Gap, Point, Trajectory
from monitor.stats.arrays import Floats
from monitor.stats.summaries import Summary


@dataclass(frozen=True)
class EffectFit:
    """What the first n observations say of the effect: a summary of that one look, or else a gap."""

    n: int
    summary: Summary | None = None
    gap: int = Gap.NONE
    cautions: tuple[str, ...] = ()
    """Sentences that must follow this Bayes factor wherever it is given."""


class EffectRefitter(Refitter[EffectFit]):
    """A subclass needs only `fit`."""

    hypothesis: OneEffect

    def evidence(self, fits: Sequence[EffectFit]) -> Trajectory:
        return trajectory_of(self.hypothesis, fits)


def trajectory_of(
    hypothesis: OneEffect, fits: Sequence[EffectFit], join: Callable[[Sequence[Summary]], Summary] = joined
) -> Trajectory:
    n = np.array([fit.n for fit in fits], np.int64)
    gap = np.array([fit.gap for fit in fits], np.int64)
    stand_in = next((fit.summary for fit in fits if fit.summary), None)
    if stand_in is None:
        return Trajectory(n, np.full(len(fits), np.nan), gap, hypothesis.gap_reasons, {})
    summary = join([fit.summary or stand_in for fit in fits])
    log_bf10 = log_bf10_between_gaps(hypothesis, summary, gap)
    return _FittedTrajectory(n, log_bf10, gap, hypothesis.gap_reasons, {}, hypothesis, summary, fits)


@dataclass(frozen=True)
class _FittedTrajectory(EffectTrajectory):
    fits: Sequence[EffectFit]

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        fit = self.fits[at]
        summary = as_numbers(fit.summary) if fit.summary and not fit.gap else None
        return replace(super().point(at, interval), summary=summary, cautions=list(fit.cautions))
