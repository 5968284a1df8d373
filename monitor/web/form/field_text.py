"""The text of one field of the protocol form: reading it as a value, and writing a value so that it reads back.

A comma may part two values, belong to a label, or stand inside a number. Where neither quotes nor the sample file
say which, the text is refused, with the way to write each meaning.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any

from monitor.errors import Refusal
from monitor.notation.fields import as_list
from monitor.notation.values import fold, value_of
from monitor.stats.priors import parse_number

_QUOTED = r'"(?:[^"\\]|\\.)*"|“[^”]*”'
_SEPARATOR = re.compile("[,;]")
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,99})")
_DECIMAL = re.compile(r"-?((0|[1-9]\d{0,99})(\.\d+)?|\.\d+)([eE][+-]?\d{1,3})?")
_TRUTH = {"true": True, "false": False}
# Such as "0,5", "1,000", "1 000" and "-9 -99".
_BROKEN_NUMBER = re.compile(r"[-−+]?[\d.]+([,'’\s][-−+]?[\d.]+)+|[-−+]?,\d+")
_THOUSANDS = re.compile(r"(?<!\d)\d{1,3}[,.'’]\d{3}(?!\d)")
_HOW_TO_WRITE_NUMBERS = "Write a number like 0.5 or 1000, with a decimal point and no mark between thousands."


class Unclear(Refusal):
    """Text that has no meaning, or more than one. The message says how to write it."""


def read(text: str, kind: str, known: Collection[str] = ()) -> Any:
    """The value that a field's text stands for. `known` holds the sample's names or labels that may appear in it."""
    if kind == "flag":
        return True
    if kind == "columns":
        return [_unquoted(item) for item in _split(text, known, of_columns=True)]
    if kind == "values":
        return [_read_value(item) for item in _split(text, known, of_columns=False)]
    readers: dict[str, Callable[[str], Any]] = {
        "formula": str,
        "number": _read_number,
        "numbers": _read_numbers,
        "counts": _read_counts,
        "shares": _read_shares,
        "limits": _read_limits,
        "table": _read_table,
        "column": _unquoted,
        "label": _read_label,
        "value": _read_value,
    }
    return readers.get(kind, _read_prose)(text)


def write(value: Any, kind: str) -> str:
    """The text that `read` takes for this value, with no sample to help it."""
    if kind == "flag":
        return "on" if value else ""
    if kind == "formula":
        return value
    if kind == "table":
        return _write_table(value)
    if kind == "limits":
        return ", ".join(write(limit, "value") for limit in as_list(value))
    if kind in ("numbers", "counts", "columns", "values"):
        return _write_list(as_list(value), kind)
    if isinstance(value, dict):
        return ", ".join(f"{name if name.isalnum() else _quoted(name)} = {share}" for name, share in value.items())
    if kind == "number" and isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str) and _reads_back(value, kind):
        return value
    return _quoted(value)


def _write_list(values: list[Any], kind: str) -> str:
    def needs_no_quotes(value: Any) -> bool:
        if not isinstance(value, str) or not _reads_back(value, kind):
            return False
        return len(values) == 1 or (kind == "columns" and _is_one_word(value))

    return ", ".join(value if needs_no_quotes(value) else _quoted(value) for value in values)


def _reads_back(text: str, kind: str) -> bool:
    if kind == "paragraphs":
        return "\r" not in text and _read_prose(text) == text
    if not text:
        return kind == "choice"
    if text != text.strip() or re.search("[\r\n]", text):
        return False
    try:
        return as_list(read(text, kind)) == [text]
    except Unclear:
        return False


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    try:
        return json.loads(text)
    except ValueError:  # curly quotes, or a backslash that is only a backslash
        return text[1:-1]


def _read_prose(text: str) -> str:
    """Quotes belong to a title or a description, unless they hold what a field could not: a line break, say."""
    inner = _unquoted(text)
    if inner != text and not _reads_back(inner, "text"):
        return inner
    return text


def _read_number(text: str) -> int | float:
    try:
        number = parse_number(text)
    except ValueError:
        raise Unclear(f"{text} cannot be read. {_HOW_TO_WRITE_NUMBERS}") from None
    return int(number) if number.is_integer() and not re.search("[.eE]", text) else number


def _read_numbers(text: str) -> list[float]:
    _refuse_commas_between_digits(text)
    return [_read_number(item.strip()) for item in _SEPARATOR.split(text) if item.strip()]


def _refuse_commas_between_digits(text: str) -> None:
    """In -0.1,0.1 the decimal points show what the comma is for. In 0,2 and 1,000 nothing does."""
    for word in re.findall(r"[^\s;]+", re.sub(_QUOTED, " ", text)):
        for before, after in pairwise(word.split(",")):
            between_digits = re.fullmatch(r"[-−+]?[\d.]+", before) and re.fullmatch(r"\d[\d.]*", after)
            if between_digits and not ("." in before and "." in after):
                raise Unclear(
                    f"{before},{after} could be one value or two. {_HOW_TO_WRITE_NUMBERS} Put a space after a comma"
                    f' between values: {before}, {after}. Put a label in quotes: "{before},{after}".'
                )


def _read_counts(text: str) -> list[Any]:
    """Sample sizes have no decimals, so only a mark between thousands can be mistaken."""
    if doubtful := _THOUSANDS.search(text):
        raise Unclear(
            f"{doubtful[0]} could be read in two ways. Write a thousand as 1000, and put a space after each comma"
            " in a list: 50, 100, 1000."
        )
    return [_read_value(item.strip()) for item in _SEPARATOR.split(text) if item.strip()]


def _read_limits(text: str) -> Any:
    """One threshold, or one for each look."""
    limits = [_read_value(item.strip()) for item in re.split(r",\s|;", text) if item.strip()]
    return limits[0] if len(limits) == 1 else limits


def _read_table(text: str) -> dict[str, Any]:
    """Keys with their values, as between the braces of a protocol's file."""
    try:
        table = tomllib.loads(f"table = {{ {text.removeprefix('{').removesuffix('}') if text[0] == '{' else text} }}")
    except (tomllib.TOMLDecodeError, RecursionError):
        raise Unclear(f"Write it as the example does, with commas between the parts. {_HOW_TO_WRITE_NUMBERS}") from None
    return table["table"]


def _write_table(table: dict[str, Any]) -> str:
    parts = {key: f"{{ {_write_table(own)} }}" if isinstance(own, dict) else _quoted(own) for key, own in table.items()}
    return ", ".join(f"{key} = {text}" for key, text in parts.items())


def _read_shares(text: str) -> float | dict[str, float]:
    """One number, or one for each name, as in "women = 0.6, men = 0.4"."""
    if "=" not in text:
        return _read_number(text)
    _refuse_commas_between_digits(text.replace("=", " = "))
    pair = rf"\s*({_QUOTED}|[^=,;]+?)\s*=\s*([^=,;]+)(?:[,;]|$)"
    pairs = re.findall(pair, text)
    shares = {_unquoted(name): _read_number(share.strip()) for name, share in pairs}
    if re.sub(pair, "", text) or len(set(map(fold, shares))) < len(pairs):
        raise Unclear('Give each name once, in quotes if it has a comma: women = 0.6, "old, frail" = 0.1.')
    return shares


def _read_label(text: str) -> str:
    if _BROKEN_NUMBER.fullmatch(text):
        raise Unclear(
            f"{text} could be a number, several, or a label. {_HOW_TO_WRITE_NUMBERS} Put a comma and a space between"
            f' values, and a label in quotes: "{text}".'
        )
    return _unquoted(text)


def _read_value(text: str) -> Any:
    """Quotes keep the label "1" apart from the number."""
    number = text.replace("−", "-")
    if _INTEGER.fullmatch(number):
        return int(number)
    if _DECIMAL.fullmatch(number):
        return float(number)
    return _TRUTH.get(text, _read_label(text))


def _split(text: str, known: Collection[str], *, of_columns: bool) -> list[str]:
    """The items of a list, each still in its quotes. A name or label of the sample stays whole, commas and all."""
    if not of_columns:
        _refuse_commas_between_digits(text)
    compounds = sorted(filter(_SEPARATOR.search, known), key=len, reverse=True)
    whole = "|".join([_QUOTED, *map(re.escape, compounds)])
    found = re.findall(rf"\s*((?:{whole})(?=\s*(?:[,;]|$))|[^,;]+)", text, re.IGNORECASE)
    items = [item.strip() for item in found if item.strip()]
    folded = set(map(fold, known))

    for item in items:
        parts = [part.strip() for part in _SEPARATOR.split(item)]
        if len(parts) > 1 and folded.issuperset(map(fold, [item, *parts])):
            raise _one_or_several(item, parts)

    def stands_alone(item: str) -> bool:
        return fold(item) in folded or not isinstance(value_of(item), str) or (of_columns and _is_one_word(item))

    for pair in pairwise(items):
        if not (all(map(stands_alone, pair)) or any(re.fullmatch(_QUOTED, item) for item in pair)):
            raise _one_or_several(text, items)
    return items


def _is_one_word(name: str) -> bool:
    return not re.search(r'[\s()\[\]"“]', name)


def _one_or_several(text: str, items: list[str]) -> Unclear:
    several = ", ".join(_quoted(_unquoted(item)) for item in items)
    return Unclear(
        f"This could be one or several, so add quotes. For one, write {_quoted(text)}. For several: {several}."
    )
