"""`paired`: the mean difference between two measurements of the same people."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from monitor.designs.shared.keys import OUTCOME
from monitor.designs.shared.means import Means, MeansGenerator
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.scaled import Scaled
from monitor.designs.shared.t_statistic import ONE_SAMPLE_SCALE
from monitor.notation.fields import Name, Shown
from monitor.notation.values import fold
from monitor.stats.arrays import Floats

_WEIGHTS = (1, -1)


class Paired(Scaled):
    title = "Two measurements of the same people differ"
    example = {"outcome": ["x", "y"]}
    rank = 20

    test: Literal["paired"]
    outcome: Annotated[
        list[Name],
        Field(min_length=2, max_length=2),
        OUTCOME,
        Shown("Minus", "column", "The effect is the outcome minus this.", name="minus"),
    ]

    @property
    def numbers(self) -> list[str]:
        return self.outcome

    @property
    def score_in_words(self) -> str:
        return f"difference ({' minus '.join(self.outcome)})"

    @cached_property
    def model(self) -> Means:
        return Means(self, _WEIGHTS)

    @property
    def generator(self) -> type[MeansGenerator]:
        return MeansGenerator

    @property
    def typed_t_scale(self) -> str:
        return ONE_SAMPLE_SCALE

    def orientation(self) -> Iterator[tuple[object, float]]:
        return zip(map(fold, self.outcome), _WEIGHTS, strict=True)

    def effect_in_words(self) -> str:
        return f"the mean of {' minus '.join(self.outcome)} within participants"

    def described(self, sample: Sample) -> dict[str, Floats]:
        return super().described(sample) | {"difference": sample.column(0) - sample.column(1)}
