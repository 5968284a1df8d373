"""An amendment that needs a column which was not stored moves nobody in the order of arrival."""

import math

import pytest

from monitor import analyze
from monitor.services.experiments import corrections, erasure, lifecycle, withdrawals
from monitor.services.reading import reports
from monitor.services.record import bundles
from monitor.wording import answers
from tests.support import TWO_GROUPS, near, protocol, rows
from tests.support.site import Site

PLAIN = protocol(**TWO_GROUPS)
ADJUSTED = protocol(**TWO_GROUPS, covariates="age")


def people(start, stop, effect=1.5):
    found = []
    for i, row in enumerate(rows(start, stop), start):
        x = round(row["x"] + effect * (i % 2), 3)
        found.append(row | {"x": x, "arm": ["placebo", "drug"][i % 2], "age": round(40 + 9 * math.cos(i), 1)})
    return found


def amended(lab, data, first=PLAIN, second=ADJUSTED):
    lab.create(first).send(data)
    lab.work()
    lab.do(lifecycle.amend, second, "A reviewer asked for it")
    return lab


def all_words(lab):
    """The page of the experiment, and its report."""
    lab.work()
    report = lab.do(reports.report).partition("<main>")[2].partition("</main>")[0]
    return Site(lab).operator().get("/experiments/study").text, report


def assert_verifies(lab, folder):
    lab.work()
    assert lab.verify().waiting == 0
    (folder / "bundle.zip").write_bytes(lab.do(bundles.export)[0])
    assert not bundles.verify(folder / "bundle.zip")[1].differences


class TestAfterAStop:
    def test_until_the_column_comes_the_pages_say_that_files_are_awaited(self, quick_lab, tmp_path):
        status = amended(quick_lab, people(0, 60)).status()
        assert status.decision_holds
        assert status.awaiting_files
        assert not quick_lab.events("lapse")
        assert [change.n for change in status.changes] == [60]
        for text in all_words(quick_lab):
            assert "must be sent again" in text
            assert "no longer holds" not in text
            assert "Recomputed" not in text
        assert_verifies(quick_lab, tmp_path)

    def test_when_it_comes_the_decision_holds_and_there_is_no_overrun(self, quick_lab, tmp_path):
        amended(quick_lab, people(0, 60)).send(people(0, 60))
        status = quick_lab.status()
        result = status.hypotheses[0]
        assert (status.decision_holds, result.overrun) == (True, 0)
        assert not status.awaiting_files
        assert result.at_decision.redrawn.log_bf10 == near(analyze(ADJUSTED, people(0, 60)).hypotheses[0].log_bf10)
        for text in all_words(quick_lab):
            assert "arrived after the stop" not in text
            assert "must be sent again" not in text
        assert_verifies(quick_lab, tmp_path)

    def test_those_who_did_come_later_are_overrun(self, quick_lab):
        lacks_an_outcome = [row | {"x": ""} for row in people(60, 61)]
        amended(quick_lab, people(0, 60) + lacks_an_outcome).send(people(61, 70))
        assert quick_lab.status().awaiting_files
        assert quick_lab.result().log_bf10 is None
        quick_lab.send(people(0, 70))
        assert (quick_lab.result().overrun, quick_lab.result().at_decision.redrawn.n) == (10, 60)

    def test_a_decision_still_lapses_if_the_column_changes_the_verdict(self, quick_lab):
        only_the_young = protocol({"include": {"age": {"max": 32}}}, **TWO_GROUPS)
        amended(quick_lab, people(0, 60), second=only_the_young).send(people(0, 60))
        assert (quick_lab.status().lapse, quick_lab.result().overrun) == ("too few", 0)

    def test_degrees_of_freedom(self, quick_lab):
        fit = {"id": 1, "estimate": 15, "se": 1, "n": 4}
        keys = {"stopping": {"min_n": 3}, "test": "estimate", "prior": "normal(0, 20)"}
        amended(quick_lab, [fit], protocol(**keys), protocol(**keys, df="df")).send([fit | {"df": 3}])
        assert (quick_lab.status().decision_holds, quick_lab.result().overrun) == (True, 0)
        assert quick_lab.result().at_decision.redrawn.bf10 == pytest.approx(236, abs=1)

    def test_a_withdrawal_or_an_erasure_meanwhile(self, quick_lab, tmp_path):
        receipt = amended(quick_lab, people(0, 60)).send(people(0, 60))
        quick_lab.do(withdrawals.withdraw, receipt.batch, "The wrong ages")
        assert quick_lab.status().awaiting_files
        quick_lab.do(erasure.erase, "p-3", "Consent withdrawn")
        quick_lab.send(people(0, 60))
        assert (quick_lab.status().decision_holds, quick_lab.result().overrun) == (True, 0)
        assert_verifies(quick_lab, tmp_path)


class TestBeforeAStop:
    def test_the_trajectory_keeps_its_order(self, quick_lab, tmp_path):
        amended(quick_lab, people(0, 16)).send(people(16, 18))
        quick_lab.send(people(0, 18)[::-1])
        expected = analyze(ADJUSTED, people(0, 18)).hypotheses[0].trajectory
        assert quick_lab.result().trajectory.log_bf10 == pytest.approx(expected.log_bf10)
        assert_verifies(quick_lab, tmp_path)

    def test_no_look_is_held_on_the_newcomers_alone(self, quick_lab):
        amended(quick_lab, people(0, 16)).send(people(16, 70))
        status = quick_lab.status()
        assert not status.stop
        assert answers.headline(None, status) == "Waiting for the files to be sent again"
        quick_lab.send(people(0, 16))
        assert (quick_lab.status().stopped_at, quick_lab.result().overrun) == (70, 0)

    def test_past_looks_are_not_held_again(self, quick_lab):
        strict = protocol(None, {"every": 2, "upper": 1e30}, **TWO_GROUPS)
        usual = protocol(None, {"every": 2}, **TWO_GROUPS, covariates="age")
        amended(quick_lab, people(0, 60), strict, usual).send(people(0, 64))
        assert quick_lab.status().stopped_at == 62

    def test_a_blank_in_the_new_column_holds_nothing_up(self, quick_lab):
        amended(quick_lab, people(0, 16)).send([people(0, 1)[0] | {"age": ""}, *people(1, 60)])
        assert quick_lab.status().stopped_at == 59

    def test_one_value_by_hand_is_not_the_files(self, quick_lab):
        amended(quick_lab, people(0, 16)).do(corrections.correct, "p-1", {"age": "30"}, "From the sheet")
        assert quick_lab.status().awaiting_files

    def test_a_column_that_comes_later_is_not_awaited(self, quick_lab):
        later = protocol({"later": ["age"]}, **TWO_GROUPS, covariates="age")
        amended(quick_lab, people(0, 16), second=later).send(people(16, 70))
        assert quick_lab.status().stopped_at == 54

    def test_a_hypothesis_that_is_only_watched_holds_nothing_up(self, quick_lab):
        watched = {"name": "ages", "test": "one-sample", "outcome": "age", "decides": False}
        amended(quick_lab, people(0, 16), second=PLAIN | {"hypotheses": [TWO_GROUPS, watched]}).send(people(16, 70))
        status = quick_lab.status()
        assert status.stopped_at == 70
        assert "must be sent again" in status.hypotheses[1].reason
