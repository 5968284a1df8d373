"""An alert that had to wait is still true when it arrives, and is not overtaken."""

from datetime import timedelta
from functools import partial

import pytest

from monitor import events
from monitor.scheduler import Scheduler
from monitor.services.experiments import channels, corrections
from monitor.services.people import tokens
from monitor.services.pipeline import deliveries, outbox
from monitor.store.ledger import Ledger
from monitor.store.models import now
from tests.support import eventually, rows
from tests.support.lab import Lab

PI = "pi@example.org"


def fall_due(lab):
    lab.sql("UPDATE outbox SET due_at = '2001-01-01 00:00:00' WHERE due_at IS NOT NULL")


def work_without_retries(lab):
    """Those that failed are put off for good, so that no test depends on how fast it runs."""
    lab.work()
    lab.sql("UPDATE outbox SET due_at = '2999-01-01 00:00:00' WHERE due_at IS NOT NULL AND error IS NOT NULL")


def stop(lab):
    lab.send(rows(0, 25))
    work_without_retries(lab)


def correct(lab, value):
    lab.do(corrections.correct, "p-3", {"x": value}, "Checked against the sheet")
    work_without_retries(lab)


lapse = partial(correct, value="-90")
restore = partial(correct, value="1.4")


def fall_silent(lab, days=3):
    with lab.context.database.writing() as connection:
        ledger = Ledger.of(connection, lab.name, lock=True)
        outbox.queue(ledger, ledger.append(events.Silence(days=days), "scheduler"))
    work_without_retries(lab)


def subjects(inbox):
    return [message["Subject"].partition(" — ")[0] for message in inbox.messages]


def text_of(message):
    return message.get_body("plain").get_content()


@pytest.fixture
def study(lab, inbox):
    """Its stop is waiting, because the mail server has put it off."""
    lab.configure(**inbox.settings)
    lab.create().do(channels.add, "email", PI, evidence=True)
    inbox.script = ["451 Later"]
    stop(lab)
    return lab


def test_a_waiting_stop_says_that_it_has_lapsed_and_comes_before_the_lapse(study, inbox):
    lapse(study)
    assert subjects(inbox) == []
    fall_due(study)
    study.work()
    assert subjects(inbox) == ["Stopped, but the decision no longer holds", "The decision to stop no longer holds"]
    assert "Stop enrolling" not in text_of(inbox.messages[0])
    restore(study)
    assert "holds again" in subjects(inbox)[-1]
    assert "Stop enrolling" in text_of(inbox.messages[-1])
    study.verify()


def test_a_stop_that_lapsed_and_was_restored_while_it_waited_is_a_stop(study, inbox):
    lapse(study)
    restore(study)
    fall_due(study)
    study.work()
    assert subjects(inbox) == ["Stop: extreme evidence for an effect", "The decision to stop holds again"]


def test_a_lapse_tells_of_a_stop_that_never_arrived(study, inbox):
    lapse(study)
    inbox.refusals = ["550 5.1.1 No such mailbox"]
    fall_due(study)
    study.work()
    [message] = inbox.messages
    assert "stopped at n = 25, but" in text_of(message)


def test_the_running_scheduler_keeps_the_order(study, inbox):
    lapse(study)
    fall_silent(study)
    fall_due(study)
    scheduler = Scheduler(study.context)
    scheduler.start()
    try:
        eventually(lambda: len(inbox.messages) == 3)
    finally:
        scheduler.stop()
    assert [subject.split()[0] for subject in subjects(inbox)] == ["Stopped,", "The", "No"]


def test_other_alerts_keep_their_order_but_never_hold_up_a_stop(quick_lab, receiver):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    receiver.script = [400]
    fall_silent(quick_lab, 3)
    fall_silent(quick_lab, 4)
    assert len(receiver.calls) == 1
    stop(quick_lab)
    fall_due(quick_lab)
    quick_lab.work()
    sent = [call.json["data"]["message"] for call in receiver.calls[1:]]
    assert ["stopped at" in sent[0], "3 days" in sent[1], "4 days" in sent[2]] == [True] * 3


def test_alerts_that_waited_a_week_for_their_turn_do_not_each_take_another(quick_lab, receiver, monkeypatch):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    receiver.script = [500] * 9
    for _ in range(3):
        fall_silent(quick_lab)
    monkeypatch.setattr(deliveries, "now", lambda: now() + timedelta(days=8))
    fall_due(quick_lab)
    quick_lab.work()
    assert quick_lab.sql("SELECT status FROM outbox") == [("failed",)] * 3


def test_a_waiting_lapse_delays_nothing_that_the_blind_can_see(quick_lab, receiver):
    quick_lab.create().do(channels.add, "webhook", receiver.url)
    stop(quick_lab)
    receiver.script = [503]
    lapse(quick_lab)
    fall_silent(quick_lab)
    assert receiver.calls[-1].json["type"] == "experiment.silent"


def test_neither_a_stop_only_channel_nor_a_collector_can_tell_that_a_waiting_stop_lapsed(tmp_path, receiver):
    seen = []
    for value in ("-90", "1.4"):
        with Lab(f"sqlite:///{tmp_path}/{value}.db") as lab:
            lab.create().do(channels.add, "webhook", receiver.url, evidence=False)
            lab.do(channels.add, "webhook", receiver.url + "/pi", evidence=True)
            collector = tokens.bearer(lab.context, lab.do(tokens.create, "collector"))
            receiver.calls.clear()
            receiver.script = [503, 503]
            stop(lab)
            correct(lab, value)
            fall_due(lab)
            lab.work()
            told = [call.json["data"] for call in receiver.calls if not call.path.endswith("/pi")]
            [*_, to_the_pi] = [call.json["data"] for call in receiver.calls if "verdicts" in call.json["data"]]
            assert to_the_pi["decision_holds"] == (value == "1.4")
            with lab.view(collector) as view:
                listed = [(one["kind"], one["status"], one["attempts"]) for one in view.deliveries()]
                trail = [event.kind for event in view.trail(limit=None) if event.kind != "viewing"]
            seen.append(([data | {"chain_head": ""} for data in told], listed, trail))
    assert seen[0] == seen[1]
