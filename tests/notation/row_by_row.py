"""A plain evaluator of formulas, one row at a time, written from docs/formulas.md. The real one is held to it.

A cell is a float, a label, None for a blank, or FAULT. Rows are dicts, and a session is a list of rows.
"""

import math
import operator
from datetime import date
from fractions import Fraction
from statistics import NormalDist

from monitor.notation.formulas import tree

FAULT = object()


def equal(a, b):
    if isinstance(a, str) or isinstance(b, str):
        return a == b
    return abs(a - b) <= min(1e-12 * abs(b), 1e-6)


def nudged(x, edge):
    return edge if equal(x, edge) else x


def remainder(a, b):
    left = a % b
    return 0.0 if min(abs(left), abs(b - left)) <= min(1e-12 * abs(a), 1e-6) else left


def rounded(x, decimals=0):
    scale = Fraction(10) ** int(decimals)
    scaled = float(Fraction(x) * scale)
    return round(nudged(scaled, math.floor(scaled) + 0.5)) / scale


ON_NUMBERS = {
    "+": lambda a, b: 0 if equal(a, -b) else a + b,
    "-": lambda a, b: 0 if equal(a, b) else a - b,
    "*": operator.mul,
    "/": operator.truediv,
    "%": remainder,
    "**": math.pow,
    "<": lambda a, b: a < b and not equal(a, b),
    ">": lambda a, b: a > b and not equal(a, b),
    "<=": lambda a, b: a < b or equal(a, b),
    ">=": lambda a, b: a > b or equal(a, b),
    "negative": operator.neg,
    "not": operator.not_,
    "abs": abs,
    "sqrt": math.sqrt,
    "log": lambda x: math.log(nudged(x, 1)),
    "exp": math.exp,
    "asin": lambda x: math.asin(nudged(nudged(x, 1), -1)),
    "round": rounded,
    "floor": lambda x: math.floor(nudged(x, round(x))),
    "min": min,
    "max": max,
    "logit": lambda p: math.log(p / (1 - nudged(p, 1))),
    "qnorm": lambda p: NormalDist().inv_cdf(nudged(p, 1)),
    "pnorm": lambda z: math.erfc(-z / math.sqrt(2)) / 2,
}


def as_number(cell):
    return FAULT if isinstance(cell, str) else cell


def strictly(function, cells):
    """A fault spoils the result even beside a blank, and a blank makes it blank."""
    if FAULT in cells:
        return FAULT
    return None if None in cells else function(*cells)


def calculate(name, *cells):
    def finite(*numbers):
        try:
            result = float(ON_NUMBERS[name](*numbers))
        except (ArithmeticError, ValueError):
            return FAULT
        return result if abs(result) <= 1e100 else FAULT

    return strictly(finite, [as_number(cell) for cell in cells])


def connect(word, cells):
    settling = word == "or"
    cells = [as_number(cell) for cell in cells]
    if any(isinstance(cell, float) and bool(cell) == settling for cell in cells):
        return float(settling)
    return strictly(lambda *_: float(not settling), cells)


def read(text):
    text = " ".join(text.lower().split())
    try:
        return float(text)
    except ValueError:
        return {"": None, "true": 1.0, "false": 0.0}.get(text, text)


def spell(cell):
    return cell if isinstance(cell, str) else f"{cell + 0.0:.15g}"


def first_number(cell):
    if not isinstance(cell, str):
        return cell
    digits = "".join(c if c.isdigit() or c == "." else " " for c in cell).split()
    return float(digits[0]) if digits else FAULT


def day_of(cell):
    try:
        return float(date.fromisoformat(spell(cell)).toordinal())
    except ValueError:
        return FAULT


def between(cell, before, after):
    _, found_before, rest = spell(cell).partition(before)
    inner, found_after, _ = rest.partition(after)
    return read(inner.rpartition(before)[2]) if found_before and found_after else None


class Row:
    def __init__(self, session, index):
        self.session = session
        self.index = index

    def at(self, index):
        return Row(self.session, index)

    def value(self, node):
        return getattr(self, type(node).__name__.lower() + "_")(node)

    def number_(self, node):
        return float(node.value)

    truth_ = number_

    def text_(self, node):
        return read(node.value)

    def name_(self, node):
        return self.session[self.index][node.name]

    def negative_(self, node):
        return calculate("negative", self.value(node.operand))

    def not_(self, node):
        return calculate("not", self.value(node.operand))

    def arithmetic_(self, node):
        result = self.value(node.operands[0])
        for sign, operand in zip(node.operators, node.operands[1:], strict=True):
            result = calculate(sign, result, self.value(operand))
        return result

    def logic_(self, node):
        return connect(node.operator, [self.value(operand) for operand in node.operands])

    def choice_(self, node):
        condition = as_number(self.value(node.condition))
        return strictly(lambda holds: self.value(node.then if holds else node.otherwise), [condition])

    def comparison_(self, node):
        if node.operator not in ("==", "!="):
            return calculate(node.operator, self.value(node.left), self.value(node.right))
        sides = (node.right, node.left) if isinstance(node.left, tree.Constant) else (node.left, node.right)
        return self.among_(tree.Among(sides[0], sides[1:], node.operator == "!="))

    def among_(self, node):
        cell = self.value(node.operand)
        matches = []
        for option in node.options:
            if option == tree.Text(""):
                matches.append(FAULT if cell is FAULT else float(cell is None))
            else:
                matches.append(strictly(lambda a, b: float(equal(a, b)), [cell, self.value(option)]))
        found = FAULT if FAULT in matches else connect("or", matches)
        return calculate("not", found) if node.negated else found

    def call_(self, node):
        if node.function in ("lag", "lead"):
            return self.shifted(node)
        cells = [self.value(argument) for argument in node.arguments]
        match node.function:
            case "row":
                return self.index + 1.0
            case "is_blank":
                return FAULT if cells[0] is FAULT else float(cells[0] is None)
            case "contains":
                return strictly(lambda text, part: float(spell(part) in spell(text)), cells)
            case "between":
                return strictly(between, cells)
            case "number":
                return strictly(first_number, cells)
            case "days":
                return calculate("-", *(strictly(day_of, [cell]) for cell in reversed(cells)))
        return calculate(node.function, *cells)

    def shifted(self, node):
        value, *settings = node.arguments
        distance = int(settings[0].value) if settings else 1
        index = self.index + (distance if node.function == "lead" else -distance)
        if 0 <= index < len(self.session):
            return self.at(index).value(value)
        return self.value(settings[1]) if len(settings) == 2 else None


def evaluate_each_row(formula, sessions):
    return [Row(session, index).value(formula) for session in sessions for index in range(len(session))]
