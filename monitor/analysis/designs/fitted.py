"""The lab's own model: each observation is a fit to all data so far, and replaces the one before."""

import numpy as np

from monitor.analysis.designs.base import Design, Gap, Running, first_gap
from monitor.designs.summaries.estimate import Estimate
from monitor.protocol import hypotheses
from monitor.stats.arrays import LARGEST, LARGEST_N, Floats, Ints
from monitor.stats.summaries import Summary


class Fitted(Design[hypotheses.Estimate]):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        estimate, se, _, *df = running.latest
        usable = (se >= np.maximum(1 / LARGEST, 1e-14 * np.abs(estimate))) & (df[0] >= 1 if df else True)
        gap = first_gap((running.n < 1, Gap.TOO_FEW), (~usable, Gap.BAD_FIT))
        return Estimate(estimate, se, df[0] if df else None), gap

    def sample_size(self, running: Running) -> Floats:
        return np.clip(np.rint(running.latest[2]), 0, LARGEST_N)
