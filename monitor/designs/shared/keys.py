"""Keys that several designs have."""

from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.notation.fields import Name, Scalar, Shown
from monitor.notation.values import fold, spelt, value_of
from monitor.stats.arrays import require

OUTCOME = Shown("Outcome", "column")
Outcome = Annotated[Name, OUTCOME]
Group = Annotated[Name, Shown("Column with the group", "column")]
TwoLevels = Annotated[
    list[Scalar],
    Field(min_length=2, max_length=2),
    Shown("First group", "value", "The effect is the first group against the second.", name="first"),
    Shown("Second group", "value", name="second"),
]


def _each_has_levels(factors: dict[str, list[Scalar]]) -> dict[str, list[Scalar]]:
    if len(set(map(fold, factors))) < len(factors):
        raise ValueError("names a factor twice.")
    for name, levels in factors.items():
        require(name, len(levels) > 1, f"a factor needs at least two levels, and this has {len(levels) or 'none'}.")
        seen = set()
        for level in levels:
            require(name, value_of(level) != "", "a level must not be empty.")
            require(name, value_of(level) not in seen, f"has the level {spelt(level)!r} twice.")
            seen.add(value_of(level))
    return factors


Factors = Annotated[dict[Name, list[Scalar]], AfterValidator(_each_has_levels)]
"""Factors with their levels. Mark the key with `Shown(label, "factors")`, and the form has a row for each."""
