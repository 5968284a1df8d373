"""The statistics that the stopping criteria watch, at the looks of many simulated studies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.designs.shared.running import RunningDesign
from monitor.planning import interpolation
from monitor.stats.arrays import Bools, Floats
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import posterior_of
from monitor.stats.posterior import Posterior
from monitor.stats.prediction import Sizes
from monitor.stats.summaries import Summary
from monitor.stopping.rule import Statistic

_FEW_LOOKS = 12  # up to which the counts that occur are fewer than a table's nodes


@dataclass(frozen=True)
class SimulatedEvidence:
    """What a criterion may ask of simulated looks."""

    summary: Summary
    comparison: Comparison
    credible_level: float
    sizes_of_each: Sizes | None = None
    """The same at all these looks."""

    @property
    def log_bf10(self) -> Floats:
        return self.comparison.log_bf10(self.summary)

    @property
    def posterior(self) -> Posterior:
        return posterior_of(self.summary, self.comparison, self.credible_level, shape=(-1,))

    @property
    def sizes(self) -> Sizes:
        assert self.sizes_of_each
        looks = len(next(iter(vars(self.summary).values())))
        return Sizes(*(sizes.repeat(looks, axis=1) for sizes in self.sizes_of_each))


class Measurer:
    """It keeps a table for each hypothesis and statistic, which it makes from the first studies that it is given."""

    def __init__(self, credible_level: float) -> None:
        self.credible_level = credible_level
        self.interpolates = False
        """A table costs more than it saves in a small simulation."""
        self._tables: dict[Hashable, interpolation.InterpolationTable] = {}
        self._remembered: dict[Hashable, interpolation.Exact] = {}

    def values(
        self, hypothesis: RunningDesign, statistic: Statistic, summary: Summary, defined: Bools, sizes: Sizes | None
    ) -> Floats:
        """Return [study, look] values that lie on the right side of every cut, with NaN where they are undefined.

        A statistic that looks ahead needs the `sizes`, which no summary has, and so is worked out look by look.
        """
        if sizes is None:
            return self._values(hypothesis, statistic, summary, defined, None)
        columns = []
        for look in range(defined.shape[1]):
            at = np.s_[:, look : look + 1]
            own = interpolation.picked(summary, defined.shape, at)
            columns.append(self._values(hypothesis, statistic, own, defined[at], Sizes(sizes.now[at], sizes.final[at])))
        return np.hstack(columns)

    def rough_log_bf10(self, hypothesis: RunningDesign, summary: Summary, defined: Bools) -> Floats:
        exact = hypothesis.comparison.log_bf10
        table = self._table(hypothesis.name, exact, (), summary, defined)
        return table.estimates(summary, defined) if table else _each(exact, summary, defined)

    def _values(
        self, hypothesis: RunningDesign, statistic: Statistic, summary: Summary, defined: Bools, sizes: Sizes | None
    ) -> Floats:
        def exact(looks: Summary) -> Floats:
            return statistic.of(SimulatedEvidence(looks, hypothesis.comparison, self.credible_level, sizes))

        key = (hypothesis.name, statistic, sizes and sizes.now.tobytes())
        has_few_outcomes = sizes is not None or defined.shape[1] <= _FEW_LOOKS
        if summary.identifying_counts() is not None and has_few_outcomes:
            return _each(self._remembered.setdefault(key, interpolation.remembering(exact)), summary, defined)
        table = self._table(key, exact, statistic.cuts, summary, defined)
        return table.values(summary, defined) if table else _each(exact, summary, defined)

    def _table(
        self, key: Hashable, exact: interpolation.Exact, cuts: Sequence[float], pilot: Summary, defined: Bools
    ) -> interpolation.InterpolationTable | None:
        if key not in self._tables and self.interpolates and defined.any() and pilot.features() is not None:
            self._tables[key] = interpolation.InterpolationTable(exact, cuts, pilot, defined)
        return self._tables.get(key)


def _each(exact: interpolation.Exact, summary: Summary, defined: Bools) -> Floats:
    values = np.full(defined.shape, np.nan)
    if defined.any():
        values[defined] = exact(interpolation.picked(summary, defined.shape, defined))
    return values
