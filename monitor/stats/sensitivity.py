"""Robustness: how the Bayes factor depends on the prior's scale."""

import math
from dataclasses import dataclass, replace

import numpy as np

from monitor.errors import BadArgument
from monitor.stats.arrays import Floats
from monitor.stats.categories import TIE
from monitor.stats.comparison import Comparison
from monitor.stats.summaries import Summary

_FACTORS = np.geomspace(0.01, 100, 41)  # the middle one is the stated prior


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


def vary_scale(summary: Summary, comparison: Comparison, log_lower: float, log_upper: float) -> Robustness:
    from scipy.optimize import brentq, minimize_scalar

    prior = comparison.prior
    if prior.scale is None:
        raise BadArgument("prior", f"{prior} has no scale to vary.")
    origin = comparison.null.centre

    def log_bf10(log_scale: float) -> float:
        scaled = prior.rescaled(math.exp(log_scale), origin, comparison.axis.written_ends)
        varied = replace(comparison, prior=scaled)
        # A narrow uniform prior can end up wholly inside a null interval, or on the wrong side.
        return float(varied.log_bf10(summary)[0]) if varied.is_possible() else math.nan

    logs = np.log(prior.scale * _FACTORS)
    values = np.array([log_bf10(log_scale) for log_scale in logs])
    stated_value = float(values[len(logs) // 2])
    stated = int(np.isfinite(values[: len(logs) // 2]).sum())
    logs, values = logs[np.isfinite(values)], values[np.isfinite(values)]

    top = int(np.argmax(values))
    around = logs[max(top - 1, 0)], logs[min(top + 1, len(logs) - 1)]
    peak = minimize_scalar(lambda x: -log_bf10(x), bounds=around, method="bounded", options={"xatol": 1e-4})
    best = (float(peak.x), -float(peak.fun)) if -peak.fun > values[top] else (logs[top], float(values[top]))
    # The peak may cross a threshold between two points of the grid.
    at = int(np.searchsorted(logs, best[0]))
    stated += at <= stated
    logs, values = np.insert(logs, at, best[0]), np.insert(values, at, best[1])
    zones = (values >= log_upper - TIE).astype(int) - (values <= log_lower + TIE)

    def edge(step: int) -> float | None:
        for outside in range(stated + step, len(logs) if step > 0 else -1, step):
            if zones[outside] != zones[stated]:
                crossed = log_upper - TIE if (zones[stated] or zones[outside]) > 0 else log_lower + TIE
                return math.exp(brentq(lambda x: log_bf10(x) - crossed, logs[outside - step], logs[outside], xtol=1e-6))  # noqa: B023
        return None

    verdict = {1: "h1", 0: "inconclusive", -1: "h0"}[zones[stated]]
    return Robustness(
        np.exp(logs),
        values,
        prior.scale,
        stated_value,
        math.exp(best[0]),
        best[1],
        (log_lower, log_upper),
        verdict,
        (edge(-1), edge(1)),
    )
