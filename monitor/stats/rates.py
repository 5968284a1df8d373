"""Two groups' counts under a beta prior: a rate for each group, against one shared rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaln

from monitor.stats import beta
from monitor.stats.arrays import Floats, Ints
from monitor.stats.axes import RATE, Span, density
from monitor.stats.likelihoods import Binomial, Likelihood
from monitor.stats.marginals import EVERYWHERE, log_area
from monitor.stats.posterior import DRAWN_SHARES, Curves, EffectPosterior, Posterior
from monitor.stats.priors import Prior


@dataclass(frozen=True)
class SeparateRates:
    first: Binomial
    second: Binomial
    prior: Prior

    def log_bf10(self, direction: str) -> Floats:
        """Return the log Bayes factor of separate rates against one.

        Under beta(a, b), y successes in n have the marginal likelihood m(y, n) = B(a + y, b + n - y) / B(a, b), so

            BF10 = m(y₁, n₁) m(y₂, n₂) / m(y₁ + y₂, n₁ + n₂).

        A direction multiplies that by the posterior over the prior probability of its order (Klugkist, Kato &
        Hoijtink 2005), and the prior probability is 1/2.
        """
        apart = self._log_beta(self.first) + self._log_beta(self.second)
        two_sided = apart - self._log_beta(self.first.pooled_with(self.second)) - betaln(*self.prior.parameters)
        if direction == "two-sided":
            return two_sided
        if direction == "greater":
            return two_sided + math.log(2) + self._log_chance_of_order(self.first, self.second)
        return two_sided + math.log(2) + self._log_chance_of_order(self.second, self.first)

    def posterior(self, credible_level: float, shape: tuple[int, ...]) -> Posterior:
        return DifferencePosterior(self.prior, credible_level, shape, self)

    def updated(self, group: Binomial) -> beta.Shapes:
        """Return the shapes of a group's posterior."""
        a, b = self.prior.parameters
        return a + group.successes, b + group.n - group.successes

    def _log_beta(self, group: Binomial) -> Floats:
        return betaln(*self.updated(group))

    def _log_chance_of_order(self, higher: Binomial, lower: Binomial) -> Floats:
        ordered = log_area(_Above(higher, self.updated(lower)), density(self.prior, RATE), [EVERYWHERE])
        return np.minimum(ordered - self._log_beta(higher), 0)


class _Above(Likelihood):
    """One group's likelihood, times the chance that the other group's rate is lower."""

    def __init__(self, group: Binomial, other: beta.Shapes) -> None:
        self.group = group
        self.other = other
        self.centre = group.centre
        self.width = group.width

    def log(self, x: Floats, looks: Ints) -> Floats:
        a, b = (np.broadcast_to(shape[looks], x.shape) for shape in self.other)
        return self.group.log(x, looks) + beta.log_cdf(a, b, x)

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        """The chance rises steeply at the other group's log odds, so the integrator needs edges there too."""
        a, b = (shape[looks] for shape in self.other)
        return [*super().bumps(looks), (np.log(a / b), np.sqrt(1 / a + 1 / b))]


@dataclass(frozen=True)
class DifferencePosterior(Posterior):
    """The posterior of the first rate minus the second."""

    model: SeparateRates

    @property
    def effect(self) -> str:
        return "difference of rates"

    @property
    def rates(self) -> tuple[Posterior, ...]:
        groups = (self.model.first, self.model.second)
        return tuple(EffectPosterior(self.prior, self.level, self.shape, group, RATE) for group in groups)

    @cached_property
    def _difference(self) -> beta.Difference:
        return beta.Difference(self.model.updated(self.model.first), self.model.updated(self.model.second))

    @cached_property
    def _prior_difference(self) -> beta.Difference:
        a, b = (np.array([shape]) for shape in self.prior.parameters)
        return beta.Difference((a, b), (a, b))

    def quantiles(self, shares: Sequence[float]) -> Floats:
        return self._difference.quantiles(shares)

    def curves(self) -> Curves:
        low, high = self.quantiles(DRAWN_SHARES)[:, -1]
        margin = (high - low) / 2
        left = max(min(low, 0) - margin, -1)
        right = min(max(high, 0) + margin, 1)
        edges = np.linspace(left, right, 161)
        middles = (edges[1:] + edges[:-1]) / 2
        return Curves(middles, _histogram(self._prior_difference, edges), None, _histogram(self._difference, edges))

    def _moments(self) -> tuple[Floats, Floats]:
        return self._difference.mean, self._difference.sd

    def _share(self, span: Span) -> Floats:
        return self._difference.share(span)

    def _prior_share(self, span: Span) -> float:
        return float(self._prior_difference.share(span)[0])


def _histogram(difference: beta.Difference, edges: Floats) -> Floats:
    """Return the mean density between each two edges, at the last look."""
    last_look = np.full(len(edges), len(difference.mean) - 1)
    return np.diff(difference.below(edges, last_look)) / np.diff(edges)
