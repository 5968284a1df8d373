"""The base of every result: a frozen dataclass that is also a dict, and so is its own JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self, dataclass_transform, get_args, get_type_hints

Json = dict[str, Any]
"""For what has no fixed shape, such as a figure for Plotly or a protocol as it was written."""


def key_of(field_name: str) -> str:
    """Return a field's key, which differs only where the key is a word of Python's own: `from_` is "from"."""
    return field_name.removesuffix("_")


class _KeysAsAttributes(Json):
    """A dict inside a result, such as the size of each group. Users are promised `flow.groups.control` too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Answer(Json):
    """Each field is both an attribute and a key: `answer.stop` is `answer["stop"]`.

    A field whose default is None has a key only when it has a value. Bayes Monitor itself reads the attributes,
    because a type checker knows those.
    """

    # The API's schema is made from the subclasses, with the sentence under each field as its description.
    __pydantic_config__ = {"alias_generator": key_of, "use_attribute_docstrings": True}

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True, eq=False, repr=False)  # it compares and prints as a dict does

    def __post_init__(self) -> None:
        for name, is_optional in _fields_of(type(self)).items():
            value = getattr(self, name)
            if type(value) is dict:
                value = _KeysAsAttributes(value)
                object.__setattr__(self, name, value)
            if value is not None or not is_optional:
                self[key_of(name)] = value

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        """Rebuild a result from its JSON, with exactly the keys that are given.

        Nothing is validated, so that a lab's script keeps running when its server has another version: an unknown
        key is kept as a key, and the attribute of a missing one is None.
        """
        values: Json = {name: given.get(key_of(name)) for name in _fields_of(cls)}
        for name, part in _parts_of(cls).items():
            if isinstance(values[name], list):
                values[name] = [part.from_json(item) for item in values[name]]
            elif values[name] is not None:
                values[name] = part.from_json(values[name])
        answer = cls(**values)
        keys = {key: answer.get(key, value) for key, value in given.items()}
        answer.clear()
        answer.update(keys)
        return answer


@cache
def _fields_of(cls: Any) -> dict[str, bool]:
    """Say of each field whether its key is optional."""
    return {field.name: field.default is None for field in fields(cls)}


@cache
def _parts_of(cls: Any) -> dict[str, type[Answer]]:
    """Find the fields that hold other results, and the class of each."""
    return {name: part for name, hint in get_type_hints(cls).items() for part in _results_within(hint)}


def _results_within(hint: Any) -> list[type[Answer]]:
    """Find `Flow` in a type such as `Flow`, `Flow | None` or `list[Flow]`."""
    if isinstance(hint, type) and issubclass(hint, Answer):
        return [hint]
    return [part for inner in get_args(hint) for part in _results_within(inner)]
