"""Files with the same columns, cleaned and stacked into one table."""

import re

from monitor.intake import limits
from monitor.intake.cells import BLANKS, Readers
from monitor.intake.problems import Problem, Problems, quoted
from monitor.intake.read import decimals, grids, totals
from monitor.intake.read.tables import File, Table
from monitor.protocol.columns import Columns

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def stack(parts: list[grids.Table], uses: Columns, problems: Problems, notes: list[str]) -> list[Table]:
    import polars as pl

    readers = Readers(uses)
    tables: dict[frozenset[str], Table] = {}
    stacked: dict[frozenset[str], dict[str, list[str]]] = {}
    heights: dict[frozenset[str], int] = {}
    for position, part in enumerate(parts):
        _check_text(part, uses, problems)
        doubts = decimals.settle(part, readers)
        _find_totals(part, uses, problems)
        key = frozenset(part.columns)
        table = tables.setdefault(key, Table([], {}))
        start = heights.get(key, 0)
        heights[key] = start + len(part.rows)
        table.files.append(File(part.file, position, part.rows, part.header, part.unfinished, part.data))
        table.totals += [start + row for row in part.totals]
        table.doubts |= {start + row: faults for row, faults in doubts.items()}
        for name, cells in part.columns.items():
            stacked.setdefault(key, {}).setdefault(name, []).extend(
                cell.removesuffix(".0") if type(cell) is grids.Typed else cell.strip() for cell in cells
            )
        notes += part.notes
    for key, columns in stacked.items():
        tables[key].columns = {name: pl.Series(name, cells, pl.String) for name, cells in columns.items()}
    return list(tables.values())


def _check_text(part: grids.Table, uses: Columns, problems: Problems) -> None:
    for name, cells in part.columns.items():
        for row, cell in enumerate(cells):
            if len(cell) > limits.CELL_CHARACTERS:
                cells[row] = cell[: limits.CELL_CHARACTERS] + "…"
            if _UNSTORABLE.search(cells[row]):
                complaint = f"column {quoted(uses.spelling[name])} holds a character that is not text."
                problems.add(Problem(complaint, "Remove it.", part.file, part.rows[row]))
                cells[row] = _UNSTORABLE.sub("?", cells[row])


def _find_totals(part: grids.Table, uses: Columns, problems: Problems) -> None:
    labels = part.columns.get(uses.id[0], []) if len(uses.id) == 1 else []
    for row in range(totals.start(labels), len(labels)):
        values = (part.columns[name][row] for name in uses.stored if name in part.columns)
        if totals.is_name(labels[row]):
            part.totals.append(row)
        elif labels[row].strip() and any(value.strip().lower() not in BLANKS for value in values):
            complaint = "the row comes after one that sums up the others."
            problems.add(Problem(complaint, "Remove the rows of totals.", part.file, part.rows[row]))
    for row in part.totals:
        part.notes.append(f"{part.file}: row {part.rows[row]} sums up the others, and was left out.")
