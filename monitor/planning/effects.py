"""True effects for simulated studies: one value, or a distribution spelt like a prior."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from monitor.designs.shared.one_effect import OneEffect
from monitor.errors import BadArgument
from monitor.stats.arrays import Bools, Floats, as_float, expit, require, sine_of_slope
from monitor.stats.axes import density
from monitor.stats.comparison import Comparison
from monitor.stats.likelihoods import NoData
from monitor.stats.marginals import effect_quantiles
from monitor.stats.priors import Prior, parse_number, parse_prior

ASK_FOR_ONE = "give the true effect to simulate: a number, or a distribution such as normal(0.5, 0.1)."
_ROUNDING = 1e-12  # an effect that was converted from another hypothesis's scale may miss the null in its last digits
_MOST_DRAWS = 100  # so a distribution is refused if less than about a hundredth of it is possible


def read_effect(given: Any) -> Prior:
    """Read a number as a point, and anything else as a distribution."""
    if not isinstance(given, str | Prior):
        return Prior("point", (as_float("effect", given),))
    with suppress(ValueError):
        return Prior("point", (parse_number(str(given)),))
    return parse_prior(given, "effect")


def spelt(effect: Prior) -> str:
    return f"{effect.centre:g}" if effect.family == "point" else str(effect)


def null_effect(comparison: Comparison) -> float:
    """Return the true effect that stands for the null hypothesis."""
    return comparison.axis.as_effect(comparison.null_centre)


def draw(effect: Prior, ends: tuple[float, float], rng: np.random.Generator, count: int) -> Floats:
    """Draw true effects, replacing those that fall outside the range that is possible."""
    low, high = ends
    found = np.zeros(0)
    for _ in range(_MOST_DRAWS):
        drawn = _sample(effect, ends, rng, count)
        found = np.append(found, drawn[(low < drawn) & (drawn < high)])
        if len(found) >= count:
            return found[:count]
    raise BadArgument("effect", f"must lie between {low:.4g} and {high:.4g} for this test.")


def favours_alternative(comparison: Comparison, effects: Floats) -> Bools:
    """Say for each true effect whether a decision for H1 would be the right one."""
    null = null_effect(comparison)
    theory = comparison.axis.as_effect(comparison.axis.centre_of(comparison.prior))
    are_two_theories = comparison.null.family != "point" or comparison.prior.family == "point"
    if are_two_theories and theory != null:
        return np.abs(effects - theory) < np.abs(effects - null)

    ends = comparison.null_interval or (comparison.null_centre, comparison.null_centre)
    low, high = (comparison.axis.as_effect(end) for end in ends)
    below = effects < low - _ROUNDING * abs(low)
    above = effects > high + _ROUNDING * abs(high)
    return {"less": below, "greater": above}.get(comparison.direction, below | above)


def mattering(comparison: Comparison, smallest: float) -> float:
    """Return the smallest effect that matters. It is often given as a size, so it takes the sign that is predicted."""
    candidates = [smallest, -smallest] if comparison.axis.is_signed else [smallest]
    if not comparison.is_centred:
        centre = comparison.axis.as_effect(comparison.axis.centre_of(comparison.prior))
        candidates.sort(key=lambda effect: abs(effect - centre))
    for effect in candidates:
        if favours_alternative(comparison, np.array(effect)):
            return effect
    noun = comparison.axis.noun
    raise BadArgument(
        "smallest_effect", f"give a true {noun} that the alternative predicts; {smallest:g} is the null's."
    )


def typical(hypothesis: OneEffect, base_rate: float | None) -> float:
    """Return an effect of medium size, or the prior's median if that is smaller or the prior expects far more."""
    comparison = hypothesis.comparison
    side = _side(comparison)
    null = null_effect(comparison)
    medium = _medium(hypothesis, side, base_rate)
    if comparison.prior.family == "bic" or comparison.separate_rates:
        return _rounded(comparison, medium)
    predicted = _predicted(comparison, side)
    lowest_tenth = np.quantile(side * (predicted - null), 0.1)
    median = float(np.median(predicted))
    if lowest_tenth <= side * (medium - null) <= side * (median - null):
        return _rounded(comparison, medium)
    return _rounded(comparison, median)


def edge(comparison: Comparison) -> float:
    """Return the end of the null interval that faces the alternative."""
    assert comparison.null_interval
    low, high = comparison.null_interval
    return comparison.axis.as_effect(high if _side(comparison) > 0 else low)


def _side(comparison: Comparison) -> int:
    """Return -1 if the alternative lies mainly below the null, and otherwise 1."""
    if comparison.direction != "two-sided":
        return -1 if comparison.direction == "less" else 1
    null = null_effect(comparison)
    if comparison.separate_rates:
        return 1
    if comparison.prior.family == "bic":
        return -1 if null > 0.5 else 1  # only a rate has such a null, and there is more room below it
    centre = comparison.axis.as_effect(comparison.axis.centre_of(comparison.prior))
    return -1 if centre < null else 1


def _medium(hypothesis: OneEffect, side: int, base_rate: float | None) -> float:
    """Return an effect of medium size on the hypothesis's scale. Raw units have no convention, which gives NaN."""
    comparison = hypothesis.comparison
    if comparison.separate_rates:
        base = base_rate or 0.5  # a plan goes on to ask for it
        log_odds = math.log(base / (1 - base)) + side * hypothesis.medium_effect
        return float(expit(np.array(log_odds))) - base
    start = null_effect(comparison)
    if comparison.null_interval and comparison.null_interval[0] < 0 < comparison.null_interval[1]:
        start = 0.0
    return start + side * hypothesis.medium_effect


def _predicted(comparison: Comparison, side: int) -> Floats:
    """Return effects that the alternative holds equally likely, on one side of the null."""
    prior = comparison.prior
    if prior.family == "point":
        return np.array([comparison.axis.as_effect(prior.centre)])
    low, high = comparison.null_span
    span = (high, math.inf) if side > 0 else (-math.inf, low)
    return effect_quantiles(NoData(density(prior, comparison.axis)), prior, comparison.axis, [span], 99)


def _rounded(comparison: Comparison, effect: float) -> float:
    """Keep as few digits as move the effect by under a twentieth of its distance from the null."""
    nearest_null = edge(comparison) if comparison.null_interval else null_effect(comparison)
    room = min(abs(effect - bound) for bound in (nearest_null, *comparison.axis.ends))
    for digits in range(2, 16):
        rounded = float(f"{effect:.{digits}g}")
        if abs(rounded - effect) < room / 20:
            return rounded
    return effect


def _sample(effect: Prior, ends: tuple[float, float], rng: np.random.Generator, count: int) -> Floats:
    match effect.family, effect.parameters:
        case "point", (value,):
            return np.full(count, value)
        case "normal", (mean, sd):
            return rng.normal(mean, sd, count)
        case "half-normal", (sd,):
            return np.abs(rng.normal(0, sd, count))
        case "cauchy", (location, scale):
            return location + scale * rng.standard_cauchy(count)
        case "t", (location, scale, df):
            return location + scale * rng.standard_t(df, count)
        case "uniform", (low, high):
            return rng.uniform(low, high, count)
        case "beta", (a, b):
            require("effect", ends[1] <= 1, "a beta distribution suits a rate or a correlation.")
            return ends[0] + (ends[1] - ends[0]) * rng.beta(a, b, count)
        case "jzs", _ if ends == (-1, 1):
            return sine_of_slope(rng.standard_cauchy(count))
    raise BadArgument("effect", f"effects cannot be drawn from {effect} for this test.")
