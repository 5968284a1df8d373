"""Conditions: a formula, or a table that is short for one.

For each column, a table has one value, a list, `{ min, max }` or `{ not = ... }`.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Discriminator, Tag

from monitor.notation.fields import Name, Section, as_list, printable, refuse_unknown, scalar
from monitor.notation.formulas import tree
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.sense import check_condition
from monitor.notation.formulas.tree import Among, Call, Comparison, Formula, Not, Number, Text, Truth, joined
from monitor.notation.values import Value, fold, id_value_of, value_of


@dataclass(frozen=True, slots=True)
class Condition:
    among: frozenset[Value] | None = None
    low: float = -math.inf
    high: float = math.inf
    opposite: "Condition | None" = None
    keeps_blank: bool = False

    @property
    def bounded(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    def waits_on_blank(self) -> bool:
        """Whether an observation cannot be judged until the value is there."""
        return not self.keeps_blank and "" not in (self.among or ())


def read_condition(given: Any, read: Callable[[Any], Value] = value_of, *, nested: bool = False) -> Condition:
    """Read a condition as TOML has it. Inside a `not`, it is `nested`, and cannot have another `not`."""
    if not isinstance(given, dict):
        return Condition(among=_read_values(given, read))
    for key in given:
        refuse_unknown(key, ["min", "max", "is"] if nested else ["min", "max", "is", "not", "blank"])
    if given.keys() <= {"blank"}:
        raise ValueError("needs min, max, is or not.")
    if given.get("blank", "keep") != "keep":
        raise ValueError('blank can only be "keep".')
    low, high = _read_bounds(given)
    among = _read_values(given["is"], read) if "is" in given else None
    opposite = read_condition(given["not"], read, nested=True) if "not" in given else None
    return Condition(among, low, high, opposite, keeps_blank="blank" in given)


def _read_values(given: Any, read: Callable[[Any], Value]) -> frozenset[Value]:
    values = as_list(given)
    if not values:
        raise ValueError("an empty list matches nothing.")
    return frozenset(read(scalar(value)) for value in values)


def _read_bounds(given: dict[str, Any]) -> tuple[float, float]:
    for end in ("min", "max"):
        if end in given and isinstance(scalar(given[end]), str | bool):
            raise ValueError("min and max must be numbers.")
    low = given.get("min", -math.inf)
    high = given.get("max", math.inf)
    if low > high:
        raise ValueError("min must not exceed max.")
    return low, high


def _readable(given: Any) -> Any:
    read_condition(given)
    return given


def _parses(text: str) -> str:
    parse(text)
    return text


def _is_condition(text: str) -> str:
    check_condition(text, parse(text))
    return text


def _kind_of(given: Any) -> str | None:
    """Name the branch of a union that pydantic should try. The brackets keep that out of the path in a message."""
    if isinstance(given, str):
        return "[formula]"
    return "[table]" if isinstance(given, dict | Section) else None


FORMULA_OR_TABLE = Discriminator(
    _kind_of, custom_error_type="formula_or_table", custom_error_message="must be a formula in quotes, or a table."
)
FormulaText = Annotated[str, AfterValidator(printable), AfterValidator(_parses)]
"""A formula as written."""
Table = dict[Name, Annotated[Any, AfterValidator(_readable)]]
"""Conditions as written, by column."""
Conditions = Annotated[
    Annotated[FormulaText, AfterValidator(_is_condition), Tag("[formula]")] | Annotated[Table, Tag("[table]")],
    FORMULA_OR_TABLE,
]


class Clause(NamedTuple):
    """One of the conditions that must all hold, and the title under which those who fail it are counted."""

    title: str
    formula: Formula


def clauses(written: Conditions, *, blank_waits: bool = False, padded: Collection[str] = ()) -> list[Clause]:
    """Split a formula at its outermost `and`s, or give a formula for each column of a table.

    With `blank_waits`, a table's clause is blank until the value is there, unless it says what a blank does.
    `padded` names the columns of ids, in which 007 is not 7.
    """
    if isinstance(written, str):
        return [Clause(str(part), part) for part in tree.operands_of("and", parse(written))]
    found = []
    # The order does not depend on how they were written. `Age` and `age` are one column, and both conditions apply.
    for name, column in sorted((fold(column), column) for column in written):
        condition = read_condition(written[column], id_value_of if name in padded else value_of)
        found.append(Clause(column, _as_formula(tree.Name.spelt(column), condition, blank_waits=blank_waits)))
    return found


def as_formula(written: Conditions, *, blank_waits: bool = False, padded: Collection[str] = ()) -> Formula:
    """Give all the conditions as one formula, which is `true` if there are none."""
    parts = [clause.formula for clause in clauses(written, blank_waits=blank_waits, padded=padded)]
    return joined("and", *parts) if parts else Truth(True)


def names_judged(written: Conditions) -> set[str]:
    """Give the folded names that the conditions mention, those within a subset's condition too."""
    nodes = tree.walk(as_formula(written), into_subsets=True)
    return {node.name for node in nodes if isinstance(node, tree.Name)}


def _as_formula(column: tree.Name, condition: Condition, *, blank_waits: bool) -> Formula:
    """Add what a table says of a blank to what it says of a value."""
    of_value = _of_value(column, condition)
    is_blank = Call("is_blank", (column,))
    if blank_waits and condition.waits_on_blank():
        # A column equals itself once it has a value, and until then the comparison is blank.
        return Comparison(column, "==" if of_value.value else "!=", column) if isinstance(of_value, Truth) else of_value
    if condition.keeps_blank or _matches_blank(condition):
        return is_blank if of_value == Truth(False) else joined("or", is_blank, of_value)
    if of_value == Truth(True):
        return Not(is_blank)
    return joined("and", Not(is_blank), of_value) if blank_waits else of_value


def _matches_blank(condition: Condition) -> bool:
    """A blank equals "" and nothing else, and lies within no bounds."""
    if condition.bounded or (condition.among is not None and "" not in condition.among):
        return False
    return not (condition.opposite and _matches_blank(condition.opposite))


def _of_value(column: tree.Name, condition: Condition) -> Formula:
    """Write the condition for a cell that is not blank."""
    parts: list[Formula] = []
    if condition.among is not None:
        options = tuple(map(constant, sorted(condition.among - {""}, key=str)))
        parts.append(Among(column, options) if options else Truth(False))
    if condition.opposite:
        opposite = _of_value(column, condition.opposite)
        parts.append(Truth(not opposite.value) if isinstance(opposite, Truth) else Not(opposite))
    if condition.low > -math.inf:
        parts.append(Comparison(column, ">=", Number(float(condition.low))))
    if condition.high < math.inf:
        parts.append(Comparison(column, "<=", Number(float(condition.high))))
    if Truth(False) in parts:
        return Truth(False)
    parts = [part for part in parts if part != Truth(True)]
    return joined("and", *parts) if parts else Truth(True)


def constant(value: Value) -> Formula:
    if isinstance(value, str):
        return Text(value)
    return Truth(value) if isinstance(value, bool) else Number(value)
