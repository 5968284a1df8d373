"""Each recipe of the cookbook gives the output that it shows, and that is what plain Python makes of its files."""

import csv
import math
import re
import tomllib
from pathlib import Path

import pytest
from scipy.stats import ttest_1samp, ttest_ind

from monitor import analyze, calculate
from monitor.notation.values import spelt
from tests.manual.by_hand import BY_HAND
from tests.support import near
from tests.support.lab import file

COOKBOOK = (Path(__file__).parents[2] / "docs" / "cookbook.md").read_text("utf-8")
RECIPES = dict(section.split("\n", 1) for section in COOKBOOK.split("\n## ")[1:])
each_recipe = pytest.mark.parametrize("title", BY_HAND)


def protocol_of(title):
    return tomllib.loads(re.search(r"```toml\n(.*?)```", RECIPES[title], re.DOTALL)[1])


def files_of(title):
    return dict(re.findall(r"`(\S+)`\n\n```[ct]sv\n(.*?)```", RECIPES[title], re.DOTALL))


def values_by_hand(title):
    """Give each id's values and status."""
    rows = {}
    for name, text in files_of(title).items():
        for row in csv.DictReader(text.splitlines(), delimiter="\t" if name.endswith(".tsv") else ","):
            id_ = row.get("id") or row.get("Participant id") or row.get("PROLIFIC_PID") or name[4:6]
            rows.setdefault(id_, []).append(row)
    found = {id_: BY_HAND[title](own) for id_, own in rows.items()}
    for values in found.values():
        status = "awaiting" if None in values.values() else "analysed"
        values["status"] = "excluded" if values.pop("excluded", False) else status
    return found


def log_bf10_by_hand(title):
    (hypothesis,) = protocol_of(title)["hypotheses"]
    analysed = [values for values in values_by_hand(title).values() if values["status"] == "analysed"]
    levels = hypothesis.get("levels", [None])
    groups = [[one[hypothesis["outcome"]] for one in analysed if one.get("group") == level] for level in levels]
    if len(groups) == 2:
        return calculate("t", t=ttest_ind(*groups).statistic, n1=len(groups[0]), n2=len(groups[1])).log_bf10
    return calculate("t", t=ttest_1samp(groups[0], hypothesis.get("against", 0)).statistic, n1=len(analysed)).log_bf10


def output_by_hand(title):
    found = values_by_hand(title)
    names = list(next(iter(found.values())))
    table = [["id", *names]] + [[id_, *(spelt(values[name], 4) for name in names)] for id_, values in found.items()]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    lines.insert(1, "|---" * len(table[0]) + "|")
    n = sum(values["status"] == "analysed" for values in found.values())
    return "\n".join(lines) + f"\n\nWith n = {n}, BF₁₀ = {math.exp(log_bf10_by_hand(title)):.2f}.\n"


def test_every_recipe_is_worked_out_by_hand():
    assert list(RECIPES) == list(BY_HAND)


@each_recipe
def test_the_page_shows_the_right_output(title):
    assert output_by_hand(title) in RECIPES[title]


@each_recipe
def test_an_experiment_and_analyze_give_that_output(title, quick_lab, tmp_path):
    expected = values_by_hand(title)
    quick_lab.create(protocol_of(title)).send([file(text, name) for name, text in files_of(title).items()])
    with quick_lab.view() as view:
        observations = dict(view.observations()[0])
    assert observations.keys() == expected.keys()
    for id_, observation in observations.items():
        status = observation.standings[0].status
        found = observation.values | {"status": "excluded" if status.startswith("include") else status}
        assert {name: found.get(name) for name in expected[id_]} == pytest.approx(expected[id_])
    assert quick_lab.result()["log_bf10"] == near(log_bf10_by_hand(title))

    for name, text in files_of(title).items():
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    assert analyze(protocol_of(title), tmp_path / "data").hypotheses[0].log_bf10 == near(log_bf10_by_hand(title))
