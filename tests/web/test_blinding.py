"""Two blinded experiments with opposite results must look the same to the blind."""

import re
import shutil

import pytest
from click.testing import CliRunner

from monitor import Refusal
from monitor.cli import monitor
from monitor.services.experiments import channels, choices, lifecycle
from monitor.services.people import tokens
from monitor.services.pipeline import silences
from monitor.services.reading import interim_reports
from monitor.settings import sqlite_url
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.lab import Lab, file
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

BLIND = protocol(None, {"min_n": 80}, {"blind": True}, **TWO_GROUPS, direction="greater")


def scrubbed(text):
    """Times, hashes and random secrets differ between any two runs."""
    for pattern in (r"\d{4}-\d\d-\d\d[T ][\d:.+]+", r"[0-9a-f]{32,}", r'csrf_token" value="[^"]+'):
        text = re.sub(pattern, "…", text)
    return text


def look_around(site, browser, program, stage):
    lab, seen = site.lab, {}
    lab.work()
    for rule in site.app.url_map.iter_rules():
        if "GET" in rule.methods and rule.arguments <= {"name", "number"} and rule.endpoint != "pages.plotly":
            for number in range(1, len(lab.events()) + 1) if "number" in rule.arguments else [0]:
                path = rule.build({"name": "study", "number": number}, append_unknown=False)[1]
                reply = (program if path.startswith("/api") else browser).get(path)
                seen[stage, path] = reply.status_code, reply.text
    seen[stage, "one id"] = 0, browser.get("/experiments/study/data/participant?id=p-0").text
    seen[stage, "combined"] = 0, browser.get("/combine?experiment=study&experiment=other").text
    seen[stage, "verified"] = 0, program.open("POST", "/api/v1/experiments/study/verification", json={}).text
    for words in (
        "status study",
        "status study --json",
        "list",
        "show study p-0 --trials",
        "audit study",
        "audit study --json",
        "forecast study",
        "verify",
        "export study",
        "combine study other",
        "alert list study",
        "committee report study",
    ):
        done = CliRunner().invoke(monitor, words.split(), env={"MONITOR_DATABASE_URL": lab.url})
        seen[stage, words] = done.exit_code, done.output
    return seen


def all_that_the_blind_can_obtain(lab, sign, role, receiver):
    arms = ["drug", "placebo"][::sign]
    data = [
        row | {"arm": arms[i % 2], "x": row["x"] * (2 + sign) + 2 * (i % 2 == 0)} for i, row in enumerate(rows(0, 90))
    ]
    site = Site(lab.create(BLIND))
    lab.do(channels.add, "webhook", receiver.url)
    browser, program, seen = site.member(role), site.program(role), {}

    lab.send(data[:30])
    seen |= look_around(site, browser, program, "running")
    # The first guess is right in one experiment only. A dry run leaves no trace, so it must not say which.
    guesses = [[data[0] | {"arm": "drug"}], [data[0] | {"x": 99}], [{"id": "new", "arm": "drgu", "x": 1}]]
    for i, (guess, query) in enumerate(
        [*((guess, "?dry_run=true") for guess in guesses), *((guess, "") for guess in guesses[1:])]
    ):
        seen["refusal", i] = 0, program.open("POST", f"/api/v1/experiments/study/batches{query}", json=guess).text
    seen["refusal", "page"] = (
        0,
        browser.submit("/experiments/study/data", way="paste", pasted="id,x\np-0,99", step="confirm").text,
    )
    lab.send(data)
    seen |= look_around(site, browser, program, "stopped")
    seen["alert", 0] = 0, receiver.calls[-1].body.decode()
    lab.do(lifecycle.unblind, "For the test")
    return {key: (status, scrubbed(text)) for key, (status, text) in seen.items()}, lab.result()["verdict"]


@pytest.mark.parametrize("role", ["collector", "analyst", "owner"])
def test_opposite_results_look_the_same(role, tmp_path, migrated_file, receiver, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = []
    for sign in (1, -1):
        with Lab(sqlite_url(shutil.copy(migrated_file, tmp_path / f"{sign}.db"))) as lab:
            found.append(all_that_the_blind_can_obtain(lab, sign, role, receiver))
    (first, verdict), (second, opposite) = found
    assert (verdict, opposite) == ("h1", "h0")
    assert first.keys() == second.keys()
    for key in first:
        assert first[key] == second[key], key
    assert "Stop collecting" in first["stopped", "/experiments/study"][1]
    if role == "collector":
        own = [
            text for (stage, source), (_, text) in first.items() if stage == "refusal" or str(source).startswith("/")
        ]
        assert not any("placebo" in text for text in own)


def all_while_the_committee_deliberates(lab, effect, receiver):
    """Only with an effect is the rule reached, at n = 20. A correction withdraws that, and n = 40 reaches it again."""
    data = [{"id": f"p-{i}", "x": effect + (-1) ** i} for i in range(45)]
    rule = {"binding": False, "every": 20, "max_n": 60, "lower": False}
    site = Site(lab.create(protocol(None, rule, {"blind": True})))
    browser, program = site.member("owner"), site.program("owner")
    committee = tokens.bearer(lab.context, lab.do(tokens.create, "committee"))
    lab.do(channels.add, "webhook", f"{receiver.url}/lab", 1)
    lab.do(channels.add, "webhook", f"{receiver.url}/committee", actor=committee)
    receiver.calls.clear()
    seen, recommended = {}, []

    def then(what, **body):
        reply = program.open("PUT" if what == "protocol" else "POST", f"/api/v1/experiments/study/{what}", json=body)
        seen[what, len(seen)] = reply.status_code, reply.text
        lab.work()
        with lab.view(committee) as view:
            recommended.append(view.status().recommendation is not None)

    lab.send(data[:25])
    then("reopening", reason="To see whether it is refused")
    then("protocol", protocol=protocol(None, rule, {"blind": True, "title": "New"}), reason="Likewise")
    then("corrections", id="p-0", values={"x": -25}, reason="A slip")
    then("corrections", id="p-0", values={"x": 0.5}, reason="Another slip")
    receiver.script[:] = [410] if effect else []  # nor may the fate of the committee's alert show
    lab.send(data[25:])
    then("erasures", id="p-1", reason="To see what it would undo", dry_run=True)
    then("erasures", id="p-1", reason="Consent was withdrawn")
    lab.sql("UPDATE experiment SET last_data_at = '2020-01-01 00:00:00.000000'")
    silences.queue_alerts(lab.context)
    seen |= look_around(site, browser, program, "deliberating")

    with lab.view(committee) as view:
        number = interim_reports.for_the_reader(view).number
    lab.do(choices.choose, "continue", f"The effect is {effect}", number, actor=committee)
    lab.work()
    seen["continued", 0] = 0, program.get("/api/v1/experiments/study/events").text
    seen["alerts", 0] = 0, str([call.body for call in receiver.calls if call.path.endswith("/lab")])
    return {key: (status, scrubbed(text)) for key, (status, text) in seen.items()}, recommended


def test_a_recommendation_looks_the_same_as_none(tmp_path, migrated_file, receiver, monkeypatch):
    """A blind owner can obtain all that a blind analyst or a collector can."""
    monkeypatch.chdir(tmp_path)
    found = []
    for effect in (1, 0):
        with Lab(sqlite_url(shutil.copy(migrated_file, tmp_path / f"{effect}.db"))) as lab:
            found.append(all_while_the_committee_deliberates(lab, effect, receiver))
    (first, recommended), (second, never) = found
    assert (recommended, any(never)) == ([True, True, False, False, True, True], False)
    assert first.keys() == second.keys()
    for key in first:
        assert first[key] == second[key], key
    assert "Keep collecting" in first["deliberating", "/experiments/study/committee"][1]
    assert "No new data" in first["alerts", 0][1]


def test_an_independent_analyst_sees_until_and_after_the_owner_does(quick_lab):
    site = Site(quick_lab.create(protocol(top={"blind": ["owner"]})))
    quick_lab.send(rows(0, 25))
    quick_lab.work()
    programs = [site.program(role) for role in ("owner", "analyst", "collector")]

    def who_sees():
        return ["verdict" in program.get("/api/v1/experiments/study").json["hypotheses"][0] for program in programs]

    assert who_sees() == [False, True, False]
    for amended, words in (
        (protocol(), "cannot lift blinding"),
        (protocol(None, {"lower": False}, {"blind": ["owner"]}), "cannot be amended"),
    ):
        with pytest.raises(Refusal, match=words):
            quick_lab.do(lifecycle.amend, amended, "To peek")
    quick_lab.do(lifecycle.close, "Done")
    quick_lab.work()
    quick_lab.do(lifecycle.reopen, "Not done")
    assert who_sees() == [True, True, False]
    assert len(quick_lab.events("unblinding")) == 1


def test_the_n_of_a_subgroup_does_not_tell_the_blind_who_is_in_it(quick_lab):
    given = protocol(top={"blind": True}, **TWO_GROUPS)
    given["hypotheses"].append({"name": "within", "test": "one-sample", "outcome": "x", "where": {"arm": "drug"}})
    quick_lab.create(given).send("id,arm,x\na,drug,1\n")
    assert [result["n"] for result in quick_lab.status()["hypotheses"]] == [1, None]
    assert quick_lab.events("analysis")[0].facts["n"] == {"main": 1}
    collector = Site(quick_lab).member("collector")
    assert {collector.get(path).status_code for path in ("/", "/experiments/study", "/experiments/study/data")} == {200}


def test_the_blind_cannot_try_guesses_without_leaving_a_trace(quick_lab):
    blind = protocol({"id": "@file"}, top={"blind": True})
    quick_lab.create(blind).send(file("x\n4\n", "a.csv"))
    assert [quick_lab.send(file(f"x\n{x}\n", "guess.csv"), dry_run=True).rows["new"] for x in (3, 4)] == [1, 1]
    blind["hypotheses"].append({"name": "probe", "test": "proportion", "outcome": "x", "where": {"x": {"min": 3}}})
    for reason, words, recorded in ((None, "reason", 0), ("Curiosity", "do not fit", 1)):
        with pytest.raises(Refusal, match=words):
            quick_lab.do(lifecycle.amend, blind, reason)
        assert len(quick_lab.events("refusal")) == recorded
