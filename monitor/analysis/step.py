"""State + event → state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.analysis import thinning
from monitor.analysis.rule import VERDICTS, Codes, Rule
from monitor.analysis.sequences import Arrivals, History, appended, redrawn
from monitor.analysis.state import Change, Decision, Plot, Point, State, Totals, Track
from monitor.analysis.trace import Trace, follow
from monitor.intake.records import Revision
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools, Ints

NO_GROUP = ""


@dataclass(frozen=True)
class Input:
    """An event that bears on the results."""

    number: int
    kind: str
    protocol: Protocol
    revisions: Sequence[Revision] = ()
    history: Callable[[], History] = tuple
    """Up to and including these revisions. It is called only when the past must be redrawn."""
    first_protocol: Protocol | None = None
    """The one in force when data first arrived, if it has been amended since."""


@dataclass(frozen=True)
class Step:
    state: State
    looks: int = 0
    decided: bool = False
    lapsed: bool = False
    """The recorded decision has just stopped holding."""
    traces: list[Trace] = field(default_factory=list)


def advance(state: State, event: Input) -> Step:
    protocol, rule = event.protocol, Rule(event.protocol)
    lead = [hypothesis.name for hypothesis in protocol.hypotheses].index(protocol.lead.name)
    before = [state.tracks.get(hypothesis.name, Track()) for hypothesis in protocol.hypotheses]
    arrivals = None if event.kind in ("amendment", "erasure") else appended(protocol, event.revisions)
    if redraw := arrivals is None:
        arrivals = redrawn(protocol, event.history())
    assert arrivals is not None
    starts = [Track() for _ in before] if redraw else before
    traces = [
        follow(hypothesis, start.totals, arrived.groups, arrived.entries)
        for hypothesis, start, arrived in zip(protocol.hypotheses, starts, arrivals, strict=True)
    ]
    changes = state.changes + _changes(event, int(traces[lead].n[-1]))
    judge = _Judge(rule, protocol, traces)

    decision, looked = state.decision, [np.zeros(0, int) for _ in traces]
    if event.kind == "reopening":
        decision = None
    elif decision is None:
        places, last = _looks(rule, event, traces[lead], arrivals, lead, before[lead].latest.n, redraw)
        looked = [np.searchsorted(np.array(arrived.places, int), places, side="right") for arrived in arrivals]
        stop = judge.first_stop(looked, last)
        if stop is not None:
            looked = [points[: stop + 1] for points in looked]
            decision = judge.decision(event.number, [points[-1] for points in looked])
            if changes:
                decision = replace(
                    decision, after_change=True, without_change=_without_change(event, changes, places[stop])
                )
    elif redraw:
        decision = replace(decision, holds=judge.upholds(decision))
        if event.kind == "erasure":
            decision = replace(decision, points=None, without_change=None)

    tracks = {}
    for trace, old, start, arrived, points in zip(traces, before, starts, arrivals, looked, strict=True):
        marks = np.zeros(len(trace.n), int)
        if redraw and event.kind != "erasure":
            marks[
                np.isin(
                    trace.n, [n for n, mark in zip(old.plot.n, old.plot.marks, strict=True) if mark & thinning.LOOK]
                )
            ] = thinning.LOOK
        marks[points] = thinning.LOOK
        if decision:
            marks[trace.n == decision.n.get(trace.hypothesis.name)] |= thinning.STOP
        plot = thinning.extend(start.plot, trace, marks, rule, protocol.credible_level)
        tracks[trace.hypothesis.name] = Track(
            trace.totals, _latest(trace, plot), plot, _flow(trace.hypothesis, start, arrived)
        )

    was = state.decision
    lapsed = bool(was and was.holds and decision and not decision.holds)
    return Step(
        State(tracks, decision, changes), len(looked[lead]), was is None and decision is not None, lapsed, traces
    )


def _changes(event: Input, n: int) -> list[Change]:
    if event.kind == "closing":
        return []
    if event.kind != "batch":
        return [Change(event.number, event.kind, n)]
    corrects = any(record.get("corrected") == event.number for _, record, _ in event.revisions)
    return [Change(event.number, "correction", n)] if corrects else []


def _looks(
    rule: Rule, event: Input, trace: Trace, arrivals: list[Arrivals], lead: int, n_before: int, redraw: bool
) -> tuple[Ints, Bools]:
    """The places at which this event has a look, and which of them is the last look of all."""
    if event.kind == "closing":
        return np.array([-1]), np.array([True])
    if not (redraw or any(arrived.places for arrived in arrivals)):
        return np.zeros(0, int), np.zeros(0, bool)
    # Looks at sample sizes that had been reached before are in the past, even if it has been redrawn.
    passed = trace.n[-1] if event.kind == "erasure" else n_before
    reached = rule.scheduled(np.maximum.accumulate(np.maximum(trace.n, passed)))
    points = np.flatnonzero(reached[1:] > reached[:-1]) + 1
    places = np.array(arrivals[lead].places, int)[points - 1]
    if rule.every_batch or rule.is_last(trace.n[-1]):
        points, places = np.append(points, len(trace.n) - 1), np.append(places, -1)
    last = rule.is_last(trace.n[points])
    held = last | rule.is_ready(trace.hypothesis, trace.n[points], trace.smallest_group[points])
    return places[held], last[held]


@dataclass(frozen=True)
class _Judge:
    rule: Rule
    protocol: Protocol
    traces: list[Trace]

    def verdicts(self, trace: Trace, points: Ints) -> Codes:
        width = None
        if self.rule.stopping.width:
            lower, _, upper = trace.intervals(points, self.protocol.credible_level)
            width = upper - lower
        ready = self.rule.is_ready(trace.hypothesis, trace.n[points], trace.smallest_group[points])
        return self.rule.verdicts(self.rule.zones(trace.log_bf10[points]), ready, width)

    def first_stop(self, looked: list[Ints], last: Bools) -> int | None:
        for start in range(0, len(last), 4096):  # so that no posterior is computed far past the stop
            part = slice(start, start + 4096)
            pairs = zip(self.traces, looked, strict=True)
            deciding = [self.verdicts(trace, points[part]) for trace, points in pairs if trace.hypothesis.decides]
            if (stops := self.rule.stops(deciding, last[part])).any():
                return start + int(stops.argmax())
        return None

    def decision(self, event: int, points: list[int]) -> Decision:
        verdicts, found = {}, {}
        for trace, at in zip(self.traces, points, strict=True):
            name, one = trace.hypothesis.name, np.array([at])
            verdicts[name] = VERDICTS[self.verdicts(trace, one)[0]]
            found[name] = trace.point(at, trace.intervals(one, self.protocol.credible_level)[:, 0])
        sizes = {name: point.n for name, point in found.items()}
        return Decision(event, sizes[self.protocol.lead.name], verdicts, sizes, points=found)

    def upholds(self, decision: Decision) -> bool:
        """Whether the redrawn data, up to the same sample sizes, give the same verdicts."""
        for trace in self.traces:
            if not trace.hypothesis.decides:
                continue
            if (name := trace.hypothesis.name) not in decision.verdicts:
                return False
            at = np.flatnonzero(trace.n <= decision.n[name])[-1:]
            if VERDICTS[self.verdicts(trace, at)[0]] != decision.verdicts[name]:
                return False
        return True


def _without_change(event: Input, changes: list[Change], place: int) -> dict[str, float | None] | None:
    if all(change.kind in ("erasure", "reopening") for change in changes):
        return None
    protocol, found = event.first_protocol or event.protocol, {}
    for hypothesis, arrived in zip(
        protocol.hypotheses, redrawn(protocol, event.history(), without_corrections=True), strict=True
    ):
        count = int(np.searchsorted(arrived.places, place, side="right"))
        value = follow(hypothesis, Totals(), arrived.groups[:count], arrived.entries[:count]).log_bf10[-1]
        found[hypothesis.name] = None if np.isnan(value) else float(value)
    return found


def _latest(trace: Trace, plot: Plot) -> Point:
    return trace.point(-1, [plot.lower[-1], plot.median[-1], plot.upper[-1]]) if plot.index else Point()


def _flow(hypothesis: Hypothesis, start: Track, arrived: Arrivals) -> dict[str, dict[str, int]]:
    flow = {status: dict(counts) for status, counts in start.flow.items()}
    for (status, group), gained in arrived.flow.items():
        name = hypothesis.groups.names[group] if hypothesis.groups and group is not None else NO_GROUP
        counts = flow.setdefault(status, {})
        counts[name] = counts.get(name, 0) + gained
    return {status: {g: n for g, n in counts.items() if n} for status, counts in flow.items() if any(counts.values())}
