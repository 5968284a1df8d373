"""Rows that have one cell more than their header.

R's `write.table` begins each row with its name, and gives that column no heading. Other programs end each row with a
separator. To take one for the other would move every value into the next column.
"""

import re
from collections.abc import Sequence

from monitor.intake.problems import Unreadable
from monitor.intake.read.headers import Row, is_number
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import value_of

_CODE = re.compile(r"[^\W\d]\S*\d\S*")  # an id such as p07
_ROW_NUMBER = re.compile("[1-9][0-9]{0,8}")  # a row keeps its number when the table is sorted


def begin_with_names(file: str, header: Row, rows: Sequence[Row], wanted: Wanted, *, quoted_as_in_r: bool) -> bool:
    """Decide from the first rows whether each begins with a name. Refuse if that cannot be told."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    firsts = [row[0] for row in rows]
    moved = [row[1:] for row in rows]
    could_be_names = quoted_as_in_r or all(map(_ROW_NUMBER.fullmatch, firsts)) or firsts == _ids(header, moved, wanted)
    if len(set(firsts)) < len(firsts) or not could_be_names:
        return False

    only_moved_has_ids = _has_codes(header, moved, wanted) and not _has_codes(header, rows, wanted)
    if any(row[-1].strip() for row in rows):
        return quoted_as_in_r or only_moved_has_ids  # or else the rows are refused as too long
    if not _makes_sense(header, moved, wanted):
        return False
    if only_moved_has_ids or not _makes_sense(header, rows, wanted):
        return True
    if not wanted.uses:
        return quoted_as_in_r
    complaint = "each row has one cell more than the header: it begins with R's row number, or ends with a separator."
    remedy = "List a name for every column in `columns` under [data], with `label_rows = 1`."
    raise Unreadable(file, complaint, remedy)


def _ids(header: Row, rows: Sequence[Row], wanted: Wanted) -> list[str]:
    """Give the cells of the id's column, or else of the first."""
    places = (place for place, heading in enumerate(header) if wanted.name_of(heading) in wanted.ids)
    place = next(places, 0)
    return [row[place] for row in rows]


def _has_codes(header: Row, rows: Sequence[Row], wanted: Wanted) -> bool:
    return all(_CODE.fullmatch(cell.strip()) for cell in _ids(header, rows, wanted))


def _makes_sense(header: Row, rows: Sequence[Row], wanted: Wanted) -> bool:
    """Whether each wanted column holds the kind of value that the protocol expects of it."""
    for place, name in enumerate(map(wanted.name_of, header)):
        if name not in wanted.names:
            continue
        cells = [row[place] for row in rows if row[place].strip()]
        if not cells:
            return False
        if name in wanted.ids and any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in cells):
            return False
        labels = wanted.labels(name)
        could_be_used = any(is_number(cell) or value_of(cell) in labels for cell in cells)
        if name in wanted.numeric and not could_be_used:
            return False
    return True
