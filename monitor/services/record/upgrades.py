"""Taking over an experiment that an earlier version analysed.

A mended fault can change a result. So the migration appends an `upgrade` event to each experiment, and the
analysis starts again from the earlier version's record: it keeps the decisions, and redraws by today's rules.
"""

from dataclasses import dataclass, replace

from monitor import events
from monitor.analysis import thinning, unchanged
from monitor.analysis.results import is_same_evidence
from monitor.analysis.state import Decision, HypothesisState, Plot, State
from monitor.analysis.step import Input, advance
from monitor.designs.shared.trajectory import Point
from monitor.results import Json
from monitor.services.record import analysis_events
from monitor.services.record.integrity import AuditTrail
from monitor.services.record.versions import protocols_at

_SAME_ESTIMATE = 1e-3  # as a share of the credible interval's width, which is the stated accuracy


@dataclass(frozen=True)
class CarriedOver:
    state: State
    """After the earlier version's last analysis. A decision that today's rules do not give has yet to lapse."""
    moved: dict[str, events.Movement]
    """For each hypothesis whose results changed, how they did."""


def earlier_analyses(trail: AuditTrail) -> list[events.Analysis]:
    """Return the analyses from before the newest upgrade."""
    upgraded_at = max((upgrade.number for upgrade in trail.only(events.Upgrade)), default=0)
    return [analysis for analysis in trail.only(events.Analysis) if analysis.number < upgraded_at]


def carry_over(trail: AuditTrail) -> CarriedOver:
    """Work out where the analysis starts after the newest upgrade, and which results that upgrade moved."""
    analyses = earlier_analyses(trail)
    if not analyses:
        return CarriedOver(State(), {})

    # 1. Take the decision and the changes as the earlier version recorded them.
    recorded = analysis_events.all_on_trust(trail, analyses)
    decision = _completed(trail, recorded.decision) if recorded.decision else None

    # 2. Redraw the trajectories by today's rules.
    start = replace(recorded, decision=decision, hypothesis_states=_looks(trail))
    state = _redrawn(trail, analyses[-1].of, start)
    if state.decision and decision:
        state.decision.lapse = decision.lapse  # so that the next step finds any lapse, and records it as usual

    # 3. Compare the two.
    return CarriedOver(state, _moved(analyses[-1], recorded.decision, state))


def _redrawn(trail: AuditTrail, event: int, state: State) -> State:
    protocol, first_protocol = protocols_at(trail.protocols, event)
    return advance(state, Input(event, events.Upgrade.kind, protocol, trail.history, first_protocol)).state


def _looks(trail: AuditTrail) -> dict[str, HypothesisState]:
    """Empty states that know at which n the looks were held, for the plot."""
    looks = trail.only(events.Upgrade)[-1].looks
    return {
        name: HypothesisState(plot=Plot(index=sizes, n=sizes, marks=[thinning.LOOK] * len(sizes)))
        for name, sizes in looks.items()
    }


def _completed(trail: AuditTrail, recorded: Decision) -> Decision:
    """The decision with all that today's rules say of its look. A Bayes factor that has moved stays as recorded."""
    if recorded.points is None:
        return recorded
    reviewed = _redrawn(trail, recorded.event, State(decision=recorded)).decision
    assert reviewed
    assert reviewed.redrawn is not None
    points = {}
    for name, point in recorded.points.items():
        today = reviewed.redrawn.get(name, point)
        points[name] = today if is_same_evidence(point, today) else point
    without_change = None
    if recorded.without_change:
        first_protocol = protocols_at(trail.protocols, recorded.event)[1]
        without_change = unchanged.log_bf10_at(recorded.place, first_protocol, trail.history)
    return replace(recorded, points=points, without_change=without_change)


def _moved(last_analysis: events.Analysis, recorded: Decision | None, state: State) -> dict[str, events.Movement]:
    moved = {}
    for name, before in analysis_events.recorded_points(last_analysis).items():
        changed = _of_all_data(before, state.hypothesis_states[name].latest)
        if recorded and state.decision:
            changed |= _of_the_decision(name, recorded, state.decision)
        if changed:
            moved[name] = events.Movement(**changed)
    return moved


def _of_all_data(before: Point, after: Point) -> Json:
    changed: Json = {}
    if not is_same_evidence(before, after):
        changed["log_bf10"] = [before.log_bf10, after.log_bf10]
    if before.interval and after.interval:
        allowed = _SAME_ESTIMATE * (after.interval[-1] - after.interval[0])
        if any(abs(old - new) > allowed for old, new in zip(before.interval, after.interval, strict=True)):
            changed["interval"] = [before.interval, after.interval]
    return changed


def _of_the_decision(name: str, recorded: Decision, today: Decision) -> Json:
    before = (recorded.without_change or {}).get(name)
    after = (today.without_change or {}).get(name)
    if is_same_evidence(Point(log_bf10=before), Point(log_bf10=after)):
        return {}
    return {"log_bf10_without_change": [before, after]}
