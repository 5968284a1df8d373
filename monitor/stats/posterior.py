"""Posteriors: the integrand of the Bayes factor, normalised. Nothing is computed until it is asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.stats.arrays import TINY, Floats, Ints, Numbers, require, shaped
from monitor.stats.axes import Axis, Density, Span, Transform, density
from monitor.stats.likelihoods import Likelihood, NoData
from monitor.stats.marginals import EVERYWHERE, cover, effect_quantiles, log_area, log_prior_mass
from monitor.stats.priors import Prior

DRAWN_SHARES = (0.001, 0.999)
"""A plot shows at least the stretch between these quantiles of a posterior."""


@dataclass(frozen=True)
class Curves:
    """Densities of the effect at one look, for drawing. The likelihood is scaled to the posterior's height."""

    effect: Floats
    prior: Floats | None
    likelihood: Floats | None
    posterior: Floats


@dataclass(frozen=True)
class Posterior(ABC):
    """The distribution of an effect after the data, at each look."""

    prior: Prior
    level: float
    """The share of the posterior that the credible interval holds."""
    shape: tuple[int, ...]

    @property
    @abstractmethod
    def effect(self) -> str:
        """What the effect is called."""

    @abstractmethod
    def quantiles(self, shares: Sequence[float]) -> Floats:
        """Return the effect below which each share of the mass lies, as [share, look]."""

    @abstractmethod
    def curves(self) -> Curves:
        """Return the densities at the last look."""

    @abstractmethod
    def _moments(self) -> tuple[Floats | None, Floats | None]:
        """Return the mean and the SD, where they exist."""

    @abstractmethod
    def _share(self, span: Span) -> Floats:
        """Return the posterior probability of a span of effects."""

    @abstractmethod
    def _prior_share(self, span: Span) -> float | None:
        """Return its prior probability, if the prior is proper."""

    @property
    def rates(self) -> "tuple[Posterior, ...]":
        """Each group's own posterior, where the groups have separate rates."""
        return ()

    @cached_property
    def interval(self) -> Floats:
        """Lower end, median and upper end, as [3, look]."""
        return self.quantiles([(1 - self.level) / 2, 0.5, (1 + self.level) / 2])

    @property
    def lower(self) -> Numbers:
        return shaped(self.interval[0], self.shape)

    @property
    def median(self) -> Numbers:
        return shaped(self.interval[1], self.shape)

    @property
    def upper(self) -> Numbers:
        return shaped(self.interval[2], self.shape)

    @cached_property
    def _mean_and_sd(self) -> list[Numbers | None]:
        return [None if moment is None else shaped(moment, self.shape) for moment in self._moments()]

    @property
    def mean(self) -> Numbers | None:
        """None where the tails are too heavy for a mean to exist; likewise `sd`."""
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Numbers | None:
        return self._mean_and_sd[1]

    def probability(self, low: float = -math.inf, high: float = math.inf) -> Numbers:
        """Return the probability that the effect lies between `low` and `high`."""
        require("interval", low < high, "its low end must be below its high end.")
        return shaped(self.probabilities((low, high)), self.shape)

    def probabilities(self, span: Span) -> Floats:
        """Return the probability of a span of effects at each look."""
        return np.clip(self._share(span), 0, 1)

    def prior_probability(self, low: float = -math.inf, high: float = math.inf) -> float | None:
        """Return the probability of that interval before the data, or None under a flat prior."""
        require("interval", low < high, "its low end must be below its high end.")
        share = self._prior_share((low, high))
        return None if share is None else min(max(share, 0.0), 1.0)


@dataclass(frozen=True)
class EffectPosterior(Posterior):
    """L(x) p(x) / ∫ L(x) p(x) dx, for one effect on its axis."""

    likelihood: Likelihood
    axis: Axis

    @property
    def effect(self) -> str:
        return self.axis.effect

    def quantiles(self, shares: Sequence[float]) -> Floats:
        return self.axis.to_effect(self.axis_quantiles(shares))

    def axis_quantiles(self, shares: Sequence[float]) -> Floats:
        return self._axis_quantiles(self.likelihood, shares)

    def curves(self) -> Curves:
        effect = self._effects_to_draw()
        x = self.axis.from_effect(effect)
        last_look = np.array([len(self._log_total) - 1])
        log_prior = _log_density(self._density, self.axis, x, (EVERYWHERE,))
        log_likelihood = self.likelihood.log(x[:, None], last_look)[:, 0]
        posterior = np.exp(log_prior + log_likelihood - self._log_total[-1])
        likelihood = np.exp(log_likelihood - log_likelihood.max(initial=-np.inf)) * posterior.max(initial=0)
        if self.prior.family == "flat":
            return Curves(effect, None, likelihood, posterior)
        prior = np.exp(log_prior - log_prior_mass(self.prior, self.axis, (EVERYWHERE,)))
        return Curves(effect, prior, likelihood, posterior)

    def _effects_to_draw(self) -> Floats:
        """Return a grid over the posterior, zero, the estimate and the prior's middle. Its sizes are chosen by eye."""
        low, high = self.quantiles(DRAWN_SHARES)[:, -1]
        width = high - low
        landmarks = [low, high, *self.axis.to_effect(np.array([0.0, self.likelihood.centre[-1]]))]
        if self.prior.family != "flat":
            middle = self.axis.to_effect(self._axis_quantiles(NoData(self._density), [0.3, 0.7]))[:, 0]
            # A prior far wider than the posterior is shown in part, or the posterior would be a mere line.
            landmarks += list(np.clip(middle, low - 3 * width, high + 3 * width))
        margin = (max(landmarks) - min(landmarks)) / 8
        coarse = np.linspace(min(landmarks) - margin, max(landmarks) + margin, 150)
        fine = np.linspace(low - width / 4, high + width / 4, 120)
        return _possible(np.union1d(coarse, fine), self.axis)

    @cached_property
    def _density(self) -> Density:
        return density(self.prior, self.axis)

    @cached_property
    def _log_total(self) -> Floats:
        return log_area(self.likelihood, self._density, [EVERYWHERE])

    def _axis_quantiles(self, likelihood: Likelihood, shares: Sequence[float]) -> Floats:
        result = np.empty((len(shares), len(likelihood.centre)))
        for part, count, panels in cover(likelihood, self._density, EVERYWHERE):
            result[:, part] = panels.quantiles(count, shares)
        return result

    def _moments(self) -> tuple[Floats | None, Floats | None]:
        # Where a density falls as 1/x^tail, its k-th moment exists only if tail > k + 1.
        is_bounded = math.isfinite(self.axis.ends[0])
        tail = math.inf if is_bounded else self._density.tail + self.likelihood.tail
        if tail <= 2:
            return None, None
        lower, median, upper = self.interval
        spread = upper - lower

        def expect(weight: Transform) -> Floats:
            """Return the posterior mean of a positive function of z = (effect - median)/spread."""
            weighted = _Weighted(self.likelihood, self.axis, median, spread, weight)
            return np.exp(log_area(weighted, self._density, [EVERYWHERE]) - self._log_total)

        # The integrator works in logs, so z is written as sinh(asinh z): a difference of smooth, positive functions.
        mean_z = (expect(lambda z: np.exp(np.arcsinh(z))) - expect(lambda z: np.exp(-np.arcsinh(z)))) / 2
        mean = median + spread * mean_z
        if tail <= 3:
            return mean, None
        variance_z = expect(lambda z: 1 + z * z) - 1 - mean_z**2
        return mean, spread * np.sqrt(np.maximum(variance_z, 0))

    def _located(self, span: Span) -> tuple[Span]:
        return ((self.axis.locate(span[0]), self.axis.locate(span[1])),)

    def _share(self, span: Span) -> Floats:
        inside = log_area(self.likelihood, self._density, self._located(span))
        return np.exp(inside - self._log_total)

    def _prior_share(self, span: Span) -> float | None:
        if self.prior.family == "flat":
            return None
        whole = log_prior_mass(self.prior, self.axis, (EVERYWHERE,))
        return math.exp(log_prior_mass(self.prior, self.axis, self._located(span)) - whole)


def prior_curve(prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> tuple[Floats, Floats]:
    """Return effects to draw, and the density at each of a prior that is cut to `spans`."""
    curve = density(prior, axis)
    low, high = effect_quantiles(NoData(curve), prior, axis, [EVERYWHERE], 7)[[0, -1]]
    effect = np.linspace(low - (high - low) / 2, high + (high - low) / 2, 301)
    effect = _possible(effect, axis)
    log_density = _log_density(curve, axis, axis.from_effect(effect), spans)
    return effect, np.exp(log_density - log_prior_mass(prior, axis, spans))


def _possible(effect: Floats, axis: Axis) -> Floats:
    low, high = axis.ends
    return effect[(low < effect) & (effect < high)]


def _log_density(curve: Density, axis: Axis, x: Floats, spans: tuple[Span, ...]) -> Floats:
    """Return the log density per unit of the effect, which is that on the axis over the effect's slope."""
    inside = np.any([(max(low, curve.low) <= x) & (x <= min(high, curve.high)) for low, high in spans], axis=0)
    return np.where(inside, curve.log(x) - axis.log_slope(x), -np.inf)


class _Weighted(Likelihood):
    """A likelihood times a function of the standardized effect, whose expectation it then gives."""

    def __init__(self, inner: Likelihood, axis: Axis, median: Floats, spread: Floats, weight: Transform) -> None:
        self.inner = inner
        self.axis = axis
        self.median = median
        self.spread = np.maximum(spread, TINY)
        self.weight = weight
        self.centre = inner.centre
        self.width = inner.width

    def log(self, x: Floats, looks: Ints) -> Floats:
        z = (self.axis.to_effect(x) - self.median[looks]) / self.spread[looks]
        z = np.clip(z, -1e150, 1e150)  # so that its square is finite
        return self.inner.log(x, looks) + np.log(self.weight(z))

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        return self.inner.bumps(looks)
