"""A design that reads all the rows, with the manual's example in the place of a real design's evidence."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from monitor import Refusal, analyze, calculate
from monitor.designs import DESIGNS
from monitor.services.experiments import corrections, lifecycle
from monitor.services.record import bundles
from tests.support import near, protocol, rows

MANUAL = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture
def refitter(monkeypatch):
    """The example, which also notes each count that it is asked to fit."""
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    [source] = [block for block in blocks if "class ClearSigns" in block]
    names = {}
    exec(source, names)

    class Noted(names["ClearSigns"]):
        fitted = []

        def fit(self, count):
            self.fitted.append(count)
            return super().fit(count)

    monkeypatch.setattr(DESIGNS["one-sample"], "refitter", property(lambda _: Noted))
    return Noted


def test_it_is_fitted_once_at_each_look_up_to_the_stop_and_at_the_latest_n(refitter):
    found = analyze(protocol(stopping={"every": 10, "upper": 1e6}), rows(0, 75, mean=2))
    assert found.stopped_at == 30
    assert refitter.fitted == found.hypotheses[0].trajectory.n == [20, 30, 75]
    assert found.hypotheses[0].log_bf10 == near(calculate("proportion", successes=68, n=68).log_bf10)


def test_the_plot_keeps_the_looks_and_the_latest_point_through_a_redraw(refitter, quick_lab, tmp_path):
    quick_lab.create(protocol(stopping={"upper": 1e30}))
    for start, stop in ((0, 5), (5, 12), (12, 22), (22, 30)):
        quick_lab.send(rows(start, stop))
    assert quick_lab.result().trajectory.n == [22, 30]
    assert refitter.fitted == [5, 12, 22, 30]

    quick_lab.do(corrections.set_excluded, "p-1", True, "Fell asleep")
    quick_lab.do(lifecycle.close, "Out of time")
    status = quick_lab.status()
    assert (status.stopped_at, status.hypotheses[0].trajectory.n) == (29, [22, 29])
    quick_lab.verify()
    (tmp_path / "bundle.zip").write_bytes(quick_lab.do(bundles.export)[0])
    bundles.verify(tmp_path / "bundle.zip")


def test_evidence_that_loses_observations_is_refused(refitter, monkeypatch):
    evidence = refitter.evidence

    def with_one_fewer(self, fits):
        trajectory = evidence(self, fits)
        return replace(trajectory, n=trajectory.n - 1)

    monkeypatch.setattr(refitter, "evidence", with_one_fewer)
    with pytest.raises(Refusal, match="has a fault: `evidence` must count each observation"):
        analyze(protocol(), rows(0, 25))
