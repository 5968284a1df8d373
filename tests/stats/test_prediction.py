"""The predictive probability of success, against sums and simulations that take no shortcut."""

import math

import numpy as np
import pytest
from scipy import stats

from monitor import calculate
from monitor.stats.prediction import Goal, Sizes, chance_of_reaching

SPANS = [(0.05, math.inf), (-math.inf, 0.3), (-0.2, 0.35)]


def predicted(goal, posterior, now, total):
    return chance_of_reaching(goal, posterior, Sizes.filled_to(np.array([total]), np.array(now, float)[:, None]))[0]


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize(("now", "final"), [((8, 11), (20, 20)), ((22, 4), (22, 18))])
def test_two_rates_against_the_sum_over_every_ending(span, now, final):
    prior = {"prior": "beta(2, 1.5)"}
    more = [np.arange(end - n + 1) for n, end in zip(now, final, strict=True)]
    first, second = (own.ravel() for own in np.meshgrid(*more, indexing="ij"))
    ends = calculate(
        "two-proportions", successes1=now[0] // 2 + first, n1=final[0], successes2=2 + second, n2=final[1], **prior
    )
    weights = stats.betabinom.pmf(first, more[0][-1], 2 + now[0] // 2, 1.5 + now[0] - now[0] // 2)
    weights *= stats.betabinom.pmf(second, more[1][-1], 2 + 2, 1.5 + now[1] - 2)
    expected = weights[ends.posterior.probability(*span) >= 0.7].sum()

    so_far = calculate("two-proportions", successes1=now[0] // 2, n1=now[0], successes2=2, n2=now[1], **prior)
    assert predicted(Goal(span, 0.7), so_far.posterior, now, 40) == pytest.approx(expected, abs=1e-9)
    assert 0 < expected < 1


@pytest.mark.parametrize("span", [(0.2, math.inf), *SPANS[1:]])
def test_one_rate_against_the_sum_over_every_ending(span):
    more = np.arange(41)
    chances = np.diff([stats.beta.cdf(end, 6 + more, 56 - more) for end in span], axis=0)[0]
    expected = stats.betabinom.pmf(more, 40, 6, 16)[chances >= 0.9].sum()
    posterior = calculate("proportion", successes=5, n=20).posterior
    assert predicted(Goal(span, 0.9), posterior, [20], 60) == pytest.approx(expected)


@pytest.mark.parametrize("span", SPANS)
def test_the_normal_approximation_against_simulated_endings(span):
    """Uneven groups of 30 and 50 are filled to 100 each. Each ending draws an effect and an SD from the posterior."""
    rng = np.random.default_rng(1)
    runs = 4000
    so_far = calculate("t", t=0.7, n1=30, n2=50).posterior
    effect = so_far.quantiles(((np.arange(runs) + 0.5) / runs).tolist())[:, 0]
    sd = np.sqrt(78 / rng.chisquare(78, runs))
    difference = 0.7 * math.sqrt(1 / 30 + 1 / 50)
    shared = rng.normal((30 * (difference - effect * sd)) / 80, sd / math.sqrt(80))
    means = []
    squares = 78.0
    for n, mean, true in ((30, difference, shared + effect * sd), (50, 0, shared)):
        new = rng.normal(true, sd, (100 - n, runs))
        means.append((n * mean + new.sum(axis=0)) / 100)
        squares = squares + n * (mean - means[-1]) ** 2 + ((new - means[-1]) ** 2).sum(axis=0)
    t = (means[0] - means[1]) / np.sqrt(squares / 198 * 2 / 100)
    expected = np.mean(calculate("t", t=t, n1=100, n2=100).posterior.probability(*span) >= 0.9)
    assert predicted(Goal(span, 0.9), so_far, [30, 50], 200) == pytest.approx(expected, abs=0.03)
    assert 0.1 < expected < 0.9
