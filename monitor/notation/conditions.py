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
        if self.among is not None and value not in self.among:
            return False
        if self.opposite and self.opposite.holds(value):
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


Conditions = dict[Name, Annotated[Any, AfterValidator(_readable)]]
"""As written, by column."""


def compiled(conditions: Conditions, ids: Collection[str] = ()) -> list[tuple[str, Condition]]:
    """Pair each condition with its folded column, in an order that does not depend on how they were written."""
    pairs = []
    # `Age` and `age` are one column, and both conditions apply.
    for name, column in sorted((fold(column), column) for column in conditions):
        read = id_value_of if name in ids else value_of
        pairs.append((name, read_condition(conditions[column], read)))
    return pairs
