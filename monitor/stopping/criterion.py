"""What a stopping criterion must give: its keys, a statistic, a verdict, its words and its lines on the plots."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np

from monitor.notation.fields import Section
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.comparison import Comparison
from monitor.stats.posterior import Posterior
from monitor.stats.prediction import Sizes

Side = Literal["alternative", "null"]
LAST_LOOK = -1


class Evidence(Protocol):
    """One hypothesis at some looks, real or simulated. Each part is worked out only if it is asked for."""

    @property
    def log_bf10(self) -> Floats: ...

    @property
    def posterior(self) -> Posterior: ...

    @property
    def sizes(self) -> Sizes:
        """Those of its groups, now and at the last look. Only a criterion that `looks_ahead` may ask."""


@dataclass(frozen=True)
class Verdict:
    """What a look can conclude about a hypothesis, with the words for it."""

    name: str
    """As it is stored, and given in JSON. It must never change."""
    label: str
    """A few words, for the audit trail and to follow "20% end"."""
    headline: str = ""
    """The words that follow "Stop:". Without them, the strength of the evidence for the side that it favours does."""
    reason: str = ""
    """A sentence that follows the Bayes factor at the stop, if that does not show why the experiment stopped."""
    favours: Side | None = None
    """A verdict that takes a side can mislead, and can disagree with that of another hypothesis."""

    @property
    def claims_an_effect(self) -> bool:
        """Whether it is worded as evidence for an effect, which an effect of the other sign would contradict."""
        return self.favours == "alternative" and not self.headline


class Clause(NamedTuple):
    """The words that follow "stops when", as in `Clause("BF₁₀", "reaches 4", "reached 4")`."""

    subject: str
    present: str
    past: str


class Criterion(Section):
    """One reason to stop. Its fields are the keys of `[stopping]` that it reads, which others may read too."""

    verdict: ClassVar[Verdict]
    rank: ClassVar[int] = 100
    """Where several criteria are met at one look, that with the lowest rank gives the verdict."""
    needs_posterior: ClassVar[bool] = True
    """False if the statistic follows from the Bayes factor alone."""
    reads_interval: ClassVar[bool] = True
    """Whether one that needs the posterior takes its credible interval.

    A narrow prior could meet such a criterion with no data. So while one is on, the posterior uses the test's default
    prior, unless the protocol states an `estimation_prior`.
    """
    looks_ahead: ClassVar[bool] = False
    """Whether its statistic depends on how many observations are still to come, so that it needs a last look."""
    turns_off: ClassVar[tuple[str, ...]] = ()
    """Other criteria's keys that are false while this one is on, unless they are written out."""
    watches: ClassVar[str] = "the posterior"
    """What its statistic is of, for a message that says why it cannot be used."""

    @classmethod
    def read_from(cls, keys: Mapping[str, Any]) -> Self:
        """Take this criterion's keys from those of a whole section."""
        return cls.model_validate({key: keys[key] for key in cls.model_fields})

    @abstractmethod
    def cuts(self) -> list[float]:
        """Return the values of the statistic at which `is_met` changes: one, or one for each look.

        There are none if the protocol leaves the criterion off.
        """

    @abstractmethod
    def statistic(self, evidence: Evidence) -> Floats:
        """Return a number for each look. It must change smoothly with the data, since the planner interpolates it.

        Criteria that inherit one static method share its results.
        """

    @abstractmethod
    def is_met(self, values: Floats, look: Ints) -> Bools:
        """Say which values of the statistic are past the cut. In a plan, only their side of each cut is exact.

        `look` counts the listed looks from 0, and is `LAST_LOOK` at the last, so it can index the cuts.
        """

    @abstractmethod
    def clause(self) -> Clause:
        """Return its part of the sentence that states the rule, on the pages and in the Method."""

    def misleads(self, effects: Floats, alternative_is_true: Bools) -> Bools:
        """Say in which simulated studies its verdict would be wrong."""
        if self.verdict.favours is None:
            return np.zeros_like(alternative_is_true)
        return alternative_is_true == (self.verdict.favours == "null")

    def check_against(self, comparison: Comparison) -> None:
        """Raise `BadArgument` if its keys do not suit a hypothesis's effect."""

    def evidence_lines(self) -> list[float]:
        """Return the log Bayes factors at which the plots of the evidence get a line: one, or one for each look."""
        return []

    def effect_lines(self) -> list[float]:
        """Return the effects at which the plot of the estimate gets a line."""
        return []

    def keys_at_default(self) -> list[str]:
        """Name the keys that only spell a default in another way, and so are no part of the fingerprint."""
        return []
