"""What makes up a design's data for plans and forecasts, given the true effect."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.designs.shared.running import Running, RunningDesign
from monitor.errors import BadArgument
from monitor.notation.values import fold
from monitor.stats.arrays import Floats, Ints

GROUP_DUMMY = "is in the first group"
VariableName = str | tuple[str, str]
_NO_LIMIT = 1e60  # its square is still finite


@dataclass(frozen=True)
class Question:
    """What a hypothesis asks of the data, whatever its prior, its scale and its spelling.

    From this the planner tells which hypotheses test the same data, and so must share their simulated values.
    """

    kind: tuple[str, ...]
    """The kind of model, with any predictor."""
    columns: dict[str, float]
    """The weight of each outcome."""
    cells: dict[frozenset[Any], float]
    """The weight of each group, in the hypothesis's order. With no groups there is one cell."""
    related: frozenset[str] = frozenset()
    """The columns between which it looks for a relation."""
    is_one_relation: bool = False
    """Whether the effect is nothing but the relation of two numeric columns."""
    has_outcome: bool = True
    """False where its two columns play the same part."""
    is_of_means: bool = False


class DataGenerator(ABC):
    """It is either supposed, from `[planning]`, or fitted to the data so far.

    It draws the model's variables as [variable, study, observation]; a fitted one draws them relative to the
    running shift.
    """

    def __init__(
        self,
        hypothesis: RunningDesign,
        supposed: Mapping[str, Any],
        data: Running | None = None,
        *,
        in_units: bool = False,
    ) -> None:
        self.hypothesis = hypothesis
        self.supposed = supposed
        self.data = data
        self.in_units = in_units or hypothesis.raw
        """Whether supposed data have the outcome's own units. Otherwise their SD is 1."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        """One study for each effect, with an observation for each of `groups`."""

    @abstractmethod
    def question(self) -> Question: ...

    def variable_names(self, levels: list[str] | None) -> list[VariableName]:
        """Those that it draws, in order. `levels` are those of its factors that real data have shown."""
        return ["outcome"]

    @property
    def adjustments(self) -> list[str]:
        """The covariates, in a fixed order, and then the factors."""
        return []

    @property
    def ends(self) -> tuple[float, float]:
        """The range of possible effects."""
        return -_NO_LIMIT, _NO_LIMIT

    @property
    def sd(self) -> float:
        """The supposed SD of the outcome, about what the model explains."""
        return 1.0

    @property
    def predictor_sd(self) -> float:
        return 1.0

    @property
    def unit(self) -> float:
        """How large an effect of 1 is in the units of the supposed data."""
        return 1.0 if self.hypothesis.raw else self.sd / self.predictor_sd

    def needed(self, key: str, meaning: str) -> float:
        """A key of `[planning]` that this simulation cannot do without."""
        if self.supposed.get(key) is None:
            raise BadArgument(key, f"to simulate this design, give {meaning}.")
        return self.supposed[key]

    def weighted_cells(self, weights: Floats | tuple[float, ...] = (1.0, -1.0)) -> dict[frozenset[Any], float]:
        groups = self.hypothesis.groups
        if not groups:
            return {frozenset(): weights[0]}
        columns = [fold(column) for column in groups.columns]
        cells = [frozenset(zip(columns, cell, strict=True)) for cell in groups.index]
        return dict(zip(cells, weights, strict=True))
