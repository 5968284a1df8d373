"""How a step of the analysis is written into the audit trail. `verify` compares the same records."""

from dataclasses import asdict, replace

from monitor.analysis.results import Json
from monitor.analysis.state import Change, Decision, Point, State
from monitor.analysis.step import Step
from monitor.services.record.integrity import AuditTrail
from monitor.store.chain import Kind, StoredEvent

RESULTS = "results"
CONSEQUENCES = (Kind.DECISION, Kind.LAPSE, Kind.RESTORATION)


def analysis_facts(entry: StoredEvent, step: Step) -> Json:
    state = step.state
    return {
        "of": entry.number,
        "inputs": entry.hash,  # covers every protocol and every value up to that event
        "n": {name: hypothesis_state.latest.n for name, hypothesis_state in state.hypothesis_states.items()},
        "looks": step.looks,
        "passed": state.passed,
        "decided": state.decision is not None,
        "lapse": state.decision and state.decision.lapse,
        "change": next((vars(change) for change in state.changes[-1:] if change.event == entry.number), None),
    }


def analysis_results(step: Step) -> Json:
    """The numbers, which an erasure destroys."""
    results: Json = {
        "all_data": {
            name: _numbers(hypothesis_state.latest) for name, hypothesis_state in step.state.hypothesis_states.items()
        }
    }
    if step.decided and (decision := step.state.decision):
        results["at_decision"] = {name: asdict(point) for name, point in (decision.points or {}).items()}
        results["without_change"] = decision.without_change
    return results


def consequences(entry: StoredEvent, step: Step) -> list[tuple[Kind, Json]]:
    """The events that follow the analysis at once, each of which is alerted."""
    decision = step.state.decision
    if decision and step.decided:
        facts = {
            key: getattr(decision, key)
            for key in ("place", "stopped_at", "verdicts", "n", "by_closing", "after_change", "rule_amended")
        }
        return [(Kind.DECISION, {"of": entry.number, **facts})]
    if decision and step.lapsed:
        return [(Kind.LAPSE, {"of": entry.number, "stopped_at": decision.stopped_at, "lapse": decision.lapse})]
    if decision and step.restored:
        return [(Kind.RESTORATION, {"of": entry.number, "stopped_at": decision.stopped_at})]
    return []


def recorded_decision(entry: StoredEvent, analysis: StoredEvent) -> Decision:
    """From a `decision` event and the analysis just before it. Its numbers may have been erased."""
    facts = dict(entry.facts)
    decision = Decision(event=facts.pop("of"), **facts)
    if results := analysis.detail(RESULTS):
        decision.points = {name: _recorded_point(decision.n[name], one) for name, one in results["at_decision"].items()}
        decision.without_change = results["without_change"]
    return decision


def _recorded_point(n: int, numbers: Json) -> Point:
    point: Json = {"n": n, "reason": None} | numbers
    return Point(**point)


def recorded_points(analysis: StoredEvent) -> dict[str, Point]:
    """The evidence from all the data, by hypothesis; none if it has been erased."""
    all_data = (analysis.detail(RESULTS) or {}).get("all_data", {})
    return {name: _recorded_point(analysis.facts["n"][name], numbers) for name, numbers in all_data.items()}


def all_on_trust(trail: AuditTrail, analyses: list[StoredEvent]) -> State:
    state = State()
    for analysis in analyses:
        state = taken_on_trust(state, analysis, trail.following(analysis, CONSEQUENCES))
    return state


def taken_on_trust(state: State, analysis: StoredEvent, following: list[StoredEvent]) -> State:
    """The state after an analysis that cannot be recomputed, as far as its record gives it."""
    facts, decision = analysis.facts, state.decision
    for entry in following:
        if entry.kind == Kind.DECISION:
            decision = recorded_decision(entry, analysis)
    decision = replace(decision, lapse=facts["lapse"]) if decision and facts["decided"] else None
    changes = [Change(**facts["change"])] if facts["change"] else []
    return State({}, decision, state.changes + changes, facts["passed"])


def _numbers(point: Point) -> Json:
    numbers: Json = {"log_bf10": point.log_bf10, "interval": point.interval}
    if point.log_bf10_unequal_variances is not None:
        numbers["log_bf10_unequal_variances"] = point.log_bf10_unequal_variances
    return numbers
