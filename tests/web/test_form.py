"""Whatever is typed into the protocol form has one meaning, or is refused beside its field."""

import html
import json
import re
import tomllib

import pytest

from tests.support.forms import faults_in, fields_in
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("rough_error_rates")

START = {"name": "new", "data.id": "id", "hypotheses.0.test": "one-sample", "hypotheses.0.outcome": "x"}
CAREFUL = "Yes, I read carefully"
SAMPLE = {
    "sample": json.dumps(
        {
            "columns": ["id", "x", "Age, years", "Item 1", "Item 2", "check", "ticked"],
            "levels": {"check": ["No", "Yes", CAREFUL, "No; not really"], "ticked": ["red", "blue", "red,blue"]},
        }
    )
}
RULE = "data.include.0.value"


def rule(operator, value, column="check", **more):
    row = {"column": column, "operator": operator, "value": value} | more
    return {f"data.include.0.{key}": text for key, text in row.items()}


def rows(name, keys, *texts):
    return {f"{name}.{i}.{key}": text for i, row in enumerate(texts) for key, text in zip(keys, row, strict=True)}


def hypothesis(test, **texts):
    return {f"hypotheses.0.{key}": text for key, text in ({"test": test} | texts).items()}


def weights(group, *texts):
    return hypothesis("contrast", group=group) | rows("hypotheses.0.weights", ("cell", "weight"), *texts)


def recodings(*texts):
    return rows("data.recode", ("column", "old", "new"), *texts)


def ranges(*texts):
    return rows("data.range", ("column", "low", "high"), *texts)


@pytest.fixture
def press(quick_lab):
    operator = Site(quick_lab).operator()
    return lambda action, typed: operator.submit("/new", action=action, **START | typed)


@pytest.mark.parametrize(
    ("typed", "key", "expected"),
    [
        (SAMPLE | rule("is", CAREFUL), "data.include.check", CAREFUL),
        (SAMPLE | rule("not", CAREFUL, "CHECK"), "data.include.CHECK", {"not": CAREFUL}),
        (
            SAMPLE | rule("is", f"Yes, {CAREFUL}, No; not really"),
            "data.include.check",
            ["Yes", CAREFUL, "No; not really"],
        ),
        (SAMPLE | {"data.missing": "-9, No; not really"}, "data.missing", [-9, "No; not really"]),
        (rule("is", f"“{CAREFUL}”, “Yes”"), "data.include.check", [CAREFUL, "Yes"]),
        (rule("between", "0.2; 2"), "data.include.check", {"min": 0.2, "max": 2}),
        (rule("min", "−1/2"), "data.include.check", {"min": -0.5}),
        ({"data.missing": "-9;-99,-999"}, "data.missing", [-9, -99, -999]),
        ({"stopping.every": "20,40; 1000"}, "stopping.every", [20, 40, 1000]),
        ({"hypotheses.0.null_interval": "-0.1,0.1; "}, "hypotheses.null_interval", [-0.1, 0.1]),
        (
            SAMPLE | hypothesis("regression", predictor="p", covariates="Item 1, Age, years, Item 2"),
            "hypotheses.covariates",
            ["Item 1", "Age, years", "Item 2"],
        ),
        (hypothesis("two-sample", group="arm,final", first="Yes, often", second="No"), "hypotheses.group", "arm,final"),
        (hypothesis("one-sample", outcome='"Age, years"'), "hypotheses.outcome", "Age, years"),
        (recodings(("x", "low", "1"), ("X", "high", "2")), "data.recode", {"x": {"low": 1, "high": 2}}),
        (
            weights("arm, age", ('a, "old, frail"', "1"), ("b,young", "-1")),
            "hypotheses.weights",
            {"a, old, frail": 1, "b, young": -1},
        ),
    ],
)
def test_text_with_one_sensible_reading_is_taken_that_way(press, typed, key, expected):
    reply = press("download", typed)
    assert not faults_in(reply.text)
    found = tomllib.loads(reply.text)
    found["hypotheses"] = found["hypotheses"][0]
    for part in key.split("."):
        found = found[part]
    assert found == expected


@pytest.mark.parametrize(
    ("typed", "field", "advice"),
    [
        (rule("is", CAREFUL), RULE, f'For one, write "{CAREFUL}". For several: "Yes", "I read carefully"'),
        (rule("not", "No; not really"), RULE, "add quotes"),
        (rule("is", "1, Strongly disagree"), RULE, "add quotes"),
        (SAMPLE | rule("is", "Yes, I read"), RULE, "add quotes"),
        (SAMPLE | rule("is", "red,blue", "ticked"), RULE, "add quotes"),
        (rule("between", "0,2, 2"), RULE, "0,2 could be one value or two"),
        (rule("between", "0, 2, 2"), RULE, "exactly two numbers"),
        (rule("max", "1, 2"), RULE, "exactly one number"),
        (rule("is", "0,5"), RULE, "like 0.5"),
        (rule("is", ""), RULE, 'For an empty cell, write ""'),
        (rule("json", '{"min": 1, "min": 2}'), RULE, "each key once"),
        (rule("json", '{"min": 1}', blank="on"), "data.include.0.blank", '"blank": "keep"'),
        (
            rows("data.include", ("column", "value"), ("age", "1"), ("Age", "2")),
            "data.include.1.column",
            "has a condition already",
        ),
        ({"data.missing": "-9,9"}, "data.missing", "like 0.5"),
        ({"data.missing": "-9 -99"}, "data.missing", "a comma and a space"),
        ({"data.missing": "Sorry, no idea"}, "data.missing", "add quotes"),
        ({"data.id": "Name, as on the card"}, "data.id", "add quotes"),
        ({"hypotheses.0.null_interval": "-1,5"}, "hypotheses.0.null_interval", "like 0.5"),
        ({"stopping.every": "1,000"}, "stopping.every", "Write a thousand as 1000"),
        ({"stopping.every": "1,500"}, "stopping.every", "Write a thousand as 1000"),
        ({"stopping.max_n": "1,000"}, "stopping.max_n", "no mark between thousands"),
        (hypothesis("proportion", success="Yes, once", failure="No"), "hypotheses.0.success", "add quotes"),
        (hypothesis("two-sample", group="dose", first="0,5", second="1"), "hypotheses.0.first", "like 0.5"),
        (recodings(("x", "half", "0,5")), "data.recode.0.new", "like 0.5"),
        (recodings(("x", "low", "1"), ("x", "Low", "2")), "data.recode.1.old", "recoded already"),
        (ranges(("x", "1", "5"), ("X", "1", "7")), "data.range.1.column", "has a range already"),
        (ranges(("x", "1", "")), "data.range.0.high", "Fill this in"),
        (weights("arm", ("a", "2"), ("b", "-1"), ("a", "1")), "hypotheses.0.weights.2.cell", "has a weight already"),
        (weights("arm, age", ("Yes, often, old", "1"), ("No, old", "-1")), "hypotheses.0.weights.0.cell", "quotes"),
        ({"planning.subgroup_share": "women=1,5"}, "planning.subgroup_share", "like 0.5"),
        ({"planning.subgroup_share": "men = 0.2, men = 0.4"}, "planning.subgroup_share", "each name once"),
        ({"data.measures.0.trim_sd": "2.5"}, "data.measures.0.name", "a name of its own"),
        ({"hypotheses.0.largest": "1"}, "hypotheses.0.largest", "Use these as the prior"),
    ],
)
def test_text_with_two_readings_or_a_part_that_would_be_lost_is_refused_beside_its_field(press, typed, field, advice):
    reply = press("save", typed)
    assert reply.status_code == 422
    assert advice in faults_in(reply.text).get(field, "")
    assert fields_in(reply.text).items() >= typed.items()


@pytest.mark.parametrize(
    ("typed", "field", "advice"),
    [
        ({"hypotheses.0.largest": "50"}, "scale", "Choose the units"),
        ({"hypotheses.0.largest": "50", "hypotheses.0.scale": "standardized"}, "scale", "50 SDs is not plausible"),
        (hypothesis("correlation", largest="50"), "largest", "between -1 and 1"),
        (hypothesis("two-proportions", largest="0.1"), "in_log_odds", "log odds ratio"),
        (hypothesis("proportion", largest="0.1"), "prior", "beta(2, 8)"),
    ],
)
def test_judgements_give_no_prior_until_their_units_are_plain(press, typed, field, advice):
    page = press("elicit:hypotheses.0", typed).text
    assert advice in faults_in(page).get(f"hypotheses.0.{field}", "")
    assert fields_in(page)["hypotheses.0.prior"] == ""


def test_judgements_in_milliseconds_give_a_one_sided_prior_in_milliseconds(press, quick_lab):
    page = press("elicit:hypotheses.0", {"hypotheses.0.largest": "50", "hypotheses.0.scale": "raw"}).text
    saved = tomllib.loads(press("download", fields_in(page)).text)["hypotheses"][0]
    assert (saved["prior"], saved["scale"], saved.get("direction")) == ("half-normal(25)", "raw", "greater")


def test_a_judged_correlation_is_put_on_the_scale_of_its_prior(press):
    page = press("elicit:hypotheses.0", hypothesis("correlation", largest="0.8")).text
    assert fields_in(page)["hypotheses.0.prior"] == "half-normal(0.5495)"  # atanh(0.8) = 1.099


def test_the_calculator_does_not_take_a_german_thousand_for_one(quick_lab):
    page = Site(quick_lab).operator().get("/calculator?summary=t&t=2.1&n1=30&n2=1.000").text
    assert re.search(r'class="fault"[^>]*>must be a whole number', html.unescape(page))
