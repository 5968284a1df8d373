"""The one shape in which results leave the program: Python, command line, API and pages."""

import math
from typing import Any

import numpy as np

from monitor.analysis import advice, thinning
from monitor.analysis.designs.base import GAP_REASONS, Gap
from monitor.analysis.rule import H0, H1, INCONCLUSIVE, Rule
from monitor.analysis.state import Decision, HypothesisState, Point, State, amended_since
from monitor.intake.observations import ANALYSED, AWAITING
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.categories import category
from monitor.stats.evidence import LARGEST_LOG

Json = dict[str, Any]


class Answer(Json):
    """JSON whose keys are also attributes: `answer["stop"]` or `answer.stop`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        value = self[name]
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return list(map(Answer, value))
        return Answer(value) if isinstance(value, dict) else value


def describe(protocol: Protocol, state: State, *, trajectories: bool = True) -> Json:
    decision = state.decision
    return {
        "title": protocol.title,
        "simulated": protocol.simulated,
        "fingerprint": protocol.fingerprint,
        "stop": decision is not None,
        "stopped_at": decision and decision.stopped_at,
        "pending": False,
        "decision_holds": decision and not decision.lapse,
        "lapse": decision and decision.lapse,
        "decided_after_change": decision and decision.after_change,
        "decided_by_closing": decision and decision.by_closing,
        "rule_amended_before": decision and decision.rule_amended,
        "amended_since": decision and amended_since(decision, state.changes),
        "changes": [vars(change) for change in state.changes],
        "hypotheses": [_hypothesis(protocol, hypothesis, state, trajectories) for hypothesis in protocol.hypotheses],
    }


def evidence(log_bf10: float | None, prior_odds: float = 1) -> Json:
    if log_bf10 is None:
        return dict.fromkeys(("log_bf10", "bf10", "category", "probability_h1"))
    log_odds = max(log_bf10 + math.log(prior_odds), -LARGEST_LOG)
    return {
        "log_bf10": log_bf10,
        "bf10": math.exp(log_bf10) if abs(log_bf10) < LARGEST_LOG else None,
        "category": category(log_bf10),
        "probability_h1": 1 / (1 + math.exp(-log_odds)),
    }


def _point(hypothesis: Hypothesis, point: Point) -> Json:
    posterior = point.interval and dict(zip(("lower", "median", "upper"), point.interval, strict=True))
    found = evidence(point.log_bf10, hypothesis.prior_odds)
    return {
        "n": point.n,
        **found,
        "reason": point.reason,
        "posterior": posterior,
        "summary": point.summary,
        "fits_neither": point.fits_neither,
        "log_bf10_unequal_variances": point.log_bf10_unequal_variances,
    }


def _hypothesis(protocol: Protocol, hypothesis: Hypothesis, state: State, trajectories: bool) -> Json:
    name, decision = hypothesis.name, state.decision
    hypothesis_state = state.hypothesis_states.get(name, HypothesisState())
    verdict = decision.verdicts.get(name) if decision else None
    overrun = max(hypothesis_state.overrun, 0)
    reverses = bool(overrun and decision and verdict == "h1" and _is_reversed(decision, name, hypothesis_state.latest))
    return {
        "name": name,
        "test": hypothesis.test,
        "decides": hypothesis.decides,
        "verdict": verdict,
        **_point(hypothesis, hypothesis_state.latest),
        "at_decision": _at_decision(hypothesis, decision) if decision and verdict else None,
        "overrun": overrun,
        "overrun_disagrees": reverses
        or bool(overrun and _gives_another_verdict(protocol, verdict, hypothesis_state.latest)),
        "overrun_reverses": reverses,
        "flow": _flow(hypothesis_state),
        "warnings": advice.on_units(
            hypothesis, hypothesis_state.latest.n, (hypothesis_state.latest.summary or {}).get("se")
        ),
        **({"trajectory": _trajectory(hypothesis_state)} if trajectories else {}),
    }


def _at_decision(hypothesis: Hypothesis, decision: Decision) -> Json:
    name = hypothesis.name
    recorded = (decision.points or {}).get(name) or Point(decision.n[name], reason="erased")
    redrawn = (decision.redrawn or {}).get(name)
    has_moved = redrawn is not None and not is_same_evidence(recorded, redrawn)
    return _point(hypothesis, recorded) | {
        "log_bf10_without_change": (decision.without_change or {}).get(name),
        "redrawn": _point(hypothesis, redrawn) if redrawn and has_moved else None,
    }


def is_same_evidence(first: Point, second: Point) -> bool:
    """Whether two points have the same n and Bayes factor, rounding aside."""
    if first.log_bf10 is None or second.log_bf10 is None:
        return (first.n, first.log_bf10) == (second.n, second.log_bf10)
    return first.n == second.n and math.isclose(first.log_bf10, second.log_bf10, rel_tol=1e-6, abs_tol=1e-6)


def _gives_another_verdict(protocol: Protocol, verdict: str | None, latest: Point) -> bool:
    zone = {"h1": H1, "h0": H0, "inconclusive": INCONCLUSIVE}.get(verdict or "")
    if zone is None or latest.log_bf10 is None:
        return False
    return bool(Rule(protocol).zones(np.array(latest.log_bf10)) != zone)


def _is_reversed(decision: Decision, name: str, latest: Point) -> bool:
    """Whether all the data favour an effect, but one of the opposite sign to that at the decision's look."""
    at_the_look = (decision.redrawn or decision.points or {}).get(name, Point())
    return at_the_look.sign * latest.sign < 0 < (latest.log_bf10 or 0)


def _flow(hypothesis_state: HypothesisState) -> Json:
    totals = {status: sum(counts.values()) for status, counts in hypothesis_state.flow.items()}
    rules = sorted(set(hypothesis_state.flow) - {ANALYSED, AWAITING})
    return {
        "received": sum(totals.values()),
        "excluded": sum(totals[rule] for rule in rules),
        "awaiting": totals.get(AWAITING, 0),
        "analysed": totals.get(ANALYSED, 0),
        "groups": {group: n for group, n in hypothesis_state.flow.get(ANALYSED, {}).items() if group},
        "exclusions": [
            {"rule": rule, "group": group or None, "n": n}
            for rule in rules
            for group, n in sorted(hypothesis_state.flow[rule].items())
        ],
    }


def _trajectory(hypothesis_state: HypothesisState) -> Json:
    plot = hypothesis_state.plot
    return {
        "n": plot.n,
        "log_bf10": plot.log_bf10,
        "lower": plot.lower,
        "median": plot.median,
        "upper": plot.upper,
        "reason": [GAP_REASONS[Gap(gap)] if gap else None for gap in plot.gap],
        "look": [bool(mark & thinning.LOOK) for mark in plot.marks],
        "thinned": bool(plot.index) and plot.index[-1] > len(plot.index),
    }
