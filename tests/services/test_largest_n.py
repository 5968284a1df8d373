"""Evidence that had no threshold to reach is not called inconclusive."""

import pytest

from monitor.services.experiments import channels, lifecycle
from monitor.services.reading import reports
from monitor.wording import answers
from tests.support import protocol, rows

NO_THRESHOLDS = {"upper": False, "lower": False, "max_n": 30}
NO_EFFECT = [{"id": i, "x": (-1) ** i} for i in range(30)]


def headline_of(lab):
    status = lab.status()
    with lab.view() as view:
        return answers.headline(view.protocol, status)


@pytest.mark.parametrize(
    ("stopping", "data", "strength"),
    [
        (NO_THRESHOLDS, rows(0, 30), "extreme evidence for an effect"),
        (NO_THRESHOLDS | {"lower": "1/4"}, rows(0, 30), "extreme evidence for an effect"),
        (NO_THRESHOLDS | {"upper": 10}, NO_EFFECT, "moderate evidence for no effect"),
    ],
)
def test_the_headline_the_alert_and_the_report_say_that_the_largest_n_was_reached(
    quick_lab, receiver, stopping, data, strength
):
    quick_lab.create(protocol(stopping=stopping))
    quick_lab.do(channels.add, "webhook", receiver.url)
    quick_lab.send(data)
    headline = headline_of(quick_lab)
    assert headline == f"Stop: the largest n was reached, with {strength}"
    assert quick_lab.result().verdict == "inconclusive"

    alert = str(receiver.calls[0])
    report = quick_lab.do(reports.report).partition("<main>")[2].partition("</main>")[0]
    assert headline in alert
    assert headline in report
    assert "is inconclusive" not in alert
    assert "inconclusive" not in report


def test_closing_is_not_taken_for_the_largest_n(quick_lab):
    quick_lab.create(protocol(stopping=NO_THRESHOLDS)).send(rows(0, 28))
    quick_lab.do(lifecycle.close, "Out of funds")
    assert headline_of(quick_lab) == "Closed by an owner: extreme evidence for an effect"


def test_evidence_that_fell_short_of_its_threshold_is_inconclusive(quick_lab):
    quick_lab.create(protocol(stopping=NO_THRESHOLDS | {"lower": "1/100"})).send(NO_EFFECT)
    assert headline_of(quick_lab) == "Stop: the evidence is inconclusive"
