"""One hypothesis's course through an event: what arrived for it, and its evidence after each arrival."""

from dataclasses import dataclass

import numpy as np

from monitor.analysis.arrivals import Arrivals
from monitor.analysis.state import HypothesisState
from monitor.designs.shared.trajectory import Gap, Trajectory
from monitor.errors import Refusal
from monitor.protocol import Hypothesis
from monitor.stats.arrays import Ints


class FaultyDesign(Refusal):
    """A design has broken a promise of `Hypothesis.follow`, so its numbers cannot be trusted."""


@dataclass(frozen=True)
class Course:
    hypothesis: Hypothesis
    before: HypothesisState
    arrived: Arrivals
    trajectory: Trajectory

    @classmethod
    def of(cls, hypothesis: Hypothesis, before: HypothesisState, arrived: Arrivals) -> "Course":
        course = cls(hypothesis, before, arrived, hypothesis.follow(before.kept, arrived.sample))
        fault = course._fault()
        if fault:
            raise FaultyDesign(f"The design of the test {hypothesis.test!r} has a fault: `follow` {fault}")
        return course

    def point_at(self, place: int) -> int:
        """Return the point of the trajectory at a place in the order of arrival."""
        return int(self.arrived.count_by([place])[0])

    def group_sizes(self, points: Ints) -> Ints:
        """Count the observations so far, as [group, point]."""
        earlier = self.before.group_sizes or [0] * self.hypothesis.group_count
        groups = np.array(self.arrived.groups, int)
        sizes = [size + np.searchsorted(np.flatnonzero(groups == i), points) for i, size in enumerate(earlier)]
        return np.array(sizes)

    def _fault(self) -> str | None:
        trajectory = self.trajectory
        points = len(self.arrived.rows) + 1
        if not len(trajectory.n) == len(trajectory.log_bf10) == points:
            return "must give one point before the new observations, and one after each."
        if trajectory.n[0] != self.before.latest.n:
            return "did not go on from the last batch. It must return all that it will need as `kept`."
        if not np.isfinite(trajectory.log_bf10[trajectory.gap == Gap.NONE]).all():
            return "gave a point that has neither a Bayes factor nor a gap."
        return None
