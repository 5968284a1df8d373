"""What a stopping criterion must give: its keys, a statistic, a verdict, its words and its lines on the plots."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from monitor.notation.fields import Section
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.posterior import Posterior

Side = Literal["alternative", "null"]


class Evidence(Protocol):
    """One hypothesis at some looks, real or simulated. Each part is worked out only if it is asked for."""

    @property
    def log_bf10(self) -> Floats: ...

    @property
    def posterior(self) -> Posterior: ...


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
    """False if the statistic follows from the Bayes factor alone.

    A narrow prior could meet a criterion on the posterior with no data. So while one is on, the posterior uses the
    test's default prior, unless the protocol states an `estimation_prior`.
    """
    watches: ClassVar[str] = "the posterior"
    """What its statistic is of, for a message that says why it cannot be used."""

    @classmethod
    def read_from(cls, section: Section) -> Self:
        """Take this criterion's keys from the whole `[stopping]` section."""
        return cls.model_validate({key: getattr(section, key) for key in cls.model_fields})

    @abstractmethod
    def cuts(self) -> list[float]:
        """Return the values of the statistic at which `is_met` changes, or none if the protocol leaves it off."""

    @abstractmethod
    def statistic(self, evidence: Evidence) -> Floats:
        """Return a number for each look. It must change smoothly with the data, since the planner interpolates it.

        Criteria that inherit one static method share its results.
        """

    @abstractmethod
    def is_met(self, values: Floats, look: Ints) -> Bools:
        """Say which values of the statistic are past the cut. In a plan, only their side of each cut is exact.

        `look` counts the scheduled looks from 0, and -1 is the last, so it can index a list with a cut for each.
        """

    @abstractmethod
    def clause(self) -> Clause:
        """Return its part of the sentence that states the rule, on the pages and in the Method."""

    def evidence_lines(self) -> list[float]:
        """Return the log Bayes factors at which the plots of the evidence get a line."""
        return []

    def effect_lines(self) -> list[float]:
        """Return the effects at which the plot of the estimate gets a line."""
        return []

    def keys_at_default(self) -> list[str]:
        """Name the keys that only spell a default in another way, and so are no part of the fingerprint."""
        return []
