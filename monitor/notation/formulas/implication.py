"""Whether one condition is surely at least as strict as another. In doubt, the answer is no."""

from functools import lru_cache

from monitor.notation.formulas.tolerance import compare
from monitor.notation.formulas.tree import (
    Among,
    Call,
    Comparison,
    Constant,
    Formula,
    Logic,
    Not,
    Number,
    Text,
    Truth,
    as_among,
    joined,
    operands_of,
)
from monitor.notation.values import Value, id_value_of, value_of

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "and": "or", "or": "and"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def implies(new: Formula, old: Formula) -> bool:
    """Whether every row that passes `new` surely passes `old`, as `rt > 200` implies `rt >= 150`."""
    return _implies(_standard(new), _standard(old))


def exclude_each_other(first: Formula, second: Formula) -> bool:
    """Whether surely no row passes both."""
    return implies(first, Not(second)) or implies(second, Not(first))


def _standard(condition: Formula, *, negated: bool = False) -> Formula:
    """Move each `not` inwards, put each constant on the right, and write `==` and `is_blank` as lists."""
    if isinstance(condition, Not):
        return _standard(condition.operand, negated=not negated)
    if isinstance(condition, Logic):
        operator = _OPPOSITE[condition.operator] if negated else condition.operator
        return joined(operator, *(_standard(operand, negated=negated) for operand in condition.operands))
    if isinstance(condition, Call) and condition.function == "is_blank":
        return Among(condition.arguments[0], (Text(""),), negated)
    among = as_among(condition)
    if among:
        return Among(among.operand, among.options, among.negated != negated)
    if isinstance(condition, Comparison):
        operator = _OPPOSITE[condition.operator] if negated else condition.operator
        if isinstance(condition.left, Constant):
            return Comparison(condition.right, _MIRRORED[operator], condition.left)
        return Comparison(condition.left, operator, condition.right)
    return Not(condition) if negated else condition


@lru_cache(maxsize=65_536)  # nested conditions reach the same pair by many routes
def _implies(new: Formula, old: Formula) -> bool:
    if new == old or old == Truth(True) or new == Truth(False):
        return True
    if isinstance(old, Logic) and old.operator == "and":
        return all(_implies(new, part) for part in old.operands)
    new_alternatives = _alternatives(new)
    if len(new_alternatives) > 1:
        return all(_implies(part, old) for part in new_alternatives)
    if isinstance(new, Logic) and any(_implies(part, old) for part in new.operands):
        return True
    if isinstance(old, Logic):
        return any(_implies(new, part) for part in old.operands)
    return _is_simple(new) and _is_simple(old) and new.parts[0] == old.parts[0] and _is_narrower(new, old)


def _alternatives(condition: Formula) -> tuple[Formula, ...]:
    """Split a condition at its `or`s, and a list into its values."""
    if isinstance(condition, Among) and not condition.negated:
        return tuple(Among(condition.operand, (option,)) for option in condition.options)
    return operands_of("or", condition)


def _is_simple(condition: Formula) -> bool:
    """Whether it compares something with a list of constants, or with a bound."""
    if isinstance(condition, Among):
        return all(isinstance(option, Constant) for option in condition.options)
    return isinstance(condition, Comparison) and isinstance(condition.right, Number)


def _is_narrower(new: Formula, old: Formula) -> bool:
    """Compare two simple conditions on the same thing. A `new` that is an `in` has one value."""
    if isinstance(old, Among) and old.negated:
        return all(_rules_out(new, value) for value in _listed(old))
    if isinstance(new, Among) and not new.negated:
        (value,) = _listed(new)
        return value in _listed(old) if isinstance(old, Among) else _is_within(value, old)
    if isinstance(new, Comparison) and isinstance(old, Comparison) and new.operator[0] == old.operator[0]:
        (bound,) = _listed(new)
        return _is_within(bound, old) or (new.operator in ("<", ">") and new.right == old.right)
    return False


def _rules_out(condition: Formula, value: Value) -> bool:
    """Whether no cell with this value passes a simple condition."""
    if isinstance(condition, Among) and condition.negated:
        return value == "" or value in _listed(condition)
    (own,) = _listed(condition)
    if isinstance(condition, Comparison):
        return not _is_within(value_of(value), condition)
    if own == "":
        return False  # a blank passes no `not in`
    first = value_of(own)
    second = value_of(value)
    if isinstance(first, str) or isinstance(second, str):
        return first != second
    return not compare(first, "==", second)


def _is_within(value: Value, bound: Formula) -> bool:
    (limit,) = _listed(bound)
    if isinstance(value, str) or isinstance(limit, str) or not isinstance(bound, Comparison):
        return False
    return bool(compare(value, bound.operator, limit))


def _listed(condition: Formula) -> list[Value]:
    """Give the constants of a simple condition. 007 is kept apart from 7, since the column may hold ids."""
    return [id_value_of(part.value) for part in condition.parts[1:] if isinstance(part, Constant)]
