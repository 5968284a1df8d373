"""After an erasure the id is nowhere, nobody else has lost anything, and the owner knew what it would cost."""

import io
import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError

from monitor import Refusal
from monitor.cli import monitor
from monitor.intake.uploads import Upload
from monitor.scheduler import Scheduler
from monitor.services.experiments import channels, corrections, erasure, lifecycle, withdrawals
from monitor.services.people import members, tokens
from monitor.services.people.access import Actor
from monitor.services.record import bundles
from monitor.settings import sqlite_url
from monitor.wording.verdicts import big
from tests.support import eventually, near, protocol, rows
from tests.support.lab import Lab, file
from tests.support.site import Site

TRIALS = {"measures": {"x": {"mean": "rt"}}}
DYAD = "id,rt\nANNA77,1\nANNA77,2\nBOB12,3\nBOB12,5\n"
ERASURES = "/api/v1/experiments/study/erasures"


def sqlite_bytes(lab):
    """Read by another process, since closing a file here would drop this process's SQLite locks on it."""
    path = Path(lab.context.database.engine.url.database)
    files = [side for side in (path, path.with_name(f"{path.name}-wal")) if side.exists()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


@pytest.fixture
def holds(request):
    """Whether a text is in the database's bytes or in the export, in any case."""

    def search(lab, text):
        if lab.context.database.is_sqlite:
            stored = sqlite_bytes(lab)
        else:
            stored = request.getfixturevalue("cluster").run("pg_dump", lab.url)
        with zipfile.ZipFile(io.BytesIO(lab.do(bundles.export)[0])) as bundle:
            exported = b"".join(map(bundle.read, bundle.namelist()))
        return text.encode().lower() in (stored + exported).lower()

    return search


def assert_verifies(lab, tmp_path):
    lab.work()
    lab.verify()
    (tmp_path / "bundle.zip").write_bytes(lab.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")


def command(lab, *words, typed=None):
    return CliRunner().invoke(monitor, words, input=typed, env={"MONITOR_DATABASE_URL": lab.url})


def reasons(lab, *kinds):
    return [shown.details["reason"] for shown in lab.events(*kinds)]


ODD_IDS = [
    ("p\u00a04", "p\u00a04"),
    ("p\u00a04", "p 4"),
    ("p\u200b4", "p4"),
    ("\ufeffp4", "p4"),
    ("p\t4", "p 4"),
    ("Zoë", "Zoe\u0308"),
    ("\uff50\uff14", "p4"),
]


@pytest.mark.parametrize(("stored", "typed"), ODD_IDS)
def test_an_id_is_found_corrected_excluded_and_erased_as_it_looks(lab, stored, typed):
    lab.create().send([{"id": "other", "x": 1}, {"id": stored, "x": 2}])
    lab.do(corrections.correct, typed, {"x": "3"}, f"A typo for {stored}")
    with lab.view() as view:
        assert [(id_, found.values) for id_, found in view.observations(id_=typed)[0]] == [(stored, {"x": 3})]
    lab.do(corrections.set_excluded, typed, True, "Fire alarm")
    assert lab.result()["n"] == 1
    lab.do(erasure.erase, typed, f"{stored} withdrew")
    assert (list(lab.values()), reasons(lab, "erasure")) == (["other"], ["[erased] withdrew"])
    assert "erased already" in lab.do(erasure.erase, typed, "Again").notes[0]


def test_every_entrance_takes_an_id_as_it_looks(quick_lab):
    quick_lab.create().send([{"id": f"p\u00a0{i}", "x": i} for i in range(4)])
    site = Site(quick_lab)
    assert "p\u00a03" in site.operator().get("/experiments/study/data?id=p+3").text
    site.operator().submit("/experiments/study/erasures", id="p 0", sure="p 0", reason="Withdrew")
    site.program("owner").open("POST", ERASURES, json={"id": "p 1", "reason": "Withdrew"})
    command(quick_lab, "erase", "study", "p 2", "--reason", "Withdrew", "--yes")
    assert list(quick_lab.values()) == ["p\u00a03"]


def test_ids_that_look_the_same_are_never_taken_for_each_other(quick_lab):
    quick_lab.create().send([{"id": id_, "x": 1} for id_ in ("p\u00a04", "p\u20094", "q 1", "q\u00a01")])
    with pytest.raises(Refusal, match=r"p\\xa04 or p\\u20094"):
        quick_lab.do(erasure.erase, "p 4", "Withdrew")
    for _ in range(2):
        quick_lab.do(erasure.erase, r"p\xa04", "Withdrew")
    with pytest.raises(Refusal, match="has been erased"):
        quick_lab.do(erasure.erase, "p 4", "Withdrew")
    for _ in range(2):
        quick_lab.do(erasure.erase, "q 1", "Withdrew")
    assert list(quick_lab.values()) == ["p\u20094", "q\u00a01"]


@pytest.mark.parametrize("pooled", [{}, {"sessions": True}, {"sessions": True, "session_by": "@file"}])
def test_a_partners_record_loses_the_id_and_keeps_its_data(lab, holds, tmp_path, pooled):
    lab.create(protocol(TRIALS | pooled)).send(file(DYAD, "dyad_ANNA77_BOB12.csv"))
    lab.do(corrections.set_excluded, "BOB12", True, "Late")
    head = lab.verify().head
    assert holds(lab, "ANNA77")
    lab.do(erasure.erase, "ANNA77", "Withdrew")
    assert not holds(lab, "ANNA77")
    lab.verify(head)

    assert lab.send(file(DYAD, "dyad_ANNA77_BOB12.csv")).observations["known"] == 1
    # Only its name shows that this is the same session, corrected.
    lab.send(file("id,rt\nBOB12,10\nBOB12,20\n", "dyad_ANNA77_BOB12.csv"), reason="Wrong clock")
    assert lab.values() == {"BOB12": {"x": 15}}
    assert not holds(lab, "ANNA77")
    assert_verifies(lab, tmp_path)
    lab.do(erasure.erase, "BOB12", "Withdrew too")
    assert not holds(lab, "BOB12")
    assert_verifies(lab, tmp_path)


def test_the_withdrawn_data_under_a_correction_lose_the_id_too(quick_lab, holds):
    batch = quick_lab.create(protocol(TRIALS)).send(file(DYAD, "dyad_ANNA77_BOB12.csv")).batch
    quick_lab.do(corrections.correct, "BOB12", {"x": "9"}, "A typo")
    quick_lab.do(withdrawals.withdraw, batch, "Wrong study")
    quick_lab.do(erasure.erase, "ANNA77", "Withdrew")
    assert not holds(quick_lab, "ANNA77")


def test_a_rewritten_record_cannot_be_changed_unnoticed(lab):
    lab.create(protocol(TRIALS)).send(file(DYAD, "dyad_ANNA77_BOB12.csv"))
    lab.do(erasure.erase, "ANNA77", "Withdrew")
    edit = "UPDATE revision SET subject = 'EVE' WHERE subject = 'BOB12'"
    with pytest.raises(DBAPIError, match="append-only"):
        lab.sql(edit)
    lab.drop_guards()
    lab.sql(edit)
    with pytest.raises(Refusal, match="not as an erasure left it"):
        lab.verify()


def test_a_partner_whose_id_holds_the_files_name_is_renamed_and_counts_once(lab, holds, tmp_path):
    name = "dyad_ANNA77_BOB12.csv"
    lab.create(protocol(TRIALS | {"id": ["@file", "id"], "copies": "skip"})).send(file(DYAD, name))
    lab.do(erasure.erase, f"{name} / ANNA77", "Withdrew")
    for again in (file(DYAD, name), file(DYAD, "copy.csv"), file(DYAD + "BOB12,7\n", name)):
        assert lab.send(again).observations["erased"] == 1
    assert list(lab.values().values()) == [{"x": 5}]
    assert not holds(lab, "ANNA77")
    lab.do(erasure.erase, f"{name} / BOB12", "Withdrew too")
    assert lab.send(file(DYAD + "BOB12,8\n", name)).observations["erased"] == 2
    assert_verifies(lab, tmp_path)


def test_an_id_that_is_a_files_name_is_known_in_its_other_files(quick_lab, holds):
    quick_lab.create(protocol({"id": "@file"}))
    quick_lab.send([file("x\n1\n", "ANNA77.csv"), file("x\n2\n", "data.csv"), file("x\n3\n", "data (1).csv")])
    quick_lab.do(erasure.erase, "ANNA77.csv", "Withdrew")
    quick_lab.do(erasure.erase, "data.csv", "Withdrew")
    quick_lab.send([file("x\n4\n", "data (2).csv"), Upload("ANNA77.log", b"started", True)])
    assert quick_lab.send(file("x\n9\n", "ANNA77.csv")).rows["erased"] == 1
    assert list(quick_lab.values()) == ["data (1).csv", "data (2).csv"]
    assert not holds(quick_lab, "ANNA77")


def test_later_notes_names_and_reasons_do_not_bring_the_id_back(lab, holds):
    lab.create().send("id,x\nANNA77,1\nBOB12,2\n")
    lab.do(erasure.erase, "ANNA77", "Withdrew")
    lab.send(
        [
            file("id,x,rating_of_anna77\nCARL5,3,1\n", "carl.csv"),
            file("id,x\n", "subANNA77-2027-01-04.csv"),
            Upload("ANNA77_stroop.log", b"started", True),
        ],
        reason="Replaces Anna77",
    )
    lab.do(lifecycle.close, "ANNA77 left, but ANNA778 did not")
    files = lab.events("batch")[-1].details["files"]
    assert (files["files"][0]["name"], files["ignored_columns"]) == ("carl.csv", ["rating_of_[erased]"])
    assert "[erased]_stroop.log" in files["notes"][0]
    assert reasons(lab, "closing") == ["[erased] left, but ANNA778 did not"]
    assert not any(holds(lab, trace) for trace in ("ANNA77_", "ANNA77-", "ANNA77 ", 'ANNA77"', "ANNA77\\"))


def test_an_earlier_batchs_ignored_column_loses_the_id(quick_lab, holds):
    quick_lab.create().send("id,x,rating_of_ANNA77\nBOB12,2,5\n")
    quick_lab.send("id,x\nANNA77,1\n")
    quick_lab.do(erasure.erase, "ANNA77", "Withdrew")
    assert not holds(quick_lab, "ANNA77")


def test_the_owner_is_told_where_the_id_must_stay(quick_lab):
    quick_lab.create(protocol({"where": {"id": {"not": "ANNA77_test"}}})).send("id,x\nANNA77,1\nANNA77_retest,2\n")
    notes = " ".join(quick_lab.do(erasure.erase, "ANNA77", "Withdrew").notes)
    assert "other observations (ANNA77_retest)" in notes
    assert "written in the protocol" in notes


def test_token_labels_and_channel_names_lose_the_id_and_go_on_working(lab, receiver, holds, tmp_path):
    lab.create()
    secret = lab.do(tokens.create, "collector", "Tablet lent to ANNA77")
    booth = tokens.bearer(lab.context, lab.do(tokens.create, "collector", "Booth 2"))
    lab.do(tokens.create, "analyst", "Revoked, for anna77")
    lab.do(tokens.revoke, 3)
    lab.do(channels.add, "webhook", receiver.url, called="Nurse of ANNA77")
    lab.do(channels.remove, lab.do(channels.add, "slack", receiver.url + "2", called="Anna77's ward").number)
    lab.send("id,x\nANNA77,1\n", actor=tokens.bearer(lab.context, secret))
    lab.send("id,x\nBOB12,2\n", actor=booth)
    assert "token 1 (Tablet lent to ANNA77): " in command(lab, "audit", "study").output

    notes = " ".join(lab.do(erasure.erase, "ANNA77", "Withdrew").notes)

    assert not holds(lab, "ANNA77")
    assert "label of token 1, the label of token 3, the name of channel 1 and the name of channel 2" in notes
    assert "also" not in notes
    for shown in (command(lab, "audit", "study").output, Site(lab).operator().get("/experiments/study/audit").text):
        assert ("ANNA77" in shown, "token 2 (Booth 2)" in shown) == (False, True)
    assert tokens.bearer(lab.context, secret)
    lab.do(channels.send_test, 1)
    assert_verifies(lab, tmp_path)


def test_later_labels_and_names_do_not_bring_the_id_back(lab, receiver, holds, tmp_path):
    lab.create().send("id,x\nANNA77,1\nBOB12,2\n")
    lab.do(erasure.erase, "ANNA77", "Withdrew")
    lab.do(tokens.create, "collector", "Was ANNA77's")
    assert "(Nurse of [erased])" in lab.do(channels.add, "webhook", receiver.url, called="Nurse of ANNA77").note
    assert lab.sql("SELECT label FROM token") == [("Was [erased]'s",)]
    assert not holds(lab, "ANNA77")
    assert_verifies(lab, tmp_path)


def test_a_label_that_the_first_release_wrote_into_the_chain_is_named_as_left(quick_lab):
    quick_lab.create()
    tablet = tokens.bearer(quick_lab.context, quick_lab.do(tokens.create, "collector", "Tablet lent to ANNA77"))
    quick_lab.send("id,x\nANNA77,1\n", actor=Actor("token 1 (Tablet lent to ANNA77)", grant=tablet.grant))
    notes = " ".join(quick_lab.do(erasure.erase, "ANNA77", "Withdrew").notes)
    assert "Version 0.1.0 wrote the label of token 1, which holds the id, into the hash chain" in notes
    quick_lab.verify()


@pytest.mark.parametrize("holder", ["member", "invitation", "channel"])
def test_an_address_that_holds_the_id_is_kept_and_named_as_left(quick_lab, inbox, holder):
    address = "anna77@example.org"
    quick_lab.configure(**inbox.settings)
    quick_lab.create().send("id,x\nANNA77,1\n")
    if holder == "member":
        Site(quick_lab).member("analyst", address)
    elif holder == "invitation":
        quick_lab.do(members.invite, address, "analyst")
    else:
        quick_lab.do(channels.add, "email", address)
    notes = " ".join(quick_lab.do(erasure.erase, "ANNA77", "Withdrew").notes)
    assert "also in the address of a member, an invitation or a channel" in notes
    assert "removed" not in notes
    quick_lab.verify()


def test_what_the_first_release_stored_can_be_erased_in_full(tmp_path, holds):
    old = Path(__file__).parents[1] / "releases" / "0.1.0" / "database.sqlite"
    with Lab(sqlite_url(shutil.copy(old, tmp_path / "old.db"))) as lab:
        lab.name = "eventful"
        lab.do(lifecycle.close, "Without p-9, whom that release erased")
        assert reasons(lab, "closing") == ["Without [erased], whom that release erased"]
        for _ in range(2):
            lab.do(erasure.erase, "p-9", "To be sure")
        assert (len(lab.events("erasure")), len(lab.events("redaction"))) == (1, 1)
        assert_verifies(lab, tmp_path)

        lab.name = "running"
        lab.do(lifecycle.unblind, "To export it")
        lab.send(file("rt\n7\n8\n", "with-3.csv"))
        lab.do(erasure.erase, "3.csv", "Withdrew")
        assert lab.send([file("rt\n3\n9\n", "3.csv"), file("rt\n2\n4\n", "2.csv")]).observations["new"] == 0
        assert sorted(lab.values()) == ["0.csv", "1.csv", "2.csv", "4.csv", "with-3.csv"]
        assert_verifies(lab, tmp_path)


@pytest.mark.parametrize(
    ("id_", "kept", "destroyed"),
    [
        ("3", "failed 3 of the attention checks", "Swapped seats with participant 3"),
        ("3", "Reminded the participant 3 times", "Participants 17, 3 and 4 talked"),
        ("3", "Id 17, 3 errors, on 2027-3-3", "See 3_stroop.log"),
        ("3", "Like participant 31", "Like ID #3."),
        ("1500", "Slower than 1500 ms", "Like subject 1500"),
        ("1042", "A mean of 0.1042", "Swapped with 1042"),
        ("a", "A fire alarm", "Sat beside participant A"),
        ("P1", "Sat beside P10 and P1a", "Sat beside p1"),
        ("NHS 943 476 5919", "Sibling of NHS 94347659190", "Sibling of NHS 9434765919"),
        ("9434765919", "Scored 943, 476, 5919", "Sibling of 943-476-5919"),
        ("José Núñez", "Wife of Jose Nunes", "Wife of Jose Nunez"),
        ("Soren OBrien", "Met Soren, O'Brien and Lee", "Met SØREN O'BRIEN"),
        ("S-007", "Like S0071", "Like S007"),
        ("S007", "Like S-0071", "Like s-007"),
        ("P-4", "Like P 41", "Like P 4"),
        ("AT12", "Left at 12", "Left with at_12"),
        ("P0001", "An outlier, p < .0001", "Like P 0001"),
        ("1042", "Left at 10:42, after 10.42 s and trials 10-42", "Like 1042"),
        ("P11-2", "Like P1-12 and P112", "Like p11_2"),
    ],
)
def test_other_peoples_reasons_go_only_if_they_are_about_the_participant(quick_lab, id_, kept, destroyed):
    quick_lab.create().send(f"id,x\n{id_},1\n17,2\n18,3\n")
    quick_lab.do(corrections.set_excluded, "17", True, kept)
    quick_lab.do(corrections.set_excluded, "18", True, destroyed)
    quick_lab.do(erasure.erase, id_, "Withdrew")
    quick_lab.do(corrections.set_excluded, "17", False, kept)
    quick_lab.do(corrections.set_excluded, "18", False, destroyed)
    *unmasked, masked = reasons(quick_lab, "exclusion")
    assert unmasked == [kept, None, kept]
    assert "[erased]" in masked


def test_another_spelling_goes_from_file_names_and_is_named_where_it_must_stay(quick_lab, holds):
    quick_lab.create(protocol(TRIALS)).send(file("id,rt\nJosé Núñez,1\nBOB12,2\n", "JoseNunez_BOB12.csv"))
    quick_lab.send("id,rt\njose.nunez.2,1\n")
    assert "(jose.nunez.2)" in " ".join(quick_lab.do(erasure.erase, "José Núñez", "Withdrew").notes)
    assert not holds(quick_lab, "JoseNunez")


def test_a_small_number_goes_from_the_name_of_a_file_that_they_shared(quick_lab, holds):
    quick_lab.create(protocol(TRIALS)).send([file("id,rt\n3,1\n4,2\n", "dyad_3_4.csv")])
    quick_lab.send(file("id,rt\n5,1\n", "day_3.csv"))
    quick_lab.do(erasure.erase, "3", "Withdrew")
    assert (holds(quick_lab, "dyad_3_4"), holds(quick_lab, "day_3")) == (False, True)


@contextmanager
def long_read(lab):
    with closing(sqlite3.connect(lab.context.database.engine.url.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM revision").fetchall()
        yield


def by_the_scheduler(lab):
    scheduler = Scheduler(lab.context)
    scheduler.start()
    try:
        eventually(lambda: b"ANNA77" not in sqlite_bytes(lab))
    finally:
        scheduler.stop()


def by_one_round_of_the_worker(lab):
    lab.work()


def by_erasing_again(lab):
    assert lab.do(erasure.erase, "ANNA77", "Again").scrubbed


@pytest.mark.parametrize("finish", [by_the_scheduler, by_one_round_of_the_worker, by_erasing_again])
def test_a_scrub_that_a_reader_prevented_is_finished_later(quick_lab, finish):
    quick_lab.create().send("id,x\nANNA77,1\nBOB12,2\n")
    with long_read(quick_lab):
        erased = quick_lab.do(erasure.erase, "ANNA77", "Withdrew")
    assert not erased.scrubbed
    assert "still in the database's files" in " ".join(erased.notes)
    assert b"ANNA77" in sqlite_bytes(quick_lab)
    finish(quick_lab)
    assert b"ANNA77" not in sqlite_bytes(quick_lab)
    assert len(quick_lab.events("erasure", "redaction")) == 1


def test_a_scrub_that_never_began_is_finished_by_the_next_process(quick_lab):
    def interrupt(connection, cursor, statement, *_):
        if statement == "VACUUM":
            raise SystemExit

    quick_lab.create().send("id,x\nANNA77,1\nBOB12,2\n")
    event.listen(quick_lab.context.database.engine, "before_cursor_execute", interrupt)
    with Lab(quick_lab.url) as next_process:
        with pytest.raises(SystemExit):
            quick_lab.do(erasure.erase, "ANNA77", "Withdrew")
        assert b"ANNA77" in sqlite_bytes(quick_lab)
        next_process.work()
        assert b"ANNA77" not in sqlite_bytes(quick_lab)


def test_a_scrub_never_waits_for_a_reader_with_writers_locked_out(quick_lab, monkeypatch):
    waits, rewrites, sent = [], [], []

    def watch(connection, cursor, statement, *_):
        if "wal_checkpoint" in statement:
            waits.append(cursor.connection.execute("PRAGMA busy_timeout").fetchone()[0])
            assert waits[-1] == 0
        if statement == "VACUUM":
            rewrites.append(statement)

    def send_instead_of_pausing(_seconds):
        sent.append(quick_lab.send(rows(len(sent), len(sent) + 1)))

    quick_lab.create().send("id,x\nANNA77,1\n")
    event.listen(quick_lab.context.database.engine, "before_cursor_execute", watch)
    monkeypatch.setattr("time.sleep", send_instead_of_pausing)
    with long_read(quick_lab):
        quick_lab.do(erasure.erase, "ANNA77", "Withdrew")
    assert (len(rewrites), len(quick_lab.values())) == (1, len(waits) - 1)
    assert sent
    assert quick_lab.sql("PRAGMA busy_timeout")[0][0] > 0


def dry_run(lab, id_, role="owner"):
    return Site(lab).program(role).open("POST", ERASURES, json={"id": id_, "reason": "r", "dry_run": True}).json


@pytest.mark.parametrize(("n", "still_holds"), [(25, True), (20, False)])
def test_the_preview_gives_the_stopping_look_as_the_erasure_will_leave_it(lab, n, still_holds):
    lab.create().send(rows(0, n))
    lab.send(rows(n, n + 3))
    preview = dry_run(lab, "p-3")
    [compared] = preview["hypotheses"]
    assert compared["at_decision"] == {"n": n, "log_bf10": lab.result()["at_decision"]["log_bf10"]}
    assert (preview["destroys_stopping_evidence"], preview["decision_would_hold"]) == (True, still_holds)
    assert lab.result()["n"] == n + 3

    lab.do(erasure.erase, "p-3", "Withdrew")
    assert lab.status()["decision_holds"] == still_holds
    assert lab.result()["at_decision"]["log_bf10"] is None
    assert compared["all_data_without"] == {"n": n + 2, "log_bf10": lab.result()["log_bf10"]}
    lab.create(name="without").send([row for row in rows(0, n) if row["id"] != "p-3"])
    assert compared["at_decision_without"] == {"n": n - 1, "log_bf10": near(lab.result()["log_bf10"])}


@pytest.mark.parametrize("change", ["correction", "erasure"])
def test_the_preview_does_not_blame_the_participant_for_an_earlier_change(quick_lab, change):
    quick_lab.create().send(rows(0, 25))
    assert dry_run(quick_lab, "p-3")["hypotheses"][0]["at_decision_now"] is None
    if change == "correction":
        quick_lab.do(corrections.correct, "p-0", {"x": "-9"}, "A typo")
    else:
        quick_lab.do(erasure.erase, "p-0", "Withdrew")
    now = quick_lab.result()
    preview = dry_run(quick_lab, "p-3")
    assert f"with them, the stopping look now gives BF₁₀ = {big(now['log_bf10'])}" in " ".join(preview["notes"])
    assert preview["hypotheses"][0]["at_decision_now"] == {"n": now["n"], "log_bf10": near(now["log_bf10"])}


def test_the_preview_says_that_erasing_overrun_keeps_the_stopping_bayes_factor(quick_lab):
    quick_lab.create().send(rows(0, 25))
    quick_lab.send(rows(25, 28))
    preview = dry_run(quick_lab, "p-26")
    assert preview["destroys_stopping_evidence"] is False
    assert "is kept" in preview["notes"][1]
    assert len(quick_lab.events("viewing")) == 1


def test_the_page_and_the_command_show_the_cost_before_they_erase(quick_lab):
    quick_lab.create().send(rows(0, 25))
    without = big(dry_run(quick_lab, "p-3")["hypotheses"][0]["at_decision_without"]["log_bf10"])
    site = Site(quick_lab)
    shown = [
        site.operator().submit("/experiments/study/erasures", id="p-3", reason="r").text,
        site.operator().submit("/experiments/study/erasures", id="p-3", reason="r", sure="p-4").text,
        command(quick_lab, "erase", "study", "p-3", "--reason", "r", typed="n\n").output,
        command(quick_lab, "erase", "study", "p-3", "--reason", "r", "--dry-run", "--yes").output,
    ]
    for text in shown:
        assert "destroys the Bayes factor on which the experiment stopped" in text
        assert f"the stopping look gives BF₁₀ = {without} (n = 24)" in text
    misplaced = site.program("owner").open("POST", f"{ERASURES}?dry_run=true", json={"id": "p-3", "reason": "r"})
    assert (misplaced.status_code, quick_lab.result()["n"]) == (422, 25)
    command(quick_lab, "erase", "study", "p-3", "--reason", "r", typed="y\n")
    assert quick_lab.result()["n"] == 24


def test_the_blind_get_one_preview_whatever_the_data(tmp_path):
    previews = set()
    for n, mean in ((10, 1), (20, 1), (25, 1), (90, 0)):
        with Lab(sqlite_url(tmp_path / f"{n}.db")) as lab:
            lab.create(protocol(top={"blind": True})).send(rows(0, n, mean))
            previews.add(json.dumps(dry_run(lab, "p-3")))
            assert not lab.events("viewing")
    [preview] = previews
    assert "the Bayes factor at the stop is destroyed" in preview
