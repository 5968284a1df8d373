"""Where an experiment stands, in words: the headline, and the sentences under it."""

import math
from datetime import datetime

import numpy as np

from monitor.notation.phrases import chance, count, listed
from monitor.protocol import Hypothesis, Protocol
from monitor.results import AtDecision, BlindStatus, HypothesisResult, PointResult, Results, Status
from monitor.stats.comparison import Comparison
from monitor.stopping.criterion import Verdict
from monitor.stopping.registry import NO_VERDICT, VERDICTS, code_of
from monitor.stopping.rule import Rule
from monitor.wording import committee, outliers, rules
from monitor.wording.verdicts import FITS_NEITHER, bayes_factor, big, evidence, favouring, meaning

AFTER_CHANGE = "This decision followed a change to the data or the protocol, or a reopening."
OVERRUN_DISAGREES = "All the data together disagree with the decision: they would not give its verdict."
_OVERRUN_CONCLUDES = "All the data together disagree with the decision: they would give a verdict, and it gave none."
OVERRUN_REVERSES = "All the data together disagree with the decision: they favour an effect of the opposite sign."
LAPSES = {
    "verdict": "The evidence at that look now gives another verdict.",
    "reversed": "The evidence at that look is now for an effect of the opposite sign.",
    "too few": "That look now has fewer observations than the rule needs (min_n or min_per_group).",
    "not last": "As things now stand, the rule would have gone on at that look.",
}
_AWAITING_FILES = (
    "The protocol needs rows or a column that were not stored, so the earlier files must be sent again. Until then"
    " {meanwhile}. If they lack that column, amend the protocol to list it as `later` under [data]. Anyone whose files"
    " are lost can be excluded by hand."
)
_FOLLOW_UPS = (
    "Go on sending the follow-ups of those who are enrolled. What awaits them gets its last look when they are in, or"
    " when an owner closes the experiment."
)
_QUIET_DAYS = 7
_MOST_VERDICTS_IN_A_HEADLINE = 3


def _verdict_of(result: HypothesisResult) -> Verdict:
    return VERDICTS[result.verdict] if result.verdict else NO_VERDICT


def _had_no_threshold(rule: Rule, result: HypothesisResult, log_bf10: float) -> bool:
    """Say whether there is no verdict because the rule has none to give on the side where the evidence lies."""
    return _verdict_of(result) == NO_VERDICT and not rule.chances and not rule.has_threshold_for(log_bf10)


def _last_look(status: Results) -> str:
    if status.decided_by_deadline:
        return "the deadline was reached"
    return f"the largest {'number of events' if status.stopped_at_events else 'n'} was reached"


def _stopped_for_another(protocol: Protocol, result: HypothesisResult, status: Results) -> bool:
    """Say whether this hypothesis has no verdict, and other hypotheses met the rule without it."""
    was_followed_up = any(one.at_decision and one.at_decision.after_follow_ups for one in status.hypotheses)
    if _verdict_of(result) != NO_VERDICT or status.awaiting_follow_ups or was_followed_up:
        return False
    codes = {one.name: np.array(code_of(_verdict_of(one).name), np.int8) for one in status.hypotheses if one.decides}
    return bool(protocol.stops(codes, np.array(False)))


def _verdict(
    protocol: Protocol, hypothesis: Hypothesis, result: HypothesisResult, then: AtDecision, status: Results
) -> str:
    """Word the verdict of a decision that holds, with the strength that its look has on the data as they now are."""
    log_bf10 = then.current.log_bf10
    rule = protocol.rules[hypothesis.name]
    if log_bf10 is not None and _had_no_threshold(rule, result, log_bf10):
        strength = evidence(log_bf10, hypothesis.comparison)
        return strength if status.decided_by_closing else f"{_last_look(status)}, with {strength}"
    if rule.chances and _verdict_of(result) == NO_VERDICT:
        return "no verdict" if status.decided_by_closing else f"{_last_look(status)}, with no verdict"
    if not _verdict_of(result).headline and then.redrawn and then.redrawn.log_bf10 is not None:
        return evidence(then.redrawn.log_bf10, hypothesis.comparison)
    return _recorded_verdict(hypothesis, result, then, status)


def _recorded_verdict(hypothesis: Hypothesis, result: HypothesisResult, then: AtDecision, status: Results) -> str:
    verdict = _verdict_of(result)
    if verdict.headline:
        return verdict.headline
    comparison = _as_decided(hypothesis, status)
    if then.log_bf10 is None:
        return favouring(comparison, null=verdict.favours == "null")
    return evidence(then.log_bf10, comparison)


def _proviso(protocol: Protocol, result: HypothesisResult, point: PointResult) -> str:
    """Say what a headline must not leave out about the evidence at the decision's look."""
    verdict = _verdict_of(result)
    other = point.log_bf10_unequal_variances
    if other is not None and verdict.favours and protocol.rules[result.name].contradicts(verdict.name, other):
        return ", if the groups' variances are equal"
    return ", but the data fit neither hypothesis" if point.fits_neither else ""


def caveats(rule: Rule, point: PointResult, comparison: Comparison | None) -> list[str]:
    """Give the sentences that must follow a Bayes factor wherever it is given."""
    sentences = []
    other = point.log_bf10_unequal_variances
    if other is not None:
        sentences.append(
            "That supposes equal variances, and the groups' spreads differ enough to matter. Allowing for that,"
            f" {bayes_factor(other, comparison, rule.evidence_lines)}."
        )
    if point.fits_neither:
        sentences.append(FITS_NEITHER)
    return sentences + (point.cautions or []) + chances(rule, point)


def chances(rule: Rule, point: PointResult) -> list[str]:
    """Give the probabilities that the rule watches."""
    found = point.probabilities or {}
    watched = [criterion for criterion in rule.chances if criterion.key in found]
    return [f"{one.subject().capitalize()}: {chance(found[one.key], one.limits)}." for one in watched]


def disagreement(result: HypothesisResult) -> str:
    if _verdict_of(result) == NO_VERDICT:
        return _OVERRUN_CONCLUDES
    return OVERRUN_REVERSES if result.overrun_reverses else OVERRUN_DISAGREES


def is_news(result: HypothesisResult) -> bool:
    """Say whether all the data give other numbers than those already given for the decision's look."""
    if result.at_decision is None:
        return True
    given = result.at_decision.current
    has_other_n = (given.n, given.outliers) != (result.n, result.outliers)
    return has_other_n or big(given.log_bf10 or 0) != big(result.log_bf10 or 0)


def _as_decided(hypothesis: Hypothesis, status: Results) -> Comparison | None:
    """After an amendment, the hypothesis in hand may not be the one that was decided on."""
    return None if status.amended_since else hypothesis.comparison


def headline(protocol: Protocol | None, status: Results | BlindStatus) -> str:
    """Give the answer in a few words. The blind have no protocol to give."""
    if status.awaiting_files and not status.stop:
        return "Waiting for the files to be sent again"
    if not status.stop and isinstance(status, Results) and status.recommendation:
        return committee.AWAITED
    if not status.stop:
        return "Keep collecting" if largest_n(status) else "Waiting for data"
    if status.awaiting_follow_ups and (isinstance(status, BlindStatus) or status.decision_holds):
        return "Stop enrolling, and go on with the follow-ups"
    if protocol is None or isinstance(status, BlindStatus):
        return "Stop collecting"
    if not status.decision_holds:
        return "The decision to stop no longer holds"
    if status.stopped_without_the_rule:
        return "Stopped by the committee, and not by the rule"
    opening = "Closed by an owner" if status.decided_by_closing else "Stop"
    return f"{opening}: {_all_verdicts(protocol, status)}"


def _all_verdicts(protocol: Protocol, status: Results) -> str:
    deciding = {hypothesis.name: hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides}
    phrases = {}
    for result in status.hypotheses:
        then = result.at_decision
        if then and result.name in deciding and not _stopped_for_another(protocol, result, status):
            verdict = _verdict(protocol, deciding[result.name], result, then, status)
            phrases[result.name] = verdict + _proviso(protocol, result, then.current)
    if not 0 < len(phrases) <= _MOST_VERDICTS_IN_A_HEADLINE:
        return "the experiment has ended"
    if len(deciding) == 1:
        return listed(list(phrases.values()))
    return listed([f"{phrase} ({name})" for name, phrase in phrases.items()])


def largest_n(status: Results | BlindStatus) -> int:
    return max(result.n or 0 for result in status.hypotheses)


def explanation(protocol: Protocol | None, status: Results | BlindStatus) -> list[str]:
    """Give the sentences under the headline."""
    if protocol is None or isinstance(status, BlindStatus):
        where = (
            f"{committee.who_stopped(status.decided_by_committee)} at {stop_point(status)}"
            if status.stop
            else f"{count(largest_n(status))} so far"
        )
        return [f"{where}. You are blind to the evidence.", *on_awaited_files(status), *on_follow_ups(status)]
    recommendation = committee.on_the_recommendation(status, _at_the_recommending_look(protocol, status))
    sentences = []
    for hypothesis, result in zip(protocol.hypotheses, status.hypotheses, strict=True):
        text = " ".join(_standing(protocol, hypothesis, result, status))
        sentences.append(f"{hypothesis.name}: {text}" if len(status.hypotheses) > 1 else text)
    sentences = sentences + recommendation if status.stop else recommendation + sentences
    sentences += after_change(status)
    sentences += on_awaited_files(status)
    sentences += on_follow_ups(status)
    if not status.stop:
        sentences.append(rules.in_short(protocol))
    elif status.lapse:
        sentences.append(f"{LAPSES[status.lapse]} The decision stays on record; an owner can reopen the experiment.")
    return sentences


def _at_the_recommending_look(protocol: Protocol, status: Results) -> list[str]:
    sentences = []
    for hypothesis, result in zip(protocol.hypotheses, status.hypotheses, strict=True):
        then = result.at_recommendation
        if hypothesis.decides and then and then.log_bf10 is not None:
            rule = protocol.rules[result.name]
            whose = f", for {result.name}" if len(status.hypotheses) > 1 else ""
            words = bayes_factor(then.log_bf10, hypothesis.comparison, rule.evidence_lines)
            sentences += [f"At that look{whose}, {words}.", *caveats(rule, then, hypothesis.comparison)]
    return sentences


def on_awaited_files(status: Results | BlindStatus) -> list[str]:
    if not status.awaiting_files:
        return []
    meanwhile = "the decision is not reviewed" if status.stop else "no look is held"
    return [_AWAITING_FILES.format(meanwhile=meanwhile)]


def on_follow_ups(status: Results | BlindStatus) -> list[str]:
    return [_FOLLOW_UPS] if status.awaiting_follow_ups else []


def stop_point(status: Results | BlindStatus) -> str:
    return rules.stop_point(status.stopped_at, in_events=status.stopped_at_events)


def after_change(status: Results) -> list[str]:
    """Say that the decision followed a change, unless `at_decision` says so along with a number."""
    looks = [result.at_decision for result in status.hypotheses if result.at_decision]
    if status.decided_after_change and all(look.log_bf10_without_change is None for look in looks):
        return [AFTER_CHANGE]
    return []


def needs(status: Status | BlindStatus, now: datetime) -> list[str]:
    """Say why an experiment calls for someone's attention."""
    is_open = not status.closed
    is_over = status.stop and not status.awaiting_follow_ups
    has_lapsed = False
    overrun_disagrees = False
    if isinstance(status, Status):
        has_lapsed = status.lapse is not None
        overrun_disagrees = any(result.overrun_disagrees for result in status.hypotheses)
    quiet_days = (now - datetime.fromisoformat(status.last_data_at)).days
    reasons = {
        "The decision no longer holds: review it": has_lapsed,
        "The committee has yet to choose": isinstance(status, Status) and status.recommendation and not status.stop,
        "Send the files again": is_open and status.awaiting_files,
        "Stopped: end collection, then close it": is_open and is_over and not has_lapsed,
        "Enrolment has stopped: follow-ups are due": is_open and status.awaiting_follow_ups,
        "The overrun disagrees": is_open and overrun_disagrees,
        "A batch was refused": is_open and status.refused_at,
        "An alert is not arriving": status.alert_failing,
        "The analysis is failing": status.analysis_failing,
        f"No data for {quiet_days} days": not status.stop and quiet_days >= _QUIET_DAYS,
    }
    return [words for words, applies in reasons.items() if applies]


def at_decision(protocol: Protocol, hypothesis: Hypothesis, result: HypothesisResult, status: Results) -> str:
    """Say what was recorded at the decision's look, and what that look gives now if a change has moved it."""
    then = result.at_decision
    assert then
    rule = protocol.rules[hypothesis.name]
    sentences = [_as_recorded(rule, hypothesis, result, then, status)]
    if not hypothesis.decides:
        sentences.append("This test was only watched, and did not bear on the stop.")
    elif _verdict_of(result).reason:
        sentences.append(_verdict_of(result).reason)
    elif result.verdict == NO_VERDICT.name and then.log_bf10 is not None:
        sentences.append(_why_no_verdict(protocol, result, then, status))
    if not then.redrawn:
        sentences += caveats(rule, then, _as_decided(hypothesis, status))
    if then.log_bf10_without_change is not None:
        without = big(then.log_bf10_without_change, rule.evidence_lines)
        sentences.append(f"This followed a change to the data or the protocol; without it, BF₁₀ = {without}.")
    if status.rule_amended_before:
        sentences.append("The stopping rule itself had been amended.")
    if then.redrawn:
        sentences += _as_redrawn(rule, hypothesis, then.redrawn, status)
    return " ".join(sentences)


def _where_it_stopped(then: AtDecision, status: Results) -> str:
    point = stop_point(status)
    if then.after_follow_ups:
        return f"Enrolment stopped at {point}. The last look, after follow-up, was at {outliers.n_of(then)}"
    text = f"{committee.how_it_stopped(status)} at {point}"
    if status.decided_by_closing:
        text = f"Not the rule but an owner ended the experiment, by closing it at {point}"
    elif status.decided_by_deadline:
        text = f"The experiment stopped on its deadline, at {point}"
    if status.stopped_at_events:
        return f"{text} ({outliers.n_of(then)})"
    if then.n_with_outliers != status.stopped_at:
        return f"{text} ({then.n:,} for this hypothesis{outliers.without(then.outliers)})"
    return f"{text} ({then.n:,}{outliers.without(then.outliers)})" if then.outliers else text


def _as_recorded(
    rule: Rule, hypothesis: Hypothesis, result: HypothesisResult, then: AtDecision, status: Results
) -> str:
    text = _where_it_stopped(then, status)
    if status.amended_since:
        text += ", under the protocol as it then was,"
    if then.log_bf10 is not None:
        words = bayes_factor(then.log_bf10, _as_decided(hypothesis, status), rule.evidence_lines)
        return f"{text} with {words}."
    if then.reason == "erased":
        verdict = _recorded_verdict(hypothesis, result, then, status)
        had_none_to_give = status.stopped_without_the_rule or not all(map(math.isfinite, rule.nearest_lines))
        if _verdict_of(result) == NO_VERDICT and had_none_to_give:
            verdict = "the rule gave no verdict"  # the evidence may have been strong, on a side with no threshold
        return f"{text.rstrip(',')}: {verdict}. An erasure has destroyed its numbers."
    return f"{text} with no Bayes factor: {then.reason}."


def _as_redrawn(rule: Rule, hypothesis: Hypothesis, point: PointResult, status: Results) -> list[str]:
    basis = "under the amended protocol" if status.amended_since else "on the data as they now are"
    opening = f"Recomputed {basis}, that look ({outliers.n_of(point)}) gives"
    if point.log_bf10 is None:
        return [f"{opening} no Bayes factor: {point.reason}."]
    words = bayes_factor(point.log_bf10, hypothesis.comparison, rule.evidence_lines)
    return [f"{opening} {words}.", *caveats(rule, point, hypothesis.comparison)]


def _why_no_verdict(protocol: Protocol, result: HypothesisResult, then: AtDecision, status: Results) -> str:
    rule = protocol.rules[result.name]
    assert then.log_bf10 is not None
    if status.amended_since or status.stopped_without_the_rule:  # the rule in hand may not have been applied
        return "The rule gave no verdict."
    if _stopped_for_another(protocol, result, status):
        return "It had no verdict of its own: another test stopped the experiment."
    if _had_no_threshold(rule, result, then.log_bf10):
        ending = "" if status.decided_by_closing else f"{_last_look(status).capitalize()}. "
        return f"{ending}The rule set no threshold on that side, and so gave no verdict."
    if not rule.contradicts(NO_VERDICT.name, then.log_bf10, then.probabilities):
        return "No threshold was reached."
    return "This counts as inconclusive: there were fewer observations than the rule needs, in all or in a group."


def awaited(result: HypothesisResult, status: Results) -> list[str]:
    if result.follow_ups_due is None:
        return []
    whose = f" of {count(result.follow_ups_due, 'participant')}" if result.follow_ups_due else ""
    return [f"Enrolment stopped at {stop_point(status)}. This test has no verdict yet: it awaits the follow-up{whose}."]


def _standing(protocol: Protocol, hypothesis: Hypothesis, result: HypothesisResult, status: Results) -> list[str]:
    """Say where one hypothesis stands: at the decision if there is one, and on all the data."""
    now = result.log_bf10
    comparison = hypothesis.comparison
    rule = protocol.rules[hypothesis.name]
    bounds = rule.evidence_lines
    if not result.at_decision:
        if now is None:
            return [
                f"With {outliers.observations(result)} there is no Bayes factor yet: {result.reason}.",
                *awaited(result, status),
            ]
        return [
            f"After {outliers.observations(result)}, {bayes_factor(now, comparison, bounds)}.",
            meaning(now, comparison, bounds),
            *caveats(rule, result, comparison),
            *awaited(result, status),
        ]
    sentences = [at_decision(protocol, hypothesis, result, status)]
    if now is not None and is_news(result):
        lead_in = f"With the overrun of {result.overrun:,}" if result.overrun else "As the data now stand"
        sentences.append(f"{lead_in} ({outliers.n_of(result)}), {bayes_factor(now, comparison, bounds)}.")
        sentences += caveats(rule, result, comparison)
    elif now is not None and result.log_bf10_unequal_variances is None:
        sentences.append(meaning(now, comparison, bounds))
    elif now is None and status.awaiting_files:
        sentences.append(f"Under the amended protocol there is no Bayes factor yet: {result.reason}.")
    if result.overrun_disagrees:
        sentences.append(f"{disagreement(result)} Report both.")
    return sentences
