"""One proportion, or two."""

import numpy as np

from monitor.analysis.designs.base import Design, Gap, Running, first_gap
from monitor.protocol.hypotheses import Binary
from monitor.stats.arrays import Ints
from monitor.stats.summaries import Proportion, Summary, TwoProportions


class Counts(Design[Binary]):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        hits = [np.rint((moments.mean[0] + running.shift[0]) * moments.n) for moments in running.strata]
        n = running.counts
        if len(n) == 1:
            return Proportion(hits[0], n[0]), first_gap((n[0] < 1, Gap.TOO_FEW))
        return TwoProportions(hits[0], n[0], hits[1], n[1]), first_gap((n.min(axis=0) < 1, Gap.GROUP_TOO_SMALL))
