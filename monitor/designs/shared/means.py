"""A weighted sum of means, of columns or of groups: one sample, pairs, two groups and contrasts are all that."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.designs.shared.generator import DataGenerator, Question
from monitor.designs.shared.moments import is_constant
from monitor.designs.shared.running import Running
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.scaled import Fit, Scaled, ScaledModel, Variances, residual_sd, welch
from monitor.designs.shared.trajectory import Gap, first_gap
from monitor.notation.values import fold
from monitor.stats.arrays import Floats, Ints
from monitor.stats.summaries import BalancedSample

_ROUNDING = 1e-9  # of the largest weight, as when thirds are summed


def total_weight(weights: Sequence[float] | Floats) -> float:
    """Exactly 0 where the weights sum to zero but for rounding."""
    total = math.fsum(weights)
    return 0.0 if abs(total) <= _ROUNDING * max(map(abs, weights)) else total


class Means(ScaledModel):
    """The weights are of the hypothesis's groups if it has any, and otherwise of its columns."""

    def __init__(self, hypothesis: Scaled, weights: Sequence[float], against: float = 0.0) -> None:
        super().__init__(hypothesis)
        self.of_columns: Floats = np.ones(1) if hypothesis.groups else np.array(weights, float)
        self.of_groups: Floats = np.array(weights, float) if hypothesis.groups else np.ones(1)
        self.against = against

    def variables(self, sample: Sample, levels: list[str]) -> tuple[Floats, Floats]:
        """One for each observation: the weighted sum of its columns."""
        x, magnitudes = super().variables(sample, levels)
        # Taking out the first column keeps a large offset that the columns share from costing digits.
        score = self.of_columns @ (x - x[0]) + total_weight(self.of_columns) * x[0]
        return score[None], (np.abs(self.of_columns) @ magnitudes)[None]

    def fit(self, running: Running, variances: Variances | None) -> Fit:
        means = np.stack([moments.mean[0] for moments in running.by_group])
        squares = np.stack([moments.comoment[0, 0] for moments in running.by_group])
        estimate = self.offset(running) + np.einsum("g,g...", self.of_groups, means)
        if variances == "unequal":
            return self._welch(running, estimate, squares)
        return self._pooled(running, estimate, squares)

    def balanced_sample(self, per_group: int) -> BalancedSample:
        groups = self.hypothesis.group_count
        n = float(per_group * groups)
        return BalancedSample(n, n - groups, per_group / (self.of_groups**2).sum())

    def offset(self, running: Running) -> float:
        """What the effect has beyond the weighted sum of the running means, which are relative to a shift."""
        return total_weight(self.of_groups) * running.shift[0] - self.against

    def _pooled(self, running: Running, estimate: Floats, squares: Floats) -> Fit:
        """Student's t: se² = s² Σ w²/n, where s² is the variance within the groups."""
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


class MeansGenerator(DataGenerator):
    """Normal scores, about means that give the effect."""

    @property
    def means(self) -> Means:
        model = self.hypothesis.model
        assert isinstance(model, Means)
        return model

    @property
    def sd(self) -> float:
        if not self.in_units:
            return 1.0
        what = "the outcome" if self.means.of_columns.size == 1 else "each participant's difference or contrast"
        return self.needed("sd", f"the SD of {what}, in its own units")

    def question(self) -> Question:
        hypothesis = self.hypothesis
        columns = dict(zip(map(fold, hypothesis.numbers), self.means.of_columns, strict=True))
        related = frozenset(map(fold, hypothesis.needs)) if hypothesis.groups else frozenset()
        return Question(("means",), columns, self.weighted_cells(self.means.of_groups), related, is_of_means=True)

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        if self.data is None:
            weights = self.means.of_groups[:, None]
            means = (effects * self.unit + self.means.against) * weights / (weights**2).sum()
            scores = rng.normal(0, self.sd, (len(effects), len(groups)))
        else:
            means, sds = self._fitted(rng, effects, self.data)
            scores = rng.standard_normal((len(effects), len(groups))) * sds.T[:, groups]
        scores += means.T[:, groups]
        return scores[None]

    def _fitted(self, rng: np.random.Generator, effects: Floats, data: Running) -> tuple[Floats, Floats]:
        """Each group's mean and SD as [group, study], drawn from their posterior given each effect."""
        raw = self.hypothesis.raw
        weights = self.means.of_groups[:, None]
        counts = np.maximum(data.counts, 1)
        means = np.array([moments.mean[0] for moments in data.by_group])
        squares = np.array([moments.comoment[0, 0] for moments in data.by_group])
        offset = self.means.offset(data)

        estimate = float((weights * means).sum() + offset)
        df = float((counts - 1).sum())
        size = 1 / float((weights**2 / counts).sum())
        pooled_sd = residual_sd(rng, effects, estimate, size, float(squares.sum()), df, raw=raw)

        # On the raw scale each group keeps its own spread, with one observation's worth of the pooled one.
        pooled_variance = squares.sum() / df
        relative_sd = np.sqrt((squares + pooled_variance) / counts / pooled_variance) if raw else np.ones_like(counts)
        sds = relative_sd * pooled_sd

        # Each mean is uncertain, but together they must give the effect.
        variances = sds**2 / counts
        free = means + np.sqrt(variances) * rng.standard_normal(sds.shape)
        raw_effects = effects if raw else effects * pooled_sd
        shortfall = raw_effects - offset - (weights * free).sum(axis=0)
        return free + shortfall * weights * variances / (weights**2 * variances).sum(axis=0), sds
