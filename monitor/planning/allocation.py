"""Which group each simulated participant joins.

In a plan the groups fill in turn. In a forecast they keep the shares that they have had so far. Every study of a
simulation has the same order of groups.
"""

import math
from typing import Self

import numpy as np

from monitor.designs.shared.generator import DataGenerator
from monitor.stats.arrays import Floats, Ints


class Allocation:
    """The groups of one hypothesis."""

    def __init__(self, sizes: Floats) -> None:
        self.group_count = len(sizes)
        self.sizes = sizes
        """Only their ratios matter."""
        self.is_even = bool(np.ptp(self.sizes) == 0)

    @classmethod
    def of(cls, generator: DataGenerator) -> Self:
        data = generator.data
        return cls(np.ones(generator.hypothesis.group_count) if data is None else data.counts[:, 0])

    def order(self, count: int) -> Ints:
        """Return the group of each of so many participants. Sizes of 1 and 3 give 1, 0, 1, 1, and so on."""
        if self.is_even:
            return np.arange(count) % self.group_count
        # Each group's members come at even intervals, which are the shorter the larger it is.
        with np.errstate(divide="ignore"):  # a group that nobody has joined stays empty
            times = (np.arange(self.rounds(count) + 1) + 0.5) / self.sizes[:, None]
        return np.argsort(times, axis=None, kind="stable")[:count] // times.shape[1]

    def members(self, count: int) -> list[slice | Ints]:
        """Return where each group's members come among so many participants. A slice saves copying their data."""
        groups = range(self.group_count)
        if self.is_even:
            return [slice(group, None, self.group_count) for group in groups]
        order = self.order(count)
        return [np.flatnonzero(order == group) for group in groups]

    def arrived(self, counts: Ints) -> Ints:
        """Return the groups' sizes after each of these rising counts of participants, as [group, count]."""
        order = self.order(int(counts[-1]))
        return np.array([np.flatnonzero(order == group).searchsorted(counts) for group in range(self.group_count)])

    def rounds(self, count: int) -> int:
        """Return how many of so many participants the largest group takes."""
        return math.ceil(count * self.sizes.max() / self.sizes.sum())


def taken(drawn: Floats, places: Ints, own: Allocation, groups: Ints, source: Allocation) -> Floats:
    """Pick a hypothesis's observations from the [variable, study, participant] that were drawn for its source.

    Those come in rounds of one for each group, and a small group leaves the later rounds unused. `places` says
    where the hypothesis's participants come among everyone, and `groups` where its groups come among the source's.
    """
    order = groups[own.order(places.shape[1])]
    # An observation is taken from the round that its group has reached by its place.
    rounds = (places * source.sizes[order] / source.sizes.sum()).astype(np.int64)
    if not (own.is_even and source.is_even):
        # Two of one group may then fall in one round, and the second moves on to the next.
        for members in own.members(len(order)):
            earlier = np.arange(len(order[members]))
            rounds[:, members] = np.maximum.accumulate(rounds[:, members] - earlier, axis=1) + earlier
    last_round = drawn.shape[-1] // len(groups) - 1
    chosen = np.minimum(rounds, last_round) * len(groups) + order
    return np.take_along_axis(drawn, chosen[None], axis=-1)
