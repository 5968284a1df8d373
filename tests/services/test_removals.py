"""The Method says how many trials and people each rule removed."""

import re
from html import unescape
from pathlib import Path

import pytest

from monitor.services.experiments import corrections, lifecycle
from monitor.services.reading import reports
from tests.support import protocol
from tests.support.lab import file

pytestmark = pytest.mark.usefixtures("rough_error_rates")

DATA = {
    "where": "trial > 2",
    "include": "accuracy >= 0.7",
    "measures": {"accuracy": {"mean": "correct"}, "speed": {"mean": "rt", "where": "correct", "trim_sd": 2.5}},
}
ANSWERS = {"a": "111111", "b": "001101", "c": "110011"}
TRIALS = "id,trial,correct,rt\n" + "".join(
    f"{id_},{i + 1},{correct},{500 + 7 * i}\n" for id_, answers in ANSWERS.items() for i, correct in enumerate(answers)
)


def report(lab):
    lab.work()
    return unescape(lab.do(reports.report).split("<script>")[0].split("</style>")[1])


def test_the_manual_quotes_the_paragraph(quick_lab):
    quick_lab.create(protocol(DATA, outcome="speed")).send(TRIALS)
    manual = (Path(__file__).parents[2] / "docs" / "formulas.md").read_text("utf-8")
    assert " ".join(re.findall("^> (.*)", manual, re.MULTILINE)) in report(quick_lab)


def test_a_trial_counts_once_under_the_first_rule_that_removed_it(quick_lab):
    speed = {"mean": "rt", "where": "correct and trial != 3", "trim_sd": {"above": 1}}
    data = {"measures": {"speed": speed, "x": "speed[trial > 1] - speed[trial > 2]"}}
    cells = ["1,5", "0,1", "1,1", "1,", "1,10", "1,11", "1,30"]
    quick_lab.create(protocol(data))
    quick_lab.send("id,trial,correct,rt\n" + "".join(f"a,{i},{own}\n" for i, own in enumerate(cells, 1)))
    assert (
        "Of 6 trials considered for speed, 1 failed the condition that correct was true; 1 failed the condition that"
        " trial was not 3; 1 had no value; and 1 was trimmed."
    ) in report(quick_lab)


def test_the_counts_follow_an_amendment(quick_lab):
    quick_lab.create(protocol(DATA, outcome="speed")).send(TRIALS)
    quick_lab.do(lifecycle.amend, protocol(DATA | {"where": "trial > 3 and rt < 530"}, outcome="speed"), "Stricter")
    assert (
        "Of 18 trials received, 9 failed the condition that trial was above 3; and 3 failed the condition that rt was"
        " below 530."
    ) in report(quick_lab)
    quick_lab.do(lifecycle.amend, protocol(DATA | {"where": "trial > 1"}, outcome="speed"), "Looser")
    text = report(quick_lab)
    assert "trials received" not in text
    assert "not known until the files are sent again" in text


def test_people_are_counted_under_each_rule(quick_lab):
    data = {"where": {"consent": 1}, "include": {"age": {"min": 18}}, "repeats": {"by": "run", "keep": "first"}}
    quick_lab.create(protocol(data, where="site == 1"))
    people = ["a,1,1,20,1", "a,2,1,20,1", "b,3,0,20,1", "c,4,1,17,1", "d,5,1,20,2", "e,6,1,20,1"]
    quick_lab.send("id,run,consent,age,site,x\n" + "".join(f"{cells},1\n" for cells in people))
    quick_lab.do(corrections.set_excluded, "e", True, "Fire alarm")
    text = report(quick_lab)
    assert (
        "Using only each participant's first run removed 1 run. Of 5 participants received, 1 had no row left after the"
        " condition on consent; 1 failed the condition on age; 1 fell outside the subgroup by the condition that site"
        " was 1; and 1 was excluded by hand."
    ) in text
    assert "1 by the filter on consent; 1 as outside the subgroup, by site == 1" in text


def test_rows_that_were_not_counted_are_owned_up_to(quick_lab):
    quick_lab.create(protocol(DATA | {"min_rows": 2}, outcome="speed")).send(TRIALS)
    quick_lab.send(file("id,trial,correct,rt\nquit,1,1,500\nshort,3,1,500\n", "more.csv"))
    text = report(quick_lab)
    assert "Of 19 trials received, 6 failed" in text
    assert "That does not count a participant's files in which no row met the conditions." in text
    assert "1 had no row left after the condition that trial was above 2" in text
    assert "1 had fewer than 2 rows" in text


def test_the_blind_get_no_counts(quick_lab):
    quick_lab.create(protocol(DATA, top={"blind": True}, outcome="speed")).send(TRIALS)
    text = report(quick_lab)
    assert "Only rows where trial was above 2" in text
    assert " failed " not in text
