"""State + event → state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.judging import Judge
from monitor.analysis.rule import Rule
from monitor.analysis.sequences import Arrivals, History, appended, place_of, redrawn
from monitor.analysis.state import Change, Decision, Point, State, Totals, Track
from monitor.analysis.trace import Trace, follow
from monitor.intake.records import Revision
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Ints

_NO_PLACES = np.zeros(0, np.int64)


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


def advance(state: State, event: Input) -> Step:
    protocol = event.protocol
    added = None if event.kind in ("amendment", "erasure") else appended(protocol, event.number, event.revisions())
    arrivals, redraw = added or redrawn(protocol, event.history()), added is None
    before = [state.tracks.get(hypothesis.name, Track()) for hypothesis in protocol.hypotheses]
    starts = [Track() for _ in before] if redraw else before
    courses = [
        (follow(hypothesis, start.totals, arrived.groups, arrived.entries), arrived)
        for hypothesis, start, arrived in zip(protocol.hypotheses, starts, arrivals, strict=True)
    ]
    judge = Judge(protocol, Rule(protocol), courses)
    n = int(judge.lead[0].n[-1])
    changes = state.changes + _changes(event, n, redraw)

    decision, places = state.decision, _NO_PLACES
    if event.kind == "reopening":
        decision = None
    elif decision is None and (redraw or event.kind == "closing" or any(arrived.places for arrived in arrivals)):
        decision, places = _decide(judge, event, state.passed, changes)
    elif decision and redraw:
        decision = replace(decision, lapse=judge.lapse(decision))
        if event.erased_from and event.erased_from <= decision.event:
            decision = replace(decision, points=None, without_change=None)

    tracks = {}
    for (trace, arrived), old, start in zip(courses, before, starts, strict=True):
        earlier_looks = thinning.looks_of(old.plot) if redraw and event.kind != "erasure" else []
        marks = thinning.LOOK * np.isin(trace.n, earlier_looks)
        marks[arrived.count_by(places)] = thinning.LOOK
        tracks[trace.hypothesis.name] = _track(judge, start, trace, arrived, marks, decision)
    # A look once held is not held again when an exclusion lowers n. These three start the count afresh.
    passed = n if event.kind in ("withdrawal", "amendment", "reopening") else max(n, state.passed)
    was = state.decision
    lapsed = bool(was and decision and decision.lapse and not was.lapse)
    return Step(State(tracks, decision, changes, passed), len(places), bool(decision and not was), lapsed)


def _changes(event: Input, n: int, redraw: bool) -> list[Change]:
    if event.kind not in ("batch", "closing"):
        return [Change(event.number, event.kind, n)]
    corrects = redraw and any(record.get("corrected") == event.number for _, record, _ in event.revisions())
    return [Change(event.number, "correction", n)] if corrects else []


def _decide(judge: Judge, event: Input, passed: int, changes: list[Change]) -> tuple[Decision | None, Ints]:
    """The decision, if there is one, and the places of the looks that were held."""
    end, closing = place_of(event.number), event.kind == "closing"
    places, last = (np.array([end]), np.array([True])) if closing else judge.looks(passed, end)
    if (stop := judge.first_stop(places, last)) is None:
        return None, places
    decision = judge.decision(event.number, int(places[stop]), by_closing=closing)
    if any(change.kind not in ("erasure", "reopening") for change in changes):
        decision = replace(decision, without_change=_without_change(event, decision.place))
    amended = (event.first_protocol or event.protocol).stopping != event.protocol.stopping
    return replace(decision, after_change=bool(changes), rule_amended=amended), places[: stop + 1]


def _without_change(event: Input, place: int) -> dict[str, float | None]:
    protocol, found = event.first_protocol or event.protocol, {}
    arrivals = redrawn(protocol, event.history(), without_corrections=True)
    for hypothesis, arrived in zip(protocol.hypotheses, arrivals, strict=True):
        count = arrived.count_by([place])[0]
        value = follow(hypothesis, Totals(), arrived.groups[:count], arrived.entries[:count]).log_bf10[-1]
        found[hypothesis.name] = None if np.isnan(value) else float(value)
    return found


def _track(
    judge: Judge, start: Track, trace: Trace, arrived: Arrivals, marks: Ints, decision: Decision | None
) -> Track:
    if decision:
        marks[trace.n == decision.n.get(trace.hypothesis.name)] |= thinning.STOP
    plot = thinning.extend(start.plot, trace, marks, judge.rule, judge.protocol.credible_level)
    latest = trace.point(-1, [plot.lower[-1], plot.median[-1], plot.upper[-1]]) if plot.index else Point()
    overrun = 0
    if decision:
        # Counted by place, since an exclusion before the stop does not make overrun any less.
        overrun = start.overrun + int(trace.n[-1] - trace.n[arrived.count_by([decision.place])[0]])
    return Track(trace.totals, latest, plot, _flow(trace.hypothesis, start, arrived), overrun)


def _flow(hypothesis: Hypothesis, start: Track, arrived: Arrivals) -> dict[str, dict[str, int]]:
    flow = {status: dict(counts) for status, counts in start.flow.items()}
    for (status, group), gained in arrived.flow.items():
        name = hypothesis.groups.names[group] if hypothesis.groups and group is not None else ""
        counts = flow.setdefault(status, {})
        counts[name] = counts.get(name, 0) + gained
    return {status: {g: n for g, n in counts.items() if n} for status, counts in flow.items() if any(counts.values())}
