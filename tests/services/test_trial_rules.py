"""Rules that clinical trials use: probabilities, harm alone, events, the calendar, and outcomes that arrive late."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import stats

from monitor import Refusal, analyze
from monitor.planning import error_rates
from monitor.protocol import read_protocol
from monitor.services.experiments import channels, corrections, erasure, lifecycle, withdrawals
from monitor.services.reading import displays, reports
from monitor.store import models
from monitor.web.form.form_filling import form_of
from monitor.web.form.protocol_form import protocol_of
from monitor.wording import answers
from tests.support import protocol, rows
from tests.support.site import Site

NEVER = {"upper": False, "lower": False}
FLAT = {"scale": "raw", "prior": "normal(0, 1)", "estimation_prior": "flat"}
RATES = {"test": "two-proportions", "outcome": "y", "group": "arm", "levels": ["a", "b"], "prior": "beta(1, 1)"}
SUCCESS = {"success": {"above": 0, "probability": 0.99}}


def with_second(given, **second):
    return given | {
        "hypotheses": [*given["hypotheses"], {"name": "late", "test": "one-sample", "outcome": "y"} | second]
    }


def said(lab):
    status = lab.status()
    with lab.view() as view:
        return " ".join([answers.headline(view.protocol, status), *answers.explanation(view.protocol, status)])


@pytest.mark.parametrize(
    ("stopping", "words"),
    [
        ({"success": {"above": 0}}, "success.probability: is required"),
        ({"success": {"above": 0, "below": 1, "probability": 0.9}}, "give one of"),
        ({"success": {"above": 0, "probability": 95}}, "0.95 is 95%"),
        ({"success": {"above": 20, "probability": 0.9}}, "lies between -1 and 1"),
        ({"futility": {"predictive": 0.1}, "max_n": 100}, "so give that too"),
        (SUCCESS | {"futility": {"predictive": 0.1}}, "max_n: is required"),
        ({"upper": [10, 4]}, "needs a list of 2 looks"),
        ({"upper": [10, 4], "every": [40, 80], "max_n": 60}, "Take out max_n"),
        ({"upper": [10, 4], "every": [30, 80]}, "Set min_n = 30"),
        ({"until": "1 June"}, "must be a date"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(stopping, words):
    with pytest.raises(Refusal, match=words):
        read_protocol(protocol(stopping=stopping, **RATES))


def test_the_form_keeps_every_new_key():
    stopping = {
        "upper": [30, "strong"],
        "futility": {"within": [-0.1, 0.1], "probability": [0.99, 0.9], "predictive": 0.05},
    }
    stopping |= SUCCESS | {"every": [40, 80], "count": "study", "until": "2027-06-01", "require": "any"}
    given = protocol(
        stopping=stopping, top={"time_zone": "Europe/Oslo", "planning": {"per_week": 5, "start": "2027-01-04"}}
    )
    read = read_protocol(with_second(given, stopping={"alone": True, **SUCCESS, "lower": "1/3"}))
    assert protocol_of(form_of(read.as_dict())).as_dict() == read.as_dict()


class TestProbabilities:
    @pytest.mark.parametrize(("written", "verdict"), [({}, None), ({"upper": 4}, "h1"), ({"lower": "1/4"}, None)])
    def test_only_thresholds_that_are_written_out_stay_on(self, quick_lab, written, verdict):
        far = {"success": {"above": 9, "probability": 0.9}}
        quick_lab.create(protocol(stopping=far | written)).send(rows(0, 30))
        assert quick_lab.result().verdict == verdict

    def test_the_page_and_the_report_give_the_probability_that_decided(self, quick_lab):
        quick_lab.create(protocol(stopping=SUCCESS | {"every": 10}, top={"planning": {"sd": 1}}, **FLAT))
        for start in (0, 15):
            quick_lab.send(rows(start, start + 15, mean=0.5))
        x = np.array([row["x"] for row in rows(0, 30, mean=0.5)])
        expected = [stats.t.cdf(x[:n].mean() / stats.sem(x[:n]), n - 1) for n in range(2, 31)]
        result = quick_lab.result()
        assert result.trajectory.probabilities["success"][1:] == pytest.approx(expected, abs=1e-6)
        assert (result.verdict, result.at_decision.n) == ("success", 20 if expected[18] >= 0.99 else 30)
        sentence = f"The posterior probability of an effect above 0: {expected[result.at_decision.n - 2]:.3f}."
        assert said(quick_lab).startswith("Stop: success")
        assert sentence in said(quick_lab)
        assert "Stop for success at 0.99" in Site(quick_lab).operator().get("/experiments/study").text
        assert "stopped for success" in quick_lab.do(reports.report)
        assert quick_lab.verify().recomputed == 2

    def test_error_rates_are_given_at_the_edge_of_success_and_on_its_side(self):
        lower_is_better = {"success": {"below": 0.2, "probability": 0.975}, "every": [50]}
        plans = error_rates.simulate(read_protocol(protocol(stopping=lower_is_better)), runs=2000)
        assert [plan.effect for plan in plans.by_truth.values()] == ["0", "0.2", "-0.5"]
        assert (plans.null.misleading, plans.edge.misleading) == (0, pytest.approx(0.03, abs=0.015))

    def test_each_look_has_its_own_threshold_and_keeps_it_after_an_exclusion(self, quick_lab):
        quick_lab.create(protocol(stopping={"upper": [1e30, 10, 3], "lower": False, "every": [20, 30, 40]}))
        quick_lab.send(rows(0, 45))
        assert quick_lab.status().stopped_at == 30
        quick_lab.do(corrections.set_excluded, "p-3", True, "A pilot")
        assert quick_lab.status().decision_holds


def test_harm_stops_the_study_alone_and_benefit_does_not_wait_for_it(quick_lab):
    given = with_second(protocol(), name="harm", stopping={"upper": 3, "lower": False, "alone": True})
    for name, benefit, harm, headline in (("a", 0.25, 1, "(harm) main:"), ("b", 1, 0, "(main) main:")):
        pairs = zip(rows(0, 20, benefit), rows(0, 20, harm), strict=True)
        quick_lab.create(given, name).send([first | {"y": second["x"]} for first, second in pairs])
        assert f"Stop: extreme evidence for an effect {headline}" in said(quick_lab)
        assert "another test stopped the experiment" in said(quick_lab)


def test_a_look_by_events_is_at_the_end_of_the_batch_that_reaches_it(quick_lab):
    def people(start, stop):
        return [{"id": i, "arm": "ab"[i % 2], "y": int(i % 3 == 0)} for i in range(start, stop)]

    quick_lab.create(protocol(stopping=NEVER | {"count": "events", "min_n": 10, "every": [10, 20]}, **RATES))
    for start in (0, 25, 50):
        assert not quick_lab.status().stop
        quick_lab.send(people(start, start + 25))
    assert [event.facts["looks"] for event in quick_lab.status() and quick_lab.events("analysis")] == [0, 1, 1]
    assert "stopped at 25 events (n = 75)" in said(quick_lab)
    assert quick_lab.verify().recomputed == 3


class TestLateOutcomes:
    GIVEN = with_second(protocol({"later": ["y"]}, {"upper": 1e30, "lower": False, "max_n": 30}), stopping={"upper": 4})

    def follow_ups(self, start, stop):
        return [{"id": row["id"], "y": row["x"]} for row in rows(start, stop)]

    def enrolled(self, lab, given=GIVEN):
        lab.create(given).send([row | {"y": ""} for row in rows(0, 32)])
        lab.send(self.follow_ups(0, 10))

    @pytest.mark.parametrize("data", [{"later": ["y"]}, {}])
    def test_the_last_look_waits_for_those_enrolled_by_the_stop(self, quick_lab, receiver, data):
        self.enrolled(quick_lab, self.GIVEN | {"data": {"id": "id"} | data})
        quick_lab.do(channels.add, "webhook", receiver.url)
        status = quick_lab.status()
        late = status.hypotheses[1]
        assert (status.stopped_at, late.verdict, late.follow_ups_due, late.overrun) == (30, None, 20, 0)
        assert said(quick_lab).startswith("Stop enrolling, and go on with the follow-ups")

        quick_lab.send(self.follow_ups(10, 32))
        status = quick_lab.status()
        late = status.hypotheses[1]
        [expected] = analyze(protocol(), rows(0, 30)).hypotheses
        assert (late.verdict, late.at_decision.n, late.overrun, status.awaiting_follow_ups) == ("h1", 30, 2, False)
        assert late.at_decision.log_bf10 == pytest.approx(expected.log_bf10)
        assert b"experiment.followed_up" in receiver.calls[-1].body
        assert "The last look, after follow-up, was at n = 30" in quick_lab.do(reports.report)

        quick_lab.do(erasure.erase, "p-4", "Consent withdrawn")
        assert quick_lab.status().hypotheses[1].at_decision.redrawn.n == 29
        assert quick_lab.verify().recomputed == 1

    def test_closing_holds_the_last_look_on_what_there_is(self, quick_lab):
        self.enrolled(quick_lab)
        quick_lab.send(self.follow_ups(10, 25))
        quick_lab.do(lifecycle.close, "The others were lost")
        late = quick_lab.status().hypotheses[1]
        assert (late.verdict, late.at_decision.n, late.overrun) == ("h1", 25, 0)
        assert quick_lab.verify().recomputed == 4

    def test_a_change_during_follow_up_is_told_with_the_verdict(self, quick_lab):
        given = protocol({"later": ["x"]}, {"count": "study", "every": [30], "upper": 1e30})
        quick_lab.create(given).send(rows(0, 20) + [row | {"x": ""} for row in rows(20, 30)])
        quick_lab.do(lifecycle.amend, given | {"stopping": given["stopping"] | {"upper": 4}}, "Too strict")
        quick_lab.send(rows(0, 30))
        status = quick_lab.status()
        assert (status.decided_after_change, status.rule_amended_before, status.amended_since) == (True, True, False)
        assert quick_lab.result().verdict == "h1"

        quick_lab.do(lifecycle.reopen, "To go on")
        quick_lab.work()
        report = re.sub("</?i>", "", quick_lab.do(reports.report))
        assert "The last look of main, after follow-up, was at n = 30" in report
        assert re.search(r"stopped at n = 30 \(.+\), but an owner reopened it", report)

    def test_whoever_is_lost_to_follow_up_was_enrolled_but_a_withdrawn_batch_was_not(self, quick_lab):
        quick_lab.create(protocol({"later": ["x"]}, {"count": "study", "every": [30]}))
        for start in (0, 15):
            quick_lab.send([row | {"x": ""} for row in rows(start, start + 15)])
        quick_lab.work()
        quick_lab.do(corrections.set_excluded, "p-3", True, "Lost to follow-up")
        assert quick_lab.status().decision_holds
        quick_lab.do(withdrawals.withdraw, quick_lab.events("batch")[-1].number, "A test")
        assert quick_lab.status().lapse == "not last"

    def test_the_forecast_counts_on_the_outcomes_that_are_due(self, quick_lab):
        quick_lab.create(protocol({"later": ["x"]}, {"count": "study", "every": [120], "upper": 10}))
        chances = []
        for batch in ([{"id": i, "x": (-1) ** i + 0.25} for i in range(40)], [{"id": i} for i in range(40, 110)]):
            quick_lab.send(batch)
            quick_lab.work()
            with quick_lab.view() as view:
                chances.append(displays.forecast(view).h1)
        assert chances[0] > 0.1
        assert chances[1] == pytest.approx(chances[0], abs=0.03)

    def test_a_gap_among_earlier_participants_is_missing_and_not_late(self):
        data = [row | {"y": "" if i == 3 else row["x"]} for i, row in enumerate(rows(0, 30))]
        assert analyze(self.GIVEN | {"data": {"id": "id"}}, data).hypotheses[1].verdict == "h1"

    def test_the_whole_study_counts_those_who_are_included_whatever_they_lack(self, quick_lab):
        quick_lab.create(protocol({"include": "age > 17"}, {"count": "study", "max_n": 20}))
        quick_lab.send([{"id": f"p-{i}", "age": {0: 9, 1: ""}.get(i, 30), "x": ""} for i in range(23)])
        assert (quick_lab.status().stopped_at, quick_lab.result().follow_ups_due) == (20, 20)
        quick_lab.send(rows(0, 22))
        assert (quick_lab.result().verdict, quick_lab.result().at_decision.n) == ("h1", 20)


class TestTheCalendar:
    @pytest.fixture
    def clock(self, monkeypatch):
        class Clock(datetime):
            moment = datetime(2027, 1, 31, 9, tzinfo=UTC)

            @classmethod
            def now(cls, _zone):
                return cls.moment

        monkeypatch.setattr(models, "datetime", Clock)
        return Clock

    def test_a_look_fires_with_no_new_data_and_not_before_its_time(self, quick_lab, clock):
        quick_lab.create(protocol(stopping={"every": "week"})).send(rows(0, 25))
        clock.moment += timedelta(days=7, seconds=-1)
        assert not quick_lab.status().stop
        clock.moment += timedelta(seconds=1)
        assert quick_lab.status().stopped_at == 25
        clock.moment += timedelta(days=70)
        assert (quick_lab.status().stop, len(quick_lab.events("look")), quick_lab.verify().recomputed) == (True, 1, 2)

    def test_after_an_outage_each_look_has_the_data_of_its_time(self, lab, clock):
        lab.create(protocol(stopping={"every": "month"})).send(rows(0, 10))
        for start, days in ((10, 30), (22, 31)):
            clock.moment += timedelta(days=days)
            lab.send(rows(start, start + 12))
        assert (lab.status().stopped_at, lab.result().overrun) == (22, 12)
        assert [event.facts["due"][:16] for event in lab.events("look")] == ["2027-02-28T09:00", "2027-03-31T09:00"]

    def test_looks_are_owed_from_a_reopening_that_has_not_been_analysed(self, lab, clock):
        lab.create(protocol(stopping={"every": "week", "until": "2027-03-01", "upper": 1e30})).send(rows(0, 20))
        lab.do(lifecycle.close, "By mistake")
        lab.work()
        lab.do(lifecycle.reopen, "To go on")
        clock.moment += timedelta(days=60)
        lab.send(rows(20, 50))
        assert (lab.status().stopped_at, lab.status().decided_by_deadline, lab.result().overrun) == (20, True, 30)

    def test_the_deadline_is_the_end_of_the_day_in_the_protocols_zone(self, quick_lab, clock):
        given = protocol(stopping=NEVER | {"until": "2027-02-01"}, top={"time_zone": "Pacific/Auckland"})
        quick_lab.create(given).send(rows(0, 25))
        clock.moment = datetime(2027, 2, 1, 10, 59, tzinfo=UTC)
        quick_lab.send(rows(25, 27))
        assert not quick_lab.status().stop
        clock.moment += timedelta(minutes=1)
        quick_lab.send(rows(27, 30))
        assert (quick_lab.status().stopped_at, quick_lab.result().overrun) == (27, 3)
        assert "stopped on its deadline, at n = 27" in said(quick_lab)

        quick_lab.do(lifecycle.reopen, "We may go on for another month")
        assert not quick_lab.status().stop
        assert quick_lab.verify().recomputed == 5

    def test_the_forecast_goes_by_the_pace_so_far(self, quick_lab, clock):
        quick_lab.create(protocol(stopping=NEVER | {"every": "week", "until": "2027-02-19"}))
        for start in (0, 20):
            clock.moment = datetime(2027, 2, 5 + start // 4, tzinfo=UTC)
            quick_lab.send(rows(start, start + 20))
        quick_lab.work()
        with quick_lab.view() as view:
            forecast = displays.forecast(view)
        assert (forecast.by_n, forecast.inconclusive) == (40 + 10 * 4, 1)
