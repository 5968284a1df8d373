"""The chance that a study, once it has all its observations, will give enough probability to a range of effects.

This is the predictive probability of success (Spiegelhalter, Freedman & Blackburn 1986; Saville, Connor, Ayers &
Alvarez 2014). SciPy is slow to import, and every command loads the criteria, so it is imported where it is used.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.axes import Span
from monitor.stats.likelihoods import Binomial, Likelihood
from monitor.stats.posterior import EffectPosterior, Posterior
from monitor.stats.priors import Prior

MOST_SUMMED = 10_000
"""The largest final n for the exact sum over two rates, whose cost grows with it."""
_LEAST_CHANCE = 1e-12  # so that a normal score is finite
_ONE_SD = (0.158655254, 0.5, 0.841344746)  # the shares of a normal distribution below -1, 0 and 1
_HALVINGS = 50  # after which a bisection has reached the precision of a float


class Goal(NamedTuple):
    """It is reached when the posterior gives at least this probability to the span."""

    span: Span
    probability: float


class Sizes(NamedTuple):
    """The sizes of the groups, as [group, look]."""

    now: Floats
    final: Floats

    @classmethod
    def filled_to(cls, total: Floats, now: Floats) -> "Sizes":
        """Fill the groups to equal shares of the total. One that is past its share stays as it is."""
        groups = len(now)
        final = now.copy()
        left = np.maximum(np.rint(total), now.sum(axis=0))
        for placed, group in enumerate(np.argsort(-now, axis=0, kind="stable")):
            looks = np.arange(now.shape[1])
            final[group, looks] = np.maximum(now[group, looks], np.ceil(left / (groups - placed)))
            left = left - final[group, looks]
        return cls(now, final)


def as_normal_score(chances: Floats | Sequence[float]) -> Floats:
    if not len(chances):
        return np.zeros(0)
    from scipy.special import ndtri

    return ndtri(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def chance_of_reaching(goal: Goal, posterior: Posterior, sizes: Sizes) -> Floats:
    """Return the chance at each look: exactly under beta priors on rates, and otherwise by a normal approximation."""
    rates = [rate.likelihood for rate in posterior.rates or [posterior] if isinstance(rate, EffectPosterior)]
    counts = [likelihood for likelihood in rates if isinstance(likelihood, Binomial)]
    if counts and posterior.prior.family == "beta":
        return _by_counting(goal, posterior.prior, counts, sizes.final)
    assert isinstance(posterior, EffectPosterior)
    return _by_normal_approximation(goal, posterior, sizes)


# Rates


def _by_counting(goal: Goal, prior: Prior, groups: list[Binomial], final: Floats) -> Floats:
    """Add up the beta-binomial chances of all the final counts of successes that would reach the goal."""
    chances = np.empty(final.shape[1])
    all_sizes = np.vstack([[group.n for group in groups], final]).astype(int)
    distinct, kinds = np.unique(all_sizes, axis=1, return_inverse=True)
    for kind, sizes in enumerate(distinct.T.tolist()):
        [looks] = (kinds.ravel() == kind).nonzero()
        now = sizes[: len(groups)]
        final_n = sizes[len(groups) :]
        first, *second = (
            _final_counts(prior, group.successes[looks], n, total)
            for group, n, total in zip(groups, now, final_n, strict=True)
        )
        # For each final count in the second group, those in the first that reach the goal lie in one stretch.
        start, stop = _reaching(goal, prior, *final_n)
        fewer_than = np.pad(first.chances.cumsum(axis=1), ((0, 0), (1, 0)))
        given_second = fewer_than[:, stop] - fewer_than[:, start]
        if second:
            chances[looks] = (given_second @ second[0].chances.T)[first.rows, second[0].rows]
        else:
            chances[looks] = given_second[first.rows, 0]
    return np.clip(chances, 0, 1)


class _FinalCounts(NamedTuple):
    chances: Floats
    """[distinct count so far, final count]"""
    rows: Ints
    """The row of each look."""


def _final_counts(prior: Prior, successes: Floats, n: int, final_n: int) -> _FinalCounts:
    """Of m more, y succeed with the chance C(m, y) B(a + y, b + m - y) / B(a, b), under a posterior beta(a, b)."""
    from scipy.special import betaln

    so_far, rows = np.unique(successes.astype(int), return_inverse=True)
    a, b = _updated(prior, so_far[:, None], n)
    m = final_n - n
    y = np.arange(m + 1)
    log_choose = -math.log(m + 1) - betaln(y + 1, m - y + 1)
    chances = np.zeros((len(so_far), final_n + 1))
    np.put_along_axis(chances, so_far[:, None] + y, np.exp(log_choose + betaln(a + y, b + m - y) - betaln(a, b)), 1)
    return _FinalCounts(chances, rows)


def _updated(prior: Prior, successes: Ints, n: int) -> tuple[Floats, Floats]:
    a, b = prior.parameters
    return a + successes.astype(float), b + n - successes.astype(float)


@lru_cache(maxsize=256)
def _reaching(goal: Goal, prior: Prior, first_n: int, second_n: int | None = None) -> tuple[Ints, Ints]:
    """Give the start and the stop of the first group's final counts that reach the goal, for each of the second's."""
    from scipy.special import betainc

    from monitor.stats.beta import Difference

    a, b = prior.parameters
    low, high = goal.span
    second = np.arange(1 if second_n is None else second_n + 1)

    def reaches(counts: Ints, among: Ints) -> Bools:
        shapes = _updated(prior, counts, first_n)
        if second_n is None:
            chance = betainc(*shapes, min(high, 1)) - betainc(*shapes, max(low, 0))
        else:
            chance = Difference(shapes, _updated(prior, among, second_n)).share(goal.span)
        return chance >= goal.probability

    # The probability rises towards the count that puts the effect in the middle of the span, and falls beyond it.
    second_rate = 0 if second_n is None else (a + second) / (a + b + second_n)
    middle = np.clip((low + high) / 2 + second_rate + np.zeros(len(second)), 0, 1)
    best = np.clip(np.rint(middle * (a + b + first_n) - a), 0, first_n).astype(int)
    start = _edge(reaches, best, np.full(len(second), -1)) + 1
    stop = _edge(reaches, best, np.full(len(second), first_n + 1))
    return start, np.where(reaches(best, second), stop, start)


def _edge(reaches: Callable[[Ints, Ints], Bools], inside: Ints, outside: Ints) -> Ints:
    """Find by bisection the first count, going from `inside` towards `outside`, that does not reach the goal."""
    inside = inside.copy()
    while len(open_ := np.flatnonzero(np.abs(outside - inside) > 1)):
        between = (inside[open_] + outside[open_]) // 2
        does = reaches(between, open_)
        inside[open_[does]] = between[does]
        outside[open_[~does]] = between[~does]
    return outside


# Any other effect


def _by_normal_approximation(goal: Goal, posterior: EffectPosterior, sizes: Sizes) -> Floats:
    """Take the posterior for N(m, s²) on the effect's axis, and the estimate from the rest of the data for normal too.

    If that estimate has the precision J, the final posterior has the variance S² = 1/(1/s² + J), and its mean is
    predicted as N(m, s² - S²) (Spiegelhalter, Abrams & Myles 2004, section 6.6).
    """
    from scipy.special import ndtr

    lower, m, upper = posterior.axis_quantiles(_ONE_SD)
    s = (upper - lower) / 2

    # The variance of a mean, or of a difference between groups, goes by the sum of 1/n.
    growth = (1 / sizes.now).sum(axis=0) / (1 / sizes.final).sum(axis=0) - 1
    final_sd = 1 / np.sqrt(1 / s**2 + _information(posterior.likelihood) * growth)
    spread = np.sqrt(np.maximum(s**2 - final_sd**2, (_LEAST_CHANCE * s) ** 2))

    low, high = map(posterior.axis.locate, goal.span)
    margin = _margin((high - low) / final_sd, goal.probability) * final_sd
    return np.maximum(ndtr((high - margin - m) / spread) - ndtr((low + margin - m) / spread), 0)


def _information(likelihood: Likelihood) -> Floats:
    """Return the curvature of the log likelihood at its peak, which is 1/SE²."""
    step = likelihood.width / 4
    x = likelihood.centre + np.array([[-1], [0], [1]]) * step
    before, peak, after = likelihood.log(x, np.arange(len(step)))
    return np.maximum(2 * peak - before - after, 0) / step**2


def _margin(width: Floats, probability: float) -> Floats:
    """Return how many SDs inside a span a normal distribution's mean must lie, to give the span this probability.

    That is the k at which Φ(k) - Φ(k - width) = probability. If the span is too narrow, it is half its width.
    """
    from scipy.special import ndtr, ndtri

    short = np.minimum(ndtri(probability), width / 2)
    enough = np.minimum(ndtri((1 + probability) / 2), width / 2)
    for _ in range(_HALVINGS if np.isfinite(width).any() else 0):
        between = (short + enough) / 2
        will_do = ndtr(between) - ndtr(between - width) >= probability
        enough = np.where(will_do, between, enough)
        short = np.where(will_do, short, between)
    return short
