"""The audit trail, erasure, bundles and backups."""

import csv
import hashlib
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy.exc import DBAPIError

from monitor import Refusal
from monitor.services.experiments import channels, corrections, erasure, lifecycle
from monitor.services.operations import backups
from monitor.services.people import members, tokens
from monitor.services.record import analysis_events, bundles, verification
from monitor.services.record.integrity import Mismatch
from monitor.settings import sqlite_url
from tests.support import protocol, rows
from tests.support.lab import OPERATOR, Lab, file
from tests.support.site import Site


@pytest.fixture
def busy(lab, receiver):
    """An experiment with a row in every audited table. Events 2 and 3 are its first batches."""
    lab.create().send(rows(0, 10))
    lab.send(rows(10, 25))
    lab.do(channels.add, "webhook", receiver.url)
    lab.work()
    lab.send(rows(25, 28))
    lab.do(corrections.correct, "p-3", {"x": "1.5"}, "A typo")
    lab.do(erasure.erase, "p-26", "Consent withdrawn")
    lab.do(tokens.create, "collector")
    Site(lab).member("analyst")
    lab.do(members.invite, "other@example.org", "owner")
    assert lab.verify().recomputed == 3
    return lab


def swap(table, column, a, b, where="1 = 1"):
    moves = ((a, 999), (b, a), (999, b))
    return ";".join(f"UPDATE {table} SET {column} = {new} WHERE {column} = {old} AND {where}" for old, new in moves)


TAMPERING = {
    "event edited": "UPDATE event SET actor = 'someone' WHERE number = 2",
    "event's time edited": "UPDATE event SET at = '2020-01-01T00:00:00+00:00' WHERE number = 1",
    "verdict edited": "UPDATE event SET facts = replace(facts, 'h1', 'h0') WHERE kind = 'decision'",
    "event deleted": "DELETE FROM event WHERE number = 4",
    "last event deleted": "DELETE FROM event WHERE number = (SELECT max(number) FROM event)",
    "event inserted": (
        "INSERT INTO event SELECT experiment_id, 0, kind, actor, at, facts, digests, hash FROM event WHERE number = 4"
    ),
    "events reordered": swap("event", "number", 2, 3),
    "detail edited": "UPDATE detail SET content = '\"Another\"' WHERE part = 'reason'",
    "detail blanked": "UPDATE detail SET salt = NULL, content = NULL WHERE part = 'files' AND event = 2",
    "detail deleted": "DELETE FROM detail WHERE part = 'target'",
    "detail inserted": "INSERT INTO detail VALUES (1, 2, 'reason', 's', '\"r\"')",
    "detail of no event": "INSERT INTO detail VALUES (1, 500, 'reason', 's', '\"r\"')",
    "details reordered": swap("detail", "event", 2, 3),
    "value edited": 'UPDATE revision SET record = \'{"cells":{"x":"9"}}\' WHERE subject = \'p-17\'',
    "trials added": "UPDATE revision SET trials = '[]' WHERE subject = 'p-17'",
    "derived value edited": "UPDATE revision SET derived = replace(derived, 'analysed\",0,[', 'analysed\",0,[9')",
    "id edited": "UPDATE revision SET subject = 'p-71' WHERE subject = 'p-17'",
    "revision blanked": "UPDATE revision SET subject = NULL, record = NULL, salt = NULL WHERE subject = 'p-17'",
    "erased revision refilled": "UPDATE revision SET subject = 'p-26', record = '{\"cells\":{}}' WHERE salt IS NULL",
    "revision deleted": "DELETE FROM revision WHERE subject = 'p-24'",
    "revision inserted": (
        "INSERT INTO revision VALUES (1, 3, 15, 'p-99', '{\"cells\":{\"x\":\"9\"}}', NULL, 's', NULL, NULL, NULL, NULL)"
    ),
    "revision of no batch": (
        "INSERT INTO revision VALUES (1, 1, 0, 'p-99', '{\"cells\":{\"x\":\"9\"}}', NULL, 's', NULL, NULL, NULL, NULL)"
    ),
    "revisions reordered": swap("revision", "position", 1, 2, "event = 2"),
    "tombstone edited": "UPDATE tombstone SET digest = 'a' WHERE digest = (SELECT min(digest) FROM tombstone)",
    "tombstone deleted": "DELETE FROM tombstone",
    "tombstone inserted": "INSERT INTO tombstone VALUES (1, 'a')",
    "tombstone key edited": "UPDATE experiment SET tombstone_key = 'a'",
    "protocol edited": "UPDATE experiment SET protocol = replace(protocol, '\"x\"', '\"y\"')",
    "unblinded in secret": "UPDATE experiment SET unblinded = true",
    "state edited": "UPDATE checkpoint SET state = replace(state, '\"h1\"', '\"h0\"')",
    "overview edited": "UPDATE checkpoint SET overview = replace(overview, '\"stopped_at\":25', '\"stopped_at\":24')",
    "checkpoint deleted": "DELETE FROM checkpoint",
    "role edited": "UPDATE membership SET role = 'owner'",
    "member deleted": "DELETE FROM membership",
    "token promoted": "UPDATE token SET role = 'owner' WHERE kind = 'api'",
    "token replaced": "UPDATE token SET digest = 'a' WHERE kind = 'api'",
    "channel silenced": "UPDATE channel SET active = false",
    "alert deleted": "DELETE FROM outbox",
}


def test_verify_catches_every_kind_of_tampering(busy, tmp_path, request):
    backups.back_up(busy.context, OPERATOR, original := tmp_path / "original.db")
    missed = []
    for i, (name, statement) in enumerate(TAMPERING.items()):
        sqlite = busy.context.database.is_sqlite
        with Lab(
            sqlite_url(tmp_path / f"{i}.db") if sqlite else request.getfixturevalue("cluster").new_database()
        ) as copy:
            backups.restore(copy.context, OPERATOR, original)
            assert i or copy.verify()
            copy.drop_guards()
            copy.tamper(statement)
            try:
                missed.append((name, copy.verify()))
            except Mismatch:
                continue
    assert not missed


@pytest.mark.parametrize("table", ["event", "detail", "revision", "tombstone"])
def test_the_database_itself_refuses_to_change_the_record(busy, table):
    wipe = (
        f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}"
        if busy.context.database.is_sqlite
        else f"TRUNCATE {table} CASCADE"
    )
    for statement in (f"UPDATE {table} SET experiment_id = 1", f"DELETE FROM {table}", wipe):
        with pytest.raises(DBAPIError, match="append-only"):
            busy.sql(statement)


def test_a_wrong_result_is_caught_even_inside_a_sound_chain(quick_lab, monkeypatch):
    honest = analysis_events._numbers
    with monkeypatch.context() as patch:
        patch.setattr(analysis_events, "_numbers", lambda point: honest(replace(point, log_bf10=point.log_bf10 + 1e-4)))
        quick_lab.create().send(rows(0, 10))
        quick_lab.work()
    with pytest.raises(Mismatch, match=r"event 3 differs from its replay, at results\.all_data\.main\.log_bf10"):
        quick_lab.verify()


def test_an_old_head_catches_a_removed_tail_and_a_rewritten_history(quick_lab, tmp_path):
    quick_lab.create().send(rows(0, 10))
    backups.back_up(quick_lab.context, OPERATOR, earlier := tmp_path / "earlier.db")
    quick_lab.send(rows(10, 25))
    head = quick_lab.verify().head
    quick_lab.work()
    assert quick_lab.verify(head).recomputed == 2
    with Lab(sqlite_url(earlier)) as forged:
        with pytest.raises(Mismatch, match="tail was removed"):
            forged.verify(head)
        forged.send(rows(10, 25, 2))
        assert forged.verify()
        with pytest.raises(Mismatch, match="rewritten"):
            forged.verify(head)


def test_events_of_a_removed_experiment_are_noticed(quick_lab):
    quick_lab.create().tamper("DELETE FROM experiment")
    with pytest.raises(Mismatch, match="removed"):
        verification.all_names(quick_lab.context, OPERATOR)


def test_erasure_leaves_neither_id_nor_value_and_they_cannot_come_back(lab, request):
    export = file("id,x\nzq-771,31.4159\n" + "".join(f"p{i},{i % 5 + 20}\n" for i in range(400)), "with-zq-771.csv")
    own = file("id,x\nzq-771,31.4159\n", "zq-771.csv")
    lab.create().send(own)
    for data in (export, own):
        lab.send(data)
        lab.work()
    lab.do(corrections.correct, "zq-771", {"x": "27.1828"}, "ZQ-771 was mistyped as 31.4159")
    lab.do(lifecycle.amend, protocol(stopping={"upper": 5}), "Nothing to do with anyone")
    lab.do(erasure.erase, "zq-771", "zq-771 withdrew")
    assert lab.send(export).rows["erased"] == 1

    status = lab.status()
    result = status["hypotheses"][0]
    assert (status["stopped_at"], result["verdict"], result["n"], result["at_decision"]["log_bf10"]) == (
        401,
        "h1",
        400,
        None,
    )
    assert [event.details["reason"] for event in lab.events("amendment", "erasure")] == [
        "Nothing to do with anyone",
        "[erased] withdrew",
    ]
    replay = lab.verify()
    assert (replay.not_recomputable, replay.recomputed) == (4, 1)
    if lab.context.database.is_sqlite:
        path = Path(lab.context.database.engine.url.database)
        stored = b"".join(side.read_bytes() for side in path.parent.glob(f"{path.name}*"))
    else:
        stored = request.getfixturevalue("cluster").run("pg_dump", lab.url)
    assert b"p399" in stored
    for trace in ("zq-771", "31.4159", "27.1828", hashlib.sha256(own.data).hexdigest()):
        assert trace.encode() not in stored.lower()


def test_erasure_spares_what_never_used_the_participant(quick_lab):
    quick_lab.create().send(
        file("id,x\n" + "".join(f"{i + 100},{row['x']}\n" for i, row in enumerate(rows(0, 25))), "first.csv")
    )
    quick_lab.send("id,x\n10,1\n")
    quick_lab.do(lifecycle.amend, protocol(stopping={"upper": 10}), "A reviewer asked for 10")
    quick_lab.do(erasure.erase, "10", "Withdrew on 2027-01-10")
    assert quick_lab.result()["at_decision"]["log_bf10"] > 8
    assert [event.details["reason"] for event in quick_lab.events("amendment", "erasure")] == [
        "A reviewer asked for 10",
        "Withdrew on 2027-01-10",
    ]
    assert quick_lab.events("batch")[0].details["files"]["files"][0]["name"] == "first.csv"
    assert quick_lab.verify().recomputed == 2


def test_an_erased_file_does_not_come_back_under_another_name(quick_lab):
    quick_lab.create(protocol({"id": "@file"})).send(file("x\n1\n", "a.csv"))
    quick_lab.do(erasure.erase, "a.csv", "Withdrew")
    assert quick_lab.send(file("x\n1\n", "a (1).csv")).rows["erased"] == 1


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(forged := path.with_name("forged.zip"), "w") as copy:
        for name in original.namelist():
            copy.writestr(name, change(original.read(name)) if name == member else original.read(name))
    return forged


def test_a_bundle_verifies_with_no_database_and_shows_any_edit(busy, tmp_path):
    content, head = busy.do(bundles.export)
    (path := tmp_path / "study.zip").write_bytes(content)
    assert bundles.verify(path, head)[1].recomputed == 3
    assert head in zipfile.ZipFile(path).read("README.md").decode()
    for member, change in {
        "audit/revisions.jsonl": lambda data: data.replace(b"p-17", b"p-71"),
        "audit/events.jsonl": lambda data: b"".join(data.splitlines(keepends=True)[:-1]),
        "data/observations.csv": lambda data: data.replace(b"1.5", b"1.6"),
        "trajectories.csv": lambda data: b"".join(data.splitlines(keepends=True)[:-1]),
        "results.json": lambda data: data.replace(b"h1", b"h0"),
        "protocol/version-1.toml": lambda data: data.replace(b'"x"', b'"y"'),
        "manifest.json": lambda data: b"[]",
    }.items():
        with pytest.raises(Refusal):
            bundles.verify(rewritten(path, member, change))


def test_the_chain_can_be_checked_from_the_manual_alone(busy):
    busy.do(lifecycle.amend, protocol({"measures": {"y": {"mean": "rt"}}}), "Trials too")
    busy.send("id,x,rt\nq,1,2\nq,1,3\n")
    bundle = zipfile.ZipFile(io.BytesIO(busy.do(bundles.export)[0]))

    def h(*fields):
        return hashlib.sha256("\0".join(fields).encode()).hexdigest()

    revisions, previous = (
        [json.loads(line) for line in bundle.open("audit/revisions.jsonl")],
        h("bayes-monitor", "study"),
    )
    for event in map(json.loads, bundle.open("audit/events.jsonl")):
        previous = h(
            previous, str(event["number"]), *(event[key] for key in ("kind", "actor", "at", "facts", "digests"))
        )
        seals = [
            seal or h(salt, id_, record, origin or "", *([trials] if trials else []))
            for number, _, id_, record, origin, salt, seal, trials in revisions
            if number == event["number"]
        ]
        digests = {part: h(*sealed) for part, sealed in event["details"].items() if sealed[0]} | (
            {"revisions": h("".join(seals))} if seals else {}
        )
        assert previous == event["hash"]
        assert digests.items() <= json.loads(event["digests"]).items()


def test_a_bundle_has_every_point_and_no_formula(quick_lab):
    quick_lab.create(protocol(name="@sum")).send([{"id": "=cmd|'/c calc'!A1", "x": -1}, *rows(0, 2500, 0)])
    bundle = zipfile.ZipFile(io.BytesIO(quick_lab.do(bundles.export)[0]))
    observations, points = (
        list(csv.reader(io.StringIO(bundle.read(name).decode("utf-8-sig"))))
        for name in ("data/observations.csv", "trajectories.csv")
    )
    assert observations[1][:2] == ["'=cmd|'/c calc'!A1", "-1.0"]
    assert [row[:2] for row in points[1:]] == [["'@sum", str(n)] for n in range(1, 2502)]


def test_a_backup_taken_under_load_restores_and_takes_more_data(lab, tmp_path, cluster):
    lab.create()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.map(lambda start: lab.send(rows(start, start + 5)), range(0, 200, 5))
        next(sending)
        backups.back_up(lab.context, OPERATOR, backup := tmp_path / "backup.db")
    for url in (sqlite_url(tmp_path / "restored.db"), cluster.new_database()):
        with Lab(url) as restored:
            backups.restore(restored.context, OPERATOR, backup)
            n = restored.result()["n"]
            assert (n >= 5, n % 5, restored.verify().recomputed) == (True, 0, n // 5)
            restored.create(name="second").send(rows(0, 3))
            with pytest.raises(Refusal, match="in use"):
                backups.restore(restored.context, OPERATOR, backup)
    with pytest.raises(Refusal, match="exists"):
        backups.back_up(lab.context, OPERATOR, backup)


def test_lost_results_are_never_built_upon_and_can_be_rebuilt(busy):
    before = busy.status()
    busy.sql("DELETE FROM checkpoint")
    with pytest.raises(Refusal, match="monitor rebuild study"):
        busy.status()
    busy.do(verification.rebuild)
    assert busy.status() == before


def test_an_erasure_reaches_long_numbers_in_reasons_and_names_of_empty_files(quick_lab):
    quick_lab.create().send([file("id,x\n", "48213_try1.csv"), file("id,x\nb,1\n", "b.csv")])
    quick_lab.send("id,x\n48213,2\n")
    quick_lab.do(lifecycle.close, "Participant 48213 was the last")
    quick_lab.do(erasure.erase, "48213", "Consent withdrawn")
    stored = str(quick_lab.sql("SELECT content FROM detail"))
    assert ("48213_" in stored, "48213 was" in stored) == (False, False)
