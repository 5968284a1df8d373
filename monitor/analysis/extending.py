"""A hypothesis's state after an event: its plot, its latest point and its counts."""

from dataclasses import replace

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.courses import Course
from monitor.analysis.judging import Judge
from monitor.analysis.state import Decision, HypothesisState, Plot, with_counts
from monitor.designs.shared.trajectory import Point
from monitor.stats.arrays import Ints


def extended(
    judge: Judge, course: Course, old_looks: list[int], looks: Ints, decision: Decision | None
) -> HypothesisState:
    """`old_looks` go by their n, and `looks`, which this event held, by their places."""
    return _with_marks(judge, course, _marks(course, old_looks, looks, decision), decision)


def followed_up(
    judge: Judge, course: Course, old: HypothesisState, looks: Ints, decision: Decision | None
) -> HypothesisState:
    """Earlier looks keep the evidence that they had, so the plot may have several points at one n."""
    new = _with_marks(judge, course, _marks(course, [], looks, decision if len(looks) else None), decision)
    plot = thinning.extend_by_looks(old.plot, 0, new.plot)
    staying = len(plot.index) - len(new.plot.index)
    chances = {key: old.chances.get(key, [])[:staying] + own for key, own in new.chances.items()}
    return replace(new, plot=plot, chances=chances)


def _marks(course: Course, old_looks: list[int], looks: Ints, decision: Decision | None) -> Ints:
    """Mark the points of a trajectory that are looks, or the stop."""
    n = course.counts
    marks = thinning.LOOK * np.isin(n, old_looks)
    marks[course.arrived.count_by(looks)] = thinning.LOOK
    if decision:
        marks[n == decision.n.get(course.hypothesis.name)] |= thinning.STOP
    return marks


def _with_marks(judge: Judge, course: Course, marks: Ints, decision: Decision | None) -> HypothesisState:
    before = course.before
    name = course.hypothesis.name
    last = np.array([len(course.counts) - 1])
    plot = course.plot(marks, judge.protocol)
    chances = _chances(judge, course, plot)
    latest = Point()
    if plot.index:
        trajectory, positions = course.evidence_at(last)
        latest = trajectory.point(positions[0], [plot.lower[-1], plot.median[-1], plot.upper[-1]])
        latest = replace(latest, chances={key: own[-1] for key, own in chances.items() if own[-1] is not None})
    overrun = 0
    if decision and name not in decision.follow_ups_due:
        # Counted by place, since an exclusion before the stop does not make overrun any less.
        at_the_stop = course.point_at(decision.place_for(name))
        overrun = before.overrun + int(course.counts[-1] - course.counts[at_the_stop])
    group_sizes = course.group_sizes(last)[:, 0].tolist()
    return HypothesisState(
        course.kept, course.withheld(latest), plot, _flow(course), overrun, group_sizes, course.details, chances
    )


def _chances(judge: Judge, course: Course, plot: Plot) -> dict[str, list[float | None]]:
    """Give the probabilities that the rule watches at the points of a plot, working out only those of new points."""
    before = course.before
    if not judge.protocol.rules[course.hypothesis.name].chances or not plot.index:
        return {}
    start = before.plot.index[-1] if before.plot.index else 0
    new = [index for index in plot.index if index > start]
    if not new:
        return before.chances
    found = {}
    for key, values in judge.chances(course, np.array(new) - start).items():
        known = [*before.chances.get(key, ()), *thinning.with_gaps(values)]
        by_index = dict(zip([*before.plot.index, *new], known, strict=True))
        found[key] = [by_index[index] for index in plot.index]
    return found


def _flow(course: Course) -> dict[str, dict[str, int]]:
    """Add the arrivals to the counts by status and group."""
    groups = course.hypothesis.groups
    gained = [
        (status, groups.names[group] if groups and group is not None else "", count)
        for (status, group), count in course.arrived.flow.items()
    ]
    return with_counts(course.before.flow, gained)
