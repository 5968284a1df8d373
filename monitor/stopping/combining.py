"""How the verdicts of several hypotheses at one look combine into a stop."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from monitor.notation.fields import Section, Shown
from monitor.stats.arrays import Bools
from monitor.stopping.registry import INCONCLUSIVE, Codes, favour

_REQUIRE = Shown(
    "With several hypotheses",
    "choice",
    "To agree, all must favour their alternative, or all their null. The signs of the effects play no part.",
    {"": "All must be conclusive", "agree": "All must be conclusive, and agree", "any": "One conclusive is enough"},
    advanced=True,
)


class Combining(Section):
    require: Annotated[Literal["all", "agree", "any"], _REQUIRE] = "all"

    def stops(self, together: Sequence[Codes], alone: Sequence[Codes], is_last: Bools) -> Bools:
        """Say which looks end the experiment, given the verdicts there of each deciding hypothesis.

        Each of those that stand `alone` can stop it by itself, and the others do not wait for it.
        """
        stops = is_last | self._suffice(np.stack(together)) if together else is_last
        for verdicts in alone:
            stops = stops | (verdicts != INCONCLUSIVE)
        return stops

    def _suffice(self, verdicts: Codes) -> Bools:
        """`verdicts` has the hypotheses along its first axis."""
        is_conclusive = verdicts != INCONCLUSIVE
        if self.require == "any":
            return is_conclusive.any(axis=0)
        enough = is_conclusive.all(axis=0)
        if self.require == "agree":
            enough &= ~(favour(verdicts, "alternative").any(axis=0) & favour(verdicts, "null").any(axis=0))
        return enough
