"""One hypothesis's course through an event: what arrived for it, and its evidence at the points that are asked for.

Point 0 is where the hypothesis stood before the event, and point i follows the i-th new observation.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.arrivals import NEEDS_FILES, Arrivals
from monitor.analysis.state import HypothesisState, Plot, with_counts
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import Gap, Kept, Point, Trajectory
from monitor.errors import Refusal
from monitor.intake.observe.amendments import ALL_ROWS
from monitor.notation import phrases
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Floats, Ints


class FaultyDesign(Refusal):
    """A design has broken a promise of `Hypothesis.follow` or of its `Refitter`, so its numbers cannot be trusted."""


class Course(ABC):
    counts: Ints
    """The n at each point as the stopping rule counts it, which is before any outliers are left out."""
    kept: Kept
    """What the next event needs in order to go on."""
    looks_at_once: int
    """How many looks are worth working out together, given that any of them may be the stop."""

    def __init__(self, hypothesis: Hypothesis, before: HypothesisState, arrived: Arrivals) -> None:
        self.hypothesis = hypothesis
        self.before = before
        self.arrived = arrived
        self.details = with_counts(before.details, ((*key, count) for key, count in arrived.details.items()))
        self.awaited = sorted(self.details.get(NEEDS_FILES, ()))
        """What files must be sent again for. Until they are, the hypothesis has no Bayes factor."""

    @staticmethod
    def of(hypothesis: Hypothesis, before: HypothesisState, arrived: Arrivals) -> "Course":
        kind = _RefittedCourse if hypothesis.refitter else _RunningCourse
        return kind(hypothesis, before, arrived)

    @abstractmethod
    def evidence_at(self, points: Ints) -> tuple[Trajectory, Ints]:
        """Return a trajectory that holds these points, and where it has each. There must be at least one."""

    @abstractmethod
    def plot(self, marks: Ints, protocol: Protocol) -> Plot:
        """Return the plot as it is after the event. `marks` has those of each point."""

    def withheld(self, point: Point) -> Point:
        """Give a point without its evidence while files are awaited, since that would be of only some of the data."""
        if not self.awaited:
            return point
        columns = [repr(name) for name in self.awaited if name != ALL_ROWS]
        why = f"with {phrases.listed(columns)}" if columns else "since rows that may now count were not stored"
        return Point(point.n, reason=f"the earlier files must be sent again, {why}", outliers=point.outliers)

    def point_at(self, place: int) -> int:
        """Return the point at a place in the order of arrival."""
        return int(self.arrived.count_by([place])[0])

    def group_sizes(self, points: Ints) -> Ints:
        """Count the observations so far, outliers included, as [group, point]."""
        earlier = self.before.group_sizes or [0] * self.hypothesis.group_count
        groups = np.array(self.arrived.groups, int)
        sizes = [size + np.searchsorted(np.flatnonzero(groups == i), points) for i, size in enumerate(earlier)]
        return np.array(sizes)

    def sizes(self, points: Ints) -> Floats:
        """Give the n that the rule goes by, as [group, point]. A row may be a fit, with an n of its own."""
        return (self.group_sizes(points) if self.hypothesis.groups else self.counts[None, points]).astype(float)

    def _require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise FaultyDesign(f"The design of the test {self.hypothesis.test!r} has a fault: {fault}")

    def _require_no_holes(self, trajectory: Trajectory, method: str) -> None:
        is_whole = bool(np.isfinite(trajectory.log_bf10[trajectory.gap == Gap.NONE]).all())
        self._require(is_whole, f"`{method}` gave a point that has neither a Bayes factor nor a gap.")


class _RunningCourse(Course):
    """The design goes on from what it kept, and gives every point."""

    looks_at_once = 4096  # so that no posterior is computed far past the stop

    def __init__(self, hypothesis: Hypothesis, before: HypothesisState, arrived: Arrivals) -> None:
        super().__init__(hypothesis, before, arrived)
        trajectory = hypothesis.follow(before.kept, arrived.sample)
        self._require(
            len(trajectory.n) == len(trajectory.log_bf10) == len(arrived.rows) + 1,
            "`follow` must give one point before the new observations, and one after each.",
        )
        self._require(
            trajectory.n[0] == before.latest.n,
            "`follow` did not go on from the last batch. It must return all that it will need as `kept`.",
        )
        self._require_no_holes(trajectory, "follow")
        self.counts = trajectory.n
        self.kept = trajectory.kept
        self._trajectory = trajectory

    def evidence_at(self, points: Ints) -> tuple[Trajectory, Ints]:
        return self._trajectory, points

    def plot(self, marks: Ints, protocol: Protocol) -> Plot:
        rule = protocol.rules[self.hypothesis.name]
        return thinning.extend(self.before.plot, self._trajectory, marks, rule, protocol.credible_level)


class _RefittedCourse(Course):
    """The design is fitted only at the points asked for, once at each."""

    def __init__(self, hypothesis: Hypothesis, before: HypothesisState, arrived: Arrivals) -> None:
        super().__init__(hypothesis, before, arrived)
        assert hypothesis.refitter
        self._refitter = hypothesis.refitter.resumed(hypothesis, before.kept, arrived.sample)
        self.counts = np.arange(self._refitter.count - len(arrived.rows), self._refitter.count + 1)
        self.kept = self._refitter.kept
        self.looks_at_once = hypothesis.refitter.looks_at_once
        self._fits: dict[int, Any] = {}

    def evidence_at(self, points: Ints) -> tuple[Trajectory, Ints]:
        counts = self.counts[points].tolist()
        for count in counts:
            if count not in self._fits:
                self._fits[count] = self._refitter.fit(count)
        trajectory = self._refitter.evidence([self._fits[count] for count in counts])
        self._require(
            len(trajectory.n) == len(trajectory.log_bf10) == len(points), "`evidence` must give one point for each fit."
        )
        left_out = np.sum(trajectory.outliers, axis=1) if trajectory.outliers else 0
        self._require(
            np.array_equal(trajectory.n + left_out, counts),
            "`evidence` must count each observation, in `n` or among the `outliers`.",
        )
        self._require_no_holes(trajectory, "evidence")
        return trajectory, np.arange(len(points))

    def plot(self, marks: Ints, protocol: Protocol) -> Plot:
        """Show every look, the points that the design asks for, and the latest, which goes when a later one comes."""
        marks = marks | thinning.SHOWN * self._refitter.also_shown(self.counts)
        is_shown = marks > 0
        is_shown[-1] = True
        points = np.flatnonzero(is_shown[1:]) + 1
        added = Plot()
        if len(points):
            added = thinning.plot_at(*self.evidence_at(points), protocol.credible_level)
            added.index = self.counts[points].tolist()
            added.marks = marks[points].tolist()
        return thinning.extend_by_looks(self.before.plot, int(marks[0]), added)


def kept_sample(state: HypothesisState) -> Sample:
    """Return all the observations so far of a hypothesis that reads all the rows."""
    return Sample.of_kept(state.kept)


def log_bf10_of(hypothesis: Hypothesis, sample: Sample) -> float | None:
    """Return the log Bayes factor from these observations alone, if they give one."""
    if hypothesis.refitter:
        refitter = hypothesis.refitter(hypothesis, sample)
        trajectory = refitter.evidence([refitter.fit(len(sample))])
    else:
        trajectory = hypothesis.follow({}, sample)
    return None if trajectory.gap[-1] else float(trajectory.log_bf10[-1])
