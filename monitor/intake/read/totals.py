"""Rows under a table that are no data: Total, Mean, SD and the like, and footnotes."""

from collections.abc import Sequence

import polars as pl

from monitor.intake.problems import Problem
from monitor.intake.read.parts import Part
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold

_LAST_ROWS = 12
_WORDS_OF_A_SENTENCE = 4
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
    labels = _from_first_total(_last_cells(cells))
    if all(_is_name(label) and (cells == label).sum() == 1 for label in labels.values()):
        return list(labels)
    return []


def by_id(part: Part, wanted: Wanted) -> tuple[list[int], list[Problem]]:
    """Find the rows whose id says that they sum up the others. A participant's row among them is a problem."""
    found = []
    problems = []
    for row, label in _from_first_total(_last_ids(part, wanted)).items():
        if _is_name(label):
            found.append(row)
        elif label.strip() and _has_values(part, row, wanted):
            complaint = "the row comes after one that sums up the others."
            problems.append(Problem(complaint, "Remove the rows of totals.", part.file, part.rows[row]))
    return found, problems


def footnotes(part: Part, wanted: Wanted) -> list[int]:
    """Find the last rows that have a sentence for an id and no values, under ids that are no sentences."""
    labels = _last_ids(part, wanted)
    sentences = [row for row, label in labels.items() if len(label.split()) >= _WORDS_OF_A_SENTENCE]
    if not sentences or sentences[0] == min(labels):
        return []
    return [] if any(_has_values(part, row, wanted) for row in labels if row >= sentences[0]) else sentences


def _last_ids(part: Part, wanted: Wanted) -> dict[int, str]:
    if len(wanted.settings.id) != 1 or not wanted.ids or wanted.ids[0] not in part.columns:
        return {}
    return _last_cells(part.columns[wanted.ids[0]])


def _last_cells(cells: pl.Series) -> dict[int, str]:
    offset = max(len(cells) - _LAST_ROWS, 0)
    return dict(enumerate((cells.slice(offset) if offset else cells).to_list(), offset))


def _has_values(part: Part, row: int, wanted: Wanted) -> bool:
    values = (cells[row] for name, cells in part.columns.items() if name not in wanted.ids)
    return not _NO_VALUE.issuperset(map(fold, values))


def _from_first_total(labels: dict[int, str]) -> dict[int, str]:
    """Give the labels from the first that names a total to the end."""
    return dict(list(labels.items())[_first_total(list(labels.values())) :])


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
