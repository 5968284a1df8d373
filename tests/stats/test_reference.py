"""Against `tests/reference`: a slow brute-force integrator that shares no code with the product."""

import json
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy.special import betaln, logsumexp

import monitor
from monitor.stats.comparison import Comparison
from tests.reference import oracle
from tests.support import near

FILES = sorted(Path(oracle.__file__).parent.glob("*.jsonl"))
CASES = [json.loads(line) for path in FILES for line in path.read_text("utf-8").splitlines()]
SUMMARIES = ["estimate", "t", "correlation", "proportion", "two-proportions"]


def assert_matches(given, expected):
    result = monitor.calculate(**given)
    assert result.log_bf10 == near(expected["log_bf10"]), given
    for end in expected.keys() - {"log_bf10"}:
        allowed = 1e-3 * (expected["upper"] - expected["lower"])
        assert getattr(result.posterior, end) == pytest.approx(expected[end], abs=allowed), given


def assert_matches_oracle(given):
    with warnings.catch_warnings(action="ignore"):
        expected = oracle.calculate(**given)
    assert_matches(given, expected)


@pytest.mark.parametrize("summary", SUMMARIES)
def test_stored_reference_values(summary):
    cases = [case for case in CASES if case["input"]["summary"] == summary]
    assert len(cases) >= 60
    for case in cases:
        assert_matches(case["input"], case["expected"])


def test_arrays_of_looks_give_the_same_values():
    families = defaultdict(list)
    for case in CASES:
        figures = {key: value for key, value in case["input"].items() if isinstance(value, int | float)}
        options = json.dumps({key: value for key, value in case["input"].items() if key not in figures}, sort_keys=True)
        families[options, tuple(sorted(figures))].append(case)
    for (options, keys), cases in families.items():
        arrays = {key: [case["input"][key] for case in cases] for key in keys}
        found = monitor.calculate(**json.loads(options), **arrays).log_bf10
        assert list(found) == near([case["expected"]["log_bf10"] for case in cases])


@pytest.mark.parametrize("direction", ["two-sided", "greater", "less"])
@pytest.mark.parametrize(
    "given",
    [
        {"summary": "t", "t": 1e6, "n1": 3, "prior": "cauchy(0, 0.707)"},
        {"summary": "t", "t": -1e6, "n1": 2, "prior": "normal(0.3, 0.2)"},
        {"summary": "t", "t": 900, "n1": 10**6, "prior": "t(0.35, 0.102, 3)"},
        {"summary": "t", "t": 40, "n1": 4, "prior": "cauchy(0, 0.01)", "null_interval": [-0.1, 0.1]},
        {"summary": "correlation", "r": 0.9999, "n": 4, "prior": "beta(0.5, 0.5)"},
        {"summary": "correlation", "r": -0.9999, "n": 10**6, "prior": "beta(1, 1)"},
        {"summary": "correlation", "r": 0.9999, "n": 3, "prior": "jzs"},
        {"summary": "correlation", "r": 0.4, "n": 50, "prior": "normal(0.2, 0.1)", "null": "point(0.1)"},
        {"summary": "estimate", "estimate": 2000, "se": 1, "prior": "normal(0, 1)"},
        {"summary": "estimate", "estimate": 60, "se": 1, "df": 1, "prior": "cauchy(0, 0.001)"},
        {"summary": "estimate", "estimate": 50, "se": 1, "df": 2000, "prior": "normal(0, 1)"},
        {"summary": "proportion", "successes": 0, "n": 10**6, "prior": "beta(0.5, 0.5)"},
        {"summary": "two-proportions", "successes1": 300, "n1": 300, "successes2": 0, "n2": 5, "prior": "normal(0, 3)"},
    ],
)
def test_far_out_cases(given, direction):
    assert_matches_oracle(given | {"direction": direction})


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_two_rates_with_large_counts_against_its_finite_sum(seed):
    rng = np.random.default_rng(seed)
    n1, n2 = np.exp(rng.uniform(8, 12.5, 2)).astype(int)
    rate = rng.uniform(0.05, 0.9)
    hits1, hits2 = rng.binomial(n1, rate + rng.choice([0, 0.01, -0.04])), rng.binomial(n2, rate)
    (a, b), (c, d), i = (hits1 + 1, n1 - hits1 + 1), (hits2 + 1, n2 - hits2 + 1), np.arange(hits1 + 1)
    log_first_is_higher = logsumexp(betaln(c + i, b + d) - np.log(b + i) - betaln(1 + i, b) - betaln(c, d))
    given = {"successes1": hits1, "n1": n1, "successes2": hits2, "n2": n2, "prior": "beta(1, 1)"}
    two_sided = betaln(a, b) + betaln(c, d) - betaln(a + c - 1, b + d - 1)
    found = monitor.calculate("two-proportions", **given, direction="greater").log_bf10
    assert found == near(two_sided + np.log(2) + log_first_is_higher)


@pytest.mark.parametrize("seed", range(30))
def test_fresh_draws(seed):
    rng = np.random.default_rng(seed)
    n, scale = int(np.exp(rng.uniform(1.4, 13))), float(np.exp(rng.uniform(-4, 2)))
    prior = rng.choice(
        [
            f"cauchy({rng.normal():.3f}, {scale})",
            f"normal(0, {scale})",
            f"t(0.2, {scale}, 5)",
            f"uniform({-scale}, {2 * scale})",
        ]
    )
    given = [
        {"summary": "t", "t": rng.normal() * rng.choice([2, 40]), "n1": n, "prior": str(prior)},
        {"summary": "estimate", "estimate": rng.normal() * 5, "se": scale, "df": n / 2, "prior": str(prior)},
        {"summary": "correlation", "r": np.tanh(rng.normal()), "n": n, "prior": f"beta({1 / scale}, 2)"},
    ][seed % 3]
    assert_matches_oracle(given | {"direction": str(rng.choice(["two-sided", "greater", "less"]))})


@pytest.mark.parametrize(
    ("summary", "prior"),
    [
        ("t", "cauchy(0, 0.707)"),
        ("t", "cauchy(0, 0.05)"),
        ("t", "cauchy(0, 30)"),
        ("correlation", "jzs"),
        ("correlation", "beta(1, 1)"),
        ("correlation", "beta(0.3, 0.3)"),
        ("correlation", "beta(20, 20)"),
    ],
)
def test_each_shortcut_agrees_with_the_general_route(summary, prior):
    rng = np.random.default_rng(1)
    n = np.exp(rng.uniform(np.log(3), np.log(1e6), 3000)).round()
    z = rng.normal(size=3000) * rng.choice([1, 5, 100], 3000)
    figures = {"t": z, "n1": n - 1} if summary == "t" else {"r": z / np.sqrt(n + z * z), "n": n}
    result = monitor.calculate(summary, prior=prior, **figures)
    general = np.subtract(
        *Comparison.log_marginals(result.comparison, result.summary.likelihood(result.comparison.prior))
    )
    np.testing.assert_allclose(result.log_bf10, general, rtol=2e-7, atol=2e-7)
