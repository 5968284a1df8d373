"""A result is a typed object and a dict at once, and the blind get only its marked fields."""

import copy
import json
import pickle
from dataclasses import FrozenInstanceError, fields

import pytest

import monitor
from monitor.blinding import visible_fields
from monitor.results import Analysis, BlindHypothesis, BlindStatus, HypothesisResult, Plan, Status, for_the_blind
from tests.support import protocol, rows
from tests.support.site import Site


@pytest.fixture(scope="module", params=["analyze", "plan"])
def answer(request):
    if request.param == "analyze":
        return monitor.analyze(protocol(), rows(0, 30))
    return monitor.plan(protocol(stopping={"max_n": 30}), 0.5, runs=50, power=0.3, misleading=0.2, trajectories=True)


def assert_keys_are_attributes(value):
    if isinstance(value, list):
        for item in value:
            assert_keys_are_attributes(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            assert getattr(value, "from_" if key == "from" else key) == item
            assert_keys_are_attributes(item)


def test_every_key_is_an_attribute_all_the_way_down(answer):
    assert_keys_are_attributes(answer)


def test_an_answer_equals_its_json(answer):
    assert json.loads(json.dumps(answer)) == dict(answer) == answer


def through_pickle(answer):
    return pickle.loads(pickle.dumps(answer))


def through_json(answer):
    return type(answer).from_json(json.loads(json.dumps(answer)))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, through_pickle, through_json])
def test_a_copy_is_as_good_as_the_answer(answer, duplicate):
    twin = duplicate(answer)
    assert type(twin) in (Analysis, Plan)
    assert twin == answer
    assert_keys_are_attributes(twin)


def test_an_attribute_cannot_be_set_apart_from_its_key(answer):
    with pytest.raises(FrozenInstanceError):
        setattr(answer, fields(answer)[0].name, None)


def test_what_was_not_asked_for_has_no_key():
    plan = monitor.plan(protocol(stopping={"max_n": 30}), 0.5, runs=20)
    assert plan.smallest_max_n is None
    assert "smallest_max_n" not in plan


def test_the_answer_of_another_version_can_be_read():
    sent = json.loads(json.dumps(monitor.analyze(protocol(), rows(0, 30))))
    del sent["hypotheses"][0]["fits_neither"]
    sent["hypotheses"][0]["from_a_later_version"] = 1
    read = Analysis.from_json(sent)
    assert read == sent
    assert (read.hypotheses[0].flow.analysed, read.hypotheses[0].fits_neither) == (30, None)


def test_a_new_field_does_not_reach_the_blind(quick_lab):
    class LaterResult(HypothesisResult):
        rows: str

    class LaterStatus(Status):
        n: str

    quick_lab.create().send(rows(0, 30))
    status = quick_lab.status()
    result = LaterResult(**status.hypotheses[0], rows="secret")
    later = LaterStatus(**status | {"hypotheses": [result]}, n="secret")
    assert json.dumps(later).count("secret") == 2

    blinded = for_the_blind(later, without_n=())
    assert "secret" not in json.dumps(blinded) + repr(vars(blinded))
    assert (blinded.stop, blinded.hypotheses) == (True, [{"name": "main", "n": 30}])


def test_the_types_for_the_blind_have_just_the_marked_fields():
    assert {field.name for field in fields(BlindStatus)} == {*visible_fields(Status), "blind"}
    assert {field.name for field in fields(BlindHypothesis)} == set(visible_fields(HypothesisResult))


def test_the_keys_that_the_blind_are_sent(quick_lab):
    quick_lab.create().send(rows(0, 30))
    quick_lab.work()
    collector = Site(quick_lab).program("collector")
    common = {"name", "title", "simulated", "role", "blind", "stop", "stopped_at", "pending", "hypotheses", "closed"}
    common |= {
        "last_data_at",
        "refused_at",
        "analysis_failing",
        "awaiting_files",
        "awaiting_follow_ups",
        "stopped_at_events",
    }
    assert collector.get("/api/v1/experiments/study").json.keys() == common | {"notes"}
    assert collector.get("/api/v1/experiments").json["experiments"][0].keys() == common | {"alert_failing"}
