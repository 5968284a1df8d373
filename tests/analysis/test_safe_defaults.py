"""Protocols and data for which an unstated default would give a wrong number."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from monitor import Refusal, analyze, calculate, plan
from monitor.analysis import advice
from monitor.protocol import read_protocol
from tests.support import TWO_GROUPS, near, protocol, rows

RAW = {"scale": "raw", "prior": "normal(0, 2)"}
RATES = TWO_GROUPS | {"test": "two-proportions"}


def first(given, data):
    return analyze(given, data).hypotheses[0]


@pytest.mark.parametrize("weights", [[1, -0.3, -0.3, -0.3], [1, 1, 1, 1], [1, -0.5, 0, 0]])
def test_weights_that_do_not_sum_to_zero_are_refused(weights):
    with pytest.raises(Refusal, match=r"weights: they sum to .* `against`"):
        read_protocol(protocol(test="contrast", weights=dict(zip("abcd", weights, strict=True))))


@pytest.mark.parametrize("scale", [{}, RAW])
def test_a_contrast_is_tested_against_the_value_that_is_stated(scale):
    data = [row | {"y": row["x"] ** 2, "sum": 2 * row["x"] + 2 * row["x"] ** 2} for row in rows(0, 30)]
    contrast = protocol(test="contrast", weights={"x": 2, "y": 2}, against=4, **scale)
    assert first(contrast, data).log_bf10 == near(first(protocol(outcome="sum", against=4, **scale), data).log_bf10)


@pytest.mark.parametrize(
    "column",
    ["df", "DF", "DenDF", "df.residual", "Degrees of freedom", "dof", "Satterthwaite_df", "KR df", "parameter"],
)
def test_a_column_of_degrees_of_freedom_is_never_ignored_in_silence(column):
    fit = [{"id": 1, "estimate": 3, "se": 0.2, "n": 4, column: 3}]
    with pytest.raises(Refusal, match=f'df = "{column}"'):
        analyze(protocol(test="estimate", prior="normal(0, 2)"), fit)
    for stated, df in ((column, 3), (False, None)):
        expected = calculate("estimate", estimate=3, se=0.2, df=df, prior="normal(0, 2)").log_bf10
        assert first(protocol(test="estimate", prior="normal(0, 2)", df=stated), fit).log_bf10 == near(expected)


@pytest.mark.parametrize("column", ["pdf", "NumDF", "num.df", "Parameter", "report_pdf"])
def test_other_columns_are_not_taken_for_degrees_of_freedom(column):
    fit = [{"id": 1, "estimate": 3, "se": 0.2, "n": 4, column: "slope"}]
    assert first(protocol(test="estimate", prior="normal(0, 2)"), fit).log_bf10 > 0


@pytest.mark.parametrize(("direction", "sign"), [("two-sided", 1), ("greater", 1), ("less", -1)])
def test_a_half_normal_is_folded_at_zero_wherever_the_null_is(direction, sign):
    marginal = integrate.quad(lambda x: stats.halfnorm.pdf(x, scale=10) * stats.norm.pdf(1, x), 0, 50)[0]
    found = calculate(
        "estimate", estimate=sign, se=1, prior="half-normal(10)", null=f"point({5 * sign})", direction=direction
    )
    assert found.log_bf10 == near(math.log(marginal / stats.norm.pdf(1, 5)))
    assert round(found.bf10) == 496


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("prior", [{}, {"prior": "beta(1, 1)"}])
def test_with_no_events_there_is_no_bayes_factor_yet(outcome, prior):
    data = [{"id": i, "arm": "placebo" if i % 21 == 0 else "drug", "x": outcome} for i in range(2100)]
    waiting = analyze(protocol(**RATES, **prior), data)
    assert not waiting.stop
    assert (waiting.hypotheses[0].log_bf10, waiting.hypotheses[0].reason) == (None, "everyone has had the same outcome")
    data += [{"id": f"event {i}", "arm": "placebo", "x": 1 - outcome} for i in range(5)]
    assert first(protocol(**RATES, **prior), data).log_bf10 is not None


def test_the_calculator_still_answers_for_no_events():
    assert calculate("two-proportions", successes1=0, n1=2000, successes2=0, n2=100).bf10 == pytest.approx(
        7.1, abs=0.05
    )


def lopsided(rng, small=20, large=60):
    """No effect, with the smaller group's SD doubled."""
    n = small + large
    drug = rng.permutation(n) < small
    return {
        "id": np.arange(n),
        "arm": np.where(drug, "drug", "placebo"),
        "x": rng.normal(size=n) * np.where(drug, 2, 1),
        "age": rng.normal(40, 10, n) + 5 * drug,
        "site": rng.choice(["north", "south", "east"], n),
    }


def test_with_unequal_variances_the_standardized_test_is_welchs():
    data = lopsided(np.random.default_rng(3))
    drug, placebo = (data["x"][data["arm"] == arm] for arm in TWO_GROUPS["levels"])
    welch = stats.ttest_ind(drug, placebo, equal_var=False)
    size = (drug.var(ddof=1) + placebo.var(ddof=1)) / 2 / (stats.sem(drug) ** 2 + stats.sem(placebo) ** 2)

    def integrand(effect):
        return stats.nct.pdf(welch.statistic, welch.df, effect * size**0.5) * stats.cauchy.pdf(effect, 0, 0.5**0.5)

    expected = math.log(integrate.quad(integrand, -3, 3)[0] / stats.t.pdf(welch.statistic, welch.df))
    assert first(protocol(**TWO_GROUPS, variances="unequal"), data).log_bf10 == near(expected)
    contrast = {"test": "contrast", "outcome": "x", "group": "arm", "weights": {"drug": 3, "placebo": -3}}
    assert first(protocol(**contrast, variances="unequal"), data).log_bf10 == near(expected)


@given(st.integers(0, 10**6), st.integers(6, 20), st.sampled_from([0, 1e6]))
def test_covariates_keep_welchs_correction_when_variances_are_unequal(seed, small, offset):
    data = lopsided(np.random.default_rng(seed), small, 25)
    drug = data["arm"] == "drug"
    design = np.column_stack([drug, data["age"], *(data["site"] == site for site in set(data["site"]))]).astype(float)
    weights = np.linalg.pinv(design)
    hat = design @ weights
    residuals = data["x"] - hat @ data["x"]
    df = np.array([(1 - hat.diagonal())[group].sum() for group in (drug, ~drug)])
    shares = np.array([(residuals[group] ** 2).sum() * (weights[0, group] ** 2).sum() for group in (drug, ~drug)]) / df
    expected = {"estimate": weights[0] @ data["x"], "se": shares.sum() ** 0.5}
    expected["df"] = shares.sum() ** 2 / (shares**2 / df).sum()

    given = protocol(**TWO_GROUPS, **RAW, covariates="age", factors="site", variances="unequal")
    assert first(given, data | {"x": data["x"] + offset}).summary == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_a_covariate_that_adds_nothing_leaves_welchs_test():
    data = lopsided(np.random.default_rng(4)) | {"age": np.full(80, 40)}
    adjusted = first(protocol(**TWO_GROUPS, **RAW, covariates="age", variances="unequal"), data)
    assert adjusted.trajectory.log_bf10 == pytest.approx(first(protocol(**TWO_GROUPS, **RAW), data).trajectory.log_bf10)


def test_a_covariate_does_not_drop_welchs_correction_in_silence():
    given, data = protocol(**TWO_GROUPS, **RAW, covariates="age"), lopsided(np.random.default_rng(5))
    assert "Welch" in advice.on_protocol(read_protocol(given))[0]
    unequal = protocol(**TWO_GROUPS, **RAW, covariates="age", variances="unequal")
    assert first(given, data).log_bf10_unequal_variances == near(first(unequal, data).log_bf10)


def test_one_bayes_factor_is_enough_where_the_standard_errors_agree():
    assert first(protocol(**TWO_GROUPS), lopsided(np.random.default_rng(6), 40, 40)).log_bf10_unequal_variances is None


def test_unequal_variances_bring_the_false_stops_back_to_the_planned_rate():
    rule, rng = {"min_n": 40, "max_n": 200, "every": 4}, np.random.default_rng(7)
    studies = [lopsided(rng, 50, 150) for _ in range(150)]

    def false_stops(**variances):
        given = read_protocol(protocol(None, rule, **TWO_GROUPS, **variances))
        return np.mean([first(given, study).verdict == "h1" for study in studies])

    planned = plan(protocol(None, rule, **TWO_GROUPS, variances="unequal"), 0, runs=4000).h1
    assert false_stops(variances="unequal") == pytest.approx(planned, abs=0.045)
    assert false_stops() > planned + 0.1


def test_two_conditions_on_one_column_both_apply_however_it_is_spelt():
    data = [row | {"age": i} for i, row in enumerate(rows(0, 30))]
    for key in ("where", "include"):
        assert first(protocol({key: {"Age": {"min": 5}, "age": {"max": 24}}}), data).n == 20


@pytest.mark.parametrize(("effect", "alternative_is_true"), [(-0.5, False), (-0.1, False), (0.1, True), (0.5, True)])
def test_a_plan_stretches_two_beta_theories_of_a_correlation_before_it_finds_the_nearer(effect, alternative_is_true):
    """Over -1 to 1, these are centred on 0.5 and -0.5."""
    theories = protocol(test="correlation", x="x", y="y", prior="beta(30, 10)", null="beta(10, 30)")
    found = plan(theories, effect, runs=20, max_n=30)
    assert found.alternatives_true == ["main"] * alternative_is_true
