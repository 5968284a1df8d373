"""Formulas give on whole columns what a plain evaluator gives row by row, and what the manual says."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.formulas.evaluation import evaluate, judge
from monitor.notation.formulas.parsing import FormulaError, parse
from monitor.notation.formulas.values import Values
from tests.notation.row_by_row import FAULT, evaluate_each_row
from tests.notation.support import Rows, random_formula, result_of, values_of

CELLS = {
    "a": [0.0, 1.0, 1.0, 2.0, -1.0, 0.3, 0.7, 2.5, None],
    "b": [0.0, 1.0, 3.0, 0.1, 0.25, -0.5, 120.0, None],
    "mixed": [0.0, 1.0, 2.0, "left", "ft", "41%", "[0.62, 1.4]", None],
    "a label": ["left", "right", "it's", "near left", None],
    "day": ["2027-02-27", "2027-03-01", "2028-03-01", "soon", None],
}


def as_listed(cell):
    if isinstance(cell, float):
        return pytest.approx(cell, rel=1e-9, abs=1e-12)
    return None if cell is FAULT else cell


def test_random_formulas_agree_with_a_plain_evaluator():
    rng = random.Random(15)
    kinds = Counter()
    while kinds["formulas"] < 1500:
        try:
            formula = parse(random_formula(rng, rng.randint(1, 4)))
        except FormulaError:
            continue
        lengths = rng.choice([[], [1], [1, 5, 2], [6, 6]])
        sessions = [[{name: rng.choice(cells) for name, cells in CELLS.items()} for _ in range(n)] for n in lengths]
        columns = {name: [row[name] for session in sessions for row in session] for name in CELLS}
        found = evaluate(formula, Rows(columns, lengths or [0]))
        expected = evaluate_each_row(formula, sessions)

        assert found.has_fault.tolist() == [cell is FAULT for cell in expected], str(formula)
        assert found.to_list() == list(map(as_listed, expected)), str(formula)
        kinds.update(["formulas", *(type(cell).__name__ for cell in expected)])
    assert min(kinds[kind] for kind in ("float", "str", "NoneType", "object")) > 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("10 - 4 - 3", 3),
        ("-2 ** 2", -4),
        ("2 ** 3 ** 2", 512),
        ("2 ** -1", 0.5),
        ("-7 % 3", 2),
        ("true + true", 2),
        ("not 1 == 2", 1),
        ("true or true and false", 1),
        ("1 if false else 2 if false else 3", 3),
        ("0.2 < 0.1 < 3", 0),
        ("'Left  Hand' == ' left hand'", 1),
        ("'6' == 6.0 and 'TRUE' == 1", 1),
        ("round(0.5) + round(1.5) + round(2.5)", 4),
        ("round(1234, -2)", 1200),
        ("qnorm(0.975)", 1.959963984540054),
        ("days('2027-02-27', '2027-03-01 12:00')", 2.5),
        ("days('2027-03-01T12:00+01:00', '2027-03-01T11:00Z')", 0),
    ],
)
def test_worked_examples(text, expected):
    assert result_of(text) == [pytest.approx(expected, rel=1e-14)]


@pytest.mark.parametrize(
    "text",
    [
        "0.1 * 7 <= 0.7",
        "0.7 + 0.1 >= 0.8",
        "not 0.1 + 0.2 > 0.3",
        "0.1 + 0.2 - 0.3 == 0",
        "floor((0.7 + 0.1) * 10) == 8",
        "round(1.015, 2) == 1.02",
        "0.3 % 0.1 == 0",
        "asin(sqrt((0.1 + 0.2) / 0.3)) > 1.57",
        "9007199254740990 != 9007199254740991",
        "1700000000.001 < 1700000000.002",
        "1e-20 > 0",
    ],
)
def test_rounding_error_decides_nothing_but_real_differences_do(text):
    assert result_of(text) == [1]


def test_and_or_and_not_have_three_values():
    columns = {"a": [1.0, 0.0, None], "b": [None, None, None]}
    assert result_of("a and b", **columns) == [None, 0, None]
    assert result_of("a or b", **columns) == [1, None, None]
    assert result_of("not a", **columns) == [0, 1, None]
    assert result_of("a ** 0", **columns) == [1, 1, None]


def test_only_empty_quotes_match_a_blank():
    cells = [1.0, "x", None]
    assert result_of("a == ''", a=cells) == [0, 0, 1]
    assert result_of("a not in ['', 'x']", a=cells) == [1, 0, 0]
    assert result_of("a != 'x'", a=cells) == [1, 0, None]


def test_a_fault_spoils_only_its_own_cell_and_only_if_it_matters():
    columns = {"rt": [0.5, "Timeout", "Timeout"], "ok": [1.0, 1.0, 0.0]}
    found = values_of("ok and rt > 0.2", **columns)
    assert found.to_list() == [1, None, 0]
    assert [found.fault_at(i) for i in range(3)] == [None, Fault("rt", "Timeout", *NOT_A_NUMBER), None]
    assert values_of("1 + (ok if ok == 0 else rt)", **columns).fault_at(1).column == "rt"
    assert judge(parse("rt"), Rows(columns)).has_fault.tolist() == [False, True, True]


def test_an_impossible_result_names_its_operation():
    fault = values_of("2 * qnorm(p)", p=[1.0]).fault_at(0)
    assert (fault.column, fault.value) == ("", "qnorm(p)")
    assert "qnorm was given 0, 1" in fault.complaint
    assert values_of("qnorm(0.1 * 3 / 0.3)").has_fault.all()


def test_lag_fills_in_only_beyond_the_ends_of_a_session():
    rows = Rows({"a": [1.0, None, 3.0, 4.0, 5.0]}, [3, 2])
    assert evaluate(parse("lag(a, 1, 9)"), rows).to_list() == [9, 1, None, 9, 4]
    assert evaluate(parse("lead(a)"), rows).to_list() == [None, 3, None, 5, None]
    assert evaluate(parse("row()"), rows).to_list() == [1, 2, 3, 1, 2]


def test_a_part_of_a_text_keeps_its_spelling():
    paths = ["sub-007_run-1.tsv", "SUB-Ab/beh/sub-Ab_run-2.tsv", "notes.txt"]
    assert values_of("between(a, 'sub-', '_')", a=paths).spellings() == ["007", "Ab", ""]
    assert result_of("between(a, 'run-', '.') + 1", a=paths) == [2, 3, None]
    assert result_of("between(a, '', '.')", a=["p1.a.csv"]) == ["p1"]
    assert result_of("between(a, '.', '')", a=["p1.a.csv"]) == ["csv"]
    assert values_of("a + 0", a=[1234567890123456.0]).spellings() == ["1234567890123456"]


def test_among_ids_007_is_not_7():
    ids = replace(Values.of(["007", 7.0]), padded=True)
    assert result_of("id == '007'", id=ids) == [1, 0]
    assert result_of("lag(id) in [7]", id=ids) == [None, 0]
    assert result_of("x == '007'", x=[7.0]) == [1]


def test_the_first_number_in_a_text():
    cells = ["41%", "6 / 10", "[0.62, 1.4]", "[1,2]", "sub-01", "−3 dB", "p = .05", 2.5, None]
    assert result_of("number(a)", a=cells) == [41, 6, 0.62, 1, 1, -3, 0.05, 2.5, None]
    assert values_of("number(a)", a=["3,5 kg", "$1,000", "twenty"]).has_fault.all()


def test_a_sum_of_a_thousand_items_is_no_deep_tree():
    formula = parse(" + ".join(f"q{i}" for i in range(1000)))
    assert parse(str(formula)) == formula
    assert evaluate(formula, Rows({f"q{i}": Values(np.array([float(i)])) for i in range(1000)})).to_list() == [499_500]
