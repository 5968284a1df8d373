"""The promises about decisions, and the changes that can follow them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor import Refusal, analyze, combine
from monitor.scheduler import run_once
from monitor.services.experiments import channels, corrections, lifecycle, withdrawals
from monitor.services.pipeline import analyses
from monitor.services.reading import combining, displays
from tests.support import near, protocol, rows
from tests.support.lab import OPERATOR


def kinds(lab):
    return [event.kind for event in lab.events("decision", "lapse")]


def test_waiting_batches_are_judged_in_turn_and_the_decision_is_recorded_once(lab):
    lab.create()
    for batch in (rows(0, 10), rows(10, 25), rows(0, 25), rows(25, 45, -1.25)):
        lab.send(batch)
    with lab.view() as view:
        assert view.status()["pending"]
    status = lab.status()
    assert (
        status["pending"],
        status["stopped_at"],
        status["hypotheses"][0]["verdict"],
        status["hypotheses"][0]["n"],
    ) == (False, 25, "h1", 45)
    analysed, batches = lab.events("analysis"), lab.events("batch")
    assert [(event.facts["of"], event.facts["inputs"]) for event in analysed] == [
        (batches[i].number, batches[i].hash) for i in (0, 1, 3)
    ]
    assert kinds(lab) == ["decision"]


def test_workers_that_race_record_each_analysis_once(lab):
    lab.create()
    for start in range(0, 40, 4):
        lab.send(rows(start, start + 4))
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: analyses.catch_up(lab.context, lab.name), range(4)))
    assert (len(lab.events("analysis")), kinds(lab), lab.verify().recomputed) == (10, ["decision"], 10)


def test_a_lease_keeps_others_off_until_it_expires(lab):
    lab.create().send(rows(0, 5))
    lab.sql("UPDATE experiment SET lease_holder = 'other', lease_until = '2999-01-01 00:00:00'")
    analyses.take_turn(lab.context, lab.name, "me")
    assert (analyses.waiting(lab.context), lab.events("analysis")) == ([], [])
    lab.sql("UPDATE experiment SET lease_until = '2001-01-01 00:00:00'")
    analyses.take_turn(lab.context, lab.name, "me")
    assert len(lab.events("analysis")) == 1


def test_a_correction_redraws_and_a_decision_that_no_longer_holds_is_alerted_once(lab, receiver):
    lab.create().do(channels.add, "webhook", receiver.url)
    lab.send(rows(0, 25))
    lab.send([{"id": "p-3", "x": 1.1}], reason="Rounded")
    assert lab.status()["decision_holds"]
    for value in (-40, -41):
        lab.send([{"id": "p-3", "x": value}], reason="Copied wrongly")
    status = lab.status()
    assert (status["stopped_at"], status["hypotheses"][0]["verdict"], status["lapse"]) == (25, "h1", "verdict")
    assert (
        status["hypotheses"][0]["log_bf10"]
        < 0
        < lab.events("analysis")[0].details["results"]["all_data"]["main"]["log_bf10"]
    )
    assert sorted(call.json["type"] for call in receiver.calls) == ["decision.lapsed", "experiment.stopped"]
    assert lab.verify().recomputed == 4


def test_overrun_neither_saves_a_decision_nor_undoes_it(quick_lab):
    quick_lab.create().send(rows(0, 25))
    quick_lab.send([{"id": "late", "x": -60}])
    quick_lab.do(corrections.set_excluded, "p-1", True, "Fire alarm")
    status = quick_lab.status()
    assert (status["decision_holds"], status["hypotheses"][0]["overrun"]) == (True, 1)
    quick_lab.send(rows(30, 90, 9))
    quick_lab.do(withdrawals.withdraw, quick_lab.events("batch")[0].number, "Another study's file")
    assert quick_lab.status()["lapse"] == "too few"


def test_an_inconclusive_end_lapses_when_max_n_is_raised(quick_lab):
    quick_lab.create(protocol(stopping={"max_n": 22, "upper": 1e9})).send(rows(0, 25))
    assert (quick_lab.status()["stopped_at"], quick_lab.result()["verdict"]) == (22, "inconclusive")
    quick_lab.do(lifecycle.amend, protocol(stopping={"max_n": 80, "upper": 1e9}), "More funding")
    assert quick_lab.status()["lapse"] == "not last"


def test_a_decision_after_a_change_comes_with_the_bayes_factor_without_it(lab, receiver):
    data = [*rows(0, 24), {"id": "odd", "x": -15}]
    lab.create(protocol(stopping={"lower": False})).do(channels.add, "webhook", receiver.url)
    lab.send(data)
    assert not lab.status()["stop"]
    lab.do(corrections.set_excluded, "odd", True, "An outlier")
    assert lab.status()["decided_after_change"]
    unchanged = analyze(protocol(), data).hypotheses[0].log_bf10
    assert lab.result()["at_decision"]["log_bf10_without_change"] == near(unchanged)
    assert receiver.calls[0].json["data"]["hypotheses"][0]["log_bf10_without_change"] == near(unchanged)
    assert "without it" in receiver.calls[0].json["data"]["message"]


def test_past_looks_are_not_held_again(quick_lab):
    quick_lab.create(protocol(stopping={"every": 10, "lower": False})).send([*rows(0, 19), {"id": "odd", "x": -15}])
    quick_lab.do(corrections.set_excluded, "odd", True, "An outlier")
    quick_lab.send(rows(19, 29))
    assert not quick_lab.status()["stop"]
    quick_lab.send(rows(29, 35))
    assert quick_lab.status()["stopped_at"] == 30


def test_changes_by_hand_lie_on_top_of_the_files(lab):
    lab.create(protocol({"range": {"x": [0, 9000]}})).send(export := "id,x\na,6120\nb,500\nc,480\n")
    lab.do(corrections.correct, "a", {"X": "612"}, "Checked against the sheet")
    lab.do(corrections.set_excluded, "b", True, "Fire alarm")
    assert lab.send(export).rows["known"] == 3
    assert (lab.values()["a"], lab.result()["n"]) == ({"x": 612}, 2)
    with lab.view() as view:
        assert displays.changed_values(view, lab.events("correction")[0].number) == [("a", "x", "6120", "612")]
    with pytest.raises(Refusal, match="reason"):
        lab.send("id,x\na,6121\n")
    lab.send("id,x\na,612\n")  # the export has been mended
    lab.do(corrections.set_excluded, "b", False, "It was a drill")
    assert lab.result()["n"] == 3
    for id_, values, reason in (
        ("z", {"x": "1"}, "r"),
        ("a", {"y": "1"}, "r"),
        ("a", {"x": "tall"}, "r"),
        ("a", {"x": "-1"}, "r"),
        ("a", {"x": "1"}, " "),
    ):
        with pytest.raises(Refusal):
            lab.do(corrections.correct, id_, values, reason)


def test_the_protocol_is_free_until_data_come_and_then_amended_on_the_record(lab):
    lab.create(protocol(stopping={"upper": 10})).do(lifecycle.amend, protocol(stopping={"upper": 1e9}))
    lab.send(rows(0, 25))
    lab.work()
    with pytest.raises(Refusal, match="reason"):
        lab.do(lifecycle.amend, protocol(stopping={"upper": 1e8}))
    lab.do(lifecycle.amend, protocol(stopping={"upper": 1e8}), "Before anyone looked")
    assert not lab.status()["stop"]
    lab.do(lifecycle.amend, protocol(), "After looking")
    assert [(e.facts["version"], e.facts["evidence_shown"]) for e in lab.events("amendment")] == [(3, False), (4, True)]
    status = lab.status()
    assert (status["stopped_at"], status["decided_after_change"], len(status["changes"])) == (25, True, 2)
    with lab.view() as view:
        assert "-upper = 100000000.0" in displays.protocol_versions(view)[-1][1]
    assert lab.verify().recomputed == 3


@pytest.mark.parametrize(
    "changed", [protocol({"id": "other"}), protocol(name="renamed"), protocol(test="proportion", outcome="x")]
)
def test_amendments_that_the_stored_data_rule_out(quick_lab, changed):
    quick_lab.create().send(rows(0, 5))
    with pytest.raises(Refusal, match="protocol cannot be used"):
        quick_lab.do(lifecycle.amend, changed, "Why not")


def test_closing_is_the_last_look_and_reopening_lets_the_rule_go_on(lab):
    lab.create(protocol(stopping={"every": [20, 60], "upper": 1e4})).send(rows(0, 22))
    with pytest.raises(Refusal, match="under way"):
        lab.do(lifecycle.reopen, "Too soon")
    lab.do(lifecycle.close, "Out of money")
    assert (lab.status()["stopped_at"], lab.result()["verdict"], lab.status()["closed"]) == (22, "inconclusive", True)
    with pytest.raises(Refusal, match="closed"):
        lab.send(rows(22, 30))
    lab.do(lifecycle.reopen, "New grant")
    lab.send(rows(22, 70))
    assert (lab.status()["stopped_at"], kinds(lab), lab.verify().recomputed) == (60, ["decision", "decision"], 4)


def test_a_copy_has_the_protocol_and_none_of_the_pilot_data(quick_lab):
    quick_lab.create().send(rows(0, 25))
    fingerprint = quick_lab.status()["fingerprint"]
    quick_lab.do(lifecycle.copy, "main")
    quick_lab.name = "main"
    assert (quick_lab.status()["fingerprint"], quick_lab.result()["n"]) == (fingerprint, 0)
    with pytest.raises(Refusal, match="taken"):
        quick_lab.do(lifecycle.copy, "STUDY")


def test_an_analysis_that_keeps_failing_is_alerted_and_holds_up_no_other(quick_lab, receiver, caplog):
    quick_lab.create(name="broken").do(channels.add, "webhook", receiver.url)
    quick_lab.send(rows(0, 5))
    quick_lab.sql("INSERT INTO checkpoint VALUES (1, '{}', 'secret-value')")
    quick_lab.create(name="sound").send(rows(0, 25))

    assert [run_once(quick_lab.context) for _ in range(4)] == [False] * 4
    assert [call.json["type"] for call in receiver.calls] == ["analysis.failing"]
    assert quick_lab.events("decision")
    assert "ValidationError" in caplog.text
    assert "secret-value" not in caplog.text


def test_stored_experiments_combine_only_on_one_scale(quick_lab):
    for name, given, data in (
        ("a", protocol(), rows(0, 9)),
        ("b", protocol(), rows(9, 20, 0.3)),
        ("raw", protocol(scale="raw", prior="normal(0, 1)"), rows(0, 9)),
    ):
        quick_lab.create(given, name).send(data)
    quick_lab.work()
    combined = combining.combine(quick_lab.context, OPERATOR, ["a", "b:main"])
    summaries = [analyze(protocol(), data).hypotheses[0].summary for data in (rows(0, 9), rows(9, 20, 0.3))]
    assert combined.log_bf10 == near(combine([{"summary": "t", "t": s["t"], "n1": s["n"]} for s in summaries]).log_bf10)
    for chosen, words in ((["a", "raw"], "different scales"), (["a", "a"], "twice")):
        with pytest.raises(Refusal, match=words):
            combining.combine(quick_lab.context, OPERATOR, chosen)
