"""Any text either parses or gets a message that points at the place."""

import random

import pytest

from monitor.notation.formulas.evaluation import evaluate
from monitor.notation.formulas.parsing import MOST_CHARACTERS, MOST_LEVELS, FormulaError, parse
from monitor.notation.formulas.tree import Name, Subset, both
from monitor.notation.formulas.uses import (
    Expectations,
    expectations,
    implies,
    names_in,
    steps_through_rows,
    subsets_in,
)
from monitor.wording.formulas import condition_in_words, value_in_words
from tests.notation.support import Rows, random_formula

PIECES = [
    *"()[],'\"`.+-*/%<>=!&|^@ \n\\#{}e0159é“٣\x00",
    "**",
    " and ",
    " not ",
    " in ",
    " if ",
    " else ",
    "lag",
    "a[b]",
]


def mutated(rng, text):
    for _ in range(rng.randint(0, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.randint(0, 2) :]
    return text


def outcome_of(text):
    try:
        return parse(text)
    except FormulaError as error:
        return error


def test_fuzzed_text_is_refused_or_has_a_tidy_form_that_parses_alike():
    rng = random.Random(15)
    texts = [mutated(rng, random_formula(rng, 3)) for _ in range(4000)]
    texts += ["".join(rng.choices(PIECES, k=rng.randint(0, 8))) for _ in range(4000)]
    parsed = 0
    for text in texts:
        outcome = outcome_of(text)
        if isinstance(outcome, FormulaError):
            assert 0 <= outcome.at <= len(text)
        else:
            parsed += 1
            assert parse(str(outcome)) == outcome, text
            assert str(parse(str(outcome))) == str(outcome), text
            assert value_in_words(outcome)
            assert condition_in_words(outcome)
    assert 1000 < parsed < 4000


@pytest.mark.parametrize(
    ("pointed", "mend"),
    [
        ("correct ▶= 1", "write =="),
        ("a ▶&& b", "the word and"),
        ("a ▶| b", "the word or"),
        ("▶!correct", "the word not"),
        ("x ▶^ 2", "write **"),
        ("block ▶%in% c(1, 2)", "block in [1, 2]"),
        ("block in ▶(1, 2)", "square brackets"),
        ("▶sqr(x)", "Did you mean 'sqrt'?"),
        ("▶ifelse(a, 1, 0)", "a if condition else b"),
        ("rt - ▶mean(rt)", "a measure of its own"),
        ("▶log(x, 10)", "too many arguments"),
        ("▶max(rt)", "too few arguments"),
        ("▶'key press' - 48", "is text, and is used as a number"),
        ("day > ▶'2027-01-01'", "days(from, to)"),
        ("1 + (▶'a' if b else 2)", "used as a number"),
        ("rt > 0▶,2", "decimal point"),
        ("max(rt, 0▶,2)", "decimal point"),
        ("side == ▶“left”", "straight quotes"),
        ("key ▶press == 1", "`key press`"),
        ("▶@file", "backticks"),
        ("side == ▶'left", "never closed"),
        ("(a + b▶", "closing )"),
        ("a +▶", "should come here"),
        ("▶", "should come here"),
        ("a if b▶", "else"),
        ("block == 1 or ▶2", "no condition"),
        ("a == b ▶== c", "each comparison in full"),
        ("rt != ▶NA", "is_blank"),
        ("id == ▶007", "in quotes"),
        ("lag(x, ▶-1)", "1 or more"),
        ("▶between(rt, 200, 3000)", "200 <= rt <= 3000"),
        ("(a - b)▶[c]", "name of a measure"),
        ("▶1e999", "at most"),
        ("()▶.__class__", "no meaning"),
        ("▶__import__('os')", "no function"),
    ],
)
def test_a_slip_is_pointed_at_with_its_mend(pointed, mend):
    with pytest.raises(FormulaError) as refusal:
        parse(pointed.replace("▶", ""))
    assert str(refusal.value).endswith(f": {pointed}")
    assert mend in refusal.value.complaint


@pytest.mark.parametrize("wrapping", ["({})", "abs({})", "not {}", "-{}", "2 ** {}", "a if a else {}", "lag({})"])
def test_nesting_works_up_to_its_limit_and_is_refused_beyond(wrapping):
    def nested(levels):
        before, after = wrapping.split("{}")
        return before * levels + "a" + after * levels

    formula = parse(nested(MOST_LEVELS))
    assert len(evaluate(formula, Rows({"a": [1.0]}))) == 1
    assert value_in_words(formula)
    assert implies(formula, formula)
    for levels in (MOST_LEVELS + 1, 700):
        with pytest.raises(FormulaError, match="at most 50 levels"):
            parse(nested(levels))


def test_length_is_limited():
    with pytest.raises(FormulaError, match="at most 10,000 characters") as refusal:
        parse("a + " * MOST_CHARACTERS + "a")
    assert len(str(refusal.value)) < 250


def test_layout_is_no_part_of_a_formula():
    assert parse('((A+1.0)+b)>2 AND\n(`c`=="x" and d)') == parse("a + 1 + b > 2 and c == 'x' and d")
    assert parse("a - (b - c)") != parse("a - b - c")
    assert parse("a[x][y]") == Subset(Name.spelt("a"), both(parse("x"), parse("y")))
    assert str(parse("`Key  press`+key_resp.rt+`if`+`a``b`")) == "`Key  press` + key_resp.rt + `if` + `a``b`"


def test_the_names_in_a_subsets_condition_are_of_rows_and_are_kept_apart():
    formula = parse("Speed[lag(ok) == 1] - base")
    assert [(name.name, name.spelling) for name in names_in(formula)] == [("speed", "Speed"), ("base", "base")]
    assert [str(subset.condition) for subset in subsets_in(formula)] == ["lag(ok) == 1"]
    assert steps_through_rows(formula)
    assert expectations(formula, as_condition=False) == Expectations(numeric={"base"})


def test_what_a_formula_expects_of_its_columns():
    formula = parse("ok and lag(cue) in ['None', 2, ''] and true != seen and log(rt) > least and a == b")
    assert expectations(formula, as_condition=True) == Expectations(
        labels={"cue": {"none", 2.0}, "seen": {True}}, numeric={"rt", "least"}, truths={"ok", "seen"}
    )
    assert expectations(parse("ok"), as_condition=True).truths == {"ok"}
    assert expectations(parse("ok"), as_condition=False).truths == set()
