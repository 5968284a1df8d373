"""A formula in words, for the Method. Brackets stand wherever the words alone could be read in two ways."""

from monitor.notation import phrases
from monitor.notation.formulas.functions import SHIFTS
from monitor.notation.formulas.tree import (
    Among,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    Constant,
    Formula,
    Logic,
    Name,
    Negative,
    Not,
    Number,
    Subset,
    Text,
    as_among,
    is_empty_text,
)

_OPERATORS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by", "%": "modulo", "**": "to the power of"}
_ORDERS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_FUNCTIONS = {
    "abs": "the absolute value of {}",
    "sqrt": "the square root of {}",
    "log": "the natural logarithm of {}",
    "exp": "the exponential of {}",
    "asin": "the arcsine of {}",
    "round": "{} rounded to a whole number",
    "floor": "{} rounded down",
    "logit": "the log odds of {}",
    "qnorm": "the standard normal quantile of {}",
    "pnorm": "the standard normal probability below {}",
    "number": "the first number in {}",
    "days": "the days from {} to {}",
    "row": "the row's position in its session",
}
_TESTS = ("is_blank", "contains")


def value_in_words(formula: Formula) -> str:
    """Give a phrase that can follow "was computed as", such as "post minus pre"."""
    if _is_condition(formula):
        return f"whether {condition_in_words(formula)}"
    if isinstance(formula, Arithmetic):
        words = [_operand(formula.operands[0])]
        for operator, operand in zip(formula.operators, formula.operands[1:], strict=True):
            words += [_OPERATORS[operator], _operand(operand)]
        return " ".join(words)
    if isinstance(formula, Negative):
        return f"the negative of {_operand(formula.operand)}"
    if isinstance(formula, Choice):
        condition = condition_in_words(formula.condition)
        return f"{_side(formula.then)} if {condition}, and otherwise {value_in_words(formula.otherwise)}"
    if isinstance(formula, Subset):
        return f"{formula.measure.spelling} (on the rows where {condition_in_words(formula.condition)})"
    if isinstance(formula, Call):
        return _call(formula)
    return formula.spelling if isinstance(formula, Name) else _constant(formula)


def condition_in_words(formula: Formula) -> str:
    """Give a clause that can follow "where", such as "rt was above 150"."""
    if isinstance(formula, Logic):
        return phrases.listed([_member(operand) for operand in formula.operands], formula.operator)
    if isinstance(formula, Not):
        return _denied(formula.operand)
    among = as_among(formula)
    if among:
        return _among(among)
    if isinstance(formula, Comparison):
        return f"{_side(formula.left)} was {_ORDERS[formula.operator]} {_side(formula.right)}"
    if isinstance(formula, Call) and formula.function in _TESTS:
        return _test(formula, holds=True)
    return f"{_side(formula)} was true"


def _is_condition(formula: Formula) -> bool:
    is_test = isinstance(formula, Call) and formula.function in _TESTS
    return is_test or isinstance(formula, Logic | Not | Comparison | Among)


def _denied(formula: Formula) -> str:
    among = as_among(formula)
    if among:
        return _among(Among(among.operand, among.options, not among.negated))
    if isinstance(formula, Call) and formula.function in _TESTS:
        return _test(formula, holds=False)
    if _is_condition(formula):
        return f"it was false that ({condition_in_words(formula)})"
    return f"{_side(formula)} was false"


def _among(among: Among) -> str:
    options = [_side(option) for option in among.options]
    if len(options) > 1:
        return f"{_side(among.operand)} was {'none' if among.negated else 'one'} of {phrases.listed(options)}"
    equal = "" if isinstance(among.options[0], Constant) else "equal to "
    return f"{_side(among.operand)} was {'not ' if among.negated else ''}{equal}{options[0]}"


def _test(call: Call, *, holds: bool) -> str:
    subject = _side(call.arguments[0])
    if call.function == "is_blank":
        return f"{subject} was {'blank' if holds else 'not blank'}"
    return f"{subject} {'contained' if holds else 'did not contain'} {_side(call.arguments[1])}"


def _call(call: Call) -> str:
    arguments = [_operand(argument) for argument in call.arguments]
    if call.function in SHIFTS:
        return _shift(call, arguments)
    if call.function in ("min", "max"):
        return f"the {'smallest' if call.function == 'min' else 'largest'} of {phrases.listed(arguments)}"
    if call.function == "round" and len(arguments) == 2:
        return f"{arguments[0]} rounded to {arguments[1]} decimal {'place' if arguments[1] == '1' else 'places'}"
    if call.function == "between":
        text, before, after = arguments
        start = "its start" if call.arguments[1] == Text("") else before
        end = "its end" if call.arguments[2] == Text("") else after
        return f"the part of {text} between {start} and {end}"
    return _FUNCTIONS[call.function].format(*arguments)


def _shift(call: Call, arguments: list[str]) -> str:
    value, *settings = arguments
    is_back = call.function == "lag"
    if not settings or settings[0] == "1":
        words = f"{value} in the {'previous' if is_back else 'next'} row"
    else:
        words = f"{value} {settings[0]} rows {'earlier' if is_back else 'later'}"
    return f"{words} (or {settings[1]} if there was no such row)" if len(settings) > 1 else words


def _constant(constant: Formula) -> str:
    if isinstance(constant, Text):
        return f"“{constant.value}”" if constant.value else "blank"
    return str(constant).replace("-", "−") if isinstance(constant, Number) else str(constant)


def _operand(formula: Formula) -> str:
    """Word what an operator or a function takes, in brackets unless it is a name or a constant."""
    words = value_in_words(formula)
    return words if isinstance(formula, Name | Subset | Constant) else f"({words})"


def _side(formula: Formula) -> str:
    """Word one side of a comparison, where arithmetic needs no brackets."""
    if is_empty_text(formula):
        return "blank"
    return _operand(formula) if _is_condition(formula) or isinstance(formula, Choice) else value_in_words(formula)


def _member(condition: Formula) -> str:
    words = condition_in_words(condition)
    return f"({words})" if isinstance(condition, Logic) else words
