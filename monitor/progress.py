"""Long loops: a part at a time, with the collector paused, saying how far they are if anyone is listening."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def bulk_work() -> Iterator[None]:
    """Pause the cycle collector, which would spend a third of a large batch's time finding no cycles."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
