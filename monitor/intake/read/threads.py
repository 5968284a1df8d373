"""Work on the parts of a large file side by side. NumPy and Polars let go of Python's lock, so threads help."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2  # more would mostly wait for Python's lock


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Give what `work` makes of each item, in order."""
    if len(items) == 1:
        yield work(items[0])
        return
    with ThreadPoolExecutor(_THREADS) as threads:
        yield from threads.map(work, items)
