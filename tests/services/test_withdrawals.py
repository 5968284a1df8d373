"""After a withdrawal, the data are what the other batches alone would have given."""

from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor import Refusal
from monitor.services.experiments import corrections
from monitor.services.experiments.withdrawals import withdraw
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.lab import file

names = (f"study-{i}" for i in count())


def test_withdrawing_leaves_what_the_standing_batches_brought(lab):
    first = lab.create(protocol(**TWO_GROUPS)).send("id,arm,x\na,drug,999\nz,drug,1\n").batch
    second = lab.send("id,arm,x\na,drug,5\nb,placebo,2\n", reason="A typo").batch
    lab.do(corrections.set_excluded, "b", True, "Fire alarm")
    lab.do(withdraw, first, "Wrong file")
    assert lab.values() == {"a": {"arm": "drug", "x": 5}, "b": {"arm": "placebo", "x": 2}}
    lab.do(withdraw, second, "Wrong too")
    assert (lab.values(), lab.result()["flow"]["received"]) == ({}, 0)
    lab.send("id,arm,x\na,placebo,7\nb,placebo,2\n")
    assert (lab.result()["flow"]["analysed"], lab.result()["flow"]["excluded"]) == (1, 1)
    with pytest.raises(Refusal, match="already"):
        lab.do(withdraw, first, "Again")
    assert lab.verify().waiting == 0


def test_rows_that_a_later_export_repeated_stay_until_it_is_withdrawn_too(lab):
    with_pilots = lab.create().send(rows(0, 8)).batch
    without = lab.send(rows(3, 8)).batch
    assert f"the last is {without}, hold the same values for 5 ids" in lab.do(withdraw, with_pilots, "Pilots")[0]
    assert lab.result()["n"] == 5
    assert lab.do(withdraw, without, "Wrong too") == []
    assert (lab.result()["n"], lab.verify().waiting) == (0, 0)


def test_the_sender_is_told_if_a_later_batch_repeated_only_part_of_an_id(quick_lab):
    first = quick_lab.create(protocol(**TWO_GROUPS)).send("id,arm,x\na,drug,1\n").batch
    quick_lab.send("id,x\na,1\n")
    assert "send it again" in quick_lab.do(withdraw, first, "Wrong file")[0]


def test_a_file_whose_data_stay_is_still_known_under_another_name(quick_lab):
    quick_lab.create(protocol({"id": "@file", "copies": "skip", "measures": {"x": {"mean": "rt"}}}))
    first = quick_lab.send([file("rt\n1\n2\n", "a.csv"), file("rt\n3\n4\n", "misnamed.csv")]).batch
    quick_lab.send(file("rt\n1\n2\n", "a.csv"))
    quick_lab.do(withdraw, first, "Wrong name")
    quick_lab.send([file("rt\n1\n2\n", "a (1).csv"), file("rt\n3\n4\n", "b.csv")])
    assert quick_lab.values() == {"a.csv": {"x": 1.5}, "b.csv": {"x": 3.5}}


@pytest.mark.parametrize("displacing", [5, 9])
def test_a_correction_comes_back_when_the_file_that_displaced_it_is_withdrawn(quick_lab, displacing):
    quick_lab.create().send("id,x\na,50\n")
    quick_lab.do(corrections.correct, "a", {"x": "5"}, "A typo")
    quick_lab.do(withdraw, quick_lab.send(f"id,x\na,{displacing}\n", reason="Mended").batch, "Wrong file")
    assert quick_lab.values() == {"a": {"x": 5}}


@pytest.mark.parametrize("data", [None, {"measures": {"x": {"mean": "x"}}}])
@pytest.mark.parametrize(("returning", "counted"), [(500, 50), (3, 3)])
def test_a_correction_of_withdrawn_data_covers_only_the_same_error(quick_lab, data, returning, counted):
    batch = quick_lab.create(protocol(data)).send("id,x\na,500\n").batch
    quick_lab.do(corrections.correct, "a", {"x": "50"}, "A typo")
    quick_lab.do(withdraw, batch, "Another study's file")
    quick_lab.send(f"id,x\na,{returning}\n")
    assert (quick_lab.values(), quick_lab.result()["n"], quick_lab.verify().waiting) == ({"a": {"x": counted}}, 1, 0)


def test_someone_stays_out_whom_a_standing_export_shows_to_fail_where(quick_lab):
    quick_lab.create(protocol({"where": {"ok": 1}})).send("id,ok,x\na,1,1\n")
    batch = quick_lab.send("id,ok,x\na,0,1\nz,1,9\n", reason="No consent").batch
    quick_lab.send("id,ok,x\na,0,1\n")
    quick_lab.do(withdraw, batch, "It held a pilot")
    assert quick_lab.result()["n"] == 0


def test_a_copy_under_the_right_name_does_not_keep_the_wrong_one_as_an_id(quick_lab):
    batch = quick_lab.create(protocol({"id": "@file", "copies": "skip"})).send(file("x\n1\n", "wrong.csv")).batch
    quick_lab.send(file("x\n1\n", "right.csv"))
    assert "send it again" in quick_lab.do(withdraw, batch, "Wrong name")[0]
    quick_lab.send(file("x\n1\n", "right.csv"))
    assert list(quick_lab.values()) == ["right.csv"]


def test_an_older_copy_does_not_cost_the_trials_of_a_standing_batch(quick_lab):
    def send(*values, reason=None):
        return quick_lab.send([{"id": "a", "rt": x} for x in values], reason=reason).batch

    quick_lab.create(protocol({"measures": {"x": {"mean": "rt"}}}))
    _, wrong, _ = send(1, 2, 9), send(1, 2, 9, 50), send(1, 2)
    quick_lab.do(withdraw, wrong, "Wrong file")
    assert quick_lab.values() == {"a": {"x": 4}}


def test_a_growing_export_is_remembered_in_one_span(quick_lab):
    quick_lab.create()
    for end in range(3, 30, 3):
        quick_lab.send(rows(0, end))
    assert {len(event.facts["repeated"]["spans"]) for event in quick_lab.events("batch")[1:]} == {1}


@settings(max_examples=120)
@example(steps=[{1: 1}, {0: 1}, 0, {1: 1}, 0], kind="plain")
@example(steps=[{0: 2}, {1: 1}, {0: 2}, 2], kind="days")
@given(
    steps=st.lists(st.dictionaries(st.integers(0, 7), st.integers(1, 2), min_size=1) | st.integers(0, 9), max_size=9),
    kind=st.sampled_from(["plain", "trials", "days"]),
)
def test_any_sendings_and_withdrawals_leave_the_newest_standing_values(quick_lab, steps, kind):
    summed = {"measures": {"x": {"sum": "x"}}}
    data = {"plain": None, "trials": summed, "days": summed | {"sessions": True, "session_by": "day"}}[kind]
    quick_lab.create(protocol(data), next(names))
    standing, repeats = {}, 2 if kind == "trials" else 1
    for step in steps:
        if isinstance(step, dict):
            sent = [{"id": "a" if kind == "days" else key, "day": key, "x": x} for key, x in step.items()] * repeats
            standing[quick_lab.send(sent, reason="As it should be").batch] = step
        elif standing:
            notes = quick_lab.do(withdraw, batch := list(standing)[step % len(standing)], "A mistake")
            del standing[batch]
            if "send it again" in "".join(notes):
                assert kind == "days"
                return
        newest = {str(key): x * repeats for batch in standing.values() for key, x in batch.items()}
        expected = {"a": sum(newest.values())} if kind == "days" and newest else newest
        assert {id_: values["x"] for id_, values in quick_lab.values().items()} == expected
    assert quick_lab.result()["n"] == len(quick_lab.values())
    assert quick_lab.verify().waiting == 0
