"""The true effects of a plan. One set of data has one, whichever hypotheses read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.errors import BadArgument
from monitor.planning import effects
from monitor.planning.readings import Reading
from monitor.stats.arrays import Floats, require
from monitor.stats.priors import Prior

_AS_TYPED = 0.01  # an effect that was converted by hand has been rounded
_PROBES = [0.001, 0.002]  # effects that every scale has; two scales that agree on both are the same


@dataclass(frozen=True)
class Truth:
    """The true effect in one family's data, as it was stated for one of its hypotheses."""

    family: Sequence[Reading]
    stated_for: Reading
    effect: Prior

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw effects on the scale of the family's source."""
        low, high = sorted(self.stated_for.effects(np.array(self.stated_for.source.ends)))
        return self.stated_for.source_effects(effects.draw(self.effect, (low, high), rng, count))

    def seen_by(self, reading: Reading) -> Prior | None:
        """Return the effect on another hypothesis's scale; None for a distribution that is not the same there."""
        is_a_number = self.effect.family == "point"
        stated = np.array([self.effect.centre] if is_a_number else _PROBES)
        converted = reading.effects(self.stated_for.source_effects(stated))
        if np.allclose(converted, stated, rtol=1e-9, atol=0):
            return self.effect
        if is_a_number:
            return Prior("point", (float(converted[0]) + 0.0,))  # adding 0 turns −0 into 0
        return None


def read_truths(given: Any, families: Sequence[Sequence[Reading]], names: Sequence[str]) -> list[Truth]:
    """Read one effect for all, or effects by name. `names` are the deciding hypotheses, in the protocol's order."""
    complaint = f"give one for each deciding hypothesis, or for one of those on the same data: {', '.join(names)}."
    if isinstance(given, Mapping):
        require("effect", set(given) <= set(names), complaint)
    truths = []
    for family in families:
        stated = _stated_in(family, given, names)
        require("effect", bool(stated), complaint)
        first, *others = stated
        first.draw(np.random.default_rng(0), 1)  # an impossible effect is refused before it is converted
        for other in others:
            _require_agreement(first, other)
        truths.append(first)
    return truths


def _stated_in(family: Sequence[Reading], given: Any, names: Sequence[str]) -> list[Truth]:
    """Return the effects that are stated for a family's hypotheses. One with no name is for the first of them."""
    in_order = sorted(family, key=lambda reading: names.index(reading.hypothesis.name))
    if not isinstance(given, Mapping):
        return [Truth(family, in_order[0], effects.read_effect(given))]
    named = [reading for reading in in_order if reading.hypothesis.name in given]
    return [Truth(family, reading, effects.read_effect(given[reading.hypothesis.name])) for reading in named]


def _require_agreement(truth: Truth, other: Truth) -> None:
    implied = truth.seen_by(other.stated_for)
    if implied is not None and _are_the_same(other.effect, implied):
        return
    first = truth.stated_for.hypothesis.name
    second = other.stated_for.hypothesis.name
    meaning = ""
    if implied:
        meaning = f" {effects.spelt(truth.effect)} for {first!r} is {effects.spelt(implied)} for {second!r}."
    raise BadArgument(
        "effect",
        f"{first!r} and {second!r} test the same data, which have one true effect.{meaning} Give it for one of them.",
    )


def _are_the_same(typed: Prior, implied: Prior) -> bool:
    if typed.family == implied.family == "point":
        return bool(np.isclose(typed.centre, implied.centre, rtol=_AS_TYPED, atol=0))
    return typed == implied
