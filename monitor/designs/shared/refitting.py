"""A design that is fitted only at each look and at the latest n, because it reads all the rows or is slow."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, Self, TypeVar

import numpy as np

from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Kept, Trajectory
from monitor.stats.arrays import Bools, Ints

if TYPE_CHECKING:
    from monitor.designs.shared.hypothesis import Hypothesis

Fit = TypeVar("Fit")
"""Whatever a design works out from the rows at one look, such as an estimate and its standard error."""


class Refitter(ABC, Generic[Fit]):
    """One hypothesis with all its observations so far. Work that every look would repeat belongs in `__init__`."""

    looks_at_once: ClassVar[int] = 1
    """How many looks are fitted before the rule is applied. More is quicker, but wastes the fits past a stop."""

    def __init__(self, hypothesis: "Hypothesis", sample: Sample) -> None:
        self.hypothesis = hypothesis
        self.sample = sample

    @classmethod
    def resumed(cls, hypothesis: "Hypothesis", kept: Kept, arrived: Sample) -> Self:
        """Go on from what the last event `kept`, with the observations that have arrived since."""
        earlier = Sample.of_kept(kept)
        return cls(hypothesis, Sample([*earlier.groups, *arrived.groups], [*earlier.rows, *arrived.rows]))

    @property
    def count(self) -> int:
        """How many observations there are, the earlier ones included."""
        return len(self.sample)

    @property
    def kept(self) -> Kept:
        """What `resumed` will need. A design that can do with less than the rows overrides both, and `count`."""
        return {"groups": self.sample.groups, "rows": self.sample.rows}

    def also_shown(self, counts: Ints) -> Bools:
        """Say at which counts the plot has a point though there is no look."""
        return np.zeros(len(counts), bool)

    @abstractmethod
    def fit(self, count: int) -> Fit:
        """Fit the first `count` observations, which may be none. Later ones must play no part."""

    @abstractmethod
    def evidence(self, fits: Sequence[Fit]) -> Trajectory:
        """Turn one or more fits into a trajectory with a point for each. A fit may come here several times."""
