"""What a summary statistic must say about itself, so that nothing else needs to know which one it is.

Each kind of summary is a subclass of `Summary` in `monitor/designs/`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood
from monitor.stats.priors import Prior

if TYPE_CHECKING:
    from monitor.stats.rates import SeparateRates

PRIORS_ON_A_LINE = ("normal", "half-normal", "cauchy", "t", "uniform", "point")
"""The families of prior that suit an effect with no bounds."""
NO_EFFECT = Prior("point", (0.0,))
EVERY_Z = np.concatenate([-np.geomspace(1e4, 0.05, 20), [0], np.geomspace(0.05, 1e4, 20)])
"""Test statistics from overwhelming one way, through 0, to overwhelming the other, for `Summary.extremes`."""


class Argument(NamedTuple):
    """A number that a user gives to the calculator."""

    name: str
    label: str
    optional: bool = False
    is_count: bool = False


class BalancedSample(NamedTuple):
    """The size of a study with equal groups."""

    n: float
    df: float
    effective_n: float
    """The square of the SD over the effect's standard error."""


@dataclass(frozen=True)
class Summary(ABC):
    """All that a Bayes factor needs of the data. Every field is an array with a value, or a table, for each look.

    A subclass states the first five attributes, and defines `checked`, `axis` and `likelihood`. The rest is optional.
    """

    name: ClassVar[str]
    """As users write it in `calculate`."""
    title: ClassVar[str]
    """As the calculator's page offers it."""
    statistics: ClassVar[tuple[Argument, ...]]
    """The arguments of `checked`, in the order in which people type them."""
    families: ClassVar[tuple[str, ...]]
    """The families of prior that fit it."""
    default_prior: ClassVar[Prior | None]
    """None for an effect in raw units, whose prior the user must state."""

    default_null: ClassVar[Prior] = NO_EFFECT
    vague_prior: ClassVar[Prior] = Prior("flat")
    """For estimation, when the hypothesis is a point or `bic` and so has no posterior of its own."""
    medium_effect: ClassVar[float] = math.nan
    """How far from the null an effect of medium size lies, where there is a convention."""
    bic_takes_any_point_null: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def checked(cls, *statistics: Any, **named: Any) -> Self:
        """Return the summary of a user's statistics, refusing impossible ones."""

    @staticmethod
    @abstractmethod
    def axis(prior: Prior) -> Axis:
        """Return the axis on which this prior lies."""

    @abstractmethod
    def likelihood(self, prior: Prior) -> Likelihood:
        """Return the likelihood of the effect, on the axis of this prior."""

    # Other routes to a Bayes factor.

    @classmethod
    def accepted(cls, prior: Prior, argument: str) -> Prior:
        """Return the prior to use for one of a family that fits, or refuse it under the name `argument`."""
        return prior

    def shortcut(self, prior: Prior) -> Floats | None:
        """Return the two-sided log Bayes factor against zero by a quicker route, with NaN at looks that have none."""
        return None

    def log_bic(self, null: float) -> Floats:
        """Return the best log likelihood ratio less half of log n (Schwarz 1978), if `families` has "bic"."""
        raise NotImplementedError

    @classmethod
    def gives_separate_rates(cls, prior: Prior) -> bool:
        """Say whether this prior is on each group's own rate, and not on one effect."""
        return False

    def separate_rates(self, prior: Prior) -> "SeparateRates":
        """Return the groups' rates under a prior that `gives_separate_rates`."""
        raise NotImplementedError

    def log_peak_density(self) -> Floats | None:
        """Return the constant that makes the likelihood a density of the data, if users should see that density."""
        return None

    # Reporting and combining.

    def caveat(self, prior: Prior) -> str | None:
        """Warn the calculator's user, if the Bayes factor at any of these looks is known to mislead."""
        return None

    def in_apa_style(self) -> str | None:
        """Write the statistic of a single look as a paper would, unless the descriptives say it all."""
        return None

    @property
    def scale(self) -> str:
        """What the effect of a single study is measured in. Only studies on one scale can share an effect."""
        return self.name

    # Planning.

    def features(self) -> list[Floats] | None:
        """Return what the Bayes factor is a smooth function of, so that the planner can interpolate it.

        The first feature is a test statistic, about standard normal under the null. The others are logs, or like
        them. Without features, every simulated look is computed exactly.
        """
        return None

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        """Return summaries like this one that have these features, and which of them could occur."""
        raise NotImplementedError

    def identifying_counts(self) -> list[Floats] | None:
        """Return up to three whole numbers that identify a simulated look, if the same looks recur."""
        return None

    @classmethod
    def extremes(cls, sample: BalancedSample, null: float) -> Self | None:
        """Return summaries of a sample that include its best evidence for each hypothesis, if evidence has limits."""
        return None

    @classmethod
    def of_one_look(cls, fields: Mapping[str, Any]) -> Self:
        """Return the summary whose fields were stored as plain numbers."""
        return cls(**{name: None if value is None else np.array([value]) for name, value in fields.items()})

    def take(self, looks: Ints | Bools) -> Self:
        """Return the summary of some of the looks."""
        return type(self)(**{name: None if values is None else values[looks] for name, values in vars(self).items()})
