"""`regression`: the slope of an outcome on a predictor, which may be adjusted for covariates and factors."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from monitor.designs.shared.generator import Question
from monitor.designs.shared.keys import Outcome
from monitor.designs.shared.least_squares import Adjusted, LeastSquares, LeastSquaresGenerator
from monitor.designs.shared.sample import Sample, Scatter
from monitor.notation.fields import Name, Shown
from monitor.notation.values import fold
from monitor.stats.arrays import Floats

_MEDIUM_SLOPE = 0.3  # near the slope that a correlation of Cohen's medium size has


class Regression(Adjusted):
    title = "One measurement predicts another (a slope)"
    example = {"outcome": "x", "predictor": "y", "covariates": ["z"], "factors": ["arm"]}
    rank = 50

    test: Literal["regression"]
    outcome: Outcome
    predictor: Annotated[Name, Shown("Predictor", "column")]

    @property
    def numbers(self) -> list[str]:
        return [self.outcome, self.predictor, *self.covariates]

    @cached_property
    def model(self) -> LeastSquares:
        return LeastSquares(self)

    @property
    def generator(self) -> "type[_Slopes]":
        return _Slopes

    @property
    def medium_effect(self) -> float:
        return math.nan if self.raw else _MEDIUM_SLOPE

    @property
    def unit_columns(self) -> list[str]:
        return [self.outcome, self.predictor]

    def effect_in_words(self) -> str:
        return f"the slope of {self.outcome} on {self.predictor}{self.adjustment_in_words}"

    def notes_on_effect(self) -> Iterator[str]:
        if not self.raw:
            yield "This effect is in residual SDs of the outcome for each SD of the predictor, and so is not β."

    def described(self, sample: Sample) -> dict[str, Floats]:
        return {self.outcome: sample.column(0), self.predictor: sample.column(1)}

    def data_plot(self, sample: Sample) -> Scatter:
        return Scatter(self.predictor, self.outcome, sample.column(1), sample.column(0))


class _Slopes(LeastSquaresGenerator):
    hypothesis: Regression

    @property
    def predictor_sd(self) -> float:
        return self.needed("predictor_sd", "the SD of the predictor") if self.in_units else 1.0

    def question(self) -> Question:
        outcome = fold(self.hypothesis.outcome)
        predictor = fold(self.hypothesis.predictor)
        related = frozenset([outcome, predictor])
        return Question(("slope", predictor), {outcome: 1.0}, self.weighted_cells(), related, is_one_relation=True)
