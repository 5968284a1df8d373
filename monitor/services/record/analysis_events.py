"""How a step of the analysis is written as events, and read back from them. `verify` compares the same events."""

from dataclasses import asdict, replace

from monitor import __version__, events
from monitor.analysis.state import Decision, Deliberation, LastLook, State
from monitor.analysis.step import Step
from monitor.designs.shared.trajectory import Point
from monitor.results import Json
from monitor.services.record.integrity import AuditTrail

# From a step to its events


def analysis_of(event: events.Event, step: Step) -> events.Analysis:
    state = step.state
    change = None
    if state.changes and state.changes[-1].event == event.number:
        change = state.changes[-1]
    return events.Analysis(
        of=event.number,
        inputs=event.hash,
        n={name: own.latest.count for name, own in state.hypothesis_states.items()},
        looks=step.looks,
        passed=state.passed,
        decided=state.decision is not None,
        lapse=state.decision.lapse if state.decision else None,
        change=change,
        last_looks=_last_looks(step),
        recommendation=state.deliberation.recommendation,
        withdrawn=state.deliberation.withdrawn,
        version=__version__,
        results=_results(step),
    )


def _last_looks(step: Step) -> dict[str, LastLook] | None:
    decision = step.state.decision
    return {name: decision.last_looks[name] for name in step.last_looks} if decision and step.last_looks else None


def _results(step: Step) -> events.Results:
    all_data = {name: _numbers(own.latest) for name, own in step.state.hypothesis_states.items()}
    decision = step.state.decision
    if decision is None or not (step.decided or step.last_looks):
        return events.Results(all_data=all_data)
    points = decision.points or {}
    if not step.decided:
        return events.Results(
            all_data=all_data, at_decision={name: _all_numbers(points[name]) for name in step.last_looks}
        )
    at_decision = {name: _all_numbers(point) for name, point in points.items()}
    return events.Results(all_data=all_data, at_decision=at_decision, without_change=decision.without_change)


def _numbers(point: Point) -> events.Evidence:
    optional: Json = {"log_bf10_unequal_variances": point.log_bf10_unequal_variances, "outliers": point.outliers}
    given = {name: value for name, value in optional.items() if value is not None}
    return events.Evidence(log_bf10=point.log_bf10, interval=point.interval, **given)


def _all_numbers(point: Point) -> events.Evidence:
    numbers = asdict(point)
    del numbers["curves"]
    if point.outliers is None:
        del numbers["outliers"]
    for name in ("cautions", "chances"):
        if not numbers[name]:
            del numbers[name]
    return events.Evidence(**numbers)


def consequence_of(event: events.Event, step: Step) -> events.Consequence | None:
    """Return the event that follows the analysis at once, if one does."""
    decision = step.state.decision
    if decision is None:
        return None
    common = {"of": event.number, "stopped_at": decision.stopped_at} | _if_any(in_events=decision.in_events)
    if step.decided:
        return events.Decision(
            **common,
            place=decision.place,
            verdicts=decision.verdicts,
            n=decision.n,
            by_closing=decision.by_closing,
            after_change=decision.after_change,
            rule_amended=decision.rule_amended,
            **_if_any(by_deadline=decision.by_deadline, awaiting=list(decision.follow_ups_due)),
            **_if_any(by_committee=decision.by_committee, recommended=decision.recommended),
        )
    if step.lapsed and decision.lapse:
        return events.Lapse(**common, lapse=decision.lapse)
    if step.restored:
        return events.Restoration(**common)
    if _may_change_the_past(event):
        return events.Review(**common, holds=not decision.lapse)
    return None


def _if_any(**facts: object) -> Json:
    """Few experiments have these facts, and the others' records do without them."""
    return {name: value for name, value in facts.items() if value}


def _may_change_the_past(event: events.Event) -> bool:
    """Judge by the event and not by the values, since the blind can count the events that follow it."""
    if isinstance(event, events.Batch):
        return event.revised > 0
    return not isinstance(event, events.Closing | events.Look)


# From the events back to a state


def recorded_decision(event: events.Decision, analysis: events.Analysis) -> Decision:
    """Put a decision together from its event and the analysis just before it, whose numbers may have been erased."""
    decision = Decision(
        event=event.of,
        place=event.place,
        stopped_at=event.stopped_at,
        verdicts=event.verdicts,
        n=event.n,
        by_closing=event.by_closing,
        after_change=event.after_change,
        rule_amended=event.rule_amended,
        by_deadline=event.by_deadline,
        by_committee=event.by_committee,
        recommended=event.recommended,
        in_events=event.in_events,
        follow_ups_due=dict.fromkeys(event.awaiting, 0),  # the next step counts them again
    )
    if analysis.results:
        decision.points = _points(analysis.results.at_decision, event.n)
        decision.without_change = analysis.results.without_change
    return decision


def with_last_looks(decision: Decision, analysis: events.Analysis) -> Decision:
    """Add those that an analysis held."""
    looks = analysis.last_looks or {}
    if not looks:
        return decision
    sizes = {name: look.n for name, look in looks.items()}
    points = _points(analysis.results.at_decision, sizes) if analysis.results else {}
    return replace(
        decision,
        verdicts=decision.verdicts | {name: look.verdict for name, look in looks.items()},
        n=decision.n | sizes,
        points=(decision.points or {}) | points,
        follow_ups_due={name: due for name, due in decision.follow_ups_due.items() if name not in looks},
        last_looks=decision.last_looks | looks,
    )


def recorded_points(analysis: events.Analysis) -> dict[str, Point]:
    """Return the evidence from all the data, by hypothesis. There is none if it has been erased."""
    if analysis.results is None:
        return {}
    return _points(analysis.results.all_data, analysis.n)


def _points(evidence: dict[str, events.Evidence], sizes: dict[str, int]) -> dict[str, Point]:
    return {
        name: Point(n=sizes[name] - sum(own.outliers or ()), **own.model_dump(exclude={"n"}))
        for name, own in evidence.items()
    }


def all_on_trust(trail: AuditTrail, analyses: list[events.Analysis]) -> State:
    state = State()
    for analysis in analyses:
        state = taken_on_trust(state, analysis, trail.consequence_of(analysis))
    return state


def taken_on_trust(state: State, analysis: events.Analysis, consequence: events.Consequence | None) -> State:
    """Return the state after an analysis that cannot be recomputed, as far as its record gives it."""
    decision = state.decision
    if isinstance(consequence, events.Decision):
        decision = recorded_decision(consequence, analysis)
    if not analysis.decided:
        decision = None
    if decision:
        decision = replace(with_last_looks(decision, analysis), lapse=analysis.lapse)
    changes = list(state.changes)
    if analysis.change:
        changes.append(analysis.change)
    deliberation = Deliberation(analysis.recommendation, withdrawn=analysis.withdrawn)
    return State({}, decision, changes, analysis.passed, deliberation=deliberation)
