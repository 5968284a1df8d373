"""The `[planning]` section: what the planner supposes. It plays no part in the analysis."""

import re
from typing import Annotated, Any

from pydantic import Field, create_model, field_validator
from pydantic.fields import FieldInfo

from monitor.designs import DESIGNS
from monitor.notation.fields import Count, Name, Number, Section
from monitor.stats.priors import parse_number
from monitor.stopping.schedule import Date

Spread = Annotated[Number, Field(ge=1e-50, le=1e50)]
_SMALLEST_SHARE = 0.001
_NAMED_SHARE = re.compile(r"([^=]+)=([^,=]+)(?:,|$)")


class _Common(Section):
    smallest_effect: Number | None = None
    sd: Spread | None = None
    predictor_sd: Spread | None = None
    base_rate: Annotated[Number, Field(gt=0, lt=1)] | None = None
    batch_size: Count | None = None
    per_week: Annotated[Number, Field(ge=0.01, le=10**6)] | None = None
    """How many participants are expected a week, for a rule that goes by the calendar."""
    start: Date | None = None
    """The day on which the first data are expected, for a rule with a deadline."""
    subgroup_share: float | dict[Name, float] | None = None
    """The share of the participants that a hypothesis's own `where` takes; by name if there are several subgroups."""
    r_squared: Annotated[Number, Field(ge=0, lt=1)] | None = None

    @field_validator("subgroup_share", mode="before")
    @classmethod
    def _shares(cls, given: Any) -> Any:
        """A form or a command line gives several as text: "women = 0.6, men = 0.4"."""
        if isinstance(given, str) and "=" in given:
            given = {name.strip(): share for name, share in _NAMED_SHARE.findall(given)}
        if isinstance(given, dict):
            return {name: _share(share) for name, share in given.items()}
        return None if given is None else _share(given)


def _keys_of_designs() -> dict[str, FieldInfo]:
    """Gather the keys that the designs declare. Several may have one key, if they take it from the same class."""
    keys: dict[str, FieldInfo] = {}
    for design in DESIGNS.values():
        for key, field in design.planning_keys.model_fields.items():
            if key in _Common.model_fields or keys.setdefault(key, field).metadata != field.metadata:
                raise TypeError(f"{design.__module__} declares {key!r}, which [planning] has already.")
    return keys


_DESIGN_FIELDS = _keys_of_designs()
_DESIGN_TYPES: dict[str, Any] = {key: (field.annotation, field) for key, field in _DESIGN_FIELDS.items()}
DesignKeys: Any = create_model("DesignKeys", __base__=Section, **_DESIGN_TYPES)
"""The keys that designs add, from which the form, the command line and the API take them."""


class Planning(DesignKeys, _Common):
    """What the planner supposes."""


def _share(given: Any) -> float:
    try:
        share = parse_number(str(given))
    except ValueError:
        raise ValueError('must be a number such as 0.25, or one for each subgroup: "women = 0.6, men = 0.4".') from None
    if not _SMALLEST_SHARE <= share <= 1:
        raise ValueError(f"must lie between {_SMALLEST_SHARE} and 1: 0.25 is a quarter.")
    return share
