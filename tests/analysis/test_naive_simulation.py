"""The planner against simulations that share no code with it: one study at a time, with SciPy's distributions."""

import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import monitor
from tests.support import TWO_GROUPS, protocol

RUNS = 1500
FLAT = {"scale": "raw", "prior": "normal(0, 1)", "estimation_prior": "flat"}
RATES = {"test": "two-proportions", "outcome": "y", "group": "arm", "levels": ["a", "b"], "prior": "beta(1, 1)"}


@cache
def t_for(bf10, df, size):
    """The |t| at which the default Bayes factor has this value (Rouder et al. 2009, equation 1), or 0 if none is."""

    def log_bf10(t):
        def given(g):
            return (1 + size * g) ** -0.5 * (1 + t * t / (1 + size * g) / df) ** (-(df + 1) / 2) * prior(g)

        return math.log(integrate.quad(given, 0, np.inf)[0]) + (df + 1) / 2 * math.log1p(t * t / df)

    def prior(g):
        return 0.5 / math.sqrt(math.pi) * g**-1.5 * math.exp(-0.25 / g)

    return optimize.brentq(lambda t: log_bf10(t) - math.log(bf10), 0, 12) if log_bf10(0) < math.log(bf10) else 0


def by_bayes_factor(x, upper, lower=None):
    t = abs(x.mean()) / x.std(ddof=1) * math.sqrt(len(x))
    if t >= t_for(upper, len(x) - 1, len(x)):
        return "h1"
    return "h0" if lower and t < t_for(lower, len(x) - 1, len(x)) else None


def chance_below(x, value):
    return stats.t._cdf((value - x.mean()) / x.std(ddof=1) * math.sqrt(len(x)), len(x) - 1)


@cache
def chance_first_is_higher(first, n1, second, n2):
    """By the finite sum for whole shapes."""
    return stats.betabinom.cdf(first, n1 + 1, second + 1, n2 - second + 1)


@cache
def chance_of_success(first, second, n, final):
    more = np.arange(final - n + 1)
    weights = np.outer(*(stats.betabinom.pmf(more, final - n, 1 + own, 1 + n - own) for own in (first, second)))
    return weights[
        stats.betabinom.cdf(first + more[:, None], final + 1, second + more + 1, final - second - more + 1) >= 0.95
    ].sum()


def success_and_futility(rng):
    x = rng.normal(0.25, 1, 100)
    for n, probability in zip((30, 60, 100), (0.995, 0.99, 0.97), strict=True):
        if 1 - chance_below(x[:n], 0) >= probability:
            return "success", n
        if chance_below(x[:n], 0.3) >= 0.9:
            return "futility", n
    return "inconclusive", 100


def predictive_for_rates(rng):
    first, second = (rng.random((2, 40)) < [[0.5], [0.3]]).cumsum(axis=1).tolist()
    for n in (20, 30, 40):
        if chance_first_is_higher(first[n - 1], n, second[n - 1], n) >= 0.95:
            return "success", 2 * n
        if n < 40 and chance_of_success(first[n - 1], second[n - 1], n, 40) <= 0.1:
            return "futility", 2 * n
    return "inconclusive", 80


def predictive_for_means(rng):
    x = rng.normal(0.15, 1, 200)
    for n in (100, 150, 200):
        if 1 - chance_below(x[:n], 0) >= 0.975:
            return "success", n
        z = x[:n].mean() / x[:n].std(ddof=1) * math.sqrt(n)
        if n < 200 and (z - 1.96 * math.sqrt(n / 200)) / math.sqrt(1 - n / 200) <= stats.norm._ppf(0.2):
            return "futility", n
    return "inconclusive", 200


def harm_alone(rng):
    benefit, harm = rng.normal([[0.3], [0.2]], 1, (2, 80))
    for n in (20, 40, 60, 80):
        verdicts = {by_bayes_factor(benefit[:n], 10, 1 / 4), by_bayes_factor(harm[:n], 3)} - {None}
        if verdicts:
            return verdicts.pop() if len(verdicts) == 1 else "mixed", n
    return "inconclusive", 80


def any_one(rng):
    both = rng.normal([[0.3], [0.2]], 1, (2, 80))
    for n in (20, 40, 60, 80):
        if any(by_bayes_factor(x[:n], 6) for x in both):
            return "h1", n
    return "inconclusive", 80


def whole_study(rng):
    x = rng.normal(0.4, 1, 90)
    is_in = rng.random(90) < 0.4
    for n in (30, 60, 90):
        own = x[:n][is_in[:n]]
        if len(own) >= 10 and by_bayes_factor(own, 4):
            return "h1", n
    return "inconclusive", 90


def by_events(rng):
    has_event = rng.random((2, 400)) < [[0.3], [0.15]]
    due = [15, 30]
    for n in range(10, 400, 10):
        first, second = has_event[:, :n].sum(axis=1).tolist()
        if first + second >= due[0]:
            if chance_first_is_higher(first, n, second, n) >= 0.975:
                return "success", 2 * n
            due = [events for events in due if events > first + second]
            if not due:
                return "inconclusive", 2 * n
    raise AssertionError


def weekly_until(rng):
    x = rng.normal(0.3, 1, 68)
    for n in (28, 42, 56, 68):  # two a day, for four weeks and six days
        if verdict := by_bayes_factor(x[:n], 4, 1 / 4):
            return verdict, n
    return "inconclusive", 68


def two_tests(rule, **harm):
    given = protocol(stopping=rule | {"every": 20, "max_n": 80})
    given["hypotheses"].append({"name": "harm", "test": "one-sample", "outcome": "y"} | harm)
    return given


def success(probability):
    return {"success": {"above": 0, "probability": probability}}


RULES = {
    success_and_futility: (
        protocol(
            stopping=success([0.995, 0.99, 0.97])
            | {"futility": {"below": 0.3, "probability": 0.9}, "every": [30, 60, 100]},
            **FLAT,
        ),
        {"effect": 0.25, "sd": 1},
    ),
    predictive_for_rates: (
        protocol(stopping=success(0.95) | {"futility": {"predictive": 0.1}, "every": 20, "max_n": 80}, **RATES),
        {"effect": 0.2, "base_rate": 0.3},
    ),
    predictive_for_means: (
        protocol(stopping=success(0.975) | {"futility": {"predictive": 0.2}, "every": [100, 150, 200]}, **FLAT),
        {"effect": 0.15, "sd": 1},
    ),
    harm_alone: (
        two_tests({"upper": 10, "lower": "1/4"}, stopping={"upper": 3, "lower": False, "alone": True}),
        {"effect": {"main": 0.3, "harm": 0.2}},
    ),
    any_one: (two_tests({"upper": 6, "lower": False, "require": "any"}), {"effect": {"main": 0.3, "harm": 0.2}}),
    whole_study: (
        protocol(stopping={"lower": False, "count": "study", "every": [30, 60, 90]}, where={"site": "a"}),
        {"effect": 0.4, "subgroup_share": 0.4},
    ),
    by_events: (
        protocol(stopping=success(0.975) | {"count": "events", "min_n": 15, "every": [15, 30]}, **RATES),
        {"effect": 0.15, "base_rate": 0.15, "batch_size": 20},
    ),
    weekly_until: (
        protocol(stopping={"every": "week", "until": "2027-02-03"}),
        {"effect": 0.3, "per_week": 14, "start": "2027-01-01"},
    ),
}


def simulated(study):
    rng = np.random.default_rng(5)
    endings, sizes = zip(*(study(rng) for _ in range(RUNS)), strict=True)
    return {ending: count / RUNS for ending, count in Counter(endings).items()}, np.array(sizes)


def near_share(share):
    """Within four simulation errors of the difference, if the planner has four times the runs."""
    return pytest.approx(share, abs=4 * math.sqrt(1.25 * share * (1 - share) / RUNS))


@pytest.mark.parametrize("study", RULES)
def test_the_planner_agrees_with_a_naive_simulation(study):
    given, options = RULES[study]
    plan = monitor.plan(given, runs=4 * RUNS, **options)
    shares, sizes = simulated(study)
    assert len(shares) > 1
    assert {ending: plan[ending] for ending in shares} == {ending: near_share(one) for ending, one in shares.items()}
    assert plan.mean_n == pytest.approx(sizes.mean(), abs=4 * sizes.std() * math.sqrt(1.25 / RUNS))


def test_a_searched_design_has_the_rates_that_were_asked_for():
    design = monitor.plan(protocol(stopping={"every": 20}, **TWO_GROUPS), 0.4, power=0.8, misleading=0.05).design
    n = np.arange(design.min_n, design.max_n + 1, 20) // 2
    upper, lower = (
        np.array([t_for(bf10, 2 * own - 2, own / 2) for own in n.tolist()]) for bf10 in (design.upper, design.lower)
    )

    def rates(effect):
        x = np.random.default_rng(6).normal([[[effect]], [[0]]], 1, (2, 20_000, n[-1]))
        mean = x.cumsum(axis=2)[..., n - 1] / n
        variance = ((x * x).cumsum(axis=2)[..., n - 1] - n * mean**2) / (n - 1)
        t = np.abs(mean[0] - mean[1]) / np.sqrt(variance.sum(axis=0) / n)
        look = ((t >= upper) | (t < lower) | (n == n[-1])).argmax(axis=1)
        last = t[np.arange(len(t)), look]
        return np.mean(last >= upper[look]), np.mean(last < lower[look]), 2 * n[look].mean()

    power, false_negatives, with_effect = rates(0.4)
    false_positives, _, without = rates(0)
    assert (power >= 0.8, false_positives <= 0.05, false_negatives <= 0.05) == (True, True, True)
    assert (with_effect, without) == pytest.approx((design.mean_n_with_effect, design.mean_n_without_effect), rel=0.02)
    assert design.fixed_n == pytest.approx(200, rel=0.05)  # Cohen (1988), table 2.4.1: 99 in each group
    assert 0 < design.saving == pytest.approx(1 - (with_effect + without) / 2 / design.fixed_n, abs=0.02)


def test_rates_do_not_jitter_as_max_n_moves_by_one():
    given = protocol(stopping={"every": 1}, **TWO_GROUPS)
    plans = [monitor.plan(given, 0.4, runs=1000, max_n=max_n) for max_n in range(62, 68)]
    assert [plan.h1 for plan in plans] == sorted(plan.h1 for plan in plans)
    assert [plan.h0 for plan in plans] == sorted(plan.h0 for plan in plans)
    assert plans[0].h1 < plans[-1].h1
