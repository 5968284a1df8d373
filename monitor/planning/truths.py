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
        stated = np.array([self.effect.centre] if self.effect.family == "point" else [0.001, 0.002])
        converted = reading.effects(self.stated_for.source_effects(stated))
        if np.allclose(converted, stated, rtol=1e-9, atol=0):
            return self.effect
        return Prior("point", (float(converted[0]) + 0.0,)) if self.effect.family == "point" else None


def read_truths(given: Any, families: Sequence[Sequence[Reading]], names: Sequence[str]) -> list[Truth]:
    """Read one effect for all, or effects by name. `names` are the deciding hypotheses, in the protocol's order."""
    complaint = f"give one for each deciding hypothesis, or for one of those on the same data: {', '.join(names)}."
    require("effect", not isinstance(given, Mapping) or set(given) <= set(names), complaint)
    truths = []
    for family in families:
        in_order = sorted(family, key=lambda reading: names.index(reading.hypothesis.name))
        by_name = given if isinstance(given, Mapping) else {in_order[0].hypothesis.name: given}
        stated = [
            Truth(family, reading, effects.read_effect(by_name[reading.hypothesis.name]))
            for reading in in_order
            if reading.hypothesis.name in by_name
        ]
        require("effect", bool(stated), complaint)
        stated[0].draw(np.random.default_rng(0), 1)  # an impossible effect is refused before it is converted
        for other in stated[1:]:
            _require_agreement(stated[0], other)
        truths.append(stated[0])
    return truths


def _require_agreement(truth: Truth, other: Truth) -> None:
    implied = truth.seen_by(other.stated_for)
    if implied == other.effect:
        return
    are_numbers = implied is not None and implied.family == other.effect.family == "point"
    if implied and are_numbers and np.isclose(other.effect.centre, implied.centre, rtol=_AS_TYPED, atol=0):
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
