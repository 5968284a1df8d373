"""JSON: an array of rows, JSON Lines, arrays one after another (JATOS), or an object of columns."""

import json
import re
from collections.abc import Iterator
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.grids import Table, Typed, Wanted
from monitor.notation.values import fold
from monitor.progress import tracked

_SPACE = re.compile(r"\s*")
_BETWEEN_ROWS = re.compile(r"\s*(?:,\s*(?!\])|(?=\]))")
_WRAPPERS = ("trials", "data", "rows", "records", "results", "responses")


class _Row(list[tuple[str, Any]]):
    """An object as its pairs, so that a key given twice shows."""


# Numbers stay as they were written, so that a long id keeps its digits.
_DECODER = json.JSONDecoder(object_pairs_hook=_Row, parse_float=Typed, parse_int=Typed, parse_constant=str)


def recognises(text: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]])', text))


def read(file: str, text: str, wanted: Wanted) -> Table:
    header: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    count = 0
    try:
        for count, row in enumerate(tracked(_rows(file, text, wanted), "Reading rows", every=200), 1):
            for key, cell in _cells(file, row):
                if (name := header.get(key)) is None:
                    name = header[key] = fold(key)
                    limits.enforce(len(header), limits.COLUMNS, "columns", file)
                if wanted.takes(name):
                    column = columns.setdefault(name, [])
                    if len(column) == count:
                        raise Unreadable(file, f"two keys are called {quoted(key)}.", "Rename one.", count)
                    column += [""] * (count - 1 - len(column))
                    column.append(cell)
            limits.enforce(count, min(limits.ROWS, limits.CELLS // (len(columns) or 1)), "rows", file)
    except json.JSONDecodeError as error:
        complaint = f"the JSON breaks off or is malformed at line {error.lineno}, character {error.colno}."
        raise Unreadable(file, complaint, "If the file was still being written, send it again.") from None
    except RecursionError:
        limits.enforce(limits.JSON_DEPTH + 1, limits.JSON_DEPTH, "levels of nesting", file)
    if not count:
        raise Unreadable(file, "it holds no rows.", "Send an array of objects, one for each row.")
    for column in columns.values():
        column += [""] * (count - len(column))
    return Table(file, list(header), columns, range(1, count + 1))


def _documents(file: str, text: str) -> Iterator[Any]:
    """The top-level values. An array is taken an element at a time, so that only one row is in memory."""

    def skip(at: int) -> int:
        return found.end() if (found := _SPACE.match(text, at)) else at

    def value(at: int) -> tuple[Any, int]:
        return _DECODER.raw_decode(text, at)

    at = skip(0)
    while at < len(text):
        if text[at] != "[":
            document, at = value(at)
            yield document
        else:
            at = skip(at + 1)
            while not text.startswith("]", at):
                element, at = value(at)
                yield element
                if not (gap := _BETWEEN_ROWS.match(text, at)):
                    raise json.JSONDecodeError("Expecting a comma", text, at)
                at = gap.end()
            at += 1
        at = skip(at)


def _rows(file: str, text: str, wanted: Wanted) -> Iterator[_Row]:
    for document in _documents(file, text):
        for row in [document] if type(document) is not list else document:
            if not isinstance(row, _Row):
                raise Unreadable(file, "its rows are not objects.", 'Send rows like {"id": "p1", "score": 4.5}.')
            yield from _unwrapped(row, wanted)


def _unwrapped(row: _Row, wanted: Wanted) -> Iterator[_Row]:
    lists = [(key, cells) for key, cells in row if type(cells) is list]
    if not lists:
        yield row
    elif len(lists) == len(row) and _are_columns([cells for _, cells in lists]):
        keys, columns = zip(*lists, strict=True)
        yield from (_Row(zip(keys, cells, strict=True)) for cells in zip(*columns, strict=True))
    elif wrapper := next((pair for pair in lists if _holds_rows(row, *pair, wanted)), None):
        # {"participant": 7, "trials": [...]}: what stands beside the rows holds for each of them.
        shared = [pair for pair in row if pair[0] != wrapper[0]]
        for inner in wrapper[1]:
            yield _Row(shared + [pair for pair in inner if pair[0] not in dict(shared)])
    else:
        yield row


def _are_columns(lists: list[list[Any]]) -> bool:
    return len(set(map(len, lists))) == 1 and not any(isinstance(cells[0], list) for cells in lists if cells)


def _holds_rows(row: _Row, key: str, cells: list[Any], wanted: Wanted) -> bool:
    """Not so a trial's own list, such as its key presses: that adds no column which the trial lacks."""
    if not cells or not all(isinstance(cell, _Row) for cell in cells):
        return False
    outer, inner = {fold(name) for name, _ in row}, {fold(name) for cell in cells for name, _ in cell}
    if "trial_type" in outer:  # jsPsych's mark of a trial
        return False
    return bool((inner - outer) & wanted.columns) if wanted.columns else fold(key) in _WRAPPERS


def _cells(file: str, row: _Row, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    """Nested objects give dotted names, such as `response.Q0`."""
    for key, cell in row:
        if isinstance(cell, str):
            yield prefix + key, cell
        elif isinstance(cell, _Row):
            limits.enforce(depth, limits.JSON_DEPTH, "levels of nesting", file)
            yield from _cells(file, cell, f"{prefix}{key}.", depth + 1)
            yield prefix + key, "{...}" if cell else ""
        elif isinstance(cell, list):
            yield prefix + key, "[...]" if cell else ""
        else:
            yield prefix + key, "" if cell is None else str(cell).lower()
