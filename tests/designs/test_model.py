"""The test `model`: its numbers against lme4's, what it cannot estimate, what it refuses, and its plans."""

import math

import numpy as np
import pytest
from scipy import optimize

from monitor import Refusal, analyze, calculate, plan
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.simulator import Basis
from monitor.protocol import read_protocol
from monitor.stats.separation import is_separated
from tests.support import near
from tests.support.models import model, trials

SLOPES = "y ~ a + (1 + a | id) + (1 + a | item)"
# From lmer and glmer of lme4 1.1-31, with lmerTest's df, coding two levels as 1/2 and -1/2 and three by contr.sum.
# Each has the arguments of `trials`, the formula and its term, then the estimate, its SE and its df.
LME4 = [
    (0, 6, 12, "gaussian", "y ~ a + (1+a|id)+(1+a|item)", "a", 53.7685, 19.7669, 6.2173),
    (2, 6, 12, "gaussian", "y ~ arm*z + c + (1|school/id)", "arm", -67.9988, 58.2584, 12.187),
    (7, 12, 16, "gaussian", "y ~ a*arm + z + (1+a|id)+(1|item)", "a:arm", 3.64163, 21.2345, 8.0448),
    (9, 12, 16, "gaussian", "y ~ a*c + z + (1+z|id)", "a", 1.45276, 8.90534, 159.39),
    (11, 12, 16, "gaussian", "y ~ a*z + (1+a*z|id)", "z", 4.06507, 2.96831, 14.351),
    (13, 30, 12, "gaussian", "y ~ a*arm + z + (1+a|id)+(1|item)", "a:arm", -13.2888, 17.0468, 27.104),
    (16, 30, 12, "gaussian", "y ~ 1 + (1|id) + (1|item)", "1", 515.617, 10.3653, 29.127),
    (18, 6, 12, "binomial", "y ~ a + (1+a|id)+(1+a|item)", "a", 0.631235, 0.727414, None),
    (25, 12, 16, "binomial", "y ~ a*arm + z + (1+a|id)+(1|item)", "a:arm", -1.16799, 0.837399, None),
    (26, 12, 16, "binomial", "y ~ arm*z + c + (1|school/id)", "arm", 0.0967797, 0.947132, None),
    (28, 12, 16, "binomial", "y ~ 1 + (1|id) + (1|item)", "1", 0.00254617, 0.334484, None),
    (33, 30, 12, "binomial", "y ~ a*c + z + (1+z|id)", "a", 0.332948, 0.24312, None),
    (39, 6, 12, "poisson", "y ~ a*c + z + (1+z|id) + offset(log(days))", "a", 0.397287, 0.163899, None),
    (43, 12, 16, "poisson", "y ~ a*arm + z + (1+a|id)+(1|item) + offset(log(days))", "a:arm", 0.350309, 0.227405, None),
    (44, 12, 16, "poisson", "y ~ arm*z + c + (1|school/id) + offset(log(days))", "arm", 1.73509, 0.380383, None),
]


def result(written, data):
    return analyze(written, data).hypotheses[0]


@pytest.mark.parametrize("case", LME4, ids=lambda case: f"{case[3]} {case[4]}")
def test_the_fit_is_that_of_lme4(case):
    *arguments, formula, term, estimate, se, df = case
    written = model(formula, term, arguments[-1])
    found = result(written, trials(*arguments))
    assert found.n == arguments[1]
    assert found.summary == {
        "estimate": pytest.approx(estimate, abs=0.02 * se),
        "se": pytest.approx(se, rel=0.04),
        "df": df and pytest.approx(df, rel=0.005),
    }
    prior = written["hypotheses"][0].get("prior", "normal(0, 1)")
    assert found.log_bf10 == near(calculate("estimate", **found.summary, prior=prior).log_bf10)


def test_a_logistic_regression_on_two_groups_gives_their_log_odds_ratio():
    data = {"id": range(50), "arm": ["t"] * 20 + ["c"] * 30, "y": ["yes"] * 15 + ["no"] * 25 + ["yes"] * 10}
    found = result(model("y ~ arm", "arm", "binomial"), data).summary
    assert found["estimate"] == pytest.approx(math.log(15 / 5 / (10 / 20)))
    assert found["se"] == pytest.approx(math.sqrt(1 / 15 + 1 / 5 + 1 / 10 + 1 / 20), rel=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("term", ["z", "a:z"])
def test_offsets_and_units_change_nothing(family, term):
    data = trials(family=family)
    written = model("y ~ a * z + (1 + z | id)", term, family)
    plain = result(written, data).summary
    moved = data.assign(z=data.z + 1e9, y=data.y + 1e9 * (family == "gaussian"))
    known = {name: value for name, value in plain.items() if value}
    assert {name: result(written, moved).summary[name] for name in known} == pytest.approx(known, rel=1e-4)
    scaled = result(written, data.assign(z=data.z * 1e-9)).summary
    assert [scaled["estimate"], scaled["se"]] == pytest.approx([plain["estimate"] * 1e9, plain["se"] * 1e9], rel=1e-4)


def test_a_term_below_an_interaction_is_the_effect_where_the_other_is_0():
    data = trials()
    at_0, slope = (result(model("y ~ a * z + (1 | id)", term), data).summary["estimate"] for term in ("a", "a:z"))
    far = analyze(model("y ~ a * z + (1 | id)"), data.assign(z=data.z + 1e9))
    assert far.hypotheses[0].summary["estimate"] == pytest.approx(at_0 - 1e9 * slope, rel=1e-6)
    assert "the effect where z is 0" in " ".join(far.receipt.notes)
    assert "The effect is that where z is 0, which lies outside the data." in far.hypotheses[0].cautions
    moderated, plain = (read_protocol(model(f"y ~ a {sign} z + (1 | id)")).lead for sign in "*+")
    assert moderated.effect_scale != plain.effect_scale


@pytest.mark.parametrize("prefix", ["1.", "20270108140000000"])
def test_items_whose_names_are_one_number_stay_apart(prefix):
    data = trials(people=8)
    renamed = data.assign(item=prefix + (data.item + 1).astype(str))
    assert result(model(SLOPES), renamed).summary == result(model(SLOPES), data).summary


def test_a_survey_and_the_trials_must_agree(quick_lab):
    data = trials(people=8)
    quick_lab.create(model("y ~ arm + (1 | id)", "arm") | {"data": {"id": "id", "later": ["y"]}})
    quick_lab.send(data[["id", "arm"]].drop_duplicates())
    with pytest.raises(Refusal, match="column 'arm': 't' differs from the one value that another file gives"):
        quick_lab.send(data.assign(arm="t"))


def test_a_group_that_stands_only_in_the_first_row_does_not_cost_the_others():
    data = trials(people=8)
    with pytest.raises(Refusal, match="column 'arm': 't' is this id's only value, but many of its rows have none"):
        analyze(model("y ~ arm + (1 | id)", "arm"), data.assign(arm=data.arm.mask(data.id.duplicated())))


def test_a_look_depends_on_no_later_row():
    data = trials()
    stopping = {"every": 6, "min_n": 6, "upper": False, "lower": False}
    path = result(model(SLOPES, stopping=stopping), data).trajectory
    assert path.n == [6, 12, 18, 24]
    assert path.log_bf10[1] == result(model(SLOPES), data[data.id.isin(data.id.unique()[:12])]).log_bf10


def test_a_generalised_model_has_a_t_likelihood_while_its_term_rests_on_few_sites():
    data = trials(family="poisson")
    data = data.assign(site=number_of(data) // 2)  # the arms alternate from site to site
    stopping = {"every": 12, "min_n": 12, "upper": False, "lower": False}
    written = model("y ~ arm + z + (1 | site/id)", "arm", "poisson", stopping=stopping)
    early = result(written, data[data.site < 6])
    late = result(written, data)
    assert (early.summary["df"], late.summary["df"]) == (6 - 2, None)
    expected = [calculate("estimate", **one.summary, prior="normal(0, 1)") for one in (early, late)]
    assert late.trajectory.log_bf10 == near([one.log_bf10 for one in expected])
    assert late.trajectory.upper == pytest.approx([one.posterior.upper for one in expected], rel=1e-4)
    assert result(model("y ~ z + (1 | site/id)", "z", "poisson"), data[data.site < 6]).summary["df"] is None


def number_of(data):
    return data.id.str[1:].astype(int)


@pytest.mark.parametrize(
    ("formula", "family", "changed", "reason"),
    [
        ("y ~ a + (1 | id)", "gaussian", lambda d: d[d.a == "a1"], "only one level"),
        ("y ~ a * arm + (1 | id)", "gaussian", lambda d: d[(d.a == "a1") | (d.arm == "t")], "empty cell"),
        ("y ~ a + z + (1 | id)", "gaussian", lambda d: d.assign(z=(d.a == "a1") * 3), "told apart"),
        ("y ~ a + (1 | id) + (1 | school)", "gaussian", lambda d: d.assign(school=1), "grouping"),
        ("y ~ a + (1 | id)", "gaussian", lambda d: d.assign(y=7), "does not vary"),
        ("y ~ a + z + (1 | id)", "gaussian", lambda d: d.assign(y=2 * d.z), "perfectly"),
        ("y ~ a + (1 | id)", "gaussian", lambda d: d.drop_duplicates("id"), "as many effects"),
        ("y ~ a + (1 | id)", "gaussian", lambda d: d.assign(y=d.y + 1e6 * number_of(d)), "too large to estimate"),
        ("y ~ a + (1 | id)", "binomial", lambda d: d.assign(y=d.y | (d.a == "a1")), "separation"),
        ("y ~ a + z + (1 | id)", "binomial", lambda d: d.assign(y=d.z > 5), "separation"),
        ("y ~ a + (1 | id)", "binomial", lambda d: d.assign(y=number_of(d) % 2), "separation"),
        ("y ~ a + (1 | id)", "poisson", lambda d: d.assign(y=d.y * (d.a == "a1")), "separation"),
    ],
)
def test_what_cannot_be_estimated_has_a_reason_and_stops_nothing(formula, family, changed, reason):
    found = analyze(model(formula, family=family), changed(trials(family=family)))
    assert (found.stop, found.hypotheses[0].log_bf10) == (False, None)
    assert reason in found.hypotheses[0].reason


def test_a_covariates_level_that_nobody_has_had_is_no_obstacle():
    data = trials().query("c != 'w'")
    with_two = model("y ~ a + c + (1 | id)", levels={"a": ["a1", "a2"], "c": ["u", "v"]})
    assert result(model("y ~ a + c + (1 | id)"), data).summary == pytest.approx(result(with_two, data).summary)


def test_separation_is_what_a_linear_program_finds():
    rng = np.random.default_rng(3)
    answers = []
    for _ in range(60):
        x = np.column_stack([np.ones(12), rng.integers(2, size=12), rng.normal(size=12)])
        y = rng.random(12) < 0.5 + 0.3 * np.sign(x[:, 2])
        signed = x * np.where(y, 1, -1)[:, None]
        best = optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(12), bounds=(-1, 1))
        answers.append(is_separated(np.linalg.qr(x)[0].T, y, ~y))
        assert answers[-1] == (-best.fun > 1e-7)
    assert 10 < sum(answers) < 50


@pytest.mark.parametrize(
    ("written", "data", "words"),
    [
        (model(SLOPES), trials(0, 6), "singular"),
        (model("y ~ a + (1 | id)"), trials(), "the effect of a is the same for every id"),
        (model("y ~ a + (1 + a | id)", family="poisson"), trials(family="poisson"), "vary more than a Poisson"),
        (model("y ~ a + (1 + a | id)"), trials(13, 30), None),
        (model("y ~ arm + (1 | id)", "arm"), trials(), None),
    ],
)
def test_a_doubtful_fit_has_a_caution(written, data, words):
    cautions = result(written, data).cautions
    assert words in " ".join(cautions) if words else cautions is None


def test_rows_with_a_blank_are_counted_and_an_id_with_no_other_is_incomplete():
    data = trials()
    is_blank = (data.item == 3) | (data.id == "p5")
    found = analyze(model("y ~ a + z + (1 | id)"), data.assign(z=data.z.mask(is_blank)))
    flow = found.hypotheses[0].flow
    assert (flow.analysed, flow.lacking) == (23, {"z": 1})
    assert flow.blank_rows == ((data.item == 3) & (data.id != "p5")).sum()
    assert "lacks 'z'" in found.receipt.notes[0]
    assert found.hypotheses[0].summary == result(model("y ~ a + z + (1 | id)"), data[~is_blank]).summary


def test_computed_columns_logarithms_and_measures_are_usable():
    data = trials()
    derived = {"computed": {"before": "lag(y, 1)"}, "measures": {"m": {"mean": "z"}}}
    found = result(model("log(y) ~ a + before + m + (1 | id)", data=derived), data)
    by_id = data.groupby("id")
    by_hand = data.assign(y=np.log(data.y), before=by_id.y.shift(), m=by_id.z.transform("mean"))
    assert found.summary == pytest.approx(result(model("y ~ a + before + m + (1 | id)"), by_hand).summary, rel=1e-4)
    assert found.flow.blank_rows == 24


@pytest.mark.parametrize(
    ("formula", "family", "change", "words"),
    [
        ("y ~ a", "gaussian", {}, "Trials are not people"),
        ("y ~ a + (1 | item)", "gaussian", {}, "Trials are not people"),
        ("y ~ a + (1 | id:item)", "gaussian", {}, "Trials are not people"),
        ("y ~ a + (1 | id)", "gaussian", {"a": "a3"}, "'a3' is not one of the levels"),
        ("y ~ a + z + (1 | id)", "gaussian", {"z": "high"}, "list them under the hypothesis's `levels`"),
        ("y ~ a + log(days) + (1 | id)", "gaussian", {"days": 0}, "'0' has no logarithm"),
        ("y ~ a + (1 | id)", "binomial", {"y": 2}, "'2' is neither 0 nor 1"),
        ("y ~ a + (1 | id)", "poisson", {"y": 1.5}, "'1.5' is not a count"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(formula, family, change, words):
    rows = trials(family=family).to_dict("records")
    rows[7] |= change
    with pytest.raises(Refusal, match=words):
        analyze(model(formula, family=family), rows)


@pytest.mark.parametrize(
    ("formula", "term", "words"),
    [
        ("y ~ a", "z", "'z' is not in the fixed part of the formula, whose terms are: a"),
        ("y ~ c", "c", "more than two levels"),
        ("y ~ a + (1 + a || id)", "a", "always correlated"),
        ("y ~ a + (1 | id) + (0 + a | id)", "a", "always has an intercept"),
        ("y ~ a - 1", "a", "always has an intercept"),
        ("y ~ a + (z | id)", "a", "must be in the fixed part too"),
        ("y ~ a + a:arm", "a", "a:arm needs arm beside it"),
        ("y ~ a + z^2", "a", "does not square"),
        ("y ~ a + y", "a", "both sides"),
        ("y ~ a * (1 | id)", "a", "can only be added"),
        ("y ~ a + __import__('os')", "a", "the only functions here"),
        ("y ~ " + "(" * 500 + "a", "a", "at most 20 deep"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "x1", "at most 200 terms"),
    ],
)
def test_a_formula_that_cannot_be_used_is_refused_with_its_cause(formula, term, words):
    with pytest.raises(Refusal, match=words):
        read_protocol(model(formula, term))


def test_one_model_has_one_fingerprint_however_it_is_written():
    def fingerprint(formula, term="a:z", **keys):
        return read_protocol(model(formula, term, "binomial", **keys)).fingerprint

    usual = fingerprint("y ~ a * z + arm + (1 + a | school/id)")
    assert usual == fingerprint("Y~(a|id:school)+1+z:a+arm+`z`+a+(a|school)", "z : a", prior="normal(0, 1)")
    assert usual == fingerprint("y ~ (a + z + arm)^2 - arm:(a + z) + (a | school/id)")
    assert usual != fingerprint("y ~ a * z + arm + (1 | school/id)")


# Plans

STATED = {
    "trials": 12,
    "sd": 50,
    "level_counts": {"item": 12},
    "random_sds": {"id": 40, "a | id": 30, "item": 20, "a | item": 15},
}


def estimates(written, n, effect, pilot=None, studies=150):
    """Fit simulated studies as real ones are fitted."""
    read = read_protocol(written)
    hypothesis = read.lead
    simulator = hypothesis.simulator(hypothesis, Basis(dict(read.planning), pilot))
    rng = np.random.default_rng(2)
    samples = (simulator.newcomers(rng, effect, np.zeros(n, int)) for _ in range(studies))
    return np.array([hypothesis.refitter(hypothesis, one).fit(n).summary.estimate[0] for one in samples])


def test_simulated_estimates_vary_as_the_stated_sds_imply():
    found = estimates(model(SLOPES, top={"planning": STATED}), 10, 25, studies=100)
    se = math.sqrt(30**2 / 10 + 15**2 / 12 + 4 * 50**2 / 120)
    assert found.mean() == pytest.approx(25, abs=0.3 * se)
    assert found.std() == pytest.approx(se, rel=0.2)


@pytest.mark.parametrize(("family", "effect"), [("gaussian", -30), ("poisson", 0.5)])
def test_simulated_estimates_vary_as_the_pilot_implies(family, effect):
    written = model("y ~ a + z + (1 + a | id)", family=family)
    data = trials(family=family)
    ids = data.assign(a=(data.a == "a2") * 1.0, own="").groupby("id", sort=False)[["y", "a", "own", "z"]]
    pilot = Sample([0] * 24, [tuple(rows.to_numpy().ravel()) for _, rows in ids])
    se = result(written, data).summary["se"] / math.sqrt(2)
    found = estimates(written, 48, effect, pilot, studies=60)
    assert found.mean() == pytest.approx(effect, abs=0.4 * se)
    assert found.std() == pytest.approx(se, rel=0.3)


def test_a_plan_from_a_pilot_says_what_it_supposes():
    found = plan(model(SLOPES, stopping={"every": [20]}), 70, runs=5, pilot=trials())
    assert found.h1 == 1
    assert "12 levels of item" in " ".join(found.assumptions)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"random_sds": {"id": 1}}, r"one for each of: id, a \| id, item, a \| item"),
        ({"level_counts": {}}, "number of levels of every grouping but the participants"),
        ({"between_items": ["b"]}, "no such column as 'b'"),
    ],
)
def test_a_plan_asks_for_what_it_lacks(change, words):
    with pytest.raises(Refusal, match=words):
        plan(model(SLOPES, top={"planning": STATED | change}), 0, runs=1)
