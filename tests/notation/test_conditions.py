"""A table of conditions is short for a formula, and one condition can be known to imply another."""

import random
from dataclasses import replace

import pytest

from monitor.notation.conditions import as_formula, clauses
from monitor.notation.fields import as_list
from monitor.notation.formulas.evaluation import judge
from monitor.notation.formulas.implication import exclude_each_other, implies
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.values import Values
from monitor.notation.values import id_value_of, value_of
from tests.notation.support import Rows

WRITTEN = [0, 1, 2, 7, 2.5, True, "2", "007", "Left", "it's", ""]
CELLS = ["0", "1", "2", "2.5", "3", "7", "007", "TRUE", "left", "it's", "other", ""]


class NotANumber(Exception):
    pass


def holds(condition, cell, read):
    """The meaning that docs/protocol.md gives a table. A blank is "", which lies within no bounds."""
    if not isinstance(condition, dict):
        return cell in [read(value) for value in as_list(condition)]
    if cell == "" and "blank" in condition:
        return True
    if "is" in condition and not holds(condition["is"], cell, read):
        return False
    if "not" in condition and holds(condition["not"], cell, read):
        return False
    if not condition.keys() & {"min", "max"}:
        return True
    if isinstance(cell, str) and cell:
        raise NotANumber
    return cell != "" and condition.get("min", cell) <= cell <= condition.get("max", cell)


def waits_on_blank(condition):
    if not isinstance(condition, dict):
        return "" not in as_list(condition)
    return "blank" not in condition and "" not in as_list(condition.get("is", []))


def expected_state(condition, cell, read, blank_waits):
    if blank_waits and cell == "" and waits_on_blank(condition):
        return "blank"
    try:
        return "true" if holds(condition, cell, read) else "false"
    except NotANumber:
        return "fault"


def random_condition(rng, *, nested=False):
    values = rng.sample(WRITTEN, rng.choice([1, 1, 2, 3]))
    parts = {"is": values, "min": rng.choice([0, 1, 2]), "max": rng.choice([2, 2.5, 7])}
    if not nested:
        parts |= {"not": random_condition(rng, nested=True), "blank": "keep"}
    chosen = {key: part for key, part in parts.items() if rng.random() < 0.35}
    return chosen if chosen.keys() - {"blank"} else values


def rows_of(read):
    return Rows({"x": replace(Values.of([read(cell) for cell in CELLS]), padded=read is id_value_of)})


@pytest.mark.parametrize("read", [value_of, id_value_of])
@pytest.mark.parametrize("blank_waits", [False, True])
def test_a_table_means_what_the_manual_says(read, blank_waits):
    rng = random.Random(15)
    for _ in range(300):
        condition = random_condition(rng)
        (clause,) = clauses({"X": condition}, blank_waits=blank_waits, padded=["x"] if read is id_value_of else [])
        found = judge(clause.formula, rows_of(read))
        masks = {"true": found.is_true, "false": found.is_false, "fault": found.has_fault, "blank": found.is_blank}
        if not blank_waits:
            masks["false"] |= found.is_blank
        for i, cell in enumerate(CELLS):
            assert masks[expected_state(condition, read(cell), read, blank_waits)][i], (condition, cell)
        assert parse(str(clause.formula)) == clause.formula


def test_clauses_have_titles():
    assert [clause.title for clause in clauses({"b": 1, "Age": 2, "age": 3})] == ["Age", "age", "b"]
    assert [clause.title for clause in clauses("b>1 and (c or d) and(e and f)")] == ["b > 1", "c or d", "e", "f"]
    assert clauses({}) == []


@pytest.mark.parametrize("read", [value_of, id_value_of])
def test_no_row_belies_an_implication(read):
    rng = random.Random(15)
    padded = ["x"] if read is id_value_of else []
    formulas = [as_formula({"x": random_condition(rng)}, blank_waits=i % 2, padded=padded) for i in range(50)]
    formulas += map(
        parse, ["x > 2", "2 > x", "not x > 2", "x != 7", "x == '007'", "x != ''", "x", "not x", "x < 2 or x > 3"]
    )
    passing = {formula: judge(formula, rows_of(read)).is_true for formula in formulas}
    implied = [(new, old) for new in formulas for old in formulas if implies(new, old)]
    assert len(implied) > 5 * len(formulas)
    for new, old in implied:
        assert not (passing[new] & ~passing[old]).any(), f"{new} does not imply {old}"


@pytest.mark.parametrize(
    ("stricter", "looser"),
    [
        ("rt > 200", "150 <= rt"),
        ("rt > 200", "rt >= 200"),
        ("block == 2", "block in [1, 2]"),
        ("block in [2, 3]", "block > 1"),
        ("trial % 120 not in [1, 2, 3]", "trial % 120 not in [1, 2]"),
        ("a and b", "a"),
        ("a", "a or b"),
        ({"x": {"min": 2, "max": 3}}, {"x": {"min": 1}}),
        ({"x": {"not": [1, 2]}}, {"x": {"not": 1}}),
        ({"x": {"not": {"min": 1, "max": 5}}}, {"x": {"not": {"min": 2, "max": 4}}}),
        ({"x": "Main"}, {"x": {"is": ["main", "extra"], "blank": "keep"}}),
        ({"x": 1}, "x == 1 or y"),
        ({"x": 1}, {}),
    ],
)
def test_a_stricter_condition_implies_a_looser_one_and_not_the_reverse(stricter, looser):
    assert implies(as_formula(stricter), as_formula(looser))
    assert not implies(as_formula(looser), as_formula(stricter))


def test_conditions_that_nobody_meets_together():
    assert exclude_each_other(parse("age < 40"), parse("age >= 40 and site == 1"))
    assert exclude_each_other(parse("sex == 'f'"), parse("sex in ['m', 'x']"))
    assert exclude_each_other(parse("repeat"), parse("not repeat"))
    assert not exclude_each_other(parse("age <= 40"), parse("age >= 40"))
