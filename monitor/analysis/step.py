"""The one pure step: an experiment's state and an event give its next state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis import thinning, unchanged
from monitor.analysis.arrivals import Arrivals, History, appended, place_of, redrawn
from monitor.analysis.judging import Judge
from monitor.analysis.rule import Rule
from monitor.analysis.state import Change, Decision, HypothesisState, Point, State, amended_since
from monitor.analysis.trajectories import Trajectory, follow
from monitor.intake.records import Revision
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Ints

_NO_PLACES = np.zeros(0, np.int64)
_ALWAYS_REDRAW = ("amendment", "erasure", "upgrade")
# A look once held is not held again when an exclusion lowers n. These three start the count afresh.
_RESTART_LOOKS = ("withdrawal", "amendment", "reopening")


@dataclass(frozen=True)
class Input:
    """An event that bears on the results."""

    number: int
    kind: str
    protocol: Protocol
    revisions: Callable[[], Iterable[Revision]] = tuple
    """Its own. They are read as they are needed, since there may be millions."""
    history: Callable[[], History] = tuple
    """Up to and including these revisions. It is called only when the past must be redrawn."""
    first_protocol: Protocol | None = None
    """The one in force when data first arrived."""
    erased_from: int | None = None
    """For an erasure, the event that first brought the participant."""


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
    protocol = event.protocol

    # 1. Find what arrived. An event that changes the past redraws every trajectory from its start.
    added = None if event.kind in _ALWAYS_REDRAW else appended(protocol, event.number, event.revisions())
    redraw = added is None
    arrivals = redrawn(protocol, event.history()) if added is None else added
    before = [state.hypothesis_states.get(hypothesis.name, HypothesisState()) for hypothesis in protocol.hypotheses]
    starts = [HypothesisState() for _ in before] if redraw else before

    # 2. Work out the evidence after each arrival.
    courses = [
        (follow(hypothesis, start.totals, arrived.groups, arrived.entries), arrived)
        for hypothesis, start, arrived in zip(protocol.hypotheses, starts, arrivals, strict=True)
    ]
    judge = Judge(protocol, Rule(protocol), courses)
    n = int(judge.lead[0].n[-1])
    changes = state.changes + _changes(event, n, redraw)

    # 3. Apply the stopping rule.
    decision, looks = _apply_rule(judge, state, event, changes, redraw)

    # 4. Extend each hypothesis's plot and counts.
    hypothesis_states = {}
    for (trajectory, arrived), old, start in zip(courses, before, starts, strict=True):
        earlier_looks = thinning.looks_of(old.plot) if redraw and event.kind != "erasure" else []
        marks = thinning.LOOK * np.isin(trajectory.n, earlier_looks)
        marks[arrived.count_by(looks)] = thinning.LOOK
        hypothesis_states[trajectory.hypothesis.name] = _hypothesis_state(
            judge, start, trajectory, arrived, marks, decision
        )

    passed = n if event.kind in _RESTART_LOOKS else max(n, state.passed)
    return _step(state.decision, State(hypothesis_states, decision, changes, passed), len(looks))


def _step(was: Decision | None, state: State, looks: int) -> Step:
    now = state.decision
    if was is None or now is None:
        return Step(state, looks, decided=now is not None, lapsed=False, restored=False)
    held, holds = not was.lapse, not now.lapse
    return Step(state, looks, decided=False, lapsed=held and not holds, restored=holds and not held)


def _changes(event: Input, n: int, redraw: bool) -> list[Change]:
    if event.kind not in ("batch", "closing", "upgrade"):
        return [Change(event.number, event.kind, n)]
    corrects = redraw and any(record.get("corrected") == event.number for _, record, _ in event.revisions())
    return [Change(event.number, "correction", n)] if corrects else []


def _apply_rule(
    judge: Judge, state: State, event: Input, changes: list[Change], redraw: bool
) -> tuple[Decision | None, Ints]:
    """The decision as it stands after the event, and the places of the looks that the event held."""
    if event.kind == "reopening":
        return None, _NO_PLACES
    if state.decision:
        return _reviewed(judge, state.decision, event, changes) if redraw else state.decision, _NO_PLACES
    has_news = redraw or any(arrived.places for _, arrived in judge.courses)
    if event.kind == "closing" or (has_news and event.kind != "upgrade"):
        return _decide(judge, event, state.passed, changes)
    return None, _NO_PLACES


def _decide(judge: Judge, event: Input, passed: int, changes: list[Change]) -> tuple[Decision | None, Ints]:
    end = place_of(event.number)
    closing = event.kind == "closing"
    places, last = (np.array([end]), np.array([True])) if closing else judge.looks(passed, end)
    stop = judge.first_stop(places, last)
    if stop is None:
        return None, places
    decision = judge.decision(event.number, int(places[stop]), by_closing=closing)
    first_protocol = event.first_protocol or event.protocol
    if any(change.kind not in ("erasure", "reopening") for change in changes):
        decision.without_change = unchanged.log_bf10_at(decision.place, first_protocol, event.history())
    decision.after_change = bool(changes)
    decision.rule_amended = first_protocol.meaning.get("stopping") != event.protocol.meaning.get("stopping")
    return decision, places[: stop + 1]


def _reviewed(judge: Judge, recorded: Decision, event: Input, changes: list[Change]) -> Decision:
    """The past is not re-decided: the decision stays, beside what its look now gives."""
    if event.erased_from and event.erased_from <= recorded.event:
        recorded = replace(recorded, points=None, without_change=None)
    return judge.review(recorded, amended=amended_since(recorded, changes))


def _hypothesis_state(
    judge: Judge,
    start: HypothesisState,
    trajectory: Trajectory,
    arrived: Arrivals,
    marks: Ints,
    decision: Decision | None,
) -> HypothesisState:
    if decision:
        marks[trajectory.n == decision.n.get(trajectory.hypothesis.name)] |= thinning.STOP
    plot = thinning.extend(start.plot, trajectory, marks, judge.rule, judge.protocol.credible_level)
    latest = Point()
    if plot.index:
        latest = trajectory.point(len(trajectory.n) - 1, [plot.lower[-1], plot.median[-1], plot.upper[-1]])
    overrun = 0
    if decision:
        # Counted by place, since an exclusion before the stop does not make overrun any less.
        overrun = start.overrun + int(trajectory.n[-1] - trajectory.n[arrived.count_by([decision.place])[0]])
    return HypothesisState(trajectory.totals, latest, plot, _flow(trajectory.hypothesis, start, arrived), overrun)


def _flow(hypothesis: Hypothesis, start: HypothesisState, arrived: Arrivals) -> dict[str, dict[str, int]]:
    flow = {status: dict(counts) for status, counts in start.flow.items()}
    for (status, group), gained in arrived.flow.items():
        name = hypothesis.groups.names[group] if hypothesis.groups and group is not None else ""
        counts = flow.setdefault(status, {})
        counts[name] = counts.get(name, 0) + gained
    return {status: {g: n for g, n in counts.items() if n} for status, counts in flow.items() if any(counts.values())}
