"""One id's page and `monitor show`: its values, its status, and what each measure made of each trial."""

import csv
import io
import re
import zipfile
from html import unescape

import pytest
from click.testing import CliRunner

from monitor.cli import monitor
from monitor.services.experiments import corrections, lifecycle
from tests.support import protocol
from tests.support.lab import file
from tests.support.site import Site

PAGE = "/experiments/study/data/participant"
DATA = {
    "where": "block > 0",
    "computed": {"correct": "key == 'f'"},
    "measures": {"speed": {"mean": "rt", "where": "correct", "trim_sd": 1}, "x": "speed[block == 1]"},
}
TRIALS = """id,block,key,rt
a/<b>,0,f,999
a/<b>,2,f,450
a/<b>,1,f,500
a/<b>,1,j,400
a/<b>,1,f,
a/<b>,1,f,520
a/<b>,1,f,900
b,2,f,600
"""
A = "a/<b>"


def table(html, label):
    """Give the cells of the table with this label, without its heading."""
    body = html.split(f'aria-label="Table of {label}"')[1].split("<tbody>")[1].split("</tbody>")[0]
    rows = [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL) for row in body.split("</tr>")[:-1]]
    return [[unescape(re.sub("<.*?>", " ", cell)).strip() for cell in row] for row in rows]


def run(lab, *words):
    done = CliRunner().invoke(monitor, words, env={"MONITOR_DATABASE_URL": lab.url})
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture
def owner(quick_lab):
    quick_lab.create(protocol(DATA)).send(TRIALS)
    return Site(quick_lab).operator()


def page_of(visitor, id_=A, **query):
    reply = visitor.get(PAGE, query_string={"id": id_, **query})
    assert reply.status_code == 200
    return reply.text


def test_each_id_links_to_what_each_measure_made_of_its_trials(owner):
    data = owner.get("/experiments/study/data").text
    assert table(data, "observations") == [[A, "490", "510", "analysed"], ["b", "600", "", "awaiting a value for x"]]
    html = owner.get(unescape(re.search(rf'href="({PAGE}[^"]+)"', data)[1])).text
    assert "a/<b>" not in html
    assert table(html, "measures") == [
        ["speed[block == 1]", "510", "2", "1", "1", "1"],
        ["speed", "490", "3", "1", "1", "1"],
    ]
    assert table(html, "trials") == [
        ["From export.csv"],
        ["1", "450", "f", "2", "1", "", "used"],
        ["2", "500", "f", "1", "1", "used", "used"],
        ["3", "400", "j", "1", "0", "fails its where", "fails its where"],
        ["4", "", "f", "1", "1", "no value", "no value"],
        ["5", "520", "f", "1", "1", "used", "used"],
        ["6", "900", "f", "1", "1", "trimmed", "trimmed"],
    ]


def test_a_trial_keeps_its_number_when_an_amendment_leaves_out_an_earlier_one(owner, quick_lab):
    quick_lab.do(lifecycle.amend, protocol(DATA | {"where": "block > 0 and block < 2"}), "Block 2 was a pilot")
    fields = {"id": A, "column": "rt", "value": "540", "reason": "Misread"}
    assert owner.submit("/experiments/study/corrections", trial="5", **fields).status_code == 200
    html = page_of(owner)
    trials = table(html, "trials")
    assert trials[1] == ["1", "450", "f", "2", "", "left out by the amended where (block < 2)"]
    assert trials[5] == ["5", "540", "f", "1", "1", "used", "used"]
    assert "In trial 5, rt is set to 540, where the file has 520." in html
    assert quick_lab.values()[A]["x"] == 520
    event = owner.get(re.search(r'href="([^"]+/audit/\d+)"', html)[1]).text
    assert "<td>rt in trial 5</td><td>520</td><td>540</td>" in event

    quick_lab.work()
    bundle = zipfile.ZipFile(io.BytesIO(owner.get("/experiments/study/export").data))
    exported = list(csv.DictReader(bundle.read("data/trials.csv").decode("utf-8-sig").splitlines()))
    assert [(row["rt"], row["correct"]) for row in exported] == [
        ("500.0", "1.0"),
        ("400.0", "0.0"),
        ("", "1.0"),
        ("540.0", "1.0"),
        ("900.0", "1.0"),
    ]
    assert f"{A},520.0,520.0,analysed" in bundle.read("data/observations.csv").decode()


@pytest.mark.parametrize("trial", ["", "x", "0", "7"])
def test_a_correction_of_no_trial_changes_nothing(owner, quick_lab, trial):
    fields = {"id": A, "column": "rt", "value": "1", "reason": "Misread"}
    reply = owner.submit("/experiments/study/corrections", trial=trial, **fields)
    assert 400 <= reply.status_code < 500
    assert "number" in reply.text
    assert not quick_lab.events("correction")


def test_the_command_line_and_the_api_correct_a_trial(owner, quick_lab):
    run(quick_lab, "correct", "study", A, "key=f", "--trial", "3", "--reason", "Wrong key map")
    body = {"id": A, "values": {"rt": None}, "trial": 6, "reason": "Sneezed"}
    reply = Site(quick_lab).program("owner").open("POST", "/api/v1/experiments/study/corrections", json=body)
    assert reply.status_code == 200
    quick_lab.do(corrections.set_excluded, A, True, "Fire alarm")
    lines = [" ".join(line.split()) for line in run(quick_lab, "show", "study", A, "--trials").splitlines()]
    assert lines[:7] == [
        f"Id {A}",
        "main: excluded by hand.",
        "speed = 490",
        "x = 510",
        "It is excluded by hand.",
        "In trial 3, key is set to f, where the file has j.",
        "In trial 6, rt is set to a blank, where the file has 900.",
    ]
    assert lines[8].endswith("Reason: Sneezed")
    assert "3 export.csv 400 f 1 1 trimmed trimmed" in lines


def test_thousands_of_trials_come_a_page_at_a_time(quick_lab):
    quick_lab.create(protocol({"sessions": True, "measures": {"x": {"mean": "rt"}}}))
    quick_lab.send([file("id,rt\n" + "".join(f"a,{day}{i}\n" for i in range(2500)), f"{day}.csv") for day in (1, 2)])
    owner = Site(quick_lab).operator()
    html = page_of(owner, "a", trial=2500)
    assert len(html) < 40_000
    trials = table(html, "trials")
    assert trials[:4] == [["From 1.csv"], ["2500", "12499", "used"], ["From 2.csv"], ["2501", "20", "used"]]
    assert trials[-1][0] == "2599"
    assert table(page_of(owner, "a", trial=10**12), "trials")[-1][0] == "5000"


def test_the_data_tab_says_what_each_incomplete_id_lacks(quick_lab):
    data = {"min_rows": 2, "measures": {"x": {"mean": "rt"}}}
    quick_lab.create(protocol(data)).send("id,rt,age\nwhole,1,20\nwhole,2,20\nshort,1,20\nblank,,20\nblank,,20\n")
    quick_lab.send("id,rt\nbad,fast\nbad,2\nwhole,7\nwhole,8\nnew,1\nnew,2\n", unattended=True)
    owner = Site(quick_lab).operator()

    def incomplete():
        rows = table(owner.get("/experiments/study/data?only=incomplete").text, "observations")
        return {row[0]: " ".join(row[-1].split()) for row in rows}

    found = incomplete()
    assert found["short"] == "awaiting more rows, since it has fewer than min_rows"
    assert "new" not in found
    assert found["blank"] == "awaiting a value for x"
    assert found["whole"].startswith("analysed Held for review. Its rows in export.csv were not taken")
    assert "in column 'rt'" in found["bad"]
    assert "Held for review" in page_of(owner, "bad")

    quick_lab.do(lifecycle.amend, protocol(data | {"where": "id != 'z'"}), "A pilot")
    assert incomplete()["bad"] == found["bad"]
    quick_lab.do(lifecycle.amend, protocol(data | {"include": "age > 18"}), "Adults only")
    assert incomplete()["whole"].startswith("awaiting its files, which must be sent again, with age")
    assert "must be sent again" in page_of(owner, "whole")


def test_an_id_that_is_not_stored_has_no_page(owner):
    assert [owner.get(PAGE, query_string={"id": id_}).status_code for id_ in ("", "nobody")] == [404, 404]
