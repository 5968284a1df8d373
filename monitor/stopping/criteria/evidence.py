"""Stop when the Bayes factor is large enough for the alternative (`upper`), or small enough for the null (`lower`)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import model_validator

from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.notation.fields import Scalar, Shown, as_list
from monitor.notation.values import fold
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.categories import CATEGORIES, TIE
from monitor.stats.priors import parse_number
from monitor.stopping import limits
from monitor.stopping.criterion import Clause, Criterion, Evidence, Side, Verdict
from monitor.stopping.limits import ByLook

USUAL_THRESHOLD = 4

_SUGGESTED = {str(USUAL_THRESHOLD): "the usual choice"}
_SUGGESTED |= {str(least): f"{name} evidence" for name, least in CATEGORIES.items() if least > 1}
_UPPER = Shown(
    "Stop for an effect when BF₁₀ reaches",
    "limits",
    f"The default is {USUAL_THRESHOLD}. Pick a category, or type false for never.",
    _SUGGESTED,
)
_LOWER = Shown(
    "Stop for the null when it falls to",
    "limits",
    "The default is 1 over that. If you never stop for an effect, fill this in: a threshold, or false for never.",
    {f"1/{least}": words for least, words in _SUGGESTED.items()},
)


class Thresholds(Criterion):
    """What the two criteria share. Each reads both keys, since `lower` is 1 over `upper` unless it is given."""

    needs_posterior = False

    upper: Annotated[ByLook[Scalar] | None, _UPPER] = None
    lower: Annotated[ByLook[Scalar] | None, _LOWER] = None

    @cached_property
    def upper_bounds(self) -> list[float]:
        """One, or one for each look, or none if there is no such threshold."""
        return _read_thresholds("upper", USUAL_THRESHOLD if self.upper is None else self.upper, power=1)

    @cached_property
    def lower_bounds(self) -> list[float]:
        if self.lower is not None:
            return _read_thresholds("lower", self.lower, power=-1)
        return [1 / bound for bound in self.upper_bounds]

    @staticmethod
    def statistic(evidence: Evidence) -> Floats:
        return evidence.log_bf10

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        complaint = 'with no upper threshold, say whether to stop for the null: give one such as "1/4", or false.'
        require("lower", bool(self.upper_bounds) or self.lower is not None, complaint)
        require("upper", all(bound > 1 for bound in self.upper_bounds), "must be above 1.")
        complaint = 'must lie between 0 and 1: it is a Bayes factor for the alternative, such as "1/4".'
        require("lower", all(0 < bound < 1 for bound in self.lower_bounds), complaint)
        return self


class ForAlternative(Thresholds):
    verdict = Verdict("h1", "for H1", favours="alternative")
    rank = 1

    def cuts(self) -> list[float]:
        # A Bayes factor that equals the threshold reaches it, however it was rounded.
        return [math.log(bound) - TIE for bound in self.upper_bounds]

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return values >= limits.at_looks(self.cuts(), look)

    def clause(self) -> Clause:
        bounds = limits.in_words(self.upper_bounds, phrases.threshold)
        return Clause("BF₁₀", f"reaches {bounds}", f"reached {bounds}")

    def evidence_lines(self) -> list[float]:
        return list(map(math.log, self.upper_bounds))

    def keys_at_default(self) -> list[str]:
        return ["upper"] if self.upper_bounds == [USUAL_THRESHOLD] else []


class ForNull(Thresholds):
    verdict = Verdict("h0", "for H0", favours="null")
    rank = 2

    def cuts(self) -> list[float]:
        return [math.log(bound) + TIE for bound in self.lower_bounds]

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return values <= limits.at_looks(self.cuts(), look)

    def clause(self) -> Clause:
        bounds = limits.in_words(self.lower_bounds, phrases.threshold)
        return Clause("BF₁₀", f"falls to {bounds}", f"fell to {bounds}")

    def evidence_lines(self) -> list[float]:
        return list(map(math.log, self.lower_bounds))

    def keys_at_default(self) -> list[str]:
        if not self.lower_bounds or len(self.upper_bounds) != len(self.lower_bounds):
            return []
        pairs = zip(self.upper_bounds, self.lower_bounds, strict=True)
        return ["lower"] if all(math.isclose(upper * lower, 1) for upper, lower in pairs) else []


class MovedThreshold(NamedTuple):
    """A threshold that the planner tries out."""

    key: Literal["upper", "lower"]
    value: float
    keys: dict[str, Any]
    """What to write in `[stopping]`, so that this threshold moves and the other stays where it is."""


def moved_threshold(keys: Mapping[str, Any], side: Side, strength: float) -> MovedThreshold:
    """Move the threshold for one side, so that it takes a Bayes factor of `strength` in that side's favour."""
    now = ForAlternative.read_from(keys)
    if side == "alternative":
        return MovedThreshold("upper", strength, {"upper": strength, "lower": now.lower_bounds or False})
    return MovedThreshold("lower", 1 / strength, {"upper": now.upper_bounds or False, "lower": 1 / strength})


def _read_thresholds(key: str, given: Any, *, power: int) -> list[float]:
    return [] if given is False else [_read_threshold(key, one, power=power) for one in as_list(given)]


def _read_threshold(key: str, given: Any, *, power: int) -> float:
    """A category stands for its least Bayes factor, raised to `power`: "strong" is 10 above and 1/10 below."""
    category = fold(str(given)).replace("-", " ")
    if category in CATEGORIES:
        return float(CATEGORIES[category] ** power)
    try:
        return parse_number(str(given))
    except ValueError:
        named = ", ".join(f'"{name}"' for name in list(CATEGORIES)[1:])
        raise BadArgument(key, f'must be a number, a fraction such as "1/4", false, or one of {named}.') from None
