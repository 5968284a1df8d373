"""Which rows of a sheet or a text file name its columns, or describe them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from monitor.intake import limits
from monitor.intake.column_names import Kind, kind_of
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold, value_of

HEADER_WITHIN = 100  # rows
_MOST_TITLES = 10  # more rows of text than this are data
Row = Sequence[str]

_DESCRIBED_BY_QUALTRICS = {("v1", "responseid"), ("responseid", "response id"), ("startdate", "start date")}


@dataclass(frozen=True)
class Match:
    """The row that is most like a header."""

    score: int
    """0 if no row is like one."""
    index: int
    """-1 if the protocol lists the columns, because the file does not."""


def find_header(rows: Iterable[Row], wanted: Wanted, enough: int | None = None) -> Match:
    """Find the first row with the most wanted names. The search ends at a row that has `enough` of them."""
    head = islice(rows, HEADER_WITHIN)
    if wanted.settings.columns:
        return Match(sum(len(row) == len(wanted.settings.columns) for row in head), -1)
    if not wanted.uses:
        return _row_of_names(list(head))
    best = Match(0, 0)
    for index, row in enumerate(head):
        score = len(wanted.names.intersection(map(wanted.name_of, row[: limits.COLUMNS])))
        if score > best.score:
            best = Match(score, index)
        if score >= (enough or len(wanted.names)):
            break
    return best


def _row_of_names(head: list[Row]) -> Match:
    """With no names to look for, find a row of text that is about as wide as most rows are.

    Its score counts its cells and the numbers under them, since the right separator and the right sheet show most.
    """
    widths = Counter(len(row) for row in head if any(row))
    if not widths:
        return Match(0, 0)
    usual = widths.most_common(1)[0][0]
    filled = Counter(filled_width(row) for row in head if any(row)).most_common(1)[0][0]
    numbers = [sum(map(is_number, row[: limits.COLUMNS])) for row in head]
    candidates = []
    for index, row in enumerate(head):
        names = sum(1 for cell in row[: limits.COLUMNS] if cell.strip()) - numbers[index]
        # Rows may end with a separator that the header lacks, or begin with a name that R gave them.
        wide_enough = len(row) >= min(usual, filled) or (len(row) == usual - 1 and names > 1)
        if wide_enough and names > filled_width(row) / 2 and names >= min(filled, 2):
            candidates.append(index)
    if not candidates:
        return Match(0, 0)

    # A title can be as wide as the header, and both stand above the first numbers.
    first = candidates[0]
    first_numbers = next((index for index in range(first + 1, len(head)) if numbers[index]), first + 1)
    above = [index for index in candidates if index < first_numbers]
    if len(above) > _MOST_TITLES or label_rows(head[first], head[first + 1 :]):
        above = [first]
    best = max(above, key=lambda index: _likeness_to_a_header(head[index], head[index + 1 :], filled))
    return Match(min(len(head[best]), usual) + sum(numbers[best + 1 :]), best)


def _likeness_to_a_header(row: Row, below: list[Row], width: int) -> tuple[bool, bool, bool]:
    """Rank a row: a header reaches the last column, stands right above its rows, and often names the participant."""
    names_people = any(kind_of(cell) in (Kind.PERSON, Kind.PERHAPS_PERSON) for cell in row[: limits.COLUMNS])
    return filled_width(row) >= width, bool(below and filled_width(below[0])), names_people


def is_header_again(row: Row, header: Row, wanted: Wanted) -> bool:
    """Whether a row is the header of another file that was joined on, with its columns in any order."""
    names = [name for name in map(wanted.name_of, row) if name]
    known = set(map(wanted.name_of, header)) - {""}
    shared = known.intersection(names)
    # `correct` may be both a column's name and a value in it. The name of a column of numbers is hardly a value.
    names_a_label = any(name in wanted.labels(name) for name in shared)
    names_a_number = any(name in wanted.numeric and not wanted.labels(name) for name in shared)
    names_the_id = not shared.isdisjoint(wanted.ids)
    if len(known) == 1:
        return names == list(known) and not names_a_label
    if names_the_id and names_a_number:
        return True
    if len(shared) < 2 or any(map(is_number, set(names) - known)):
        return False
    if names_a_number and len(shared) > len(names) / 2:
        return True
    if names_a_label and not (names_the_id or names_a_number or shared == known):
        return False
    telling = known.intersection(wanted.ids) or known & wanted.names or known
    return telling <= shared


def is_header_of_another_table(row: Row, header: Row, wanted: Wanted) -> bool:
    """Whether a row seems to begin a file that has another separator, or shares only the id's column."""
    if filled_width(row) == 1 < len(header):
        return is_header_again(re.split(r"[,;\t|]", row[0].replace('"', "")), header, wanted)
    places = [place for place, cell in enumerate(row) if wanted.name_of(cell) in wanted.ids]
    if not places or any(map(is_number, row)):
        return False
    return len(row) != len(header) or wanted.name_of(header[places[0]]) in wanted.ids


def is_like_data(row: Row, header: Row, wanted: Wanted) -> bool:
    """Whether a row above the header has the same shape as those below it, with numbers where they belong."""
    width = filled_width(header)
    cells = dict(zip(map(wanted.name_of, header), row, strict=False))
    numbers = [cell for name, cell in cells.items() if name in wanted.numeric]
    # Two cells are more often a setting, such as "Year, 2027", unless the first is an id such as p07.
    is_setting = width <= 2 and not any(character.isdigit() for character in row[0])
    return filled_width(row) == width and bool(numbers) and all(map(is_number, numbers)) and not is_setting


def label_rows(header: Row, below: Iterable[Row]) -> int:
    """Count the rows up to the last that describes the columns: SoSci has texts, and Qualtrics import ids too."""
    filled = list(islice(((count, row) for count, row in enumerate(below, 1) if filled_width(row)), 2))
    for count, row in filled:
        if "ImportId" in "".join(row) and any(cell.lstrip().startswith(('{"ImportId"', "{'ImportId'")) for cell in row):
            return count
    for count, row in filled[:1]:
        for name, cell in zip(map(fold, header), map(fold, row), strict=False):
            if (name, cell) in _DESCRIBED_BY_QUALTRICS or (name == "case" and cell.startswith("interview")):
                return count
    return 0


def is_from_qualtrics(header: Row, labels: Sequence[Row]) -> bool:
    """Its own column gives it away, even once the rows that describe the columns have been deleted."""
    return any("ResponseI" in text or "ImportId" in text for text in map("".join, [header, *labels]))


def is_psychopy_summary(first_row: Row, wanted: Wanted) -> bool:
    """PsychoPy can write a file for each loop, with a row for each condition and columns such as `rt_mean`."""
    if not any(cell.endswith("_raw") for cell in first_row):
        return False
    names = set(map(wanted.name_of, first_row))
    summed = {name for name in names if name.endswith(("_raw", "_mean", "_std"))}
    has_means = any(name.endswith("_mean") for name in summed)
    return "n" in names and has_means and summed.isdisjoint(wanted.names) and names.isdisjoint(wanted.ids)


def filled_width(row: Row) -> int:
    """Count a row's cells up to the last one that is not blank."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def is_number(cell: str) -> bool:
    return type(value_of(cell.replace(",", "."))) is float
