"""The stopping rule, over arrays whose last axis is looks. The planner adds an axis of studies before it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.categories import TIE

Codes = NDArray[np.int8]
INCONCLUSIVE, H1, H0, PRECISE = range(4)
VERDICTS: tuple[str, ...] = ("inconclusive", "h1", "h0", "precise")


class Rule:
    def __init__(self, protocol: Protocol) -> None:
        self.stopping = protocol.stopping
        self.first_n = self.stopping.least_n(protocol.lead.group_count)
        self.last_n = self.stopping.last_n
        self.every_batch = self.stopping.every == "batch"
        self.log_lower, self.log_upper = self.stopping.log_bounds

    def scheduled(self, n: Ints) -> Ints:
        """How many of the looks that are fixed in advance fall at or before each n."""
        every = self.stopping.every
        capped = np.minimum(n, self.last_n - 1) if self.last_n else n
        if isinstance(every, list):
            count = np.searchsorted([look for look in every if look >= self.first_n], capped, side="right")
        else:
            count = np.zeros_like(n) if self.every_batch else np.maximum((capped - self.first_n) // every + 1, 0)
        return count + self.is_last(n)

    def is_last(self, n: Ints) -> Bools:
        return n >= (self.last_n or np.inf)

    def is_ready(self, hypothesis: Hypothesis, n: Ints, smallest_group: Floats) -> Bools:
        groups = hypothesis.group_count
        ready = n >= self.stopping.least_n(groups)
        return ready & (smallest_group >= self.stopping.least_per_group(groups)) if groups > 1 else ready

    def zones(self, log_bf10: Floats) -> Codes:
        """Which threshold each Bayes factor has reached. NaN reaches neither."""
        return (log_bf10 >= self.log_upper - TIE) * np.int8(H1) + (log_bf10 <= self.log_lower + TIE) * np.int8(H0)

    def verdicts(self, zones: Codes, ready: Bools, width: Floats | None) -> Codes:
        if width is not None and self.stopping.width:
            zones = np.where((zones == INCONCLUSIVE) & (width <= self.stopping.width), np.int8(PRECISE), zones)
        return zones * ready

    def stops(self, deciding: Sequence[Codes], last: Bools) -> Bools:
        """Whether each look ends the experiment, given the verdicts of the deciding hypotheses."""
        if not deciding:
            return last
        verdicts = np.stack(deciding)
        conclusive = verdicts.all(axis=0)
        if self.stopping.require == "agree":
            conclusive &= ~((verdicts == H1).any(axis=0) & (verdicts == H0).any(axis=0))
        return conclusive | last
