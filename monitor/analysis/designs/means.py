"""A weighted sum of means: one sample, pairs, two groups, and contrasts within or between."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.analysis.designs.base import (
    Description,
    Design,
    Entry,
    Gap,
    Running,
    berry,
    first_gap,
    raw_summary,
)
from monitor.analysis.moments import is_constant
from monitor.protocol.hypotheses import Contrast, OneSample, Scaled
from monitor.stats.arrays import Floats, Ints
from monitor.stats.summaries import Summary, TStatistic


class Means(Design[Scaled]):
    def __init__(self, hypothesis: Scaled) -> None:
        super().__init__(hypothesis)
        weights = np.array([1.0] if isinstance(hypothesis, OneSample) else [1.0, -1.0])
        if isinstance(hypothesis, Contrast):
            weights = np.array([weight for _, weight in hypothesis.weighted])
            weights /= 1 if hypothesis.raw else weights[weights > 0].sum()
        between = hypothesis.groups is not None
        self.of_columns, self.of_groups = (np.ones(1), weights) if between else (weights, np.ones(1))
        self.against = hypothesis.against if isinstance(hypothesis, OneSample) else 0.0

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        x, magnitudes = super().variables(groups, entries, levels)
        # Taking out the first column keeps a large offset that the columns share from costing digits.
        combined = self.of_columns @ (x - x[0]) + _total(self.of_columns) * x[0]
        return combined[None], (np.abs(self.of_columns) @ magnitudes)[None]

    def describe(self, running: Running) -> list[Description]:
        if len(self.of_columns) == 1:
            return super().describe(running)
        return [
            self._described("difference" if self.hypothesis.test == "paired" else "contrast", running, 0, 0)
        ]

    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        hypothesis, n, weights = self.hypothesis, running.n, self.of_groups
        squares = [moments.comoment[0, 0] for moments in running.strata]
        estimate = _total(weights) * running.shift[0] - self.against
        estimate += sum(
            weight * moments.mean[0] for weight, moments in zip(weights, running.strata, strict=True)
        )
        small = Gap.GROUP_TOO_SMALL if len(weights) > 1 else Gap.TOO_FEW

        if not hypothesis.raw:
            df, size, within = (
                n - len(weights),
                1 / (weights[:, None] ** 2 / running.counts).sum(axis=0),
                sum(squares),
            )
            gap = first_gap(
                (running.counts.min(axis=0) < 1, small),
                (df < 1, Gap.TOO_FEW),
                (is_constant(within, n, running.magnitude[0]), Gap.NO_VARIANCE),
            )
            return TStatistic(estimate * np.sqrt(size * df / within), df, size, n), gap

        used = [(w, m, ss) for w, m, ss in zip(weights, running.counts, squares, strict=True) if w]
        inflate = berry if hypothesis.likelihood == "berry" else np.ones_like
        shares = [ss * ((w * inflate(m)) ** 2 / (m * (m - 1))) for w, m, ss in used]
        variance = sum(shares)
        # Welch and Satterthwaite; with one group it is n - 1.
        df = 1 / sum((share / variance) ** 2 / (m - 1) for share, (_, m, _) in zip(shares, used, strict=True))
        gap = first_gap(
            (np.min([m for _, m, _ in used], axis=0) < 2, small),
            (is_constant(sum(ss for *_, ss in used), n, running.magnitude[0]), Gap.NO_VARIANCE),
        )
        return raw_summary(hypothesis, estimate, np.sqrt(variance), df), gap


def _total(weights: Floats) -> float:
    total = math.fsum(weights)
    return 0.0 if abs(total) <= 1e-9 * np.abs(weights).max() else total
