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
from monitor.progress import tracked

_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]]|\[\s*$|"(?=[^\n]*\\n)(?:[^"\\\n]|\\.)*+"\s*$)')
_WRAPPERS = ("trials", "data", "rows", "records", "results", "responses")
_AT_ONCE = 1000  # rows
_CELLS_AT_ONCE = 20_000  # of a column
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
        collector.add_all(tracked(ending.up_to(values_in(data.decode("utf-8-sig"))), "Reading rows"))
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
        self._waiting: list[Object] = []
        """Flat rows that are not yet in the columns."""

    def add_all(self, values: Iterable[Any]) -> None:
        """Add the rows that these values are, or hold."""
        for value in values:
            if _is_flat(value):
                self._wait(value)
            elif isinstance(value, list):
                self.add_all(value)
            elif not isinstance(value, dict):
                _refuse_table_in_text(self._file, [value], self._wanted)
                remedy = 'Send rows like {"id": "p1", "score": 4.5}.'
                raise NoTable(self._file, "its rows are not objects.", remedy, "not a table")
            elif value:  # OSWeb closes its array with an empty object
                self._add_nested(value)

    def part(self) -> Part:
        self._add_waiting()
        rows = range(1, self._count + 1)
        return Part(self._file, list(self._names), self._columns, rows, doubtful_texts=self._doubtful)

    def _add_nested(self, value: Object) -> None:
        """Add an object of columns, the rows that an object holds, or else the object as one row."""
        if _is_columns(value):
            self._add_columns(value)
            return
        wrapper = _key_of_rows(value, self._wanted)
        if wrapper is None:
            self._wait(self._flattened(value))
            return
        # {"participant": 7, "trials": [...]}: what stands beside the rows holds for each of them.
        shared = self._flattened(value)
        del shared[wrapper]
        for inner in filter(None, value[wrapper]):
            row = inner if _is_flat(inner) else self._flattened(inner)
            self._wait(shared | row | shared if shared else row)

    def _wait(self, row: Object) -> None:
        self._waiting.append(row)
        if len(self._waiting) == _AT_ONCE:
            self._add_waiting()

    def _add_waiting(self) -> None:
        rows = self._waiting
        self._waiting = []
        if not rows:
            return
        keys_by_name = self._wanted_keys(dict.fromkeys(chain.from_iterable(rows)))
        if not self._count and keys_by_name.keys() <= set(self._wanted.ids):
            _refuse_table_in_text(self._file, rows[0].values(), self._wanted)
        self._append({name: self._cells(rows, keys) for name, keys in keys_by_name.items()}, len(rows))

    def _add_columns(self, columns: Object) -> None:
        self._add_waiting()
        self._refuse_repeated(columns.repeated if isinstance(columns, Repeating) else [])
        keys_by_name = self._wanted_keys(columns)
        for keys in keys_by_name.values():
            if len(keys) > 1 and self._wanted.uses:
                raise self._two_keys(keys[1], self._count + 1)
        count = len(next(iter(columns.values())))
        limit_rows(self._file, count, len(keys_by_name))
        for start in range(0, count, _CELLS_AT_ONCE):
            stop = min(start + _CELLS_AT_ONCE, count)
            self._append({name: columns[keys[0]][start:stop] for name, keys in keys_by_name.items()}, stop - start)

    def _append(self, cells: dict[str, list[Any]], count: int) -> None:
        """Add `count` rows. A column is blank in the rows that lack it."""
        for name in dict.fromkeys([*self._columns, *cells]):
            column = self._column(cells.get(name) or [""] * count)
            if self._count and name not in self._columns:
                self._columns[name] = column_of_texts([""] * self._count)
            self._columns[name] = self._columns[name].append(column) if self._count else column
        self._count += count
        limit_rows(self._file, self._count, len(self._columns))

    def _wanted_keys(self, keys: Iterable[str]) -> dict[str, list[str]]:
        keys_by_name: dict[str, list[str]] = {}
        for key in keys:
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

    def _flattened(self, row: Object, prefix: str = "", depth: int = 1) -> Object:
        """Nested objects give dotted names, such as `response.Q0`."""
        flat = {prefix + key: cell for key, cell in row.items()} if prefix else dict(row)
        if isinstance(row, Repeating):
            self._refuse_repeated(prefix + key for key in row.repeated)
        for key, cell in [(key, cell) for key, cell in flat.items() if type(cell) in _NESTED]:
            flat[key] = _text(cell)
            if isinstance(cell, dict):
                limits.enforce(depth, limits.JSON_DEPTH, "levels of nesting", self._file)
                inner = self._flattened(cell, f"{key}.", depth + 1)
                self._refuse_repeated(flat.keys() & inner.keys())
                flat |= inner
        return flat

    def _refuse_repeated(self, keys: Iterable[str]) -> None:
        for key in keys:
            if self._wanted.takes(self._wanted.name_of(key)):
                raise self._two_keys(key, self._count + len(self._waiting) + 1)

    def _two_keys(self, key: str, number: int) -> Unreadable:
        return Unreadable(self._file, f"two keys are called {quoted(key)}.", "Rename one.", number)


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode().removesuffix(".0")
    if isinstance(cell, dict):
        return "{...}" if cell else ""
    if isinstance(cell, list):
        return "[...]" if cell else ""
    return cell if isinstance(cell, str) else _WORDS[cell]


def _is_flat(value: Any) -> bool:
    """Whether a value is a row as it stands: an object of plain cells, with no key twice."""
    return type(value) is dict and bool(value) and _NESTED.isdisjoint(map(type, value.values()))


def _is_columns(value: Object) -> bool:
    if not all(isinstance(cells, list) for cells in value.values()):
        return False
    has_nested = any(type(cells[0]) in _NESTED for cells in value.values() if cells)
    return len(set(map(len, value.values()))) == 1 and not has_nested


def _key_of_rows(value: Object, wanted: Wanted) -> str | None:
    """Find the key under which an object holds rows.

    A trial's own list, such as its key presses, holds none: it adds no column that the trial lacks.
    """
    if "trial_type" in value:  # jsPsych's mark of a trial
        return None
    for key, cells in value.items():
        if type(cells) is not list or not cells or not all(isinstance(cell, dict) for cell in cells):
            continue
        if not wanted.uses and wanted.name_of(key) in _WRAPPERS:
            return key
        inner = set(map(wanted.name_of, set(chain.from_iterable(cells))))
        if inner.difference(map(wanted.name_of, value)) & wanted.names:
            return key
    return None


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
