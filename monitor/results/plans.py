"""The results of simulating a protocol: plans, forecasts and error rates."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from monitor.results.base import Answer


class _ByEnding(Answer):
    """A result with a part for each ending. A new stopping criterion brings an ending that has no field here.

    So the constructor also takes names that are no fields, and keeps them as keys, which can be read as attributes.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        set_fields = cls.__init__
        names = {one.name for one in fields(cls)}

        def set_fields_and_keys(self: _ByEnding, **given: Any) -> None:
            set_fields(self, **{name: value for name, value in given.items() if name in names})
            for name in given.keys() - names:
                self[name] = given[name]
                object.__setattr__(self, name, given[name])

        cls.__init__ = set_fields_and_keys  # type: ignore[method-assign, assignment]


class Endings(_ByEnding):
    """The share of the simulated studies that end in each way."""

    inconclusive: float
    h1: float
    h0: float
    precise: float
    success: float
    futility: float
    mixed: float
    """The deciding hypotheses end with different verdicts."""
    running: float
    """These have not ended where the simulation does."""

    def share(self, ending: str) -> float:
        """Return the share for an ending that is given by its name."""
        return self[ending]


class StandardErrors(Endings):
    """The simulation error of each number of the same name in a plan."""

    correct: float
    misleading: float
    mean_n_at_least: float
    mean_n: float | None
    quantiles_n: dict[str, float | None]


class SampleSizes(_ByEnding):
    """A histogram of n at the end: for each ending, the share of all the studies that falls in each bin."""

    from_: list[int]
    """The n at which each bin starts."""
    inconclusive: list[float]
    h1: list[float]
    h0: list[float]
    precise: list[float]
    success: list[float]
    futility: list[float]
    mixed: list[float]

    def shares(self, ending: str) -> list[float]:
        """Return the bins for an ending that is given by its name."""
        return self[ending]


class Simulated(Endings):
    """What a plan and a forecast have in common."""

    runs: int
    """How many studies were simulated."""
    by_n: int
    """The n at which the simulation ends."""
    standard_errors: StandardErrors
    distribution_n: SampleSizes


class Outcomes(Simulated):
    """How and when the studies end. A number that depends on those still running is None."""

    correct: float
    """The share that end with the verdict that suits the true effect."""
    misleading: float
    """The share that end with evidence for the wrong side."""
    mean_n: float | None
    mean_n_at_least: float
    """The mean n if those still running are counted at `by_n`."""
    quantiles_n: dict[str, int | None]
    """The n by which each share of the studies has ended: "0.5" is the median."""


class SmallestMaxN(Answer):
    """The smallest `max_n` that gives the wanted chance of a correct decision."""

    max_n: int | None
    chance: float
    reason: str | None
    """Why no `max_n` was found."""


class SmallestThreshold(Answer):
    """The mildest threshold that keeps misleading evidence as rare as is wanted."""

    bound: Literal["upper", "lower"]
    """The threshold that misleads under this effect, and so was moved."""
    threshold: float | None
    """It is None if none up to 1,000 will do."""
    misleading: float
    lines: str | None
    """What to write under `[stopping]`, so that the other threshold stays where it is."""


class Design(Answer):
    """The rule that meets the goals with the fewest participants, on average over studies with and without the effect.

    Its rates and means are from fresh simulated studies, which played no part in choosing it.
    """

    upper: float
    lower: float | Literal[False]
    min_n: int
    max_n: int
    lines: str
    """Those four, as they are written under `[stopping]`."""
    runs: int
    power: float
    false_positives: float
    false_negatives: float
    mean_n_with_effect: float
    mean_n_without_effect: float
    fixed_n: int
    """The n of a study with a single look that has the power and the rate of false positives that were asked for."""
    saving: float
    """The share of `fixed_n` that the mean of the two means saves. It is negative if the rule takes more."""


class SimulatedStudy(Answer):
    """The trajectory of one simulated study, up to its end."""

    n: list[int]
    log_bf10: list[float]
    ending: str


class Plan(Outcomes):
    """The answer of `monitor.plan`."""

    effect: str
    """The true effect that was simulated, in words."""
    seed: int
    alternatives_true: list[str]
    """The hypotheses whose alternative is true under that effect."""
    max_n: int | None
    assumptions: list[str]
    """Sentences on what else the simulation supposed."""
    verdicts: dict[str, dict[str, float]] | None = None
    """With several deciding hypotheses: the share of the studies in which each ends with each verdict."""
    truth: str | None = None
    """What is true in the simulated studies, if the test has words of its own for that."""
    smallest_max_n: SmallestMaxN | None = None
    """It is given if only `power` was asked for."""
    smallest_threshold: SmallestThreshold | None = None
    """It is given if only `misleading` was asked for."""
    design: Design | None = None
    """It is given if `power` was asked for along with error rates."""
    trajectories: list[SimulatedStudy] | None = None
    """Those of the first studies, if they were asked for."""
    typical: bool | None = None
    """Among error rates: true for a merely typical effect, and false for the smallest that matters."""


class Forecast(Simulated):
    """How a running experiment is likely to end."""

    n: int
    """Where it stands now."""
    batch_size: int
    mean_more: float | None
    """How many more observations it takes on average; None if some studies are still running."""
    quantiles_more: dict[str, int | None]
    """How many more observations are enough for each share of the studies: "0.5" is the median."""
    assumptions: list[str]


class ErrorPlans(Answer):
    """The plans that show both ways in which a rule can mislead, named by what is true in each."""

    null: Plan
    edge: Plan | None = None
    """The truth is at the edge of the null interval, or of the range of `success`, if there is one."""
    effect: Plan

    @property
    def by_truth(self) -> dict[str, Plan]:
        """The plans that there are, in the order in which they are shown."""
        plans = {"null": self.null, "edge": self.edge, "effect": self.effect}
        return {truth: plan for truth, plan in plans.items() if plan is not None}


@dataclass(frozen=True)
class ErrorRates:
    """A protocol's error rates as the form, the Protocol tab, the report and the command line show them."""

    plans: ErrorPlans | None = None
    note: str | None = None
    """Why there are no plans, or what would make them suit the study better."""
    unreachable: list[str] = field(default_factory=list)
    """A warning for each threshold that no data can reach."""
    pending: bool = False
    """Whether they are still being worked out."""
