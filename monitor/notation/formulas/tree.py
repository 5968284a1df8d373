"""A parsed formula. Two formulas that differ only in layout are equal, and `str` writes one out tidily."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

from monitor.notation.values import Value, fold, value_of

KEYWORDS = frozenset({"and", "or", "not", "in", "if", "else", "true", "false"})
BLANKS_ELSEWHERE = frozenset({"NA", "NaN", "NULL", "None"})
"""What other languages call a blank. A column with such a name needs backticks."""
PLAIN_NAME = r"[^\W\d][\w.]*"


class Binding(IntEnum):
    """How tightly each kind of operator holds its operands, loosest first."""

    CHOICE = 1
    OR = 2
    AND = 3
    NOT = 4
    COMPARISON = 5
    SUM = 6
    PRODUCT = 7
    SIGN = 8
    POWER = 9
    WHOLE = 10


BINDINGS = {
    "if": Binding.CHOICE,
    "or": Binding.OR,
    "and": Binding.AND,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">=", "in", "not"], Binding.COMPARISON),
    **dict.fromkeys(["+", "-"], Binding.SUM),
    **dict.fromkeys(["*", "/", "%"], Binding.PRODUCT),
    "**": Binding.POWER,
}
"""Of each word or sign that can follow an operand. There, `not` begins `not in`."""


@dataclass(frozen=True)
class Node:
    at: int = field(default=0, compare=False, repr=False, kw_only=True)
    """Where it begins in the formula's text."""

    @property
    def parts(self) -> tuple["Formula", ...]:
        """The formulas directly inside it, in the order in which they are written."""
        return ()

    @property
    def binding(self) -> int:
        return Binding.WHOLE

    def within(self, binding: int) -> str:
        """Write it as an operand, in brackets if it holds together less tightly than `binding`."""
        return f"({self})" if self.binding < binding else str(self)


Formula = Node


@dataclass(frozen=True)
class Number(Node):
    value: float

    @property
    def binding(self) -> int:
        return Binding.SIGN if self.value < 0 else Binding.WHOLE

    def __str__(self) -> str:
        return repr(self.value + 0.0).removesuffix(".0")  # adding 0.0 turns -0.0 into 0.0


@dataclass(frozen=True)
class Truth(Node):
    value: bool

    def __str__(self) -> str:
        return "true" if self.value else "false"


@dataclass(frozen=True)
class Text(Node):
    """Text in quotes, as it was written. `''` is a blank."""

    value: str

    def __str__(self) -> str:
        return _quoted(self.value, '"' if "'" in self.value else "'")


Constant = Number | Truth | Text


@dataclass(frozen=True)
class Name(Node):
    """A column or a measure."""

    name: str
    spelling: str = field(compare=False)

    @classmethod
    def spelt(cls, spelling: str, at: int = 0) -> Self:
        return cls(fold(spelling), spelling, at=at)

    def __str__(self) -> str:
        is_reserved = self.name in KEYWORDS or self.spelling in BLANKS_ELSEWHERE
        if re.fullmatch(PLAIN_NAME, self.spelling) and not is_reserved:
            return self.spelling
        return _quoted(self.spelling, "`")


@dataclass(frozen=True)
class Subset(Node):
    """`measure[condition]`: the measure on only the rows that meet the condition."""

    measure: Name
    condition: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.measure, self.condition

    def __str__(self) -> str:
        return f"{self.measure}[{self.condition}]"


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Formula, ...]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.arguments

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.arguments))})"


@dataclass(frozen=True)
class Negative(Node):
    operand: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.operand,)

    @property
    def binding(self) -> int:
        return Binding.SIGN

    def __str__(self) -> str:
        return f"-{self.operand.within(Binding.POWER)}"


@dataclass(frozen=True)
class Arithmetic(Node):
    """A whole chain such as `a + b - c`, worked from left to right. A long sum is thus no deep tree."""

    operands: tuple[Formula, ...]
    operators: tuple[str, ...]
    """One fewer than the operands, and all of one binding. A power has just one."""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.operands

    @property
    def binding(self) -> int:
        return BINDINGS[self.operators[0]]

    def __str__(self) -> str:
        words = [self.operands[0].within(self.binding + 1)]
        for operator, operand in zip(self.operators, self.operands[1:], strict=True):
            words += [operator, operand.within(self.binding + 1)]
        return " ".join(words)


@dataclass(frozen=True)
class Comparison(Node):
    left: Formula
    operator: str
    right: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.left, self.right

    @property
    def binding(self) -> int:
        return Binding.COMPARISON

    @property
    def orders(self) -> bool:
        """Whether it asks which side is greater, so that both must be numbers."""
        return self.operator not in ("==", "!=")

    def __str__(self) -> str:
        return f"{self.left.within(Binding.SUM)} {self.operator} {self.right.within(Binding.SUM)}"


@dataclass(frozen=True)
class Among(Node):
    """`operand in [options]`, or `not in`."""

    operand: Formula
    options: tuple[Formula, ...]
    negated: bool = False

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.operand, *self.options

    @property
    def binding(self) -> int:
        return Binding.COMPARISON

    def __str__(self) -> str:
        operator = "not in" if self.negated else "in"
        return f"{self.operand.within(Binding.SUM)} {operator} [{', '.join(map(str, self.options))}]"


@dataclass(frozen=True)
class Not(Node):
    operand: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.operand,)

    @property
    def binding(self) -> int:
        return Binding.NOT

    def __str__(self) -> str:
        return f"not {self.operand.within(Binding.SUM)}"


@dataclass(frozen=True)
class Logic(Node):
    """Two or more conditions, all joined by `and` or all by `or`."""

    operator: str
    operands: tuple[Formula, ...]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.operands

    @property
    def binding(self) -> int:
        return BINDINGS[self.operator]

    def __str__(self) -> str:
        return f" {self.operator} ".join(operand.within(Binding.NOT) for operand in self.operands)


@dataclass(frozen=True)
class Choice(Node):
    """`then if condition else otherwise`."""

    then: Formula
    condition: Formula
    otherwise: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.then, self.condition, self.otherwise

    @property
    def binding(self) -> int:
        return Binding.CHOICE

    def __str__(self) -> str:
        return f"{self.then.within(Binding.OR)} if {self.condition.within(Binding.OR)} else {self.otherwise}"


def operands_of(operator: str, formula: Formula) -> tuple[Formula, ...]:
    """Split a formula at its outermost `and`s, or `or`s. One that has none is its own only operand."""
    return formula.operands if isinstance(formula, Logic) and formula.operator == operator else (formula,)


def joined(operator: str, *conditions: Formula) -> Formula:
    """Join one or more conditions by `and`, or by `or`."""
    operands = tuple(operand for condition in conditions for operand in operands_of(operator, condition))
    return operands[0] if len(operands) == 1 else Logic(operator, operands, at=operands[0].at)


def both(first: Formula, second: Formula) -> Formula:
    return joined("and", first, second)


def as_among(formula: Formula) -> Among | None:
    """Give `x == 1` or `1 == x` as `x in [1]`, and `!=` as `not in`, so that all of them are treated alike."""
    if isinstance(formula, Comparison) and not formula.orders:
        operand, option = formula.parts[::-1] if isinstance(formula.left, Constant) else formula.parts
        return Among(operand, (option,), negated=formula.operator == "!=", at=formula.at)
    return formula if isinstance(formula, Among) else None


def is_empty_text(formula: Formula) -> bool:
    return isinstance(formula, Text) and not formula.value.strip()


def constant_value(formula: Formula) -> Value | None:
    """Read a constant as a cell would be read. Anything else gives None."""
    return value_of(formula.value) if isinstance(formula, Constant) else None


def walk(formula: Formula, *, into_subsets: bool) -> Iterator[Formula]:
    """Give the formula and all that is in it, in the order of writing. Without `into_subsets`, a subset stays whole."""
    waiting = [formula]
    while waiting:
        node = waiting.pop()
        yield node
        if into_subsets or not isinstance(node, Subset):
            waiting += reversed(node.parts)


def depth_of(formula: Formula) -> int:
    """Count the levels of operations within operations. A name or a constant alone has none."""
    depth = 0
    level = list(formula.parts)
    while level:
        depth += 1
        level = [part for node in level for part in node.parts]
    return depth


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote
