"""The `[data]` section: how rows become observations."""

import codecs
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from monitor.errors import BadArgument
from monitor.notation.conditions import Conditions
from monitor.notation.fields import Count, Name, Names, Number, Scalar, Scalars, Section, Text, as_list
from monitor.notation.values import fold

STATISTICS = ("mean", "median", "sum", "count")


class Measure(Section):
    """One number per id: of a column over its trials, or of a list of items (a scale score)."""

    mean: Name | Names | None = None
    median: Name | Names | None = None
    sum: Name | Names | None = None
    count: Name | Names | None = None
    where: Conditions = {}
    log: bool = False
    trim_sd: Annotated[Number, Field(ge=1)] | None = None
    reverse: Names = []
    min_items: Count | None = None

    @field_validator(*STATISTICS, mode="before")
    @classmethod
    def _column_or_items(cls, given: Any) -> Any:
        if given is not None and not all(isinstance(name, str) for name in as_list(given)):
            raise ValueError("must be a column, or a list of columns, in quotes.")
        return given

    @cached_property
    def statistic(self) -> str:
        return next(name for name in STATISTICS if getattr(self, name) is not None)

    @cached_property
    def sources(self) -> list[str]:
        given = getattr(self, self.statistic)
        return [given] if isinstance(given, str) else given

    @property
    def is_scale(self) -> bool:
        return isinstance(getattr(self, self.statistic), list)

    @property
    def over_rows(self) -> bool:
        """A scale with a `where` picks its items from among the id's rows, such as one visit's."""
        return not self.is_scale or bool(self.where)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        given = [name for name in STATISTICS if getattr(self, name) is not None]
        if len(given) != 1 or not self.sources:
            raise ValueError(f"needs exactly one of {', '.join(STATISTICS)}, with a column or a list of items.")
        stray = set(map(fold, self.reverse)) - set(map(fold, self.sources))
        if stray:
            raise BadArgument("reverse", f"{min(stray)!r} is not one of this measure's items.")
        if self.is_scale and (self.min_items or 0) > len(self.sources):
            raise BadArgument("min_items", f"there are only {len(self.sources)} items.")
        return self


class Data(Section):
    """Each field is a key of `[data]`, and docs/protocol.md describes them."""

    id: Names = []
    missing: Scalars = []
    recode: dict[Name, dict[Text, Scalar]] = {}
    where: Conditions = {}
    range: dict[Name, Annotated[list[Number], Field(min_length=2, max_length=2)]] = {}
    min_rows: Count | None = None
    sessions: bool = False
    session_by: Name | None = None
    """A column such as the day, without which two short sessions could look the same."""
    measures: dict[Name, Measure] = {}
    include: Conditions = {}
    order_by: Name | None = None
    later: Names = []
    """Columns that the first files may lack, such as a follow-up's."""

    # What a file leaves ambiguous.
    encoding: Name | None = None
    decimal: Literal[".", ","] | None = None
    label_rows: Annotated[int, Field(ge=0, le=100)] | None = None
    columns: list[Text] = []
    sheet: Name | None = None
    day_first: bool | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            codecs.decode(b"", name or "utf-8") + ""  # codecs such as "hex" give bytes, to which text cannot be added
        except (LookupError, TypeError, ValueError):
            raise ValueError(f'{name!r} is no text encoding. Try "utf-8", "cp1252" or "shift_jis".') from None
        return name

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for column, (low, high) in self.range.items():
            if low > high:
                raise BadArgument(f"range.{column}", "must be [lowest, highest].")
        if self.session_by and not self.sessions:
            raise BadArgument("session_by", "needs sessions = true.")
        if len(set(map(fold, self.measures))) < len(self.measures):
            raise BadArgument("measures", "two measures have the same name.")
        return self
