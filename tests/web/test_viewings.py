"""The trail says that evidence was shown only if it was, since every later amendment is described by that."""

import pytest
from click.testing import CliRunner

from monitor.cli import monitor
from tests.support import protocol, rows
from tests.support.site import Site


def shown_by(lab, entrance):
    if entrance == "monitor list":
        return CliRunner().invoke(monitor, ["list"], env={"MONITOR_DATABASE_URL": lab.url}).stdout
    visitor = Site(lab).program("owner") if entrance.startswith("/api") else Site(lab).operator()
    response = visitor.get(entrance)
    assert response.status_code == 200
    return response.text


@pytest.mark.parametrize(
    ("entrance", "stopped", "evidence"),
    [
        ("monitor list", False, None),
        ("monitor list", True, "evidence for an effect"),
        ("/", False, "BF₁₀ ="),
        ("/api/v1/experiments", False, "log_bf10"),
        ("/combine", True, None),
        ("/experiments/study/manage", True, None),
    ],
)
def test_a_viewing_is_recorded_exactly_where_evidence_is_shown(quick_lab, entrance, stopped, evidence):
    quick_lab.create(protocol(stopping={"min_n": 20 if stopped else 50})).send(rows(0, 30))
    quick_lab.work()
    text = shown_by(quick_lab, entrance)
    assert evidence is None or evidence in text
    assert len(quick_lab.sql("SELECT 1 FROM event WHERE kind = 'viewing'")) == (evidence is not None)


def test_the_overview_counts_only_the_hypotheses_that_it_lists(quick_lab):
    later = [{"name": name, "test": "one-sample", "outcome": "y"} for name in "abc"]
    fourth = {"name": "d", "test": "one-sample", "outcome": "x"}
    quick_lab.create(protocol({"later": ["y"]}) | {"hypotheses": [*later, fourth]}).send(rows(0, 30))
    quick_lab.work()
    assert "BF₁₀ =" not in shown_by(quick_lab, "/")
    assert not quick_lab.sql("SELECT 1 FROM event WHERE kind = 'viewing'")
