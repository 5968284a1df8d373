"""`anova` against a slow integrator, and what it does with data that it cannot test."""

import json

import numpy as np
import pytest
from scipy import stats

from monitor import Refusal, analyze, plan
from monitor.designs.shared.sample import Sample
from monitor.protocol import read_protocol
from monitor.services.experiments import erasure
from monitor.services.reading import combining, displays
from monitor.stats.anova import populations
from monitor.stats.anova.totals import Totals
from tests.support import near, protocol
from tests.support.anova_studies import made_up
from tests.support.lab import OPERATOR
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

ONE_WAY = {"test": "anova", "outcome": "y", "between": {"dose": [0, 1, 2]}, "term": "dose"}
MIXED = {
    "test": "anova",
    "outcome": "y_{time}",
    "between": {"arm": ["drug", "placebo"]},
    "within": {"time": ["pre", "post"]},
    "term": "arm:time",
}
NEVER_STOPS = {"upper": False, "lower": False}
# Factors between and within, n, and what else is special.
STUDIES = {
    "six people in three groups": ({"a": 3}, {}, 6, {"term": "a"}),
    "six people, and F in the thousands": ({}, {"v": 2, "w": 2}, 6, {"term": "v:w", "size": 30}),
    "very unequal groups": ({"a": 3, "b": 2}, {}, 60, {"term": "b", "evenness": 1, "compare": "top"}),
    "a covariate, and an offset": ({"a": 2}, {"v": 3}, 30, {"term": "a:v", "covariates": 1, "offset": 1e9}),
    "a covariate as the term": ({"a": 2}, {}, 25, {"term": "x0", "covariates": 2, "compare": "top"}),
    "intercepts, and all models": ({}, {"v": 2, "w": 3}, 20, {"term": "v", "random": "intercepts", "compare": "all"}),
    "no effect in many": ({"a": 4}, {}, 5000, {"term": "a", "size": 0, "prior_scale": 0.1}),
}


def study(name):
    between, within, n, keys = STUDIES[name]
    return made_up(np.random.default_rng(3), between, within, n, power=12, **keys)


def mixed_rows(n=40):
    rng = np.random.default_rng(2)
    pre, post = (rng.normal(size=(2, n)) + rng.normal(size=n)).round(3).tolist()
    return [{"id": i, "arm": ("drug", "placebo")[i % 2], "y_pre": pre[i], "y_post": post[i]} for i in range(n)]


def first(written, data):
    return analyze(written, data).hypotheses[0]


@pytest.mark.parametrize("name", STUDIES)
def test_it_agrees_with_the_slow_integrator(name):
    made = study(name)
    assert made.log_bf10() == pytest.approx(made.expected(), abs=0.01)


def test_the_slow_integrator_has_the_formula_of_the_paper():
    reference = study("a covariate, and an offset").reference
    g = np.random.default_rng(0).lognormal(size=len(reference.parts(reference.terms)[2]))
    assert reference.given(reference.terms, g[None])[0] == near(reference.dense(reference.terms, g))


def test_two_groups_give_the_t_test():
    rows = mixed_rows()
    keys = {"outcome": "y_pre", "between": MIXED["between"], "term": "arm"}
    t_test = first(protocol(test="two-sample", outcome="y_pre", group="arm", levels=["drug", "placebo"]), rows)
    assert first(protocol(test="anova", **keys), rows).log_bf10 == pytest.approx(t_test.log_bf10, abs=0.001)


def test_the_order_of_factors_changes_neither_the_fingerprint_nor_the_result():
    made = study("intercepts, and all models")
    swapped = {"within": dict(reversed(made.keys["within"].items())), "term": " W : v"}
    assert read_protocol(made.protocol(**swapped)).fingerprint == read_protocol(made.protocol(term="v:w")).fingerprint
    assert made.result(**swapped).log_bf10 == made.result(term="v:w").log_bf10


def test_trials_give_what_their_cells_give_and_whoever_lacks_a_cell_is_incomplete():
    rows = mixed_rows()
    trials = [
        {"id": row["id"], "arm": row["arm"], "time": time.title(), "rt": row[f"y_{time}"] + noise}
        for row in rows
        for time in ("pre", "post")
        for noise in (-1, 0, 5)
        if (row["id"], time) != (39, "post")
    ]
    written = protocol({"measures": {"speed": {"median": "rt"}}}, **MIXED | {"outcome": "speed"})
    result = first(written, trials)
    assert result.log_bf10 == near(first(protocol(**MIXED), rows[:39]).log_bf10)
    assert result.flow.lacking == {"speed[time == 'post']": 1}


def test_a_cell_without_trials_is_not_one_without_errors_and_unlisted_levels_are_named():
    trials = [
        {"id": row["id"], "arm": row["arm"], "time": time, "correct": (row["id"] + trial * len(time)) % 5 > 0}
        for row in mixed_rows()
        for time in ("pre", "psot" if row["id"] == 39 else "post")
        for trial in range(3)
    ]
    errors = {"count": "correct", "where": {"correct": False}, "if_none": 0}
    found = analyze(protocol({"measures": {"e": errors}}, **MIXED | {"outcome": "e", "term": "arm × time"}), trials)
    assert (found.hypotheses[0].n, found.hypotheses[0].flow.lacking) == (39, {"e[time == 'post']": 1})
    assert "does not list their level: 3. There 'time' holds 'psot'." in " ".join(found.receipt.notes)


def test_four_factors_agree_with_a_long_run_of_the_slow_integrator():
    made = made_up(np.random.default_rng(3), {"a": 2, "b": 2}, {"v": 2, "w": 2}, 50, term="a:b:v:w")
    assert made.log_bf10() == pytest.approx(-0.0704, abs=0.01)  # the mean of `made.expected` for two seeds


@pytest.mark.parametrize(("trend_sd", "is_flagged"), [(0, False), (5, True)])
def test_a_lack_of_sphericity_is_flagged(trend_sd, is_flagged):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(3, 30)) + np.outer([-0.5, 0, 0.5], rng.normal(0, trend_sd, 30))
    data = {"id": range(30)} | dict(zip("abc", y, strict=True))
    result = first(protocol(test="anova", outcome="{task}", within={"task": list("abc")}, term="task"), data)
    assert any("sphericity" in warning for warning in result.warnings) == is_flagged


def test_too_few_for_many_terms_give_no_bayes_factor_and_not_a_wrong_one():
    assert made_up(np.random.default_rng(0), dict.fromkeys("abc", 2), {}, 10, term="a:b:c", size=30).log_bf10() is None


def test_what_is_kept_does_not_grow_with_n():
    hypothesis = read_protocol(protocol(**ONE_WAY)).lead
    sizes = []
    for n in (100, 10_000):
        sample = Sample([i % 3 for i in range(n)], [(np.sin(i * i),) for i in range(n)])
        sizes.append(len(json.dumps(hypothesis.refitter(hypothesis, sample).kept)))
    assert sizes[1] < 1.2 * sizes[0]


def test_the_tables_agree_with_the_result_and_with_scipy():
    rows = mixed_rows()
    result = first(protocol(**MIXED), rows)
    terms, models, cells = result.tables
    assert [row[:3] for row in terms.rows if row[1]] == [["arm × time", "yes", near(result.log_bf10)]]

    by_name = {name: log_bf10 for name, _, log_bf10 in models.rows}
    assert by_name["Null model"] == 0
    assert by_name["arm + time + arm × time"] - by_name["arm + time"] == near(result.log_bf10)
    assert sum(row[1] for row in models.rows) == near(1)

    values = [row["y_post"] for row in rows if row["arm"] == "placebo"]
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert cells.rows[3][:3] == ["placebo", "post", 20]
    assert cells.rows[3][3:] == near([np.mean(values), np.std(values, ddof=1), *interval])


def test_the_page_and_the_report_have_the_tables_and_robustness(quick_lab):
    quick_lab.create(protocol(stopping=NEVER_STOPS, **MIXED)).send(mixed_rows())
    quick_lab.work()
    operator = Site(quick_lab).operator()
    for tab in ("", "/report"):
        page = operator.get(f"/experiments/study{tab}").text
        assert all(words in page for words in ("The models", "Only arm × time decides", 'data-figure="chart-1-1"'))
    with quick_lab.view() as view:
        curve = displays.of(view)[0].robustness
    wider = first(protocol(**MIXED, prior_scale=5), mixed_rows())
    assert curve.log_bf10[np.isclose(curve.scales, 5)][0] == near(wider.log_bf10)

    with pytest.raises(Refusal, match="no one effect"):
        combining.combine(quick_lab.context, OPERATOR, ["study"], [{"summary": "t", "t": 2, "n1": 20}])


def test_the_blind_get_no_table_and_no_reason(quick_lab):
    quick_lab.create(protocol(top={"blind": True}, **ONE_WAY)).send(
        [{"id": i, "dose": i % 2, "y": i} for i in range(9)]
    )
    quick_lab.work()
    owner = Site(quick_lab).member("owner")
    for address in ("/experiments/study", "/experiments/study/report", "/experiments/study/audit"):
        page = owner.get(address)
        assert page.status_code == 200
        assert not any(words in page.text for words in ("cell is empty", "The cells", "chart-1-1"))


def test_an_erased_participant_leaves_nothing_in_what_is_kept(quick_lab):
    rows = mixed_rows()
    rows[0]["y_pre"] = 77.125
    quick_lab.create(protocol(stopping=NEVER_STOPS, **MIXED)).send(rows)
    quick_lab.work()
    quick_lab.do(erasure.erase, "0", "Asked for it")
    assert quick_lab.result().log_bf10 == near(first(protocol(**MIXED), rows[1:]).log_bf10)
    assert "77.125" not in json.dumps(quick_lab.verify().state.hypothesis_states["main"].kept)


@pytest.mark.parametrize(
    ("value", "keys", "reason"),
    [
        (lambda i: {"dose": i % 2}, {}, "a cell is empty, with nobody in “dose 2”"),
        (lambda i: {"y": 1e9 + 0.1}, {}, "the values do not vary"),
        (lambda i: {"y": 0.1 * (i % 3)}, {}, "the values do not vary"),
        (lambda i: {"y": 0.3 * i, "age": i}, {"covariates": ["age"]}, "the values do not vary"),
        (lambda i: {"age": i % 3}, {"covariates": ["age"]}, "a covariate does not vary"),
        (lambda i: {"age": i, "born": 2000 - i}, {"covariates": ["age", "born"]}, "repeats the other covariates"),
    ],
)
def test_data_that_cannot_be_tested_give_the_reason(value, keys, reason):
    rows = [{"id": i, "dose": i % 3, "y": np.sin(i * i)} | value(i) for i in range(12)]
    result = first(protocol(**ONE_WAY | keys), rows)
    assert result.log_bf10 is None
    assert reason in result.reason
    json.dumps(result, allow_nan=False)


def test_shares_that_sum_to_one_can_be_tested_though_people_do_not_differ():
    made = made_up(np.random.default_rng(1), {}, {"v": 3}, 20, term="v", power=12)
    made.reference.y -= made.reference.y.mean(axis=1, keepdims=True)
    made.data |= {f"y_{i}": column for i, column in enumerate(made.reference.y.T)}
    assert made.result().log_bf10 == pytest.approx(made.expected(), abs=0.01)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"term": "arm:tmie"}, "'tmie' is not among the factors.*Did you mean 'time'"),
        ({"term": "arm:arm"}, "names a factor twice"),
        ({"term": "arm:age", "covariates": ["age"]}, "a covariate cannot be part"),
        ({"between": {"arm": ["drug"]}}, "between.arm.*at least two levels"),
        ({"between": {"arm": [1, "1.0"]}}, "twice"),
        ({"between": {}, "within": {}}, "needs a factor"),
        ({"between": {"Time": [1, 2]}}, "two roles"),
        ({"outcome": "y_{visit}"}, "{visit} is no factor"),
        ({"outcome": "y"}, 'no measure over trials.*y = { mean = "y" }'),
        ({"between": {name: [0, 1] for name in ("arm", "b", "c", "d")}}, "at most 4 factors"),
        ({"between": {"arm": list(range(49))}}, "49 groups, and the most is 48"),
        ({"covariates": list("abcdefg")}, "640 models"),
    ],
)
def test_a_design_that_cannot_work_is_refused_with_its_cause(keys, complaint):
    with pytest.raises(Refusal, match=complaint):
        read_protocol(protocol(**MIXED | keys))


def test_a_plan_has_the_power_of_the_t_test_that_it_amounts_to():
    stopping = {"every": [60], "min_n": 60}
    keys = {"outcome": "y", "between": MIXED["between"], "term": "arm"}
    anova = plan(protocol(stopping=stopping, test="anova", **keys), cell_means={"drug": 55, "placebo": 50}, sd=8)
    t_test = plan(protocol(stopping=stopping, test="two-sample", outcome="y", group="arm", levels=[1, 2]), 5 / 8)
    assert anova.h1 == pytest.approx(t_test.h1, abs=0.025)


def test_planned_data_have_the_stated_sd_correlation_and_trends():
    layout = read_protocol(protocol(**MIXED)).lead.layout
    of_scores = populations.supposed_covariance(layout, correlation=0.6, trend_sd=2, r_squared=0)
    # A rise with an SD of 2 moves each end by 1, in opposite directions.
    assert layout.rotation @ of_scores @ layout.rotation.T == near(np.array([[2, -0.4], [-0.4, 2]]))


def test_a_forecast_draws_means_near_those_seen_and_no_term_that_its_model_lacks():
    made = made_up(np.random.default_rng(4), {"a": 2}, {"v": 2}, 400, term="a:v", size=2)
    layout = read_protocol(made.protocol()).lead.layout
    moments = Totals.of(layout, {}).with_more(layout, made.reference.cell, made.reference.y).moments
    rng = np.random.default_rng(0)
    full = populations.likely_means(rng, layout, moments, layout.models[-1], 0.5, 2000)
    errors = np.sqrt(np.diag(populations.observed_covariance(layout, moments)) / moments.counts[0, :, None])
    assert np.all(np.abs(full.mean(axis=0) - moments.means[0]) < 0.5 * errors)
    assert full[:, :, 1].std(axis=0) == pytest.approx(errors[:, 1], rel=0.1)
    additive = populations.likely_means(rng, layout, moments, layout.models[-2], 0.5, 10)
    assert additive[:, 0, 1] == near(additive[:, 1, 1])


@pytest.mark.parametrize(
    ("means", "complaint"),
    [
        ({"drug": 1, "placebo, pre": 1}, "no value for 'arm placebo, time post'"),
        ({"drug": 1, "placebo": 1, "pre": 2}, "'pre' gives a second value"),
        ({"drug": 1, "sham": 1}, "'sham' is no level of arm or time"),
    ],
)
def test_cell_means_must_cover_each_cell_once(means, complaint):
    with pytest.raises(Refusal, match=complaint):
        plan(protocol(**MIXED), cell_means=means, sd=1, correlation=0.5)
