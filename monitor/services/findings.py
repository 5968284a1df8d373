"""How a step of the analysis is written into the audit trail. `verify` compares the same records."""

from dataclasses import replace
from typing import Any

from monitor.analysis.results import Json
from monitor.analysis.state import Change, Decision, Point, State
from monitor.analysis.step import Step
from monitor.store.chain import Entry, Kind

RESULTS = "results"


def analysis_facts(entry: Entry, step: Step) -> Json:
    state = step.state
    return {
        "of": entry.number,
        "inputs": entry.hash,  # covers every protocol and every value up to that event
        "n": {name: track.latest.n for name, track in state.tracks.items()},
        "looks": step.looks,
        "passed": state.passed,
        "decided": state.decision is not None,
        "lapse": state.decision and state.decision.lapse,
        "change": next((vars(change) for change in state.changes[-1:] if change.event == entry.number), None),
    }


def analysis_results(step: Step) -> Json:
    """The numbers, which an erasure destroys."""
    results: Json = {"all_data": {name: _numbers(track.latest) for name, track in step.state.tracks.items()}}
    if step.decided and (decision := step.state.decision):
        results["at_decision"] = {name: _numbers(point) for name, point in (decision.points or {}).items()}
        results["without_change"] = decision.without_change
    return results


def consequences(entry: Entry, step: Step) -> list[tuple[Kind, Json]]:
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
    return []


def taken_on_trust(state: State, analysis: Entry, following: list[Entry]) -> State:
    """The state after an analysis whose data are erased, as far as its lasting facts give it."""
    facts, decision = analysis.facts, state.decision
    for entry in following:
        if entry.kind == Kind.DECISION:
            recorded: dict[str, Any] = dict(entry.facts)
            decision = Decision(event=recorded.pop("of"), **recorded)
    decision = replace(decision, lapse=facts["lapse"]) if decision and facts["decided"] else None
    return State(
        {}, decision, state.changes + ([Change(**facts["change"])] if facts["change"] else []), facts["passed"]
    )


def _numbers(point: Point) -> Json:
    return {"log_bf10": point.log_bf10, "interval": point.interval}
