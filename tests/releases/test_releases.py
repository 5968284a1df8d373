"""What each release stored opens whole, verifies, and can be carried on. Never make these files again."""

import json
import re
import shutil
from pathlib import Path

import pytest

from monitor import __version__
from monitor.services.experiments import lifecycle
from monitor.services.operations import backups
from monitor.services.people import accounts
from monitor.services.record import bundles
from monitor.services.record.tolerance import difference
from monitor.settings import sqlite_url
from tests.releases.make import people
from tests.support.lab import OPERATOR, Lab, file
from tests.support.site import PASSWORD

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/bundle.zip"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def kept_of(old, new):
    """Later versions may add keys."""
    if isinstance(old, dict):
        return {key: kept_of(value, new[key]) for key, value in old.items()}
    return [kept_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def assert_whole(lab, release):
    lab.name, then = "eventful", json.loads((release / "status.json").read_text("utf-8"))
    replay = lab.verify(bundles.verify(release / "bundle.zip")[1].head)
    assert (replay.before_upgrade, replay.recomputed, lab.events("moved")) == (9, 1, [])
    assert difference(then, kept_of(then, lab.status())) is None
    assert accounts.sign_in(lab.context, "analyst@example.org", PASSWORD, "127.0.0.1")
    counted = lab.send(people(0, 14) + people(40, 41)).rows
    assert (counted["known"], counted["erased"], counted["new"]) == (13, 1, 1)
    assert (lab.result()["overrun"], lab.verify().waiting) == (4, 0)

    lab.name = "running"
    assert lab.send(file("rt\n3\n4\n", "copy.csv")).rows["known"] == 2
    assert lab.result() == {"name": "main", "n": 5}
    lab.do(lifecycle.unblind, "To see the values")
    assert (lab.values()["3.csv"], lab.verify().recomputed) == ({"x": 6}, 2)


def test_every_release_has_left_its_files():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    released = set(re.findall(r"^## (\d\S+)", changelog, re.MULTILINE))
    assert released == {folder.name for folder in RELEASES}
    assert __version__ in released or ".dev" in __version__


@each_release
def test_its_database_opens(release, tmp_path):
    with Lab(sqlite_url(shutil.copy(release / "database.sqlite", tmp_path / "old.db"))) as lab:
        assert_whole(lab, release)


@each_release
def test_its_backup_restores(release, lab):
    backups.restore(lab.context, OPERATOR, release / "database.sqlite")
    assert_whole(lab, release)


@each_release
def test_its_bundle_verifies(release):
    name, replay = bundles.verify(release / "bundle.zip")
    assert (name, replay.state.decision.stopped_at) == ("eventful", 26)
    assert (replay.recomputed, replay.not_recomputable, replay.differences) == (8, 1, [])
