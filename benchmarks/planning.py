"""10,000 studies of 181 looks, beside drawing their 4 million normal numbers and taking two cumulative sums."""

from benchmarks.common import best, goal, heading, rng, spelt
from monitor import plan
from tests.support import TWO_GROUPS, protocol

RAW, RATES = {"scale": "raw", "prior": "normal(0, 1)"}, TWO_GROUPS | {"test": "two-proportions"}


def baseline():
    x = rng.standard_normal((10_000, 400))
    return x.cumsum(axis=1), (x * x).cumsum(axis=1)


def run():
    bare = best(baseline, 5)
    heading("Test", "Ours; baseline", "Ratio", "Goal")
    for name, hypothesis, supposed in [
        ("two-sample, standardized", TWO_GROUPS, {}),
        ("two-sample, standardized, one-sided", TWO_GROUPS | {"direction": "greater"}, {}),
        ("two-sample, raw", TWO_GROUPS | RAW, {"sd": 2}),
        ("two-sample, with a covariate", TWO_GROUPS | {"covariates": "c"}, {}),
        ("one-sample", {}, {}),
        ("paired, raw", {"test": "paired", "outcome": ["a", "b"], **RAW}, {"sd": 1}),
        ("contrast", {"test": "contrast", "outcome": "x", "group": "g", "weights": {"a": 2, "b": -1, "c": -1}}, {}),
        ("regression", {"test": "regression", "outcome": "y", "predictor": "x"}, {}),
        ("correlation", {"test": "correlation", "x": "x", "y": "y"}, {}),
        ("proportion", {"test": "proportion", "outcome": "x"}, {"effect": 0.55}),
        ("two-proportions", RATES, {"base_rate": 0.3}),
        ("two-proportions, rare events", RATES, {"base_rate": 0.03}),
        (
            "two-proportions, beta, one-sided",
            RATES | {"prior": "beta(1, 1)", "direction": "greater"},
            {"base_rate": 0.3},
        ),
    ]:
        given = protocol(None, {"min_n": 40, "max_n": 400, "every": 2}, **hypothesis)
        seconds = best(
            lambda given=given, supposed=supposed: plan(
                given, **{"effect": 0.1} | supposed, seed=int(rng.integers(10**6))
            )
        )
        goal(name, f"{spelt(seconds)}; {spelt(bare)}", seconds / bare, at_most=5 if "standardized" in name else 50)
