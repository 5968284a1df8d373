"""A design that reads all the rows. It is fitted afresh at each look and at the latest n, and nowhere else."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Trajectory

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

    @abstractmethod
    def fit(self, count: int) -> Fit:
        """Fit the first `count` observations, which may be none. Later ones must play no part."""

    @abstractmethod
    def evidence(self, fits: Sequence[Fit]) -> Trajectory:
        """Turn one or more fits into a trajectory with a point for each. A fit may come here several times."""
