"""Text files that are not plain CSV, written again as plain CSV.

That covers old Macs' line endings, columns lined up with spaces, and the ways in which lab software quotes.
"""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.headers import Row, filled_width
from monitor.intake.read.parts import limit_lines

_LINES_IN_A_CELL = 100
_TRIES_FOR_A_ROW = 100_000

csv.field_size_limit(limits.LINE_CHARACTERS)  # jsPsych can put a recording in one cell


def lines_of(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")


def split(lines: Iterable[str], separator: str, **options: Any) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.lstrip(" ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)


def as_plain_csv(file: str, data: bytes, separator: str, header: Row) -> bytes:
    """Write the same rows again, with the same separator."""
    # R escapes a quote with a backslash, and many tools with tabs quote nothing.
    dialects: list[dict[str, Any]] = [{}]
    if b'\\"' in data:
        dialects.append({"escapechar": "\\"})
    if separator == " ":
        return _written(file, _spaced_rows(file, data, header, _first_that_fits(data, dialects)), separator)
    for dialect in dialects:
        with suppress(csv.Error):
            return _written(file, _strict_rows(data, separator, dialect, len(header)), separator)
    if separator == "\t" and _quotes_are_text(data):
        return _written(file, split(lines_of(data), separator, quoting=csv.QUOTE_NONE), separator)
    return _written(file, _psychopy_rows(file, data, separator, len(header)), separator)


def _written(file: str, rows: Iterable[Row], separator: str) -> bytes:
    text = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    for number, row in enumerate(rows, 1):
        limit_lines(file, number)
        writer.writerow(row)
    return text.detach().getvalue()


def _strict_rows(data: bytes, separator: str, dialect: dict[str, Any], width: int | None = None) -> Iterator[Row]:
    """Raises `csv.Error` at a stray quote, which would otherwise swallow the rows after it."""
    for row in split(lines_of(data), separator, strict=True, **dialect):
        if separator == "\t" and any(_holds_rows(cell, separator) for cell in row):
            raise csv.Error
        if width and _is_split_at_a_quote(row, width):
            raise csv.Error
        yield row


def _is_split_at_a_quote(row: Row, width: int) -> bool:
    return len(row) > width and any(cell.endswith('"') and cell.count('"') % 2 for cell in row)


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a cell has swallowed rows, as when one comment begins with a quotation mark and a later one ends so."""
    if "\n" not in cell:
        return False
    lines = cell.split("\n")
    return separator in lines[1] and separator in lines[-1]


def _quotes_are_text(data: bytes) -> bool:
    """Whether, between tabs, some cell goes on after its closing quote, and none is left open."""
    cells = (cell.strip() for line in lines_of(data) for cell in line.split("\t"))
    return any(cell.startswith('"') and cell.count('"') > 1 and not cell.endswith('"') for cell in cells)


def unclosed(file: str, number: int) -> Unreadable:
    remedy = "Close or remove the quote. If the file was still being written, send it again."
    return Unreadable(file, "a quotation mark is not closed where its cell ends.", remedy, number)


# Columns that are separated by spaces.


def _first_that_fits(data: bytes, dialects: list[dict[str, Any]]) -> dict[str, Any]:
    if len(dialects) == 1:
        return dialects[0]
    for dialect in dialects:
        with suppress(csv.Error):
            deque(_strict_rows(data, " ", dialect), maxlen=0)
            return dialect
    return {}


def _spaced_rows(file: str, data: bytes, header: Row, dialect: dict[str, Any]) -> Iterator[Row]:
    """Several spaces together are one separator, unless the row then lacks a cell: an empty one stood between them."""
    width = filled_width(header)
    by_runs = _strict_rows(data, " ", dialect)
    by_single_spaces = csv.reader(lines_of(data), delimiter=" ", **dialect)
    is_below_header = not any(row == header for row in islice(split(lines_of(data), " "), _LINES_IN_A_CELL))
    is_lined_up = False
    number = 0
    try:
        for number, (row, exact) in enumerate(zip(by_runs, by_single_spaces, strict=False), 1):
            is_below_header |= row == header
            filled = filled_width(row)
            has_gap = filled_width(exact) > filled
            if not is_below_header or not filled:
                yield row
            elif filled >= width or (len(row) >= width and not has_gap and not is_lined_up):
                is_lined_up |= has_gap
                yield row[: max(filled, len(header))]
            elif not is_lined_up and (not has_gap or filled_width(exact) <= width <= len(exact)):
                yield exact
            else:
                complaint = f"has only {filled} of the {width} cells, and spaces do not show which one is empty."
                raise Unreadable(file, complaint, "Write NA in the empty cell, or save the file with commas.", number)
    except csv.Error:
        raise unclosed(file, number + 1) from None


# PsychoPy puts quotes around a cell that holds the separator or a line break, and does not double those inside it.


def _psychopy_rows(file: str, data: bytes, separator: str, width: int) -> Iterator[Row]:
    lines = lines_of(data)
    for number, line in enumerate(lines, 1):
        text = ""
        for more in chain([line], islice(lines, _LINES_IN_A_CELL)):
            text += more
            readings = _readings(text.rstrip("\r\n"), separator, width)
            if readings:
                break
        if len(readings) != 1:
            raise unclosed(file, number)
        yield readings[0]


def _readings(text: str, separator: str, width: int) -> list[Row]:
    """List the ways to read a row's text, or two of them if there are more."""
    with suppress(csv.Error):
        rows = list(split(io.StringIO(text, newline=""), separator, strict=True)) or [[]]
        if len(rows) == 1 and not _is_split_at_a_quote(rows[0], width):
            return [] if any(_holds_rows(cell, separator) and separator == "\t" for cell in rows[0]) else [rows[0]]
    if separator not in text and text.count('"') % 2 == 0:
        return [[text]]  # a title
    return list(islice(_rows_of_width(text.split(separator), separator, width), 2))


def _rows_of_width(pieces: list[str], separator: str, width: int) -> Iterator[Row]:
    """Join the pieces between separators into `width` cells, in every way that the quotes allow."""
    closing = [place for place, piece in enumerate(pieces) if piece.endswith('"')]
    partial: list[tuple[int, list[str]]] = [(0, [])]
    for _ in range(_TRIES_FOR_A_ROW):
        if not partial:
            return
        place, cells = partial.pop()
        while place < len(pieces) and not pieces[place].startswith('"') and "\n" not in pieces[place]:
            cells.append(pieces[place])
            place += 1
        if place == len(pieces) and len(cells) == width:
            yield cells
        elif place < len(pieces) and len(cells) < width <= len(cells) + len(pieces) - place:
            partial += [(after, [*cells, cell]) for after, cell in _cells_from(pieces, place, closing, separator)]
    yield from ([], [])  # with so many ways left to try, no single reading can be trusted


def _cells_from(pieces: list[str], place: int, closing: list[int], separator: str) -> Iterator[tuple[int, str]]:
    """Give each cell that could begin with this piece, and the place after it."""
    piece = pieces[place]
    if not piece.startswith('"'):
        return
    if "\n" not in piece and piece.count('"') % 2 == 0 and not piece.endswith('"'):
        yield place + 1, piece  # "Blue" was hard
    for last in (last for last in closing if last >= place):
        cell = separator.join(pieces[place : last + 1])
        swallows_rows = "\n" in cell and (cell.count('"') % 2 == 1 or _holds_rows(cell, separator))
        if len(cell) > 1 and not swallows_rows:
            yield last + 1, cell[1:-1]
