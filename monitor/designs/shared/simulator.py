"""How a design that keeps no running moments makes up studies, for plans, error rates and forecasts.

The design gives only the evidence of simulated studies. The planner draws their true effects, applies the stopping
rule, and asks for no more looks of a study that has stopped.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Kept, Trajectory
from monitor.errors import BadArgument
from monitor.stats.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from monitor.designs.shared.hypothesis import Hypothesis

Studies = Callable[[Ints, Ints], Trajectory]
"""Some simulated studies. Given equally many numbers of studies and of looks, it has a point for each such pair."""


@dataclass(frozen=True)
class Basis:
    """What a simulation goes by."""

    supposed: Mapping[str, Any]
    """Every key of `[planning]`, with None for those that are not given."""
    pilot: Sample | None = None
    """For a plan: data from which to take variances and the like. They are no part of the simulated studies."""
    so_far: Sample | None = None
    """For a forecast: the observations with which every simulated study begins. Only a `refitter` has them."""
    kept: Kept = field(default_factory=dict)
    """For a forecast of a design that has `follow`: what that has kept of the observations so far."""
    group_sizes: Sequence[int] = ()
    """For a forecast: how many observations each group has had."""
    lead: "Hypothesis | None" = None
    """The first deciding hypothesis. In a forecast, the effects that are drawn are its own."""

    def needed(self, key: str, meaning: str) -> Any:
        """Return a key of `[planning]` that the simulation cannot do without."""
        if self.supposed.get(key) is None:
            raise BadArgument(key, f"to simulate this design, give {meaning}.")
        return self.supposed[key]


class Simulator(ABC):
    """It is made once for each plan or forecast, so fit any data in `__init__`, and refuse there what will not do.

    If the design has a `comparison`, an effect is on the scale of its prior. Otherwise it is a multiple of the effect
    that is supposed: 1 is as stated, and 0 is the null hypothesis. A forecast then gives 1 to the studies in which
    the alternative is true, and the simulator draws what is true in each from what the data so far make likely.
    """

    looks_at_once: ClassVar[int] = 1
    """How many looks are asked for before the rule is applied. More is quicker, but wastes those past a stop."""
    takes_pilot: ClassVar[bool] = False
    keys_beside_the_data: ClassVar[frozenset[str]] = frozenset(
        {"name", "prior_odds", "prior", "direction", "null", "null_interval", "estimation_prior", "stopping"}
    )
    """Hypotheses that differ only in these keys can decide together: from one seed, they must draw the same data."""

    def __init__(self, hypothesis: "Hypothesis", basis: Basis) -> None:
        self.hypothesis = hypothesis
        self.basis = basis

    @abstractmethod
    def studies(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Studies:
        """Draw a study for each effect. `groups` has the group of each newcomer, and `n` the total at each look."""

    def events(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Ints:
        """Count the events as [study, look], in the studies that `studies` would draw from the same numbers."""
        raise BadArgument("count", f"the events of the test {self.hypothesis.test!r} cannot be simulated.")

    @abstractmethod
    def seconds(self, n: Ints) -> float:
        """Estimate how long one study takes with looks at these n. It sets the runs, so it must not read a clock."""

    def studies_at_once(self, n: Ints) -> int:
        """Return how many studies `studies` may be asked for in one call, so that memory stays flat."""
        return 1

    @property
    def stated_effect(self) -> float | None:
        """The effect that follows from `[planning]`, if one does. It is used where no other is given."""
        return None if self.hypothesis.comparison else 1.0

    def has_effect(self, effects: Floats) -> Bools:
        """Say where the alternative is true. A design with a `comparison` is not asked."""
        return effects != 0

    def truth_in_words(self, effect: float) -> str | None:
        """Return the words to follow "simulated studies with", unless "a true effect of 0.5" will do."""
        return None

    def assumptions(self) -> Iterator[str]:
        """Give a sentence for each thing that the simulation supposes."""
        yield from ()


class RefittingSimulator(Simulator):
    """It makes up one study's observations at a time, and the design's own `refitter` fits them look by look."""

    @abstractmethod
    def newcomers(self, rng: np.random.Generator, effect: float, groups: Ints) -> Sample:
        """Draw an observation for each of `groups`."""

    def studies(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Studies:
        assert self.hypothesis.refitter
        [effect] = effects
        earlier = self.basis.so_far or Sample([], [])
        added = self.newcomers(rng, float(effect), groups)
        sample = Sample([*earlier.groups, *added.groups], [*earlier.rows, *added.rows])
        refitter = self.hypothesis.refitter(self.hypothesis, sample)

        def evidence(_studies: Ints, looks: Ints) -> Trajectory:
            return refitter.evidence([refitter.fit(count) for count in n[looks].tolist()])

        return evidence
