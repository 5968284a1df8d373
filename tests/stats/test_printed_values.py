"""Values that books print. Where a book rounds or errs, the exact value is expected, with the printed one beside it."""

import math

import pytest
from scipy import optimize, stats

from monitor import calculate, combine, elicit, robustness

DIENES = {"summary": "estimate", "estimate": 2.8, "se": 1.09}


def test_dienes_2008_uniform_prior():
    result = calculate(**DIENES, prior="uniform(0, 600)")
    assert result.bf10 == pytest.approx(0.1228, abs=5e-5)  # printed: 0.12
    assert result.marginal_h0 == pytest.approx(stats.norm.pdf(2.8, 0, 1.09))
    assert result.marginal_h1 == pytest.approx(stats.norm.cdf(2.8 / 1.09) / 600)


def test_dienes_2008_half_normal_prior():
    assert calculate(**DIENES, prior="half-normal(2)").bf10 == pytest.approx(12.04, abs=5e-3)  # printed: 12


def test_dienes_2008_best_half_normal():
    found = robustness(**DIENES, prior="half-normal(2)")  # printed: 12, near 3
    assert (math.exp(found.best_log_bf10), found.best_scale) == pytest.approx((12.7, 2.6), abs=0.05)


def test_dienes_2008_posterior():
    posterior = calculate(**DIENES, prior="normal(0, 3)").posterior  # printed: 2.47, 0.5 to 4.5, SD 1.10
    assert (posterior.mean, posterior.sd) == pytest.approx((2.473, 1.024), abs=5e-4)
    assert (posterior.lower, posterior.upper) == pytest.approx((0.47, 4.48), abs=5e-3)


def test_dienes_2008_product_of_three_replications():
    def study_with(bf10):
        estimate = optimize.brentq(
            lambda m: calculate("estimate", estimate=m, se=1, prior="normal(0, 10)").bf10 - bf10, 0, 5
        )
        return {"summary": "estimate", "estimate": estimate, "se": 1}

    combined = combine([study_with(bf10) for bf10 in (0.49, 0.14, 1.58)], prior="normal(0, 10)")
    assert math.exp(combined.product_log_bf10) == pytest.approx(0.108, abs=5e-4)  # printed: 0.11


def test_dienes_2008_all_against_none():
    theories = {"summary": "proportion", "prior": "point(0.9)", "null": "point(0.05)"}
    assert calculate(**theories, successes=1, n=1).bf10 == pytest.approx(18)
    assert calculate(**theories, successes=1, n=20).bf01 == pytest.approx(2.1e17, rel=0.01)  # printed: 2e17


def test_dienes_2008_prior_from_judgements():
    assert elicit(most_likely=1, chance_below_zero=0.1) == "normal(1, 0.7803)"  # printed: SD 0.78


@pytest.mark.parametrize(("threshold", "share"), [(2, 0.0530), (4, 0.0193)])  # printed, from 1,000 draws: 7.8%, 2.8%
def test_dienes_2008_share_of_misleading_results(threshold, share):
    edge = optimize.brentq(
        lambda m: calculate("estimate", estimate=m, se=0.1, prior="normal(0, 0.2)").bf10 - threshold, 0, 1
    )
    assert 2 * stats.norm.sf(edge / 0.1) == pytest.approx(share, abs=5e-5)


def test_wetzels_correlation():
    assert calculate("correlation", r=0.55, n=40).bf10 == pytest.approx(
        100.3, abs=0.05
    )  # printed, from an unrounded r: 107


def test_wetzels_seven_of_175():
    posterior = calculate("proportion", successes=7, n=175).posterior  # printed: .02 to .08, and about 1/3
    assert (posterior.lower, posterior.upper) == pytest.approx((0.0198, 0.0802), abs=5e-5)
    assert posterior.probability(0.05, 0.10) == pytest.approx(0.340, abs=5e-4)


def test_wetzels_none_of_202():
    posterior = calculate("proportion", successes=0, n=202).posterior  # printed: 0 to .02
    assert (posterior.lower, posterior.upper) == pytest.approx((0.0001, 0.0180), abs=5e-5)
