"""A correction by hand takes only values that the data could have given."""

import pytest

from monitor import Refusal
from monitor.services.experiments import corrections
from tests.support import protocol

ITEMS = ["q1", "q2", "q3"]
RANGES = {"q1": [1, 5], "q2": [1, 5], "q3": [1, 5]}
UNEQUAL = RANGES | {"q3": [1, 8]}


@pytest.mark.parametrize(
    ("measures", "ranges", "possible", "impossible"),
    [
        ({"x": {"mean": ITEMS, "reverse": ["q2"]}}, RANGES, ["1", "4.4", "5", ""], ["44", "0.9"]),
        ({"x": {"median": ITEMS}}, UNEQUAL, ["1", "5"], ["6", "0"]),
        ({"x": {"sum": ITEMS}}, UNEQUAL, ["3", "18"], ["2", "19"]),
        ({"x": {"sum": ITEMS, "min_items": 2}}, UNEQUAL, ["19.5"], ["20"]),
        ({"x": {"mean": ITEMS}}, {"q1": [1, 5]}, ["-44", "44"], ["many"]),
        ({"x": {"mean": "q1"}}, RANGES, ["1", "5"], ["44"]),
        ({"x": {"mean": "q1", "log": True}}, RANGES, ["0", "1.6"], ["-0.1", "4"]),
        ({"x": {"sum": "q1"}}, RANGES, ["1", "44"], ["0"]),
        ({"x": {"sum": "x"}}, {"x": [1, 5]}, ["44"], ["0"]),
        ({"x": {"count": "q1"}}, {}, ["0", "44"], ["-1", "2.5"]),
        ({"x": {"count": ITEMS}}, {}, ["0", "3"], ["4"]),
        ({"a": {"mean": "q1"}, "b": {"mean": "q3"}, "x": {"sum": ["a", "b"]}}, UNEQUAL, ["2", "13"], ["14"]),
    ],
)
def test_a_measure_is_corrected_only_to_a_value_that_it_can_have(quick_lab, measures, ranges, possible, impossible):
    quick_lab.create(protocol({"measures": measures, "range": ranges})).send("id,q1,q2,q3,x\np,1,2,3,4\n")
    for value in possible:
        quick_lab.do(corrections.correct, "p", {"x": value}, "Checked against the sheet")
    for value in impossible:
        with pytest.raises(Refusal, match=f"column 'x': '{value}' is "):
            quick_lab.do(corrections.correct, "p", {"x": value}, "Checked against the sheet")
    assert len(quick_lab.events("correction")) == len(possible)
