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
    {"": "All must be conclusive", "agree": "All must be conclusive, and agree"},
    advanced=True,
)


class Combining(Section):
    require: Annotated[Literal["all", "agree"], _REQUIRE] = "all"

    def stops(self, deciding: Sequence[Codes], is_last: Bools) -> Bools:
        """Say which looks end the experiment, given the verdicts there of each deciding hypothesis."""
        if not deciding:
            return is_last
        verdicts = np.stack(deciding)
        conclusive = (verdicts != INCONCLUSIVE).all(axis=0)
        if self.require == "agree":
            disagree = favour(verdicts, "alternative").any(axis=0) & favour(verdicts, "null").any(axis=0)
            conclusive &= ~disagree
        return conclusive | is_last
