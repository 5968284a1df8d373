"""True effects for simulated studies: one value, or a distribution spelt like a prior."""

from contextlib import suppress
from typing import Any

import numpy as np

from monitor.errors import BadArgument
from monitor.stats import axes
from monitor.stats.arrays import Bools, Floats, as_float, require
from monitor.stats.comparison import Comparison
from monitor.stats.priors import Prior, parse_number, parse_prior


def read_effect(given: Any) -> Prior:
    if not isinstance(given, str | Prior):
        return Prior("point", (as_float("effect", given),))
    with suppress(ValueError):
        return Prior("point", (parse_number(str(given)),))
    return parse_prior(given, "effect")


def null_effect(comparison: Comparison) -> float:
    if comparison.null_interval:
        return _as_effect(comparison, sum(comparison.null_interval) / 2)
    return (
        _as_effect(comparison, comparison.null.centre)
        if comparison.null.family != "beta" or comparison.axis is axes.RATE
        else 0.0
    )


def draw(effect: Prior, ends: tuple[float, float], rng: np.random.Generator, count: int) -> Floats:
    """Draws that fall outside the effect's range are drawn again."""
    found = np.zeros(0)
    for _ in range(100):
        drawn = _sample(effect, ends, rng, count)
        found = np.append(found, drawn[(ends[0] < drawn) & (drawn < ends[1])])
        if len(found) >= count:
            return found[:count]
    raise BadArgument("effect", f"must lie between {ends[0]:.4g} and {ends[1]:.4g} for this test.")


def favours_alternative(comparison: Comparison, effects: Floats) -> Bools:
    """Whether a decision for H1 would be the right one."""
    if comparison.null.family != "point" or comparison.prior.family == "point":  # two theories: the nearer one
        theory = _as_effect(comparison, comparison.prior.centre)
        if theory != null_effect(comparison):
            return np.abs(effects - theory) < np.abs(effects - null_effect(comparison))
    ends = comparison.null_interval or (comparison.null.centre,) * 2
    below, above = effects < _as_effect(comparison, ends[0]), effects > _as_effect(comparison, ends[1])
    return {"less": below, "greater": above}.get(comparison.direction, below | above)


def mattering(comparison: Comparison, smallest: float) -> float:
    """The smallest effect that matters is often given as a size, so it takes the sign of the direction."""
    signs = (1,) if comparison.axis is axes.RATE else (1, -1)
    for effect in (sign * smallest for sign in signs):
        if favours_alternative(comparison, np.array(effect)):
            return effect
    noun = "rate" if comparison.axis is axes.RATE else "effect"
    raise BadArgument(
        "smallest_effect", f"give a true {noun} that the alternative predicts; {smallest:g} is the null's."
    )


def _as_effect(comparison: Comparison, written: float) -> float:
    return float(np.tanh(written)) if comparison.axis is axes.FISHER_Z else written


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
            return axes.JZS_SLOPE.to_effect(rng.standard_cauchy(count))
    raise BadArgument("effect", f"effects cannot be drawn from {effect} for this test.")
