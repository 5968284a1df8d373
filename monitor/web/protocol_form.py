"""Between the form and the protocol, without loss either way. The form is nested lists and dicts of text."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from monitor.analysis.results import Json
from monitor.protocol.data import STATISTICS
from monitor.protocol.fields import as_list
from monitor.web import protocol_fields as fields
from monitor.web.protocol_fields import Field

_ITEM = re.compile(r'\s*("(?:[^"\\]|\\.)*"(?=\s*(?:,|$))|[^,]+)')
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})?(\.\d+)?([eE][+-]?\d\d?)?")
_SECTIONS = {"stopping": fields.STOPPING, "planning": fields.PLANNING}
_BLIND: dict[str, Any] = {"true": True, "owner": ["owner"], "analyst": ["analyst"]}


class Form:
    """Text by dotted name, such as `hypotheses.0.where.1.column`."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = dict(texts)
        self.names: dict[str, str] = {}
        """The field or row behind each key of the protocol, for putting errors in their place."""
        self.faults: dict[str, str] = {}

    def rows(self, name: str) -> list[str]:
        found = (re.match(rf"{re.escape(name)}\.(\d{{1,4}})\.", key) for key in self.texts if key.startswith(name))
        return [f"{name}.{i}" for i in sorted({int(match[1]) for match in found if match})]

    def add_row(self, name: str) -> None:
        last = self.rows(name)[-1:]
        self.texts[f"{name}.{int(last[0].rpartition('.')[2]) + 1 if last else 0}.added"] = ""

    def remove_row(self, name: str) -> None:
        self.texts = {key: text for key, text in self.texts.items() if not key.startswith(f"{name}.")}

    def any_in_use(self, section: list[Field], prefix: str) -> bool:
        names = [prefix + field.key for field in section]
        return any(self.texts.get(name, "") not in ("", "main") or name in self.faults for name in names)

    def field_for(self, key: str) -> str:
        """The nearest field to a key of the protocol; empty if there is none."""
        return self.names.get(key) or (self.field_for(key.rpartition(".")[0]) if key else "")

    def as_protocol(self) -> Json:
        protocol = self._read(fields.GENERAL, "", "")
        if "blind" in protocol:
            protocol["blind"] = _BLIND.get(protocol["blind"], protocol["blind"])
        data = self._read(fields.DATA, "data.", "data.") | self._conditions("data.", "data.", "where", "include")
        if "day_first" in data:
            data["day_first"] = data["day_first"] == "true"
        for row in self._filled("data.recode", fields.RECODING, "column"):
            data.setdefault("recode", {}).setdefault(row["column"], {})[row.get("old", "")] = row.get("new", "")
        for row in self._filled("data.range", fields.RANGE, "column"):
            data.setdefault("range", {})[row["column"]] = [row.get("low"), row.get("high")]
        if measures := dict(filter(None, map(self._measure, self.rows("data.measures")))):
            data["measures"] = measures
        protocol |= {
            "data": data,
            "hypotheses": [self._hypothesis(row, i) for i, row in enumerate(self.rows("hypotheses"), 1)],
        }
        protocol |= {name: self._read(section, f"{name}.", f"{name}.") for name, section in _SECTIONS.items()}
        if len(every := protocol["stopping"].get("every", [])) == 1 and not self.texts[
            "stopping.every"
        ].strip().endswith(","):
            protocol["stopping"]["every"] = every[0]
        return protocol

    def judgements(self, row: str) -> Json:
        return self._read(fields.JUDGEMENTS, f"{row}.", f"{row}.")

    def _read(self, section: list[Field], prefix: str, key_prefix: str) -> Json:
        self.names |= {key_prefix + field.key: prefix + field.key for field in section}
        texts = ((field, self.texts.get(prefix + field.key, "").strip()) for field in section)
        return {field.key: _parsed(text, field.kind) for field, text in texts if text}

    def _filled(self, name: str, section: list[Field], main: str, key: str | None = None) -> Iterator[Json]:
        for row in self.rows(name):
            values = self._read(section, f"{row}.", "?")
            if main in values:
                self.names[f"{key or name}.{values[main]}"] = f"{row}.{main}"
                yield values | {"row": row}
            elif values.keys() - {"operator"}:
                self.faults[f"{row}.{main}"] = "Fill this in, or remove the row."

    def _conditions(self, prefix: str, key_prefix: str, *names: str) -> Json:
        found: Json = {}
        for name in names:
            for row in self._filled(prefix + name, fields.CONDITION, "column", key_prefix + name):
                values, operator = row.get("value", [""]), row.get("operator", "is")
                one = values[0] if len(values) == 1 else values
                condition: Any = (
                    dict(zip(("min", "max"), [*values, None], strict=False))
                    if operator == "between"
                    else {operator: one}
                )
                if operator == "json":
                    with suppress(ValueError, RecursionError):
                        condition = json.loads(self.texts[f"{row['row']}.value"])
                elif "blank" in row:
                    condition["blank"] = "keep"
                if row["column"] in found.setdefault(name, {}):
                    self.faults[f"{row['row']}.column"] = (
                        'This column has a condition already. Use "is between", or list several values.'
                    )
                found[name][row["column"]] = one if condition == {"is": one} and operator == "is" else condition
        return found

    def _measure(self, row: str) -> tuple[str, Json] | None:
        name = self.texts.get(f"{row}.name", "").strip()
        key = f"data.measures.{name}"
        measure = self._read(fields.MEASURE, f"{row}.", f"{key}.") | self._conditions(f"{row}.", f"{key}.", "where")
        self.names[key] = f"{row}.sources"
        sources, scale = measure.pop("sources", []), measure.pop("scale", False)
        if (
            not measure.pop("name", None)
            or [self.texts.get(f"{other}.name", "").strip() for other in self.rows("data.measures")].count(name) > 1
        ):
            self.faults |= {f"{row}.name": "Give the measure a name of its own."} if sources else {}
            return None
        measure[measure.pop("statistic", "mean")] = sources[0] if len(sources) == 1 and not scale else sources
        return name, measure

    def _hypothesis(self, row: str, number: int) -> Json:
        test, key = self.texts.get(f"{row}.test") or next(iter(fields.TESTS)), f"hypotheses.{number}"
        section = [field for field in fields.HYPOTHESIS if test in field.tests or not field.tests]
        found = (
            self._read(section, f"{row}.", f"{key}.") | self._conditions(f"{row}.", f"{key}.", "where") | {"test": test}
        )
        self.names |= {key: f"{row}.test", f"{key}.levels": f"{row}.first", f"{key}.weights": f"{row}.test"}
        if test == "paired":
            found["outcome"] = [found.get("outcome", ""), found.pop("minus", "")]
            self.names[f"{key}.outcome.2"] = f"{row}.minus"
        if test in ("two-sample", "two-proportions"):
            found |= (
                {"levels": [found.pop("first"), found.pop("second")]} if {"first", "second"} <= found.keys() else {}
            )
            found = {k: v for k, v in found.items() if k not in ("first", "second")} | (
                {"group": ", ".join(found["group"])} if "group" in found else {}
            )
        if test == "contrast":
            found["weights"] = {
                weight["cell"]: weight.get("weight", "")
                for weight in self._filled(f"{row}.weights", fields.WEIGHT, "cell")
            }
        if found.pop("watched", False):
            found["decides"] = False
        return found if number == 1 else {"name": f"hypothesis {number}"} | found


def form_of(protocol: Json) -> Form:
    """From a protocol's `as_dict`."""
    texts: dict[str, str] = {}

    def write(section: list[Field], prefix: str, values: Json) -> None:
        texts.update(
            {prefix + field.key: _text(values[field.key], field.kind) for field in section if field.key in values}
        )

    def write_conditions(name: str, conditions: Json) -> None:
        for i, (column, condition) in enumerate(conditions.items()):
            texts.update(
                {f"{name}.{i}.{key}": text for key, text in ({"column": column} | _condition_row(condition)).items()}
            )

    blind, data = protocol.get("blind"), protocol.get("data", {})
    write(
        fields.GENERAL,
        "",
        protocol
        | {"blind": blind[0] if isinstance(blind, list) and len(set(blind)) == 1 else ("true" if blind else "")},
    )
    write(fields.DATA, "data.", data)
    for name in ("where", "include"):
        write_conditions(f"data.{name}", data.get(name, {}))
    for i, (column, old, new) in enumerate(
        (c, old, new) for c, table in data.get("recode", {}).items() for old, new in table.items()
    ):
        write(fields.RECODING, f"data.recode.{i}.", {"column": column, "old": old, "new": new})
    for i, (column, (low, high)) in enumerate(data.get("range", {}).items()):
        write(fields.RANGE, f"data.range.{i}.", {"column": column, "low": low, "high": high})
    for i, (name, measure) in enumerate(data.get("measures", {}).items()):
        statistic = next(key for key in STATISTICS if key in measure)
        sources = measure[statistic]
        write(
            fields.MEASURE,
            f"data.measures.{i}.",
            measure
            | {
                "name": name,
                "statistic": statistic,
                "sources": sources,
                "scale": isinstance(sources, list) and len(sources) == 1,
            },
        )
        write_conditions(f"data.measures.{i}.where", measure.get("where", {}))
    for i, hypothesis in enumerate(protocol["hypotheses"]):
        parts = (
            dict(zip(("outcome", "minus"), as_list(hypothesis["outcome"]), strict=False))
            if "outcome" in hypothesis
            else {}
        )
        parts |= dict(zip(("first", "second"), hypothesis.get("levels", []), strict=False))
        write(
            fields.HYPOTHESIS,
            f"hypotheses.{i}.",
            {"name": "main"} | hypothesis | parts | {"watched": not hypothesis.get("decides", True)},
        )
        write_conditions(f"hypotheses.{i}.where", hypothesis.get("where", {}))
        for j, (cell, weight) in enumerate(_flattened(hypothesis.get("weights", {}))):
            write(fields.WEIGHT, f"hypotheses.{i}.weights.{j}.", {"cell": cell, "weight": weight})
    for name, section in _SECTIONS.items():
        write(section, f"{name}.", protocol.get(name, {}))
    if isinstance(every := protocol.get("stopping", {}).get("every"), list) and len(every) == 1:
        texts["stopping.every"] += ","  # a list of one look, not a step
    return Form(texts)


def _flattened(weights: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, weight in weights.items():
        yield from (_flattened(weight, f"{prefix}{key}, ") if isinstance(weight, dict) else [(prefix + key, weight)])


def _condition_row(condition: Any) -> dict[str, str]:
    parts = dict(condition) if isinstance(condition, dict) else {"is": condition}
    blank = "on" if parts.pop("blank", None) else ""
    if parts.keys() == {"min", "max"}:
        parts = {"between": [parts["min"], parts["max"]]}
    (operator, value), *others = parts.items()
    if others or isinstance(value, dict):
        return {"operator": "json", "value": json.dumps(condition, ensure_ascii=False)}
    return {"operator": operator, "value": _text(value, "values"), "blank": blank}


def _parsed(text: str, kind: str) -> Any:
    if kind in ("columns", "values"):
        return [
            _parsed(item.strip(), "value" if kind == "values" else "name")
            for item in _ITEM.findall(text)
            if item.strip()
        ]
    if kind == "flag":
        return True
    with suppress(ValueError):
        if kind in ("value", "name") and text.startswith('"'):
            return json.loads(text)
        if kind in ("value", "number") and _NUMBER.fullmatch(text):
            return int(text) if text.lstrip("-").isdigit() else float(text)
    return {"true": True, "false": False}.get(text, text) if kind == "value" else text


def _text(value: Any, kind: str) -> str:
    if kind in ("columns", "values"):
        return ", ".join(_text(item, "value" if kind == "values" else "name") for item in as_list(value))
    if kind == "flag":
        return "on" if value else ""
    if kind == "number" and isinstance(value, float):
        return repr(value).removesuffix(".0")
    # Quotes keep the text "1" apart from the number, and a comma inside a label from one between labels.
    quoted = (
        kind in ("value", "name")
        and isinstance(value, str)
        and ("," in value or value != value.strip() or not value or _parsed(value, kind) != value)
    )
    return json.dumps(value, ensure_ascii=False) if quoted or not isinstance(value, str) else value
