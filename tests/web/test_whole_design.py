"""The planner hands back one design, and a button puts it into the protocol's form."""

import html
import re
import tomllib

import pytest

import monitor
from monitor import Refusal
from monitor.protocol import read_protocol
from tests.support import eventually, protocol
from tests.support.site import Site

GIVEN = protocol(stopping={"every": 10, "upper": 30})


def test_the_button_fills_the_form_with_the_design_that_python_gets(quick_lab):
    operator = Site(quick_lab.create(GIVEN)).operator()
    goals = {"effect": "0.6", "power": "0.8", "misleading": "0.05", "false_negatives": "0.1"}
    link = eventually(
        lambda: re.search(r'href="(.*?)">Use this', operator.submit("/experiments/study/plan", **goals).text)
    )
    form = operator.get(html.unescape(link[1])).text

    design = monitor.plan(GIVEN, 0.6, power=0.8, false_positives=0.05, false_negatives=0.1).design
    for key, value in tomllib.loads(design.lines).items():
        assert re.search(rf'name="stopping.{key}"[^>]* value="{value}"', form)
    assert operator.get("/experiments/study/protocol/edit?design=title").status_code == 422
    with quick_lab.view() as view:
        assert view.protocol.fingerprint == read_protocol(GIVEN).fingerprint


def test_the_advice_on_one_threshold_leaves_the_other_where_it_is():
    given = protocol(stopping={"max_n": 100})
    found = monitor.plan(given, 0, misleading=0.03, runs=2000).smallest_threshold
    pasted = protocol(stopping={"max_n": 100} | tomllib.loads(found.lines))
    assert (pasted["stopping"]["lower"], monitor.plan(pasted, 0, runs=2000).misleading) == ("1/4", found.misleading)


@pytest.mark.parametrize(
    ("stopping", "options", "words"),
    [
        ({}, {"effect": 0, "misleading": 0.05}, "smallest effect"),
        ({}, {"effect": 0.5, "false_positives": 0.05}, "false_negatives: is needed too"),
        ({"every": [20, 30]}, {"effect": 0.2, "misleading": 0.05}, "no design up to n = 30"),
        ({"success": {"above": 0, "probability": 0.9}}, {"effect": 0.5, "misleading": 0.05}, "by those alone"),
    ],
)
def test_a_search_that_cannot_succeed_says_why(stopping, options, words):
    with pytest.raises(Refusal, match=words):
        monitor.plan(protocol(stopping=stopping), power=0.8, runs=500, **options)
