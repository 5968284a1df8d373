"""Likelihood × prior, integrated: the numerator and denominator of every Bayes factor."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.axes import Axis, Density, Span, density
from monitor.stats.likelihoods import Likelihood, NoData
from monitor.stats.priors import Prior
from monitor.stats.quadrature import Panels, integrate

EVERYWHERE: Span = (-math.inf, math.inf)
_LOOKS_AT_ONCE = 1024  # so that memory stays flat


def log_marginal(likelihood: Likelihood, prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> Floats:
    """Return the log of ∫ L(x) p(x) dx / ∫ p(x) dx over the spans, which cuts the prior to them and renormalises it."""
    if prior.family == "point":
        return likelihood.at(axis.locate_written(prior.centre))
    return log_area(likelihood, density(prior, axis), spans) - log_prior_mass(prior, axis, spans)


@lru_cache(maxsize=1024)
def log_prior_mass(prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> float:
    """Return the log of ∫ p(x) dx over the spans, where p lacks its constant. It is -inf if they hold no mass."""
    curve = density(prior, axis)
    return float(log_area(NoData(curve), curve, spans)[0])


def log_area(likelihood: Likelihood, curve: Density, spans: Sequence[Span]) -> Floats:
    """Return the log of ∫ L(x) p(x) dx over the spans, at each look."""
    total = np.full(len(likelihood.centre), -np.inf)
    for span in spans:
        for part, count, panels in cover(likelihood, curve, span):
            total[part] = np.logaddexp(total[part], panels.log_totals(count))
    return total


def effect_quantiles(likelihood: Likelihood, prior: Prior, axis: Axis, spans: Sequence[Span], count: int) -> Floats:
    """Return about `count` equally likely effects from one look's posterior, with the prior cut to `spans`."""
    if prior.family == "point":
        return axis.to_effect(np.array([axis.locate_written(prior.centre)]))
    curve = density(prior, axis)
    pieces = [panels for span in spans for _, _, panels in cover(likelihood, curve, span)]
    log_masses = np.array([panels.log_totals(1)[0] for panels in pieces])
    counts = np.rint(count * np.exp(log_masses - np.logaddexp.reduce(log_masses)))
    found = []
    for panels, n in zip(pieces, counts, strict=True):
        if n:
            shares = (np.arange(n) + 0.5) / n
            found.append(panels.quantiles(1, shares.tolist())[:, 0])
    return axis.to_effect(np.concatenate(found))


def cover(likelihood: Likelihood, curve: Density, span: Span) -> Iterator[tuple[slice, int, Panels]]:
    """Integrate a few looks at a time, and yield which they are, how many, and their panels."""
    low = max(span[0], curve.low)
    high = min(span[1], curve.high)
    if low >= high:
        return
    for start in range(0, len(likelihood.centre), _LOOKS_AT_ONCE):
        looks = np.arange(start, min(start + _LOOKS_AT_ONCE, len(likelihood.centre)))
        yield slice(start, start + len(looks)), len(looks), integrate(likelihood, curve, looks, (low, high))
