"""A rule that is not binding, and the committee that answers it."""

import math
from statistics import mean, stdev

import pytest
from click.testing import CliRunner

from monitor import Client, Refusal, analyze
from monitor.cli import monitor
from monitor.protocol import read_protocol
from monitor.services.experiments import channels, choices, corrections, erasure, lifecycle
from monitor.services.people import members, tokens
from monitor.services.reading import interim_reports, reports
from monitor.services.record import bundles
from monitor.services.record.integrity import Mismatch
from monitor.wording import answers
from tests.support import TWO_GROUPS, free_port, near, protocol, rows
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

RULE = {"binding": False, "every": 20, "max_n": 100}
FLAT = [{"id": f"p-{i}", "x": 0.25 + (-1) ** i} for i in range(30)]  # it reaches no threshold


class Committee:
    def __init__(self, lab):
        self.lab, self.token = lab, lab.do(tokens.create, "committee")
        self.actor = tokens.bearer(lab.context, self.token)

    def report(self):
        self.lab.work()
        with self.lab.view(self.actor) as view:
            return interim_reports.for_the_reader(view)

    def choose(self, choice, reason="We have our reasons", number=None):
        self.lab.do(choices.choose, choice, reason, number or self.report().number, actor=self.actor)
        return self.lab.status()


def started(lab, data=None, rule=RULE, **top):
    lab.create(protocol(None, rule, top))
    committee = Committee(lab)
    lab.send(data or rows(0, 30))
    return committee


def words(lab):
    with lab.view() as view:
        status = view.status()
        return " ".join([answers.headline(view.protocol, status), *answers.explanation(view.protocol, status)])


def assert_verifies(lab, tmp_path):
    lab.verify()
    (tmp_path / "bundle.zip").write_bytes(lab.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")


def test_stop_decides_at_the_recommending_look(lab, receiver, tmp_path):
    committee = started(lab)
    lab.do(channels.add, "webhook", receiver.url)
    lab.send(rows(30, 50))
    status = lab.status()
    assert (status.stop, status.recommendation.at, status.recommendation.verdicts) == (False, 20, {"main": "h1"})
    assert not receiver.calls

    status = committee.choose("stop", "Clear benefit")
    binding = analyze(protocol(None, RULE | {"binding": True}), rows(0, 50)).hypotheses[0]
    [result] = status.hypotheses
    assert (status.stopped_at, result.verdict, result.overrun) == (20, "h1", 30)
    assert result.at_decision.log_bf10 == near(binding.at_decision.log_bf10)
    assert (
        "On the rule's recommendation, the committee stopped the experiment at n = 20"
        in receiver.calls[0].body.decode()
    )
    report = lab.do(reports.report)
    for part in (
        "rule was not binding",
        "suppose that the committee follows",
        "recommended stopping at n = 20",
        "Clear benefit",
    ):
        assert part in report
    with pytest.raises(Refusal, match="stopped already"):
        committee.choose("continue")
    assert_verifies(lab, tmp_path)


def test_after_continue_the_rule_applies_from_the_next_look(quick_lab):
    committee = started(quick_lab, rows(0, 50))
    assert committee.choose("continue").recommendation is None
    quick_lab.send(rows(50, 59))
    assert quick_lab.status().recommendation is None
    quick_lab.send(rows(59, 65))
    assert quick_lab.status().recommendation.at == 60
    assert [line[12:] for line in committee.report().record[1:]] == [
        "The rule recommended stopping at n = 20: main for H1.",
        "The committee chose to continue, with the recommendation at n = 20 before it, as recorded by token 1."
        " Its reason: “We have our reasons”",
        "The rule recommended stopping at n = 60: main for H1.",
    ]
    quick_lab.verify()


@pytest.mark.parametrize("binding", [True, False])
def test_a_stop_for_harm_is_never_said_to_be_the_rules(quick_lab, binding, tmp_path):
    committee = started(quick_lab, FLAT, RULE | {"binding": binding})
    status = committee.choose("stop", "Two serious adverse events")
    assert (status.stopped_at, status.decided_on_recommendation, status.hypotheses[0].verdict) == (
        30,
        False,
        "inconclusive",
    )
    assert words(quick_lab).startswith("Stopped by the committee, and not by the rule Not the rule but the committee")
    assert "Two serious adverse events" in quick_lab.do(reports.report)

    # It rests on no verdict, so no correction can make it lapse.
    for i in range(1, 30, 2):
        quick_lab.do(corrections.correct, f"p-{i}", {"x": "1.5"}, "A typing error")
    assert quick_lab.status().decision_holds
    assert_verifies(quick_lab, tmp_path)


@pytest.mark.parametrize("cuts", [[110], [30, 110]])
def test_the_last_look_ends_enrolment_as_analyze_says(quick_lab, cuts):
    committee = started(quick_lab, rows(0, cuts[0]))
    quick_lab.send(rows(0, cuts[-1]))
    offline = analyze(protocol(None, RULE), rows(0, 110))
    for found in (quick_lab.status(), offline):
        assert (found.stopped_at, found.recommendation.at, found.decided_by_committee) == (100, 20, None)
    assert "ended at n = 100, before the committee had answered" in committee.report().record[-1]
    quick_lab.verify()


def test_analyze_claims_no_choice():
    given = read_protocol(protocol(None, RULE))
    found = analyze(given, rows(0, 50))
    assert (found.stop, found.recommendation.at, found.hypotheses[0].at_recommendation.n) == (False, 20, 20)
    assert "files hold no committee's choice" in answers.explanation(given, found)[0]


def test_closing_is_the_last_look_and_reopening_brings_no_recommendation_back(quick_lab):
    started(quick_lab)
    quick_lab.do(lifecycle.close, "Out of money")
    status = quick_lab.status()
    assert (status.stopped_at, status.decided_by_closing, status.recommendation.at) == (30, True, 20)
    quick_lab.do(lifecycle.reopen, "More money")
    assert quick_lab.status().recommendation is None
    quick_lab.verify()


@pytest.mark.parametrize(
    "change",
    [
        (corrections.correct, "p-0", {"x": "-60"}),
        (lifecycle.amend, protocol(None, RULE | {"upper": 1e30, "lower": False})),
        (lifecycle.amend, protocol(None, RULE | {"binding": True})),
        (erasure.erase, "p-0"),  # which leaves that look short of min_n
    ],
)
def test_a_change_can_withdraw_a_recommendation_and_a_stale_choice_is_refused(quick_lab, change, tmp_path):
    committee = started(quick_lab)
    read = committee.report().number
    quick_lab.do(*change, "It had to be")
    with pytest.raises(Refusal, match="Since that report"):
        committee.choose("stop", number=read)
    status = quick_lab.status()
    assert (status.stop, status.recommendation) == (False, None)
    assert "the recommendation at n = 20 no longer stood" in committee.report().record[-1]
    assert_verifies(quick_lab, tmp_path)


def test_a_recommendation_that_survives_an_erasure_has_none_of_its_numbers(quick_lab, tmp_path):
    committee = started(quick_lab, rows(0, 45), RULE | {"min_n": 10, "every": [30, 100]})
    quick_lab.do(erasure.erase, "p-3", "Withdrew consent")
    without = analyze(protocol(), rows(0, 3) + rows(4, 30)).hypotheses[0].log_bf10
    assert quick_lab.result().at_recommendation.log_bf10 == near(without)
    status = committee.choose("stop")
    assert (status.stopped_at, status.decided_after_change, status.hypotheses[0].overrun) == (29, True, 15)
    assert status.hypotheses[0].at_decision.log_bf10 == near(without)
    quick_lab.do(erasure.erase, "p-4", "Withdrew consent")
    assert quick_lab.result().at_decision.log_bf10 is None
    assert_verifies(quick_lab, tmp_path)


def test_the_committee_can_stop_while_files_are_awaited_and_a_reopening_is_on_its_record(quick_lab):
    committee = started(quick_lab, [row | {"age": 30} for row in rows(0, 30)])
    quick_lab.do(lifecycle.amend, protocol({"include": {"age": {"min": 18}}}, RULE), "Adults only")
    status = committee.choose("stop")
    assert (status.stopped_at, status.decided_on_recommendation) == (30, False)
    quick_lab.do(lifecycle.reopen, "We disagree")
    assert "set the committee's stop aside" in committee.report().record[-1]
    quick_lab.verify()


def test_only_news_makes_a_report_stale(quick_lab):
    committee = started(quick_lab, rows(0, 10))
    before_the_look = committee.report().number
    quick_lab.send(rows(10, 25))  # no worker has seen it
    with pytest.raises(Refusal, match="recommendation has changed"):
        committee.choose("continue", number=before_the_look)
    read = committee.report().number
    quick_lab.send(rows(25, 45))
    with pytest.raises(Refusal, match="another look"):
        committee.choose("continue", number=read)
    read = committee.report().number
    quick_lab.send(rows(45, 50))
    committee.choose("continue", number=read)
    for number, complaint in ((read, "has recorded a choice"), (999, "must be the number")):
        with pytest.raises(Refusal, match=complaint):
            committee.choose("stop", number=number)


def test_follow_up_that_grows_meanwhile_is_overrun(quick_lab):
    def followed_to(day):
        onsets = [(2 + i % 13 if i % 2 else 9 + i % 11, "ab"[i % 2]) for i in range(40)]
        return [{"id": i, "arm": arm, "t": min(at, day), "died": int(at <= day)} for i, (at, arm) in enumerate(onsets)]

    test = {"test": "survival", "time": "t", "event": "died", "group": "arm", "levels": ["a", "b"]}
    committee = Committee(quick_lab.create(protocol(None, {"binding": False}, **test)))
    quick_lab.send(followed_to(11))
    then = quick_lab.result().log_bf10
    quick_lab.send(followed_to(30))
    assert not math.isclose(quick_lab.result().log_bf10, then)
    assert quick_lab.result().at_recommendation.log_bf10 == near(then)
    assert committee.choose("stop").hypotheses[0].at_decision.log_bf10 == near(then)
    quick_lab.do(lifecycle.amend, protocol(None, {"binding": False}, {"title": "Renamed"}, **test), "A redraw")
    assert quick_lab.result().at_decision.redrawn is None
    quick_lab.verify()


def test_the_committee_alone_hears_of_each_look_whatever_it_shows(quick_lab, receiver):
    committee = Committee(quick_lab.create(protocol(None, RULE, {"blind": True})))
    quick_lab.do(channels.add, "webhook", f"{receiver.url}/lab")
    quick_lab.do(channels.add, "webhook", f"{receiver.url}/committee", actor=committee.actor)
    for batch in (FLAT[:20], FLAT[20:], rows(30, 40, mean=3)):
        quick_lab.send(batch)
        quick_lab.work()
    assert [call.path.rpartition("/")[2] for call in receiver.calls] == ["committee"] * 2
    assert [call.json["data"]["recommends_stopping"] for call in receiver.calls] == [False, True]
    with quick_lab.view() as view:
        assert not view.deliveries()
    quick_lab.verify()
    quick_lab.drop_guards()
    quick_lab.sql("DELETE FROM outbox")
    with pytest.raises(Mismatch, match="for the committee"):
        quick_lab.verify()


def test_owners_are_warned_while_a_recommendation_would_reach_nobody(quick_lab, receiver):
    quick_lab.create(protocol(None, RULE, {"blind": True}))
    assert "nobody is on the committee" in quick_lab.status().notes[0]
    committee = Committee(quick_lab)
    assert "has no channel" in quick_lab.status().notes[0]
    quick_lab.do(channels.add, "webhook", receiver.url, actor=committee.actor)
    assert quick_lab.status().notes == []


def test_a_blind_owner_cannot_join_the_committee_in_silence(quick_lab):
    site = Site(quick_lab.create(protocol(None, RULE, {"blind": True})))
    owner = site.member("owner")
    site.member("owner", "second@example.org")
    for path, email in (("members", "owner@example.org"), ("invitations", "Owner+dmc@example.org")):
        assert owner.submit(f"/experiments/study/{path}", email=email, role="committee").status_code == 403
    assert owner.submit("/experiments/study/tokens", role="committee", label="").status_code == 200
    assert owner.submit("/experiments/study/members", email="second@example.org", role="committee").status_code == 200
    report = quick_lab.do(reports.report)
    assert "Owners were blinded, but an owner made token" in report
    assert "owner@example.org put second@example.org, who had the role of owner, on the committee" in report


def test_whoever_leaves_the_committee_keeps_none_of_its_sight(quick_lab, receiver):
    site = Site(quick_lab.create(protocol(None, RULE, {"blind": True})))
    member = site.member("committee")
    assert member.submit("/experiments/study/tokens", role="owner", label="").status_code == 403
    assert member.submit("/experiments/study/tokens", role="committee", label="").status_code == 200
    assert member.submit("/experiments/study/channels", kind="webhook", target=receiver.url).status_code == 200
    labs = quick_lab.do(channels.add, "webhook", f"{receiver.url}/lab")
    assert member.submit(f"/experiments/study/channels/{labs.number}/removal").status_code == 403
    quick_lab.do(members.set_role, "committee@example.org", "owner")
    with quick_lab.view() as view:
        assert (view.tokens(), [channel.id for channel in view.channels()]) == ([], [labs.number])


def test_mail_is_the_committees_only_if_it_goes_to_a_member(quick_lab):
    quick_lab.configure(smtp_url=f"smtp://127.0.0.1:{free_port()}", mail_from="monitor@example.org")
    Site(quick_lab.create(protocol(None, RULE, {"blind": True}))).member("committee")
    assert "committee's report" in quick_lab.do(channels.add, "email", "committee@example.org").note
    assert "stop only" in quick_lab.do(channels.add, "email", "pi@example.org", evidence=True).note


def test_the_page_the_api_and_the_command_record_a_choice(quick_lab):
    committee = started(quick_lab, blind=True)
    site = Site(quick_lab)
    member, program = site.member("committee"), site.program("committee")
    number = committee.report().number
    assert "Recommending look, n = 20" in member.get("/experiments/study/committee").text
    assert "Look at" not in member.get("/experiments/study/committee/report?pooled=").text
    page = member.submit("/experiments/study/committee/choices", choice="continue", reason="Early", report=number)
    assert "applies again" in page.text

    body = {"choice": "continue", "reason": "Still early", "report": committee.report().number}
    assert program.open("POST", "/api/v1/experiments/study/committee/choices", json=body).status_code == 200

    def run(*arguments, **more):
        return CliRunner().invoke(
            monitor, ["committee", *arguments], env={"MONITOR_DATABASE_URL": quick_lab.url} | more
        )

    number = committee.report().number
    assert "BF₁₀" not in run("report", "study").output
    assert f"Report {number}." in run("report", "study", MONITOR_TOKEN=committee.token).output
    stop = ["stop", "study", "--report", str(number), "--reason", "Harm"]
    assert "cannot choose" in run(*stop, MONITOR_TOKEN=quick_lab.do(tokens.create, "owner")).output
    assert "Recorded: stop" in run(*stop, MONITOR_TOKEN=committee.token).output
    assert "The committee stopped the experiment at n = 30" in words(quick_lab)
    assert "Harm" not in quick_lab.do(reports.report)


def test_the_report_gives_each_look_by_group_with_the_probability_that_decides(quick_lab):
    data = [
        row | {"arm": ("drug", "placebo")[i % 2], "x": row["x"] + (i % 2 == 0)} for i, row in enumerate(rows(0, 70))
    ]
    rule = {"binding": False, "every": [40, 60, 100], "success": {"above": 0, "probability": 0.99}}
    committee = Committee(quick_lab.create(protocol(None, rule, **TWO_GROUPS)))
    quick_lab.send(data)
    evidence, outcomes, _ = committee.report().tables
    assert [row[0] for row in evidence.rows] == ["All data, n = 70", "Look at n = 60", "Recommending look, n = 40"]
    assert evidence.rows[-1][-1] > 0.99
    drug = [row["x"] for row in data[:60:2]]
    assert outcomes.rows[2] == ["Look at n = 60", "drug", 30, near(mean(drug)), near(stdev(drug))]


def test_the_client_records_a_choice_once(quick_lab, processes):
    token = started(quick_lab).token
    quick_lab.work()
    processes.settings["database_url"] = quick_lab.url
    client = Client(processes.serve().url, token)
    report = client.interim_report()
    assert "(n = 20)" in client.choose("stop", "Enough", report=report.number)
    with pytest.raises(Refusal, match="stopped already"):
        client.choose("stop", "Enough", report=report.number)
