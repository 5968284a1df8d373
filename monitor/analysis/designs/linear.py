"""Least squares: a slope, or a difference between two groups, adjusted for covariates and factors."""

from collections.abc import Sequence

import numpy as np

from monitor.analysis.designs.base import Entry, Fit, Gap, Running, ScaledDesign, first_gap, welch
from monitor.analysis.moments import Moments, is_constant
from monitor.protocol.hypotheses import Adjusted, Variances
from monitor.stats.arrays import Bools, Floats, Ints

MOST_LEVELS = 150
_EXPLAINED = 1e-11  # a variable with less than this share of its variance left repeats the others
_LEAST_GROUP_DF = 1 - 1e-6  # as two values give, allowing for rounding


class Linear(ScaledDesign[Adjusted]):
    """The variables are the outcome, the predictor, the covariates, then a dummy for each level seen."""

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        count = len(self.hypothesis.numbers)
        x = np.array([entry[:count] for entry in entries], float).reshape(len(entries), count).T
        if self.hypothesis.groups:
            x = np.insert(x, 1, groups == 0, axis=0)
        if self.hypothesis.factors:
            x = np.vstack([x, self._dummies([entry[count:] for entry in entries], levels)])
        return x, np.abs(x)

    @staticmethod
    def _dummies(labels: list[Entry], levels: list[str]) -> Floats:
        places = {level: i for i, level in enumerate(levels)}
        cells = [
            (min(places.setdefault(f"{factor}:{label}", len(places)), MOST_LEVELS), column)
            for column, row in enumerate(labels)
            for factor, label in enumerate(row)
        ]
        levels[:] = list(places)[: MOST_LEVELS + 1]  # the last one stands for all beyond the limit
        dummies = np.zeros((len(levels), len(labels)))
        dummies[tuple(np.array(cells, int).reshape(-1, 2).T)] = 1
        return dummies

    def fit(self, running: Running, variances: Variances | None) -> Fit:
        n = running.n
        everyone = Moments.pooled(running.strata)
        total = everyone.comoment

        def is_spent(left: Floats, variable: int) -> Bools:
            repeats_others = left <= _EXPLAINED * total[variable, variable]
            return repeats_others | is_constant(left, n, running.magnitude[variable])

        # Each nuisance variable is regressed out of the rest. One that adds nothing costs no degree of freedom.
        groups = [_Group(moments, everyone) for moments in running.strata] if variances == "unequal" else []
        rest = total
        df = n - 2
        for variable in range(len(total) - 1, 1, -1):
            spent = is_spent(rest[variable, variable], variable)
            squares = np.where(spent, np.inf, rest[variable, variable])
            slopes = rest[variable, :variable] / squares
            for group in groups:
                group.regress_out(variable, slopes, squares)
            rest = rest[:variable, :variable] - rest[:variable, variable, None] * slopes
            df = df - ~spent

        slope = rest[0, 1] / rest[1, 1]
        residual = rest[0, 0] - slope * rest[0, 1]
        gap = first_gap(
            (self._has_too_many_levels(running), Gap.TOO_MANY_LEVELS),
            ((running.counts.min(axis=0) < 1) & bool(self.hypothesis.groups), Gap.GROUP_TOO_SMALL),
            (df < 1, Gap.TOO_FEW),
            (is_spent(rest[1, 1], 1), Gap.COLLINEAR),
            (is_constant(total[0, 0], n, running.magnitude[0]), Gap.NO_VARIANCE),
            (is_spent(residual, 0), Gap.PERFECT),
        )
        if groups:
            return self._welch(groups, slope, rest[1, 1], gap)
        se = np.sqrt(residual / df / rest[1, 1]) * self.small_sample_factor(n)
        predictor_variance = 1 if self.hypothesis.groups else total[1, 1] / (n - 1)
        return Fit(slope, se, df, rest[1, 1] / predictor_variance, gap)

    def _welch(self, groups: list["_Group"], slope: Floats, predictor_squares: Floats, gap: Ints) -> Fit:
        """The least-squares estimate is Σ w y, so its variance is Σ σ² w², with a residual σ² for each group.

        With no covariate this is exactly Welch's test.
        """
        squared_weights = np.stack([group.products[1, 1] / predictor_squares**2 for group in groups], axis=-2)
        for group in groups:
            group.regress_out(1, slope[None], predictor_squares)
        df = np.stack([group.df for group in groups], axis=-2)
        variances = np.stack([np.maximum(group.products[0, 0], 0) for group in groups], axis=-2) / df
        counts = np.stack([group.n for group in groups])
        se, combined_df = welch(variances * squared_weights * self.small_sample_factor(counts) ** 2, df)
        too_small = (gap == Gap.NONE) & (df.min(axis=-2) < _LEAST_GROUP_DF)
        size = variances.mean(axis=-2) / se**2
        return Fit(slope, se, combined_df, size, np.where(too_small, Gap.GROUP_TOO_SMALL, gap))

    def _has_too_many_levels(self, running: Running) -> Bools:
        fixed = len(self.hypothesis.numbers) + bool(self.hypothesis.groups)
        return running.magnitude[fixed + MOST_LEVELS :].sum(axis=0) > 0


class _Group:
    """One group's part of the sums of products about the grand mean, as variables are regressed out."""

    def __init__(self, own: Moments, everyone: Moments) -> None:
        self.n = own.n
        self.products = own.about(everyone.mean)
        self.df = own.n - own.n / everyone.n
        """Its size, less the leverage of its observations."""

    def regress_out(self, variable: int, slopes: Floats, squares: Floats) -> None:
        """`slopes` are those of the earlier variables on this one, and `squares` its sum of squares, in everyone."""
        own_squares = self.products[variable, variable]
        crossed = self.products[:variable, variable]
        self.df = self.df - own_squares / squares
        self.products = (
            self.products[:variable, :variable]
            - crossed[:, None] * slopes
            - slopes[:, None] * (crossed - slopes * own_squares)
        )
