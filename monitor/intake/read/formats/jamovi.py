"""The data in a jamovi file, or in a file of JASP before 0.18, whose layout jamovi took over.

It is a zip. `metadata.json` lists the columns, and `data.bin` holds them one after another, as doubles or as 32-bit
integers. `xdata.json` has the labels of the integers. `strings.bin` holds the text of ID columns, each ended by NUL.
"""

import json
import operator
import re
import zipfile
from typing import Any

import numpy as np
import polars as pl

from monitor.intake import limits
from monitor.intake.problems import Unreadable, quoted
from monitor.intake.read.formats import archives, value_labels
from monitor.intake.read.parts import Part, limit_rows, places_of
from monitor.intake.read.typed_cells import column_of_numbers, column_of_texts
from monitor.intake.read.wanted import Wanted
from monitor.notation.values import value_of

Field = dict[str, Any]
FILTERS_IGNORED = "its filters were not applied. To leave rows out, use `where` under [data]."

_NO_INTEGER = -(2**31)
_RULE = re.compile(r"\s*(==|!=|<=|>=|<|>)\s*(.*?)\s*")
_COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


def read(file: str, data: bytes, wanted: Wanted) -> Part:
    with archives.opened(file, data) as archive:
        return _read(file, archive, wanted)


def _read(file: str, archive: zipfile.ZipFile, wanted: Wanted) -> Part:
    about = _json(file, archive, "metadata.json")["dataSet"]
    levels = _json(file, archive, "xdata.json") or {}
    fields: list[Field] = about.get("fields") or []
    count = about.get("rowCount", 0)
    header = [field["name"] for field in fields]
    places = places_of(file, header, wanted)
    limit_rows(file, count, len(places))
    kinds = [np.dtype("<f8" if _holds_doubles(field) else "<i4") for field in fields]

    part = Part(file, header, {}, range(1, count + 1))
    for name, place in places.items():
        with archive.open("data.bin") as numbers:
            numbers.seek(count * sum(kind.itemsize for kind in kinds[:place]))
            raw = np.frombuffer(numbers.read(count * kinds[place].itemsize), kinds[place], count)
        field = fields[place]
        cells, labels = _cells(file, archive, field, raw, levels.get(field["name"]) or {})
        part.columns[name] = _without_missing(file, cells, labels, field)
        value_labels.apply(part, name, labels, wanted)
    has_filter = any(field.get("columnType") == "Filter" and field.get("active", True) for field in fields)
    if has_filter or not all(about.get("filterVector") or ()):
        part.notes.append(f"{file}: {FILTERS_IGNORED}")
    return part


def _member(file: str, archive: zipfile.ZipFile, name: str) -> bytes:
    limits.enforce(archive.getinfo(name).file_size, limits.BYTES // 5, f"bytes in its {name}", file)
    return archive.read(name)


def _json(file: str, archive: zipfile.ZipFile, name: str) -> Any:
    return json.loads(_member(file, archive, name))


def _holds_doubles(field: Field) -> bool:
    return bool(field["type"] == "number" if "type" in field else field["measureType"] == "Continuous")


def _cells(
    file: str, archive: zipfile.ZipFile, field: Field, raw: Any, levels: Field
) -> tuple[pl.Series, value_labels.Labels]:
    """Give a column's values, and the labels that they carry."""
    if _holds_doubles(field):
        return column_of_numbers(pl.Series(raw)), {}
    if field.get("type") == "string":
        strings = _member(file, archive, "strings.bin")
        return column_of_texts([_string_at(strings, at) for at in raw.tolist()]), {}

    codes = pl.Series(raw).cast(pl.String).replace(str(_NO_INTEGER), "")
    labels = {str(level[0]): level[1] for level in levels.get("labels") or []}
    if field.get("dataType") != "Text" and field["measureType"] != "NominalText":
        return codes, labels
    # The integers only number the texts. Where one was given a label, jamovi keeps it third and JASP apart.
    values = labels | {str(level[0]): level[2] for level in levels.get("labels") or [] if _has_original(level)}
    values |= {str(code): text for code, text in levels.get("orgStringValues") or []}
    cells = codes.replace_strict(values, default="", return_dtype=pl.String)
    return cells, {values[code]: label for code, label in labels.items()}


def _string_at(strings: bytes, start: int) -> str:
    if start == _NO_INTEGER:
        return ""
    if start and strings[start - 1]:
        # Early versions counted letters where they meant bytes, so after an accent every place is wrong.
        raise LookupError("No text starts here.")
    return strings[start : strings.index(b"\0", start)].decode()


def _has_original(level: list[Any]) -> bool:
    return len(level) > 2 and isinstance(level[2], str) and level[2] != ""


def _without_missing(file: str, cells: pl.Series, labels: value_labels.Labels, field: Field) -> pl.Series:
    """Blank the values that the user declared missing in jamovi, by rules such as "== 99" or "< 0"."""
    for rule in field.get("missingValues") or []:
        found = _RULE.fullmatch(rule)
        is_text = found is not None and found[2].startswith(("'", '"'))
        if not found or not (is_text or isinstance(value_of(found[2]), float)):
            complaint = f"the missing values of {quoted(field['name'])}, {quoted(rule)}, cannot be understood."
            raise Unreadable(file, complaint, "Export the data as CSV.")
        compare = _COMPARE[found[1]]
        if is_text:
            is_missing = compare(cells.replace(labels), found[2][1:-1])
        else:
            is_missing = compare(cells.cast(pl.Float64, strict=False), float(found[2])).fill_null(False)
        cells = cells.set(is_missing, "")
    return cells
