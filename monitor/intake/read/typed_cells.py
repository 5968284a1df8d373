"""Cells that have types, as in a workbook or a data frame, written as text."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from monitor.intake.texts import series_of

POINT_OR_THOUSANDS = r"[+−-]?[1-9]\d{0,2}\.\d{3}"
"""A number such as 1.250, which is 1250 where the decimal mark is a comma."""

_POINT_OR_THOUSANDS = re.compile(POINT_OR_THOUSANDS)
_SURROGATE = re.compile("[\ud800-\udfff]")


def text_of(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if type(cell).__module__ == "numpy" and cell.dtype.kind == "f":
        return text_of(float(str(cell)))  # in single precision, 0.7 must not become 0.699999988
    return str(cell)


def column_of(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells))
    if kinds <= {float, type(None)}:
        return column_of_numbers(pl.Series(cells, dtype=pl.Float64))
    return column_of_texts(cells if kinds == {str} else list(map(text_of, cells)))


def column_of_texts(texts: Sequence[str]) -> pl.Series:
    try:
        return series_of(texts)
    except UnicodeEncodeError:
        # Half a character is no text. As NUL it is refused later, with its row and column.
        return series_of([_SURROGATE.sub("\0", text) for text in texts])


def column_of_numbers(numbers: pl.Series) -> pl.Series:
    """Write numbers as a spreadsheet shows them: 7.0 is 7, and what is missing is blank."""
    text = pl.first().fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    return numbers.to_frame().select(text).to_series()


def doubtful_texts(cells: Sequence[Any]) -> set[str]:
    """Find the cells such as "1.250" that are held as text, and not as numbers."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and "." in cell]
    return set(filter(_POINT_OR_THOUSANDS.fullmatch, texts))
