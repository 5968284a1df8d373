"""Who is told the evidence, and who only to stop."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import monitor
from monitor.errors import NotFound
from monitor.services.experiments import channels, corrections, lifecycle
from monitor.services.people import members, tokens
from monitor.services.reading.overview import overview
from monitor.settings import sqlite_url
from tests.support import protocol, rows
from tests.support.lab import OPERATOR, Lab
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

EVIDENCE = "extreme evidence for an effect"


@pytest.fixture
def study(quick_lab, inbox):
    quick_lab.configure(**inbox.settings)
    return quick_lab.create()


def stop(lab):
    lab.send(rows(0, 25))
    lab.work()


def lapse(lab):
    lab.do(corrections.correct, "p-3", {"x": "-90"}, "A typo")
    lab.work()
    assert lab.sql("SELECT count(*) FROM event WHERE kind = 'lapse'") == [(1,)]


def mailed_the_evidence(inbox):
    [message] = inbox.messages
    text = message["Subject"] + message.get_body("plain").get_content() + message.get_body("html").get_content()
    assert "Stop" in text
    return any(word in text for word in ("evidence", "BF"))


@pytest.mark.parametrize("address", ["anna@example.org", "Anna@Example.ORG", "anna+lab@example.org"])
@pytest.mark.parametrize("state", ["member", "invited", "expired"])
def test_a_collector_is_mailed_stop_alone_whatever_the_channel_asks(study, inbox, address, state):
    study.do(channels.add, "email", address, evidence=True)
    if state == "member":
        Site(study).member("collector", "anna@example.org")
    else:
        study.do(members.invite, "anna@example.org", "collector")
    if state == "expired":
        study.sql("UPDATE token SET expires_at = '2001-01-01 00:00:00'")
    stop(study)
    assert not mailed_the_evidence(inbox)


def test_who_reads_an_address_is_judged_when_the_alert_is_sent(study, inbox):
    study.do(channels.add, "email", "anna@example.org", evidence=True)
    inbox.script = ["451 Later"]
    stop(study)
    study.do(members.invite, "anna@example.org", "collector")
    study.sql("UPDATE outbox SET due_at = '2001-01-01 00:00:00'")
    study.work()
    assert not mailed_the_evidence(inbox)


def test_a_collector_who_became_an_analyst_is_mailed_the_evidence(study, inbox):
    Site(study).member("collector", "anna@example.org")
    added = study.do(channels.add, "email", "anna@example.org", evidence=True)
    assert "stop only for now, because the address is a collector's" in added.note
    study.do(members.set_role, "anna@example.org", "analyst")
    stop(study)
    assert mailed_the_evidence(inbox)


def test_closing_is_not_told_as_the_rule_being_met(study, inbox):
    study.do(channels.add, "email", "lab@example.org", evidence=False)
    study.send(rows(0, 5))
    study.do(lifecycle.close, "Out of money")
    study.work()
    assert not mailed_the_evidence(inbox)
    assert "rule" not in inbox.messages[0].get_body("plain").get_content()


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("--email lab@example.org", "stop only"),
        ("--email Analyst@example.org", "with the evidence"),
        ("--email lab@example.org --with-evidence", "with the evidence"),
        ("--slack URL", "stop only"),
        ("--teams URL", "stop only"),
        ("--webhook URL", "with the evidence"),
        ("--webhook URL --stop-only", "stop only"),
    ],
)
def test_the_command_gives_the_evidence_only_to_programs_and_those_who_see_it(study, inbox, receiver, words, told):
    Site(study).member("analyst")
    settings = inbox.settings | {"database_url": study.url, "webhook_allow_hosts": "127.0.0.1"}
    runner = CliRunner(env={f"MONITOR_{name.upper()}": value for name, value in settings.items()})
    added = runner.invoke(monitor, f"alert add study --name Ours {words.replace('URL', receiver.url)}")
    assert f"(Ours): {told}." in added.output
    assert told in runner.invoke(monitor, "alert list study").output
    stop(study)
    [text] = [message["Subject"] for message in inbox.messages] + [call.body.decode() for call in receiver.calls]
    assert (EVIDENCE in text) == (told == "with the evidence")


def test_the_form_starts_on_stop_only(study, inbox):
    owner = Site(study).operator()
    assert '<option value="stop" selected>' in owner.get("/experiments/study/manage").text
    owner.submit("/experiments/study/channels", called="Whole lab", kind="email", target="lab@example.org", told="stop")
    assert "<b>Whole lab</b>" in owner.get("/experiments/study/manage").text
    stop(study)
    assert not mailed_the_evidence(inbox)


def test_a_channel_of_the_first_release_keeps_the_evidence(tmp_path):
    old = Path(__file__).parents[1] / "releases" / "0.1.0" / "database.sqlite"
    with Lab(sqlite_url(shutil.copy(old, tmp_path / "old.db"))) as lab:
        lab.name = "eventful"
        with lab.view() as view:
            [channel] = view.channels()
    assert (channel["name"], channel["told"]) == ("lab@example.org", "with the evidence")


def test_a_lapse_is_alerted_only_where_the_evidence_is(study, inbox):
    study.do(members.invite, "anna@example.org", "collector")
    for address, evidence in {"anna@example.org": True, "lab@example.org": False, "pi@example.org": True}.items():
        study.do(channels.add, "email", address, evidence=evidence)
    stop(study)
    inbox.messages.clear()
    lapse(study)
    assert [message["To"] for message in inbox.messages] == ["pi@example.org"]
    with study.view() as view:
        outcomes = sorted(one["status"] for one in view.deliveries() if one["kind"] == "lapse")
    assert outcomes == ["delivered", "withheld", "withheld"]
    study.verify()


def test_a_blind_experiment_alerts_no_lapse(quick_lab, receiver):
    quick_lab.create(protocol(top={"blind": True})).do(channels.add, "webhook", receiver.url)
    stop(quick_lab)
    lapse(quick_lab)
    assert [call.json["type"] for call in receiver.calls] == ["experiment.stopped"]


@pytest.mark.parametrize("answer", [204, 500, 410])
def test_the_blind_find_no_lapse_in_the_trail_the_deliveries_or_the_overview(lab, receiver, answer):
    lab.create().do(channels.add, "webhook", receiver.url)
    collector = tokens.bearer(lab.context, lab.do(tokens.create, "collector"))
    stop(lab)
    receiver.script = [answer] * 9
    lapse(lab)
    [lapsed] = lab.events("lapse")
    with lab.view(collector) as view:
        trail = view.trail(limit=None)
        assert [event.kind for event in trail if event.number >= lapsed.number] == []
        assert view.trail(limit=3) == trail[:3]
        assert view.trail(["lapse"]) == []
        assert [one["kind"] for one in view.deliveries()] == ["decision"]
        with pytest.raises(NotFound):
            view.event(lapsed.number)
    flagged = [overview(lab.context, actor)[0][1]["alert_failing"] for actor in (collector, OPERATOR)]
    assert flagged == [False, answer != 204]
