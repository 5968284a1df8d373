"""Long loops: a part at a time, saying how far they are if anyone is listening."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("listener", default=None)


def in_parts(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    source = iter(items)
    while part := list(islice(source, size)):
        yield part


def tracked(items: Iterable[Item], stage: str, total: int | None = None, every: int = 2000) -> Iterable[Item]:
    if (tell := listener.get()) is None:
        return items

    def told() -> Iterator[list[Item]]:
        for number, part in enumerate(in_parts(items, every)):
            tell(stage, number * every, total)
            yield part

    return chain.from_iterable(told())
