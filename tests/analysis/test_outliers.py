"""Outliers across participants, through every entrance, against a plain computation with NumPy and SciPy."""

import csv
import html
import io
import json
import re
import zipfile

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from monitor import Refusal, analyze, calculate, plan
from monitor.protocol import read_protocol
from monitor.services.experiments import corrections, erasure, lifecycle
from monitor.services.reading import combining, displays
from monitor.services.record import bundles
from tests.support import TWO_GROUPS, near, protocol, rows
from tests.support.forms import fields_in
from tests.support.lab import OPERATOR
from tests.support.site import Site

RULES = [{"sd": 2}, {"mad": 1.75}, {"iqr": 1}]
NEVER = {"upper": 1e30, "min_n": 10}
TESTS = {
    "one-sample": {"test": "one-sample", "outcome": "x"},
    "paired": {"test": "paired", "outcome": ["x", "y"]},
    "two-sample": TWO_GROUPS,
    "adjusted": TWO_GROUPS | {"covariates": ["y"], "factors": ["site"]},
    "within": {"test": "contrast", "weights": {"x": 1, "y": -0.5, "z": -0.5}},
    "between": {"test": "contrast", "outcome": "x", "group": "arm", "weights": {"drug": 1, "placebo": -1}},
    "regression": {"test": "regression", "outcome": "x", "predictor": "y"},
    "correlation": {"test": "correlation", "x": "x", "y": "y"},
}


def table(seed, n=40):
    """Heavy tails, and groups so far apart that judging them together would leave out other people."""
    x, y, z = np.random.default_rng(seed).standard_t(2, (3, n)).tolist()
    arms = ["drug", "placebo"] * n
    return [
        {"id": f"p-{i}", "x": x[i] + 3 * (i % 2), "y": y[i], "z": z[i], "arm": arms[i], "site": "abc"[i % 3]}
        for i in range(n)
    ]


def beyond(scores, rule):
    [(kind, k)] = rule.items()
    if kind == "sd":
        return np.abs(stats.zscore(scores, ddof=1)) > k
    if kind == "mad":
        return np.abs(scores - np.median(scores)) > k * 1.4826 * stats.median_abs_deviation(scores)
    low, high = np.percentile(scores, [25, 75])
    return (scores < low - k * (high - low)) | (scores > high + k * (high - low))


def left_in(data, test, rule):
    x, y, z = (np.array([row[name] for row in data]) for name in "xyz")
    scores = {"paired": [x - y], "within": [x - y / 2 - z / 2], "correlation": [x, y]}.get(test, [x])
    groups = np.array([row["arm"] if "group" in TESTS[test] else "" for row in data])
    is_out = np.zeros(len(data), bool)
    for score in scores:
        for group in set(groups):
            is_out[groups == group] |= beyond(score[groups == group], rule)
    return [row for row, out in zip(data, is_out, strict=True) if not out]


def wild(start, stop, mean=0.0, **values):
    """The usual rows, in which those named, as in p_3, have these values."""
    return [row | {"x": values.get(row["id"].replace("-", "_"), row["x"])} for row in rows(start, stop, mean)]


def words(page):
    return html.unescape(re.sub("<[^>]+>", "", page.text))


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("test", TESTS)
def test_each_look_is_the_plain_test_of_those_left_in(test, rule):
    data = table(3)
    found = analyze(protocol(stopping=NEVER | {"every": 14}, outliers=rule, **TESTS[test]), data).hypotheses[0]
    path = found.trajectory
    assert path.n_with_outliers == [10, 24, 38, 40]
    assert path.look == [True, True, True, False]
    assert found.outliers > 0
    for point, count in enumerate(path.n_with_outliers):
        plain = analyze(protocol(stopping=NEVER, **TESTS[test]), left_in(data[:count], test, rule)).hypotheses[0]
        assert (path.n[point], path.log_bf10[point]) == (plain.n, near(plain.log_bf10))
        assert path.median[point] == pytest.approx(plain.posterior.median, abs=1e-4)
    assert found.log_bf10_unequal_variances == pytest.approx(plain.log_bf10_unequal_variances)
    assert found.flow.groups == plain.flow.groups
    assert (found.flow.received, found.flow.excluded, found.flow.analysed) == (40, found.outliers, plain.n)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    rule=st.sampled_from(RULES),
    every=st.sampled_from([1, 7]),
    upper=st.sampled_from([100, 1e30]),
    cuts=st.sets(st.integers(1, 39), max_size=6),
)
def test_the_worker_in_any_batches_gives_what_analyze_and_scipy_give(quick_lab, seed, rule, every, upper, cuts):
    data = table(seed)
    written = protocol(stopping={"min_n": 10, "every": every, "upper": upper}, outliers=rule, **TWO_GROUPS)
    quick_lab.create(written, name=f"study-{len(quick_lab.sql('SELECT id FROM experiment'))}")
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 40], strict=True):
        quick_lab.send(data[start:stop])
        if stop % 2:
            quick_lab.work()

    def by_scipy(count):
        kept = left_in(data[:count], "two-sample", rule)
        first, second = ([row["x"] for row in kept if row["arm"] == arm] for arm in ("drug", "placebo"))
        t = stats.ttest_ind(first, second).statistic
        return len(kept), calculate("t", t=t, n1=len(first), n2=len(second)).log_bf10

    stop = next((n for n in range(10, 41, every) if abs(by_scipy(n)[1]) >= np.log(upper)), None)
    looks = range(10, (stop or 40) + 1, every)
    n, log_bf10 = zip(*map(by_scipy, sorted({*looks, 40})), strict=True)
    for status in (quick_lab.status(), analyze(written, data)):
        result = status.hypotheses[0]
        assert status.stopped_at == stop
        assert result.overrun == 40 - (stop or 40)
        assert (result.n, result.flow.analysed, result.flow.excluded) == (n[-1], n[-1], 40 - n[-1])
        assert result.trajectory.n == list(n)
        assert result.trajectory.log_bf10 == near(list(log_bf10))
        assert sum(result.trajectory.look) == len(looks)
    quick_lab.verify()


def test_outliers_are_left_out_once_and_can_come_back():
    written = protocol(stopping=NEVER | {"every": 10}, outliers={"sd": 2.5})
    # The second wild value widens the SD so far that the first is no longer an outlier.
    data = wild(0, 20, p_0=9, p_15=1000)
    result = analyze(written, data).hypotheses[0]
    assert (result.trajectory.n, result.trajectory.outliers) == ([9, 19], [1, 1])
    assert result.log_bf10 == near(analyze(protocol(), data[:15] + data[16:]).hypotheses[0].log_bf10)


def test_a_huge_first_value_costs_the_others_no_digits():
    data = wild(0, 30, p_0=1e15, p_1=40)
    result = analyze(protocol(outliers={"mad": 3}), data).hypotheses[0]
    assert (result.n, result.log_bf10) == (28, near(analyze(protocol(), data[2:]).hypotheses[0].log_bf10))


@pytest.mark.parametrize("unit", [1, 0.1, 0.7, 1.1, 0.003])
def test_a_score_on_the_fence_stays_in_whatever_its_units(unit):
    values = [round(unit * value, 6) for value in (0, 3, 3, 4, 4, 4, 5, 5, 8)]  # the fences are at 0 and 8
    assert analyze(protocol(outliers={"iqr": 1.5}), {"id": list(range(9)), "x": values}).hypotheses[0].n == 9


@pytest.mark.parametrize("rule", [{"mad": 3}, {"iqr": 1.5}], ids=str)
def test_no_spread_gives_no_bayes_factor_and_leaves_nobody_out(rule):
    # Most differences are 0.2 but for their last bits.
    before = [round(0.1 * i, 1) for i in range(30)]
    after = [round(value + (0.2 if i > 3 else i), 1) for i, value in enumerate(before)]
    written = protocol(test="paired", outcome=["x", "y"], outliers=rule)
    found = analyze(written, {"id": list(range(30)), "x": after, "y": before})
    result = found.hypotheses[0]
    assert (found.stop, result.n, result.log_bf10, result.flow.excluded) == (False, 30, None, 0)
    assert "outliers cannot be judged" in result.reason


def test_a_rule_that_leaves_nobody_in_is_a_gap():
    result = analyze(protocol(outliers={"sd": 0.1}), {"id": [1, 2], "x": [1, 2]}).hypotheses[0]
    assert (result.n, result.outliers, result.reason, result.flow.received) == (0, 2, "too few values", 2)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"outliers": {}}, "give one rule"),
        ({"outliers": 2.5}, "give one rule"),
        ({"outliers": {"sd": 2, "mad": 3}}, "give one rule"),
        ({"outliers": {"sds": 2}}, "unknown key"),
        ({"outliers": {"sd": 0}}, "outliers.sd"),
        ({"outliers": {"sd": 2}, "test": "proportion", "outcome": "x"}, "no score"),
        ({"outliers": {"sd": 2}, "test": "estimate", "prior": "normal(0, 1)"}, "no score"),
    ],
)
def test_a_rule_that_cannot_be_applied_is_refused(keys, complaint):
    with pytest.raises(Refusal, match=complaint):
        read_protocol(protocol(**keys))


def test_the_rule_is_in_the_fingerprint_and_the_form(quick_lab):
    rules = [{}, {"outliers": {"sd": 3}}, {"outliers": {"sd": 3.0}}, {"outliers": {"mad": 3}}]
    plain, sd, same, mad = (read_protocol(protocol(**rule)).fingerprint for rule in rules)
    assert sd == same
    assert len({plain, sd, mad}) == 3

    operator = Site(quick_lab).operator()
    toml = (io.BytesIO(tomli_w.dumps(protocol(outliers={"mad": 3})).encode()), "protocol.toml")
    fields = fields_in(operator.submit("/new", action="load", toml=toml).text)
    assert read_protocol(operator.submit("/new", action="download", **fields).data).fingerprint == mad
    typed = fields | {"hypotheses.0.outliers": "sd = 3"}
    assert read_protocol(operator.submit("/new", action="download", **typed).data).fingerprint == sd
    assert "raises the rate of false stops" in words(operator.submit("/new/preview", **fields))


def test_no_rates_are_stated_for_a_rule_that_is_not_simulated(quick_lab):
    written = protocol(stopping=NEVER | {"max_n": 100}, outliers={"sd": 2})
    with pytest.raises(Refusal, match="does not leave out outliers"):
        plan(written, 0)
    quick_lab.create(written).send(rows(0, 20))
    quick_lab.work()
    with quick_lab.view() as view, pytest.raises(Refusal, match="does not leave out outliers"):
        displays.forecast(view)
    assert "The error rates are not known" in words(Site(quick_lab).operator().get("/experiments/study/report"))


@pytest.fixture
def stopped(quick_lab):
    """It stops at the first look, with one outlier among 20. Another comes in the overrun of 5."""
    quick_lab.create(protocol(stopping={"every": 10}, outliers={"mad": 3}))
    quick_lab.send(wild(0, 22, 1, p_3=-77.125))
    quick_lab.send(wild(22, 25, 1, p_23=55.5))
    quick_lab.work()
    return quick_lab


def test_every_page_and_file_counts_the_same_outliers(stopped, tmp_path):
    status = stopped.status()
    result = status.hypotheses[0]
    assert (status.stopped_at, result.at_decision.n, result.n, result.overrun) == (20, 19, 23, 5)
    assert result.flow.exclusions == [{"rule": "outlier", "group": None, "n": 2}]

    operator = Site(stopped).operator()
    assert "stopped at n = 20 (19 after leaving out 1 outlier)" in words(operator.get("/experiments/study"))
    assert "n = 23 after leaving out 2 outliers" in words(operator.get("/experiments/study/audit"))
    listed = operator.get("/experiments/study/data?only=excluded").text
    assert re.findall('<th scope="row"><a [^>]*>(p-.*?)</a></th>', listed) == ["p-3", "p-23"]
    assert "55.5" not in json.dumps(_data_figures(stopped))

    report = words(operator.get("/experiments/study/report"))
    mean = np.mean([row["x"] for row in rows(0, 25) if row["id"] not in ("p-3", "p-23")])
    assert "a participant whose x lay more than 3 MAD" in report
    assert "left out 1 of 20 participants at the look that ended the experiment and 2 of 25" in report
    assert "2 were excluded (2 as outliers), 0 were incomplete and 23 were analysed" in report
    assert f"n = 23, M = {mean:.2f}" in report

    (tmp_path / "bundle.zip").write_bytes(stopped.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        people, points = (
            list(csv.DictReader(bundle.read(name).decode("utf-8-sig").splitlines()))
            for name in ("data/observations.csv", "trajectories.csv")
        )
    assert [row["id"] for row in people if row["status: main"] == "outlier"] == ["p-3", "p-23"]
    assert [(row["n"], row["look"]) for row in points] == [("19", "1"), ("23", "0")]
    assert [float(row["log_bf10"]) for row in points] == near(result.trajectory.log_bf10)


def _data_figures(lab):
    with lab.view() as view:
        return displays.data_figures(view)


def test_the_plot_puts_each_point_where_the_rule_counts_it(stopped):
    with stopped.view() as view:
        traces = {trace.get("name"): trace for trace in displays.of(view)[0].trajectory_figure()["data"]}
    assert traces["Look"]["x"] == traces["Stop (n = 19 after leaving out 1 outlier)"]["x"] == [20]
    assert traces["Overrun"]["x"] == [20, 25]


def test_a_correction_that_brings_an_outlier_in_redraws_the_look(stopped):
    stopped.do(corrections.correct, "p-3", {"x": "-0.9"}, "A slip")
    result = stopped.result()
    plain = analyze(protocol(), wild(0, 20, 1, p_3=-0.9)).hypotheses[0]
    assert (result.at_decision.n, result.at_decision.redrawn.n) == (19, 20)
    assert [result.trajectory.log_bf10[0], result.at_decision.redrawn.log_bf10] == near([plain.log_bf10] * 2)
    assert result.trajectory.look == [True, False]
    stopped.verify()


def test_a_decision_that_rested_on_the_rule_lapses_without_it(stopped):
    stopped.do(lifecycle.amend, protocol(stopping={"every": 10}), "No trimming")
    status = stopped.status()
    assert (status.lapse, status.hypotheses[0].n) == ("verdict", 25)
    assert status.hypotheses[0].trajectory.look.index(True) == 19

    stopped.do(lifecycle.amend, protocol(stopping={"every": 10}, outliers={"iqr": 3}), "Trimming after all")
    status = stopped.status()
    assert (status.decision_holds, status.hypotheses[0].trajectory.n) == (True, [19, 23])
    stopped.verify()


def test_without_the_change_has_its_own_outliers(quick_lab):
    quick_lab.create(protocol(outliers={"mad": 3})).send(wild(0, 10, 1, p_3=-77))
    quick_lab.do(corrections.correct, "p-3", {"x": "1"}, "A slip")
    quick_lab.send(rows(10, 20))
    look = quick_lab.result().at_decision
    assert look.n == 20
    assert look.log_bf10_without_change == near(analyze(protocol(), rows(0, 3) + rows(4, 20)).hypotheses[0].log_bf10)


def test_an_erased_value_leaves_the_checkpoint(stopped, tmp_path):
    assert "77.125" in str(stopped.sql("SELECT state FROM checkpoint"))
    stopped.do(erasure.erase, "p-3", "Withdrew")
    assert "77.125" not in str(stopped.sql("SELECT * FROM checkpoint"))
    assert not any(b"77.125" in path.read_bytes() for path in tmp_path.glob("monitor.db*"))
    result = stopped.result()
    assert (result.n, result.outliers, result.at_decision.redrawn.n) == (23, 1, 19)
    assert Site(stopped).operator().get("/experiments/study/report").status_code == 200
    stopped.verify()


def test_the_blind_see_the_same_with_outliers_as_with_none(quick_lab):
    seen = []
    for name, data in (("clean", rows(0, 25)), ("wild", wild(0, 25, 1, p_3=-77, p_23=55))):
        quick_lab.create(protocol(stopping={"every": 10}, outliers={"mad": 3}), name=name)
        for batch in (data[:4], data[4:22], data[22:]):
            quick_lab.send(batch)
        quick_lab.work()
        collector = Site(quick_lab).program("collector")
        status = collector.get(f"/api/v1/experiments/{name}").json
        trail = collector.get(f"/api/v1/experiments/{name}/events")
        assert trail.status_code == 200
        assert "outlier" not in trail.text
        seen.append((status["stopped_at"], status["hypotheses"], re.findall(r'"main": ?(\d+)', trail.text)))
    assert seen[0] == seen[1]
    assert seen[0][:2] == (20, [{"name": "main", "n": 25}])
    assert sorted(map(int, seen[0][2])) == [4, 20, 22, 25]


def test_combining_takes_those_left_in(quick_lab):
    for name, rule, data in (
        ("trimmed", {"outliers": {"mad": 3}}, wild(0, 25, 1, p_0=-77)),
        ("by-hand", {}, rows(1, 25)),
        ("other", {}, rows(100, 130, 0.2)),
    ):
        quick_lab.create(protocol(**rule), name=name).send(data)
    quick_lab.work()
    trimmed, by_hand = (
        combining.combine(quick_lab.context, OPERATOR, [name, "other"]) for name in ("trimmed", "by-hand")
    )
    assert trimmed.log_bf10 == near(by_hand.log_bf10)


def test_a_watched_subgroup_is_judged_at_the_looks_of_the_lead(quick_lab, tmp_path):
    data = sorted(table(3), key=lambda row: row["site"] == "c")  # so the subgroup has nobody at the first two looks
    subgroup = {"name": "c", "decides": False, "where": {"site": "c"}, "outliers": {"sd": 1.2}} | TESTS["paired"]
    written = protocol(stopping=NEVER | {"every": 12, "max_n": 38})
    written["hypotheses"].append(subgroup)
    quick_lab.create(written)
    for start in range(0, 40, 5):
        quick_lab.send(data[start : start + 5])

    for status in (quick_lab.status(), analyze(written, data)):
        lead, watched = status.hypotheses
        assert (status.stopped_at, lead.n, lead.outliers) == (38, 40, None)
        assert watched.trajectory.n_with_outliers == [7, 11, 13]
        assert watched.trajectory.n == [len(left_in(data[27:end], "paired", {"sd": 1.2})) for end in (34, 38, 40)]
        assert watched.flow.received == watched.flow.excluded + watched.n == 40
    assert "for this hypothesis after leaving out" in words(Site(quick_lab).operator().get("/experiments/study/report"))
    (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")


@pytest.mark.parametrize("test", ["one-sample", "adjusted", "correlation"])
def test_an_experiment_can_be_closed_with_nobody_to_judge(quick_lab, test, tmp_path):
    quick_lab.create(protocol(outliers={"sd": 2}, **TESTS[test])).send([table(1)[0] | {"x": ""}])
    quick_lab.do(lifecycle.close, "Out of time")
    assert (quick_lab.status().stopped_at, quick_lab.result().reason) == (0, "too few values")
    operator = Site(quick_lab).operator()
    assert {operator.get(f"/experiments/study{tab}").status_code for tab in ("", "/data", "/report")} == {200}
    (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")


def test_a_rule_on_the_interval_watches_those_left_in():
    stopping = {"upper": False, "lower": False, "width": 0.7, "every": 1}
    plain = analyze(protocol(stopping=stopping), rows(1, 60, 0))
    trimmed = analyze(protocol(stopping=stopping, outliers={"mad": 3}), wild(0, 60, p_0=99))
    assert trimmed.hypotheses[0].verdict == "precise"
    assert trimmed.stopped_at == plain.stopped_at + 1
