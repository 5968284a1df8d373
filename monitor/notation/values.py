"""How a cell and a value in a protocol are compared: whatever their case, spacing or spelling as a number."""

import re
import unicodedata

from monitor.stats.arrays import LARGEST

Value = float | bool | str
"""A number, a truth value (which equals 1 or 0), or a folded label."""

_TRUTH = {"true": True, "false": False}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(33, 127)}  # as an East Asian keyboard types ASCII


def fold(text: str) -> str:
    """Give the form in which names and labels are compared: " Left  Hand" is "left hand"."""
    text = " ".join(text.split())
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.translate(_FULL_WIDTH).casefold())


def value_of(given: str | float | bool) -> Value:
    """Read a cell, or a value from TOML: "6" and 6.0 are the same number, and "TRUE" is true."""
    if not isinstance(given, str):
        return given if isinstance(given, bool) else float(given)
    try:
        number = float(given)
        # float() also reads "1_000", "nan" and "inf", none of which is a measurement.
        if -LARGEST <= number <= LARGEST and "_" not in given:
            return number
    except ValueError:
        pass
    label = fold(given)
    return _TRUTH.get(label, label)


def id_value_of(given: str | float | bool) -> Value:
    """In a column of ids, 007 is not 7."""
    if isinstance(given, str) and re.fullmatch(r"0\d+", given.strip()):
        return given.strip()
    return value_of(given)


def code_value_of(given: str) -> Value:
    """In a column of items, 1.10 is not 1.1, and a long code keeps all its digits."""
    if re.fullmatch(r"\d+\.\d*[1-9]0+|\d{16,}", given.strip()):
        return given.strip()
    return value_of(given)


def spelt(value: Value | None, digits: int = 15) -> str:
    """Write a value as a cell would hold it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value
    return f"{value:.{digits}g}"
