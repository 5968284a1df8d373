"""Whether some rows are still there among others. Rows are matched by their cells, and never by their position."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from monitor.intake.cells import SAME_NUMBER, Reader, Readers
from monitor.intake.records import Session, length
from monitor.notation.values import Value

Row = tuple[Value | None, ...]
"""A trial's values as parsed, so that 6 is 6.0. None is a blank."""


def parsed(sessions: Sequence[Session], names: Sequence[str], readers: Readers) -> list[list[Row]]:
    """Give each session's rows in these columns."""
    by_column = [_column(sessions, name, readers[name]) for name in names]
    if not names:
        return [[()] * length(session) for session in sessions]
    return [list(zip(*columns, strict=True)) for columns in zip(*by_column, strict=True)]


def _column(sessions: Sequence[Session], name: str, reader: Reader) -> list[list[Value | None]]:
    cells = [session["columns"].get(name, [""] * length(session)) for session in sessions]
    values = {text: reader[text] for text in set().union(*cells)}
    # Numbers that differ only in the digits that a spreadsheet drops are given one value.
    merged: dict[Value | None, float] = {}
    for low, high in pairwise(sorted({value for value in values.values() if type(value) is float})):
        if math.isclose(low, high, rel_tol=SAME_NUMBER):
            merged[high] = merged.get(low, low)
    if merged:
        values = {text: merged.get(value, value) for text, value in values.items()}
    return [list(map(values.__getitem__, own)) for own in cells]


def agrees(part: Row, whole: Row) -> bool:
    """Say whether `whole` has every cell of `part` that is not blank."""
    return all(cell is None or cell == other for cell, other in zip(part, whole, strict=True))


def missing_from(whole: Sequence[Row], part: Sequence[Row]) -> list[int]:
    """List the rows of `part` that no row of `whole` agrees with. Each row of `whole` can stand for only one."""
    # 1. Pair off the rows that are the same.
    spare: dict[Row, int] = defaultdict(int)
    for row in whole:
        spare[row] += 1
    by_filled_cells = defaultdict(list)
    for position, row in enumerate(part):
        if spare.get(row):
            spare[row] -= 1
        else:
            by_filled_cells[tuple(i for i, cell in enumerate(row) if cell is not None)].append(position)

    # 2. Let each other row, the fullest first, take the emptiest row that agrees with it.
    missing = []
    left = sorted((row for row, count in spare.items() for _ in range(count)), key=lambda row: row.count(None))
    for filled in sorted(by_filled_cells, key=len, reverse=True):
        candidates = defaultdict(list)
        for row in left:
            candidates[tuple(row[i] for i in filled)].append(row)
        for position in by_filled_cells[filled]:
            agreeing = candidates.get(tuple(part[position][i] for i in filled))
            if agreeing:
                agreeing.pop()
            else:
                missing.append(position)
        left = sorted((row for rows in candidates.values() for row in rows), key=lambda row: row.count(None))
    return sorted(missing)


def are_in_order(whole: Sequence[Row], part: Sequence[Row]) -> bool:
    """Say whether `whole` has the rows of `part` in their order, perhaps with others between them."""
    rest = iter(whole)
    return all(any(agrees(row, other) for other in rest) for row in part)


def is_a_run_in(whole: Sequence[Row], part: Sequence[Row]) -> bool:
    """Say whether `whole` has the very rows of `part`, one after another."""
    numbers = {row: number for number, row in enumerate({*whole, *part})}
    outer, inner = ("".join(f"<{numbers[row]}>" for row in rows) for rows in (whole, part))
    return inner in outer
