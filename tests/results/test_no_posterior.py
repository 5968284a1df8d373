"""A test may give a Bayes factor and nothing else."""

from dataclasses import replace

import pytest

from monitor.store import checkpoints
from tests.support import protocol, rows
from tests.support.site import Site


def without_posteriors(state):
    """Leave of each point only what such a test would store."""
    for hypothesis_state in state.hypothesis_states.values():
        hypothesis_state.latest = replace(hypothesis_state.latest, interval=None, summary=None)
        blank = [None] * len(hypothesis_state.plot.n)
        hypothesis_state.plot = replace(hypothesis_state.plot, lower=blank, median=blank, upper=blank)
    if state.decision:
        points = state.decision.points
        state.decision.points = {name: replace(point, interval=None, summary=None) for name, point in points.items()}
    return state


@pytest.mark.parametrize("n", [10, 30], ids=["running", "stopped"])
def test_pages_and_report_give_the_bayes_factor_alone(quick_lab, n):
    quick_lab.create(protocol(stopping={"max_n": 40})).send(rows(0, n))
    quick_lab.work()
    [(stored,)] = quick_lab.sql("SELECT state FROM checkpoint")
    state = without_posteriors(checkpoints.STATE.validate_json(stored))
    quick_lab.sql("UPDATE checkpoint SET state = :state", state=checkpoints.STATE.dump_json(state).decode())

    operator = Site(quick_lab).operator()
    for path in ("", "/report"):
        page = operator.get(f"/experiments/study{path}").text
        assert "BF₁₀ = " in page
        assert 'data-figure="trajectory-1"' in page
        assert "credible interval" not in page
