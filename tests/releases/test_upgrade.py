"""Upgrading experiments whose results or protocols a mended fault has touched.

Version 0.1.0 wrote the files in `0.1.0-faults` from the made-up data of `tests.support.rows`. Never make them again.
"""

import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, insert, select

from monitor import analyze
from monitor.resources import MIGRATIONS
from monitor.services.experiments import erasure, lifecycle
from monitor.services.operations import backups
from monitor.services.reading import reports
from monitor.services.record import bundles, verification
from monitor.services.record.integrity import Mismatch
from monitor.settings import sqlite_url
from monitor.store.database import Database
from tests.support import near, protocol, rows
from tests.support.lab import OPERATOR, Lab
from tests.support.site import Site

FOLDER = Path(__file__).with_name("0.1.0-faults")
INFORMED = protocol(scale="standardized", prior="normal(0.5, 0.1)")


@pytest.fixture
def upgraded(tmp_path, inbox):
    with Lab(sqlite_url(shutil.copy(FOLDER / "database.sqlite", tmp_path / "old.db")), **inbox.settings) as lab:
        yield lab


def status_of(lab, name):
    """Without running the worker, since results must be there as soon as the database opens."""
    lab.name = name
    with lab.view() as view:
        return view.status()


def assert_all_verify(lab):
    for name in verification.all_names(lab.context, OPERATOR):
        lab.name = name
        assert len(lab.events("upgrade")) == 1
        assert lab.verify().waiting == 0


def test_every_experiment_verifies_and_so_does_its_new_bundle(upgraded, tmp_path):
    assert_all_verify(upgraded)
    for name in verification.all_names(upgraded.context, OPERATOR):
        upgraded.name = name
        (tmp_path / "bundle.zip").write_bytes(upgraded.do(bundles.export)[0])
        assert not bundles.verify(tmp_path / "bundle.zip")[1].differences
        assert upgraded.do(reports.report)


def test_a_backup_is_upgraded_as_it_is_restored(lab):
    backups.restore(lab.context, OPERATOR, FOLDER / "database.sqlite")
    assert status_of(lab, "no-events")["lapse"] == "verdict"
    assert_all_verify(lab)


def test_owners_are_told_of_exactly_what_moved(upgraded, inbox):
    upgraded.work()
    subjects = [str(message["Subject"]) for message in inbox.messages]
    assert sorted(subject for subject in subjects if not subject.startswith("Stop")) == [
        "An upgrade changed the results — filled-in",
        "An upgrade changed the results — no-events",
        "An upgrade changed the results — reversed",
        "An upgrade changed the results — waiting",
        "An upgrade stated a setting of the protocol — no-upper",
        "An upgrade stated a setting of the protocol — unbalanced",
        "The decision to stop no longer holds — no-events",
    ]
    assert "BF₁₀ from 0.0930 to none" in Site(upgraded).operator().get("/experiments/no-events").text


def test_an_estimate_that_moved_is_redrawn_and_named(upgraded):
    status = status_of(upgraded, "reversed")
    today = analyze(INFORMED, rows(0, 40, -0.6)).hypotheses[0]
    assert status["decision_holds"]
    assert status["hypotheses"][0]["posterior"] == pytest.approx(today.posterior)
    assert f"the estimate from 0.17 [−0.01, 0.34] to −{-today.posterior.median:.2f} [" in status["notes"][0]


def test_a_wrong_bayes_factor_without_the_change_is_put_right(upgraded):
    then = status_of(upgraded, "filled-in")["hypotheses"][0]["at_decision"]
    assert then["log_bf10"] == near(1.6431104356)
    assert then["log_bf10_without_change"] == near(analyze(protocol(), rows(0, 19, 0.6)).hypotheses[0].log_bf10)


@pytest.mark.parametrize(
    ("name", "log_bf10", "words", "fingerprint"),
    [
        ("no-upper", -1.446788946, "falls to 1/4", "64c98beb2a736038"),
        ("unbalanced", -0.150923207, "tested against 0", "6e2688fdfc2d010e"),
    ],
)
def test_a_default_that_must_now_be_stated_keeps_its_old_value(upgraded, name, log_bf10, words, fingerprint):
    status = status_of(upgraded, name)
    assert status["hypotheses"][0]["log_bf10"] == near(log_bf10)
    assert words in status["notes"][0]
    assert status["fingerprint"].startswith(fingerprint)


def test_a_protocol_without_data_keeps_its_fingerprint_and_stays_free_to_edit(upgraded):
    assert status_of(upgraded, "written-out")["fingerprint"].startswith("eb5f7f843ed25008")
    assert upgraded.do(reports.report).count("eb5f7f843ed25008") == 2
    upgraded.do(lifecycle.amend, protocol(stopping={"upper": 6}))
    assert not upgraded.events("amendment")


def test_an_upgrade_holds_no_look(upgraded):
    status = status_of(upgraded, "reopened")
    assert not status["stop"]
    assert status["hypotheses"][0]["log_bf10"] > 8


def test_a_batch_that_was_waiting_is_judged(upgraded):
    status = status_of(upgraded, "waiting")
    assert (status["pending"], status["stopped_at"]) == (False, 25)
    assert status["hypotheses"][0]["trajectory"]["look"][-1]


def test_a_decision_keeps_its_recorded_numbers_beside_the_corrected_ones(upgraded):
    then = status_of(upgraded, "corrected")["hypotheses"][0]["at_decision"]
    corrected = [row | {"x": -2} if row["id"] == "p-1" else row for row in rows(0, 25)]
    assert then["log_bf10"] == near(8.907344816)
    assert then["summary"]["n"] == 25
    assert then["redrawn"]["log_bf10"] == near(analyze(protocol(), corrected).hypotheses[0].log_bf10)


@pytest.mark.parametrize(
    ("name", "id_"), [("corrected", "p-26"), ("corrected", "p-3"), ("waiting", "p-12"), ("filled-in", "p-2")]
)
def test_an_erasure_after_the_upgrade_still_verifies(upgraded, name, id_):
    upgraded.name = name
    upgraded.do(erasure.erase, id_, "Consent withdrawn")
    assert upgraded.verify().recomputed == 1
    assert "from 5.17" not in upgraded.do(reports.report)


@pytest.mark.parametrize(
    ("bundle", "place"),
    [("reversed.zip", "event 4, at results.all_data.main.interval"), ("few-events.zip", "trajectories.csv")],
)
def test_an_old_bundle_verifies_and_names_what_todays_rules_change(bundle, place):
    sentence = bundles.verify(FOLDER / bundle)[1].sentence()
    assert "Bayes Monitor 0.1.0 wrote this record" in sentence
    assert place in sentence


@pytest.mark.parametrize(
    ("path", "old", "new"), [("results.json", b'"n": 30', b'"n": 31'), ("trajectories.csv", b"main,30,", b"main,31,")]
)
def test_an_old_bundle_that_was_edited_does_not_verify(tmp_path, path, old, new):
    with zipfile.ZipFile(FOLDER / "few-events.zip") as real, zipfile.ZipFile(tmp_path / "edited.zip", "w") as edited:
        for name in real.namelist():
            edited.writestr(name, real.read(name).replace(old, new) if name == path else real.read(name))
    with pytest.raises(Mismatch, match=path):
        bundles.verify(tmp_path / "edited.zip")


@pytest.fixture(params=["sqlite", "postgresql"])
def old_database(request, tmp_path):
    """The same records in a database of format 0001, of each kind."""
    copy = sqlite_url(shutil.copy(FOLDER / "database.sqlite", tmp_path / "old.db"))
    if request.param == "sqlite":
        return copy
    url = request.getfixturevalue("cluster").new_database()
    source, target = Database(copy), Database(url)
    with source.reading() as original, target.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")
        tables = MetaData()
        tables.reflect(original)
        for table in tables.sorted_tables:
            found = original.execute(select(table)).mappings().all()
            if found and table.name not in ("note", "alembic_version"):
                connection.execute(insert(table), found)
    source.engine.dispose()
    target.engine.dispose()
    return url


KILLED = """
import os, sys
from sqlalchemy import Engine, event
from monitor.services.operations.startup import open_installation
from monitor.settings import Settings

seen = []

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    seen.extend([statement] if statement.startswith(sys.argv[2]) else [])
    if len(seen) == 3:
        os._exit(9)

open_installation(Settings(database_url=sys.argv[1]))
"""


@pytest.mark.parametrize("statement", ["ALTER TABLE", "INSERT INTO event", "INSERT INTO checkpoint"])
def test_an_upgrade_that_is_killed_half_way_is_finished_by_the_next_start(old_database, statement):
    assert subprocess.run([sys.executable, "-c", KILLED, old_database, statement], check=False).returncode == 9
    with Lab(old_database) as lab:
        assert_all_verify(lab)
        assert status_of(lab, "no-events")["lapse"] == "verdict"
        assert [event.kind for event in lab.events("lapse", "moved")] == ["lapse", "moved"]


def test_a_damaged_checkpoint_does_not_stand_in_the_way(tmp_path):
    path = shutil.copy(FOLDER / "database.sqlite", tmp_path / "old.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE checkpoint SET state = 'damaged'")
    with Lab(sqlite_url(path)) as lab:
        assert status_of(lab, "corrected")["stopped_at"] == 25
        assert_all_verify(lab)
