"""Posteriors: the integrand of the Bayes factor, normalised. Nothing is computed until it is asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.stats.arrays import Figure, Floats, Ints, require, shaped
from monitor.stats.axes import Axis, Density, Transform, density
from monitor.stats.likelihoods import Likelihood, NoData
from monitor.stats.marginals import EVERYWHERE, Span, cover, effect_quantiles, log_area, log_prior_mass
from monitor.stats.priors import Prior


@dataclass(frozen=True)
class Curves:
    """Densities of the effect at one look, for drawing. The likelihood is scaled to the posterior's height."""

    effect: Floats
    prior: Floats | None
    likelihood: Floats | None
    posterior: Floats


@dataclass(frozen=True)
class Posterior(ABC):
    prior: Prior
    level: float
    shape: tuple[int, ...]

    @property
    @abstractmethod
    def effect(self) -> str: ...

    @abstractmethod
    def quantiles(self, shares: Sequence[float]) -> Floats:
        """As [share, look]."""

    @abstractmethod
    def curves(self) -> Curves:
        """Of the last look."""

    @abstractmethod
    def _moments(self) -> tuple[Floats | None, Floats | None]: ...

    @abstractmethod
    def _share(self, span: Span) -> Floats: ...

    @abstractmethod
    def _prior_share(self, span: Span) -> float | None: ...

    @property
    def rates(self) -> "tuple[Posterior, ...]":
        """Each group's own posterior, where the groups have separate rates."""
        return ()

    @cached_property
    def interval(self) -> Floats:
        """Lower end, median and upper end, as [3, look]."""
        return self.quantiles([(1 - self.level) / 2, 0.5, (1 + self.level) / 2])

    @property
    def lower(self) -> Figure:
        return shaped(self.interval[0], self.shape)

    @property
    def median(self) -> Figure:
        return shaped(self.interval[1], self.shape)

    @property
    def upper(self) -> Figure:
        return shaped(self.interval[2], self.shape)

    @cached_property
    def _mean_and_sd(self) -> list[Figure | None]:
        return [None if moment is None else shaped(moment, self.shape) for moment in self._moments()]

    @property
    def mean(self) -> Figure | None:
        """None where the tails are too heavy for a mean to exist; likewise `sd`."""
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Figure | None:
        return self._mean_and_sd[1]

    def probability(self, low: float = -math.inf, high: float = math.inf) -> Figure:
        """That the effect lies between `low` and `high`."""
        require("interval", low < high, "its low end must be below its high end.")
        return shaped(np.clip(self._share((low, high)), 0, 1), self.shape)

    def prior_probability(self, low: float = -math.inf, high: float = math.inf) -> float | None:
        """The same before the data; None under a flat prior."""
        require("interval", low < high, "its low end must be below its high end.")
        share = self._prior_share((low, high))
        return share and min(max(share, 0.0), 1.0)


@dataclass(frozen=True)
class EffectPosterior(Posterior):
    likelihood: Likelihood
    axis: Axis

    @property
    def effect(self) -> str:
        return self.axis.effect

    def quantiles(self, shares: Sequence[float]) -> Floats:
        return self.axis.to_effect(self._axis_quantiles(self.likelihood, shares))

    def curves(self) -> Curves:
        curve, last = density(self.prior, self.axis), np.array([len(self._log_total) - 1])
        low, high = self.quantiles([0.001, 0.999])[:, -1]
        landmarks = [low, high, *self.axis.to_effect(np.array([0.0, self.likelihood.centre[-1]]))]
        if proper := self.prior.family != "flat":
            quartiles = self.axis.to_effect(self._axis_quantiles(NoData(curve), [0.3, 0.7]))[:, 0]
            # A prior far wider than the posterior is shown in part, or the posterior would be a mere line.
            landmarks += list(np.clip(quartiles, low - 3 * (high - low), high + 3 * (high - low)))
        margin = (max(landmarks) - min(landmarks)) / 8
        wide = np.linspace(min(landmarks) - margin, max(landmarks) + margin, 150)
        effect = np.union1d(wide, np.linspace(low - (high - low) / 4, high + (high - low) / 4, 120))
        effect = effect[(self.axis.ends[0] < effect) & (effect < self.axis.ends[1])]

        x = self.axis.from_effect(effect)
        log_prior = _log_density(curve, self.axis, x, (EVERYWHERE,))
        log_likelihood = self.likelihood.log(x[:, None], last)[:, 0]
        posterior = np.exp(log_prior + log_likelihood - self._log_total[-1])
        prior = np.exp(log_prior - log_prior_mass(self.prior, self.axis, (EVERYWHERE,))) if proper else None
        likelihood = np.exp(log_likelihood - log_likelihood.max(initial=-np.inf)) * posterior.max(initial=0)
        return Curves(effect, prior, likelihood, posterior)

    @cached_property
    def _log_total(self) -> Floats:
        return log_area(self.likelihood, density(self.prior, self.axis), [EVERYWHERE])

    def _axis_quantiles(self, likelihood: Likelihood, shares: Sequence[float]) -> Floats:
        result = np.empty((len(shares), len(likelihood.centre)))
        for part, count, panels in cover(likelihood, density(self.prior, self.axis), EVERYWHERE):
            result[:, part] = panels.quantiles(count, shares)
        return result

    def _moments(self) -> tuple[Floats | None, Floats | None]:
        curve = density(self.prior, self.axis)
        tail = math.inf if math.isfinite(self.axis.ends[0]) else curve.tail + self.likelihood.tail
        if tail <= 2:
            return None, None
        median, spread = self.interval[1], self.interval[2] - self.interval[0]

        def expect(weight: Transform) -> Floats:
            weighted = _Weighted(self.likelihood, self.axis, median, spread, weight)
            return np.exp(log_area(weighted, curve, [EVERYWHERE]) - self._log_total)

        # The integrator works in logs, so z is written as a difference of two smooth, positive functions.
        shift = (expect(lambda z: np.exp(np.arcsinh(z))) - expect(lambda z: np.exp(-np.arcsinh(z)))) / 2
        sd = spread * np.sqrt(np.maximum(expect(lambda z: 1 + z * z) - 1 - shift**2, 0)) if tail > 3 else None
        return median + spread * shift, sd

    def _located(self, span: Span) -> tuple[Span]:
        return ((self.axis.locate(span[0]), self.axis.locate(span[1])),)

    def _share(self, span: Span) -> Floats:
        inside = log_area(self.likelihood, density(self.prior, self.axis), self._located(span))
        return np.exp(inside - self._log_total)

    def _prior_share(self, span: Span) -> float | None:
        if self.prior.family == "flat":
            return None
        whole = log_prior_mass(self.prior, self.axis, (EVERYWHERE,))
        return math.exp(log_prior_mass(self.prior, self.axis, self._located(span)) - whole)


def prior_curve(prior: Prior, axis: Axis, spans: tuple[Span, ...]) -> tuple[Floats, Floats]:
    """Effects, and the density at each of a prior that is cut to `spans`."""
    curve = density(prior, axis)
    low, high = effect_quantiles(NoData(curve), prior, axis, [EVERYWHERE], 7)[[0, -1]]
    effect = np.linspace(low - (high - low) / 2, high + (high - low) / 2, 301)
    effect = effect[(axis.ends[0] < effect) & (effect < axis.ends[1])]
    return effect, np.exp(
        _log_density(curve, axis, axis.from_effect(effect), spans) - log_prior_mass(prior, axis, spans)
    )


def _log_density(curve: Density, axis: Axis, x: Floats, spans: tuple[Span, ...]) -> Floats:
    """Per unit of the effect, not of the axis."""
    inside = np.any([(max(low, curve.low) <= x) & (x <= min(high, curve.high)) for low, high in spans], axis=0)
    return np.where(inside, curve.log(x) - axis.log_slope(x), -np.inf)


class _Weighted(Likelihood):
    """A likelihood times a function of the standardized effect, whose expectation it then gives."""

    def __init__(self, inner: Likelihood, axis: Axis, median: Floats, spread: Floats, weight: Transform) -> None:
        self.inner, self.axis, self.median, self.weight = inner, axis, median, weight
        self.centre, self.width, self.spread = inner.centre, inner.width, np.maximum(spread, 1e-300)

    def log(self, x: Floats, looks: Ints) -> Floats:
        z = (self.axis.to_effect(x) - self.median[looks]) / self.spread[looks]
        return self.inner.log(x, looks) + np.log(self.weight(np.clip(z, -1e150, 1e150)))

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        return self.inner.bumps(looks)
