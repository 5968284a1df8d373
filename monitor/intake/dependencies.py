"""The order in which to work out definitions that build on one another."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import TypeVar

Key = TypeVar("Key")


def parts_first(wanted: Key, parts_of: Callable[[Key], Iterable[Key]], known: Container[Key]) -> Iterator[Key]:
    """Yield all that `wanted` needs and `known` lacks, each after its own parts. The caller adds each to `known`.

    If every definition fetched its own parts, a long chain of them would pass Python's limit on recursion.
    """
    waiting = [wanted]
    while waiting:
        if waiting[-1] in known:
            waiting.pop()
        elif lacking := [part for part in parts_of(waiting[-1]) if part not in known]:
            waiting += reversed(lacking)
        else:
            yield waiting.pop()
