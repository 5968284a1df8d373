"""What some data files show of their protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from monitor.intake.drafting.ids import find_id
from monitor.intake.drafting.sample import Sample, sample_of
from monitor.intake.problems import printable
from monitor.intake.row_patterns import Column
from monitor.intake.uploads import Upload
from monitor.notation.values import fold, value_of

_MOST_LEVELS = 8
_LONGEST_LEVEL = 40
# Qualtrics counts these as finished. Its Status holds either the labels or their codes.
_NO_PARTICIPANT = [
    "Survey Preview", "Survey Test", "Spam", "Survey Preview Spam", "Imported Spam", "Offline Survey Preview",
    1, 2, 8, 9, 12, 17,
]  # fmt: skip


@dataclass(frozen=True)
class Draft:
    columns: list[str]
    numeric: list[str]
    """The columns that hold only numbers."""
    levels: dict[str, list[str]]
    """The labels of each column that has only a few."""
    id: str | None
    """None if the rows leave it open."""
    where: dict[str, Any]
    has_trials: bool
    """Whether an id has several rows."""
    usual_rows: int | None
    """A number of rows that nine in ten ids reach, if that is known."""


def draft_from(uploads: Sequence[Upload]) -> Draft:
    sample = sample_of(uploads)
    id_column = find_id(sample)
    others = [column for column in sample.columns if column is not id_column]
    with_few_labels = filter(_has_few_labels, others)
    return Draft(
        columns=[column.name for column in sample.columns],
        numeric=[column.name for column in others if column.counts and all(map(_is_number, column.counts))],
        levels={column.name: sorted(map(printable, column.counts)) for column in with_few_labels},
        id=id_column.name if id_column else None,
        where=_qualtrics_filter(sample),
        has_trials=id_column is not None and id_column.repeats,
        usual_rows=_usual_rows(id_column) if id_column and sample.is_whole else None,
    )


def _is_number(cell: str) -> bool:
    return isinstance(value_of(cell.replace(",", ".")), float)


def _has_few_labels(column: Column) -> bool:
    return 2 <= len(column.counts) <= _MOST_LEVELS and max(map(len, column.counts)) <= _LONGEST_LEVEL


def _usual_rows(id_column: Column) -> int:
    sizes = sorted(id_column.counts.values())
    return sizes[len(sizes) // 10]


def _qualtrics_filter(sample: Sample) -> dict[str, Any]:
    """Return the `where` that keeps the finished responses of real participants, if this is a Qualtrics export."""
    by_name = {fold(column.name): column for column in sample.columns}
    if not {"responseid", "finished", "status"} <= by_name.keys():
        return {}
    return {by_name["finished"].name: True, by_name["status"].name: {"not": _NO_PARTICIPANT}}
