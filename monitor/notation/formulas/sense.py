"""Refuses what parses and yet cannot be meant, such as text used as a number."""

from monitor.notation.formulas.errors import FormulaError
from monitor.notation.formulas.functions import SHIFTS
from monitor.notation.formulas.tree import Call, Constant, Formula, Number, Text, Truth, constant_value, walk
from monitor.notation.formulas.uses import operands_as_conditions, operands_as_numbers, origins_of

_MOST_DIGITS = 15
_MOST_STEPS = 1_000_000


def check_sense(text: str, formula: Formula) -> None:
    for node in walk(formula, into_subsets=True):
        for operand in operands_as_numbers(node):
            _check_number(text, operand)
        for operand in operands_as_conditions(node):
            check_condition(text, operand)
        if isinstance(node, Call):
            _check_settings(text, node)


def check_condition(text: str, condition: Formula) -> None:
    """Refuse a bare value where a condition belongs, as the 2 in `block == 1 or 2`."""
    if isinstance(condition, Constant) and not isinstance(condition, Truth):
        complaint = f"{condition} is no condition. Compare something with it, as in x == {condition} or x in [...]."
        raise FormulaError(text, condition.at, complaint)
    label = _label_in(condition)
    if label:
        raise FormulaError(text, label.at, f"{label} is text, and is used as a condition. Write true or false.")


def _check_number(text: str, operand: Formula) -> None:
    label = _label_in(operand)
    if label:
        complaint = (
            f"{label} is text, and is used as a number. If it names a column, write it in backticks, or bare."
            " If it is a date, use days(from, to)."
        )
        raise FormulaError(text, label.at, complaint)


def _label_in(formula: Formula) -> Formula | None:
    """Find quoted text that could become the formula's value, and is neither a number nor a blank."""
    for origin in origins_of(formula):
        value = constant_value(origin)
        if isinstance(value, str) and value:
            return origin
    return None


def _check_settings(text: str, call: Call) -> None:
    """Check the arguments that must be written out, since they are the same for every row."""
    settings = call.arguments[1:]
    if call.function in SHIFTS and settings and not _is_whole(settings[0], 1, _MOST_STEPS):
        complaint = f"the number of rows to step must be written out as 1 or more, as in {call.function}(x, 2)."
        raise FormulaError(text, settings[0].at, complaint)
    if call.function == "round" and settings and not _is_whole(settings[0], -_MOST_DIGITS, _MOST_DIGITS):
        complaint = f"the number of decimals must be written out, and at most {_MOST_DIGITS}, as in round(x, 2)."
        raise FormulaError(text, settings[0].at, complaint)
    if call.function == "between" and not all(isinstance(mark, Text) for mark in settings):
        complaint = (
            "between takes the text between two marks in quotes, as in between(`@file`, 'sub-', '_')."
            " For a range of numbers, write 200 <= rt <= 3000."
        )
        raise FormulaError(text, call.at, complaint)


def _is_whole(formula: Formula, least: int, most: int) -> bool:
    return isinstance(formula, Number) and formula.value % 1 == 0 and least <= formula.value <= most
