"""Stop when the credible interval is no wider than `width`."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.notation.fields import Number, Shown
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stopping.criterion import Clause, Criterion, Evidence, Verdict


class Precision(Criterion):
    verdict = Verdict(
        "precise",
        "precise enough",
        headline="the estimate is precise enough",
        reason="The credible interval was narrow enough.",
    )
    rank = 50
    watches = "an interval's width"

    width: Annotated[
        Annotated[Number, Field(gt=0)] | None,
        Shown("Also stop when the interval is this narrow", "number", advanced=True),
    ] = None

    def cuts(self) -> list[float]:
        return [] if self.width is None else [math.log(self.width)]

    def statistic(self, evidence: Evidence) -> Floats:
        """The log of the width is nearly a straight line in the log of n, which suits the planner's table."""
        lower, _, upper = evidence.posterior.interval
        with np.errstate(divide="ignore"):  # beside a huge estimate, a tiny width is rounded to 0
            return np.log(np.maximum(upper - lower, 0))

    def is_met(self, values: Floats, look: Ints) -> Bools:
        return values <= self.cuts()[0]

    def clause(self) -> Clause:
        return Clause("the credible interval", f"narrows to {self.width:g}", f"narrowed to {self.width:g}")
