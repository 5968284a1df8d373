"""The stopping rule applied to one experiment's trajectories, at places in the order of arrival."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.analysis.counting import Count
from monitor.analysis.courses import Course
from monitor.analysis.state import Decision, Lapse, LastLook
from monitor.designs.shared.trajectory import Point, Trajectory
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.posterior import Posterior
from monitor.stats.prediction import Sizes
from monitor.stopping.criterion import LAST_LOOK, Evidence
from monitor.stopping.registry import VERDICTS, Codes, verdict_of
from monitor.stopping.rule import Statistic


@dataclass(frozen=True)
class ObservedEvidence:
    """What a criterion may ask of some points of a trajectory. Each of them has a Bayes factor."""

    trajectory: Trajectory
    points: Ints
    credible_level: float
    find_sizes: Callable[[], Sizes]

    @property
    def log_bf10(self) -> Floats:
        return self.trajectory.log_bf10[self.points]

    @property
    def posterior(self) -> Posterior:
        posterior = self.trajectory.posterior(self.points, self.credible_level)
        assert posterior, "a protocol is refused if it watches a posterior that its test lacks"
        return posterior

    @property
    def sizes(self) -> Sizes:
        return self.find_sizes()


class Held(NamedTuple):
    """Some looks that an experiment holds."""

    places: Ints
    counts: Ints
    """What the rule has counted by each."""
    is_last: Bools
    numbers: Ints
    """Where each stands in the protocol's list of looks, which may each have limits of their own."""

    def part(self, which: slice | Bools) -> "Held":
        return Held(self.places[which], self.counts[which], self.is_last[which], self.numbers[which])


NO_LOOKS = Held(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Judge:
    """Finds an experiment's looks, the first of them that stops it, and the decision there."""

    protocol: Protocol
    courses: list[Course]
    count: Count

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

    # The looks

    def looks(self, passed: int, end: int) -> Held:
        """Return the looks that the count reaches beyond `passed`, up to the place `end`."""
        looks = self.protocol.looks

        # 1. A scheduled look is where the count first reaches it.
        highest = np.maximum.accumulate(np.maximum(self.count.values, passed))
        reached = np.flatnonzero(np.diff(looks.count_by(highest)) > 0)
        places = np.array(self.count.arrived.places, np.int64)[reached]

        # 2. The end of the event is a look if each batch has one, or if the last look is due and was never held.
        end_is_a_look = looks.after_each_batch or looks.is_last(self.count.values[-1])
        if self.protocol.stopping.count == "events":  # they did not happen in the order of the rows
            end_is_a_look = end_is_a_look or looks.count_by(self.count.values[-1]) > looks.count_by(np.array(passed))
            places = places[:0]
        return self.looks_at(np.append(places, end) if end_is_a_look else places)

    def looks_at(self, places: Ints) -> Held:
        """Hold looks at these places. Only the last look of all is held with too few observations."""
        counts = self.count.at(places)
        is_last = self.protocol.looks.is_last(counts)
        held = Held(places, counts, is_last, self.protocol.looks.index_at(counts, is_last))
        if self.protocol.stopping.count:
            return held.part(counts >= self.protocol.looks.first_n)
        return held.part(held.is_last | self._has_enough(self.lead, held))

    def last_look_at(self, place: int) -> Held:
        places = np.array([place])
        return Held(places, self.count.at(places), np.array([True]), np.array([LAST_LOOK]))

    def first_stop(self, held: Held) -> int | None:
        """Return the index of the first of these looks that ends the experiment, if any does."""
        at_once = min(course.looks_at_once for course in (self.lead, *self.deciding))
        for start in range(0, len(held.places), at_once):
            part = held.part(slice(start, start + at_once))
            verdicts = {course.hypothesis.name: self._verdicts(course, part) for course in self.deciding}
            stops = self.protocol.stops(verdicts, part.is_last)
            if stops.any():
                return start + int(stops.argmax())
        return None

    # The decision

    def decision(self, event: int, look: Held, *, by_closing: bool) -> Decision:
        """Return what a single look finds for every hypothesis, whether or not it decides."""
        decision = Decision(event, int(look.places[0]), int(look.counts[0]), {}, {}, by_closing, points={})
        decision.in_events = self.protocol.stopping.count == "events"
        for course in self.courses:
            decision = self._with_finding(decision, course, look)
        return decision

    def with_last_look(self, decision: Decision, course: Course, place: int) -> Decision:
        """Add to a decision the look that a hypothesis gets once its follow-ups are in."""
        name = course.hypothesis.name
        found = self._with_finding(decision, course, self.last_look_at(place))
        due = {other: count for other, count in decision.follow_ups_due.items() if other != name}
        last_look = LastLook(place, found.n[name], found.verdicts[name])
        return replace(found, follow_ups_due=due, last_looks=decision.last_looks | {name: last_look})

    def _with_finding(self, decision: Decision, course: Course, look: Held) -> Decision:
        name = course.hypothesis.name
        point = self.point(course, look)
        verdict = verdict_of(self._verdicts(course, look)[0]).name
        return replace(
            decision,
            verdicts=decision.verdicts | {name: verdict},
            n=decision.n | {name: point.count},
            points=(decision.points or {}) | {name: point},
        )

    def point(self, course: Course, look: Held) -> Point:
        at = course.arrived.count_by(look.places)
        trajectory, positions = course.evidence_at(at)
        interval = trajectory.intervals(positions, self.protocol.credible_level)[:, 0]
        point = trajectory.point(positions[0], interval)
        chances = {key: float(own[0]) for key, own in self.chances(course, at).items() if not np.isnan(own[0])}
        return course.withheld(replace(point, chances=chances))

    def review(self, recorded: Decision, changes: set[str]) -> Decision:
        """Return the recorded decision, with what its look gives after these kinds of change. Overrun plays no part."""
        now = replace(recorded, verdicts={}, n={}, points={})
        for course in self.courses:
            if course.hypothesis.name not in recorded.follow_ups_due:
                now = self._with_finding(now, course, self._look_of(recorded, course))
        # What a look gives is not known while files are awaited, so the decision then stands as it did.
        awaited = [course.hypothesis.name for course in self.courses if course.awaited]
        redrawn = {name: point for name, point in (now.points or {}).items() if name not in awaited}
        rests_on_no_verdict = recorded.by_committee and not recorded.recommended
        stands = self.awaits_files or rests_on_no_verdict
        lapse = recorded.lapse if stands else self._lapse(recorded, now, changes)
        return replace(recorded, redrawn=redrawn, lapse=lapse)

    def _look_of(self, recorded: Decision, course: Course | None = None) -> Held:
        """Return the decision's look as it is on the redrawn data, or else a hypothesis's own last look."""
        if course and course.hypothesis.name in recorded.last_looks:
            return self.last_look_at(recorded.last_looks[course.hypothesis.name].place)
        look = self.last_look_at(recorded.place)
        if recorded.by_closing or recorded.by_deadline:
            return look
        looks = self.protocol.looks
        then = np.array([recorded.stopped_at])  # an exclusion does not turn it into an earlier look
        return look._replace(is_last=looks.is_last(look.counts), numbers=looks.index_at(then, looks.is_last(then)))

    def _lapse(self, recorded: Decision, now: Decision, changes: set[str]) -> Lapse | None:
        """Say why the recorded decision no longer holds, if it does not."""
        for course in self.deciding:
            name = course.hypothesis.name
            if name in recorded.verdicts and recorded.verdicts[name] != now.verdicts[name]:
                return "verdict" if self._has_enough(course, self._look_of(recorded, course))[0] else "too few"

        # An amendment may swap the groups, and with them the sign.
        if "amendment" not in changes and self._is_reversed(recorded, now):
            return "reversed"
        if recorded.follow_ups_due or recorded.last_looks:
            # The count ended enrolment, and not the evidence. Whoever is lost to follow-up was still enrolled.
            is_recounted = recorded.lapse == "not last" or changes & {"amendment", "withdrawal"}
            return "not last" if is_recounted and not self._look_of(recorded).is_last[0] else None
        return "not last" if self.first_stop(self._look_of(recorded)) is None else None

    def _is_reversed(self, recorded: Decision, now: Decision) -> bool:
        """Say whether a verdict for an effect now rests on an effect of the opposite sign."""
        deciding = [course.hypothesis.name for course in self.deciding]
        for name, then in (recorded.points or {}).items():
            is_for_an_effect = name in deciding and VERDICTS[now.verdicts[name]].claims_an_effect
            if is_for_an_effect and now.points and then.sign * now.points[name].sign < 0:
                return True
        return False

    # One hypothesis

    def chances(self, course: Course, points: Ints) -> dict[str, Floats]:
        """Give the probabilities that the rule watches, at these points. They are NaN where there is a gap."""
        rule = self.protocol.rules[course.hypothesis.name]
        return {criterion.key: self._measured(criterion.chance, course, points) for criterion in rule.chances}

    def _has_enough(self, course: Course, held: Held) -> Bools:
        return self.protocol.looks.have_enough(held.counts, course.sizes(course.arrived.count_by(held.places)))

    def _verdicts(self, course: Course, held: Held) -> Codes:
        def measure(statistic: Statistic) -> Floats:
            return self._measured(statistic.of, course, course.arrived.count_by(held.places))

        rule = self.protocol.rules[course.hypothesis.name]
        return rule.verdicts(measure, self._has_enough(course, held), held.numbers)

    def _measured(self, statistic: Callable[[Evidence], Floats], course: Course, points: Ints) -> Floats:
        trajectory, positions = course.evidence_at(points)
        defined = ~np.isnan(trajectory.log_bf10[positions]) & (not course.awaited)
        values = np.full(len(points), np.nan)
        if defined.any():
            level = self.protocol.credible_level
            evidence = ObservedEvidence(
                trajectory, positions[defined], level, lambda: self._sizes(course, points[defined])
            )
            values[defined] = statistic(evidence)
        return values

    def _sizes(self, course: Course, points: Ints) -> Sizes:
        """A hypothesis that takes only some of what the rule counts goes on getting the share that it has had."""
        now = course.sizes(points)
        assert self.protocol.looks.last_n
        total = np.full(len(points), float(self.protocol.looks.last_n))
        if not self.protocol.ends_with_all_counted(course.hypothesis):
            places = np.array([0, *course.arrived.places], np.int64)[points]
            total *= now.sum(axis=0) / np.maximum(self.count.at(places), 1)
        return Sizes.filled_to(total, now)
