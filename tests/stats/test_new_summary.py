"""A summary that is added to the registry reaches every entrance of the calculator with no other change."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import integrate, stats

import monitor
from monitor.designs import SUMMARIES
from monitor.stats.summaries import Summary
from tests.stats.poisson import Cases
from tests.support import near, protocol
from tests.support.site import Site


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(SUMMARIES, Cases.name, Cases)


def expected_log_bf10(cases, expected):
    marginal = integrate.quad(lambda x: stats.poisson.pmf(cases, expected * math.exp(x)) * stats.norm.pdf(x), -5, 5)[0]
    return math.log(marginal / stats.poisson.pmf(cases, expected))


def in_new_process(code, *arguments):
    """The command's options and the API's schema are made once, so the summary must be there before they are."""
    setup = "from monitor.designs import SUMMARIES; from tests.stats.poisson import Cases; SUMMARIES['cases'] = Cases"
    command = [sys.executable, "-c", f"{setup}\n{code}", *arguments]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, cwd=Path(__file__).parents[2]
    ).stdout


def test_python_calculates_and_combines_it(registered):
    assert monitor.calculate("cases", n=12, expected_n=5).log_bf10 == near(expected_log_bf10(12, 5))
    studies = [{"summary": "cases", "n": 5, "expected_n": 2}, {"summary": "cases", "n": 7, "expected_n": 3}]
    assert monitor.combine(studies).log_bf10 == near(expected_log_bf10(12, 5))
    with pytest.raises(monitor.Refusal, match="the cases summary needs it"):
        monitor.calculate("cases", n=12)


def test_the_command_has_its_options():
    run = "from monitor.cli import main; main()"
    assert "--n --expected-n" in in_new_process(run, "calculate", "--help")
    answer = in_new_process(run, "calculate", "cases", "--n", "12", "--expected-n", "5", "--json")
    assert json.loads(answer)["log_bf10"] == near(expected_log_bf10(12, 5))


def test_the_api_has_it_in_its_schema():
    code = (
        "import json; from monitor.web.api.messages import Calculation as C; print(json.dumps(C.model_json_schema()))"
    )
    properties = json.loads(in_new_process(code))["properties"]
    assert "cases" in properties["summary"]["enum"]
    assert "expected_n" in properties


def test_the_pages_have_its_fields_under_its_own_labels(registered, quick_lab):
    operator = Site(quick_lab).operator()
    page = operator.get("/calculator?summary=cases&n=12&expected_n=5").text
    for words in ("A count of cases", "Cases seen", "Cases expected", "The log of observed over expected is"):
        assert words in page
    page = operator.get("/combine", query_string={"summary": "cases", "studies": "5 2\n7 3"}).text
    assert "With spaces between: n expected_n" in page
    assert "With one effect shared by all studies" in page


def test_a_summary_with_no_features_is_planned_exactly(monkeypatch):
    given = protocol(None, {"min_n": 8, "max_n": 120, "every": 4})
    interpolated = monitor.plan(given, 0.3, runs=600)
    monkeypatch.setattr(SUMMARIES["t"], "features", Summary.features)
    assert monitor.plan(given, 0.3, runs=600) == interpolated
