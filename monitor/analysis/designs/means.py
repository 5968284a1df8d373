"""A weighted sum of means: one sample, pairs, two groups, and contrasts within or between."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.analysis.designs.base import Entry, Fit, Gap, Running, ScaledDesign, first_gap, welch
from monitor.analysis.moments import is_constant
from monitor.protocol.hypotheses import Contrast, OneSample, Scaled, Variances
from monitor.stats.arrays import Floats, Ints
from monitor.stats.summaries import BalancedSample


class Means(ScaledDesign[Scaled]):
    def __init__(self, hypothesis: Scaled) -> None:
        super().__init__(hypothesis)
        weights = np.array([1.0] if isinstance(hypothesis, OneSample) else [1.0, -1.0])
        if isinstance(hypothesis, Contrast):
            weights = np.array(hypothesis.scaled_weights)
        self.of_columns: Floats = np.ones(1) if hypothesis.groups else weights
        self.of_groups: Floats = weights if hypothesis.groups else np.ones(1)
        self.against = hypothesis.against if isinstance(hypothesis, OneSample) else 0.0
        if isinstance(hypothesis, Contrast):
            self.against = (hypothesis.against or 0) / hypothesis.divisor

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        x, magnitudes = super().variables(groups, entries, levels)
        # Taking out the first column keeps a large offset that the columns share from costing digits.
        combined = self.of_columns @ (x - x[0]) + _total(self.of_columns) * x[0]
        return combined[None], (np.abs(self.of_columns) @ magnitudes)[None]

    def fit(self, running: Running, variances: Variances | None) -> Fit:
        weights = self.of_groups
        means = np.stack([moments.mean[0] for moments in running.strata])
        squares = np.stack([moments.comoment[0, 0] for moments in running.strata])
        estimate = _total(weights) * running.shift[0] - self.against + np.einsum("g,g...", weights, means)
        if variances == "unequal":
            return self._welch(running, estimate, squares)
        return self._pooled(running, estimate, squares)

    def balanced_sample(self, per_group: int) -> BalancedSample:
        groups = self.hypothesis.group_count
        n = float(per_group * groups)
        return BalancedSample(n, n - groups, per_group / (self.of_groups**2).sum())

    def _pooled(self, running: Running, estimate: Floats, squares: Floats) -> Fit:
        n = running.n
        within = squares.sum(axis=0)
        df = n - len(squares)
        size = 1 / (self.of_groups[:, None] ** 2 / running.counts).sum(axis=0)
        gap = first_gap(
            (running.counts.min(axis=0) < 1, self._too_small),
            (df < 1, Gap.TOO_FEW),
            (is_constant(within, n, running.magnitude[0]), Gap.NO_VARIANCE),
        )
        se = np.sqrt(within * (self.small_sample_factor(n) ** 2 / (df * size)))
        return Fit(estimate, se, df, size, gap)

    def _welch(self, running: Running, estimate: Floats, squares: Floats) -> Fit:
        """Each group keeps its own variance. The root of their mean is the SD that standardizes the effect."""
        used = self.of_groups != 0
        weights = self.of_groups[used, None]
        counts = running.counts[used]
        variances = np.moveaxis(squares[used], 0, -2) / (counts - 1)  # beside the points, to line up with the counts
        se, df = welch(variances * ((weights * self.small_sample_factor(counts)) ** 2 / counts), counts - 1)
        gap = first_gap(
            (counts.min(axis=0) < 2, self._too_small),
            (is_constant(squares[used].sum(axis=0), running.n, running.magnitude[0]), Gap.NO_VARIANCE),
        )
        return Fit(estimate, se, df, variances.mean(axis=-2) / se**2, gap)

    @property
    def _too_small(self) -> Gap:
        return Gap.GROUP_TOO_SMALL if self.hypothesis.groups else Gap.TOO_FEW


def _total(weights: Floats) -> float:
    total = math.fsum(weights)
    return 0.0 if abs(total) <= 1e-9 * np.abs(weights).max() else total
