"""The one pure step: an experiment's state and an event give its next state."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis import follow_up, thinning, unchanged
from monitor.analysis.arrivals import Arrivals, appended, redrawn
from monitor.analysis.courses import Course
from monitor.analysis.history import History, place_of
from monitor.analysis.judging import Judge
from monitor.analysis.state import Change, Decision, HypothesisState, Plot, State, amended_since, with_counts
from monitor.designs.shared.trajectory import Point
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools, Ints

_NO_PLACES = np.zeros(0, np.int64)
_ALWAYS_REDRAW = ("amendment", "erasure", "upgrade")
# A look once held is not held again when an exclusion lowers n. These three start the count afresh.
_RESTART_LOOKS = ("withdrawal", "amendment", "reopening")


@dataclass(frozen=True)
class Input:
    """An event that bears on the results, as the step sees it. `services/record/versions.py` makes it."""

    number: int
    kind: str
    protocol: Protocol
    history: History
    first_protocol: Protocol | None = None
    """The one in force when data first arrived."""
    erased_from: int | None = None
    """For an erasure, the event that first brought the participant."""
    revises: bool = False
    """Whether it gives a new record to any id that was known already."""


@dataclass(frozen=True)
class Step:
    state: State
    looks: int
    decided: bool
    lapsed: bool
    """The recorded decision has just stopped holding."""
    restored: bool
    """A decision that had lapsed holds again."""


def advance(state: State, event: Input) -> Step:
    """Bring the trajectories up to this event, hold the looks that it reaches, and review any decision."""
    # 1. Find what arrived. An event that changes the past redraws every trajectory from its start.
    arrivals, redraw = _arrivals(state, event)
    start = State() if redraw else state

    # 2. Work out the evidence after each arrival.
    judge = Judge(event.protocol, _courses(event.protocol, start, arrivals))
    n = int(judge.lead.counts[-1])

    # 3. Note the event if it is a change to the data or the protocol.
    n_reached = max(n, state.passed) if judge.awaits_files else n  # those whose files are awaited have come too
    changes = state.changes + _changes(event, n_reached, redraw)

    # 4. Apply the stopping rule.
    decision, looks = _apply_rule(judge, state, event, changes, redraw)

    # 5. Extend each hypothesis's plot and counts. A redrawn plot keeps its old looks, unless they were erased.
    keeps_old_looks = redraw and event.kind != "erasure"
    is_followed_up = redraw and _only_follows_up(state, event)
    hypothesis_states = {}
    for course in judge.courses:
        old_plot = _state_of(course.hypothesis, state).plot
        if is_followed_up and course.hypothesis.follow_up:
            hypothesis_states[course.hypothesis.name] = _followed_up(course, old_plot, looks, decision, event.protocol)
            continue
        old_looks = thinning.looks_of(old_plot, course.hypothesis) if keeps_old_looks else []
        marks = _marks(course, old_looks, looks, decision)
        hypothesis_states[course.hypothesis.name] = _extended(course, marks, decision, event.protocol)

    # 6. Note how far the looks have come, and say what became of the decision.
    passed = _passed(judge, state, event, n)
    return _step(state.decision, State(hypothesis_states, decision, changes, passed, judge.awaits_files), len(looks))


def _passed(judge: Judge, state: State, event: Input, n: int) -> int:
    """While files are awaited the looks stay where they were. When those come, the amendment takes its effect."""
    if judge.awaits_files:
        return state.passed
    files_came = state.awaiting_files and event.kind == "batch"
    if files_came or event.kind in _RESTART_LOOKS:
        return n
    return max(n, state.passed)


def _arrivals(state: State, event: Input) -> tuple[list[Arrivals], bool]:
    """Return each hypothesis's arrivals, and whether they are all that it ever had, and not only the new ones."""
    if event.kind not in _ALWAYS_REDRAW:
        added = appended(event.protocol, event.history, event.number, revises=event.revises)
        if added is not None:
            return added, False
    return redrawn(event.protocol, event.history, event.number), True


def _only_follows_up(state: State, event: Input) -> bool:
    is_possible = event.kind == "batch" and follow_up.is_kept(event.protocol) and not state.awaiting_files
    return is_possible and follow_up.is_all_that_changed(event.protocol, event.history, event.number)


def _state_of(hypothesis: Hypothesis, state: State) -> HypothesisState:
    return state.hypothesis_states.get(hypothesis.name, HypothesisState())


def _courses(protocol: Protocol, start: State, arrivals: list[Arrivals]) -> list[Course]:
    pairs = zip(protocol.hypotheses, arrivals, strict=True)
    return [Course.of(hypothesis, _state_of(hypothesis, start), arrived) for hypothesis, arrived in pairs]


def _changes(event: Input, n: int, redraw: bool) -> list[Change]:
    if event.kind not in ("batch", "closing", "upgrade"):
        return [Change(event.number, event.kind, n)]
    own = event.history.revisions(event.protocol, event.number, event.number)
    if redraw and event.kind == "batch" and any(derived.is_correction for _, _, derived in own):
        return [Change(event.number, "correction", n)]
    return []


def _apply_rule(
    judge: Judge, state: State, event: Input, changes: list[Change], redraw: bool
) -> tuple[Decision | None, Ints]:
    """Return the decision as it stands after the event, and the places of the looks that the event held."""
    if event.kind == "reopening":
        return None, _NO_PLACES
    if state.decision and redraw:
        return _reviewed(judge, state.decision, event, changes), _NO_PLACES
    if state.decision:
        return state.decision, _NO_PLACES

    places, is_last = _looks_due(judge, event, state.passed, redraw)
    stop = judge.first_stop(places, is_last)
    if stop is None:
        return None, places
    return _decision(judge, event, int(places[stop]), changes), places[: stop + 1]


def _looks_due(judge: Judge, event: Input, passed: int, redraw: bool) -> tuple[Ints, Bools]:
    """Return the places of the looks that the event reaches, and whether each is the last of all."""
    end = place_of(event.number)
    if event.kind == "closing":
        return np.array([end]), np.array([True])
    has_news = redraw or any(course.arrived.places for course in judge.courses)
    if event.kind == "upgrade" or judge.awaits_files or not has_news:
        return _NO_PLACES, np.zeros(0, bool)
    return judge.looks(passed, end)


def _decision(judge: Judge, event: Input, place: int, changes: list[Change]) -> Decision:
    """Make the decision at a look, and note on it whatever was changed before."""
    decision = judge.decision(event.number, place, by_closing=event.kind == "closing")
    first_protocol = event.first_protocol or event.protocol
    if any(change.kind not in ("erasure", "reopening") for change in changes):
        decision.without_change = unchanged.log_bf10_at(place, first_protocol, event.history)
    decision.after_change = bool(changes)
    decision.rule_amended = first_protocol.meaning.get("stopping") != event.protocol.meaning.get("stopping")
    return decision


def _reviewed(judge: Judge, recorded: Decision, event: Input, changes: list[Change]) -> Decision:
    """The past is not re-decided: the decision stays, beside what its look now gives."""
    if event.erased_from and event.erased_from <= recorded.event:
        recorded = replace(recorded, points=None, without_change=None)
    if follow_up.is_kept(event.protocol):  # what has been added to it since is overrun
        arrivals = [course.arrived for course in judge.courses]
        as_then = follow_up.as_far_as(recorded.event, event.protocol, event.history, arrivals)
        judge = Judge(event.protocol, _courses(event.protocol, State(), as_then))
    return judge.review(recorded, amended=amended_since(recorded, changes))


def _marks(course: Course, old_looks: list[int], looks: Ints, decision: Decision | None) -> Ints:
    """Mark the points of a trajectory that are looks, or the stop. `old_looks` go by their n, `looks` by place."""
    n = course.counts
    marks = thinning.LOOK * np.isin(n, old_looks)
    marks[course.arrived.count_by(looks)] = thinning.LOOK
    if decision:
        marks[n == decision.n.get(course.hypothesis.name)] |= thinning.STOP
    return marks


def _extended(course: Course, marks: Ints, decision: Decision | None, protocol: Protocol) -> HypothesisState:
    before = course.before
    last = np.array([len(course.counts) - 1])
    plot = course.plot(marks, protocol)
    latest = Point()
    if plot.index:
        trajectory, positions = course.evidence_at(last)
        latest = trajectory.point(positions[0], [plot.lower[-1], plot.median[-1], plot.upper[-1]])
    overrun = 0
    if decision:
        # Counted by place, since an exclusion before the stop does not make overrun any less.
        at_the_stop = course.point_at(decision.place)
        overrun = before.overrun + int(course.counts[-1] - course.counts[at_the_stop])
    group_sizes = course.group_sizes(last)[:, 0].tolist()
    return HypothesisState(
        course.kept, course.withheld(latest), plot, _flow(course), overrun, group_sizes, course.details
    )


def _followed_up(
    course: Course, old_plot: Plot, looks: Ints, decision: Decision | None, protocol: Protocol
) -> HypothesisState:
    """Earlier looks keep the evidence that they had, so the plot may have several points at one n."""
    extended = _extended(course, _marks(course, [], looks, decision if len(looks) else None), decision, protocol)
    return replace(extended, plot=thinning.extend_by_looks(old_plot, 0, extended.plot))


def _flow(course: Course) -> dict[str, dict[str, int]]:
    """Add the arrivals to the counts by status and group."""
    groups = course.hypothesis.groups
    gained = [
        (status, groups.names[group] if groups and group is not None else "", count)
        for (status, group), count in course.arrived.flow.items()
    ]
    return with_counts(course.before.flow, gained)


def _step(was: Decision | None, state: State, looks: int) -> Step:
    now = state.decision
    if was is None or now is None:
        return Step(state, looks, decided=now is not None, lapsed=False, restored=False)
    held = not was.lapse
    holds = not now.lapse
    return Step(state, looks, decided=False, lapsed=held and not holds, restored=holds and not held)
