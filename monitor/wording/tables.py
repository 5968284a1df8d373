"""The cells of a test's own tables, as they are shown."""

from collections.abc import Callable
from typing import Any

from monitor.notation import phrases
from monitor.results import Table
from monitor.wording import verdicts

_NO_VALUE = "–"


def rows_of(table: Table) -> list[list[str]]:
    """Write out each cell. The numbers of a table have the decimals that the smallest of them needs."""
    kinds = [column.kind for column in table.columns]
    rows = [list(zip(kinds, row, strict=True)) for row in table.rows]
    sizes = [abs(float(cell)) for row in rows for kind, cell in row if kind == "number" and cell]
    spread = max(min(sizes, default=0), max(sizes, default=0) / 1000)
    writers: dict[str, Callable[[Any], str]] = {
        "text": str,
        "count": "{:,}".format,
        "number": lambda number: phrases.with_decimals(number, spread=min(spread, 1))[0],
        "probability": phrases.chance,
        "log_bf": verdicts.big,
    }
    return [[_NO_VALUE if cell is None else writers[kind](cell) for kind, cell in row] for row in rows]


def as_lines(table: Table) -> list[str]:
    """Lay a table out for a terminal."""
    rows = [[column.heading for column in table.columns], *rows_of(table)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
