"""What formulas do with text. The work is done once for each distinct text, and not for each cell."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from monitor.notation.faults import Fault
from monitor.notation.formulas.values import Values
from monitor.notation.values import fold, id_value_of, value_of
from monitor.stats.arrays import Bools, Ints

# A hyphen or a point straight after a letter or a digit only joins, as in "sub-01".
_NUMBER = re.compile(r"(?:(?<![^\W_])[-−])?(?:\d+(?:\.\d+)?|(?<![^\W_])\.\d+)(?:[eE][+-]?\d+)?")


def same_labels(left: Values, right: Values) -> Bools:
    """Find where both cells hold a label, and the same one."""
    numbering: dict[str, int] = {}
    left_labels = _numbered_labels(left, numbering)
    right_labels = _numbered_labels(right, numbering)
    return (left_labels == right_labels) & left.is_label & right.is_label


def _numbered_labels(values: Values, numbering: dict[str, int]) -> Ints:
    """Give each cell the number that its folded text has in `numbering`, which grows as needed."""
    codes, texts = values.codes, values.texts
    if codes is None or len(texts) > len(values):  # a few cells taken from a long column still have all its texts
        codes, texts = values.texts_where(values.is_label)
    numbers = [numbering.setdefault(fold(text), len(numbering)) for text in texts]
    return np.array([*numbers, -1], dtype=np.int64)[codes]


def as_ids(values: Values) -> Values:
    """Make a label of each number that is spelt with leading zeros, since among ids 007 is not 7."""
    if values.padded or values.codes is None:
        return values
    is_label = np.array([*(isinstance(id_value_of(text), str) for text in values.texts), False])
    return replace(values, numbers=np.where(is_label[values.codes], np.nan, values.numbers), padded=True)


def contains(texts: Values, parts: Values) -> Values:
    text_codes, distinct_texts = texts.distinct_spellings()
    part_codes, distinct_parts = parts.distinct_spellings()
    is_known = (text_codes >= 0) & (part_codes >= 0)
    pair_codes = text_codes * len(distinct_parts) + part_codes
    pairs, indexes = np.unique(pair_codes[is_known], return_inverse=True)
    found = []
    for pair in pairs.tolist():
        text, part = divmod(pair, len(distinct_parts))
        found.append(fold(distinct_parts[part]) in fold(distinct_texts[text]))
    numbers = np.full(len(is_known), np.nan)
    numbers[is_known] = np.array(found, dtype=float)[indexes]
    return Values(numbers)


def between(values: Values, before: str, after: str) -> Values:
    """Take the text between two marks, whatever their case. An empty mark is the start, or the end."""
    opening = re.compile(re.escape(before) or r"\A", re.IGNORECASE)
    closing = re.compile(re.escape(after) or r"\Z", re.IGNORECASE)

    def inner(text: str) -> str:
        start = opening.search(text)
        end = closing.search(text, start.end()) if start else None
        if not start or not end:
            return ""
        # The nearest marks count, so that "sub-01/beh/sub-01_run-1" has "01" between "sub-" and "_".
        return opening.split(text[start.end() : end.start()])[-1].strip()

    codes, texts = values.distinct_spellings()
    return Values.read([inner(text) for text in texts]).take(codes)


def first_numbers(values: Values, column: str) -> Values:
    """Take the first number in each label. A cell that is a number stays as it is."""
    is_label = values.is_label
    found = _read_each(*values.texts_where(is_label), lambda text: _first_number(text, column))
    return replace(found, numbers=np.where(is_label, found.numbers, values.numbers))


def _first_number(text: str, column: str) -> float | Fault:
    found = _NUMBER.search(text)
    number = value_of(found.group().replace("−", "-")) if found else ""
    if not found or isinstance(number, str):
        remedy = "Correct it, or list it under `missing` or `recode` in [data]."
        return Fault(column, text, "{value} has no number in it.", remedy)
    is_list = text.lstrip().startswith(("[", "("))
    if re.match(r",\d", text[found.end() :]) and not is_list:
        remedy = "Correct it, or give its number under `recode` in [data]."
        return Fault(column, text, "{value} has a comma that could be part of its first number.", remedy)
    return number


def seconds_of(values: Values, column: str) -> Values:
    """Read each cell as a date, perhaps with a time, and give the seconds since 1970."""
    return _read_each(*values.distinct_spellings(), lambda text: _seconds(text, column))


def _seconds(text: str, column: str) -> float | Fault:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return Fault(column, text, "{value} is not a date.", "Write it as 2027-03-14, or as 2027-03-14 09:30.")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _read_each(codes: Ints, texts: list[str], read: Callable[[str], float | Fault]) -> Values:
    numbers = np.full(len(texts), np.nan)
    fault_codes = np.full(len(texts), -1)
    faults: list[Fault] = []
    for i, result in enumerate(map(read, texts)):
        if isinstance(result, Fault):
            fault_codes[i] = len(faults)
            faults.append(result)
        else:
            numbers[i] = result
    return Values(numbers).with_faults(fault_codes, faults).take(codes)
