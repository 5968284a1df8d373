"""JSON: an array of rows, JSON Lines, arrays one after another (JATOS), or an object of columns."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.formats.json_values import BreaksOff, Object, Repeating, values_in
from monitor.intake.read.formats.text import start_of_text
from monitor.intake.read.parts import Leftover, NoTable, Part, limit_rows
from monitor.intake.read.typed_cells import column_of_texts, doubtful_texts
from monitor.intake.read.wanted import Wanted
from monitor.intake.uploads import UNNAMED
from monitor.progress import in_parts, tracked

_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]]|\[\s*$|"(?=[^\n]*\\n)(?:[^"\\\n]|\\.)*+"\s*$)')
_WRAPPERS = ("trials", "data", "rows", "records", "results", "responses")
_AT_ONCE = 1000  # rows
_NESTED = {dict, Repeating, list}
_WORDS = {None: "", True: "true", False: "false"}


def recognises(data: bytes) -> bool:
    return bool(_JSON.match(data, start_of_text(data)))


def read(file: str, data: bytes, wanted: Wanted, *, may_break_off: bool) -> Part:
    """Read UTF-8. With `may_break_off`, a file that ends in the middle of a row gives the rows before it."""
    if len(data) > 2 * limits.JSON_VALUES:
        limits.enforce(data.count(b","), limits.JSON_VALUES, "values", file)
    collector = _Collector(file, wanted)
    ending = _Ending()
    try:
        for values in in_parts(tracked(ending.up_to(values_in(data.decode("utf-8-sig"))), "Reading rows"), _AT_ONCE):
            collector.add(values)
    except RecursionError:
        limits.enforce(limits.JSON_DEPTH + 1, limits.JSON_DEPTH, "levels of nesting", file)
    part = collector.part()

    if error := ending.error:
        # OSWeb writes each trial as it happens, so a run that was broken off is never closed.
        broken_off = isinstance(error, BreaksOff) and (may_break_off or (error.between_rows and file != UNNAMED))
        if not (broken_off and part.rows):
            raise _malformed(file, error, holds_data=not broken_off and _mentions_a_column(data, wanted))
        part.notes.append(f"{file}: the JSON breaks off, as when someone quits. Its whole rows were read.")
    if not part.rows:
        raise Leftover(file, "it holds no rows.", "Send an array of objects, one for each row.", "holding no rows")
    return part


class _Ending:
    """Keeps the error at which the values end, so that those before it can still be used."""

    error: json.JSONDecodeError | None = None

    def up_to(self, values: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from values
        except json.JSONDecodeError as error:
            self.error = error


def _malformed(file: str, error: json.JSONDecodeError, *, holds_data: bool) -> Unreadable:
    complaint = f"the JSON breaks off or is malformed at line {error.lineno}, character {error.colno}."
    remedy = "If the file was still being written, send it again."
    return Unreadable(file, complaint, remedy) if holds_data else NoTable(file, complaint, remedy, "holding no rows")


def _mentions_a_column(data: bytes, wanted: Wanted) -> bool:
    keys = set(re.findall(rb'"([^"]{1,200})"\s*:', data[:1_000_000]))
    names = {wanted.name_of(key.decode(errors="replace")) for key in keys}
    return any(name in names or name.partition(".")[0] in names for name in wanted.names)


class _Collector:
    """Gathers the wanted columns, some rows at a time."""

    def __init__(self, file: str, wanted: Wanted) -> None:
        self._file = file
        self._wanted = wanted
        self._names: dict[str, str] = {}
        """By each key that was met, the name of its column."""
        self._columns: dict[str, pl.Series] = {}
        self._doubtful: set[str] = set()
        self._count = 0

    def add(self, values: list[Any]) -> None:
        """Add the rows that these values are, or hold."""
        if _are_flat_rows(values):
            self._add_rows(values)
            return
        rows = (row for value in values for row in _rows_in(self._file, value, self._wanted))
        for some in in_parts(rows, _AT_ONCE):
            flat = [self._flattened(row, self._count + number) for number, row in enumerate(some, 1)]
            self._add_rows(flat)

    def part(self) -> Part:
        rows = range(1, self._count + 1)
        return Part(self._file, list(self._names), self._columns, rows, doubtful_texts=self._doubtful)

    def _add_rows(self, rows: list[Object]) -> None:
        keys_by_name = self._wanted_keys(rows)
        if not self._count and keys_by_name.keys() <= set(self._wanted.ids):
            _refuse_table_in_text(self._file, rows[0].values(), self._wanted)
        for name in keys_by_name.keys() - self._columns.keys() if self._count else ():
            self._columns[name] = column_of_texts([""] * self._count)
        for name in dict.fromkeys([*self._columns, *keys_by_name]):
            cells = self._cells(rows, keys_by_name.get(name, []))
            column = self._column(cells)
            self._columns[name] = self._columns[name].append(column) if name in self._columns else column
        self._count += len(rows)
        limit_rows(self._file, self._count, len(self._columns))

    def _wanted_keys(self, rows: list[Object]) -> dict[str, list[str]]:
        keys_by_name: dict[str, list[str]] = {}
        for key in dict.fromkeys(chain.from_iterable(rows)):
            if key not in self._names:
                self._names[key] = self._wanted.name_of(key)
            if self._wanted.takes(self._names[key]):
                keys_by_name.setdefault(self._names[key], []).append(key)
        limits.enforce(len(self._names), limits.COLUMNS, "columns", self._file)
        return keys_by_name

    def _cells(self, rows: list[Object], keys: list[str]) -> list[Any]:
        """Take a column's cells. Its key may be `rt` in some rows and `RT` in others, but not both in one."""
        if len(keys) == 1:
            key = keys[0]
            return [row.get(key) for row in rows]
        cells = []
        for number, row in enumerate(rows, self._count + 1):
            present = [key for key in keys if key in row]
            if len(present) > 1 and self._wanted.uses:
                raise self._two_keys(present[1], number)
            cells.append(row[present[0]] if present else None)
        return cells

    def _column(self, cells: list[Any]) -> pl.Series:
        kinds = set(map(type, cells))
        if kinds == {bytes}:
            lines = b"\n".join([*cells, b""]).decode()
            return column_of_texts(lines.replace(".0\n", "\n").split())
        self._doubtful |= doubtful_texts(cells)
        return column_of_texts(cells if kinds == {str} else list(map(_text, cells)))

    def _flattened(self, row: Object, number: int, prefix: str = "", depth: int = 1) -> Object:
        """Nested objects give dotted names, such as `response.Q0`."""
        flat: Object = {}
        repeated = [prefix + key for key in row.repeated] if isinstance(row, Repeating) else []
        for key, cell in row.items():
            if isinstance(cell, dict):
                limits.enforce(depth, limits.JSON_DEPTH, "levels of nesting", self._file)
                inner = self._flattened(cell, number, f"{prefix}{key}.", depth + 1)
                repeated += flat.keys() & inner.keys()
                flat |= inner
                cell = "{...}" if cell else ""
            elif isinstance(cell, list):
                cell = "[...]" if cell else ""
            if prefix + key in flat:
                repeated.append(prefix + key)
            flat[prefix + key] = cell
        for key in repeated:
            if self._wanted.takes(self._wanted.name_of(key)):
                raise self._two_keys(key, number)
        return flat

    def _two_keys(self, key: str, number: int) -> Unreadable:
        return Unreadable(self._file, f"two keys are called {quoted(key)}.", "Rename one.", number)


def _text(cell: bytes | str | bool | None) -> str:
    if isinstance(cell, bytes):
        return cell.decode().removesuffix(".0")
    return cell if isinstance(cell, str) else _WORDS[cell]


def _are_flat_rows(values: list[Any]) -> bool:
    if set(map(type, values)) != {dict} or not all(values):
        return False
    return _NESTED.isdisjoint(map(type, chain.from_iterable(map(dict.values, values))))


def _rows_in(file: str, value: Any, wanted: Wanted) -> Iterator[Object]:
    for row in value if isinstance(value, list) else [value]:
        if not isinstance(row, dict):
            _refuse_table_in_text(file, [row], wanted)
            remedy = 'Send rows like {"id": "p1", "score": 4.5}.'
            raise NoTable(file, "its rows are not objects.", remedy, "not a table")
        if row:  # OSWeb closes its array with an empty object
            yield from _unwrapped(row, wanted)


def _unwrapped(row: Object, wanted: Wanted) -> Iterator[Object]:
    """Give the rows that an object holds, or else the object, which is then a row itself."""
    lists = {key: cells for key, cells in row.items() if isinstance(cells, list)}
    if len(lists) == len(row) and _are_columns(lists.values()):
        for cells in zip(*lists.values(), strict=True):
            yield _with_repeats_of(row, dict(zip(lists, cells, strict=True)))
        return
    wrapper = next((key for key, cells in lists.items() if _holds_rows(row, key, cells, wanted)), None)
    if wrapper is None:
        yield row
        return
    # {"participant": 7, "trials": [...]}: what stands beside the rows holds for each of them.
    shared = {key: cell for key, cell in row.items() if key != wrapper}
    for inner in filter(None, lists[wrapper]):
        yield _with_repeats_of(row, _with_repeats_of(inner, shared | inner | shared))


def _with_repeats_of(source: Object, row: Object) -> Object:
    return Repeating(row, source.repeated) if isinstance(source, Repeating) else row


def _are_columns(lists: Iterable[list[Any]]) -> bool:
    lists = list(lists)
    return len(set(map(len, lists))) == 1 and not any(isinstance(cells[0], list | dict) for cells in lists if cells)


def _holds_rows(row: Object, key: str, cells: list[Any], wanted: Wanted) -> bool:
    """A trial's own list, such as its key presses, holds no rows: it adds no column that the trial lacks."""
    if not cells or not all(isinstance(cell, dict) for cell in cells):
        return False
    outer = set(map(wanted.name_of, row))
    if "trial_type" in outer:  # jsPsych's mark of a trial
        return False
    if not wanted.uses:
        return wanted.name_of(key) in _WRAPPERS
    inner = set(map(wanted.name_of, set(chain.from_iterable(cells))))
    return bool((inner - outer) & wanted.names)


def _refuse_table_in_text(file: str, cells: Iterable[Any], wanted: Wanted) -> None:
    """A script may send a whole file as one string, such as {"filename": "p1.csv", "data": "id,rt\\n..."}."""
    for cell in cells:
        if not isinstance(cell, str):
            continue
        kind = "JSON" if cell.startswith(("[{", '{"')) else "CSV" if "\n" in cell else ""
        words = re.split(r'[,;\t":{}\[\]\ufeff]', cell[:100_000].partition("\n")[0])
        if kind and not wanted.names.difference(wanted.ids).isdisjoint(map(wanted.name_of, words)):
            complaint = f"the table is {kind} inside a JSON string."
            raise Unreadable(file, complaint, "Send that text itself as the file, with no JSON around it.")
