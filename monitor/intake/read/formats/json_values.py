"""The values of a JSON text, one at a time, so that only a few rows are in memory."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Object = dict[str, Any]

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


def values_in(text: str) -> Iterator[Any]:
    """Give each value at the top level, and in place of an array its elements."""
    at = _after(_SPACE, text, 0)
    in_array = False
    while at < len(text):
        if text[at] == "[" and not in_array:
            in_array = True
            at = _after(_SPACE, text, at + 1)
            continue
        if text[at] == "]" and in_array:
            in_array = False
            at = _after(_GAP, text, at + 1)
            continue
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            yield from _what_is_left(text, at, error)
            return
        yield value
        at = _after(_GAP, text, end)
        if in_array and at < len(text) and text[at] != "]" and "," not in text[end:at]:
            raise json.JSONDecodeError("Expecting a comma", text, at)
    if in_array:
        raise BreaksOff(text, between_rows=True)


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _what_is_left(text: str, at: int, error: json.JSONDecodeError) -> Iterator[Any]:
    """Give what can be saved of a value that could not be read, and then raise why it could not."""
    if not (error.msg.startswith("Unterminated string") or _REST_OF_A_WORD.fullmatch(text, error.pos)):
        raise error
    # {"data": [{...}, {...}, lacks only its closing brackets.
    closed = None
    with suppress(json.JSONDecodeError):
        closed = _DECODER.decode(text[at:].rstrip().removesuffix(",") + "]}")
    ends_after_a_row = text.rstrip().removesuffix(",").endswith("}")
    if closed is not None and ends_after_a_row and not text[:at].strip():
        yield closed
        raise BreaksOff(text, between_rows=True)
    raise BreaksOff(text, between_rows=False)
