import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor import analyze, calculate
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.analysis.step import advance
from monitor.protocol import read_protocol
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.histories import batch_of


def in_batches(given, data, sizes):
    read, state, start = read_protocol(given), State(), 0
    for number, size in enumerate(sizes, 1):
        cells = {str(row["id"]): {k: str(v) for k, v in row.items() if k != "id"} for row in data[start : start + size]}
        state, start = advance(state, batch_of(number, read, cells)).state, start + size
    return describe(read, state)


def outcome(found):
    return found["stopped_at"], *(hypothesis["verdict"] for hypothesis in found["hypotheses"])


@given(
    st.integers(0, 10**6),
    st.sampled_from(["batch", 1, 7, [20, 33, 50]]),
    st.sampled_from([None, 41]),
    st.integers(5, 20),
    st.lists(st.integers(1, 25), min_size=3, max_size=8),
)
def test_the_rule_as_the_manual_words_it(seed, every, max_n, min_n, sizes):
    rng, total = np.random.default_rng(seed), sum(sizes)
    data = [{"id": i, "x": x} for i, x in enumerate(rng.normal(0.25, 1, total))]
    stopping = {"every": every, "min_n": min_n} | ({"max_n": max_n} if max_n else {})
    found = in_batches(protocol(stopping=stopping), data, sizes)
    values = found["hypotheses"][0]["trajectory"]["log_bf10"]

    last = min(max_n or math.inf, every[-1] if isinstance(every, list) else math.inf)
    planned = np.cumsum(sizes) if every == "batch" else every if isinstance(every, list) else range(min_n, 999, every)
    expected = (None, None)
    for n in sorted({n for n in (*planned, last) if min_n <= n <= min(last, total)}):
        verdict = "h1" if values[n - 1] >= math.log(4) else "h0" if values[n - 1] <= -math.log(4) else "inconclusive"
        if verdict != "inconclusive" or n == last:
            expected = n, verdict
            break
    assert outcome(found) == expected


def test_points_between_looks_stop_nothing():
    data = rows(0, 25) + rows(25, 50, -1)
    assert outcome(in_batches(protocol(stopping={"lower": False}), data, [50])) == (None, None)
    assert outcome(in_batches(protocol(stopping={"lower": False}), data, [25, 25])) == (25, "h1")


def test_overrun_is_analysed_and_flagged_when_it_disagrees():
    result = in_batches(protocol(), rows(0, 25) + rows(25, 45, -1.25), [25, 20])["hypotheses"][0]
    assert (result["verdict"], result["n"], result["overrun"], result["overrun_disagrees"]) == ("h1", 45, 20, True)
    assert result["at_decision"]["log_bf10"] > 8 > 0 > result["log_bf10"]
    assert [n for n, look in zip(result["trajectory"]["n"], result["trajectory"]["look"], strict=True) if look] == [25]


def test_reaching_a_threshold_exactly_counts():
    coin = protocol(
        stopping={"min_n": 1, "every": 1}, test="proportion", outcome="x", prior="point(0.8)", null="point(0.4)"
    )
    assert outcome(analyze(coin, {"id": [1, 2, 3], "x": [1, 1, 1]})) == (2, "h1")


def test_a_look_waits_for_every_group_and_the_last_one_does_not():
    data = [row | {"arm": "drug"} for row in rows(0, 45, 5)] + [row | {"arm": "placebo"} for row in rows(45, 70, 0)]
    assert outcome(analyze(protocol(stopping={"every": 1}, **TWO_GROUPS), data)) == (55, "h1")
    assert outcome(analyze(protocol(stopping={"every": 1, "min_per_group": 3}, **TWO_GROUPS), data)) == (48, "h1")
    assert outcome(analyze(protocol(stopping={"max_n": 50}, **TWO_GROUPS), data)) == (50, "inconclusive")


def test_stopping_on_the_width_of_the_interval():
    found = analyze(protocol(stopping={"upper": False, "lower": False, "width": 0.5, "every": 1}), rows(0, 100, 0.2))
    path, n = found.hypotheses[0].trajectory, found.stopped_at
    assert found.hypotheses[0].verdict == "precise"
    assert path.upper[n - 1] - path.lower[n - 1] <= 0.5 < path.upper[n - 2] - path.lower[n - 2]


@pytest.mark.parametrize(
    ("second", "stopping", "expected"),
    [
        ({}, {}, (30, "h1", "h0")),
        ({}, {"require": "agree"}, (None, None, None)),
        ({}, {"require": "agree", "max_n": 50}, (50, "h1", "h0")),
        ({"decides": False}, {}, (20, "h1", "inconclusive")),
    ],
)
def test_several_hypotheses_share_each_look(second, stopping, expected):
    # The second outcome is absent for the first ten, so at the look where n = 20 it has only 10.
    data = [row | ({"y": (-1) ** i} if i >= 10 else {}) for i, row in enumerate(rows(0, 60))]
    both = protocol(stopping={"every": 10} | stopping)
    both["hypotheses"].append({"name": "other", "test": "one-sample", "outcome": "y"} | second)
    assert outcome(analyze(both, data)) == expected == outcome(in_batches(both, data, [7, 18, 35]))


def test_a_long_trajectory_keeps_its_ends_extremes_and_crossings_however_it_was_cut():
    x = np.random.default_rng(3).normal(0.06, 1, 9000)
    data, given = (
        [{"id": i, "x": value} for i, value in enumerate(x)],
        protocol(stopping={"every": 1, "lower": False, "min_n": 3000}),
    )
    whole, pieces = (in_batches(given, data, sizes) for sizes in ([9000], [1999, 2, 2500, 1, 4498]))
    path = whole["hypotheses"][0]["trajectory"]
    assert path["n"] == pieces["hypotheses"][0]["trajectory"]["n"]
    assert path["thinned"]
    assert len(path["n"]) < 1200
    assert None not in path["median"][1:]

    n = np.arange(2, 9001)
    mean = np.cumsum(x)[1:] / n
    exact = calculate("t", t=mean / np.sqrt((np.cumsum(x * x)[1:] - n * mean**2) / (n - 1) / n), n1=n).log_bf10
    first_crossing = n[np.argmax(exact >= math.log(4))]
    assert {1, 9000, n[exact.argmax()], n[exact.argmin()], first_crossing, whole["stopped_at"]} <= set(path["n"])


def test_a_raw_prior_in_the_wrong_units_is_flagged():
    seconds = protocol(scale="raw", prior="normal(0, 0.05)")
    milliseconds = [row | {"x": row["x"] * 100} for row in rows(0, 12)]
    assert "same units" in analyze(seconds, milliseconds).hypotheses[0].warnings[0]
    assert not analyze(seconds, [row | {"x": row["x"] / 10} for row in rows(0, 12)]).hypotheses[0].warnings
