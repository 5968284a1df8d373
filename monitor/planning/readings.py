"""How a hypothesis reads the data that were drawn for the first of its family, the source."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.designs.shared.generator import GROUP_DUMMY, DataGenerator
from monitor.designs.shared.running import RunningDesign, Totals
from monitor.planning.overlap import ratio, success_ratio
from monitor.protocol.planning import Planning
from monitor.stats import axes
from monitor.stats.arrays import Floats


class Reading:
    """One hypothesis's variables and true effect, as functions of the source's."""

    def __init__(self, generator: DataGenerator, source: DataGenerator, levels: Mapping[str, list[str]]) -> None:
        """`levels` has, for each hypothesis with data, the levels of its factors that have been seen."""
        self.generator = generator
        self.source = source
        self.hypothesis = generator.hypothesis
        own = generator.question()
        drawn = source.question()
        self.groups = np.array([list(drawn.cells).index(cell) for cell in own.cells])
        """The place of each of its groups among the source's."""
        successes = success_ratio(self.hypothesis, source.hypothesis) or 1
        self._gain = (ratio(own.columns, drawn.columns) or 1) * successes
        """What the source's outcome is multiplied by."""
        self._turn = ratio(own.cells, drawn.cells) or 1
        """What the source's weights of groups are multiplied by: -1 if two levels are swapped."""
        self._weights, self._offsets = self._conversion(levels)

    @property
    def drops_covariates(self) -> bool:
        return self.generator.adjustments != self.source.adjustments

    @property
    def has_same_baseline(self) -> bool:
        """Whether it and the source measure their effects from the same value."""
        return not self._intercept()

    def variables(self, drawn: Floats) -> Floats:
        if self.generator is self.source:
            return drawn
        return np.tensordot(self._weights, drawn, 1) + self._offsets[:, None, None]

    def effects(self, of_source: Floats) -> Floats:
        """Convert true effects from the source's scale to its own. The data must be supposed, not fitted."""
        on_own_axis = self._between_rates(of_source, self.source, self.generator)
        return (self._gain * self._turn * self.source.unit * on_own_axis + self._intercept()) / self._unit()

    def source_effects(self, own: Floats) -> Floats:
        """The inverse of `effects`."""
        on_own_axis = (own * self._unit() - self._intercept()) / (self._gain * self._turn * self.source.unit)
        return self._between_rates(on_own_axis, self.generator, self.source)

    def _intercept(self) -> float:
        if self.hypothesis.comparison.axis is axes.RATE:
            return float(self._gain < 0)  # the rate of failure is 1 minus that of success
        return self._gain * self._turn * self.source.hypothesis.model.against - self.hypothesis.model.against

    def _unit(self) -> float:
        if self.hypothesis.raw:
            return 1.0
        return abs(self._gain) * math.hypot(self.source.sd, self._explained_sd()) / self.source.predictor_sd

    def _explained_sd(self) -> float:
        """Return the SD of the part of a supposed outcome that the source adjusts for, and this hypothesis does not."""
        if self.source.data is not None or not self.drops_covariates:
            return 0.0
        share = self.source.needed("r_squared", "the share of the outcome's variance that the covariates explain")
        return self.source.sd * math.sqrt(share / (1 - share))

    def _between_rates(self, effects: Floats, start: DataGenerator, end: DataGenerator) -> Floats:
        """Convert between a log odds ratio and a difference of two rates, where the two priors call for it."""
        is_difference = [generator.hypothesis.comparison.separate_rates for generator in (start, end)]
        if is_difference[0] == is_difference[1]:
            return effects
        base = self.source.needed("base_rate", "the second group's rate of success")
        if is_difference[0]:
            with np.errstate(divide="ignore"):
                return np.log1p(effects / base) - np.log1p(-effects / (1 - base))
        return base * (1 - base) * np.expm1(effects) / (1 + base * np.expm1(effects))

    def _conversion(self, levels: Mapping[str, list[str]]) -> tuple[Floats, Floats]:
        """Return the matrix and the constants that turn the source's variables into its own."""
        own = self.generator.variable_names(levels.get(self.hypothesis.name))
        drawn = self.source.variable_names(levels.get(self.source.hypothesis.name))
        weights = np.array([[float(name == other) for other in drawn] for name in own])
        offsets = np.zeros(len(own))
        if self.drops_covariates:
            weights[0, 2] = self._explained_sd()
        weights[0] *= self._gain
        if self.hypothesis.outcomes and self._gain < 0:
            offsets[0] = 1
        if GROUP_DUMMY in own and self._turn < 0:
            weights[1] *= -1
            offsets[1] = 1
        if self.source.data and self.generator.data:  # each has its values relative to a shift of its own
            offsets += weights @ self.source.data.shift - self.generator.data.shift
        return weights, offsets


def supposed(family: Sequence[RunningDesign], planning: Planning) -> list[Reading]:
    """Return the readings of data that follow `[planning]`. They need units if any effect or baseline has them."""

    def readings(*, in_units: bool) -> list[Reading]:
        generators = [hypothesis.generating(dict(planning), in_units=in_units) for hypothesis in family]
        return [Reading(generator, generators[0], {}) for generator in generators]

    plain = readings(in_units=False)
    if any(one.generator.in_units or not (one.has_same_baseline or one.hypothesis.outcomes) for one in plain):
        return readings(in_units=True)
    return plain


def fitted(family: Sequence[RunningDesign], planning: Planning, totals: Mapping[str, Totals]) -> list[Reading]:
    """Return the readings of data that continue those in hand."""
    generators = []
    for hypothesis in family:
        data = hypothesis.standing_at(totals[hypothesis.name])
        generators.append(hypothesis.generating(dict(planning), data))
    levels = {name: own.levels for name, own in totals.items()}
    return [Reading(generator, generators[0], levels) for generator in generators]
