"""Working axes, and the density of each prior on them.

Each effect is integrated over the whole real line, where its integrand is smooth: a rate, say, by its log odds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, expit, log_binomial
from monitor.stats.priors import Prior

Transform = Callable[[Floats], Floats]
Span = tuple[float, float]
"""A stretch of an axis, from low to high."""


@dataclass(frozen=True)
class Axis:
    """A scale for an effect that runs over the whole real line. By default it is the effect itself."""

    effect: str
    """What the effect is called, as in "the posterior median of the log odds ratio"."""
    to_effect: Transform = np.positive
    from_effect: Transform = np.positive
    log_slope: Transform = np.zeros_like
    """The log derivative of `to_effect`."""
    ends: tuple[float, float] = (-math.inf, math.inf)
    """The range of the effect."""
    noun: str = "effect"
    """The plain word for it, as in "the predicted effect"."""
    written_as: str | None = None
    """The name of the axis, if users write points and null intervals on it and not as effects."""
    spell: Callable[[float], str] = "{:g}".format
    """Puts a value that a user wrote into a sentence."""
    log_odds_per_unit: float | None = None
    """Set if the axis is proportional to the log odds of the effect's share of its range, so that a beta prior fits."""
    uniform_on_effect: bool = False
    """Whether a uniform prior is flat over the effect, and not over the axis."""

    @property
    def is_signed(self) -> bool:
        """Whether the effect can be positive or negative."""
        return self.ends[0] < 0

    @property
    def written_ends(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.written_as else self.ends

    def locate(self, effect: float) -> float:
        """Return where an effect lies on the axis."""
        with np.errstate(divide="ignore"):
            return float(self.from_effect(np.clip(np.array([effect]), *self.ends))[0])

    def locate_written(self, written: float) -> float:
        """Return where a value that a user wrote lies on the axis."""
        return written if self.written_as else self.locate(written)

    def as_effect(self, written: float) -> float:
        """Return the effect that a user means by a value."""
        return float(self.to_effect(np.array(written))) if self.written_as else written

    def is_stretched(self, prior: Prior) -> bool:
        """Say whether this is a beta prior over some other range than 0 to 1."""
        return prior.family == "beta" and self.log_odds_per_unit is not None and self.ends != (0, 1)

    def centre_of(self, prior: Prior) -> float:
        """Return the middle of a prior, as users write values."""
        if not self.is_stretched(prior):
            return prior.centre
        low, high = self.ends
        return low + (high - low) * prior.centre


RATE = Axis(
    "rate",
    to_effect=expit,
    from_effect=lambda rate: np.log(rate) - np.log1p(-rate),
    log_slope=lambda x: log_binomial(1, 2, x),
    ends=(0, 1),
    noun="rate",
    log_odds_per_unit=1,
    uniform_on_effect=True,
)
"""The log odds of a rate p, on which the binomial likelihood is defined. Its slope is p(1 - p)."""


@dataclass(frozen=True)
class Density:
    """A prior laid on an axis, up to a constant."""

    log: Transform
    centre: float | None
    """Its mode, unless it is flat."""
    scale: float
    """Roughly how wide it is."""
    low: float = -math.inf
    high: float = math.inf
    tail: float = math.inf
    """The power of 1/x at which it falls off."""


def density(prior: Prior, axis: Axis) -> Density:
    """Return a prior's density on an axis. Constants are left out, since `marginals` divides by the prior's mass."""
    match prior.family, prior.parameters:
        case "normal", (mean, sd):
            return Density(lambda x: -0.5 * ((x - mean) / sd) ** 2, mean, sd)
        case "half-normal", (sd,):
            return Density(lambda x: -0.5 * (x / sd) ** 2, 0, sd, low=0)
        case "cauchy", (location, scale):
            return _student(location, scale, df=1)
        case "t", (location, scale, df):
            return _student(location, scale, df)
        case "jzs", _:
            return _student(0, prior.scale or 1, df=1)
        case "uniform", (low, high):
            return _uniform(low, high, axis)
        case "beta", (a, b) if axis.log_odds_per_unit:
            return _beta(a, b, axis.log_odds_per_unit)
        case "flat", _:
            return Density(np.zeros_like, None, math.inf, tail=0)
    raise AssertionError(f"{prior} has no density for a {axis.effect}")


def _student(location: float, scale: float, df: float) -> Density:
    """Return (1 + z²/df)^(-(df + 1)/2), where z = (x - location)/scale. With one df it is the Cauchy."""

    def log(x: Floats) -> Floats:
        return -(df + 1) / 2 * np.log(1 + ((x - location) / (scale * math.sqrt(df))) ** 2)

    return Density(log, location, scale, tail=df + 1)


def _uniform(low: float, high: float, axis: Axis) -> Density:
    if axis.uniform_on_effect:
        # By the change of variable, its density on the axis is the slope of the effect.
        return Density(axis.log_slope, 0, 1, axis.locate(low), axis.locate(high))
    return Density(np.zeros_like, None, high - low, low, high)


def _beta(a: float, b: float, log_odds_per_unit: float) -> Density:
    """Return p^a (1 - p)^b, which is the beta density p^(a-1) (1 - p)^(b-1) times dp/dx on the log odds.

    Its mode is at log odds of log(a/b), where its curvature gives a width of √(1/a + 1/b).
    """

    def log(x: Floats) -> Floats:
        return log_binomial(a, a + b, log_odds_per_unit * x)

    return Density(log, math.log(a / b) / log_odds_per_unit, math.sqrt(1 / a + 1 / b) / log_odds_per_unit)
