"""Keys that several designs have."""

from typing import Annotated

from pydantic import Field

from monitor.notation.fields import Name, Scalar, Shown

OUTCOME = Shown("Outcome", "column")
Outcome = Annotated[Name, OUTCOME]
Group = Annotated[Name, Shown("Column with the group", "column")]
TwoLevels = Annotated[
    list[Scalar],
    Field(min_length=2, max_length=2),
    Shown("First group", "value", "The effect is the first group against the second.", name="first"),
    Shown("Second group", "value", name="second"),
]
