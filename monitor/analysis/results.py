"""From the state that the analysis keeps to the results that people are shown."""

import math
from collections import Counter
from dataclasses import replace

from monitor.analysis import thinning
from monitor.analysis.arrivals import BLANK_ROWS, HELD, LACKS, NEEDS_FILES, TRIALS
from monitor.analysis.outliers import OUTLIER
from monitor.analysis.state import Decision, HypothesisState, Plot, State, changed_since
from monitor.designs.shared.trajectory import Point
from monitor.intake.observe.few_trials import far_fewer
from monitor.intake.observe.standings import ANALYSED, AWAITING
from monitor.protocol import Hypothesis, Protocol
from monitor.results import (
    AtDecision,
    Exclusion,
    Flow,
    HypothesisResult,
    Interval,
    ListedChange,
    PointResult,
    Recommendation,
    Results,
    Strength,
    Table,
    Trajectory,
)
from monitor.stats.categories import category
from monitor.stats.evidence import LARGEST_LOG
from monitor.stopping.registry import VERDICTS
from monitor.stopping.rule import Rule


def describe(protocol: Protocol, state: State, *, trajectories: bool = True) -> Results:
    """Give the results of every hypothesis, and the decision if there is one."""
    undecided = Results(
        title=protocol.title,
        simulated=protocol.simulated,
        fingerprint=protocol.fingerprint,
        stop=False,
        stopped_at=None,
        pending=False,
        awaiting_files=state.awaiting_files,
        awaiting_follow_ups=False,
        stopped_at_events=False,
        decision_holds=None,
        lapse=None,
        decided_after_change=None,
        decided_by_closing=None,
        decided_by_deadline=None,
        rule_amended_before=None,
        amended_since=None,
        changes=[ListedChange(event=change.event, kind=change.kind, n=change.n) for change in state.changes],
        hypotheses=[_hypothesis(protocol, hypothesis, state, trajectories) for hypothesis in protocol.hypotheses],
    )
    if made := state.deliberation.recommendation:
        recommendation = Recommendation(at=made.at, in_events=made.in_events, verdicts=made.verdicts)
        undecided = replace(undecided, recommendation=recommendation)
    decision = state.decision
    if decision is None:
        return undecided
    return replace(
        undecided,
        stop=True,
        stopped_at=decision.stopped_at,
        stopped_at_events=decision.in_events,
        awaiting_follow_ups=bool(decision.follow_ups_due),
        decision_holds=not decision.lapse,
        lapse=decision.lapse,
        decided_after_change=decision.after_change,
        decided_by_closing=decision.by_closing,
        decided_by_committee=decision.by_committee or None,
        decided_on_recommendation=decision.recommended if decision.by_committee else None,
        decided_by_deadline=decision.by_deadline,
        rule_amended_before=decision.rule_amended,
        amended_since="amendment" in changed_since(decision, state.changes),
    )


def evidence(log_bf10: float | None, prior_odds: float = 1) -> Strength:
    """Give what follows from a log Bayes factor alone."""
    if log_bf10 is None:
        return Strength(log_bf10=None, bf10=None, category=None, probability_h1=None)
    log_odds = max(log_bf10 + math.log(prior_odds), -LARGEST_LOG)
    return Strength(
        log_bf10=log_bf10,
        bf10=math.exp(log_bf10) if abs(log_bf10) < LARGEST_LOG else None,
        category=category(log_bf10),
        probability_h1=1 / (1 + math.exp(-log_odds)),
    )


def _point(hypothesis: Hypothesis, point: Point) -> PointResult:
    posterior = None
    if point.interval:
        lower, median, upper = point.interval
        posterior = Interval(lower=lower, median=median, upper=upper)
    return PointResult(
        **evidence(point.log_bf10, hypothesis.prior_odds),
        n=point.n,
        outliers=None if point.outliers is None else sum(point.outliers),
        reason=point.reason,
        posterior=posterior,
        summary=point.summary,
        fits_neither=point.fits_neither,
        log_bf10_unequal_variances=point.log_bf10_unequal_variances,
        cautions=point.cautions or None,
        probabilities=point.chances or None,
    )


def _hypothesis(protocol: Protocol, hypothesis: Hypothesis, state: State, trajectories: bool) -> HypothesisResult:
    name = hypothesis.name
    hypothesis_state = state.hypothesis_states.get(name, HypothesisState())
    latest = hypothesis_state.latest
    overrun = max(hypothesis_state.overrun, 0)

    recommending = state.deliberation.points.get(name)
    verdict = None
    at_decision = None
    reverses = False
    disagrees = False
    if state.decision and name in state.decision.verdicts:
        verdict = state.decision.verdicts[name]
        at_decision = _at_decision(hypothesis, state.decision)
        has_more_follow_up = hypothesis.follow_up and not _is_as_at_the_look(at_decision, latest)
        has_verdicts = state.decision.recommended or not state.decision.by_committee
        if has_verdicts and (overrun or has_more_follow_up):
            reverses = VERDICTS[verdict].claims_an_effect and _is_reversed(state.decision, name, latest)
            disagrees = reverses or _gives_another_verdict(protocol.rules[name], verdict, latest)
    if state.decision:
        latest = _without_predictions(protocol.rules[name], latest)

    return HypothesisResult(
        **_point(hypothesis, latest),
        name=name,
        test=hypothesis.test,
        decides=hypothesis.decides,
        verdict=verdict,
        at_decision=at_decision,
        at_recommendation=_point(hypothesis, recommending) if recommending else None,
        follow_ups_due=state.decision.follow_ups_due.get(name) if state.decision else None,
        overrun=overrun,
        overrun_disagrees=disagrees,
        overrun_reverses=reverses,
        flow=_flow(hypothesis, hypothesis_state),
        warnings=hypothesis.warnings(latest),
        trajectory=_trajectory(hypothesis, hypothesis_state) if trajectories else None,
        tables=_tables(protocol, hypothesis, hypothesis_state) if trajectories else None,
    )


def _at_decision(hypothesis: Hypothesis, decision: Decision) -> AtDecision:
    name = hypothesis.name
    recorded = (decision.points or {}).get(name, Point(decision.n[name], reason="erased"))
    now = (decision.redrawn or {}).get(name, recorded)
    return AtDecision(
        **_point(hypothesis, recorded),
        log_bf10_without_change=(decision.without_change or {}).get(name),
        after_follow_ups=name in decision.last_looks,
        redrawn=None if is_same_evidence(recorded, now) else _point(hypothesis, now),
    )


def is_same_evidence(first: Point, second: Point) -> bool:
    """Whether two points have the same n and Bayes factor, rounding aside."""
    has_same_n = (first.n, first.count) == (second.n, second.count)
    if first.log_bf10 is None or second.log_bf10 is None:
        return has_same_n and first.log_bf10 == second.log_bf10
    return has_same_n and math.isclose(first.log_bf10, second.log_bf10, rel_tol=1e-6, abs_tol=1e-6)


def _is_as_at_the_look(at_decision: AtDecision, latest: Point) -> bool:
    return is_same_evidence(Point(at_decision.current.n, at_decision.current.log_bf10), latest)


def _gives_another_verdict(rule: Rule, verdict: str, latest: Point) -> bool:
    return latest.log_bf10 is not None and rule.contradicts(verdict, latest.log_bf10, latest.chances)


def _without_predictions(rule: Rule, point: Point) -> Point:
    """Once the study has stopped, there is no last look left to predict."""
    predictions = {criterion.key for criterion in rule.chances if criterion.looks_ahead}
    return replace(point, chances={key: chance for key, chance in point.chances.items() if key not in predictions})


def _is_reversed(decision: Decision, name: str, latest: Point) -> bool:
    """Whether all the data favour an effect, but one of the opposite sign to that at the decision's look."""
    at_the_look = (decision.redrawn or decision.points or {}).get(name, Point())
    return at_the_look.sign * latest.sign < 0 < (latest.log_bf10 or 0)


def _with_outliers_apart(hypothesis: Hypothesis, hypothesis_state: HypothesisState) -> dict[str, dict[str, int]]:
    """Return the counts by status and group, with the latest point's outliers moved from the analysed."""
    flow = hypothesis_state.flow
    if hypothesis_state.latest.outliers is None:
        return flow
    names = hypothesis.groups.names if hypothesis.groups else [""]
    outliers = Counter(dict(zip(names, hypothesis_state.latest.outliers, strict=True)))
    # Counter's + and - drop the counts of 0.
    return flow | {ANALYSED: Counter(flow[ANALYSED]) - outliers, OUTLIER: +outliers}


def _flow(hypothesis: Hypothesis, hypothesis_state: HypothesisState) -> Flow:
    by_status = _with_outliers_apart(hypothesis, hypothesis_state)
    totals = {status: sum(by_group.values()) for status, by_group in by_status.items()}
    exclusions = [
        Exclusion(rule=rule, group=group or None, n=n)
        for rule in sorted(by_status.keys() - {ANALYSED, AWAITING})
        for group, n in sorted(by_status[rule].items())
    ]
    details = hypothesis_state.details
    by_trials = {int(trials): count for trials, count in details.get(TRIALS, {}).items()}
    usual_trials, few = far_fewer(by_trials)
    return Flow(
        received=sum(totals.values()),
        excluded=sum(exclusion.n for exclusion in exclusions),
        awaiting=totals.get(AWAITING, 0),
        analysed=totals.get(ANALYSED, 0),
        groups={group: n for group, n in by_status.get(ANALYSED, {}).items() if group},
        exclusions=exclusions,
        lacking=details.get(LACKS, {}),
        to_send_again=sum(details.get(NEEDS_FILES, {}).values()),
        held=sum(details.get(HELD, {}).values()),
        usual_trials=usual_trials or None,
        with_few_trials=sum(by_trials[count] for count in few),
        blank_rows=sum(details.get(BLANK_ROWS, {}).values()) or None,
    )


def _tables(protocol: Protocol, hypothesis: Hypothesis, hypothesis_state: HypothesisState) -> list[Table] | None:
    if not has_all_its_data(hypothesis_state):
        return None
    return hypothesis.tables(hypothesis_state.kept, protocol.credible_level) or None


def has_all_its_data(hypothesis_state: HypothesisState) -> bool:
    """Say whether there are observations, and no files are awaited without which they would be only some."""
    return hypothesis_state.latest.count > 0 and NEEDS_FILES not in hypothesis_state.details


def _trajectory(hypothesis: Hypothesis, hypothesis_state: HypothesisState) -> Trajectory:
    # While files are awaited, the points would be those of only some of the data.
    plot = Plot() if NEEDS_FILES in hypothesis_state.details else hypothesis_state.plot
    outliers = [count - n for count, n in zip(plot.index, plot.n, strict=True)]
    return Trajectory(
        n=plot.n,
        outliers=outliers if hypothesis.leaves_out_outliers else None,
        log_bf10=plot.log_bf10,
        lower=plot.lower,
        median=plot.median,
        upper=plot.upper,
        probabilities=hypothesis_state.chances if plot.index and hypothesis_state.chances else None,
        reason=[hypothesis.gap_reasons[gap] if gap else None for gap in plot.gap],
        look=[bool(mark & thinning.LOOK) for mark in plot.marks],
        thinned=not hypothesis.refitter and bool(plot.index) and plot.index[-1] > len(plot.index),
    )
