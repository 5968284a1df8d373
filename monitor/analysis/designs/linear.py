"""Least squares: a slope, or a difference between two groups, adjusted for covariates and factors."""

from collections.abc import Sequence

import numpy as np

from monitor.analysis.designs.base import Design, Entry, Gap, Running, berry, first_gap, raw_summary
from monitor.analysis.moments import is_constant
from monitor.protocol.hypotheses import Adjusted
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.summaries import Summary, TStatistic

MOST_LEVELS = 150
_EXPLAINED = 1e-11  # a variable with less than this share of its variance left repeats the others


class Linear(Design[Adjusted]):
    """The variables are the outcome, the predictor, the covariates, then a dummy for each level seen."""

    stratified = False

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

    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        hypothesis, n, total = self.hypothesis, running.n, running.strata[0].comoment

        def is_spent(left: Floats, i: int) -> Bools:
            return (left <= _EXPLAINED * total[i, i]) | is_constant(left, n, running.magnitude[i])

        # Gaussian elimination of each nuisance variable. One that adds nothing costs no degree of freedom.
        rest, df = total, n - 2
        for i in range(len(total) - 1, 1, -1):
            spent = is_spent(rest[i, i], i)
            rest = rest[:i, :i] - rest[:i, i, None] * (rest[i, :i] / np.where(spent, np.inf, rest[i, i]))
            df = df - ~spent
        slope = rest[0, 1] / rest[1, 1]
        residual = rest[0, 0] - slope * rest[0, 1]
        se = np.sqrt(residual / df / rest[1, 1])

        fixed = len(hypothesis.numbers) + bool(hypothesis.groups)
        gap = first_gap(
            (running.magnitude[fixed + MOST_LEVELS :].sum(axis=0) > 0, Gap.TOO_MANY_LEVELS),
            ((running.counts.min(axis=0) < 1) & bool(hypothesis.groups), Gap.GROUP_TOO_SMALL),
            (df < 1, Gap.TOO_FEW),
            (is_spent(rest[1, 1], 1), Gap.COLLINEAR),
            (is_constant(total[0, 0], n, running.magnitude[0]), Gap.NO_VARIANCE),
            (is_spent(residual, 0), Gap.PERFECT),
        )
        if hypothesis.raw:
            return raw_summary(hypothesis, slope, se * (berry(n) if hypothesis.likelihood == "berry" else 1), df), gap
        size = rest[1, 1] if hypothesis.groups else rest[1, 1] / (total[1, 1] / (n - 1))
        return TStatistic(slope / se, df, size, n), gap
