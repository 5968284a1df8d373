"""The `[data]` section: how rows become observations."""

import codecs
import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from monitor.errors import BadArgument
from monitor.notation.conditions import FORMULA_OR_TABLE, Conditions, FormulaText
from monitor.notation.fields import Count, Name, Names, Number, Scalar, Scalars, Section, Text, as_list
from monitor.notation.formulas.parsing import parse
from monitor.notation.formulas.tree import Formula
from monitor.notation.values import fold

STATISTICS = ("mean", "median", "sum", "count", "sd")

Deviations = Annotated[Number, Field(ge=1)]


class Trim(Section):
    """How many SDs from the mean a value may lie on each side. A side that is left out is not trimmed."""

    above: Deviations | None = None
    below: Deviations | None = None

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("needs above, below or both.")
        return self


def _number_or_table(given: Any) -> str:
    return "[table]" if isinstance(given, dict | Trim) else "[number]"


Trimming = Annotated[
    Annotated[Deviations, Tag("[number]")] | Annotated[Trim, Tag("[table]")], Discriminator(_number_or_table)
]


class Measure(Section):
    """One number per id: of a column over its trials, or of a list of items (a scale score)."""

    mean: Name | Names | None = None
    median: Name | Names | None = None
    sum: Name | Names | None = None
    count: Name | Names | None = None
    sd: Name | Names | None = None
    where: Conditions = {}
    log: bool = False
    trim_sd: Trimming | None = None
    reverse: Names = []
    min_items: Count | None = None
    if_none: Literal[0, "missing"] | None = None
    """What a count or a sum is when none of an id's rows has a value and meets its `where`."""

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
    def trim(self) -> tuple[float, float] | None:
        """How many SDs below the mean, and how many above it, a value may lie. An open side is infinite."""
        if isinstance(self.trim_sd, Trim):
            return self.trim_sd.below or math.inf, self.trim_sd.above or math.inf
        return None if self.trim_sd is None else (self.trim_sd, self.trim_sd)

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
        if self.if_none is not None and self.statistic not in ("count", "sum"):
            raise BadArgument("if_none", f"is for a count or a sum. With no values, the {self.statistic} is missing.")
        return self


MeasureOrFormula = Annotated[
    Annotated[Measure, Tag("[table]")] | Annotated[FormulaText, Tag("[formula]")], FORMULA_OR_TABLE
]


class Repeats(Section):
    """Which run counts when someone takes the study twice."""

    by: Name
    keep: Literal["first", "last"]


class Data(Section):
    """Each field is a key of `[data]`, and docs/protocol.md describes them."""

    id: Names = []
    rename: dict[Name, Name] = {}
    """From a column's name in a file to its name in the protocol."""
    missing: Scalars = []
    recode: dict[Name, dict[Text, Scalar]] = {}
    computed: dict[Name, FormulaText] = {}
    where: Conditions = {}
    range: dict[Name, Annotated[list[Number], Field(min_length=2, max_length=2)]] = {}
    min_rows: Count | None = None
    sessions: bool = False
    session_by: Name | None = None
    """A column such as the day, without which two short sessions could look the same."""
    measures: dict[Name, MeasureOrFormula] = {}
    include: Conditions = {}
    order_by: Name | None = None
    later: Names = []
    """Columns that the first files may lack, such as a follow-up's."""
    updates: Names = []
    """Columns that are expected to change, so that a new value there is no correction."""
    repeats: Repeats | None = None
    copies: Literal["count", "skip"] | None = None
    """What files with the same bytes and different names are."""

    # What a file leaves ambiguous.
    encoding: Name | None = None
    decimal: Literal[".", ","] | None = None
    label_rows: Annotated[int, Field(ge=0, le=100)] | None = None
    columns: list[Text] = []
    sheet: Name | None = None
    day_first: bool | None = None

    @cached_property
    def summaries(self) -> dict[str, Measure]:
        """The measures that sum up trials or items, by folded name."""
        return {fold(name): measure for name, measure in self.measures.items() if isinstance(measure, Measure)}

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The measures that are formulas, by folded name."""
        return {fold(name): parse(measure) for name, measure in self.measures.items() if isinstance(measure, str)}

    @cached_property
    def computed_formulas(self) -> dict[str, Formula]:
        """The computed columns, by folded name."""
        return {fold(name): parse(text) for name, text in self.computed.items()}

    @field_validator("id", mode="before")
    @classmethod
    def _not_left_open(cls, given: Any) -> Any:
        if given == "":
            raise ValueError(
                'is still open. Name the column that tells participants apart, or give "@file" if each file is one'
                ' participant\'s, or "@row" if each row is.'
            )
        return given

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
        for key, names in (("computed", self.computed), ("rename", self.rename)):
            if len(set(map(fold, names))) < len(names):
                raise BadArgument(key, "names a column twice.")
        for name in (*self.computed, *self.rename, *self.rename.values()):
            if fold(name) in ("@file", "@row"):
                key = "computed" if name in self.computed else "rename"
                raise BadArgument(key, f"{name!r} is no column of a file, and cannot be renamed or replaced.")
        return self
