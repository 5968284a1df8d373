"""Rows on which to evaluate formulas, and formulas drawn at random."""

import numpy as np

from monitor.notation.formulas.evaluation import evaluate
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.values import Values


class Rows:
    """A scope of plain columns, which are one session unless `lengths` says otherwise."""

    def __init__(self, columns, lengths=None):
        self.columns = columns
        self.size = len(next(iter(self.columns.values())))
        self.lengths = [self.size] if lengths is None else lengths

    def column(self, name):
        cells = self.columns[name]
        return cells if isinstance(cells, Values) else Values.of(cells)

    def steps(self):
        before = np.array([i for length in self.lengths for i in range(length)], dtype=np.int64)
        return before, np.repeat(self.lengths, self.lengths) - 1 - before


def values_of(text, **columns):
    return evaluate(parse(text), Rows(columns or {"unused": [0.0]}))


def result_of(text, **columns):
    return values_of(text, **columns).to_list()


_LEAVES = ["a", "b", "A", "a", "b", "mixed", "`a label`", "day", "0", "1", "2", "0.5", "-3", "0.1", "true", "FALSE"]
_TEXTS = ["'Left'", "' right '", "''", "'2'", '"it\'s"']
_SHAPES = [
    *(f"{{n}} {sign} {{n}}" for sign in ["+", "-", "*", "/", "%", "**", "<", "<=", ">", ">="]),
    *(f"{name}({{n}})" for name in ["abs", "sqrt", "log", "exp", "asin", "round", "floor", "logit", "qnorm", "pnorm"]),
    *["-{n}", "{n} - {n} + {n}", "{n} * {n} / {n}", "round({n}, 1)", "min({n}, {n})", "max({n}, {n}, {n})"],
    *["not {n}", "{n} and {n}", "{n} or {n}", "{n} or {n} and {n}", "{v} if {n} else {v}"] * 2,
    *["{v} == {v}", "{v} != {v}", "{v} in [{v}, {v}]", "{v} not in [{v}, {v}, {v}]", "is_blank({v})"],
    *["lag({v})", "lead({v}, 2)", "lag({v}, 2, {v})", "lead({v}, 1, {v})", "row()", "0 < {n} <= 2"],
    *["contains(`a label`, mixed)", "between(`a label`, 'e', 't')", "number(mixed)", "days(day, lag(day))"],
]


def random_formula(rng, depth, *, may_be_text=True):
    """Write a formula at random. Operands are in brackets only now and then, so some cannot be parsed."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(_TEXTS if may_be_text and rng.random() < 0.3 else _LEAVES)
    text = rng.choice(_SHAPES)
    for gap in ("{n}", "{v}"):
        while gap in text:
            operand = random_formula(rng, depth - 1, may_be_text=gap == "{v}")
            text = text.replace(gap, f"({operand})" if rng.random() < 0.7 else operand, 1)
    return text
