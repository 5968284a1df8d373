"""The statistics that the stopping criteria watch, at the looks of many simulated studies."""

from dataclasses import dataclass

import numpy as np

from monitor.designs.shared.running import RunningDesign
from monitor.planning import interpolation
from monitor.stats.arrays import Bools, Floats
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import posterior_of
from monitor.stats.posterior import Posterior
from monitor.stats.summaries import Summary
from monitor.stopping.rule import Statistic


@dataclass(frozen=True)
class SimulatedEvidence:
    """What a criterion may ask of simulated looks."""

    summary: Summary
    comparison: Comparison
    credible_level: float

    @property
    def log_bf10(self) -> Floats:
        return self.comparison.log_bf10(self.summary)

    @property
    def posterior(self) -> Posterior:
        return posterior_of(self.summary, self.comparison, self.credible_level, shape=(-1,))


class Measurer:
    """It keeps a table for each hypothesis and statistic, which it makes from the first studies that it is given."""

    def __init__(self, credible_level: float) -> None:
        self.credible_level = credible_level
        self.interpolates = False
        """A table costs more than it saves in a small simulation."""
        self._tables: dict[tuple[str, Statistic], interpolation.InterpolationTable] = {}

    def values(self, hypothesis: RunningDesign, statistic: Statistic, summary: Summary, defined: Bools) -> Floats:
        """Return [study, look] values that lie on the right side of every cut, with NaN where they are undefined."""

        def exact(looks: Summary) -> Floats:
            return statistic.of(SimulatedEvidence(looks, hypothesis.comparison, self.credible_level))

        if self.interpolates and defined.any():
            key = (hypothesis.name, statistic)
            if key not in self._tables and summary.features() is not None:
                self._tables[key] = interpolation.InterpolationTable(exact, statistic.cuts, summary, defined)
            if key in self._tables:
                return self._tables[key].values(summary, defined)

        values = np.full(defined.shape, np.nan)
        if defined.any():
            values[defined] = exact(interpolation.picked(summary, defined.shape, defined))
        return values
