"""The stopping rule applied to one experiment's trajectories, at places in the order of arrival."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis.arrivals import Arrivals
from monitor.analysis.rule import VERDICTS, Codes, Rule
from monitor.analysis.state import Decision, Lapse
from monitor.analysis.trajectories import Trajectory
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Ints

_LOOKS_AT_ONCE = 4096  # so that no posterior is computed far past the stop


@dataclass(frozen=True)
class Judge:
    protocol: Protocol
    rule: Rule
    courses: list[tuple[Trajectory, Arrivals]]
    """For each hypothesis."""

    @property
    def lead(self) -> tuple[Trajectory, Arrivals]:
        return next(course for course in self.courses if course[0].hypothesis is self.protocol.lead)

    def looks(self, passed: int, end: int) -> tuple[Ints, Bools]:
        """The places of the looks beyond n = `passed`, up to the place `end`; and which is the last look of all."""
        rule, (trajectory, arrived) = self.rule, self.lead
        reached = rule.scheduled(np.maximum.accumulate(np.maximum(trajectory.n, passed)))
        points = np.flatnonzero(reached[1:] > reached[:-1]) + 1
        places = np.array(arrived.places, np.int64)[points - 1]
        if rule.every_batch or rule.is_last(trajectory.n[-1]):
            points, places = np.append(points, len(trajectory.n) - 1), np.append(places, end)
        last = rule.is_last(trajectory.n[points])
        held = last | rule.is_ready(trajectory.hypothesis, trajectory.n[points], trajectory.smallest_group[points])
        return places[held], last[held]

    def first_stop(self, places: Ints, last: Bools) -> int | None:
        deciding = [
            (trajectory, arrived.count_by(places))
            for trajectory, arrived in self.courses
            if trajectory.hypothesis.decides
        ]
        for start in range(0, len(places), _LOOKS_AT_ONCE):
            part = slice(start, start + _LOOKS_AT_ONCE)
            stops = self.rule.stops(
                [self._verdicts(trajectory, points[part]) for trajectory, points in deciding], last[part]
            )
            if stops.any():
                return start + int(stops.argmax())
        return None

    def decision(self, event: int, place: int, *, by_closing: bool) -> Decision:
        verdicts, points = {}, {}
        for trajectory, arrived in self.courses:
            name, at = trajectory.hypothesis.name, arrived.count_by([place])
            verdicts[name] = VERDICTS[self._verdicts(trajectory, at)[0]]
            points[name] = trajectory.point(at[0], trajectory.intervals(at, self.protocol.credible_level)[:, 0])
        sizes = {name: point.n for name, point in points.items()}
        return Decision(event, place, sizes[self.protocol.lead.name], verdicts, sizes, by_closing, points=points)

    def review(self, recorded: Decision, *, amended: bool) -> Decision:
        """The recorded decision, with what its look gives on the redrawn data. Overrun plays no part."""
        now = self.decision(recorded.event, recorded.place, by_closing=recorded.by_closing)
        lapse = self._other_verdict(recorded, now)
        # An amendment may swap the groups, and with them the sign.
        if not (lapse or amended) and self._is_reversed(recorded, now):
            lapse = "reversed"
        last = recorded.by_closing | self.rule.is_last(np.array([now.stopped_at]))
        if not lapse and self.first_stop(np.array([recorded.place]), last) is None:
            lapse = "not last"
        return replace(recorded, redrawn=now.points, lapse=lapse)

    def _other_verdict(self, recorded: Decision, now: Decision) -> Lapse | None:
        for trajectory, arrived in self.courses:
            name, at = trajectory.hypothesis.name, arrived.count_by([recorded.place])
            if trajectory.hypothesis.decides and now.verdicts[name] != recorded.verdicts.get(name, now.verdicts[name]):
                ready = self.rule.is_ready(trajectory.hypothesis, trajectory.n[at], trajectory.smallest_group[at])[0]
                return "verdict" if ready else "too few"
        return None

    def _is_reversed(self, recorded: Decision, now: Decision) -> bool:
        """Whether a verdict for an effect now rests on an effect of the opposite sign."""
        if not (recorded.points and now.points):
            return False
        for_an_effect = [h.name for h in self.protocol.hypotheses if h.decides and now.verdicts[h.name] == "h1"]
        return any(recorded.points[name].sign * now.points[name].sign < 0 for name in for_an_effect)

    def _verdicts(self, trajectory: Trajectory, points: Ints) -> Codes:
        width = None
        if self.rule.stopping.width:
            lower, _, upper = trajectory.intervals(points, self.protocol.credible_level)
            width = upper - lower
        ready = self.rule.is_ready(trajectory.hypothesis, trajectory.n[points], trajectory.smallest_group[points])
        return self.rule.verdicts(self.rule.zones(trajectory.log_bf10[points]), ready, width)
