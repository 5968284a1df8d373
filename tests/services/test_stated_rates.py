"""The error rates at each entrance, and which rule they belong to."""

import html
import re

import pytest
from click.testing import CliRunner

from monitor import plan
from monitor.cli import monitor
from monitor.protocol import read_protocol
from monitor.services.experiments import lifecycle
from monitor.services.reading import error_rates, reports
from monitor.web.form.form_filling import form_of
from monitor.web.form.protocol_form import protocol_of
from tests.support import TWO_GROUPS, protocol, rows
from tests.support.site import Site

LOOKS = {"max_n": 60, "every": 20}


def method(lab):
    section = lab.do(reports.report).partition("<h2>Method</h2>")[2].partition("<h2>")[0]
    return [html.unescape(re.sub("<.*?>", "", text)) for text in re.findall('<p class="prose">(.*?)</p>', section)]


def false_alarms(given):
    return f"{plan(given, 0).h1:.1%} stopped with evidence for an effect"


def test_an_amended_rule_gets_error_rates_of_its_own(quick_lab):
    first = protocol(stopping=LOOKS | {"upper": 30})
    milder = protocol(stopping=LOOKS | {"upper": 3})
    quick_lab.create(first).send(rows(0, 10))
    quick_lab.status()
    quick_lab.do(lifecycle.amend, milder, "Out of money")
    quick_lab.do(lifecycle.amend, milder | {"title": "A new name"}, "A typo")
    quick_lab.do(lifecycle.amend, protocol(stopping=LOOKS, scale="raw", prior="normal(0, 1)"), "Raw units")
    quick_lab.work()
    original, amended, renamed, unknown = method(quick_lab)
    assert re.search(f"protocol as first set.*{false_alarms(first)}", original)
    assert re.search(f"earlier error rates no longer apply.*amended protocol.*{false_alarms(milder)}", amended)
    assert "do not allow for" in amended
    assert "error rates are unchanged" in renamed
    assert "no longer apply. Those of the amended protocol are not known" in unknown
    assert "give the SD" in quick_lab.do(reports.report)


def test_the_command_line_gives_both_rates_without_a_smallest_effect(tmp_path):
    path = tmp_path / "protocol.toml"
    for command, upper in (("create", 5), ("amend", 6)):
        path.write_text(read_protocol(protocol(stopping=LOOKS | {"upper": upper})).as_toml())
        said = " ".join(CliRunner().invoke(monitor, [command, "study", str(path)]).output.split())
        assert re.search(r"% stopped with evidence for an effect.*typical, \S+% stopped with evidence for no", said)


def test_a_smallest_effect_inside_the_null_interval_still_leaves_both_rates():
    given = protocol(None, LOOKS, {"planning": {"smallest_effect": 0.2}}, null_interval=[-0.2, 0.2])
    rates = error_rates.of(read_protocol(given))
    assert [one.effect for one in rates.plans.values()] == ["0", "0.2", "0.5"]
    assert "could not be used" in rates.note


@pytest.mark.parametrize("share", ["0.5", "women = 1/2"])
def test_the_form_asks_for_a_subgroups_share_and_takes_it(quick_lab, share):
    given = protocol(stopping={"max_n": 120, "every": 40})
    given["hypotheses"].append(TWO_GROUPS | {"name": "women", "outcome": "y", "where": {"sex": "f"}})
    operator = Site(quick_lab).operator()
    texts = form_of(given).texts
    assert 'name="planning.subgroup_share"' in operator.get("/new").text
    asking = operator.submit("/new/preview", **texts).text
    assert "Give their expected share" in asking
    assert "simulated studies" not in asking
    answered = operator.submit("/new/preview", **texts | {"planning.subgroup_share": share}).text
    assert "is 50% of the participants" in answered


def test_the_form_keeps_several_shares():
    given = read_protocol(
        protocol(top={"planning": {"subgroup_share": {"old, ill": 0.25, "b": 0.5}, "r_squared": 0.3}})
    )
    assert protocol_of(form_of(given.as_dict())).planning == given.planning
