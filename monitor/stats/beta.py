"""The beta distribution, where SciPy stops: the log of its distribution function, and the difference of two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from monitor.stats.arrays import EPSILON, TINY, Floats, Ints, expit, log_binomial
from monitor.stats.axes import Span

Shapes = tuple[Floats, Floats]
"""The a and b of a beta distribution, for each look."""

# Tuned: the exact function slows as both shapes grow, while the approximation improves. It is held by
# `test_the_order_of_two_rates_with_large_counts_against_its_finite_sum`.
_LARGE_SHAPE = 1500
_FRACTION_PAIRS = 12  # tuned: so far into the tail, few terms of the continued fraction count
# Tuned: a small shape makes the density steep at 0 or 1, which takes many more nodes to follow. These are the nodes
# for each least shape, held by `test_separate_rates_against_direct_integration`.
_NODES_FROM_SHAPE = {5: 25, 1: 200, 0: 3200}
_FURTHEST_SCORE = 6  # a normal score beyond it has a chance of 2e-9
_NODES_AT_ONCE = 200_000  # so that memory stays flat


def log_cdf(a: Floats, b: Floats, log_odds: Floats) -> Floats:
    """Return log I_p(a, b), the log of the chance that a beta variable is below the p that has these log odds."""
    share = a / (a + b)
    step = log_odds - np.log(a / b)
    # r* loses accuracy far from the centre, and is 0/0 at it, so the nearest hundredth of an SD is left out too.
    is_near = np.abs(step) < 1
    is_off_centre = a * (1 - share) * step**2 > 1e-4
    large = (np.minimum(a, b) >= _LARGE_SHAPE) & is_near & is_off_centre
    result = np.empty(log_odds.shape)
    result[~large] = _exact_log_cdf(a[~large], b[~large], log_odds[~large])
    result[large] = _approximate_log_cdf(a[large], share[large], step[large])
    return result


def _approximate_log_cdf(a: Floats, share: Floats, step: Floats) -> Floats:
    """Return log Φ(r*), where r* = r + log(q/r)/r (Barndorff-Nielsen 1986).

    The log odds x have the log density l(x) = a x - (a + b) log(1 + exp x), and `step` is x less its mode. There the
    curvature is j = a (1 - share), with share = a/(a + b). Then r = ±√(2 (l(mode) - l(x))), and q = -l'(x)/√j.
    """
    growth = share * np.expm1(step)
    r = np.sign(step) * np.sqrt(2 * a * (np.log1p(growth) / share - step))
    q = np.sqrt(a * (1 - share)) * growth / share / (1 + growth)
    return special.log_ndtr(r + np.log(q / r) / r)


def _exact_log_cdf(a: Floats, b: Floats, log_odds: Floats) -> Floats:
    chance = special.betainc(a, b, expit(log_odds))
    # Within exp(-15), or 3e-7, of 1, p has lost many of its digits, and 1 - p has not.
    near_one = log_odds > 15
    chance[near_one] = special.betaincc(b[near_one], a[near_one], expit(-log_odds[near_one]))
    result = np.log(np.maximum(chance, TINY))
    # These limits keep well clear of where the chance, or p itself, underflows.
    far = (chance < 1e-200) | (log_odds < -600)
    result[far] = _log_far_tail(a[far], b[far], log_odds[far])
    return result


def _log_far_tail(a: Floats, b: Floats, log_odds: Floats) -> Floats:
    """Return the log of I_p(a, b) = p^a (1 - p)^b / (a B(a, b)) / (1 + d₁/(1 + d₂/(1 + …))), from DLMF 8.17.22."""
    p = expit(log_odds)
    fraction = np.ones_like(p)
    for m in range(_FRACTION_PAIRS, 0, -1):
        d_even = m * (b - m) * p / ((a + 2 * m - 1) * (a + 2 * m))
        d_odd = -(a + m - 1) * (a + b + m - 1) * p / ((a + 2 * m - 2) * (a + 2 * m - 1))
        fraction = 1 + d_odd / (1 + d_even / fraction)
    return log_binomial(a, a + b, log_odds) - special.betaln(a, b) - np.log(a * fraction)


class Difference:
    """One beta variable minus another, independent one.

    P(X - Y ≤ d) = E[F(Y + d)], where F is the distribution function of X. With X the wider of the two, that is the mean
    of a smooth function. It is taken by the trapezoid rule over the normal scores of Y.
    """

    def __init__(self, first: Shapes, second: Shapes) -> None:
        first_mean, first_variance = _mean_and_variance(*first)
        second_mean, second_variance = _mean_and_variance(*second)
        self.mean = first_mean - second_mean
        self.sd = np.sqrt(first_variance + second_variance)
        # p1 - p2 is also (1 - p2) - (1 - p1), so the narrower variable can always be the one subtracted.
        swap = first_variance < second_variance
        self._wide = np.where(swap, second[::-1], first)
        self._narrow = np.where(swap, first[::-1], second)
        smallest = np.min([*first, *second], axis=0)
        self._node_counts = np.select([smallest >= least for least in _NODES_FROM_SHAPE], [*_NODES_FROM_SHAPE.values()])

    def share(self, span: Span) -> Floats:
        """Return the chance that the difference lies in the span, at each look."""
        looks = np.arange(len(self.mean))
        low, high = (np.full(len(looks), np.clip(end, -1, 1)) for end in span)
        return self.below(high, looks) - self.below(low, looks)

    def below(self, difference: Floats, looks: Ints) -> Floats:
        """Return the chance of less than each difference, at the look that goes with it."""
        result = np.empty(len(looks))
        for part, rule in self._rules(looks):
            result[part] = rule.cdf(difference[part], np.arange(len(part)))
        return result

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """Return the difference below which each share of the mass lies, as [share, look]."""
        result = np.empty((len(shares), len(self.mean)))
        for part, rule in self._rules(np.arange(len(self.mean))):
            result[:, part] = rule.quantiles(np.array(shares)[:, None], self.mean[part], self.sd[part])
        return result

    def _rules(self, looks: Ints) -> Iterator[tuple[Ints, "_Rule"]]:
        """Yield positions in `looks` that need the same number of nodes, a few at a time, with their rule."""
        for count in np.unique(self._node_counts[looks]):
            scores = np.linspace(-_FURTHEST_SCORE, _FURTHEST_SCORE, count)
            weights = special.softmax(-(scores**2) / 2)
            positions = np.flatnonzero(self._node_counts[looks] == count)
            for part in np.array_split(positions, len(positions) * count // _NODES_AT_ONCE + 1):
                nodes = special.betaincinv(*self._narrow[:, looks[part], None], special.ndtr(scores))
                a, b = self._wide[:, looks[part], None]
                yield part, _Rule(a, b, nodes, weights)


@dataclass(frozen=True)
class _Rule:
    """For a few looks, the shapes of the wider variable, and weighted values of the narrower as [look, node]."""

    a: Floats
    b: Floats
    nodes: Floats
    weights: Floats

    def cdf(self, difference: Floats, looks: Ints) -> Floats:
        shifted = np.clip(self.nodes[looks] + difference[..., None], 0, 1)
        return special.betainc(self.a[looks], self.b[looks], shifted) @ self.weights

    def quantiles(self, shares: Floats, mean: Floats, sd: Floats) -> Floats:
        def excess(z: Floats, looks: Ints, share: Floats) -> Floats:
            """In normal scores the distribution function is nearly straight, so its root is soon found."""
            chance = np.clip(self.cdf(mean[looks] + z * sd[looks], looks), EPSILON, 1 - EPSILON)
            return special.ndtri(chance) - special.ndtri(share)

        # Cantelli's inequality, P(Z ≥ k) ≤ 1/(1 + k²), brackets any quantile of a standardized variable.
        bracket = (-np.sqrt(1 / shares), np.sqrt(1 / (1 - shares)))
        found = find_root(excess, bracket, args=(np.arange(len(mean)), shares), tolerances={"xatol": 1e-6})
        return np.clip(mean + sd * found.x, -1, 1)


def _mean_and_variance(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    mean = a / (a + b)
    return mean, mean * (1 - mean) / (a + b + 1)
