"""`contrast`: a weighted sum of means, of columns within participants or of groups between them."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from monitor.designs.shared.hypothesis import Written
from monitor.designs.shared.keys import OUTCOME
from monitor.designs.shared.means import Means, MeansGenerator, total_weight
from monitor.designs.shared.sample import Groups
from monitor.designs.shared.scaled import AGAINST, Scaled, Variances, VariancesKey
from monitor.errors import BadArgument
from monitor.notation.fields import Name, Names, Number, Shown, Text, scalar
from monitor.notation.values import value_of
from monitor.stats.arrays import require
from monitor.stats.priors import parse_number

Cell = tuple[str, ...]
"""A column's name; or a group, as its level in each grouping column."""

_HOW_TO_WEIGHT = (
    "Between groups, weight each group (with two grouping columns, write a cell as: drug, old)."
    " Within participants, leave the outcome and group empty, and weight each column."
)


class Contrast(Scaled):
    title = "A weighted comparison of several means (a contrast or interaction)"
    example = {"weights": {"x": 1, "y": "-1/2", "z": "-1/2"}}
    rank = 60

    test: Literal["contrast"]
    outcome: Annotated[Name | None, OUTCOME] = None
    group: Annotated[Names, Field(max_length=5), Shown("Column with the group", "columns")] = []
    weights: Annotated[dict[Text, Any], Shown("Weights", "weights", _HOW_TO_WEIGHT, labels_of="group")]
    against: Annotated[Number | None, AGAINST] = None
    variances: VariancesKey = None

    @cached_property
    def weighted(self) -> list[tuple[Cell, float]]:
        """Each cell with its weight as written."""
        return list(self._flattened(self.weights, ()))

    def _flattened(self, table: dict[str, Any], outer: Cell) -> Iterator[tuple[Cell, float]]:
        """Cells are nested tables, or levels joined by commas."""
        factors = len(self.group)
        for key, given in sorted(table.items()):
            commas_allowed = max(factors, 1) - len(outer) - 1
            cell = (*outer, *(level.strip() for level in scalar(key).split(",", commas_allowed)))
            if isinstance(given, dict) and len(cell) < factors:
                yield from self._flattened(given, cell)
            elif len(cell) < factors or isinstance(given, bool | dict | list):
                raise BadArgument("weights", f"{key!r} needs a number, and a level of each `group` column.")
            else:
                yield cell, parse_number(str(given))

    @property
    def divisor(self) -> float:
        """A standardized effect has no units to take up the weights' size, so there the positive ones sum to 1."""
        return 1 if self.raw else math.fsum(weight for _, weight in self.weighted if weight > 0)

    @property
    def scaled_weights(self) -> dict[Cell, float]:
        return {cell: weight / self.divisor for cell, weight in self.weighted}

    @property
    def numbers(self) -> list[str]:
        return [self.outcome] if self.outcome else [column for (column,), _ in self.weighted]

    @property
    def score_in_words(self) -> str:
        return self.outcome or "contrast score"

    @cached_property
    def groups(self) -> Groups | None:
        return Groups(self.group, [cell for cell, _ in self.weighted]) if self.group else None

    @property
    def group_variances(self) -> Variances | None:
        if not self.group:
            return None
        return self.variances or ("unequal" if self.raw else "equal")

    @cached_property
    def model(self) -> Means:
        return Means(self, list(self.scaled_weights.values()), (self.against or 0) / self.divisor)

    @property
    def generator(self) -> type[MeansGenerator]:
        return MeansGenerator

    @property
    def shape(self) -> str:
        weights = ", ".join(f"{weight:.3g}" for weight in sorted(self.scaled_weights.values()))
        return f"contrast {'between groups' if self.groups else 'within participants'} ({weights})"

    def orientation(self) -> Iterator[tuple[object, float]]:
        for cell, weight in self.scaled_weights.items():
            yield tuple(map(value_of, cell)), weight

    def effect_in_words(self) -> str:
        weights = ", ".join(
            f"{' '.join(cell)} {weight:+.3g}".replace(" -", " −") for cell, weight in self.scaled_weights.items()
        )
        of_what = f"of {self.outcome} between groups" if self.groups else "within participants"
        against = f" minus {self.model.against:g}" if self.against else ""
        return f"a contrast {of_what} ({weights}){against}"

    def check_fields(self) -> None:
        super().check_fields()
        require("group", bool(self.group) == bool(self.outcome), "a contrast between groups needs outcome and group.")
        require("variances", bool(self.group) or self.variances is None, "applies only to a contrast between groups.")
        weights = [weight for _, weight in self.weighted]
        require("weights", 2 <= len(weights) <= 100, "give from 2 to 100 weights.")
        require("weights", max(weights) > 0, "at least one must be positive.")
        # Otherwise the contrast grows with the mean that all its cells share.
        require(
            "weights",
            total_weight(weights) == 0 or self.against is not None,
            f'they sum to {math.fsum(weights):.4g}, and must sum to zero. Write thirds as fractions: "-1/3".'
            " If that sum is meant, state the value that the contrast is tested `against`.",
        )

    def canonical(self, written: Written) -> Written:
        return super().canonical(written) | {"weights": _nested(written["weights"], len(self.group))}


def _nested(weights: Written, factors: int) -> Written:
    """The cell "drug, old" is also written as `drug = { old = ... }`."""
    if factors <= 1:
        return {level.strip(): weight for level, weight in weights.items()}
    by_level: Written = {}
    for key, weight in weights.items():
        level, comma, rest = key.partition(",")
        by_level.setdefault(level.strip(), {}).update({rest.strip(): weight} if comma else weight)
    return {level: _nested(inner, factors - 1) for level, inner in by_level.items()}
