"""An amendment applies to the stored rows at once, or else the experiment says that it awaits their files."""

import pytest

from monitor import Refusal, analyze
from monitor.services.experiments import channels, corrections, lifecycle
from monitor.wording import answers
from tests.support import near, protocol, rows

MEAN = {"measures": {"x": {"mean": "x"}}}


def data_for(shape):
    found = [row | {"age": 18 + i, "bot": int(i % 4 == 0)} for i, row in enumerate(rows(0, 16, 0))]
    found[5]["x"] = 99
    return found + [row | {"x": 0.5} for row in found] if shape else found


@pytest.mark.parametrize("shape", [{}, MEAN])
@pytest.mark.parametrize(
    ("before", "after", "awaits"),
    [
        ({}, {"missing": [99]}, False),
        ({"missing": [99]}, {}, False),
        ({}, {"recode": {"x": {"99": 1}}}, False),
        ({}, {"where": "x < 50"}, False),
        ({}, {"where": "id not in ['p-2', 'p-3']"}, False),
        ({"where": {"age": {"min": 20}}}, {"where": "age >= 25"}, False),
        ({"where": {"age": {"min": 20}}}, {"where": {"age": {"min": 20}}, "missing": [99, 30]}, False),
        ({"where": {"age": {"min": 10}}}, {}, False),
        ({"where": {"age": {"min": 25}}}, {"where": {"age": {"min": 20}}}, True),
        ({}, {"where": {"bot": 0}}, True),
        ({}, {"include": {"bot": 0}}, True),
        ({}, {"include": {"bot": {"is": 0, "blank": "keep"}}}, True),
    ],
)
def test_it_gives_what_analyze_does(quick_lab, shape, before, after, awaits):
    data = data_for(shape)
    amended = protocol(shape | after)
    quick_lab.create(protocol(shape | before)).send(data)
    notes = quick_lab.do(lifecycle.amend, amended, "As preregistered")
    assert quick_lab.status().awaiting_files == ("Send the files again" in "".join(notes)) == awaits
    if awaits:
        assert quick_lab.result().log_bf10 is None
        quick_lab.send(data)
    [expected] = analyze(amended, data).hypotheses
    result = quick_lab.result()
    assert (result.n, result.log_bf10, result.flow) == (expected.n, near(expected.log_bf10), expected.flow)
    assert [change.kind for change in quick_lab.status().changes] == ["amendment"]


@pytest.fixture
def awaiting(quick_lab):
    quick_lab.create().send([row | {"bot": 0} for row in rows(0, 10)])
    quick_lab.do(lifecycle.amend, protocol({"where": {"bot": 0}}), "Bots were found")
    quick_lab.send([row | {"bot": 0} for row in rows(10, 60)])
    return quick_lab


def test_no_look_is_held_until_every_earlier_id_has_come_or_is_excluded(awaiting):
    awaiting.send([row | {"bot": 0} for row in rows(0, 9)])
    status = awaiting.status()
    assert (status.stop, status.hypotheses[0].flow.to_send_again, status.hypotheses[0].trajectory.n) == (False, 1, [])
    awaiting.do(corrections.set_excluded, "p-9", True, "Their file is lost")
    assert awaiting.status().stopped_at == 59


def test_closing_meanwhile_gives_no_verdict_on_some_of_the_data(awaiting):
    awaiting.do(lifecycle.close, "The money ran out")
    result = awaiting.result()
    assert (result.verdict, result.at_decision.log_bf10) == ("inconclusive", None)
    assert "must be sent again" in " ".join(answers.explanation(None, awaiting.status()))


def test_an_alert_says_why_no_look_is_held(awaiting, receiver):
    awaiting.work()
    awaiting.do(channels.add, "webhook", receiver.url)
    with pytest.raises(Refusal):
        awaiting.send("id,bot,x\nq,0,tall\n", unattended=True)
    awaiting.work()
    assert b"must be sent again" in receiver.calls[-1].body


def test_someone_who_is_let_in_has_the_place_at_which_they_came(quick_lab):
    data = [row | {"ok": int(i != 1)} for i, row in enumerate(rows(0, 30))]
    quick_lab.create(protocol({"where": {"ok": 1}}, {"every": 1})).send(data)
    overrun = quick_lab.result().overrun
    quick_lab.do(lifecycle.amend, protocol(None, {"every": 1}), "Everyone counts")
    quick_lab.send(data)
    assert (quick_lab.result().overrun, quick_lab.result().at_decision.redrawn.n) == (overrun, 21)


def test_an_amendment_of_something_else_does_not_let_anyone_be_dropped_without_a_reason(quick_lab):
    quick_lab.create(protocol({"where": {"ok": 1}})).send("id,ok,x\na,1,1\n")
    quick_lab.do(lifecycle.amend, protocol({"where": {"ok": 1}, "missing": [99]}), "A code was forgotten")
    with pytest.raises(Refusal, match="now fails"):
        quick_lab.send("id,ok,x\na,0,1\n")


def test_a_column_that_was_not_read_for_a_while_is_asked_for_again(quick_lab):
    quick_lab.create(protocol({"where": {"ok": 1}})).send("id,ok,x\na,1,1\n")
    quick_lab.do(lifecycle.amend, protocol(), "Everyone counts")
    quick_lab.send("id,ok,x\na,0,1\n")
    quick_lab.do(lifecycle.amend, protocol({"where": {"ok": 1}}), "As it was")
    assert quick_lab.status().awaiting_files


def test_files_that_were_counted_as_people_cannot_become_copies(quick_lab):
    quick_lab.create(protocol({"id": "@file", "copies": "count"})).send("x\n1\n")
    with pytest.raises(Refusal, match="counted as people"):
        quick_lab.do(lifecycle.amend, protocol({"id": "@file", "copies": "skip"}), "They were copies")


def test_a_range_that_stored_values_break_is_refused(quick_lab):
    quick_lab.create(protocol(MEAN)).send("id,x\na,1\na,70\n")
    with pytest.raises(Refusal, match="'70' is outside the range"):
        quick_lab.do(lifecycle.amend, protocol(MEAN | {"range": {"x": [0, 7]}}), "It was forgotten")


def test_the_formula_of_an_id_cannot_change(quick_lab):
    def cut_at(mark):
        return protocol({"id": "person", "computed": {"person": f"between(code, '', '{mark}')"}})

    quick_lab.create(cut_at("_")).send("code,x\na_1-b,1\n")
    with pytest.raises(Refusal, match="count twice"):
        quick_lab.do(lifecycle.amend, cut_at("-"), "Another part")
