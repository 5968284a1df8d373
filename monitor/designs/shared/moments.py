"""Running means and co-moments after each observation: Welford's update, without a loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Moments:
    """The last axis runs over points. The planner puts an axis of studies before it."""

    n: Floats
    mean: Floats
    """[variable, ..., point]"""
    comoment: Floats
    """[variable, variable, ..., point]: sums of products of deviations from the mean."""

    @classmethod
    def empty(cls, variables: int) -> "Moments":
        return cls(np.zeros(1), np.zeros((variables, 1)), np.zeros((variables, variables, 1)))

    @classmethod
    def of(cls, x: Floats) -> "Moments":
        """Those of all of x[variable, observation], as a single point."""
        n = x.shape[1]
        mean = x.sum(axis=1, keepdims=True) / max(n, 1)
        deviations = x - mean
        return cls(np.array([float(n)]), mean, (deviations @ deviations.T)[..., None])

    def at(self, points: Ints) -> "Moments":
        return Moments(self.n[points], self.mean[..., points], self.comoment[..., points])

    def extended(self, x: Floats) -> "Moments":
        """This single point, then one more for each column of x[variable, ..., observation]."""
        n = self.n + np.arange(x.shape[-1] + 1)
        mean = self.mean + _running_sum(x - self.mean) / np.maximum(n, 1)
        products = (x - mean[..., :-1])[:, None] * (x - mean[..., 1:])[None]
        return Moments(n, mean, self.comoment + _running_sum(products))

    @classmethod
    def pooled(cls, groups: Sequence["Moments"]) -> "Moments":
        """Those of all the groups' observations together."""
        if len(groups) == 1:
            return groups[0]
        n = np.sum([group.n for group in groups], axis=0)
        mean = np.sum([group.n * group.mean for group in groups], axis=0) / np.maximum(n, 1)
        return cls(n, mean, np.sum([group.about(mean) for group in groups], axis=0))

    def about(self, centre: Floats) -> Floats:
        """The sums of products of deviations from `centre`, in place of the mean."""
        offset = self.mean - centre
        return self.comoment + (self.n * offset)[:, None] * offset[None]

    def widened(self, variables: int) -> "Moments":
        """With further variables that have been 0 so far, as the dummy of a new level has."""
        if not (extra := variables - len(self.mean)):
            return self
        more = (0, extra)
        return Moments(self.n, np.pad(self.mean, (more, (0, 0))), np.pad(self.comoment, (more, more, (0, 0))))


def is_constant(sum_of_squares: Floats, n: Floats, magnitude: Floats) -> Bools:
    """0.3 - 0.1 and 0.5 - 0.3 differ in the last bit. That is no variance, and must not give t = 1e16."""
    return sum_of_squares <= rounding_noise(n, magnitude)


def rounding_noise(n: Floats, magnitude: Floats) -> Floats:
    """The sum of squares that rounding alone could give n numbers of this size."""
    return n * np.maximum(1e-15 * magnitude, 1e-90) ** 2


def _running_sum(x: Floats) -> Floats:
    total = np.zeros((*x.shape[:-1], x.shape[-1] + 1))
    np.cumsum(x, axis=-1, out=total[..., 1:])
    return total
