"""Each kind of fault that users of other tools report, as a property."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor import analyze, calculate, robustness
from tests.support import TWO_GROUPS, near, protocol

sizes = st.integers(4, 10**6) | st.integers(4, 40)
shares = st.floats(0, 1)


@st.composite
def symmetric_cases(draw):
    n, m, z = draw(sizes), draw(sizes), draw(st.floats(-60, 60))
    counts = {"successes1": round(draw(shares) * n), "n1": n, "successes2": round(draw(shares) * m), "n2": m}
    return draw(
        st.sampled_from([
            {"summary": "t", "t": z, "n1": n},
            {"summary": "t", "t": z, "n1": n, "n2": m, "prior": "normal(0, 0.3)"},
            {"summary": "estimate", "estimate": z, "se": 1, "df": n, "prior": "cauchy(0, 2)"},
            {"summary": "correlation", "r": z / 60.006, "n": n},
            {"summary": "correlation", "r": z / 60.006, "n": n, "prior": "beta(1, 1)"},
            {"summary": "proportion", "successes": counts["successes1"], "n": n},
            {"summary": "two-proportions", **counts},
            {"summary": "two-proportions", **counts, "prior": "beta(1, 1)"},
        ])
    )  # fmt: skip


@given(st.floats(0.05, 0.9999), sizes, st.sampled_from(["jzs", "beta(1, 1)", "beta(3, 3)", "normal(0, 0.5)"]))
def test_data_against_the_direction_never_support_it(r, n, prior):
    assert calculate("correlation", r=-r, n=n, prior=prior, direction="greater").log_bf10 < 0
    assert calculate("t", t=r * 100, n1=n, direction="less").log_bf10 < 0


def test_the_reported_one_sided_correlation():
    found = calculate("correlation", r=-0.856341390601075, n=64, prior="beta(1, 1)", direction="greater")
    assert found.bf10 == pytest.approx(0.01856, abs=5e-6)


@given(symmetric_cases())
def test_the_two_one_sided_values_average_to_the_two_sided(case):
    greater, less = (calculate(**case, direction=side).log_bf10 for side in ("greater", "less"))
    assert np.logaddexp(greater, less) - math.log(2) == near(calculate(**case).log_bf10)


@given(symmetric_cases(), st.sampled_from(["two-sided", "greater", "less"]))
def test_nothing_is_infinite_or_nan(case, direction):
    result = calculate(**case, direction=direction)
    posterior = result.posterior
    assert np.isfinite(
        [result.log_bf10, result.bf10, result.bf01, result.probability_h1, posterior.mean, posterior.sd]
    ).all()
    assert posterior.lower < posterior.median < posterior.upper


@pytest.mark.parametrize("direction", ["two-sided", "greater"])
@pytest.mark.parametrize("n", [3, 29, 30, 31, 500])
def test_no_jump_along_the_statistic(n, direction):
    z = np.linspace(-3, 3, 3001)
    curves = [
        calculate("t", t=np.sinh(z) * n**0.5, n1=n, direction=direction).log_bf10,
        calculate("correlation", r=np.tanh(z), n=n, prior="beta(1, 1)", direction=direction).log_bf10,
    ]
    for curve in curves:  # a jump would stand out in the sixth differences, twentyfold
        assert np.abs(np.diff(curve, 6)).max() < 1e-5


def test_no_jump_along_n():
    n = np.arange(15, 3000)
    for curve in (
        calculate("t", t=2.5, n1=n, direction="less"),
        calculate("correlation", r=0.2, n=n, prior="beta(2, 1)"),
    ):
        assert np.abs(np.diff(curve.log_bf10, 6)).max() < 1e-5


def test_another_process_gets_the_very_same_result():
    call = (
        "calculate('two-proportions', successes1=9, n1=30, successes2=4, n2=31, prior='beta(1, 1)',"
        " direction='greater')"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", f"from monitor import calculate; print({call}.log_bf10)"], text=True
    )
    assert float(printed) == eval(call).log_bf10


@given(st.integers(1, 8), st.integers(0, 5), st.floats(-1e6, 1e6))
def test_identical_or_missing_first_rows_leave_gaps_not_breaks(identical, missing, value):
    x = [None] * missing + [value] * identical + [value + 1, value - 2, value + 4]
    path = analyze(protocol(), {"id": range(len(x)), "x": x}).hypotheses[0].trajectory
    assert path.log_bf10[:identical] == [None] * identical
    assert all(path.reason[:identical])
    assert np.isfinite(path.log_bf10[identical:]).all()


@given(st.integers(0, 1000), st.booleans())
def test_the_effect_is_the_first_level_minus_the_second_whichever_row_comes_first(seed, placebo_first):
    rng = np.random.default_rng(seed)
    arm = np.array(["drug", "placebo"][:: -1 if placebo_first else 1] * 15)
    data = {"id": range(30), "arm": arm, "x": rng.normal(size=30) + 3 * (arm == "drug")}
    ahead = analyze(protocol(**TWO_GROUPS, direction="greater"), data).hypotheses[0]
    swapped = analyze(protocol(**TWO_GROUPS | {"levels": ["placebo", "drug"]}, direction="less"), data).hypotheses[0]
    assert ahead.posterior.lower > 0 > swapped.posterior.upper
    assert ahead.log_bf10 == near(swapped.log_bf10)


@given(st.floats(-3, 3), st.floats(-2, 2))
def test_robustness_keeps_a_null_that_is_not_zero(estimate, null):
    case = {"summary": "estimate", "estimate": estimate, "se": 0.5, "null": f"point({null})", "direction": "greater"}
    found = robustness(**case, prior=f"normal({null}, 1)")
    for scale, value in list(zip(found.scales, found.log_bf10, strict=True))[::10]:
        assert value == near(calculate(**case, prior=f"normal({null}, {scale})").log_bf10)
