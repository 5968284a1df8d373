"""A whole trajectory of each test from its observations, through `monitor.analyze`."""

from functools import partial

from benchmarks.common import best, heading, rng, row, spelt
from monitor import analyze
from tests.support import TWO_GROUPS, protocol

SIZES = (1000, 10_000, 100_000)
RATES = TWO_GROUPS | {"test": "two-proportions", "outcome": "hit"}
TESTS = {
    "one-sample": {},
    "one-sample, informed prior": {"scale": "standardized", "prior": "t(0.35, 0.102, 3)", "direction": "greater"},
    "paired, raw": {"test": "paired", "outcome": ["x", "y"], "scale": "raw", "prior": "half-normal(0.5)"},
    "two-sample": TWO_GROUPS,
    "two-sample, null interval": TWO_GROUPS | {"null_interval": [-0.1, 0.1]},
    "two-sample, a covariate and 8 sites": TWO_GROUPS | {"covariates": "y", "factors": "site"},
    "contrast": {"test": "contrast", "weights": {"x": 2, "y": -1, "z": -1}},
    "regression": {"test": "regression", "outcome": "x", "predictor": "y", "covariates": "z"},
    "correlation": {"test": "correlation", "x": "x", "y": "y"},
    "correlation, beta": {"test": "correlation", "x": "x", "y": "y", "prior": "beta(1, 1)"},
    "proportion": {"test": "proportion", "outcome": "hit"},
    "two-proportions": RATES,
    "two-proportions, beta, one-sided": RATES | {"prior": "beta(1, 1)", "direction": "less"},
    "estimate": {"test": "estimate", "estimate": "x", "se": "se", "n": "id", "prior": "normal(0, 1)"},
}


def columns(n):
    numbers = dict(zip("xyz", rng.normal(size=(3, n)).round(3), strict=True))
    labels = {"arm": rng.choice(TWO_GROUPS["levels"], n), "site": rng.integers(8, size=n)}
    return {"id": range(1, n + 1), "hit": rng.integers(2, size=n), "se": rng.uniform(1, 2, n)} | numbers | labels


def run():
    heading("Test", *(f"n = {n:,}" for n in SIZES))
    samples = list(map(columns, SIZES))
    for name, hypothesis in TESTS.items():
        row(name, *(spelt(best(partial(analyze, protocol(**hypothesis), data), 2)) for data in samples))
