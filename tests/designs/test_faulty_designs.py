"""A design that breaks a promise is named, and gives no number."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from monitor import Refusal, analyze, scheduler
from monitor.cli import monitor
from monitor.designs import DESIGNS
from monitor.designs.shared.trajectory import Trajectory
from tests.support import protocol, rows


@pytest.fixture
def spoil(monkeypatch):
    """Pass each trajectory of a real design through a slip."""
    design = DESIGNS["one-sample"]
    follow = design.follow
    return lambda slip: monkeypatch.setattr(design, "follow", lambda *arguments: slip(follow(*arguments)))


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (lambda found: replace(found, n=found.n[1:], log_bf10=found.log_bf10[1:]), "one point before"),
        (lambda found: replace(found, log_bf10=found.log_bf10 * np.nan), "neither a Bayes factor nor a gap"),
    ],
)
def test_a_trajectory_of_the_wrong_shape_is_refused(spoil, slip, complaint):
    spoil(slip)
    with pytest.raises(Refusal, match=f"'one-sample' has a fault.*{complaint}"):
        analyze(protocol(), rows(0, 25))


def test_a_design_that_forgets_its_past_fails_aloud(spoil, quick_lab):
    spoil(lambda found: replace(found, kept={}))
    quick_lab.create().send(rows(0, 8))
    quick_lab.work()
    quick_lab.send(rows(8, 15))
    assert not scheduler.run_once(quick_lab.context)

    said = CliRunner().invoke(monitor, ["status", "study"], env={"MONITOR_DATABASE_URL": quick_lab.url}).output
    assert "8 analysed" in said
    assert "The analysis is failing" in said
    assert "will do it" not in said


def test_values_that_give_no_finite_bayes_factor_leave_a_gap():
    trajectory = Trajectory.of(np.arange(4), np.array([0, 0.5, np.nan, np.inf]), kept={})
    reasons = [trajectory.point(at, [None] * 3).reason for at in range(4)]
    assert reasons == ["too few values", None, *["the values do not suit the test"] * 2]
