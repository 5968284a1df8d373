"""`two-sample`: the difference between two groups' means, which may be adjusted for covariates and factors."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from monitor.designs.shared.generator import DataGenerator, Question
from monitor.designs.shared.keys import Group, Outcome, TwoLevels
from monitor.designs.shared.least_squares import Adjusted, LeastSquares, LeastSquaresGenerator
from monitor.designs.shared.means import Means, MeansGenerator
from monitor.designs.shared.sample import Groups
from monitor.designs.shared.scaled import ScaledModel, Variances, VariancesKey
from monitor.designs.shared.t_statistic import TWO_SAMPLE_SCALE
from monitor.notation.values import fold


class TwoSample(Adjusted):
    title = "Two groups differ in their means"
    example = {"outcome": "x", "group": "arm", "levels": ["a", "b"]}
    rank = 10

    test: Literal["two-sample"]
    outcome: Outcome
    group: Group
    levels: TwoLevels
    variances: VariancesKey = None

    @property
    def numbers(self) -> list[str]:
        return [self.outcome, *self.covariates]

    @cached_property
    def groups(self) -> Groups:
        return Groups.of_levels(self.group, self.levels)

    @property
    def group_variances(self) -> Variances:
        default: Variances = "unequal" if self.raw and not self.adjusted_for else "equal"
        return self.variances or default

    @cached_property
    def model(self) -> ScaledModel:
        return LeastSquares(self) if self.adjusted_for else Means(self, [1, -1])

    @property
    def generator(self) -> type[DataGenerator]:
        return _AdjustedGroups if self.adjusted_for else MeansGenerator

    @property
    def typed_t_scale(self) -> str | None:
        return None if self.adjusted_for else TWO_SAMPLE_SCALE

    def effect_in_words(self) -> str:
        groups = " minus ".join(self.groups.names)
        return f"the difference in {self.outcome} between groups ({groups}){self.adjustment_in_words}"

    def notes_on_effect(self) -> Iterator[str]:
        if self.adjusted_for and not self.raw:
            yield "This effect is in units of the residual SD after adjustment, and so is not Cohen's d."

    def advice(self) -> Iterator[str]:
        """On the raw scale two groups get Welch's correction, unless they are adjusted for something."""
        if self.raw and self.adjusted_for and self.variances is None:
            yield (
                f"With its covariates or factors, {self.name!r} supposes that the groups' variances are equal. To"
                ' keep Welch\'s correction, set its variances to "unequal".'
            )


class _AdjustedGroups(LeastSquaresGenerator):
    hypothesis: TwoSample

    def question(self) -> Question:
        outcome = fold(self.hypothesis.outcome)
        related = frozenset([outcome, fold(self.hypothesis.group)])
        return Question(("means",), {outcome: 1.0}, self.weighted_cells(), related, is_of_means=True)
