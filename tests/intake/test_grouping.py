"""Work on whole columns gives what work on each id or cell would."""

import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import analyze
from monitor.intake import grouping
from tests.support import protocol

NUMBERS = st.floats(-1e100, 1e100) | st.floats(-1000, 1000) | st.sampled_from([1e200, 0.1, 1e16, -1e16, 5e-324])


@settings(max_examples=300)
@given(st.lists(st.lists(NUMBERS, max_size=12), max_size=6))
def test_sums_are_exact(groups):
    numbers = np.array([number for group in groups for number in group], float)
    counts = np.array(list(map(len, groups)), int)
    assert grouping.sums(numbers, counts).tolist() == list(map(math.fsum, groups))


def test_a_sum_of_many_like_numbers_is_exact():
    numbers = np.random.default_rng(1).uniform(0.9, 1, 100_000)
    assert grouping.sums(numbers, np.array([100_000]))[0] == math.fsum(numbers)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("spelling", ["{}", " {} ", "{}.0", "+{}", '"{},0"'])
def test_a_large_file_gives_each_ids_mean_however_it_is_spelt(tmp_path, spelling, shuffled):
    """Its numbers are read before its cells are cleaned."""
    rng = random.Random(1)
    trials = [(f"p{i // 100}", rng.choice([0, 1, 1]), rng.choice([-9, *range(300, 320)])) for i in range(3000)]
    if shuffled:
        rng.shuffle(trials)
    lines = [
        f"{id_},{ok},{spelling.format(rt) if i % 7 == 3 and rt > 0 else rt}" for i, (id_, ok, rt) in enumerate(trials)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,ok,rt", *lines, ""]))
    data = {"missing": [-9], "measures": {"x": {"mean": "rt", "where": {"ok": 1}}}}

    kept = {id_: [rt for own, ok, rt in trials if own == id_ and ok and rt > 0] for id_, _, _ in trials}
    expected = analyze(protocol(), [{"id": id_, "x": sum(rts) / len(rts)} for id_, rts in kept.items()])
    found = analyze(protocol(data), tmp_path / "a.csv")
    assert found.hypotheses[0].trajectory.log_bf10 == expected.hypotheses[0].trajectory.log_bf10
