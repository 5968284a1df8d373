"""An upgrade tells the owner of what 0.1.0 took in silence, and today's version would refuse.

Version 0.1.0 wrote `0.1.0-faults/unnoticed.sqlite` from made-up data. Never make it again.
"""

import shutil

import pytest

from monitor.services.pipeline.alert_messages import notice_of
from monitor.services.reading import reports
from monitor.settings import sqlite_url
from tests.releases.test_upgrade import FOLDER, assert_all_verify, status_of
from tests.support.lab import Lab


@pytest.fixture
def upgraded(tmp_path):
    with Lab(sqlite_url(shutil.copy(FOLDER / "unnoticed.sqlite", tmp_path / "old.db"))) as lab:
        yield lab


def test_a_prior_that_may_hold_a_decimal_comma_keeps_its_meaning(upgraded):
    [note] = status_of(upgraded, "comma").notes
    assert "is read as cauchy(0, 707)" in note
    assert_all_verify(upgraded)


def test_degrees_of_freedom_that_were_ignored_are_named(upgraded):
    [note] = status_of(upgraded, "ignored-df").notes
    assert "may be far too large" in note
    assert 'df = "df"' in note
    assert "may be far too large" in upgraded.do(reports.report)
    with upgraded.view() as view:
        [upgrade] = view.trail(["upgrade"])
        notice = notice_of(upgrade, view.unblinded_ledger(), sighted=True)
    assert upgrade.has_news
    assert (notice.subject, notice.happened) == ("An upgrade found results to check again", [note])
    assert not status_of(upgraded, "used-df").notes
