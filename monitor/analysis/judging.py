"""The stopping rule applied to one experiment's trajectories, at places in the order of arrival."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis.courses import Course
from monitor.analysis.state import Decision, Lapse
from monitor.designs.shared.trajectory import Trajectory
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.posterior import Posterior
from monitor.stopping.registry import VERDICTS, Codes, verdict_of
from monitor.stopping.rule import Statistic


@dataclass(frozen=True)
class ObservedEvidence:
    """What a criterion may ask of some points of a trajectory. Each of them has a Bayes factor."""

    trajectory: Trajectory
    points: Ints
    credible_level: float

    @property
    def log_bf10(self) -> Floats:
        return self.trajectory.log_bf10[self.points]

    @property
    def posterior(self) -> Posterior:
        posterior = self.trajectory.posterior(self.points, self.credible_level)
        assert posterior, "a protocol is refused if it watches a posterior that its test lacks"
        return posterior


@dataclass(frozen=True)
class Judge:
    """Finds an experiment's looks, the first of them that stops it, and the decision there."""

    protocol: Protocol
    courses: list[Course]

    @property
    def lead(self) -> Course:
        return next(course for course in self.courses if course.hypothesis is self.protocol.lead)

    @property
    def deciding(self) -> list[Course]:
        return [course for course in self.courses if course.hypothesis.decides]

    @property
    def awaits_files(self) -> bool:
        """Whether the rule cannot be applied until the files have been sent again."""
        return any(course.awaited for course in (self.lead, *self.deciding))

    def looks(self, passed: int, end: int) -> tuple[Ints, Bools]:
        """Return the places of the looks beyond n = `passed` and up to the place `end`, and which is the last."""
        looks = self.protocol.rule.looks
        n = self.lead.counts

        # 1. A scheduled look is at the point where n first reaches it.
        highest_n = np.maximum.accumulate(np.maximum(n, passed))
        points = np.flatnonzero(np.diff(looks.count_by(highest_n)) > 0) + 1
        places = np.array(self.lead.arrived.places, np.int64)[points - 1]

        # 2. The end of the event is a look if each batch has one, or if the last look is due and was never held.
        if looks.after_each_batch or looks.is_last(n[-1]):
            points = np.append(points, len(n) - 1)
            places = np.append(places, end)

        # 3. Only the last look is held with too few observations.
        is_last = looks.is_last(n[points])
        is_held = is_last | self._has_enough(self.lead, points)
        return places[is_held], is_last[is_held]

    def first_stop(self, places: Ints, is_last: Bools) -> int | None:
        """Return the index of the first of these looks that ends the experiment, if any does."""
        numbers = self._look_numbers(places)
        deciding = [(course, course.arrived.count_by(places)) for course in self.deciding]
        at_once = min(course.looks_at_once for course in (self.lead, *self.deciding))
        for start in range(0, len(places), at_once):
            part = slice(start, start + at_once)
            verdicts = [self._verdicts(course, points[part], numbers[part]) for course, points in deciding]
            stops = self.protocol.rule.stops(verdicts, is_last[part])
            if stops.any():
                return start + int(stops.argmax())
        return None

    def decision(self, event: int, place: int, *, by_closing: bool) -> Decision:
        """Return what the look at this place finds for every hypothesis, whether or not it decides."""
        number = self._look_numbers(np.array([place]))
        verdicts = {}
        points = {}
        for course in self.courses:
            name = course.hypothesis.name
            at = course.arrived.count_by([place])
            verdicts[name] = verdict_of(self._verdicts(course, at, number)[0]).name
            trajectory, positions = course.evidence_at(at)
            interval = trajectory.intervals(positions, self.protocol.credible_level)[:, 0]
            points[name] = course.withheld(trajectory.point(positions[0], interval))
        sizes = {name: point.count for name, point in points.items()}
        return Decision(event, place, sizes[self.protocol.lead.name], verdicts, sizes, by_closing, points=points)

    def review(self, recorded: Decision, *, amended: bool) -> Decision:
        """Return the recorded decision, with what its look gives on the redrawn data. Overrun plays no part."""
        now = self.decision(recorded.event, recorded.place, by_closing=recorded.by_closing)
        assert now.points
        # What a look gives is not known while files are awaited, so the decision then stands as it did.
        known = [course.hypothesis.name for course in self.courses if not course.awaited]
        lapse = recorded.lapse if self.awaits_files else self._lapse(recorded, now, amended=amended)
        return replace(recorded, redrawn={name: now.points[name] for name in known}, lapse=lapse)

    def _lapse(self, recorded: Decision, now: Decision, *, amended: bool) -> Lapse | None:
        """Say why the recorded decision no longer holds, if it does not."""
        for course in self.deciding:
            name = course.hypothesis.name
            if name in recorded.verdicts and recorded.verdicts[name] != now.verdicts[name]:
                has_enough = self._has_enough(course, course.arrived.count_by([recorded.place]))[0]
                return "verdict" if has_enough else "too few"

        # An amendment may swap the groups, and with them the sign.
        if not amended and self._is_reversed(recorded, now):
            return "reversed"

        is_last = recorded.by_closing | self.protocol.rule.looks.is_last(np.array([now.stopped_at]))
        if self.first_stop(np.array([recorded.place]), is_last) is None:
            return "not last"
        return None

    def _is_reversed(self, recorded: Decision, now: Decision) -> bool:
        """Say whether a verdict for an effect now rests on an effect of the opposite sign."""
        if not (recorded.points and now.points):
            return False
        for course in self.deciding:
            name = course.hypothesis.name
            is_for_an_effect = VERDICTS[now.verdicts[name]].favours == "alternative"
            if is_for_an_effect and recorded.points[name].sign * now.points[name].sign < 0:
                return True
        return False

    def _look_numbers(self, places: Ints) -> Ints:
        return self.protocol.rule.looks.index_at(self.lead.counts[self.lead.arrived.count_by(places)])

    def _has_enough(self, course: Course, points: Ints) -> Bools:
        n = course.counts[points]
        smallest_group = course.group_sizes(points).min(axis=0).astype(float)
        return self.protocol.rule.has_enough(course.hypothesis.group_count, n, smallest_group)

    def _verdicts(self, course: Course, points: Ints, look_numbers: Ints) -> Codes:
        trajectory, positions = course.evidence_at(points)
        defined = ~np.isnan(trajectory.log_bf10[positions]) & (not course.awaited)
        evidence = ObservedEvidence(trajectory, positions[defined], self.protocol.credible_level)

        def measure(statistic: Statistic) -> Floats:
            values = np.full(len(points), np.nan)
            if defined.any():
                values[defined] = statistic.of(evidence)
            return values

        return self.protocol.rule.verdicts(measure, self._has_enough(course, points), look_numbers)
