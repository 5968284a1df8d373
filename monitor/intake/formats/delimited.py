"""CSV and its relatives. The separator is the one under which the protocol's column names appear."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.tables import HEADER_WITHIN, Table, Wanted, find_header, from_grid

SEPARATORS = ",;\t| "
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTE_AS_TEXT = re.compile(r'(?:^|\t)"[^"\t\r\n]*" *[^"\t\r\n ]', re.MULTILINE)  # which no quoted cell can look like
_ROW_NAMES = re.compile(r'(?:"[^"\r\n]*"[ \t]?)+\r?\n"\d+"[ \t]')  # as R's write.table gives

csv.field_size_limit(limits.LINE_CHARACTERS)  # jsPsych can put a recording in one cell


def read(file: str, text: str, wanted: Wanted) -> Table:
    def fit(separator: str) -> tuple[int, bool]:
        head: list[list[str]] = []
        with suppress(Unreadable):
            head.extend(islice(_rows(file, text, separator, strict=False), HEADER_WITHIN))
        score, at = find_header(head, wanted)
        # In a file of one column every separator finds its name, and one that splits nothing is right.
        return score, all(len(row) <= len(head[at]) for row in head[at + 1 :])

    present = [separator for separator in SEPARATORS if separator in text[:1_000_000] or separator == "\t"]
    fits = {separator: fit(separator) for separator in present}
    separator = max(fits, key=fits.__getitem__)
    # A file with none of the columns should be told that, and not what is wrong with its quotes.
    grid = _rows(file, text, separator, strict=bool(fits[separator][0] or wanted.settings.columns))
    if separator in " \t" and _ROW_NAMES.match(text):
        header, first = next(grid), next(grid)
        grid = chain([["", *header] if len(first) == len(header) + 1 else header, first], grid)
    table = from_grid(file, grid, wanted, ends_mid_line=not text.endswith(("\n", "\r")))
    table.separator = separator
    return table


def _rows(file: str, text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    def lines() -> Iterator[str]:
        for found in _LINE.finditer(text):
            if len(line := found[0]) > limits.COLUMNS:
                limits.enforce(len(line), limits.LINE_CHARACTERS, "characters on one line", file)
            yield line.lstrip(" ") if separator == " " else line

    # Strict, because a stray quote would otherwise swallow the rows after it without a word.
    unquoted = separator == "\t" and "\t" in text and '"' in text and _QUOTE_AS_TEXT.search(text)
    reader = csv.reader(
        lines(), delimiter=separator, skipinitialspace=True, strict=strict, quotechar=None if unquoted else '"'
    )
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if number > 2 * limits.ROWS:
                limits.enforce(number, limits.ROWS, "rows", file)
            yield row
    except csv.Error:
        mend = "Close or remove the quote. If the file was still being written, send it again."
        raise Unreadable(file, "a quotation mark is not closed where its cell ends.", mend, number + 1) from None
