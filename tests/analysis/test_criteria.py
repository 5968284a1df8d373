"""What every stopping criterion promises, and that a new one needs no more than its own file."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor import Refusal, analyze
from monitor.planning import plans
from monitor.planning.simulation import ENDINGS, Limits
from monitor.protocol import read_protocol
from monitor.stopping.registry import CRITERIA
from tests.support import TWO_GROUPS, protocol

ROOT = Path(__file__).parents[2]
NO_THRESHOLDS = {"upper": False, "lower": False}
# For each verdict, a true effect that leads to it, and rules with that criterion alone.
RULES = {
    "h1": (0.6, st.floats(2, 20).map(lambda upper: NO_THRESHOLDS | {"upper": upper})),
    "h0": (0, st.floats(0.3, 0.5).map(lambda lower: NO_THRESHOLDS | {"lower": lower})),
    "precise": (0.3, st.floats(0.95, 1.3).map(lambda width: NO_THRESHOLDS | {"width": width})),
    "success": (0.6, st.floats(0.9, 0.999).map(lambda p: {"success": {"above": 0.1, "probability": p}})),
    "futility": (
        0.1,
        st.floats(0.7, 0.95).map(lambda p: {"futility": {"within": [-0.5, 0.6], "probability": p}})
        | st.floats(0.05, 0.3).map(
            lambda p: {"success": {"above": 0, "probability": 0.99}, "futility": {"predictive": p}}
        ),
    ),
}


def endings_by_planner_and_worker(stopping, effect, seed, *, two_groups):
    """There are enough runs for the planner to use its table, while the worker's values are exact."""
    given = protocol(stopping=stopping, **(TWO_GROUPS if two_groups else {}))
    simulation = plans.Planner(
        read_protocol(given), effect, 2000, seed, Limits(plans.MOST_DRAWS, plans.MOST_SECONDS)
    ).simulation()
    chunk = next(simulation.chunks(2000, seed))
    planned = []
    worked = []
    for study in range(4):
        x = chunk.lead.data[0, study]
        found = analyze(given, {"id": range(len(x)), "x": x, "arm": TWO_GROUPS["levels"] * (len(x) // 2)})
        planned.append((simulation.n[chunk.look[study]], ENDINGS[chunk.ending[study]]))
        worked.append((found.stopped_at, found.hypotheses[0].verdict))
    return planned, worked


@pytest.mark.parametrize("verdict", dict.fromkeys(kind.verdict.name for kind in CRITERIA))
def test_worker_and_planner_stop_the_same_data_at_the_same_look(verdict):
    effect, rules = RULES[verdict]
    seen = set()

    @given(rules, st.sampled_from([1, 7, [12, 20, 31, 45, 60, 80]]), st.booleans(), st.integers(0, 10**6))
    def check(rule, every, two_groups, seed):
        stopping = rule | {"min_n": 10, "max_n": 80, "every": every}
        planned, worked = endings_by_planner_and_worker(stopping, effect, seed, two_groups=two_groups)
        assert planned == worked
        seen.update(worked)

    check()
    assert len({n for n, ending in seen if ending == verdict}) > 5


def test_the_bayes_factor_gives_the_verdict_where_the_interval_is_narrow_too():
    data = {"id": range(20), "x": [1, 2] * 10}
    assert analyze(protocol(stopping={"width": 100}), data).hypotheses[0].verdict == "h1"
    assert analyze(protocol(stopping={"width": 100, **NO_THRESHOLDS}), data).hypotheses[0].verdict == "precise"


def test_a_criterion_on_the_posterior_is_refused_for_a_test_that_has_none(monkeypatch):
    monkeypatch.setattr(type(read_protocol(protocol()).lead), "comparison", None)
    assert read_protocol(protocol(stopping={"upper": 10})).lead.comparison is None
    with pytest.raises(Refusal, match=r"stopping: the rule watches an interval's width, but .* no posterior"):
        read_protocol(protocol(stopping={"width": 0.5}))


def test_the_criterion_in_the_manual_works_everywhere_as_one_new_file(tmp_path):
    for folder in ("monitor", "migrations", "templates", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", "releases"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    section = (ROOT / "docs/architecture.md").read_text("utf-8").partition("### A stopping criterion")[2]
    code = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    (tmp_path / "monitor/stopping/criteria/harm.py").write_text(code, "utf-8")

    command = [sys.executable, "-m", "pytest", "-q", "tests/analysis/with_a_new_criterion.py"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
