"""How a column's values lie over the rows. A participant's id leaves a pattern there, whatever it is called."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise

from monitor.intake.cells import BLANKS
from monitor.intake.column_names import Kind, kind_of
from monitor.intake.read.parts import Part
from monitor.protocol.columns import FILE

NEARLY_ALL = 0.9
"""Real files have slips, so a pattern holds if this share of the rows follows it."""
_LONGEST_ID = 64  # a SHA-256 hash in hexadecimal
_NO_ID = re.compile(
    r"""
    [-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?     # a number with decimals
    | -\d+                                  # a negative number
    | \d{1,4}[-/.]\d\d?[-/.]\d\d.*          # a date
    | \d\d?:\d\d.*                          # a time
    | (\S+\s+){4}.* | [\[{<].*              # a sentence, JSON or HTML
    """,
    re.VERBOSE | re.DOTALL,
)


class Column:
    """A column of a sample of rows. Its blank cells are empty."""

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self.name = name
        self.kind = kind_of(name)
        self._given = cells

    @cached_property
    def cells(self) -> list[str]:
        cleaned = {cell: "" if cell.strip().casefold() in BLANKS else cell.strip() for cell in set(self._given)}
        return [cleaned[cell] for cell in self._given]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def counts(self) -> Counter[str]:
        """How many rows each value has."""
        return Counter(self.filled)

    @cached_property
    def could_be_ids(self) -> bool:
        """Whether most rows have a value, and the values are short labels or whole numbers."""
        fitting = [value for value in self.counts if len(value) <= _LONGEST_ID and not _NO_ID.fullmatch(value)]
        return len(self.filled) > len(self.cells) / 2 and len(fitting) >= NEARLY_ALL * len(self.counts)

    @property
    def is_constant(self) -> bool:
        return len(self.counts) == 1 and len(self.filled) > 1

    @property
    def is_unique(self) -> bool:
        return len(self.counts) == len(self.cells)

    @property
    def repeats(self) -> bool:
        """Whether most rows share their value with another."""
        return sum(count for count in self.counts.values() if count > 1) > len(self.filled) / 2

    @cached_property
    def is_in_blocks(self) -> bool:
        """Whether there are several values, each with a stretch of rows to itself: a, a, a, b, b, b."""
        stretches = sum(1 for _ in groupby(self.filled))
        return self.repeats and not self.is_constant and len(self.counts) >= NEARLY_ALL * stretches

    @property
    def is_balanced(self) -> bool:
        """Whether most values have the same number of rows, as people have trials. Sites differ in size."""
        [(_, values_of_that_size)] = Counter(self.counts.values()).most_common(1)
        return values_of_that_size > len(self.counts) / 2

    @property
    def counts_up(self) -> bool:
        """Whether it holds whole numbers that mostly rise by one from row to row."""
        if not all(value.isdecimal() and len(value) <= _LONGEST_ID for value in self.counts):
            return False
        steps = [int(later) - int(earlier) for earlier, later in pairwise(self.filled)]
        return steps.count(1) > len(steps) / 2

    @property
    def is_like_a_category(self) -> bool:
        """Whether it has just 0 and 1, or a few words: `patient` may say who is one, and `subject` may be Maths."""
        if self.counts.keys() == {"0", "1"}:
            return True
        return len(self.counts) <= 5 and not any(re.search(r"\d", value) for value in self.counts)

    def combinations_with(self, other: "Column") -> set[tuple[str, str]]:
        return {pair for pair in zip(self.cells, other.cells, strict=True) if all(pair)}

    def is_crossed_with(self, other: "Column") -> bool:
        """Whether each of its values meets several of the other's, and the other way round, as people meet trials."""
        return len(self.combinations_with(other)) >= 1.5 * max(len(self.counts), len(other.counts), 1)

    def is_stepped_through_by(self, other: "Column") -> bool:
        """Whether each of its values has each of the other's about once, as a person has each trial or visit."""
        return self.is_crossed_with(other) and len(self.combinations_with(other)) >= NEARLY_ALL * len(self.filled)


def first_rows(parts: Sequence[Part], most: int) -> dict[str, list[str]]:
    """Put equal shares of the files' first rows one under another, by column. `FILE` says whose each row is."""
    cells: dict[str, list[str]] = {name: [] for part in parts for name in part.columns}
    files: list[str] = []
    for position, part in enumerate(parts):
        height = min(len(part.rows), max(most // len(parts), 1))
        files += [str(position)] * height
        for name, column in cells.items():
            column += part.columns[name].head(height).to_list() if name in part.columns else [""] * height
    return cells | {FILE: files}


def has_trials(column: Column, columns: Sequence[Column]) -> bool:
    """Say whether a column that is named for trials or occasions varies within this one's values."""
    for other in columns:
        if other.kind not in (Kind.TRIAL, Kind.OCCASION) or other is column:
            continue
        if column.is_constant and other.counts_up:
            return True
        if column.is_stepped_through_by(other) or (other.kind is Kind.TRIAL and column.is_crossed_with(other)):
            return True
    return False


def is_named_for_people(column: Column, columns: Sequence[Column]) -> bool:
    """Say whether the name says that the column tells people apart, and its values bear that out."""
    if column.kind not in (Kind.PERSON, Kind.PERHAPS_PERSON) or not column.could_be_ids:
        return False
    if not column.repeats or has_trials(column, columns):
        return True
    if column.is_like_a_category:
        return False
    if column.kind is Kind.PERSON:
        return True
    # A `study_id` that never changes may be the study's own, and a `code` that comes and goes may be an answer.
    return column.is_in_blocks or any(map(column.is_stepped_through_by, columns))
