import html
import io
import json
import re
from pathlib import Path

import plotly.graph_objects as go
import pytest

from monitor.protocol import read_protocol
from monitor.services.experiments import channels, corrections, lifecycle
from monitor.services.people import tokens
from monitor.web.form.form_filling import form_of
from monitor.web.form.protocol_form import protocol_of
from tests.designs.test_statistics import CASES, DATA
from tests.support import TWO_GROUPS, free_port, protocol, rows
from tests.support.lab import file
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

TABS = [
    "",
    "?show=bf01",
    "/forecast",
    "/data",
    "/data?only=excluded",
    "/protocol",
    "/protocol/edit",
    "/manage",
    "/audit",
    "/audit/1",
    "/report",
]
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/protocol.toml"))
EVERYTHING = {
    "title": "All of it",
    "blind": ["owner"],
    "credible_level": 0.9,
    "data": {
        "id": ["site, ward", "id"],
        "missing": [-9, "-9", "no, thanks"],
        "recode": {"q*": {"Strongly agree": 7, "?": ""}},
        "where": {
            "a": [1, "x"],
            "b": {"not": ""},
            "c": {"min": 1, "max": 2.5, "blank": "keep"},
            "d": {"not": {"min": 3}},
            "e": True,
            "f": "007",
        },
        "range": {"q*": [1, 7]},
        "day_first": False,
        "measures": {
            "x": {"sum": ["q1", "q2"], "reverse": ["q2"]},
            "one": {"mean": ["q1"]},
            "y": {"median": "rt", "log": True, "where": {"ok": 1}},
        },
    },
    "hypotheses": [
        TWO_GROUPS | {"levels": [1, "1b"], "null_interval": [-0.1, 0.1], "factors": ["f"]},
        {"name": "second", "test": "paired", "outcome": ["x", "y"], "decides": False, "prior_odds": 0.25},
    ],
    "stopping": {"upper": "very strong", "lower": False, "every": [60]},
    "planning": {"smallest_effect": 0.3},
}


def figures_in(page):
    return [json.loads(found) for found in re.findall(r'<script type="application/json">(.*?)</script>', page)]


@pytest.mark.parametrize(
    "name", ["paired normal", "covariate and factor", "interaction", "correlation", "proportion", "two-proportions"]
)
def test_every_tab_renders_valid_figures_before_during_and_after(quick_lab, name):
    planning = {"planning": {"sd": 2, "base_rate": 0.5, "smallest_effect": 0.6}}
    operator = Site(quick_lab.create(protocol(None, {"min_n": 16, "max_n": 32}, planning, **CASES[name][0]))).operator()
    for n in (0, 1, 12, 48):
        if n:
            quick_lab.send({key: values[:n] for key, values in DATA.items()})
        quick_lab.work()
        for tab in TABS:
            reply = operator.get(f"/experiments/study{tab}")
            assert reply.status_code == 200, (n, tab)
            for figure in figures_in(reply.text) if n == 48 and tab != "/report" else []:
                assert go.Figure(figure["data"], figure["layout"]).data
                assert len(figure["table"]) > 1
    assert len(figures_in(reply.text)) == 4


def test_the_report_holds_the_methods_results_changes_and_fingerprints(quick_lab):
    operator = Site(quick_lab.create(protocol(top={"planning": {"smallest_effect": 0.3}}))).operator()
    before = operator.get("/experiments/study/report").text
    assert re.search(
        r"will be examined after each batch from <i>n</i> = 20.*% stopped with evidence for an effect.*"
        r"% stopped with evidence for no effect",
        before,
    )
    quick_lab.send(rows(0, 25))
    quick_lab.send(rows(25, 45, -1.25))
    quick_lab.do(corrections.set_excluded, "p-30", True, "Fire alarm")
    quick_lab.do(lifecycle.amend, protocol(stopping={"upper": 5}), "A reviewer asked")
    fingerprint = quick_lab.status()["fingerprint"]
    page = html.unescape(operator.get("/experiments/study/report").text.split("</main>")[0])
    for words in (
        "stopped at <i>n</i> = 25, under the protocol as it then was, with BF₁₀ = 7,386",
        "including 19 that arrived after the stop",
        "disagree with the decision",
        "1 was excluded (1 by hand)",
        "Fire alarm",
        "+upper = 5",
        fingerprint,
        "Bayes Monitor 0.",
    ):
        assert words in page
    assert not re.search(r'(src|href)="', page)


def test_users_text_stays_text_on_every_page_and_in_every_figure(quick_lab):
    bad = '<a href="x">\'</script>{{7*7}}'
    given = protocol(
        {"id": bad + "id"},
        None,
        {"title": bad, "description": bad},
        **TWO_GROUPS | {"name": bad, "outcome": bad, "levels": [bad, "b"]},
    )
    operator = Site(quick_lab.create(given)).operator()
    data = [
        {bad + "id": f"{bad}{i}", bad: row["x"], "arm": [bad, "b"][i % 2], bad + "extra": 1}
        for i, row in enumerate(rows(0, 9))
    ]
    quick_lab.send(file(json.dumps(data), bad))
    quick_lab.do(corrections.set_excluded, f"{bad}1", True, bad)
    quick_lab.do(tokens.create, "owner", bad)
    quick_lab.work()
    for path in (
        "/",
        "/combine",
        f"/calculator?summary=t&t={bad}&prior={bad}",
        *(f"/experiments/study{tab}" for tab in (*TABS, "/audit/2", "/audit/3")),
    ):
        page = operator.get(path).text.split("</main>")[0]
        assert '<a href="x">' not in page, path
        assert not any("<a href" in json.dumps([figure["data"], figure["layout"]]) for figure in figures_in(page)), path
    assert bad in html.unescape(page)


@pytest.mark.parametrize(
    "given",
    [
        EVERYTHING,
        *EXAMPLES,
        *(protocol(**hypothesis) for name, (hypothesis, _) in CASES.items() if name != "interaction"),
    ],
)
def test_the_form_and_the_file_are_two_views_of_one_protocol(given):
    original = read_protocol(given)
    assert protocol_of(form_of(original.as_dict())).as_dict() == original.as_dict()


def test_errors_appear_at_their_field_and_nothing_typed_is_lost(quick_lab):
    typed = {
        "name": "new",
        "title": "Kept",
        "data.id": "id",
        "hypotheses.3.test": "one-sample",
        "hypotheses.3.outcome": "x",
        "hypotheses.3.scale": "raw",
        "hypotheses.3.prior": "normal(0; 1)",
        "stopping.max_n": "many",
    }
    operator = Site(quick_lab).operator()
    reply = operator.submit("/new", action="save", **typed)
    assert reply.status_code == 422
    assert set(re.findall(r'id="fault-([^"]+)"', reply.text)) == {"hypotheses.3.prior", "stopping.max_n"}
    assert all(f'value="{text}"' in reply.text for text in typed.values())
    typed |= {"stopping.max_n": "80", "hypotheses.3.largest": "10"}
    assert 'value="half-normal(5)"' in operator.submit("/new", action="elicit:hypotheses.3", **typed).text
    del typed["hypotheses.3.largest"]
    toml = operator.submit("/new", action="download", **typed | {"hypotheses.3.prior": "normal(0, 1)"}).data
    assert 'value="normal(0, 1)"' in operator.submit("/new", action="load", toml=(io.BytesIO(toml), "p.toml")).text


def test_the_overview_puts_first_what_needs_attention(quick_lab):
    quick_lab.create(name="stale").sql("UPDATE experiment SET last_data_at = '2020-01-01 00:00:00'")
    quick_lab.create(name="stopped").send(rows(0, 25))
    with pytest.raises(ValueError, match="refused"):
        quick_lab.create(name="refused").send("id,x\na,tall\n")
    quick_lab.create(name="failing").do(channels.add, "webhook", f"http://127.0.0.1:{free_port()}/")
    quick_lab.send(rows(0, 25))
    quick_lab.do(lifecycle.close, "Done")
    quick_lab.create(name="fine").work()
    cards = Site(quick_lab).operator().get("/").text.split("<article")[1:]
    needs = {re.search(r'experiments/(\w+)"', card)[1]: re.findall(r'tag bad">(\w+ \w+|\w+)', card) for card in cards}
    assert needs == {
        "stale": ["No data"],
        "stopped": ["Stopped"],
        "refused": ["A batch"],
        "failing": ["An alert"],
        "fine": [],
    }
    assert list(needs)[-1] == "fine"
