"""What the criteria on a probability share: a range of effects, and a limit that the probability must pass."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from monitor.errors import BadArgument
from monitor.notation.fields import Number, Section, Shown, as_list
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.axes import Span
from monitor.stats.comparison import Comparison, read_interval
from monitor.stats.prediction import as_normal_score
from monitor.stopping import limits
from monitor.stopping.criterion import LAST_LOOK, Clause, Criterion, Evidence
from monitor.stopping.limits import ByLook

_SUREST = 1e-6  # the posterior is accurate to about this
_TIE = 1e-9  # a probability that equals its limit reaches it, however it was rounded


def _from_a_half(probability: float) -> float:
    if not 0.5 <= probability <= 1 - _SUREST:
        raise ValueError("must lie between 0.5 and 0.999999: 0.95 is 95%.")
    return probability


def _up_to_a_half(probability: float) -> float:
    if not _SUREST <= probability <= 0.5:
        raise ValueError("must lie between 0.000001 and 0.5: 0.05 is 5%.")
    return probability


High = Annotated[Number, AfterValidator(_from_a_half)]
Low = Annotated[Number, AfterValidator(_up_to_a_half)]


class Claim(Section):
    """That the effect lies in a range, with the posterior probability that it takes to conclude so."""

    above: Number | None = None
    below: Number | None = None
    within: list[Number] | None = None
    probability: ByLook[High] | None = None

    @property
    def is_made(self) -> bool:
        return self.probability is not None

    @property
    def span(self) -> Span:
        if self.within is not None:
            return read_interval("within", self.within)
        if self.above is not None:
            return self.above, math.inf
        assert self.below is not None
        return -math.inf, self.below

    @property
    def probabilities(self) -> list[float]:
        return as_list(self.probability) if self.is_made else []

    @property
    def ends(self) -> list[float]:
        return list(filter(math.isfinite, self.span))

    def holds_for(self, effects: Floats) -> Bools:
        low, high = self.span
        return (low < effects) & (effects < high)

    def in_words(self) -> str:
        if self.within is not None:
            return "between {:g} and {:g}".format(*self.span)
        return f"{'above' if self.above is not None else 'below'} {self.ends[0]:g}"

    def check_against(self, key: str, comparison: Comparison) -> None:
        """Refuse a value that the effect cannot have, such as a rate of 50 for 50%."""
        low, high = (-1, 1) if comparison.gives_separate_rates(comparison.estimation_prior) else comparison.axis.ends
        if not all(low < end < high for end in self.ends):
            raise BadArgument(key, f"the effect of this test lies between {low:g} and {high:g}, so the value must too.")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        ranges = sum(value is not None for value in (self.above, self.below, self.within))
        require("probability", self.is_made or not ranges, "is required, such as 0.95.")
        if self.is_made and ranges != 1:
            raise ValueError("give one of `above`, `below` and `within`.")
        if self.within is not None:
            read_interval("within", self.within)
        return self


class SuccessKeys(Claim):
    probability: ByLook[High]


class FutilityKeys(Claim):
    predictive: ByLook[Low] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.is_made and self.predictive is None:
            raise ValueError("give a range of effects with its `probability`, or `predictive`.")
        return self


class OnAChance(Criterion):
    """A criterion that watches a probability. Its statistic is that probability's normal score, which is smoother."""

    key: ClassVar[str]
    """The name of the probability in the results."""
    must_be_low: ClassVar[bool] = False
    reads_interval = False
    turns_off = ("upper", "lower")
    watches = "a posterior probability"

    success: Annotated[
        SuccessKeys | None,
        Shown(
            "Stop for success",
            "table",
            "Such as: above = 0, probability = 0.99. The Bayes factor then stops it only at thresholds filled in here.",
            advanced=True,
        ),
    ] = None
    futility: Annotated[
        FutilityKeys | None,
        Shown(
            "Stop for futility",
            "table",
            "Such as: below = 0.1, probability = 0.95. Or, when success has become unlikely: predictive = 0.05.",
            advanced=True,
        ),
    ] = None

    @property
    @abstractmethod
    def limits(self) -> list[float]:
        """The probability that stops the study: one, or one for each look. There is none if the criterion is off."""

    @abstractmethod
    def chance(self, evidence: Evidence) -> Floats:
        """Return the probability at each look."""

    @abstractmethod
    def subject(self) -> str:
        """Say what it is the probability of, beginning with "the"."""

    def cuts(self) -> list[float]:
        return as_normal_score(self.limits).tolist()

    def statistic(self, evidence: Evidence) -> Floats:
        return as_normal_score(self.chance(evidence))

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return self._is_past(values, look)

    def is_met_by(self, chance: float) -> bool:
        """Say whether this probability is past the limit, or past the last look's if each has its own."""
        return bool(self._is_past(as_normal_score([chance]), np.array(LAST_LOOK))[0])

    def _is_past(self, values: Floats, look: Ints) -> Bools:
        excess = values - limits.at_looks(self.cuts(), look)
        return excess <= _TIE if self.must_be_low else excess >= -_TIE

    def clause(self) -> Clause:
        limit = limits.in_words(self.limits, "{:g}".format)
        present, past = ("falls to", "fell to") if self.must_be_low else ("reaches", "reached")
        return Clause(self.subject(), f"{present} {limit}", f"{past} {limit}")


class OnAClaim(OnAChance):
    """Stop when the posterior gives enough probability to a range of effects."""

    @property
    @abstractmethod
    def claim(self) -> Claim | None: ...

    @property
    def limits(self) -> list[float]:
        return self.claim.probabilities if self.claim else []

    def chance(self, evidence: Evidence) -> Floats:
        assert self.claim
        return evidence.posterior.probabilities(self.claim.span)

    def subject(self) -> str:
        assert self.claim
        return f"the posterior probability of an effect {self.claim.in_words()}"

    def effect_lines(self) -> list[float]:
        assert self.claim
        return self.claim.ends

    def check_against(self, comparison: Comparison) -> None:
        assert self.claim
        self.claim.check_against(self.key, comparison)
