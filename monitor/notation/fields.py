"""The base of every section, and the kinds of field that sections share."""

import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from monitor.errors import BadArgument, suggest
from monitor.notation.values import fold
from monitor.stats.arrays import LARGEST
from monitor.stats.priors import parse_number


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            refuse_unknown(key, list(cls.model_fields))
        return given


def refuse_unknown(key: str, known: list[str]) -> None:
    if key not in known:
        hint = suggest(str(key), known) or f" The keys here are: {', '.join(known)}."
        raise BadArgument(str(key), f"unknown key.{hint}")


def _printable(text: str) -> str:
    if any(unicodedata.category(c) in ("Cc", "Cs") and c not in "\t\n\r" for c in text):
        raise ValueError("must not hold control characters.")
    return text


def _named(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty.")
    return text.strip()


def scalar(given: Any) -> Any:
    if isinstance(given, str):
        return _printable(given)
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


Text = Annotated[str, Field(max_length=5000), AfterValidator(_printable)]
Name = Annotated[str, Field(max_length=500), AfterValidator(_printable), AfterValidator(_named)]
Names = Annotated[list[Name], BeforeValidator(as_list), AfterValidator(_distinct), Field(max_length=1000)]
Scalar = Annotated[Any, AfterValidator(scalar), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Scalars = Annotated[list[Scalar], BeforeValidator(as_list)]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST), BeforeValidator(_fraction)]
Count = Annotated[int, Field(ge=1, le=10**9)]
