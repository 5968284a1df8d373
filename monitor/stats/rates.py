"""Two groups' counts under a beta prior: a rate for each group, against one shared rate."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from monitor.stats.arrays import Floats, Ints, expit, log_binomial
from monitor.stats.axes import RATE, density
from monitor.stats.likelihoods import Binomial, Likelihood
from monitor.stats.marginals import EVERYWHERE, Span, log_area
from monitor.stats.posterior import Curves, EffectPosterior, Posterior
from monitor.stats.priors import Prior

Shapes = tuple[Floats, Floats]
"""The a and b of a beta distribution, for each look."""
Cdf = Callable[[Floats, Ints], Floats]
_LARGE_COUNT = 1500


@dataclass(frozen=True)
class SeparateRates:
    first: Binomial
    second: Binomial
    prior: Prior

    @property
    def groups(self) -> tuple[Binomial, Binomial]:
        return self.first, self.second

    def posterior(self, credible_level: float, shape: tuple[int, ...]) -> Posterior:
        return DifferencePosterior(self.prior, credible_level, shape, self)

    def updated(self, group: Binomial) -> Shapes:
        a, b = self.prior.parameters
        return a + group.successes, b + group.n - group.successes

    def log_bf10(self, direction: str) -> Floats:
        first, second = self.groups
        shared = first.pooled_with(second)
        log_first, log_second, log_shared = (special.betaln(*self.updated(g)) for g in (first, second, shared))
        two_sided = log_first + log_second - log_shared - special.betaln(*self.prior.parameters)
        if direction == "two-sided":
            return two_sided
        higher, lower, log_total = (first, second, log_first) if direction == "greater" else (second, first, log_second)
        ordered = log_area(_Above(higher, self.updated(lower)), density(self.prior, RATE), [EVERYWHERE])
        return two_sided + math.log(2) + np.minimum(ordered - log_total, 0)


class _Above(Likelihood):
    """One group's likelihood, times the chance that the other group's rate is lower."""

    def __init__(self, group: Binomial, other: Shapes) -> None:
        self.group, (self.a, self.b) = group, other
        self.centre, self.width = group.centre, group.width

    def log(self, x: Floats, looks: Ints) -> Floats:
        a, b = (np.broadcast_to(shape[looks], x.shape) for shape in (self.a, self.b))
        return self.group.log(x, looks) + _log_beta_cdf(a, b, x)

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        a, b = self.a[looks], self.b[looks]
        return [*super().bumps(looks), (np.log(a / b), np.sqrt(1 / a + 1 / b))]


def _log_beta_cdf(a: Floats, b: Floats, log_odds: Floats) -> Floats:
    """The exact function slows as the counts grow, so large ones take Barndorff-Nielsen's r* approximation."""
    share, step = a / (a + b), log_odds - np.log(a / b)
    information = a * (1 - share)
    # r* is 0/0 at the centre, and loses accuracy far from it.
    large = (np.minimum(a, b) >= _LARGE_COUNT) & (np.abs(step) < 1) & (information * step**2 > 1e-4)
    result = np.empty(log_odds.shape)
    result[~large] = _exact_log_beta_cdf(a[~large], b[~large], log_odds[~large])
    a, share, step, information = a[large], share[large], step[large], information[large]
    growth = share * np.expm1(step)
    root = np.sign(step) * np.sqrt(2 * a * (np.log1p(growth) / share - step))
    score = np.sqrt(information) * growth / share / (1 + growth)
    result[large] = special.log_ndtr(root + np.log(score / root) / root)
    return result


def _exact_log_beta_cdf(a: Floats, b: Floats, log_odds: Floats) -> Floats:
    rate = expit(log_odds)
    chance = special.betainc(a, b, rate)
    near_one = log_odds > 15  # where the rate itself has lost its digits
    chance[near_one] = special.betaincc(b[near_one], a[near_one], expit(-log_odds[near_one]))
    result = np.log(np.maximum(chance, 1e-300))
    # Far in the tail betainc underflows, and there its continued fraction (DLMF 8.17.22) needs few terms.
    far = (chance < 1e-200) | (log_odds < -600)
    a, b, x, fraction = a[far], b[far], rate[far], 1.0
    for m in range(12, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
    result[far] = log_binomial(a, a + b, log_odds[far]) - special.betaln(a, b) - np.log(a * fraction)
    return result


@dataclass(frozen=True)
class DifferencePosterior(Posterior):
    """Of the first rate minus the second."""

    model: SeparateRates

    @property
    def effect(self) -> str:
        return "difference of rates"

    @property
    def rates(self) -> tuple[Posterior, ...]:
        return tuple(EffectPosterior(self.prior, self.level, self.shape, g, RATE) for g in self.model.groups)

    @cached_property
    def _difference(self) -> "_Difference":
        return _Difference(*map(self.model.updated, self.model.groups))

    @cached_property
    def _prior_difference(self) -> "_Difference":
        a, b = (np.array([shape]) for shape in self.prior.parameters)
        return _Difference((a, b), (a, b))

    def quantiles(self, shares: Sequence[float]) -> Floats:
        return self._difference.quantiles(shares)

    def curves(self) -> Curves:
        low, high = self.quantiles([0.001, 0.999])[:, -1]
        margin = (high - low) / 2
        edges = np.linspace(max(min(low, 0) - margin, -1), min(max(high, 0) + margin, 1), 161)
        prior, posterior = (
            np.diff(law.below(edges, np.full(len(edges), len(law.mean) - 1))) / np.diff(edges)
            for law in (self._prior_difference, self._difference)
        )
        return Curves((edges[1:] + edges[:-1]) / 2, prior, None, posterior)

    def _moments(self) -> tuple[Floats, Floats]:
        return self._difference.mean, self._difference.sd

    def _share(self, span: Span) -> Floats:
        return self._difference.share(span)

    def _prior_share(self, span: Span) -> float:
        return float(self._prior_difference.share(span)[0])


class _Difference:
    """One beta variable minus another: the wider one's distribution function, averaged over the narrower."""

    def __init__(self, first: Shapes, second: Shapes) -> None:
        means = [a / (a + b) for a, b in (first, second)]
        variances = [m * (1 - m) / (a + b + 1) for m, (a, b) in zip(means, (first, second), strict=True)]
        self.mean, self.sd = means[0] - means[1], np.sqrt(variances[0] + variances[1])
        # p1 - p2 is also (1 - p2) - (1 - p1), so the narrower variable can always be the one subtracted.
        swap = variances[0] < variances[1]
        self.wide, self.narrow = np.where(swap, second[::-1], first), np.where(swap, first[::-1], second)
        # A small shape makes the density steep at 0 or 1, which takes many more nodes to follow.
        smallest = np.min([*first, *second], axis=0)
        self.node_counts = np.select([smallest >= 5, smallest >= 1], [25, 200], 3200)

    def share(self, span: Span) -> Floats:
        looks = np.arange(len(self.mean))
        low, high = (self.below(np.full(len(looks), np.clip(end, -1, 1)), looks) for end in span)
        return high - low

    def below(self, difference: Floats, looks: Ints) -> Floats:
        result = np.empty(len(looks))
        for part, cdf in self._parts(looks):
            result[part] = cdf(difference[part], np.arange(len(part)))
        return result

    def quantiles(self, shares: Sequence[float]) -> Floats:
        result, wanted = np.empty((len(shares), len(self.mean))), np.array(shares)[:, None]
        for part, cdf in self._parts(np.arange(len(self.mean))):
            mean, sd = self.mean[part], self.sd[part]

            def excess(z: Floats, i: Ints, share: Floats, cdf: Cdf = cdf, at: Shapes = (mean, sd)) -> Floats:
                return special.ndtri(np.clip(cdf(at[0][i] + z * at[1][i], i), 1e-15, 1 - 1e-15)) - special.ndtri(share)

            # Cantelli's inequality brackets any quantile.
            bracket = -np.sqrt(1 / wanted), np.sqrt(1 / (1 - wanted))
            found = find_root(excess, bracket, args=(np.arange(len(part)), wanted), tolerances={"xatol": 1e-6})
            result[:, part] = np.clip(mean + sd * found.x, -1, 1)
        return result

    def _parts(self, looks: Ints) -> Iterator[tuple[Ints, Cdf]]:
        """Positions in `looks` that share a rule, a few at a time, each with its distribution function."""
        for count in np.unique(self.node_counts[looks]):
            scores = np.linspace(-6, 6, count)
            weights = special.softmax(-(scores**2) / 2)
            positions = np.flatnonzero(self.node_counts[looks] == count)
            for part in np.array_split(positions, len(positions) * count // 200_000 + 1):
                nodes = special.betaincinv(*self.narrow[:, looks[part], None], special.ndtr(scores))
                yield part, partial(_averaged_cdf, self.wide[:, looks[part], None], nodes, weights)


def _averaged_cdf(wide: Floats, nodes: Floats, weights: Floats, difference: Floats, i: Ints) -> Floats:
    return special.betainc(wide[0, i], wide[1, i], np.clip(nodes[i] + difference[..., None], 0, 1)) @ weights
