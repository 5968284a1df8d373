"""One proportion, or two."""

import numpy as np

from monitor.analysis.designs.base import Design, Gap, Running, first_gap
from monitor.designs.summaries.proportion import Proportion
from monitor.designs.summaries.two_proportions import TwoProportions
from monitor.protocol.hypotheses import Binary
from monitor.stats.arrays import Ints
from monitor.stats.summaries import Summary


class Counts(Design[Binary]):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        hits = [np.rint((moments.mean[0] + running.shift[0]) * moments.n) for moments in running.strata]
        n = running.counts
        if len(n) == 1:
            return Proportion(hits[0], n[0]), first_gap((n[0] < 1, Gap.TOO_FEW))
        # With no events the Bayes factor would measure only the prior, and the sizes of the groups.
        successes = hits[0] + hits[1]
        no_events = (successes == 0) | (successes == running.n)
        gap = first_gap((n.min(axis=0) < 1, Gap.GROUP_TOO_SMALL), (no_events, Gap.NO_EVENTS))
        return TwoProportions(hits[0], n[0], hits[1], n[1]), gap
