"""How a cell and a value in a protocol are compared: whatever their case, spacing or spelling as a number."""

import re
import unicodedata

from monitor.stats.arrays import LARGEST

Value = float | bool | str
"""A number, a truth value (which equals 1 or 0), or a folded label."""

_TRUTH = {"true": True, "false": False}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(33, 127)}  # as an East Asian keyboard types ASCII


def fold(text: str) -> str:
    text = " ".join(text.split())
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.translate(_FULL_WIDTH).casefold())


def value_of(given: str | float | bool) -> Value:
    if not isinstance(given, str):
        return given if isinstance(given, bool) else float(given)
    try:
        # float() also reads "1_000", "nan" and "inf", none of which is a measurement.
        if -LARGEST <= (number := float(given)) <= LARGEST and "_" not in given:
            return number
    except ValueError:
        pass
    label = fold(given)
    return _TRUTH.get(label, label)


def id_value_of(given: str | float | bool) -> Value:
    """In a column of ids, 007 is not 7."""
    return given.strip() if isinstance(given, str) and re.fullmatch(r"0\d+", given.strip()) else value_of(given)


def spelt(value: Value | None, digits: int = 15) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value if isinstance(value, str) else f"{value:.{digits}g}"
