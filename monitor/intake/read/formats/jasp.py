"""The data in a file of JASP 0.18 or later: a zip that holds an SQLite database.

The table `Columns` lists the columns. A cell holds a number, some text, or the key of a row in `Labels`. JASP has laid
out the cells in two ways, both of which are in its source, in CommonData/databaseinterface.cpp.
"""

import json
import re
import sqlite3
import time
from contextlib import closing
from typing import Any

from monitor.intake import limits
from monitor.intake.problems import Unreadable
from monitor.intake.read.formats import archives, value_labels
from monitor.intake.read.formats.jamovi import FILTERS_IGNORED
from monitor.intake.read.parts import NoTable, Part, limit_rows, most_rows, places_of
from monitor.intake.read.typed_cells import column_of_texts, text_of
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import value_of

_SECONDS = 300  # many times what the largest file takes


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    with archives.opened(file, data, sqlite3.Error) as archive:
        limits.enforce(archive.getinfo(archives.JASP_MEMBER).file_size, limits.BYTES, "bytes in one file", file)
        with closing(_database(archive.read(archives.JASP_MEMBER))) as database:
            return _DataSet(file, database).read(wanted)


def _database(data: bytes) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    # Bytes 18 and 19 ask for a write-ahead log, which a database in memory cannot have.
    database.deserialize(data[:18] + b"\x01\x01" + data[20:])
    database.row_factory = sqlite3.Row
    database.execute("PRAGMA trusted_schema = OFF")
    deadline = time.monotonic() + _SECONDS
    database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    return database


class _DataSet:
    def __init__(self, file: str, database: sqlite3.Connection) -> None:
        self._file = file
        self._database = database
        data_sets = self._rows("SELECT * FROM DataSets WHERE id IN (SELECT dataSet FROM Columns)")
        if not data_sets:
            raise NoTable(file, "it holds no data.", "Send the file that does.", "holding no rows")
        if len(data_sets) > 1:
            raise Unreadable(file, "it holds several data sets.", "Export the right one as CSV.")
        self._about = data_sets[0]
        self._table = f"DataSet_{int(self._about['id'])}"
        self._fields = self._first("SELECT name FROM pragma_table_info(?)", self._table)

    def read(self, wanted: Wanted) -> Part:
        columns = self._rows("SELECT * FROM Columns ORDER BY colIdx")
        header = [column["name"] for column in columns]
        places = places_of(self._file, header, wanted)
        count = self._first(f"SELECT count(*) FROM {self._table}")[0]
        limit_rows(self._file, count, len(places))

        part = Part(self._file, header, {}, range(1, count + 1))
        for name, place in places.items():
            column = columns[place]
            values, labels = self._labels(column)
            texts = self._texts(column, values)
            empty = self._empty_values(column) - wanted.labels(name)
            blanked = {text: "" for text in set(texts) if value_of(text) in empty}
            part.columns[name] = column_of_texts([blanked.get(text, text) for text in texts])
            value_labels.apply(part, name, labels, wanted)
        if self._is_filtered():
            part.notes.append(f"{self._file}: {FILTERS_IGNORED}")
        return part

    def _labels(self, column: dict[str, Any]) -> tuple[dict[int, str], value_labels.Labels]:
        """Give the value that each key stands for, and the label that each value carries."""
        values = {}
        labels = {}
        for row in self._rows("SELECT * FROM Labels WHERE columnId = ?", column["id"]):
            original = json.loads(row["originalValueJson"] or "null")
            if original is None:
                original = row["label"] if column["columnType"] == "nominalText" else row["value"]
            values[row["value"]] = text_of(original)
            if row["label"]:
                labels[text_of(original)] = row["label"]
        return values, labels

    def _texts(self, column: dict[str, Any], values: dict[int, str]) -> list[str]:
        field = f"Column_{int(column['id'])}"
        if f"{field}_DBL" in self._fields and f"{field}_INT" in self._fields:
            # In 0.18 and 0.19 a cell has a key and a number. In a scale, the key may be left from another type.
            is_scale = column["columnType"] == "scale"
            pairs = self._database.execute(f"SELECT {field}_INT, {field}_DBL FROM {self._table} ORDER BY rowNumber")
            return [
                _text(number) if key not in values or (is_scale and _text(number)) else values[key]
                for key, number in pairs
            ]
        cells = self._first(f"SELECT {field} FROM {self._table} ORDER BY rowNumber")
        if column.get("hasLabels", True):
            return [values.get(key, "") for key in cells]
        return list(map(_text, cells))

    def _empty_values(self, column: dict[str, Any]) -> set[Any]:
        """Give the values that the user told JASP to treat as missing, in this column or else in all."""
        own = json.loads(column.get("emptyValuesJson") or "null")
        if isinstance(own, dict) and own.get("custom"):
            return set(map(value_of, own["strings"]))
        shared = json.loads(self._about.get("emptyValuesJson") or "null")
        strings = shared.get("strings") if isinstance(shared, dict) else None
        return set(map(value_of, strings or ()))

    def _is_filtered(self) -> bool:
        filters = [field for field in self._fields if re.fullmatch(r"Filter_\d+", field)]
        return any(self._first(f"SELECT 1 FROM {self._table} WHERE {field} = 0 LIMIT 1") for field in filters)

    def _rows(self, query: str, *parameters: Any) -> list[dict[str, Any]]:
        return [dict(row) for row in self._database.execute(query, parameters).fetchmany(most_rows(1))]

    def _first(self, query: str, *parameters: Any) -> list[Any]:
        """Give the first field of each row."""
        return [row[0] for row in self._database.execute(query, parameters).fetchmany(most_rows(1))]


def _text(cell: Any) -> str:
    # SQLite has no NaN, so JASP writes it as a word.
    return "" if cell == "nan" else text_of(cell)
