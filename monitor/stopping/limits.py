"""A limit that is the same at every look, or that has a value for each of a list of looks."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag

from monitor.notation import phrases
from monitor.stats.arrays import Floats, Ints

Limit = TypeVar("Limit")
_MOST_LOOKS = 100


def _alone_if_single(given: Any) -> Any:
    return given[0] if isinstance(given, list) and len(given) == 1 else given


def _form_of(given: Any) -> str:
    """The brackets keep these tags out of the key that a refusal names."""
    return "[list]" if isinstance(given, list) else "[one]"


ByLook = Annotated[
    Annotated[Limit, Tag("[one]")] | Annotated[list[Limit], Field(min_length=2, max_length=_MOST_LOOKS), Tag("[list]")],
    Discriminator(_form_of),
    BeforeValidator(_alone_if_single),
]


def at_looks(limits: Sequence[float], look: Ints) -> Floats:
    """Give the limit at each look. `look` counts from 0, and -1 is the last."""
    return np.array(limits)[look] if len(limits) > 1 else np.array(limits[0])


def in_words(limits: Sequence[float], spell: Callable[[float], str]) -> str:
    words = phrases.listed(list(map(spell, limits)))
    return f"{words} at the looks in turn" if len(limits) > 1 else words
