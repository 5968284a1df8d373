"""What the page, the report and the alert say of a decision must be true of what happened."""

import json
import math
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor import analyze
from monitor.analysis import thinning
from monitor.protocol import read_protocol
from monitor.services.experiments import channels, corrections, erasure, lifecycle, withdrawals
from monitor.services.record import bundles
from monitor.services.record.integrity import Mismatch
from monitor.wording import answers, verdicts
from tests.services.test_statements import prose, sample
from tests.support import TWO_GROUPS, near, protocol, rows
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

ONLY_UPPER = {"lower": False}


def said(given, data):
    """The headline, and the sentences under it."""
    read, status = read_protocol(given), analyze(given, data)
    return " ".join([answers.headline(read, status) + ".", *answers.explanation(read, status)])


def page(lab, path="/experiments/study"):
    lab.work()
    return Site(lab).operator().get(path).text


def log_bf10(data, given=None):
    return analyze(given or protocol(), data).hypotheses[0].log_bf10


class TestWithoutTheChange:
    def without(self, lab):
        return lab.result()["at_decision"]["log_bf10_without_change"]

    def test_a_blank_filled_in_by_hand(self, quick_lab):
        quick_lab.create().send([{"id": "late", "x": ""}, *rows(0, 19)])
        quick_lab.do(corrections.correct, "late", {"x": "1.9"}, "Found the sheet")
        assert self.without(quick_lab) == near(log_bf10(rows(0, 19)))

    def test_someone_excluded_before_their_value_came(self, quick_lab):
        quick_lab.create().send([{"id": "late", "x": ""}, *rows(0, 10)])
        quick_lab.do(corrections.set_excluded, "late", True, "Seemed inattentive")
        quick_lab.send(everyone := [{"id": "late", "x": -4}, *rows(0, 22)])
        assert self.without(quick_lab) == near(log_bf10(everyone))

    def test_a_value_that_came_after_another_was_corrected(self, quick_lab):
        paired = protocol(test="paired", outcome=["x", "y"])
        first_visit = [{"id": "odd", "x": -9, "y": ""}, *(row | {"y": ""} for row in rows(0, 22))]
        quick_lab.create(paired).send(first_visit)
        quick_lab.do(corrections.correct, "odd", {"x": "0.9"}, "A lost digit")
        quick_lab.send(both_visits := [row | {"y": 0.1} for row in first_visit])
        assert self.without(quick_lab) == near(log_bf10(both_visits, paired))

    def test_a_batch_withdrawn_and_a_file_corrected(self, quick_lab):
        quick_lab.create(protocol(stopping=ONLY_UPPER))
        mistake = quick_lab.send(withdrawn := rows(50, 55, -3)).batch
        quick_lab.send(first := [{"id": "odd", "x": -30}, *rows(0, 22)])
        quick_lab.do(withdrawals.withdraw, mistake, "Another study's file")
        quick_lab.send([{"id": "odd", "x": 0.3}, *rows(22, 24)], reason="A lost digit")
        assert self.without(quick_lab) == near(log_bf10(withdrawn + first + rows(22, 24)))
        assert quick_lab.verify()


class TestNoEffect:
    @pytest.mark.parametrize(
        "hypothesis",
        [
            {"prior": "normal(0.5, 0.1)"},
            {"prior": "uniform(0, 2)"},
            {"prior": "point(0.5)"},
            {"prior": "half-normal(1)"},
            {"prior": "t(0.35, 0.102, 3)", "direction": "greater"},
            {"prior": "normal(0.5, 0.1)", "scale": "raw"},
        ],
    )
    def test_a_reversed_effect_is_never_called_no_effect(self, quick_lab, receiver, hypothesis):
        quick_lab.create(protocol(**{"scale": "standardized"} | hypothesis)).do(channels.add, "webhook", receiver.url)
        quick_lab.send(sample(60, -0.8))
        result = quick_lab.result()
        assert result["verdict"] == "h0"
        assert result["posterior"]["upper"] < -0.4
        for text in (page(quick_lab), receiver.calls[0].body.decode(), prose(quick_lab).partition("Of 60")[2]):
            assert "no effect" not in text
            assert "evidence against" in text
            assert "fit neither hypothesis" in text

    def test_a_symmetric_prior_can_speak_for_no_effect(self):
        assert re.fullmatch(r"Stop: moderate evidence for no effect\.((?!neither).)*", said(protocol(), sample(60, 0)))

    @pytest.mark.parametrize(("mean", "neither"), [(0, False), (0.3, False), (0.5, False), (2, True), (-0.8, True)])
    def test_the_data_fit_neither_only_when_far_from_both(self, mean, neither):
        informed = protocol(scale="standardized", prior="normal(0.5, 0.1)")
        assert analyze(informed, sample(60, mean)).hypotheses[0].fits_neither is neither

    def test_a_rate_on_the_other_side_is_not_taken_for_the_null(self):
        data = [{"id": i, "x": int(i % 5 == 0)} for i in range(60)]
        text = said(protocol(test="proportion", outcome="x", prior="beta(80, 20)"), data)
        assert "evidence against the predicted rate, but the data fit neither" in text

    def test_a_narrow_prior_is_not_precise_with_no_data(self):
        rule = {"upper": False, "lower": False, "width": 0.3}
        assert not analyze(protocol(None, rule, scale="standardized", prior="normal(0, 0.05)"), sample(20, 0.2)).stop

    def test_a_stated_estimation_prior_is_kept(self):
        given = protocol(scale="standardized", prior="normal(0.5, 0.1)", estimation_prior="normal(0.5, 0.1)")
        assert analyze(given, sample(40, -0.8)).hypotheses[0].posterior.median > 0


class TestAfterTheDecision:
    def test_a_decision_that_holds_again_is_said_to(self, quick_lab, receiver):
        quick_lab.create().do(channels.add, "webhook", receiver.url)
        quick_lab.send(rows(0, 25))
        for value in ("-40", "1.4"):
            quick_lab.work()
            quick_lab.do(corrections.correct, "p-3", {"x": value}, "Checked against the sheet")
        report = page(quick_lab, "/experiments/study/report")
        assert "no longer holds" not in report
        assert re.search("ceased to hold.*came to hold again", report, re.DOTALL)
        kinds = [call.json["type"] for call in receiver.calls]
        assert kinds == ["experiment.stopped", "decision.lapsed", "decision.restored"]
        assert quick_lab.verify().recomputed == 3

    def test_the_headline_and_the_stopping_look_follow_a_correction(self, quick_lab):
        quick_lab.create().send(rows(0, 25))
        quick_lab.send(rows(25, 40))
        quick_lab.do(corrections.correct, "p-1", {"x": "-3.9"}, "A lost sign")
        corrected = log_bf10([row | {"x": -3.9} if row["id"] == "p-1" else row for row in rows(0, 25)])
        assert math.log(4) < corrected < math.log(10)
        for text in (page(quick_lab), page(quick_lab, "/experiments/study/report")):
            assert "Stop: moderate evidence for an effect" in text
            assert f"that look (n = 25) gives BF₁₀ = {math.exp(corrected):.2f}" in text
            assert "stopped at n = 25 with BF₁₀ = 7,386" in text

    def test_after_an_erasure_the_same_look_is_given_without_them(self, quick_lab):
        quick_lab.create().send(rows(0, 25))
        quick_lab.do(erasure.erase, "p-24", "Consent withdrawn")
        assert f"that look (n = 24) gives BF₁₀ = {verdicts.big(log_bf10(rows(0, 24)))}" in page(quick_lab)

    def test_overrun_of_the_opposite_sign_is_no_confirmation(self, quick_lab):
        quick_lab.create().send(rows(0, 25))
        quick_lab.send(rows(25, 200, -1))
        result = quick_lab.result()
        assert result["log_bf10"] > math.log(4)
        assert result["overrun_disagrees"]
        assert "opposite sign" in page(quick_lab)
        assert "opposite sign" in prose(quick_lab)

    def test_a_correction_that_reverses_the_effect_makes_the_decision_lapse(self, quick_lab):
        quick_lab.create().send(rows(0, 25))
        quick_lab.send([row | {"x": -row["x"]} for row in rows(0, 25)], reason="The scale was reversed")
        assert quick_lab.status()["lapse"] == "reversed"

    def test_a_waiting_alert_is_not_sent_after_reopening(self, lab, receiver):
        lab.create().do(channels.add, "webhook", receiver.url)
        receiver.script = [503]
        lab.send(rows(0, 25))
        lab.work()
        lab.do(lifecycle.reopen, "The rule was a mistake")
        lab.sql("UPDATE outbox SET due_at = '2001-01-01 00:00:00' WHERE due_at IS NOT NULL")
        lab.work()
        assert len(receiver.calls) == 1
        assert lab.sql("SELECT status FROM outbox") == [("cancelled",)]
        assert lab.verify()

    def test_a_waiting_lapse_is_not_sent_once_the_decision_holds_again(self, quick_lab, receiver):
        quick_lab.create().do(channels.add, "webhook", receiver.url)
        quick_lab.send(rows(0, 25))
        for value in ("-40", "1.4"):
            quick_lab.do(corrections.correct, "p-3", {"x": value}, "Checked against the sheet")
        quick_lab.work()
        sent = {call.json["type"]: call.json["data"]["message"] for call in receiver.calls}
        assert sent.keys() == {"experiment.stopped", "decision.restored"}
        assert "A later change has altered the evidence" in sent["experiment.stopped"]


class TestRounding:
    def test_a_bayes_factor_just_short_of_its_threshold_is_not_rounded_up_to_it(self):
        reached = math.exp(log_bf10(data := sample(20, 0.58)))
        text = said(protocol(stopping={"upper": round(reached + 0.0006, 3), "max_n": 20}), data)
        assert "No threshold was reached" in text
        assert float(re.search(r"BF₁₀ = ([\d.]+)", text)[1]) == pytest.approx(reached, abs=0.0006)

    @given(
        st.sampled_from([3, 4, 6, 10, 30, 100, 2500]), st.floats(1e-8, 0.01), st.sampled_from([1, -1]), st.booleans()
    )
    def test_the_printed_value_lies_on_the_side_of_the_threshold_that_the_true_one_does(self, bound, gap, sign, over):
        log_bound = math.log(bound)
        text = verdicts.bayes_factor(sign * (log_bound + (gap if over else -gap)), None, (-log_bound, log_bound))
        size = float(re.findall(r"= ([\d,.]+\d)", text)[-1].replace(",", ""))
        assert (size >= bound) is over
        assert size == pytest.approx(bound, rel=0.015)


def test_agreement_is_worded_as_it_is_applied(quick_lab):
    tests = [{"name": name, "test": "one-sample", "outcome": name} for name in "xy"]
    quick_lab.create(protocol(stopping={"require": "agree"}) | {"hypotheses": tests})
    quick_lab.send([row | {"y": -row["x"]} for row in sample(25, 0.8)])
    assert quick_lab.status()["stop"]
    assert "same direction" not in (text := prose(quick_lab))
    assert "all for their alternatives or all for their nulls, whatever the signs" in text


def test_the_method_gives_recoding_ranges_and_assumptions(quick_lab):
    data = {"recode": {"x": {"Agree": 5, "No idea": ""}}, "range": {"x": [1, 5]}}
    quick_lab.create(protocol(data, **TWO_GROUPS))
    text = prose(quick_lab)
    assert "In x, answers will be recoded: “Agree” as 5 and “No idea” as missing." in text
    assert "In x, only values from 1 to 5 will be accepted." in text
    assert "The variance will be assumed to be equal in every group." in text


def test_both_bayes_factors_are_shown_wherever_a_decision_rests_on_equal_variances(quick_lab, receiver, tmp_path):
    small = [row | {"arm": "drug", "x": 2 * row["x"]} for row in sample(20, 0.47)]
    data = small + [row | {"arm": "placebo"} for row in sample(60, 0, start=20)]
    quick_lab.create(protocol(**TWO_GROUPS, stopping={"every": [80, 200]})).do(channels.add, "webhook", receiver.url)
    quick_lab.send([*data, {"id": "overrun", "arm": "drug", "x": 0.8}])
    welch = log_bf10(data, protocol(**TWO_GROUPS, variances="unequal"))
    assert welch < math.log(4) < log_bf10(data, protocol(**TWO_GROUPS))
    assert quick_lab.result()["at_decision"]["log_bf10_unequal_variances"] == near(welch)
    alert = receiver.calls[0].json["data"]
    assert alert["hypotheses"][0]["log_bf10_unequal_variances"] == near(welch)
    for text in (page(quick_lab), prose(quick_lab), alert["message"]):
        assert verdicts.big(welch) in text
    assert f"({verdicts.big(quick_lab.result()['log_bf10_unequal_variances'])} with unequal" in page(quick_lab, "/")
    assert "for an effect, if the groups' variances are equal" in alert["subject"]
    (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        assert json.loads(bundle.read("results.json"))["hypotheses"][0]["log_bf10_unequal_variances"]


class TestWhatIsOnlyShown:
    @pytest.fixture
    def thinned_otherwise(self, quick_lab, monkeypatch, tmp_path):
        """As if another NumPy had settled the ties of the thinning the other way."""
        hits = np.random.default_rng(1).integers(2, size=2500)
        with monkeypatch.context() as patch:
            patch.setattr(thinning, "_LADDER", thinning._LADDER + 1)
            quick_lab.create(protocol(test="proportion", outcome="x")).send({"id": np.arange(2500), "x": hits})
            (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
        return quick_lab

    def test_the_choice_of_points_does_not_decide_whether_a_record_verifies(self, thinned_otherwise, tmp_path):
        assert thinned_otherwise.verify().recomputed == 1
        assert bundles.verify(tmp_path / "bundle.zip")[1].recomputed == 1

    @pytest.mark.parametrize("column", ["log_bf10", "median"])
    def test_but_every_point_that_is_shown_must_be_right(self, thinned_otherwise, column):
        state = json.loads(thinned_otherwise.sql("SELECT state FROM checkpoint")[0][0])
        state["hypothesis_states"]["main"]["plot"][column][100] += 0.01
        thinned_otherwise.sql("UPDATE checkpoint SET state = :state", state=json.dumps(state))
        with pytest.raises(Mismatch, match=column):
            thinned_otherwise.verify()
