"""All that an ANOVA keeps of its data: each group's count, means and co-moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.anova.layout import Layout
from monitor.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class CellMoments:
    """A case is one look at one study. The variables are a participant's scores, and then their covariates."""

    counts: Floats
    """[case, group]"""
    means: Floats
    """[case, group, variable]"""
    comoments: Floats
    """[case, group, variable, variable]: sums of products of deviations from the group's means."""

    @classmethod
    def empty(cls, layout: Layout) -> "CellMoments":
        shape = (1, layout.group_count)
        variables = layout.variable_count
        return cls(np.zeros(shape), np.zeros((*shape, variables)), np.zeros((*shape, variables, variables)))

    @classmethod
    def joined(cls, parts: Sequence["CellMoments"]) -> "CellMoments":
        return cls(
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.comoments for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, cases: slice | Ints | Bools) -> "CellMoments":
        return CellMoments(self.counts[cases], self.means[cases], self.comoments[cases])

    @property
    def n(self) -> Floats:
        return self.counts.sum(axis=1)

    def with_more(self, groups: Ints, values: Floats) -> "CellMoments":
        """Add values[case, participant, variable], by the pairwise update of Chan, Golub & LeVeque (1979)."""
        counts = self.counts.copy()
        means = self.means.copy()
        comoments = self.comoments.copy()
        for group in np.unique(groups):
            new = values[:, groups == group]
            new_mean = new.mean(axis=1)
            deviations = new - new_mean[:, None]
            gap = new_mean - means[:, group]
            share = new.shape[1] / (counts[:, group] + new.shape[1])
            between = (counts[:, group] * share)[:, None, None] * gap[:, :, None] * gap[:, None, :]
            comoments[:, group] += deviations.swapaxes(1, 2) @ deviations + between
            means[:, group] += share[:, None] * gap
            counts[:, group] += new.shape[1]
        return CellMoments(counts, means, comoments)
