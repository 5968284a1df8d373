"""From the form to the protocol. Whatever was typed is either used, or has a fault beside its field."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from monitor.designs import DESIGNS
from monitor.notation.fields import Shown, as_list
from monitor.notation.values import fold, spelt, value_of
from monitor.protocol import Protocol, ProtocolRefused
from monitor.protocol.reading import protocol_from_mapping
from monitor.results import Json
from monitor.web.form import hypothesis_fields
from monitor.web.form import protocol_fields as fields
from monitor.web.form.protocol_fields import Field
from monitor.web.form.sent import Form

_BLIND: dict[str, Any] = {"true": True, "owner": ["owner"], "analyst": ["analyst"]}
_FILL_IN = "Fill this in, or remove the row."
_BOUNDS = {"min": ["min"], "max": ["max"], "between": ["min", "max"]}


def protocol_of(form: Form) -> Protocol:
    """The protocol that the form holds. If it is refused, the reasons are in the form's `faults`."""
    try:
        protocol = protocol_from_mapping(_general(form) | _sections(form))
    except ProtocolRefused as refusal:
        place_faults(form, refusal)
        raise ProtocolRefused({}) from None
    if form.faults:
        raise ProtocolRefused({})
    return protocol


def place_faults(form: Form, refusal: ProtocolRefused) -> None:
    """Put each of the protocol's complaints beside its field, or at the top if it has none."""
    for key, complaint in refusal.faults.items():
        name = form.field_for(key)
        form.refuse(name, complaint if name or not key else f"{key}: {complaint}")


def chosen_test(form: Form, row: str) -> str:
    return form.text(f"{row}.test") or hypothesis_fields.FIRST_TEST


def _general(form: Form) -> Json:
    general = form.read(fields.GENERAL, "", "")
    if "blind" in general:
        general["blind"] = _BLIND.get(general["blind"], general["blind"])
    return general


def _sections(form: Form) -> Json:
    return {
        "data": _data(form),
        "hypotheses": [_hypothesis(form, row, number) for number, row in enumerate(form.rows("hypotheses"), 1)],
        "stopping": _stopping(form),
        "planning": form.read(fields.PLANNING, "planning.", "planning."),
    }


def _data(form: Form) -> Json:
    data = form.read(fields.DATA, "data.", "data.")
    if "day_first" in data:
        data["day_first"] = data["day_first"] == "true"
    data["where"] = _conditions(form, "data.where", "data.where")
    data["include"] = _conditions(form, "data.include", "data.include")
    data["recode"] = _recodings(form)
    data["range"] = _ranges(form)
    data["rename"] = _pairs(form, "data.rename", "data.rename", fields.RENAMING)
    data["computed"] = _pairs(form, "data.computed", "data.computed", fields.COMPUTED)
    measures = _measures(form)
    data["measures"] = measures | _pairs(form, "data.formulas", "data.measures", fields.MEASURE_FORMULA, taken=measures)
    repeats = _gathered(form, data, "data.", "data.repeats", {"by": "repeats_by", "keep": "repeats_keep"})
    if repeats:
        data["repeats"] = repeats
    return data


def _gathered(form: Form, values: Json, prefix: str, key: str, parts: dict[str, str]) -> Json:
    """Take the fields that make up one small table of the protocol out of `values`. `parts` has each key's field."""
    for part, field in parts.items():
        form.names[f"{key}.{part}"] = prefix + field
    return {part: values.pop(field) for part, field in parts.items() if field in values}


def _pairs(form: Form, name: str, key: str, section: list[Field], taken: Collection[str] = ()) -> Json:
    """Read rows of two fields, such as a name and its formula, as a table from the first to the second."""
    first, second = (field.key for field in section)
    pairs: Json = {}
    for row, values in _filled_rows(form, name, section):
        if fold(values[first]) in map(fold, [*taken, *pairs]):
            form.refuse(f"{row}.{first}", "Another row has this name already. Change it, or remove one of the two.")
        elif second not in values:
            form.refuse(f"{row}.{second}", _FILL_IN)
        else:
            form.names[f"{key}.{values[first]}"] = f"{row}.{second}"
            pairs[values[first]] = values[second]
    return pairs


def _stopping(form: Form) -> Json:
    stopping = form.read(fields.STOPPING, "stopping.", "stopping.")
    if stopping.pop("not_binding", False):
        stopping["binding"] = False
    # A closing comma makes a list of one: "100," is a single look, where "100" is a step.
    if len(stopping.get("every", [])) == 1 and not form.text("stopping.every").endswith(","):
        stopping["every"] = stopping["every"][0]
    return stopping


def _filled_rows(form: Form, name: str, section: list[Field]) -> Iterator[tuple[str, Json]]:
    """Each row that has its first field filled in, with its values. A row with nothing typed in it is passed over."""
    first = section[0].key
    for row in form.rows(name):
        values = form.read(section, f"{row}.")
        if first in values:
            yield row, values
        elif any(form.text(f"{row}.{field.key}") for field in section if field.kind != "choice"):
            form.refuse(f"{row}.{first}", _FILL_IN)


def _recodings(form: Form) -> Json:
    recode: Json = {}
    spellings: dict[str, str] = {}
    for row, values in _filled_rows(form, "data.recode", fields.RECODING):
        column = spellings.setdefault(fold(values["column"]), values["column"])
        form.names[f"data.recode.{column}"] = f"{row}.column"
        table = recode.setdefault(column, {})
        old = values.get("old", "")
        if values.keys() == {"column"}:
            form.refuse(f"{row}.old", _FILL_IN)
        elif value_of(old) in map(value_of, table):
            form.refuse(f"{row}.old", "This answer is recoded already. Remove one of the two rows.")
        table[old] = values.get("new", "")
    return recode


def _ranges(form: Form) -> Json:
    ranges: Json = {}
    for row, values in _filled_rows(form, "data.range", fields.RANGE):
        column = values["column"]
        form.names[f"data.range.{column}"] = f"{row}.column"
        if fold(column) in map(fold, ranges):
            form.refuse(f"{row}.column", "This column has a range already. Remove one of the two rows.")
        for end in {"low", "high"} - values.keys():
            form.refuse(f"{row}.{end}", _FILL_IN)
        if values.keys() >= {"low", "high"}:
            ranges[column] = [values["low"], values["high"]]
    return ranges


def _conditions(form: Form, name: str, key: str) -> Json | str:
    """Read the conditions, which are either rows of a table or one formula."""
    written: Json | str = _table_of_conditions(form, name, key)
    for row, values in _filled_rows(form, f"{name}.formula", fields.CONDITION_FORMULA):
        if written:
            form.refuse(f"{row}.formula", "Put the other conditions into this formula with `and`, and remove them.")
        form.names[key] = f"{row}.formula"
        written = values["formula"]
    return written


def _table_of_conditions(form: Form, name: str, key: str) -> Json:
    conditions: Json = {}
    column_field, operator_field, value_field, blank_field = fields.CONDITION
    # The value is read apart, since what kind of text it is depends on the operator.
    section = [column_field, operator_field, replace(value_field, kind="text"), blank_field]
    for row, values in _filled_rows(form, name, section):
        column = values["column"]
        form.names[f"{key}.{column}"] = f"{row}.value"
        if fold(column) in map(fold, conditions):
            form.refuse(
                f"{row}.column", 'This column has a condition already. Use "is between", or list several values.'
            )
        if "value" not in values:
            form.refuse(f"{row}.value", 'Fill this in, or remove the row. For an empty cell, write "".')
        elif (condition := _condition(form, row, values)) is not None:
            conditions[column] = condition
    return conditions


def _condition(form: Form, row: str, values: Json) -> Any:
    """One row's condition as the protocol writes it, or None if it is at fault."""
    operator = values.get("operator", "is")
    if operator == "json":
        return _written_condition(form, row, values)
    condition = _bounds(form, row, _BOUNDS[operator]) if operator in _BOUNDS else _labels(form, row, operator)
    if condition is None:
        return None
    if "blank" in values:
        return condition | {"blank": "keep"}
    return condition["is"] if operator == "is" else condition


def _labels(form: Form, row: str, operator: str) -> Json | None:
    labels = form.read(fields.CONDITION, f"{row}.").get("value")
    if labels is None:
        return None
    return {operator: labels[0] if len(labels) == 1 else labels}


def _bounds(form: Form, row: str, ends: list[str]) -> Json | None:
    numbers = form.read([Field("value", "", "numbers")], f"{row}.").get("value", [])
    if len(numbers) != len(ends):
        wanted = "one number, such as 0.2" if len(ends) == 1 else "two numbers, the lower first, such as 0.2, 2"
        form.refuse(f"{row}.value", f"Give exactly {wanted}.")
        return None
    return dict(zip(ends, numbers, strict=True))


def _written_condition(form: Form, row: str, values: Json) -> Any:
    if "blank" in values:
        form.refuse(f"{row}.blank", 'With JSON, untick this and write "blank": "keep" in the condition.')
    try:
        condition = json.loads(form.text(f"{row}.value"), object_pairs_hook=_with_distinct_keys)
    except (ValueError, RecursionError):
        condition = None
    if condition is None:
        form.refuse(f"{row}.value", 'Write JSON with each key once, such as {"min": 1, "not": 3}.')
    return condition


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> Json:
    table = dict(pairs)
    if len(table) < len(pairs):
        raise ValueError("A key is repeated.")
    return table


def _measures(form: Form) -> Json:
    measures: Json = {}
    for row in form.rows("data.measures"):
        name = form.read(fields.MEASURE, f"{row}.").get("name", "")
        key = f"data.measures.{name}"
        form.names[key] = f"{row}.sources"
        measure = form.read(fields.MEASURE, f"{row}.", f"{key}.")
        sides = _gathered(form, measure, f"{row}.", f"{key}.trim_sd", {"above": "trim_above", "below": "trim_below"})
        if sides:
            if "trim_sd" in measure:
                form.refuse(f"{row}.trim_sd", "Give one limit for both sides, or a limit for each side, but not both.")
            measure["trim_sd"] = sides
        where = _conditions(form, f"{row}.where", f"{key}.where")
        if name and fold(name) not in map(fold, measures):
            measures[name] = _as_measure(measure) | {"where": where}
        elif where or measure.keys() - {"statistic"}:
            form.refuse(f"{row}.name", "Give the measure a name of its own, or remove it.")
    return measures


def _as_measure(values: Json) -> Json:
    sources = values.get("sources", [])
    over_trials = len(sources) == 1 and "scale" not in values
    measure = {key: value for key, value in values.items() if key not in ("name", "statistic", "sources", "scale")}
    measure[values.get("statistic", "mean")] = sources[0] if over_trials else sources
    if measure.get("if_none") == "0":
        measure["if_none"] = 0
    return measure


def _hypothesis(form: Form, row: str, number: int) -> Json:
    path = f"hypotheses.{number}"
    test = chosen_test(form, row)
    form.names[path] = f"{row}.test"
    hypothesis: Json = {"test": test, "where": _conditions(form, f"{row}.where", f"{path}.where")}
    if number > 1:
        hypothesis["name"] = f"hypothesis {number}"
    if test not in DESIGNS:
        return hypothesis  # which the protocol refuses, with the tests that there are

    single = [field for field in hypothesis_fields.of_test(test) if field.kind not in fields.ROWS]
    typed = form.read(single, f"{row}.")
    for key, marks in DESIGNS[test].shown_keys():
        value = _value_of_key(form, row, f"{path}.{key}", marks, typed)
        if value is not None:
            hypothesis[key] = value
    return hypothesis


def _value_of_key(form: Form, row: str, path: str, marks: list[Shown], typed: Json) -> Any:
    """What a key's fields hold together, or None if that is nothing. `typed` has each field's own value."""
    key = path.rpartition(".")[2]
    first = marks[0]
    form.names[path] = f"{row}.{first.name or key}"
    if first.kind == "weights":
        grouping = as_list(typed.get(first.labels_of, []))
        return _weights(form, f"{row}.{key}", grouping)
    if first.kind == "factors":
        return _pairs(form, form.names[path], path, fields.FACTOR) or None

    items = [mark.name or key for mark in marks if mark.kind != "off"]
    is_turned_off = any(mark.kind == "off" and mark.name in typed for mark in marks)
    if not is_turned_off:
        return _items(form, row, path, items, typed)
    if typed.keys() & items:
        form.refuse(form.names[path], "Name the column, or tick that none is to be used, but not both.")
    return False


def _items(form: Form, row: str, path: str, items: list[str], typed: Json) -> Any:
    """One field's value, or a list with an item from each field. It is None unless all of them are filled in."""
    values = []
    for position, item in enumerate(items, 1):
        form.names[f"{path}.{position}"] = f"{row}.{item}"
        if item not in typed:
            form.names[path] = f"{row}.{item}"
            return None
        values.append(typed[item])
    if len(values) == 1:
        return values[0]
    return values or None


def _weights(form: Form, name: str, group: list[str]) -> Json:
    weights: Json = {}
    weighted = set()
    section = fields.WEIGHT if len(group) < 2 else fields.CELL_WEIGHT
    for row, values in _filled_rows(form, name, section):
        cell = _cell(form, row, group) if len(group) > 1 else [values["cell"]]
        identity = tuple(map(value_of if group else fold, cell))
        if identity in weighted:
            form.refuse(f"{row}.cell", "This has a weight already. Remove one of the two rows.")
        if "weight" not in values:
            form.refuse(f"{row}.weight", _FILL_IN)
        weighted.add(identity)
        weights[", ".join(cell)] = values.get("weight", 0)
    return weights


def _cell(form: Form, row: str, group: list[str]) -> list[str]:
    """A level of each grouping column. Their number is known, so commas are in doubt only if there are more."""
    levels = [level.strip() for level in form.text(f"{row}.cell").split(",")]
    if len(levels) != len(group) or any(mark in form.text(f"{row}.cell") for mark in '"“'):
        found = form.read([Field("cell", "", "values", labels_of="*")], f"{row}.").get("cell", [])
        levels = list(map(spelt, found))
    if len(levels) != len(group):
        form.refuse(f"{row}.cell", f"Give one level of each of these, with commas between: {'; '.join(group)}.")
    elif any("," in level for level in levels[:-1]):
        form.refuse(
            f"{row}.cell", "Only the last grouping column may have a comma in a level. Put it last, or recode it."
        )
    return levels
