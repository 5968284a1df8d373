"""Long loops say how far they are, if anyone is listening."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("listener", default=None)


def tracked(items: Iterable[Item], stage: str, total: int | None = None, every: int = 2000) -> Iterable[Item]:
    if (tell := listener.get()) is None:
        return items

    def blocks(source: Iterator[Item]) -> Iterator[list[Item]]:
        done = 0
        while block := list(islice(source, every)):
            tell(stage, done, total)
            yield block
            done += len(block)

    return chain.from_iterable(blocks(iter(items)))
