"""Robustness: how the Bayes factor depends on the prior's scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.errors import BadArgument
from monitor.stats.arrays import Floats
from monitor.stats.categories import TIE
from monitor.stats.comparison import Comparison
from monitor.stats.summaries import Summary

_FACTORS = np.geomspace(0.01, 100, 41)  # ten to each power of 10; the middle one is the stated prior
_VERDICTS = {1: "h1", 0: "inconclusive", -1: "h0"}


@dataclass(frozen=True)
class Robustness:
    scales: Floats
    log_bf10: Floats
    stated_scale: float
    stated_log_bf10: float
    best_scale: float
    best_log_bf10: float
    """The largest Bayes factor among the scales searched: a hundredth to a hundred times the stated one."""
    log_bounds: tuple[float, float]
    verdict: str
    same_verdict: tuple[float | None, float | None]
    """The stretch of scales around the stated one that share its verdict; None where the search ends first."""


@dataclass(frozen=True)
class ScaledPrior:
    stated_scale: float
    log_bf10: Callable[[Floats], Floats]
    """One look's log Bayes factor at each of some log scales. It is NaN where a scale gives none."""


def vary_scale(summary: Summary, comparison: Comparison, log_lower: float, log_upper: float) -> Robustness:
    """Give the robustness of a test of one effect."""
    if comparison.prior.scale is None:
        raise BadArgument("prior", f"{comparison.prior} has no scale to vary.")
    log_bf10 = np.vectorize(partial(_log_bf10_at, summary, comparison), otypes=[float])
    return robustness_of(ScaledPrior(comparison.prior.scale, log_bf10), log_lower, log_upper)


def robustness_of(prior: ScaledPrior, log_lower: float, log_upper: float) -> Robustness:
    """Compute one look's Bayes factor on a grid of scales, then find its peak and where its verdict changes."""
    stated_scale = prior.stated_scale
    log_scales = np.log(stated_scale * _FACTORS)
    stated = log_scales[len(log_scales) // 2]

    curve = _Curve(prior.log_bf10, log_scales)
    best, best_value = curve.add_peak()  # it may cross a threshold between two points of the grid
    start = curve.index(stated)
    bounds = (log_lower + TIE, log_upper - TIE)
    return Robustness(
        scales=np.exp(curve.log_scales),
        log_bf10=curve.values,
        stated_scale=stated_scale,
        stated_log_bf10=float(curve.values[start]),
        best_scale=math.exp(best),
        best_log_bf10=best_value,
        log_bounds=(log_lower, log_upper),
        verdict=_VERDICTS[_zone(curve.values[start], bounds)],
        same_verdict=(curve.end_of_verdict(start, -1, bounds), curve.end_of_verdict(start, 1, bounds)),
    )


def _log_bf10_at(summary: Summary, comparison: Comparison, log_scale: float) -> float:
    prior = comparison.prior.rescaled(math.exp(log_scale), comparison.null.centre, comparison.axis.written_ends)
    varied = replace(comparison, prior=prior)
    if not varied.is_possible():
        return math.nan  # a narrow uniform prior can end up wholly inside a null interval, or on the wrong side
    return float(varied.log_bf10(summary)[0])


def _zone(log_bf10: float, bounds: tuple[float, float]) -> int:
    """Return 1 at or above the upper bound, -1 at or below the lower, and 0 between."""
    return int(log_bf10 >= bounds[1]) - int(log_bf10 <= bounds[0])


class _Curve:
    """The log Bayes factor against the log scale, at those scales that give one."""

    def __init__(self, log_bf10: Callable[[Floats], Floats], log_scales: Floats) -> None:
        self._at_scales = log_bf10
        values = log_bf10(log_scales)
        self.log_scales = log_scales[np.isfinite(values)]
        self.values = values[np.isfinite(values)]

    def _log_bf10(self, log_scale: float) -> float:
        return float(self._at_scales(np.array([log_scale]))[0])

    def index(self, log_scale: float) -> int:
        return int(np.searchsorted(self.log_scales, log_scale))

    def add_peak(self) -> tuple[float, float]:
        """Search between the neighbours of the highest point, add the peak as a point, and return it."""
        from scipy.optimize import minimize_scalar

        top = int(np.argmax(self.values))
        neighbours = (self.log_scales[max(top - 1, 0)], self.log_scales[min(top + 1, len(self.values) - 1)])
        found = minimize_scalar(
            lambda x: -self._log_bf10(x), bounds=neighbours, method="bounded", options={"xatol": 1e-4}
        )
        log_scale = float(self.log_scales[top])
        value = float(self.values[top])
        if -found.fun > value:
            log_scale = float(found.x)
            value = -float(found.fun)
        position = self.index(log_scale)
        self.log_scales = np.insert(self.log_scales, position, log_scale)
        self.values = np.insert(self.values, position, value)
        return log_scale, value

    def end_of_verdict(self, start: int, step: int, bounds: tuple[float, float]) -> float | None:
        """Walk one way from a point, and return the scale at which its verdict first changes, if it does."""
        from scipy.optimize import brentq

        zone = _zone(self.values[start], bounds)
        outside = start
        while _zone(self.values[outside], bounds) == zone:
            outside += step
            if not 0 <= outside < len(self.values):
                return None
        # The bound that is crossed is that of the zone that we leave, or else of the one that we enter.
        conclusive = zone or _zone(self.values[outside], bounds)
        crossed = bounds[1] if conclusive > 0 else bounds[0]
        inside = outside - step
        root = brentq(
            lambda x: self._log_bf10(x) - crossed, self.log_scales[inside], self.log_scales[outside], xtol=1e-6
        )
        return math.exp(root)
