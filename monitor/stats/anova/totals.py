"""One study's observations so far, as a few numbers from which to go on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.stats.anova.layout import Layout
from monitor.stats.anova.moments import CellMoments
from monitor.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Totals:
    moments: CellMoments
    """A single case, of the variables less `shift`, which keeps 1e9 + noise exact."""
    shift: Floats
    """[variable]: the first participant's first outcome for every outcome, and then their covariates."""
    magnitude: Floats
    """[variable]: the largest number that went into it, which sets its rounding."""

    @classmethod
    def of(cls, layout: Layout, kept: dict[str, Any]) -> "Totals":
        """Read what `as_lists` gave, or nothing before the first observation."""
        if not kept:
            return cls(CellMoments.empty(layout), np.zeros(layout.variable_count), np.zeros(layout.variable_count))
        moments = CellMoments(*(np.array([kept[key]], float) for key in ("counts", "means", "comoments")))
        return cls(moments, np.array(kept["shift"], float), np.array(kept["magnitude"], float))

    def as_lists(self) -> dict[str, Any]:
        kept = {key: values[0].tolist() for key, values in vars(self.moments).items()}
        return kept | {"shift": self.shift.tolist(), "magnitude": self.magnitude.tolist()}

    @property
    def n(self) -> int:
        return int(self.moments.n[0])

    def with_more(self, layout: Layout, groups: Ints, values: Floats) -> "Totals":
        """Add values[participant, variable]: the outcome in each within cell, and then the covariates."""
        if not len(groups):
            return self
        outcomes = slice(layout.within_count)
        shift = self.shift
        if not self.n:
            shift = values[0].copy()
            shift[outcomes] = values[0, 0]
        magnitude = np.maximum(self.magnitude, np.abs(values).max(axis=0))
        magnitude[outcomes] = magnitude[outcomes].max()
        variables = values - shift
        variables[:, outcomes] = variables[:, outcomes] @ layout.rotation
        return Totals(self.moments.with_more(groups, variables[None]), shift, magnitude)
