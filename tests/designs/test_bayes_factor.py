"""A Bayes factor that the lab computes: taken as it is sent, refused if it cannot be one, and never called ours."""

import math

import pytest

from monitor import Refusal, analyze
from monitor.protocol import read_protocol
from tests.support import near, protocol
from tests.support.site import Site

OWN = protocol(stopping={"upper": 6}, test="bayes-factor")


def fits(*values, column="bf10"):
    return [{"id": i, "n": 12 * (i + 1), column: value} for i, value in enumerate(values, 1)]


def test_each_fit_is_a_point_and_the_newest_decides():
    found = analyze(OWN, fits(0.8, 2.5, 7.25))
    result = found.hypotheses[0]
    assert (found.stopped_at, result.verdict, result.trajectory.n) == (48, "h1", [24, 36, 48])
    assert result.trajectory.log_bf10 == near([math.log(0.8), math.log(2.5), math.log(7.25)])


def test_a_logarithm_may_be_negative_or_past_any_float():
    written = protocol(test="bayes-factor", log_bf10="log")
    assert analyze(written, fits(-2, 0, 921.03, column="log")).hypotheses[0].trajectory.log_bf10 == [-2, 0, 921.03]


@pytest.mark.parametrize("value", ["0", "-3", "Inf", "-Inf", "1e400", "1e-400", "1e150", ">1000", "TRUE"])
def test_what_is_no_bayes_factor_is_refused_with_the_remedy(value):
    with pytest.raises(Refusal, match=r"row 2.*column 'bf10'.*name that column as `log_bf10`"):
        analyze(OWN, fits("2", value))


@pytest.mark.parametrize(
    ("key", "column"), [("bf10", "BF01"), ("bf10", "logBF"), ("log_bf10", "log10_bf"), ("log_bf10", "log_bf01")]
)
def test_a_column_whose_name_says_that_it_is_something_else_is_refused(key, column):
    with pytest.raises(Refusal, match=f"by its name, '{column}' holds"):
        read_protocol(protocol(test="bayes-factor", **{key: column}))


@pytest.mark.parametrize("n", [0, -4, 20.5, 1e12])
def test_what_is_no_sample_size_is_refused(n):
    with pytest.raises(Refusal, match=r"column 'n'.*whole number"):
        analyze(OWN, [{"id": 1, "n": n, "bf10": 2}])


def test_a_failed_fit_is_incomplete_and_an_older_one_is_refused():
    result = analyze(OWN, fits("2", "NA")).hypotheses[0]
    assert (result.n, result.flow.awaiting) == (24, 1)
    with pytest.raises(Refusal, match="fewer observations"):
        analyze(OWN, fits(2, 3)[::-1])


def test_it_takes_one_column_and_the_default_may_be_written_out():
    with pytest.raises(Refusal, match="not both"):
        read_protocol(protocol(test="bayes-factor", bf10="a", log_bf10="b"))
    spelt_out = protocol(stopping={"upper": 6}, test="bayes-factor", bf10="bf10", n="n")
    assert read_protocol(spelt_out).fingerprint == read_protocol(OWN).fingerprint


def test_the_page_the_report_and_the_alert_say_that_we_did_not_compute_it(quick_lab, receiver):
    quick_lab.create(OWN)
    operator = Site(quick_lab).operator()
    operator.submit("/experiments/study/channels", kind="webhook", target=receiver.url, told="evidence")
    quick_lab.send(fits(0.8, 7.25))
    assert quick_lab.status().stop
    pages = [operator.get(f"/experiments/study{tab}").text for tab in ("", "/report")]
    for text in (*pages, receiver.calls[-1].body.decode()):
        assert "Bayes Monitor did not compute it" in text
        assert "Analyses were run by" not in text
