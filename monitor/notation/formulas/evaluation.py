"""Works a formula out, on whole columns at a time.

Within this file a constant is a column of one cell, which NumPy spreads over the others.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from monitor.notation.faults import Fault
from monitor.notation.formulas import texts
from monitor.notation.formulas.arithmetic import OPERATIONS, why_impossible
from monitor.notation.formulas.functions import SHIFTS
from monitor.notation.formulas.tolerance import compare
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
    Truth,
    as_among,
    is_empty_text,
)
from monitor.notation.formulas.uses import names_in
from monitor.notation.formulas.values import Values, choose
from monitor.stats.arrays import LARGEST, Bools, Ints

_BLANK = Values.blank(1)
_SECONDS_A_DAY = 86_400


class Scope(Protocol):
    """The rows, or the ids, on which a formula is worked out."""

    @property
    def size(self) -> int: ...

    def column(self, name: str, /) -> Values:
        """Give the column or the measure with this folded name."""

    def subset(self, name: str, condition: Formula, /) -> Values:
        """Give the measure on only the rows that meet the condition."""

    def steps(self) -> tuple[Ints, Ints]:
        """Count the rows of its session before each row, and those after it. A session's rows are adjacent."""


def evaluate(formula: Formula, scope: Scope) -> Values:
    """Give the formula's value for each row of the scope."""
    return _spread(_values(formula, scope), scope.size)


def judge(formula: Formula, scope: Scope) -> Values:
    """Evaluate a condition. Any number but 0 is true, and a label is a fault."""
    return _spread(_numbers(formula, scope), scope.size)


def _spread(values: Values, size: int) -> Values:
    return values if len(values) == size else values.take(np.zeros(size, dtype=np.int64))


def _values(node: Formula, scope: Scope) -> Values:
    return _EVALUATORS[type(node)](node, scope)


def _numbers(node: Formula, scope: Scope) -> Values:
    """Evaluate an operand that must be a number. A label becomes a fault of the column that it came from."""
    if isinstance(node, Choice):
        return _choice(node, scope, _numbers)
    values = _values(node, scope)
    return values if values.codes is None else values.as_numbers(_column_behind(node))


def _column_behind(node: Formula) -> str:
    names = names_in(node)
    return names[0].name if names else ""


def _with_faults_of(operands: Iterable[Values], result: Values) -> Values:
    for operand in operands:
        result = result.with_faults(operand.fault_codes, operand.faults)
    return result


def _truths(is_true: Bools, is_unknown: Bools) -> Values:
    numbers = is_true.view(np.uint8).astype(float)  # from bytes, this is several times as fast
    np.copyto(numbers, np.nan, where=is_unknown)
    return Values(numbers)


# Numbers.


@lru_cache(maxsize=4096)
def _constant(node: Constant) -> Values:
    return Values.read([node.value]) if isinstance(node, Text) else Values(np.array([float(node.value)]))


def _negative(node: Negative, scope: Scope) -> Values:
    operand = _numbers(node.operand, scope)
    return _with_faults_of([operand], Values(0 - operand.numbers))


def _arithmetic(node: Arithmetic, scope: Scope) -> Values:
    result = _numbers(node.operands[0], scope)
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        result = _calculate(operator, [result, _numbers(operand, scope)], node)
    return result


def _calculate(operation: str, operands: list[Values], node: Formula) -> Values:
    """Apply an operator or a function of numbers. A result that is infinite or does not exist is a fault."""
    with np.errstate(all="ignore"):
        numbers = OPERATIONS[operation](*(operand.numbers for operand in operands)) + 0.0  # so that -0 is 0
    is_unknown = np.isnan(operands[0].numbers)
    for operand in operands[1:]:
        is_unknown = is_unknown | np.isnan(operand.numbers)
    result = _with_faults_of(operands, Values(np.where(is_unknown, np.nan, numbers)))
    is_possible = is_unknown | (np.abs(numbers) <= LARGEST)
    if is_possible.all():
        return result
    complaint = f"{{value}} is infinite or impossible: {why_impossible(operation)}."
    remedy = "Correct the data, or say in the formula what such a case gives, as in: a / b if b > 0 else ''."
    return result.with_fault(~is_possible, Fault("", str(node), complaint, remedy))


# Conditions.


def _comparison(node: Comparison | Among, scope: Scope) -> Values:
    if isinstance(node, Comparison) and node.orders:
        left = _numbers(node.left, scope)
        right = _numbers(node.right, scope)
        holds = compare(left.numbers, node.operator, right.numbers)
        return _with_faults_of([left, right], _truths(holds, np.isnan(left.numbers) | np.isnan(right.numbers)))
    among = as_among(node)
    assert among is not None
    return _among(among, scope)


def _among(node: Among, scope: Scope) -> Values:
    """Look for each cell among the options. An option written as '' is the one that a blank matches."""
    operand = _values(node.operand, scope)
    options = [_values(option, scope) for option in node.options if not is_empty_text(option)]
    is_blank = operand.is_blank
    is_found = is_blank if len(options) < len(node.options) else np.zeros_like(is_blank)
    is_unknown = is_blank
    for option in options:
        is_found = is_found | _are_equal(operand, option)
        if option.is_blank.any():
            is_unknown = is_unknown | option.is_blank
    return _with_faults_of([operand, *options], _truths(is_found != node.negated, is_unknown & ~is_found))


def _are_equal(left: Values, right: Values) -> Bools:
    if left.padded or right.padded:
        left = texts.as_ids(left)
        right = texts.as_ids(right)
    are_equal = compare(left.numbers, "==", right.numbers)
    if left.codes is None or right.codes is None:
        return are_equal
    return are_equal | texts.same_labels(left, right)


def _not(node: Not, scope: Scope) -> Values:
    operand = _numbers(node.operand, scope)
    return _with_faults_of([operand], _truths(operand.is_false, np.isnan(operand.numbers)))


def _logic(node: Logic, scope: Scope) -> Values:
    """One false operand settles `and`, and one true operand settles `or`, whatever the others are."""
    is_or = node.operator == "or"
    is_settled = np.zeros(scope.size, dtype=bool)
    is_unknown = np.zeros(scope.size, dtype=bool)
    faulty = []
    for part in node.operands:
        operand = _numbers(part, scope)
        is_settled |= operand.is_true if is_or else operand.is_false
        is_unknown |= np.isnan(operand.numbers)
        if operand.fault_codes is not None:
            faulty.append(operand)
    result = _truths(is_settled == is_or, is_unknown & ~is_settled)
    return choose(is_settled, result, _with_faults_of(faulty, result)) if faulty else result


def _choice(node: Choice, scope: Scope, branch: Callable[[Formula, Scope], Values] = _values) -> Values:
    condition = judge(node.condition, scope)
    otherwise = choose(condition.is_false, branch(node.otherwise, scope), _BLANK)
    return _with_faults_of([condition], choose(condition.is_true, branch(node.then, scope), otherwise))


# Functions.


def _call(node: Call, scope: Scope) -> Values:
    if node.function in OPERATIONS:
        return _calculate(node.function, [_numbers(argument, scope) for argument in node.arguments], node)
    if node.function in SHIFTS:
        return _shifted(node, scope)
    if node.function == "row":
        before, _ = scope.steps()
        return Values(before.astype(float) + 1)
    if node.function == "days":
        start, end = (_seconds(date, scope) for date in node.arguments)
        return _with_faults_of([start, end], Values((end.numbers - start.numbers) / _SECONDS_A_DAY))
    arguments = [_values(argument, scope) for argument in node.arguments]
    return _with_faults_of(arguments, _of_text(node, arguments))


def _seconds(date: Formula, scope: Scope) -> Values:
    values = _values(date, scope)
    return _with_faults_of([values], texts.seconds_of(values, _column_behind(date)))


def _of_text(node: Call, arguments: list[Values]) -> Values:
    if node.function == "is_blank":
        return Values(arguments[0].is_blank.astype(float))
    if node.function == "contains":
        return texts.contains(*arguments)
    if node.function == "number":
        return texts.first_numbers(arguments[0], _column_behind(node))
    before, after = (mark.value for mark in node.arguments[1:] if isinstance(mark, Text))
    return texts.between(arguments[0], before, after)


def _shifted(node: Call, scope: Scope) -> Values:
    """Evaluate `lag` or `lead`. Their third argument stands in only where the step would leave the session."""
    value, *settings = node.arguments
    distance = int(settings[0].value) if settings and isinstance(settings[0], Number) else 1
    before, after = scope.steps()
    is_inside = (before if node.function == "lag" else after) >= distance
    rows = np.arange(scope.size) + (-distance if node.function == "lag" else distance)
    shifted = evaluate(value, scope).take(np.where(is_inside, rows, -1))
    return choose(is_inside, shifted, _values(settings[1], scope)) if len(settings) > 1 else shifted


_EVALUATORS: dict[type[Formula], Callable[[Any, Scope], Values]] = {
    Number: lambda node, scope: _constant(node),
    Truth: lambda node, scope: _constant(node),
    Text: lambda node, scope: _constant(node),
    Name: lambda node, scope: scope.column(node.name),
    Subset: lambda node, scope: scope.subset(node.measure.name, node.condition),
    Negative: _negative,
    Arithmetic: _arithmetic,
    Comparison: _comparison,
    Among: _comparison,
    Not: _not,
    Logic: _logic,
    Choice: _choice,
    Call: _call,
}
