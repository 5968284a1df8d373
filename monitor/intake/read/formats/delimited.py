"""CSV and its relatives. The separator is the one under which the protocol's column names appear."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from monitor.intake import limits
from monitor.intake.read.formats import dialects
from monitor.intake.read.formats.lines import Lines, survey
from monitor.intake.read.formats.text import start_of_text
from monitor.intake.read.grids import from_grid
from monitor.intake.read.headers import HEADER_WITHIN, Match, Row, filled_width, find_header, is_number
from monitor.intake.read.parts import Part
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import fold

SEPARATORS = ",;\t| "
_QUOTED_AS_IN_R = re.compile(rb'(?:"[^"\r\n]*"[,;\t |]?)+\r?\n"(?:\d+"[,;|]|[^"\r\n]+"[ \t])')


@dataclass
class _Layout:
    separator: str
    match: Match
    header: Row


class _Text:
    """A grid of plain CSV."""

    def __init__(self, data: bytes, lines: Lines, separator: str, original: bytes) -> None:
        self._data = data
        self._starts = lines.starts
        self._separator = separator
        self._original = original
        self.widths = lines.widths
        self.ends_mid_line = not original.endswith((b"\n", b"\r"))

    def rows(self, start: int, stop: int) -> Iterator[Row]:
        indexes = range(start, min(stop, len(self.widths)))
        texts = (self._data[self._starts[index] : self._starts[index + 1]].decode() for index in indexes)
        return csv.reader(texts, delimiter=self._separator)

    def columns(self, start: int, stop: int, places: dict[str, int]) -> pl.DataFrame:
        data, lines_above, rows_above = self._for_polars(start, stop, max(places.values()) + 1)
        frame = pl.read_csv(
            data,
            separator=self._separator,
            has_header=False,
            skip_lines=lines_above,
            infer_schema=False,
            columns=list(places.values()),
            truncate_ragged_lines=True,
            empty_string_is_null=False,
        ).slice(rows_above)
        frame.columns = list(places)
        return frame

    def is_quoted_as_in_r(self, header_index: int) -> bool:
        lines = islice(io.BytesIO(self._original), header_index, header_index + 2)
        return bool(_QUOTED_AS_IN_R.match(b"".join(lines).removeprefix(BOM_UTF8)))

    def _for_polars(self, start: int, stop: int, width: int) -> tuple[bytes, int, int]:
        """Give bytes that end with these rows, how many lines to skip, and how many more rows stand above them.

        Polars takes the width from the first row. Where it would misread the file as it is, the rows are copied
        under one of our own.
        """
        first, last = self._starts[[start, stop]]
        is_wide_enough = start < stop and self.widths[start] >= max(width, 2)
        could_pass_for_zlib = self._data.startswith(b"x")
        if is_wide_enough and last == len(self._data) and not could_pass_for_zlib:
            return self._data, self._data.count(b"\n", 0, first), 0
        own_row = (self._separator.join("0" * width) + "\n").encode()
        ending = b"\n" if start < stop and last > len(self._data) else b""
        return b"".join([own_row, memoryview(self._data)[first:last], ending]), 0, 1


def read(file: str, data: bytes, wanted: Wanted, *, may_break_off: bool) -> Part:
    """Read UTF-8. With `may_break_off`, a file that ends inside a quoted cell gives the rows before it."""
    if data.find(BOM_UTF8[:1], 1) > 0:
        data = data.replace(b"\n" + BOM_UTF8, b"\n")  # where files were joined, each has its own
    head = list(islice(dialects.lines_of(data), 2 * HEADER_WITHIN))
    limits.enforce(max(map(len, head)), limits.LINE_CHARACTERS, "characters on one line", file)
    layout = _layout(head, wanted)
    if not wanted.settings.columns and (not layout.match.score or _is_prose(head, layout)):
        # A file with none of the columns should be told that, and not what is wrong with its quotes.
        separator = _likely_separator(head)
        first_row = next(filter(filled_width, dialects.split(head, separator)), [])
        return Part(file, first_row, {}, [], separator)

    whole = _without_open_last_line(file, data, layout.separator) if may_break_off else data
    part = from_grid(file, _grid(file, whole, layout, wanted), wanted, layout.match.score)
    part.separator = layout.separator
    if len(whole) < len(data):
        part.notes.append(f"{file}: its last row is cut short, and was left out.")
    return part


def _without_open_last_line(file: str, data: bytes, separator: str) -> bytes:
    start = data.rfind(b"\n") + 1
    last = data[start:]
    if (
        start
        and last.count(b'"') % 2
        and survey(file, last + b'"', separator)
        and survey(file, data[:start], separator)
    ):
        return data[:start]
    return data


def _grid(file: str, data: bytes, layout: _Layout, wanted: Wanted) -> _Text:
    separator = layout.separator
    plain = data
    lines = survey(file, data, separator)
    if not lines or _needs_care(data, lines, separator):
        plain = dialects.as_plain_csv(file, data, separator, layout.header)
        lines = survey(file, plain, separator)
        assert lines is not None
    _refuse_swallowed_rows(file, plain, lines, layout, wanted)
    return _Text(plain, lines, separator, data)


def _refuse_swallowed_rows(file: str, data: bytes, lines: Lines, layout: _Layout, wanted: Wanted) -> None:
    """One typed answer may begin with a quotation mark and a later one end with one, which makes one cell of them.

    Then each line of that row has all the cells of a row, and a number wherever one belongs.
    """
    if not len(lines.breaks_in_cells):
        return
    separator = layout.separator.encode()
    numeric = [place for place, heading in enumerate(layout.header) if wanted.name_of(heading) in wanted.numeric]
    for index in np.unique(np.searchsorted(lines.starts, lines.breaks_in_cells, "right") - 1).tolist():
        own = data[lines.starts[index] : lines.starts[index + 1]].splitlines()
        if numeric and all(line.count(separator) + 1 == len(layout.header) for line in own):
            cells = [line.split(separator)[place].decode().strip() for line in own for place in numeric]
            if all(is_number(cell) or not cell for cell in cells) and sum(map(bool, cells)) > len(numeric):
                raise dialects.unclosed(file, index + 1)


def _needs_care(data: bytes, lines: Lines, separator: str) -> bool:
    """Whether a file that keeps to the rules of CSV may still mean something else by its spaces or quotes."""
    if separator == " ":
        return data.startswith(b" ", start_of_text(data)) or b"  " in data or b"\n " in data
    return separator == "\t" and len(lines.breaks_in_cells) > 0


def _layout(head: list[str], wanted: Wanted) -> _Layout:
    """Try each separator on the first lines."""
    text = "".join(head)
    folded = fold(text)
    possible = sum(name.replace('"', "") in folded.replace('"', "") for name in wanted.names_in_files)
    layouts = []
    for separator in SEPARATORS:
        if separator not in text and separator != "\t":
            continue
        match = find_header(dialects.split(head, separator), wanted, possible)
        header = wanted.settings.columns or next(islice(dialects.split(head, separator), match.index, None), [])
        layouts.append(_Layout(separator, match, header))
        if match.score == possible > 0 and len(header) > 1 and not wanted.settings.columns:
            return layouts[-1]
    # In a file of one column every separator finds its name, and one that splits nothing is right.
    return max(layouts, key=lambda layout: (layout.match.score, _splits_no_further(head, layout)))


def _rows_below(head: list[str], layout: _Layout) -> list[Row]:
    rows = islice(dialects.split(head, layout.separator), layout.match.index + 1, HEADER_WITHIN)
    return [row for row in rows if row]


def _splits_no_further(head: list[str], layout: _Layout) -> bool:
    return all(len(row) <= len(layout.header) for row in _rows_below(head, layout))


def _is_prose(head: list[str], layout: _Layout) -> bool:
    """Whether a name was found only as a word in running text, such as a log's or a README's."""
    if layout.separator != " ":
        return False
    widths = [filled_width(row) for row in _rows_below(head, layout)]
    fitting = [width for width in widths if abs(width - filled_width(layout.header)) <= 1]
    return len(fitting) < len(widths) / 2


def _likely_separator(head: list[str]) -> str:
    first = next((line for line in head if line.strip()), "")
    return next((separator for separator in "\t;,|" if separator in first), " ")
