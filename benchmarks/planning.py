"""10,000 studies of 181 looks, beside drawing their 4 million normal numbers and taking two cumulative sums."""

from functools import partial

from benchmarks.common import best, goal, heading, rng, row, spelt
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
    print()
    rules_of_trials()


def rules_of_trials():
    heading("Two groups, up to n = 200", "Ours; one plain plan", "Ratio", "Goal")
    plain = protocol(None, {"max_n": 200}, **TWO_GROUPS)
    one_plan = best(lambda: plan(plain, 0.4))
    seconds = best(lambda: plan(plain, 0.4, power=0.8, misleading=0.05))
    goal("The search for a whole design", f"{spelt(seconds)}; {spelt(one_plan)}", seconds / one_plan, at_most=20)
    trial = {"max_n": 200, "every": 20, "success": {"above": 0, "probability": 0.975}, "futility": {"predictive": 0.1}}
    for name, hypothesis, effect in (("means", TWO_GROUPS, 0.4), ("rates", RATES | {"prior": "beta(1, 1)"}, 0.2)):
        seconds = best(partial(plan, protocol(None, trial, **hypothesis), effect, base_rate=0.3))
        row(
            f"Success and predictive futility, {name}",
            f"{spelt(seconds)}; {spelt(one_plan)}",
            f"{seconds / one_plan:.3g}×",
            "",
        )
