"""From a protocol to the form, such that saving the form unchanged gives the same protocol."""

import json
from typing import Any

from monitor.designs import DESIGNS
from monitor.notation.fields import Shown, as_list
from monitor.protocol.data import STATISTICS
from monitor.results import Json
from monitor.web.form import field_text
from monitor.web.form import protocol_fields as fields
from monitor.web.form.protocol_fields import Field
from monitor.web.form.sent import Form

Texts = dict[str, str]


def form_of(protocol: Json) -> Form:
    """The form for a protocol's `as_dict`."""
    texts = _texts(fields.GENERAL, "", protocol | {"blind": _blind(protocol.get("blind"))})
    texts |= _data(protocol.get("data", {}))
    for i, hypothesis in enumerate(protocol["hypotheses"]):
        texts |= _hypothesis(f"hypotheses.{i}", hypothesis)
    texts |= _stopping(protocol.get("stopping", {}))
    texts |= _texts(fields.PLANNING, "planning.", protocol.get("planning", {}))
    return Form(texts)


def _texts(section: list[Field], prefix: str, values: Json) -> Texts:
    present = [field for field in section if field.key in values]
    return {prefix + field.key: field_text.write(values[field.key], field.kind) for field in present}


def _rows(section: list[Field], name: str, rows: list[Json]) -> Texts:
    texts: Texts = {}
    for i, row in enumerate(rows):
        texts |= _texts(section, f"{name}.{i}.", row)
    return texts


def _blind(blind: bool | list[str] | None) -> str:
    if isinstance(blind, list) and len(set(blind)) == 1:
        return blind[0]
    return "true" if blind else ""


def _stopping(stopping: Json) -> Texts:
    texts = _texts(fields.STOPPING, "stopping.", stopping)
    if stopping.get("binding") is False:
        texts["stopping.not_binding"] = field_text.write(True, "flag")
    if _is_list_of_one(stopping.get("every")):
        texts["stopping.every"] += ","  # a single look, and not a step
    return texts


def _is_list_of_one(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 1


def _data(data: Json) -> Texts:
    recodings = [
        {"column": column, "old": old, "new": new}
        for column, table in data.get("recode", {}).items()
        for old, new in table.items()
    ]
    ranges = [{"column": column, "low": low, "high": high} for column, (low, high) in data.get("range", {}).items()]
    renamings = [{"old": old, "new": new} for old, new in data.get("rename", {}).items()]
    repeats = {f"repeats_{key}": value for key, value in data.get("repeats", {}).items()}
    texts = _texts(fields.DATA, "data.", data | repeats)
    texts |= _rows(fields.RENAMING, "data.rename", renamings)
    texts |= _rows(fields.COMPUTED, "data.computed", _formulas(data.get("computed", {})))
    texts |= _rows(fields.MEASURE_FORMULA, "data.formulas", _formulas(data.get("measures", {})))
    texts |= _conditions("data.where", data.get("where", {}))
    texts |= _conditions("data.include", data.get("include", {}))
    texts |= _rows(fields.RECODING, "data.recode", recodings)
    texts |= _rows(fields.RANGE, "data.range", ranges)
    for i, (name, measure) in enumerate(data.get("measures", {}).items()):
        if not isinstance(measure, str):
            texts |= _measure(f"data.measures.{i}", name, measure)
    return texts


def _formulas(definitions: Json) -> list[Json]:
    return [{"name": name, "formula": text} for name, text in definitions.items() if isinstance(text, str)]


def _measure(row: str, name: str, measure: Json) -> Texts:
    statistic = next(key for key in STATISTICS if key in measure)
    sources = measure[statistic]
    shown = measure | {"name": name, "statistic": statistic, "sources": sources, "scale": _is_list_of_one(sources)}
    if isinstance(shown.get("trim_sd"), dict):
        del shown["trim_sd"]
        shown |= {f"trim_{side}": limit for side, limit in measure["trim_sd"].items()}
    return _texts(fields.MEASURE, f"{row}.", shown) | _conditions(f"{row}.where", measure.get("where", {}))


def _conditions(name: str, conditions: Json | str) -> Texts:
    if isinstance(conditions, str):
        return _rows(fields.CONDITION_FORMULA, f"{name}.formula", [{"formula": conditions}])
    texts = {}
    for i, (column, condition) in enumerate(conditions.items()):
        operator, value = _operator_and_value(condition)
        keeps_blanks = operator != "json" and isinstance(condition, dict) and "blank" in condition
        texts[f"{name}.{i}.column"] = field_text.write(column, "column")
        texts[f"{name}.{i}.operator"] = operator
        texts[f"{name}.{i}.value"] = value
        texts[f"{name}.{i}.blank"] = field_text.write(keeps_blanks, "flag")
    return texts


def _operator_and_value(condition: Any) -> tuple[str, str]:
    """What the form's operators cannot say is shown as JSON."""
    if not isinstance(condition, dict):
        return "is", _values(condition)
    parts = {key: value for key, value in condition.items() if key != "blank"}
    if parts.keys() == {"min", "max"}:
        return "between", _values([parts["min"], parts["max"]])
    operator = next(iter(parts))
    if len(parts) > 1 or isinstance(parts[operator], dict):
        return "json", json.dumps(condition, ensure_ascii=False)
    return operator, _values(parts[operator])


def _values(values: Any) -> str:
    return field_text.write(values, "values")


def _hypothesis(row: str, hypothesis: Json) -> Texts:
    test = hypothesis["test"]
    hypothesis = {"name": "main"} | hypothesis
    texts = {f"{row}.test": test} | _conditions(f"{row}.where", hypothesis.get("where", {}))
    for key, marks in DESIGNS[test].shown_keys():
        if key not in hypothesis:
            continue
        if marks[0].kind == "weights":
            grouping = as_list(hypothesis.get(marks[0].labels_of, []))
            texts |= _weights(f"{row}.{key}", hypothesis[key], max(len(grouping), 1))
            continue
        if marks[0].kind == "factors":
            factors = [{"factor": name, "levels": levels} for name, levels in hypothesis[key].items()]
            texts |= _rows(fields.FACTOR, f"{row}.{marks[0].name or key}", factors)
            continue
        for mark, value in _parts(hypothesis[key], marks):
            field = fields.field_of(key, mark)
            texts[f"{row}.{field.key}"] = field_text.write(value, field.kind)
    return texts


def _parts(value: Any, marks: list[Shown]) -> list[tuple[Shown, Any]]:
    """Share a key's value among its fields."""
    ticks = [mark for mark in marks if mark.kind == "off"]
    items = [mark for mark in marks if mark.kind != "off"]
    if ticks and isinstance(value, bool):
        return [(ticks[0], not value)]
    return list(zip(items, value if len(items) > 1 else [value], strict=True))


def _weights(name: str, weights: Json, columns: int) -> Texts:
    texts = {}
    for i, (cell, weight) in enumerate(_cells(weights, columns)):
        texts[f"{name}.{i}.cell"] = _cell_text(cell)
        texts[f"{name}.{i}.weight"] = field_text.write(weight, "value")
    return texts


def _cells(weights: Json, columns: int) -> list[tuple[list[str], Any]]:
    """Each cell's levels with its weight as written, whether the cells are nested or joined by commas."""
    cells = []
    for key, weight in weights.items():
        levels = [level.strip() for level in key.split(",", columns - 1)]
        if isinstance(weight, dict):
            cells += [(levels + rest, inner) for rest, inner in _cells(weight, columns - len(levels))]
        else:
            cells.append((levels, weight))
    return cells


def _cell_text(levels: list[str]) -> str:
    if len(levels) == 1:
        return field_text.write(levels[0], "label")
    if all(level and not set(level) & set(',"“\r\n') for level in levels):
        return ", ".join(levels)
    return field_text.write(levels, "values")
