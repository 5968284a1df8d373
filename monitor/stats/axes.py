"""Working axes: each effect is integrated over the whole real line, where its integrand is smooth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, expit, log_binomial, log_cosh
from monitor.stats.priors import Prior

Transform = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Axis:
    effect: str
    to_effect: Transform = np.positive
    from_effect: Transform = np.positive
    log_slope: Transform = np.zeros_like
    """The log derivative of `to_effect`."""
    ends: tuple[float, float] = (-math.inf, math.inf)
    """The range of the effect."""
    written_on_axis: bool = False
    """Whether users write points and null intervals on the axis itself, not as effects."""
    log_odds_per_unit: float | None = None
    """Set where a beta prior fits."""

    @property
    def written_ends(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.written_on_axis else self.ends

    def locate(self, effect: float) -> float:
        with np.errstate(divide="ignore"):
            return float(self.from_effect(np.clip(np.array([effect]), *self.ends))[0])

    def place(self, written: float) -> float:
        return written if self.written_on_axis else self.locate(written)


def _fisher_z(*, written_on_axis: bool) -> Axis:
    return Axis("correlation", np.tanh, np.arctanh, lambda z: -2 * log_cosh(z), (-1, 1), written_on_axis, 2)


RAW = Axis("raw effect")
STANDARDIZED = Axis("standardized effect")
LOG_ODDS_RATIO = Axis("log odds ratio")
RHO = _fisher_z(written_on_axis=False)
FISHER_Z = _fisher_z(written_on_axis=True)
JZS_SLOPE = Axis(
    "correlation",
    lambda x: x / np.hypot(1, x),
    lambda rho: rho / np.sqrt((1 - rho) * (1 + rho)),
    lambda x: -1.5 * np.log1p(x * x),
    (-1, 1),
)
RATE = Axis(
    "rate",
    expit,
    lambda rate: np.log(rate) - np.log1p(-rate),
    lambda x: log_binomial(1, 2, x),
    (0, 1),
    log_odds_per_unit=1,
)


@dataclass(frozen=True)
class Density:
    """A prior laid on an axis, up to a constant."""

    log: Transform
    centre: float | None
    """Its mode, unless it is level."""
    scale: float
    low: float = -math.inf
    high: float = math.inf
    tail: float = math.inf
    """The power of 1/x at which it falls off."""


def density(prior: Prior, axis: Axis) -> Density:
    match prior.family, prior.parameters:
        case "normal", (mean, sd):
            return Density(lambda x: -0.5 * ((x - mean) / sd) ** 2, mean, sd)
        case "half-normal", (sd,):
            return Density(lambda x: -0.5 * (x / sd) ** 2, 0, sd, low=0)
        case "cauchy", (location, scale):
            return _student(location, scale, 1)
        case "t", (location, scale, df):
            return _student(location, scale, df)
        case "jzs", _:
            return _student(0, prior.scale or 1, 1)
        case "uniform", (low, high) if axis is RATE:
            return Density(axis.log_slope, 0, 1, axis.locate(low), axis.locate(high))
        case "uniform", (low, high):
            return Density(np.zeros_like, None, high - low, low, high)
        case "beta", (a, b) if unit := axis.log_odds_per_unit:
            spread = math.sqrt(1 / a + 1 / b) / unit
            return Density(lambda x: log_binomial(a, a + b, unit * x), math.log(a / b) / unit, spread)
        case "flat", _:
            return Density(np.zeros_like, None, math.inf, tail=0)
    raise AssertionError(f"{prior} has no density for a {axis.effect}")


def _student(location: float, scale: float, df: float) -> Density:
    def log(x: Floats) -> Floats:
        return -(df + 1) / 2 * np.log(1 + ((x - location) / (scale * math.sqrt(df))) ** 2)

    return Density(log, location, scale, tail=df + 1)
