"""The mark that lets the blind see a field of an event or a result. A field without it is hidden from them.

@dataclass
class Look:
    n: Visible[int]
    log_bf10: float

visible_fields(Look) == ("n",)
"""

from functools import cache
from typing import Annotated, TypeVar, get_origin, get_type_hints

T = TypeVar("T")

_MARK = "visible to the blind"

Visible = Annotated[T, _MARK]
"""Wrap the whole of a field's type: `Visible[int | None]`. In `Visible[int] | None` the mark counts for nothing."""


@cache
def visible_fields(cls: type) -> tuple[str, ...]:
    """Return the names of the fields, inherited ones included, that the blind may see."""
    hints = get_type_hints(cls, include_extras=True)
    return tuple(name for name, hint in hints.items() if get_origin(hint) is Annotated and _MARK in hint.__metadata__)
