"""Each design's trajectory against statistics computed afresh, at each n, by SciPy and NumPy."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from monitor import analyze, calculate
from monitor.designs import DESIGNS
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.t_statistic import TStatistic
from monitor.protocol import read_protocol
from monitor.stats.comparison import Comparison
from tests.support import near, protocol

rng = np.random.default_rng(5)
N = 48
DATA = {
    "id": np.arange(N),
    "arm": np.tile(["a", "b", "b"], N // 3),
    "dose": np.tile(["low", "mid", "high"], N // 3),
    "age": np.tile(["young", "young", "old", "old"], N // 4),
    "sex": np.tile(["f", "m"], N // 2),
    "site": rng.choice(["north", "south", "east"], N),
    "x": rng.normal(10, 3, N),
    "z": rng.normal(0, 1, N),
    "cured": rng.choice(["yes", "no"], N),
}
DATA["y"] = 0.3 * DATA["x"] + rng.normal(7, 2, N) * np.where(DATA["arm"] == "a", 1.3, 1)
RAW = {"scale": "raw", "prior": "normal(0, 2)"}
EACH_N = {"every": 1, "min_n": 1, "upper": False, "lower": False}
GROUPS = {"outcome": "y", "group": "arm", "levels": ["a", "b"]}


def raw(estimate, se, df=None):
    return calculate("estimate", estimate=estimate, se=se, df=df, prior="normal(0, 2)").log_bf10


def standardized(t, df, size):
    return Comparison.checked(TStatistic).log_bf10(TStatistic(*np.array([[t], [df], [size], [df]], float)))[0]


def one_sample(x):
    return calculate("t", t=stats.ttest_1samp(x, 0).statistic, n1=len(x)).log_bf10


def split(d, column="y"):
    return d[column][d["arm"] == "a"], d[column][d["arm"] == "b"]


def welch(d):
    found = stats.ttest_ind(*split(d), equal_var=False)
    difference = split(d)[0].mean() - split(d)[1].mean()
    return raw(difference, difference / found.statistic, found.df)


def berry(d):
    a, b = split(d)
    variances = [(g.std(ddof=1) * (1 + 20 / len(g) ** 2 * (len(g) < 30))) ** 2 / len(g) for g in (a, b)]
    return raw(a.mean() - b.mean(), np.sqrt(sum(variances)))


def least_squares(d, predictor, *others):
    design = np.column_stack([predictor, np.ones(len(predictor)), *others]).astype(float)
    coefficients, _, rank, _ = np.linalg.lstsq(design, d["y"], rcond=None)
    df, unscaled = len(design) - rank, np.linalg.pinv(design.T @ design, rcond=1e-12)[0, 0]
    return coefficients[0], np.sqrt(((d["y"] - design @ coefficients) ** 2).sum() / df * unscaled), df, 1 / unscaled


def adjusted(d):
    slope, se, df, size = least_squares(d, d["arm"] == "a", d["x"], *(d["site"] == site for site in ("north", "south")))
    return standardized(slope / se, df, size)


def slope_per_sd(d):
    slope, se, df, size = least_squares(d, stats.zscore(d["x"], ddof=1), d["z"])
    return standardized(slope / se, df, size)


def between(cells, weights, scale):
    weights, n = np.array(weights), np.array([len(cell) for cell in cells])
    means, variances = np.array([[cell.mean(), cell.var(ddof=1)] for cell in cells]).T
    if scale == "raw":
        shares = weights**2 * variances / n
        return raw(weights @ means, np.sqrt(shares.sum()), shares.sum() ** 2 / (shares**2 / (n - 1)).sum())
    weights = weights / weights[weights > 0].sum()
    size, df = 1 / (weights**2 / n).sum(), (n - 1).sum()
    return standardized(weights @ means / np.sqrt((n - 1) @ variances / df / size), df, size)


def counts(d):
    a, b = (group == "yes" for group in split(d, "cured"))
    return {"successes1": a.sum(), "n1": len(a), "successes2": b.sum(), "n2": len(b)}


def cells(d):
    return [d["y"][(d["age"] == age) & (d["sex"] == sex)] for age in ("young", "old") for sex in "fm"]


CASES = {
    "one-sample": ({"test": "one-sample", "outcome": "x", "against": 9}, lambda d: one_sample(d["x"] - 9)),
    "one-sample raw": (
        {"test": "one-sample", "outcome": "z", **RAW},
        lambda d: raw(d["z"].mean(), stats.sem(d["z"]), len(d["z"]) - 1),
    ),
    "paired": ({"test": "paired", "outcome": ["y", "x"]}, lambda d: one_sample(d["y"] - d["x"])),
    "paired normal": (
        {"test": "paired", "outcome": ["y", "x"], "likelihood": "normal", **RAW},
        lambda d: raw((d["y"] - d["x"]).mean(), stats.sem(d["y"] - d["x"])),
    ),
    "two-sample": (
        {"test": "two-sample", **GROUPS},
        lambda d: (
            calculate("t", t=stats.ttest_ind(*split(d)).statistic, n1=len(split(d)[0]), n2=len(split(d)[1])).log_bf10
        ),
    ),
    "two-sample Welch": ({"test": "two-sample", **GROUPS, **RAW}, welch),
    "two-sample Berry": ({"test": "two-sample", **GROUPS, **RAW, "likelihood": "berry"}, berry),
    "covariate raw": (
        {"test": "two-sample", **GROUPS, **RAW, "covariates": ["x"]},
        lambda d: raw(*least_squares(d, d["arm"] == "a", d["x"])[:3]),
    ),
    "covariate and factor": ({"test": "two-sample", **GROUPS, "covariates": ["x"], "factors": ["site"]}, adjusted),
    "slope raw": (
        {"test": "regression", "outcome": "y", "predictor": "x", **RAW},
        lambda d: raw(*least_squares(d, d["x"])[:3]),
    ),
    "slope per SD": ({"test": "regression", "outcome": "y", "predictor": "x", "covariates": "z"}, slope_per_sd),
    "contrast within": (
        {"test": "contrast", "weights": {"x": 2, "y": -1, "z": -1}},
        lambda d: one_sample(d["x"] - (d["y"] + d["z"]) / 2),
    ),
    "contrast between": (
        {
            "test": "contrast",
            "outcome": "y",
            "group": "dose",
            "weights": {"low": -1, "mid": "1/3", "high": "2/3"},
            **RAW,
        },
        lambda d: between([d["y"][d["dose"] == dose] for dose in ("low", "mid", "high")], [-1, 1 / 3, 2 / 3], "raw"),
    ),
    "interaction": (
        {
            "test": "contrast",
            "outcome": "y",
            "group": ["age", "sex"],
            "weights": {"young": {"f": 1, "m": -1}, "old, f": -1, "old, m": 1},
        },
        lambda d: between(cells(d), [1, -1, -1, 1], "standardized"),
    ),
    "correlation": (
        {"test": "correlation", "x": "x", "y": "y"},
        lambda d: calculate("correlation", r=np.corrcoef(d["x"], d["y"])[0, 1], n=len(d["x"])).log_bf10,
    ),
    "model": (
        {"test": "model", "formula": "y ~ z + x", "term": "x", "prior": RAW["prior"], "stopping": EACH_N},
        lambda d: raw(*least_squares(d, d["x"], d["z"])[:3]),
    ),
    "proportion": (
        {"test": "proportion", "outcome": "cured", "success": "no"},
        lambda d: calculate("proportion", successes=(d["cured"] == "no").sum(), n=len(d["x"])).log_bf10,
    ),
    "two-proportions": (
        {"test": "two-proportions", **GROUPS, "outcome": "cured", "direction": "less"},
        lambda d: calculate("two-proportions", **counts(d), direction="less").log_bf10,
    ),
}


def test_every_test_has_a_case():
    """A design may have its cases in a file of its own, which is named after it."""
    own_file = {test for test in DESIGNS if (Path(__file__).parent / f"test_{test.replace('-', '_')}.py").exists()}
    assert {hypothesis["test"] for hypothesis, _ in CASES.values()} | {"estimate"} | own_file == set(DESIGNS)


@pytest.mark.parametrize("name", CASES)
def test_the_trajectory_is_right_at_every_n(name):
    hypothesis, expected = CASES[name]
    result = analyze(protocol(**hypothesis), DATA).hypotheses[0]
    path = result.trajectory
    assert path.n == list(range(1, N + 1))
    for n in range(12, N + 1, 6):
        assert path.log_bf10[n - 1] == near(expected({key: values[:n] for key, values in DATA.items()}))
    assert (
        [value is None for value in path.log_bf10]
        == [reason is not None for reason in path.reason]
        == [end is None for end in path.upper]
    )
    assert path.median[-1] == result.posterior.median


def test_each_row_of_an_estimate_replaces_the_one_before():
    fits = {"id": [1, 2, 3], "b": [0.9, 0.1, 1.5], "se": [1, 0, 0.4], "n": [15, 30, 45], "df": [13, 28, 43]}
    found = analyze(
        protocol(stopping={"every": 20}, test="estimate", estimate="b", df="df", prior="normal(0, 2)"), fits
    )
    path = found.hypotheses[0].trajectory
    assert (path.n, found.stopped_at) == ([15, 30, 45], 45)
    assert path.log_bf10 == [near(raw(0.9, 1, 13)), None, near(raw(1.5, 0.4, 43))]


@pytest.mark.parametrize(
    "name", ["one-sample", "paired", "two-sample Welch", "covariate and factor", "correlation", "contrast between"]
)
def test_a_large_offset_changes_nothing(name):
    hypothesis = CASES[name][0]
    small = DATA | {column: DATA[column].round(3) * 1024 // 1 / 1024 for column in "xy"}  # exact at 1e9 too
    large = small | {column: small[column] + 1e9 for column in "xy"}
    moved = hypothesis | ({"against": 1e9 + 9} if "against" in hypothesis else {})
    assert analyze(protocol(**moved), large).hypotheses[0].log_bf10 == near(
        analyze(protocol(**hypothesis), small).hypotheses[0].log_bf10
    )


@pytest.mark.parametrize(
    ("hypothesis", "data", "reason"),
    [
        ({"test": "paired", "outcome": ["x", "y"]}, {"x": [0.3, 0.5, 10.3], "y": [0.1, 0.3, 10.1]}, "do not vary"),
        ({"test": "correlation", "x": "x", "y": "y"}, {"x": [1, 2, 3, 4], "y": [0.1, 0.2, 0.3, 0.4]}, "perfectly"),
        ({"test": "correlation", "x": "x", "y": "y"}, {"x": [1, 2, 3, 4], "y": [5, 5, 5, 5]}, "do not vary"),
        ({"test": "two-sample", **GROUPS}, {"y": [1, 2, 3], "arm": ["a", "a", "a"]}, "a group"),
        ({"test": "two-sample", **GROUPS}, {"y": [0.1, 0.1, 0.7, 0.7, 0.7], "arm": list("aabbb")}, "do not vary"),
        (
            {"test": "regression", "outcome": "y", "predictor": "x", "covariates": "z"},
            {"y": [3, 1, 4, 1, 5], "x": [1, 2, 3, 4, 5], "z": [0.1, 0.2, 0.3, 0.4, 0.5]},
            "repeats",
        ),
        (
            {"test": "regression", "outcome": "y", "predictor": "x", "factors": "f"},
            {"y": np.arange(160.0) % 7, "x": np.arange(160.0), "f": [f"l{i}" for i in range(160)]},
            "too many levels",
        ),
    ],
)
def test_undefined_is_null_with_its_reason_and_stops_nothing(hypothesis, data, reason):
    found = analyze(protocol(stopping={"min_n": 1}, **hypothesis), {"id": range(len(data["y"]))} | data)
    assert (found.stop, found.hypotheses[0].log_bf10, found.hypotheses[0].posterior) == (False, None, None)
    assert reason in found.hypotheses[0].reason


@given(st.sampled_from(list(CASES)), st.lists(st.integers(0, N), max_size=4))
def test_continuing_from_running_totals_equals_starting_afresh(name, cuts):
    hypothesis = read_protocol(protocol(**CASES[name][0])).hypotheses[0]
    groups = list(np.arange(N) % hypothesis.group_count)
    columns = [DATA[column] for column in hypothesis.numbers + hypothesis.categories] or [DATA["cured"] == "yes"]
    sample = Sample(groups, list(zip(*columns, strict=True)))
    kept, pieces = {}, []
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), N], strict=True):
        trajectory = hypothesis.follow(kept, sample[start:end])
        kept = trajectory.kept
        pieces += list(trajectory.log_bf10[1:])
    np.testing.assert_allclose(pieces, hypothesis.follow({}, sample).log_bf10[1:], atol=1e-7)
