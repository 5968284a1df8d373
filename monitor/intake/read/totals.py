"""Rows under a table that sum it up: Total, Mean, SD and the like."""

from collections.abc import Sequence

import polars as pl

from monitor.intake.problems import Problem
from monitor.intake.read.parts import Part
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold

_LAST_ROWS = 12
_PLAIN = {
    *("total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "standard deviation"),
    *("gesamt", "summe", "mittelwert", "standardabweichung"),
}
# These could be someone's name or initials, so they count only beside one of the others.
_SHORT = {
    *("m", "n", "count", "sd", "se", "sem", "std", "stdev", "std dev", "standard error", "variance"),
    *("min", "max", "minimum", "maximum"),
}
_NO_VALUE = {"", "na", "n/a", "nan", "null", "."}


def by_first_cell(cells: pl.Series) -> list[int]:
    """With no id, rows that sum up the others are named in their first cells. A name that recurs there is data."""
    labels = _from_first_total(cells)
    if all(_is_name(label) and (cells == label).sum() == 1 for label in labels.values()):
        return list(labels)
    return []


def by_id(part: Part, wanted: Wanted) -> tuple[list[int], list[Problem]]:
    """Find the rows whose id says that they sum up the others. A participant's row among them is a problem."""
    if len(wanted.settings.id) != 1 or not wanted.ids or wanted.ids[0] not in part.columns:
        return [], []
    found = []
    problems = []
    for row, label in _from_first_total(part.columns[wanted.ids[0]]).items():
        values = (cells[row] for name, cells in part.columns.items() if name not in wanted.ids)
        if _is_name(label):
            found.append(row)
        elif label.strip() and not _NO_VALUE.issuperset(map(fold, values)):
            complaint = "the row comes after one that sums up the others."
            problems.append(Problem(complaint, "Remove the rows of totals.", part.file, part.rows[row]))
    return found, problems


def _from_first_total(cells: pl.Series) -> dict[int, str]:
    """Give the cells by index, from the first that names a total to the end."""
    offset = max(len(cells) - _LAST_ROWS, 0)
    labels = cells.slice(offset).to_list()
    return {offset + row: labels[row] for row in range(_first_total(labels), len(labels))}


def _first_total(labels: Sequence[str]) -> int:
    """Give the index at which totals begin, or the number of labels if there are none."""
    names = list(map(_bare, labels))
    found = (row for row, name in enumerate(names) if name in _PLAIN or (name == "m" and "sd" in names[row:]))
    first = next(found, None)
    if first is None:
        return len(labels)
    leading = {"n", "count", "minimum", "maximum"}
    if {"min", "max"} <= set(names[:first]):
        leading |= {"min", "max"}
    while first and names[first - 1] in leading:
        first -= 1
    return first


def _is_name(label: str) -> bool:
    return _bare(label) in _PLAIN | _SHORT


def _bare(label: str) -> str:
    return fold(label.replace(".", " ").replace(":", " "))
