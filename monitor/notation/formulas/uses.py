"""What a formula names, and what it expects of each name."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.notation.formulas.functions import FUNCTIONS, SHIFTS, STEPPING
from monitor.notation.formulas.implication import implies
from monitor.notation.formulas.tree import (
    Among,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    Formula,
    Logic,
    Name,
    Negative,
    Not,
    Subset,
    as_among,
    constant_value,
    walk,
)
from monitor.notation.values import Value

__all__ = [
    "Expectations",
    "expectations",
    "implies",
    "names_in",
    "operands_as_conditions",
    "operands_as_numbers",
    "origins_of",
    "references_in",
    "steps_in",
    "steps_through_rows",
    "subsets_in",
]


@dataclass
class Expectations:
    """What a formula takes its columns to hold, by their folded names."""

    labels: dict[str, set[Value]] = field(default_factory=dict)
    """The constants that each is compared with."""
    numeric: set[str] = field(default_factory=set)
    truths: set[str] = field(default_factory=set)
    """Those that are compared with true or false, or that stand alone as a condition."""


def references_in(formula: Formula) -> list[Name | Subset]:
    """List what the formula asks its scope for, in order."""
    return [node for node in walk(formula, into_subsets=False) if isinstance(node, Name | Subset)]


def names_in(formula: Formula) -> list[Name]:
    """List the names in order, without those in a subset's condition, which are of rows and not of ids."""
    return [node.measure if isinstance(node, Subset) else node for node in references_in(formula)]


def subsets_in(formula: Formula) -> list[Subset]:
    return [node for node in references_in(formula) if isinstance(node, Subset)]


def steps_in(formula: Formula, *, into_subsets: bool) -> list[Call]:
    """List the calls of lag, lead and row."""
    nodes = walk(formula, into_subsets=into_subsets)
    return [node for node in nodes if isinstance(node, Call) and node.function in STEPPING]


def steps_through_rows(formula: Formula) -> bool:
    """Whether the order of rows matters to the formula, or to the condition of one of its subsets."""
    return bool(steps_in(formula, into_subsets=True))


def expectations(formula: Formula, *, as_condition: bool) -> Expectations:
    """Find what the formula expects of its names. The conditions of its subsets are left out."""
    found = Expectations()
    if as_condition:
        found.truths |= _names_behind(formula)
    for node in walk(formula, into_subsets=False):
        found.numeric |= _names_behind(*operands_as_numbers(node))
        if not isinstance(node, Subset):
            found.truths |= _names_behind(*operands_as_conditions(node))
        among = as_among(node)
        if among:
            _note_labels(among, found)
    return found


def operands_as_numbers(node: Formula) -> tuple[Formula, ...]:
    """Give those of the node's own parts that must be numbers."""
    takes_numbers = (
        isinstance(node, Arithmetic | Negative)
        or (isinstance(node, Comparison) and node.orders)
        or (isinstance(node, Call) and FUNCTIONS[node.function].takes_numbers)
    )
    return node.parts if takes_numbers else ()


def operands_as_conditions(node: Formula) -> tuple[Formula, ...]:
    """Give those of the node's own parts that must be true or false."""
    if isinstance(node, Choice | Subset):
        return (node.condition,)
    return node.parts if isinstance(node, Logic | Not) else ()


def origins_of(formula: Formula) -> Iterator[Formula]:
    """Give the parts whose value the formula may hand on unchanged: `lag(a) if b else 0` gives a and 0."""
    if isinstance(formula, Choice):
        yield from origins_of(formula.then)
        yield from origins_of(formula.otherwise)
    elif isinstance(formula, Call) and formula.function in SHIFTS:
        for argument in formula.arguments[::2]:  # the value, and what stands in for it beyond the ends
            yield from origins_of(argument)
    else:
        yield formula


def _names_behind(*formulas: Formula) -> set[str]:
    return {origin.name for formula in formulas for origin in origins_of(formula) if isinstance(origin, Name)}


def _note_labels(among: Among, found: Expectations) -> None:
    for option in among.options:
        for one, other in ((among.operand, option), (option, among.operand)):
            values = [value for value in map(constant_value, origins_of(other)) if value is not None and value != ""]
            if not values:
                continue
            for name in _names_behind(one):
                found.labels.setdefault(name, set()).update(values)
                if any(isinstance(value, bool) for value in values):
                    found.truths.add(name)
