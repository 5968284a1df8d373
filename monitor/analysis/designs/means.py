"""A weighted sum of means: one sample, pairs, two groups, and contrasts within or between."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.analysis.designs.base import Design, Entry, Gap, Running, berry, first_gap, raw_summary
from monitor.analysis.moments import is_constant
from monitor.protocol.hypotheses import Contrast, OneSample, Scaled
from monitor.stats.arrays import Floats, Ints
from monitor.stats.summaries import Summary, TStatistic


class Means(Design[Scaled]):
    def __init__(self, hypothesis: Scaled) -> None:
        super().__init__(hypothesis)
        weights = np.array([1.0] if isinstance(hypothesis, OneSample) else [1.0, -1.0])
        if isinstance(hypothesis, Contrast):
            weights = np.array(hypothesis.scaled_weights)
        self.of_columns: Floats = np.ones(1) if hypothesis.groups else weights
        self.of_groups: Floats = weights if hypothesis.groups else np.ones(1)
        self.against = hypothesis.against if isinstance(hypothesis, OneSample) else 0.0

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        x, magnitudes = super().variables(groups, entries, levels)
        # Taking out the first column keeps a large offset that the columns share from costing digits.
        combined = self.of_columns @ (x - x[0]) + _total(self.of_columns) * x[0]
        return combined[None], (np.abs(self.of_columns) @ magnitudes)[None]

    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        weights = self.of_groups
        means = np.stack([moments.mean[0] for moments in running.strata])
        squares = np.stack([moments.comoment[0, 0] for moments in running.strata])
        estimate = _total(weights) * running.shift[0] - self.against + np.einsum("g,g...", weights, means)
        return (self._welch if self.hypothesis.raw else self._pooled)(running, estimate, squares)

    def _pooled(self, running: Running, estimate: Floats, squares: Floats) -> tuple[Summary, Ints]:
        n, within = running.n, squares.sum(axis=0)
        df, size = n - len(squares), 1 / (self.of_groups[:, None] ** 2 / running.counts).sum(axis=0)
        gap = first_gap(
            (running.counts.min(axis=0) < 1, self._too_small),
            (df < 1, Gap.TOO_FEW),
            (is_constant(within, n, running.magnitude[0]), Gap.NO_VARIANCE),
        )
        return TStatistic(estimate * np.sqrt(size * df / within), df, size, n), gap

    def _welch(self, running: Running, estimate: Floats, squares: Floats) -> tuple[Summary, Ints]:
        """With Satterthwaite's degrees of freedom, which for one group are n - 1."""
        used = self.of_groups != 0
        weights, counts, squares = self.of_groups[used, None], running.counts[used], squares[used]
        inflation = berry(counts) if self.hypothesis.likelihood == "berry" else 1
        by_group = np.moveaxis(squares, 0, -2)  # beside the points, to line up with the counts
        shares = by_group * ((weights * inflation) ** 2 / (counts * (counts - 1)))
        variance = shares.sum(axis=-2)
        df = 1 / ((shares / variance[..., None, :]) ** 2 / (counts - 1)).sum(axis=-2)
        gap = first_gap(
            (counts.min(axis=0) < 2, self._too_small),
            (is_constant(squares.sum(axis=0), running.n, running.magnitude[0]), Gap.NO_VARIANCE),
        )
        return raw_summary(self.hypothesis, estimate, np.sqrt(variance), np.maximum(df, 1)), gap

    @property
    def _too_small(self) -> Gap:
        return Gap.GROUP_TOO_SMALL if self.hypothesis.groups else Gap.TOO_FEW


def _total(weights: Floats) -> float:
    total = math.fsum(weights)
    return 0.0 if abs(total) <= 1e-9 * np.abs(weights).max() else total
