"""Where the data lie among the hypotheses. A Bayes factor says which of two fits better, even if neither fits."""

import math
from functools import lru_cache

import numpy as np

from monitor.stats.axes import Axis, Span, density
from monitor.stats.comparison import Comparison
from monitor.stats.likelihoods import NoData
from monitor.stats.marginals import EVERYWHERE, cover
from monitor.stats.priors import Prior
from monitor.stats.summaries import Summary

_STANDARD_ERRORS = 1.96  # the data allow an effect within about its 95% interval
_TAIL = 0.005  # a hypothesis predicts the central 99% of its prior
_ROUNDING = 1e-6  # of a standard error; an estimate this near the null is on neither side of it


def sign(summary: Summary, comparison: Comparison) -> int:
    """Return 1 if one look's estimate lies above the null and -1 if below. Two rival theories have no such sides."""
    if comparison.null.family != "point":
        return 0
    likelihood = summary.likelihood(comparison.prior)
    distance = (likelihood.centre[0] - comparison.axis.locate_written(comparison.null_centre)) / likelihood.width[0]
    return int(np.sign(distance)) if abs(distance) > _ROUNDING else 0


def fits_neither(summary: Summary, comparison: Comparison) -> bool:
    """Say whether the effects that one look's data allow are predicted by neither hypothesis."""
    likelihood = summary.likelihood(comparison.prior)
    margin = _STANDARD_ERRORS * likelihood.width[0]
    lowest = likelihood.centre[0] - margin
    highest = likelihood.centre[0] + margin
    return not any(low <= highest and lowest <= high for low, high in _predicted(comparison))


@lru_cache(maxsize=256)
def _predicted(comparison: Comparison) -> list[Span]:
    """Return the stretches of the axis that the null or the alternative predicts."""
    null = comparison.null_span if comparison.null_interval else _bulk(comparison.null, comparison.axis)
    if comparison.prior.family == "bic" or comparison.separate_rates:
        return [null, *comparison.spans]
    low, high = _bulk(comparison.prior, comparison.axis)
    cut = [(max(low, start), min(high, end)) for start, end in comparison.spans]
    alternative = [(start, end) for start, end in cut if start <= end]
    return [null, *(alternative or comparison.spans)]


def _bulk(prior: Prior, axis: Axis) -> Span:
    """Return the stretch of the axis that a prior predicts."""
    if prior.family == "point":
        return axis.locate_written(prior.centre), axis.locate_written(prior.centre)
    curve = density(prior, axis)
    if prior.family == "uniform":
        return curve.low, curve.high
    if prior.family == "beta" and min(prior.parameters) <= 1:
        return EVERYWHERE  # it does not thin out towards an end of its range
    [(_, looks, panels)] = cover(NoData(curve), curve, EVERYWHERE)
    low, high = panels.quantiles(looks, [_TAIL, 1 - _TAIL])[:, 0]
    if math.isfinite(curve.low):
        return curve.low, float(high)  # a half-normal is densest at its low end
    return float(low), float(high)
