"""The protocol form as it was sent: the text of its fields, its rows, and the faults found in them."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

from pydantic import BaseModel, ValidationError

from monitor.notation.values import fold
from monitor.results import Json
from monitor.web.form import field_text
from monitor.web.form.protocol_fields import Field


class Sample(BaseModel):
    """What the form keeps of a sample data file."""

    columns: list[str] = []
    levels: dict[str, list[str]] = {}
    """The labels of each column that has only a few."""

    def labels_in(self, columns: Collection[str]) -> list[str]:
        wanted = set(map(fold, columns))
        return [label for column, labels in self.levels.items() if fold(column) in wanted for label in labels]


class Form:
    """Text by dotted name, such as `hypotheses.0.where.1.column`."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = dict(texts)
        self.names: dict[str, str] = {}
        """The field behind each key of the protocol, for putting errors in their place."""
        self.faults: dict[str, str] = {}

    @cached_property
    def sample(self) -> Sample:
        try:
            return Sample.model_validate_json(self.text("sample"))
        except ValidationError:
            return Sample()

    def text(self, name: str) -> str:
        return self.texts.get(name, "").strip()

    def rows(self, name: str) -> list[str]:
        found = (re.match(rf"{re.escape(name)}\.(\d{{1,4}})\.", key) for key in self.texts if key.startswith(name))
        return [f"{name}.{i}" for i in sorted({int(match[1]) for match in found if match})]

    def add_row(self, name: str) -> None:
        numbers = [int(row.rpartition(".")[2]) for row in self.rows(name)]
        self.texts[f"{name}.{max(numbers, default=-1) + 1}.added"] = ""

    def remove_row(self, name: str) -> None:
        self.texts = {key: text for key, text in self.texts.items() if not key.startswith(f"{name}.")}

    def any_in_use(self, section: list[Field], prefix: str) -> bool:
        names = [prefix + field.key for field in section]
        return any(self.texts.get(name, "") not in ("", "main") or name in self.faults for name in names)

    def field_for(self, key: str) -> str:
        """The nearest field to a key of the protocol; empty if there is none."""
        return self.names.get(key) or (self.field_for(key.rpartition(".")[0]) if key else "")

    def refuse(self, name: str, complaint: str) -> None:
        """Put a complaint beside a field. The first one stays, since later ones tend to follow from it."""
        self.faults.setdefault(name, complaint)

    def read(self, section: list[Field], prefix: str, key_prefix: str | None = None) -> Json:
        """The values of a section's fields, but for those that are empty or at fault.

        With a `key_prefix`, the protocol's own complaints about those keys will appear beside these fields.
        """
        values: Json = {}
        for field in section:
            name = prefix + field.key
            if key_prefix is not None:
                self.names[key_prefix + field.key] = name
            text = self.text(name)
            if field.kind == "paragraphs":
                text = self.texts.get(name, "").replace("\r\n", "\n")  # as browsers send line breaks
            elif field.kind == "formula":
                text = text.replace("\r\n", "\n")
            if not text:
                continue
            try:
                values[field.key] = field_text.read(text, field.kind, self._known(field, values))
            except field_text.Unclear as unclear:
                self.refuse(name, str(unclear))
        return values

    def _known(self, field: Field, earlier: Json) -> list[str]:
        """The names or labels that may appear in a field, given the values of the fields before it."""
        if field.kind == "columns":
            return self._columns
        if field.labels_of == "*":
            return self.sample.labels_in(self.sample.levels)
        return self.sample.labels_in([earlier.get(field.labels_of, "")]) if field.labels_of else []

    @cached_property
    def _columns(self) -> list[str]:
        rows = [*self.rows("data.computed"), *self.rows("data.measures"), *self.rows("data.formulas")]
        return self.sample.columns + [self.text(f"{row}.name") for row in rows]
