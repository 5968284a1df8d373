"""A change that was made to an older protocol never undoes a newer one."""

import html

import pytest

from monitor.errors import Conflict
from monitor.services.experiments import lifecycle
from tests.support import protocol, rows
from tests.support.forms import fields_in
from tests.support.site import Site

EDIT = "/experiments/study/protocol/edit"


def in_force(lab):
    with lab.view() as view:
        return view.protocol


@pytest.mark.parametrize("with_data", [True, False])
def test_a_stale_form_is_refused_and_then_holds_both_changes(lab, with_data):
    lab.create(protocol(stopping={"max_n": 100, "min_n": 30}))
    if with_data:
        lab.send(rows(0, 5))
    owner = Site(lab).operator()
    typed = fields_in(owner.get(EDIT).text) | {"title": "Mine", "stopping.min_n": "40", "reason": "A title"}
    lab.do(lifecycle.amend, protocol({"missing": [-9]}, {"max_n": 200, "min_n": 35}), "More funding")
    newer = in_force(lab)

    refused = owner.submit(EDIT, action="save", **typed)
    assert refused.status_code == 422
    assert in_force(lab).fingerprint == newer.fingerprint
    for change in ("stopping.max_n: from 100 to 200", "stopping.min_n: from 30 to 35", "missing: from not set to [-9]"):
        assert change in html.unescape(refused.text)

    assert owner.submit(EDIT, action="save", **fields_in(refused.text)).status_code == 302
    saved = in_force(lab)
    assert (saved.title, saved.stopping.min_n, saved.stopping.max_n, saved.data.missing) == ("Mine", 40, 200, [-9])
    assert [event.details["reason"] for event in lab.events("amendment")] == ["More funding", "A title"] * with_data


def test_newer_nested_weights_survive_a_stale_form_that_left_them_alone(quick_lab):
    def contrast(size):
        nested = {"drug": {"old": size, "young": -size}, "placebo": {"old": -1, "young": 1}}
        return protocol(test="contrast", outcome="x", group=["arm", "age"], weights=nested)

    owner = Site(quick_lab.create(contrast(1))).operator()
    typed = fields_in(owner.get(EDIT).text) | {"title": "Mine"}
    # The form stays stale through a round trip that saves nothing.
    typed = fields_in(owner.submit(EDIT, action="add:data.range", **typed).text)
    quick_lab.do(lifecycle.amend, contrast(2))
    owner.submit(EDIT, action="save", **fields_in(owner.submit(EDIT, action="save", **typed).text))
    saved = in_force(quick_lab)
    assert (saved.title, [weight for _, weight in saved.lead.weighted]) == ("Mine", [2, -2, -1, 1])


def test_a_program_may_name_the_fingerprint_that_it_starts_from(quick_lab):
    program = Site(quick_lab.create()).program("owner")
    address = "/api/v1/experiments/study/protocol"

    def put(max_n, **more):
        return program.open("PUT", address, json={"protocol": protocol(stopping={"max_n": max_n})} | more)

    first = program.get(address).json["fingerprint"]
    assert put(100, based_on=first).status_code == 200
    stale = put(200, based_on=first)
    assert stale.status_code == 409
    assert "stopping.max_n: from not set to 100" in stale.text
    assert put(300).status_code == 200


def test_a_fingerprint_that_the_experiment_never_had_is_refused(quick_lab):
    with pytest.raises(Conflict, match="No version"):
        quick_lab.create().do(lifecycle.amend, protocol(stopping={"max_n": 100}), based_on="0" * 64)
