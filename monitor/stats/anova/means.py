"""The means of cells, with intervals from each group's own variances."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.stats.anova.layout import Layout
from monitor.stats.anova.moments import CellMoments


class Mean(NamedTuple):
    """What cannot be given is NaN: all of it if a group is empty, and the spread if one has a single participant."""

    levels: tuple[int, ...]
    n: int
    mean: float
    se: float
    margin: float
    """Half the width of the interval."""


@np.errstate(divide="ignore", invalid="ignore")
def means_of(layout: Layout, moments: CellMoments, factors: Sequence[str], level: float) -> list[Mean]:
    """Give the first case's mean in each cell of some factors, with equal weight on the cells of the others.

    In one group the interval is Student's, which is the credible interval under the prior 1/σ². Over several groups it
    has the df of Welch (1947).
    """
    from scipy.special import stdtrit  # not at the top, where it would slow every command's start

    every_factor = dict(layout.between + layout.within)
    scores = slice(layout.within_count)
    counts = moments.counts[0]
    found = []
    for levels in itertools.product(*(range(every_factor[name]) for name in factors)):
        # 1. The weight of each score in each group that has a part in this mean.
        is_in = layout.cells_with(dict(zip(factors, levels, strict=True)))
        groups = is_in.any(axis=1)
        weights = is_in[groups] / is_in.sum() @ layout.rotation
        n = counts[groups]

        # 2. The groups are independent, so their parts and the variances of those add up.
        mean = float((weights * moments.means[0, groups, scores]).sum()) if n.all() else math.nan
        spreads = np.einsum("gi,gij,gj->g", weights, moments.comoments[0, groups, scores, scores], weights)
        variances = np.maximum(spreads, 0) / (n - 1) / n
        se = math.sqrt(variances.sum())
        df = 1 / ((variances / variances.sum()) ** 2 / (n - 1)).sum()
        margin = se * float(stdtrit(df, (1 + level) / 2)) if se else 0.0
        found.append(Mean(levels, int(n.sum()), mean, se, margin))
    return found
