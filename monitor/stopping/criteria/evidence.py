"""Stop when the Bayes factor is large enough for the alternative (`upper`), or small enough for the null (`lower`)."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import model_validator

from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.notation.fields import Scalar, Section, Shown
from monitor.notation.values import fold
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.categories import CATEGORIES, TIE
from monitor.stats.priors import parse_number
from monitor.stopping.criterion import Clause, Criterion, Evidence, Side, Verdict

USUAL_THRESHOLD = 4

_SUGGESTED = {str(USUAL_THRESHOLD): "the usual choice"}
_SUGGESTED |= {str(least): f"{name} evidence" for name, least in CATEGORIES.items() if least > 1}
_UPPER = Shown(
    "Stop for an effect when BF₁₀ reaches",
    "value",
    f"The default is {USUAL_THRESHOLD}. Pick a category, or type false for never.",
    _SUGGESTED,
)
_LOWER = Shown(
    "Stop for the null when it falls to",
    "value",
    "The default is 1 over that. If you never stop for an effect, fill this in: a threshold, or false for never.",
    {f"1/{least}": words for least, words in _SUGGESTED.items()},
)


class Thresholds(Criterion):
    """What the two criteria share. Each reads both keys, since `lower` is 1 over `upper` unless it is given."""

    needs_posterior = False

    upper: Annotated[Scalar, _UPPER] = USUAL_THRESHOLD
    lower: Annotated[Scalar | None, _LOWER] = None

    @cached_property
    def upper_bound(self) -> float | None:
        return _read_threshold("upper", self.upper, power=1)

    @cached_property
    def lower_bound(self) -> float | None:
        if self.lower is not None:
            return _read_threshold("lower", self.lower, power=-1)
        return None if self.upper_bound is None else 1 / self.upper_bound

    @staticmethod
    def statistic(evidence: Evidence) -> Floats:
        return evidence.log_bf10

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.upper_bound is None:
            complaint = 'with no upper threshold, say whether to stop for the null: give one such as "1/4", or false.'
            require("lower", self.lower is not None, complaint)
        else:
            require("upper", self.upper_bound > 1, "must be above 1.")
        if self.lower_bound is not None:
            complaint = 'must lie between 0 and 1: it is a Bayes factor for the alternative, such as "1/4".'
            require("lower", 0 < self.lower_bound < 1, complaint)
        return self


class ForAlternative(Thresholds):
    verdict = Verdict("h1", "for H1", favours="alternative")
    rank = 1

    def cuts(self) -> list[float]:
        # A Bayes factor that equals the threshold reaches it, however it was rounded.
        return [line - TIE for line in self.evidence_lines()]

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return values >= self.cuts()[0]

    def clause(self) -> Clause:
        assert self.upper_bound is not None
        bound = phrases.threshold(self.upper_bound)
        return Clause("BF₁₀", f"reaches {bound}", f"reached {bound}")

    def evidence_lines(self) -> list[float]:
        return [] if self.upper_bound is None else [math.log(self.upper_bound)]

    def keys_at_default(self) -> list[str]:
        return ["upper"] if self.upper_bound == USUAL_THRESHOLD else []


class ForNull(Thresholds):
    verdict = Verdict("h0", "for H0", favours="null")
    rank = 2

    def cuts(self) -> list[float]:
        return [line + TIE for line in self.evidence_lines()]

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return values <= self.cuts()[0]

    def clause(self) -> Clause:
        assert self.lower_bound is not None
        bound = phrases.threshold(self.lower_bound)
        return Clause("BF₁₀", f"falls to {bound}", f"fell to {bound}")

    def evidence_lines(self) -> list[float]:
        return [] if self.lower_bound is None else [math.log(self.lower_bound)]

    def keys_at_default(self) -> list[str]:
        if self.upper_bound is None or self.lower_bound is None:
            return []
        return ["lower"] if math.isclose(self.upper_bound * self.lower_bound, 1) else []


class MovedThreshold(NamedTuple):
    """A threshold that the planner tries out."""

    key: Literal["upper", "lower"]
    value: float
    keys: dict[str, Any]
    """What to write in `[stopping]`, so that this threshold moves and the other stays where it is."""


def moved_threshold(stopping: Section, side: Side, strength: float) -> MovedThreshold:
    """Move the threshold for one side, so that it takes a Bayes factor of `strength` in that side's favour."""
    now = ForAlternative.read_from(stopping)
    if side == "alternative":
        return MovedThreshold("upper", strength, {"upper": strength, "lower": now.lower_bound or False})
    return MovedThreshold("lower", 1 / strength, {"upper": now.upper_bound or False, "lower": 1 / strength})


def _read_threshold(key: str, given: Any, *, power: int) -> float | None:
    """A category stands for its least Bayes factor, raised to `power`: "strong" is 10 above and 1/10 below."""
    if given is False:
        return None
    category = fold(str(given)).replace("-", " ")
    if category in CATEGORIES:
        return float(CATEGORIES[category] ** power)
    try:
        return parse_number(str(given))
    except ValueError:
        named = ", ".join(f'"{name}"' for name in list(CATEGORIES)[1:])
        raise BadArgument(key, f'must be a number, a fraction such as "1/4", false, or one of {named}.') from None
