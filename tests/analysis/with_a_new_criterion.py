"""test_criteria.py runs these in a copy of the package that has the criterion from docs/architecture.md."""

import io

import pytest
import tomli_w

from monitor import analyze, plan
from monitor.protocol import read_protocol
from monitor.services.reading import displays
from monitor.wording.plans import plan_in_words
from tests.analysis.test_criteria import NO_THRESHOLDS, endings_by_planner_and_worker
from tests.support import protocol, rows
from tests.support.forms import fields_in
from tests.support.site import Site

RULE = NO_THRESHOLDS | {"harm_below": -0.1, "every": 5, "max_n": 100}
GIVEN = protocol(stopping=RULE)
DATA = rows(0, 20, 0) + rows(20, 80, -0.7)


def test_analyze_stops_at_the_first_look_with_the_whole_interval_below():
    found = analyze(GIVEN, DATA)
    upper_ends = found.hypotheses[0].trajectory.upper
    assert found.hypotheses[0].verdict == "harm"
    assert found.stopped_at == next(n for n in range(20, 81, 5) if upper_ends[n - 1] <= -0.1) > 20


def test_it_is_off_until_its_key_is_written():
    assert not analyze(protocol(stopping=NO_THRESHOLDS), DATA).stop


def test_the_worker_the_record_the_pages_and_the_report(quick_lab):
    operator = Site(quick_lab).operator()
    quick_lab.create(GIVEN).send(DATA[:15])
    quick_lab.work()
    assert "stops when the credible interval falls below -0.1, or at n = 100" in operator.get("/experiments/study").text
    assert "that it ends with signs of harm" in operator.get("/experiments/study/forecast").text

    quick_lab.send(DATA[15:])
    assert quick_lab.status()["stopped_at"] == analyze(GIVEN, DATA).stopped_at
    assert quick_lab.verify().recomputed == 2
    assert "Stop: the treatment does harm" in operator.get("/experiments/study").text
    assert "with signs of harm" in operator.get("/experiments/study/audit").text
    assert (
        Site(quick_lab).program("analyst").get("/api/v1/experiments/study").json["hypotheses"][0]["verdict"] == "harm"
    )
    with quick_lab.view() as view:
        traces = displays.of(view)[0].interval_figure()["data"]
    assert [-0.1, -0.1] in [trace["y"] for trace in traces]

    report = operator.get("/experiments/study/report").text
    assert "was to stop when the credible interval fell below -0.1" in report
    assert "The whole credible interval lay below the limit." in report


def test_the_planner_gives_its_share():
    found = plan(GIVEN, -0.4, runs=2000)
    assert 0.5 < found["harm"] == pytest.approx(1 - found.inconclusive)
    assert sum(found.distribution_n["harm"]) == pytest.approx(found["harm"])
    assert any(line.endswith("end with signs of harm") for line in plan_in_words(read_protocol(GIVEN), found))


@pytest.mark.parametrize("seed", range(5))
def test_the_planner_stops_where_the_worker_does(seed):
    planned, worked = endings_by_planner_and_worker(RULE, -0.6, seed, two_groups=True)
    assert planned == worked
    assert "harm" in dict(worked).values()


def test_the_form_asks_for_its_key_and_the_fingerprint_holds_it(quick_lab):
    operator = Site(quick_lab).operator()
    page = operator.submit("/new", action="load", toml=(io.BytesIO(tomli_w.dumps(GIVEN).encode()), "p.toml")).text
    assert "Stop for harm when the interval is below" in page

    def saved(form):
        return read_protocol(operator.submit("/new", action="download", **form).data).fingerprint

    form = fields_in(page)
    assert saved(form) == read_protocol(GIVEN).fingerprint != saved(form | {"stopping.harm_below": "-0.2"})
