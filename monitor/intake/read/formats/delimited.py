"""CSV and its relatives. The separator is the one under which the protocol's column names appear."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.grids import HEADER_WITHIN, Table, Wanted, find_header, from_grid

SEPARATORS = ",;\t| "
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTE_AS_TEXT = re.compile(r'(?:^|\t)"[^"\t\r\n]*" *[^"\t\r\n ]', re.MULTILINE)
_ROW_NAMES = re.compile(r'(?:"[^"\r\n]*"[ \t]?)+\r?\n"\d+"[ \t]')  # as R's write.table gives

csv.field_size_limit(limits.LINE_CHARACTERS)  # jsPsych can put a recording in one cell


def read(file: str, text: str, wanted: Wanted) -> Table:
    def fit(separator: str) -> tuple[int, bool]:
        head: list[list[str]] = []
        with suppress(Unreadable):
            head.extend(islice(_rows(file, text, separator, quotings[separator], strict=False), HEADER_WITHIN))
        score, at = find_header(head, wanted)
        # In a file of one column every separator finds its name, and one that splits nothing is right.
        return score, all(len(row) <= len(head[at]) for row in head[at + 1 :])

    present = [separator for separator in SEPARATORS if separator in text[:1_000_000] or separator == "\t"]
    quotings = {separator: _quoting(text, separator) for separator in present}
    fits = {separator: fit(separator) for separator in present}
    separator = max(fits, key=fits.__getitem__)
    # A file with none of the columns should be told that, and not what is wrong with its quotes.
    grid = _rows(file, text, separator, quotings[separator], strict=bool(fits[separator][0] or wanted.settings.columns))
    if separator in " \t" and _ROW_NAMES.match(text):
        header, first = next(grid), next(grid)
        grid = chain([["", *header] if len(first) == len(header) + 1 else header, first], grid)
    table = from_grid(file, grid, wanted, ends_mid_line=not text.endswith(("\n", "\r")))
    table.separator = separator
    return table


def _quoting(text: str, separator: str) -> dict[str, Any]:
    """Where the usual way fails: R escapes a quote with a backslash, and many tools with tabs quote nothing."""
    others: list[dict[str, Any]] = [{"escapechar": "\\"}] if separator in " \t" and '\\"' in text else []
    if separator == "\t" and '"' in text and "\t" in text and _QUOTE_AS_TEXT.search(text):
        others.append({"quotechar": None})
    for quoting in [{}, *others] if others else ():
        with suppress(Unreadable):
            deque(_rows("", text, separator, quoting, strict=True), maxlen=0)
            return quoting
    return {}


def _holds_rows(cell: str) -> bool:
    """As when one comment begins with a quotation mark, and a later one ends with one."""
    return "\t" in cell.partition("\n")[2].partition("\n")[0] and "\t" in cell.rpartition("\n")[2]


def _rows(file: str, text: str, separator: str, quoting: dict[str, Any], *, strict: bool) -> Iterator[list[str]]:
    def lines() -> Iterator[str]:
        for found in _LINE.finditer(text):
            if len(whole := found[0]) > limits.COLUMNS:
                limits.enforce(len(whole), limits.LINE_CHARACTERS, "characters on one line", file)
            yield whole.lstrip(" ") if separator == " " else whole

    # Strict, because a stray quote would otherwise swallow the rows after it without a word.
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=strict, **quoting)
    number = line = 0
    try:
        for number, row in enumerate(reader, 1):
            if number > 2 * limits.ROWS:
                limits.enforce(number, limits.ROWS, "rows", file)
            if separator == "\t" and reader.line_num > line + 1 and any(map(_holds_rows, row)):
                raise csv.Error
            line = reader.line_num
            yield row
    except csv.Error:
        remedy = "Close or remove the quote. If the file was still being written, send it again."
        raise Unreadable(file, "a quotation mark is not closed where its cell ends.", remedy, number + 1) from None
