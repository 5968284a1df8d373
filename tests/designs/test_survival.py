"""Survival: the partial likelihood and the curves against R's survival 3.5.3, and what cannot be computed."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp

from monitor import Refusal, analyze
from monitor.designs.survival import PartialLikelihood
from monitor.protocol import read_protocol
from monitor.services.reading import combining
from monitor.stats import cox
from monitor.stats.kaplan_meier import KaplanMeier
from monitor.stats.risk_sets import RiskSets
from tests.support import near, protocol
from tests.support.lab import OPERATOR

TEST = {"test": "survival", "time": "t", "event": "e", "group": "g", "levels": ["a", "b"]}
ROWS = [
    {
        "id": i,
        "t": 1 + (7 * i * i + 3 * i) % 11 + 2 * (i % 2),
        "e": int(i % 5 != 3),
        "g": "ab"[i % 2],
        "s": "nsw"[i % 3],
        "x": round(math.sin(i * i) + i % 2 / 2, 3),
        "y": int(i % 7 == 0),
    }
    for i in range(60)
]
ADJUSTED = {"covariates": ["x", "y"], "factors": ["s"]}
ONLY_IN_A = [row | {"e": row["e"] * (row["g"] == "a")} for row in ROWS]


def result(rows, **keys):
    return analyze(protocol(stopping={"min_n": 1000}, **TEST | keys), rows).hypotheses[0]


# From coxph with each log hazard ratio as an offset, summed under dnorm from -7 to 7; then its coef and se(coef).
@pytest.mark.parametrize(
    ("rows", "keys", "log_bf10", "estimate", "se"),
    [
        (ROWS[:6], {}, 0.76274910, None, None),
        (ROWS, {}, -0.42570946, 0.40207078, 0.30390064),
        (ROWS, {"factors": ["s"]}, -0.50096880, 0.38318653, 0.30445354),
        (ROWS, ADJUSTED, -0.94860216, -0.19246824, 0.36275122),
        ([row | {"x": row["x"] + 1e9} for row in ROWS], ADJUSTED, -0.94860216, -0.19246824, 0.36275122),
        (ONLY_IN_A, {}, 13.26634147, None, None),
    ],
)
def test_it_agrees_with_coxph(rows, keys, log_bf10, estimate, se):
    found = result(rows, **keys)
    assert found.log_bf10 == near(log_bf10)
    assert (found.summary["estimate"], found.summary["se"]) == (near((estimate, se)) if se else (None, None))
    assert ("rests on the prior" in " ".join(found.cautions or ())) == (estimate is None)


@pytest.mark.parametrize(("n", "effect"), [(8, 0), (300, 2), (20_000, 0.02), (20_000, -4)])
def test_the_table_gives_the_likelihood(n, effect):
    rng = np.random.default_rng(n)
    is_first = np.arange(n) % 2 == 0
    time = np.ceil(5 * rng.exponential(size=n) / np.exp(effect * is_first))
    exact = cox.TwoGroups(RiskSets(time, np.ones(n, bool), np.zeros(n, int)), is_first, np.zeros(n, int), 1)
    table = PartialLikelihood.of(exact, np.array([n])).likelihood(None)
    points = np.append(table.centre, [*(table.centre + table.width * np.linspace(-8, 8, 23)), 0, -0.3, 1.1])
    wanted = np.array([exact(np.array([x]))[0, 0] for x in points])
    assert table.log(points[:, None], np.array([0]))[:, 0] == pytest.approx(wanted - wanted[0], rel=1e-5, abs=1e-6)


def test_swapping_the_groups_swaps_the_sides_which_average_to_both():
    greater, less = (result(ROWS, direction=side).log_bf10 for side in ("greater", "less"))
    assert greater > less
    assert logsumexp([greater, less]) - math.log(2) == near(result(ROWS).log_bf10)
    assert result(ROWS, direction="less", levels=["b", "a"]).log_bf10 == near(greater)


def test_a_wide_prior_is_integrated_where_the_likelihood_never_falls():
    """One event with one of each group at risk gives L = expit(β), whose mean is L(0) under any symmetric prior."""
    rows = [{"id": 1, "t": 1, "e": 1, "g": "a"}, {"id": 2, "t": 2, "e": 0, "g": "b"}]
    for prior in ("cauchy(0, 5)", "normal(0, 30)"):
        assert result(rows, prior=prior).log_bf10 == near(0)


def test_what_cannot_matter_does_not():
    plain = result(ROWS, covariates=["x"]).log_bf10
    idle = [row | {"same": 7, "twice": 2 * row["x"] + 1e9} for row in ROWS]
    assert result(idle, covariates=["x", "same", "twice"]).log_bf10 == near(plain)
    from_zero = [row | {"t": (row["t"] - 1) / 10 + (row["id"] % 3) * 0.1 - (row["id"] % 3) / 10} for row in ROWS]
    assert result(from_zero, covariates=["x"]).log_bf10 == near(plain)
    respelt = [row | {"s": row["s"].upper() if row["id"] > 30 else row["s"], "e": bool(row["e"])} for row in ROWS]
    assert result(respelt, factors=["s"]).log_bf10 == near(result(ROWS, factors=["s"]).log_bf10)


@pytest.mark.parametrize(
    ("rows", "keys", "reason"),
    [
        ([row | {"e": 0} for row in ROWS], {}, "nobody has had the event"),
        ([row | {"g": "a"} for row in ROWS], {}, "no event so far compares the groups"),
        ([row | {"s": row["g"]} for row in ROWS], {"factors": ["s"]}, "no event so far compares the groups"),
        ([row | {"y": row["id"] % 2} for row in ROWS], {"covariates": ["y"]}, "no event so far compares the groups"),
        ([row | {"e": int(row["id"] < 2)} for row in ROWS], ADJUSTED, "no more events than covariates"),
        ([row | {"t": row["id"], "x": row["id"]} for row in ROWS], {"covariates": ["x"]}, "covariates"),
    ],
)
def test_with_nothing_to_compare_there_is_a_reason_and_no_bayes_factor(rows, keys, reason):
    found = result(rows, **keys)
    assert found.log_bf10 is None
    assert reason in found.reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": -0.5}, "row 1, column 't': '-0.5' is not a time of 0 or more"),
        ({"t": "Inf"}, "'Inf' is not a time of 0 or more"),
        ({"e": 2}, "'2' does not say whether the event happened.*recode"),
    ],
)
def test_an_impossible_value_is_refused(change, message):
    with pytest.raises(Refusal, match=message):
        result([ROWS[0] | change, *ROWS[1:]])


def test_the_curves_agree_with_survfit():
    """From survfit with conf.type = "log-log"."""
    first = [row for row in ROWS if row["g"] == "a"]
    curve = KaplanMeier.of(np.array([row["t"] for row in first], float), np.array([row["e"] == 1 for row in first]))
    at = np.searchsorted(curve.time, [2, 6], side="right") - 1
    assert curve.share_free[at] == near([0.7, 0.476])
    assert np.array(curve.interval(0.95))[:, at] == near(np.array([[0.5026404, 0.2845451], [0.8311536, 0.6450390]]))

    at_risk, events = result(ROWS).tables
    assert [column.heading for column in at_risk.columns] == ["g", "0", "2", "4", "6", "8", "10", "12"]
    assert at_risk.rows == [["a", 30, 25, 20, 12, 6, 6, 0], ["b", 30, 30, 24, 18, 10, 5, 5]]
    assert events.rows == [["a", 30, 24, 5], ["b", 30, 24, 6]]


def test_combining_two_sites_is_stratifying_by_them(quick_lab):
    for site in "ns":
        quick_lab.create(protocol(**TEST), site).send([row for row in ROWS if row["s"] == site])
    quick_lab.work()
    both = [row for row in ROWS if row["s"] != "w"]
    combined = combining.combine(quick_lab.context, OPERATOR, ["n", "s"])
    assert combined.log_bf10 == near(result(both, factors=["s"]).log_bf10)

    published = {"summary": "estimate", "estimate": 0.5, "se": 0.1}
    with_a_paper = combining.combine(quick_lab.context, OPERATOR, ["n"], [published])
    assert with_a_paper.posterior.median == pytest.approx(0.5, abs=0.05)


def test_signs_of_a_reversed_event_or_of_an_unlogged_ratio_are_pointed_out():
    def advice(**keys):
        return " ".join(read_protocol(protocol(**TEST | keys)).lead.advice())

    assert advice() == advice(null_interval=[-0.2, 0.2]) == ""
    assert "no effect is 0 and not 1" in advice(null_interval=[0.8, 1.25])
    assert "those who were censored" in advice(event="CNSR")
    with pytest.raises(Refusal, match="wrong side"):
        advice(prior="normal(0.7, 0.2)", direction="less")
