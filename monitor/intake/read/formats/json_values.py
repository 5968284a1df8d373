"""The values of a JSON text, one at a time, so that only a few rows are in memory."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

Object = dict[str, Any]

_AT_ONCE = 50_000  # characters
_BETWEEN_ROWS = re.compile(r"\}\s*,\s*\{")
_SPACE = re.compile(r"\s*")
_GAP = re.compile(r"\s*(,\s*)?")
_REST_OF_A_WORD = re.compile(r"[\w.+\\-]*\s*")


class Repeating(Object):
    """An object that gave some of its keys twice."""

    def __init__(self, cells: Object, repeated: list[str]) -> None:
        super().__init__(cells)
        self.repeated = repeated


class BreaksOff(json.JSONDecodeError):
    """The text is sound as far as it goes, but it ends too soon."""

    def __init__(self, text: str, *, between_rows: bool) -> None:
        super().__init__("The text ends", text, len(text))
        self.between_rows = between_rows


def _object(pairs: list[tuple[str, Any]]) -> Object:
    cells = dict(pairs)
    if len(cells) == len(pairs):
        return cells
    return Repeating(cells, [key for key, count in Counter(key for key, _ in pairs).items() if count > 1])


# A number stays as it was written, so that a long id keeps its digits. As bytes, it can be told from text.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=str.encode, parse_int=str.encode, parse_constant=str)


def _number(text: str) -> bytes:
    return text.encode()


# Other threads get a turn only while Python code runs, which in an object of long columns it otherwise never would.
_YIELDING_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_number, parse_int=_number, parse_constant=str
)


def values_in(text: str) -> Iterator[Any]:
    """Give each value at the top level, and in place of an array its elements."""
    at = _after(_SPACE, text, 0)
    while at < len(text):
        if text[at] == "[":
            at = yield from _elements(text, at + 1)
        else:
            at = yield from _value(text, at)
        at = _after(_GAP, text, at)


def _elements(text: str, at: int) -> Generator[Any, None, int]:
    """Give the elements of an array, and return the place after it."""
    at = _after(_SPACE, text, at)
    one_by_one_until = 0
    while not text.startswith("]", at):
        if at == len(text):
            raise BreaksOff(text, between_rows=True)
        if text[at] == "[":
            # In JATOS's export as one text, the runs after one that was broken off stand inside its array.
            end = yield from _elements(text, at + 1)
            at = _after(_GAP, text, end)
            continue
        rows = None
        if at >= one_by_one_until:
            rows, one_by_one_until = _many_rows(text, at)
        if rows:
            yield from rows
            end = one_by_one_until
        else:
            end = yield from _value(text, at)
        at = _after(_GAP, text, end)
        if at < len(text) and text[at] != "]" and "," not in text[end:at]:
            raise json.JSONDecodeError("Expecting a comma", text, at)
    return at + 1


def _many_rows(text: str, at: int) -> tuple[list[Any] | None, int]:
    """Read up to what looks like the end of a row, some way ahead. If that parses, it was one."""
    found = _BETWEEN_ROWS.search(text, at + _AT_ONCE, at + 2 * _AT_ONCE)
    if not found:
        return None, at + 2 * _AT_ONCE
    end = found.start() + 1
    try:
        return _DECODER.decode(f"[{text[at:end]}]"), end
    except json.JSONDecodeError:
        return None, end


def _value(text: str, at: int) -> Generator[Any, None, int]:
    """Give the value that starts here, and return the place after it."""
    try:
        value, end = _YIELDING_DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        if not (error.msg.startswith("Unterminated string") or _REST_OF_A_WORD.fullmatch(text, error.pos)):
            raise
        closed = _closed(text) if not text[:at].strip() else None
        if closed:
            yield closed
        raise BreaksOff(text, between_rows=bool(closed)) from None
    yield value
    return end


def _closed(text: str) -> Any:
    """Read a text such as {"data": [{...}, {...}, which lacks only its closing brackets."""
    text = text.rstrip().removesuffix(",")
    with suppress(json.JSONDecodeError):
        return _DECODER.decode(text + "]}") if text.endswith("}") else None
    return None


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
