"""Conditions on a value: one value, a list, `{ min, max }` or `{ not = ... }`."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator

from monitor.notation.fields import Name, as_list, refuse_unknown, scalar
from monitor.notation.values import Value, fold, id_value_of, value_of


class NotANumber(Exception):
    """Bounds met a label."""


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

    @property
    def needs_number(self) -> bool:
        return self.bounded or bool(self.opposite and self.opposite.needs_number)

    @property
    def labels(self) -> frozenset[Value]:
        return (self.among or frozenset()) | (self.opposite.labels if self.opposite else frozenset())

    def holds(self, value: Value | None) -> bool:
        """A blank equals "" and nothing else, and lies within no bounds."""
        if value is None:
            if self.keeps_blank:
                return True
            value = ""
        if (self.among is not None and value not in self.among) or (self.opposite and self.opposite.holds(value)):
            return False
        if not self.bounded:
            return True
        if isinstance(value, str):
            if value:
                raise NotANumber
            return False
        return self.low <= value <= self.high

    def waits_on_blank(self) -> bool:
        """Whether an observation cannot be judged until the value is there."""
        return not self.keeps_blank and "" not in (self.among or ())


def read_condition(given: Any, read: Callable[[Any], Value] = value_of, *, nested: bool = False) -> Condition:
    if not isinstance(given, dict):
        if not (values := as_list(given)):
            raise ValueError("an empty list matches nothing.")
        return Condition(among=frozenset(read(scalar(value)) for value in values))
    for key in given:
        refuse_unknown(key, ["min", "max", "is"] if nested else ["min", "max", "is", "not", "blank"])
    if not given.keys() - {"blank"}:
        raise ValueError("needs min, max, is or not.")
    if given.get("blank", "keep") != "keep":
        raise ValueError('blank can only be "keep".')
    if any(isinstance(scalar(given[end]), str | bool) for end in ("min", "max") if end in given):
        raise ValueError("min and max must be numbers.")
    low, high = given.get("min", -math.inf), given.get("max", math.inf)
    if low > high:
        raise ValueError("min must not exceed max.")
    among = read_condition(as_list(given["is"]), read).among if "is" in given else None
    opposite = read_condition(given["not"], read, nested=True) if "not" in given else None
    return Condition(among, low, high, opposite, "blank" in given)


def _readable(given: Any) -> Any:
    read_condition(given)
    return given


Conditions = dict[Name, Annotated[Any, AfterValidator(_readable)]]
"""As written, by column."""


def compiled(conditions: Conditions, ids: Collection[str] = ()) -> list[tuple[str, Condition]]:
    """By folded column name, in an order that does not depend on how they were written."""
    written = sorted((fold(column), column) for column in conditions)  # `Age` and `age` are one column, and both apply
    return [
        (name, read_condition(conditions[column], id_value_of if name in ids else value_of)) for name, column in written
    ]
