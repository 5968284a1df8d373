import doctest
import math

import numpy as np
import pytest
from scipy import integrate, stats

from monitor import Refusal, calculate, combine, elicit, robustness
from monitor.calculator import functions
from monitor.stats import categories, elicitation
from tests.support import near

T = {"summary": "t", "t": 2.0, "n1": 20}
COUNTS = {"summary": "two-proportions", "successes1": 3, "n1": 10, "successes2": 7, "n2": 12}


@pytest.mark.parametrize("module", [functions, elicitation])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (T | {"n1": 1}, "n1"),
        (T | {"n1": 10.5}, "n1"),
        (T | {"t": math.nan}, "t"),
        (T | {"t": [1, math.inf]}, "t"),
        (T | {"t": True}, "t"),
        (T | {"t": "2"}, "t"),
        (T | {"t": [1, 2], "n1": [5, 6, 7]}, "n1"),
        (T | {"n": 5}, "n"),
        ({"summary": "t", "t": 2}, "n1"),
        ({"summary": "anova"}, "summary"),
        (T | {"prior": "cauchy(0, 0)"}, "prior"),
        (T | {"prior": "normal(0, 1, 2)"}, "prior"),
        (T | {"prior": "normal(nan, 1)"}, "prior"),
        (T | {"prior": "flat"}, "prior"),
        (T | {"prior": "beta(1, 1)"}, "prior"),
        (T | {"prior": "jzs"}, "prior"),
        (T | {"prior": "uniform(1, 1)"}, "prior"),
        (T | {"null": "flat"}, "null"),
        (T | {"direction": "up"}, "direction"),
        (T | {"prior": "bic", "direction": "less"}, "direction"),
        (T | {"prior": "uniform(-2, -1)", "direction": "greater"}, "direction"),
        (T | {"null_interval": [0.1, -0.1]}, "null_interval"),
        (T | {"null_interval": [-0.1, 0.1], "null": "point(0)"}, "null_interval"),
        (T | {"prior": "uniform(-1, 1)", "null_interval": [-2, 2]}, "null_interval"),
        (T | {"level": 95}, "level"),
        (T | {"prior_odds": 0}, "prior_odds"),
        ({"summary": "correlation", "r": 1.2, "n": 20}, "r"),
        ({"summary": "correlation", "r": 0.2, "n": 2}, "n"),
        ({"summary": "correlation", "r": 0.2, "n": 3, "prior": "normal(0, 1)"}, "n"),
        ({"summary": "correlation", "r": 0.2, "n": 9, "null": "point(1)"}, "null"),
        ({"summary": "estimate", "estimate": 1, "se": 0, "prior": "normal(0, 1)"}, "se"),
        ({"summary": "estimate", "estimate": 1, "se": 1}, "prior"),
        ({"summary": "proportion", "successes": 5, "n": 4}, "successes"),
        ({"summary": "proportion", "successes": 2, "n": 4, "prior": "normal(0.7, 0.1)"}, "prior"),
        (COUNTS | {"prior": "beta(1, 1)", "null": "point(1)"}, "null"),
    ],
)
def test_impossible_input_is_refused_by_name(arguments, culprit):
    with pytest.raises(Refusal, match=f"^{culprit}: "):
        calculate(**arguments)


@pytest.mark.parametrize(
    ("bf10", "words"),
    [
        (1, "no evidence either way"),
        (2.9, "anecdotal evidence for H1"),
        (3, "moderate evidence for H1"),
        (1 / 10, "strong evidence for H0"),
        (30, "very strong evidence for H1"),
        (1 / 101, "extreme evidence for H0"),
    ],
)
def test_categories_say_which_hypothesis_is_favoured(bf10, words):
    assert categories.category(math.log(bf10)) == words


@pytest.mark.parametrize(
    ("log_bf", "text"),
    [(math.log(4), "4.00"), (math.log(1234.4), "1,234"), (math.log(9.999e7), "1.00e8"), (-2302.585093, "1.00e-1000")],
)
def test_bayes_factors_are_spelt_beyond_the_range_of_floats(log_bf, text):
    assert categories.spell(log_bf) == text


def test_results_have_the_shape_of_their_input():
    result = calculate("t", t=[[1, 2, 3], [4, 5, 6]], n1=[10, 20, 30])
    assert result.log_bf10.shape == result.posterior.upper.shape == result.category.shape == (2, 3)
    assert result.log_bf10[1, 2] == near(calculate("t", t=6, n1=30).log_bf10)


def test_the_posterior_ignores_the_direction_and_follows_the_estimation_prior():
    assert calculate(**T | {"t": -4}, direction="greater").posterior.upper < 0
    flat = calculate(
        "estimate", estimate=3, se=2, df=7, prior="half-normal(1)", estimation_prior="flat", level=0.9
    ).posterior
    assert (flat.lower, flat.upper) == pytest.approx(stats.t.interval(0.9, 7, 3, 2), abs=1e-4)
    assert flat.prior_probability(0, 1) is None


@pytest.mark.parametrize(
    ("df", "mean", "sd"), [(1, None, None), (2, 3, None), (2.5, 3, 5**0.5), (30, 3, (30 / 28) ** 0.5)]
)
def test_mean_and_sd_are_given_only_where_they_exist(df, mean, sd):
    posterior = calculate("estimate", estimate=3, se=1, df=df, prior="point(1)").posterior
    assert posterior.mean == (mean and pytest.approx(mean, rel=1e-5))
    assert posterior.sd == (sd and pytest.approx(sd, rel=1e-5))


def test_probabilities_of_an_interval_give_the_interval_bayes_factor():
    posterior = calculate(**T).posterior
    before, after = posterior.prior_probability(-0.1, 0.1), posterior.probability(-0.1, 0.1)
    assert before == pytest.approx(2 * stats.cauchy.cdf(0.1, scale=0.5**0.5) - 1)
    assert calculate(**T, null_interval=[-0.1, 0.1]).bf10 == pytest.approx(
        (1 - after) / after / ((1 - before) / before)
    )


def test_model_probability_follows_the_prior_odds():
    result = calculate("proportion", successes=1, n=1, prior="point(0.9)", null="point(0.05)", prior_odds=1 / 9)
    assert result.probability_h1 == pytest.approx(2 / 3)


def test_bic_is_half_the_difference_of_two_criteria():
    x = np.random.default_rng(0).normal(0.4, 1, 50)
    null, free = (50 * np.log(np.mean(errors**2)) + k * np.log(50) for errors, k in ((x, 1), (x - x.mean(), 2)))
    assert calculate("t", t=stats.ttest_1samp(x, 0).statistic, n1=50, prior="bic").log_bf10 == near((null - free) / 2)
    g = stats.chi2_contingency([[3, 7], [7, 5]], correction=False, lambda_="log-likelihood").statistic
    assert calculate(**COUNTS, prior="bic").log_bf10 == near((g - np.log(22)) / 2)


def test_a_uniform_prior_on_a_rate_is_on_the_rate_itself():
    counts = {"summary": "proportion", "successes": 14, "n": 20}
    assert calculate(**counts, prior="uniform(0.5, 1)").log_bf10 == near(
        calculate(**counts, direction="greater").log_bf10
    )


@pytest.mark.parametrize(
    ("k1", "n1", "k2", "n2", "a"),
    [
        (3, 10, 7, 12, 1),
        (4, 12, 9, 14, 1),
        (0, 20, 0, 20, 1),
        (0, 5, 5, 5, 0.5),
        (400, 1000, 2, 3, 2),
        (0, 1, 0, 30, 0.5),
    ],
)
def test_separate_rates_against_direct_integration(k1, n1, k2, n2, a):
    first, second = stats.beta(a + k1, a + n1 - k1), stats.beta(a + k2, a + n2 - k2)

    def below(difference):
        kinks = [second.cdf(-difference), second.cdf(1 - difference)]
        return integrate.quad(
            lambda u: first.cdf(second.ppf(u) + difference), 0, 1, points=kinks, epsabs=1e-10, limit=200
        )[0]

    counts = {"successes1": k1, "n1": n1, "successes2": k2, "n2": n2, "prior": f"beta({a}, {a})"}
    both, greater = (calculate("two-proportions", **counts, direction=side) for side in ("two-sided", "greater"))
    assert greater.bf10 == pytest.approx(both.bf10 * 2 * (1 - below(0)), rel=1e-5)
    posterior = both.posterior
    allowed = 1e-3 * (posterior.upper - posterior.lower)
    for end, share in ((posterior.lower, 0.025), (posterior.median, 0.5), (posterior.upper, 0.975)):
        assert below(end - allowed) < share < below(end + allowed)
    assert [rate.median for rate in posterior.rates] == pytest.approx([first.median(), second.median()], abs=1e-5)


def test_rare_events_are_no_evidence_under_the_default_prior():
    nothing = {"summary": "two-proportions", "successes1": 0, "n1": 20, "successes2": 0, "n2": 20}
    assert calculate(**nothing, prior="beta(1, 1)").bf10 == pytest.approx(0.093, abs=5e-4)
    assert calculate(**nothing).bf10 > 0.6


def test_robustness_finds_where_the_verdict_changes():
    found = robustness("t", t=3.2, n1=40)
    assert found.verdict == "h1"
    for scale in found.same_verdict:
        assert calculate("t", t=3.2, n1=40, prior=f"cauchy(0, {scale})").bf10 == pytest.approx(4, rel=1e-4)
    assert found.best_log_bf10 >= found.log_bf10.max()
    with pytest.raises(Refusal, match="no scale"):
        robustness(**T, prior="point(0.5)")


def test_combining_multiplies_likelihoods_not_bayes_factors():
    studies = [{"summary": "estimate", "estimate": m, "se": se} for m, se in ((3, 1), (-3, 2))]
    combined = combine(studies, prior="normal(0, 2)")
    pooled = calculate("estimate", estimate=(3 - 3 / 4) / 1.25, se=1.25**-0.5, prior="normal(0, 2)")
    assert combined.log_bf10 == near(pooled.log_bf10)
    assert combined.posterior.upper == pytest.approx(pooled.posterior.upper, abs=1e-4)
    assert combined.product_log_bf10 == near(
        sum(calculate(**study, prior="normal(0, 2)").log_bf10 for study in studies)
    )


def test_combining_heavy_tailed_studies_that_disagree():
    studies = [{"summary": "estimate", "estimate": m, "se": 0.01, "df": 3} for m in (-40, 25)]

    def joint(x):
        return np.prod([stats.t.pdf(x, 3, study["estimate"], 0.01) for study in studies])

    area = sum(
        integrate.quad(lambda x: joint(x) / joint(0) / 200, a, b, limit=500)[0]
        for a, b in zip([-100, -41, -40, -39, 24, 25, 26], [-41, -40, -39, 24, 25, 26, 100], strict=True)
    )
    assert combine(studies, prior="uniform(-100, 100)").log_bf10 == near(math.log(area))


@pytest.mark.parametrize("other", [{"summary": "correlation", "r": 0.3, "n": 30}, T | {"n2": 20}])
def test_effects_on_different_scales_are_not_combined(other):
    with pytest.raises(Refusal, match="different scales"):
        combine([T, other])


def test_judgements_become_priors():
    assert elicit(largest=10) == "half-normal(5)"
    assert elicit(most_likely=-2, chance_below_zero=0.975) == "normal(-2, 1.02)"
    with pytest.raises(Refusal, match=r"^chance_below_zero"):
        elicit(most_likely=1, chance_below_zero=0.7)
