"""`one-sample`: a mean against a fixed value."""

from functools import cached_property
from typing import Annotated, Literal

from monitor.designs.shared.keys import Outcome
from monitor.designs.shared.means import Means, MeansGenerator
from monitor.designs.shared.scaled import AGAINST, Scaled
from monitor.designs.shared.t_statistic import ONE_SAMPLE_SCALE
from monitor.notation.fields import Number


class OneSample(Scaled):
    title = "A mean differs from a fixed value"
    example = {"outcome": "x", "against": 0.25}
    rank = 30

    test: Literal["one-sample"]
    outcome: Outcome
    against: Annotated[Number, AGAINST] = 0

    @property
    def numbers(self) -> list[str]:
        return [self.outcome]

    @cached_property
    def model(self) -> Means:
        return Means(self, [1], self.against)

    @property
    def generator(self) -> type[MeansGenerator]:
        return MeansGenerator

    @property
    def typed_t_scale(self) -> str:
        return ONE_SAMPLE_SCALE

    def effect_in_words(self) -> str:
        return f"the mean of {self.outcome}" + (f" minus {self.against:g}" if self.against else "")
