"""Likelihood × prior, integrated: the numerator and denominator of every Bayes factor."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.axes import Axis, Density, density
from monitor.stats.likelihoods import Likelihood, NoData
from monitor.stats.priors import Prior
from monitor.stats.quadrature import Panels, integrate

Span = tuple[float, float]
EVERYWHERE: Span = (-math.inf, math.inf)
_LOOKS_AT_ONCE = 1024


def log_marginal(likelihood: Likelihood, prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> Floats:
    """The log marginal likelihood, with the prior cut to `spans` and renormalised."""
    if prior.family == "point":
        return likelihood.at(axis.locate_written(prior.centre))
    return log_area(likelihood, density(prior, axis), spans) - log_prior_mass(prior, axis, spans)


@lru_cache(maxsize=1024)
def log_prior_mass(prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> float:
    """On the same arbitrary footing as `density`; -inf where the prior has no mass."""
    curve = density(prior, axis)
    return float(log_area(NoData(curve), curve, spans)[0])


def log_area(likelihood: Likelihood, curve: Density, spans: Sequence[Span]) -> Floats:
    total = np.full(len(likelihood.centre), -np.inf)
    for span in spans:
        for part, count, panels in cover(likelihood, curve, span):
            total[part] = np.logaddexp(total[part], panels.log_totals(count))
    return total


def effect_quantiles(likelihood: Likelihood, prior: Prior, axis: Axis, spans: Sequence[Span], count: int) -> Floats:
    """About `count` equally likely effects from one look's posterior, with the prior cut to `spans`."""
    if prior.family == "point":
        return axis.to_effect(np.array([axis.locate_written(prior.centre)]))
    pieces = [panels for span in spans for _, _, panels in cover(likelihood, density(prior, axis), span)]
    masses = np.array([panels.log_totals(1)[0] for panels in pieces])
    counts = np.rint(count * np.exp(masses - np.logaddexp.reduce(masses)))
    found = [
        p.quantiles(1, ((np.arange(n) + 0.5) / n).tolist())[:, 0] for p, n in zip(pieces, counts, strict=True) if n
    ]
    return axis.to_effect(np.concatenate(found))


def cover(likelihood: Likelihood, curve: Density, span: Span) -> Iterator[tuple[slice, int, Panels]]:
    """The panels of a few looks at a time, so that memory stays flat."""
    low, high = max(span[0], curve.low), min(span[1], curve.high)
    if low >= high:
        return
    for start in range(0, len(likelihood.centre), _LOOKS_AT_ONCE):
        looks = np.arange(start, min(start + _LOOKS_AT_ONCE, len(likelihood.centre)))
        yield slice(start, start + len(looks)), len(looks), integrate(likelihood, curve, looks, (low, high))
