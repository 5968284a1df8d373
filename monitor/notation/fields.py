"""The base of every section, and the kinds of field that sections share."""

import inspect
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from monitor.errors import BadArgument, suggest
from monitor.notation.values import fold
from monitor.stats.arrays import LARGEST
from monitor.stats.priors import parse_number


@dataclass(frozen=True, eq=False)
class Shown:
    """How the form asks for a key of the protocol, as in `outcome: Annotated[Name, Shown("Outcome", "column")]`.

    A key with several marks holds a list, with a field for each item.
    """

    label: str
    kind: str = "text"
    """How the field's text is read.

    One of text, paragraphs, choice, flag, column, label, value, number and table; a list of columns, values, numbers,
    counts, limits or shares; weights or factors, which have a row for each; or off, a tick box that makes the key
    false.
    """
    help: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """For a choice, the only ones; otherwise suggestions."""
    advanced: bool = False
    labels_of: str = ""
    """For values: the key that names their column, or "*" if they may be of any."""
    name: str = ""
    """The field's name in the form, if that is not the key."""


class Section(BaseModel):
    """A table of the protocol. It cannot be changed, and a key that it does not know is an error."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            refuse_unknown(key, list(cls.model_fields))
        return given

    @classmethod
    def shown_keys(cls) -> Iterator[tuple[str, list[Shown]]]:
        """Each key that the form asks for, with its marks. A class's own keys come before those that it inherits."""
        keys = [key for parent in cls.__mro__ for key in inspect.get_annotations(parent) if key in cls.model_fields]
        for key in dict.fromkeys(keys):
            marks = [mark for mark in cls.model_fields[key].metadata if isinstance(mark, Shown)]
            if marks:
                yield key, marks


def refuse_unknown(key: str, known: list[str]) -> None:
    if key not in known:
        hint = suggest(str(key), known) or f" The keys here are: {', '.join(known)}."
        raise BadArgument(str(key), f"unknown key.{hint}")


def printable(text: str) -> str:
    if any(unicodedata.category(c) in ("Cc", "Cs") and c not in "\t\n\r" for c in text):
        raise ValueError("must not hold control characters.")
    return text


def _named(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty.")
    return text.strip()


def scalar(given: Any) -> Any:
    if isinstance(given, str):
        return printable(given)
    if isinstance(given, int | float) and abs(given) <= LARGEST:
        return given
    raise ValueError("must be text in quotes, a finite number, true or false.")


def as_list(given: Any) -> Any:
    return list(given) if isinstance(given, list | tuple) else [given]


def _distinct(names: list[str]) -> list[str]:
    if len(set(map(fold, names))) < len(names):
        raise ValueError("names a column twice.")
    return names


def _fraction(given: Any) -> Any:
    try:
        return parse_number(given) if isinstance(given, str) else given
    except ValueError:
        raise ValueError('must be a number, or a fraction such as "1/4".') from None


Text = Annotated[str, Field(max_length=5000), AfterValidator(printable)]
Name = Annotated[str, Field(max_length=500), AfterValidator(printable), AfterValidator(_named)]
Names = Annotated[
    list[Name],
    Field(max_length=1000),
    BeforeValidator(as_list, json_schema_input_type=list[str] | str),
    AfterValidator(_distinct),
]
Scalar = Annotated[Any, AfterValidator(scalar), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Scalars = Annotated[list[Scalar], BeforeValidator(as_list, json_schema_input_type=list[Scalar] | Scalar)]
Number = Annotated[
    float, Field(ge=-LARGEST, le=LARGEST), BeforeValidator(_fraction, json_schema_input_type=float | str)
]
Count = Annotated[int, Field(ge=1, le=10**9)]
