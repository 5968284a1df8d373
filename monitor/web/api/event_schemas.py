"""The shape of each event in the API's answers, made from its class in `monitor/events/`."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetPydanticSchema, create_model
from pydantic_core import CoreSchema

from monitor import events
from monitor.blinding import visible_fields

_MAY_GAIN_KEYS = ConfigDict(extra="allow")


def _shape_of(cls: type[events.Event]) -> type[BaseModel]:
    """Describe what `Event.as_json` returns for this class."""
    fields: dict[str, Any] = {
        "number": int,
        "kind": Literal[cls.kind],
        "actor": str,
        "at": str,
        "hash": str,
        "facts": _group(cls, "Facts", cls.fact_names()),
        "details": _group(cls, "Details", cls.detail_names()),
    }
    return create_model(f"{cls.__name__}Event", __config__=_MAY_GAIN_KEYS, __doc__=cls.__doc__, **fields)


def _group(cls: type[events.Event], title: str, names: Iterable[str]) -> type[BaseModel]:
    """Describe the facts or the details. A field is required only if the blind get it too."""
    fields: dict[str, Any] = {}
    for name in names:
        field = cls.model_fields[name]
        if field.is_required() and name in visible_fields(cls):
            fields[name] = field.annotation
        else:
            fields[name] = (field.annotation, Field(default_factory=lambda: None))  # this names no default
    return create_model(f"{cls.__name__}{title}", __config__=_MAY_GAIN_KEYS, **fields)


def _any_shape(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    return handler.generate_schema(reduce(operator.or_, map(_shape_of, events.CLASSES)))


AnyEvent = Annotated[Any, GetPydanticSchema(_any_shape)]
"""Its shapes are made only when the schema is asked for, so that the server starts no later for them."""
