"""Where an experiment stands, in words: the headline, and the sentences under it."""

import math
from datetime import datetime

from monitor.analysis.results import Json
from monitor.notation.phrases import count, listed, threshold
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.categories import TIE
from monitor.stats.comparison import Comparison
from monitor.wording.verdicts import FITS_NEITHER, bayes_factor, big, evidence, favouring, meaning

AFTER_CHANGE = "This decision followed a change to the data or the protocol, or a reopening."
OVERRUN_DISAGREES = "All the data together disagree with the decision: they would not give its verdict."
OVERRUN_REVERSES = "All the data together disagree with the decision: they favour an effect of the opposite sign."
LAPSES = {
    "verdict": "The evidence at that look now gives another verdict.",
    "reversed": "The evidence at that look is now for an effect of the opposite sign.",
    "too few": "That look now has fewer observations than the rule needs (min_n or min_per_group).",
    "not last": "As things now stand, the rule would have gone on at that look.",
}


def _verdict(hypothesis: Hypothesis, result: Json, status: Json) -> str:
    """The verdict of a decision that holds, with the strength that its look has on the data as they now are."""
    name, redrawn = result["verdict"], result["at_decision"]["redrawn"]
    if name in ("h1", "h0") and redrawn and redrawn["log_bf10"] is not None:
        return evidence(redrawn["log_bf10"], hypothesis.comparison)
    return _recorded_verdict(hypothesis, result, status)


def _recorded_verdict(hypothesis: Hypothesis, result: Json, status: Json) -> str:
    name, value, comparison = result["verdict"], result["at_decision"]["log_bf10"], _as_decided(hypothesis, status)
    if name in ("precise", "inconclusive"):
        return "the estimate is precise enough" if name == "precise" else "the evidence is inconclusive"
    return favouring(comparison, null=name == "h0") if value is None else evidence(value, comparison)


def _proviso(protocol: Protocol, result: Json) -> str:
    """What a headline must not leave out about the evidence at the decision's look."""
    point = result["at_decision"]["redrawn"] or result["at_decision"]
    lower, upper = protocol.stopping.log_bounds
    other = point["log_bf10_unequal_variances"]
    if other is not None and result["verdict"] in ("h1", "h0"):
        agrees = other >= upper if result["verdict"] == "h1" else other <= lower
        if not agrees:
            return ", if the groups' variances are equal"
    return ", but the data fit neither hypothesis" if point["fits_neither"] else ""


def caveats(protocol: Protocol, point: Json, comparison: Comparison | None) -> list[str]:
    """The sentences that must follow a Bayes factor wherever it is given."""
    sentences = []
    if (other := point["log_bf10_unequal_variances"]) is not None:
        sentences.append(
            "That supposes equal variances, and the groups' spreads differ enough to matter. Allowing for that,"
            f" {bayes_factor(other, comparison, protocol.stopping.log_bounds)}."
        )
    if point["fits_neither"]:
        sentences.append(FITS_NEITHER)
    return sentences


def disagreement(result: Json) -> str:
    return OVERRUN_REVERSES if result["overrun_reverses"] else OVERRUN_DISAGREES


def is_news(result: Json) -> bool:
    """Whether all the data give other figures than those already given for the decision's look."""
    then = result["at_decision"]
    if not then:
        return True
    given = then["redrawn"] or then
    return given["n"] != result["n"] or big(given["log_bf10"] or 0) != big(result["log_bf10"] or 0)


def _as_decided(hypothesis: Hypothesis, status: Json) -> Comparison | None:
    """After an amendment, the hypothesis in hand may not be the one that was decided on."""
    return None if status["amended_since"] else hypothesis.comparison


def headline(protocol: Protocol | None, status: Json) -> str:
    """The blind have no protocol to give."""
    results = status["hypotheses"]
    if not status["stop"]:
        return "Keep collecting" if any(result["n"] for result in results) else "Waiting for data"
    if protocol is None or status.get("blind"):
        return "Stop collecting"
    if not status["decision_holds"]:
        return "The decision to stop no longer holds"
    decided = {result["name"]: result for result in results if result["at_decision"]}
    pairs = [(h, decided[h.name]) for h in protocol.hypotheses if h.decides and h.name in decided]
    words = [_verdict(h, r, status) + _proviso(protocol, r) for h, r in pairs]
    if len(pairs) != 1:
        words = [f"{phrase} ({h.name})" for phrase, (h, _) in zip(words, pairs, strict=True)]
    opening = "Closed by an owner" if status["decided_by_closing"] else "Stop"
    return f"{opening}: {listed(words) if 0 < len(words) <= 3 else 'the experiment has ended'}"


def explanation(protocol: Protocol | None, status: Json) -> list[str]:
    """The sentences under the headline."""
    results = status["hypotheses"]
    if protocol is None or status.get("blind"):
        where = (
            f"The experiment stopped at n = {status['stopped_at']:,}."
            if status["stop"]
            else f"{count(max(r['n'] or 0 for r in results))} so far."
        )
        return [f"{where} You are blind to the evidence."]
    sentences = []
    for hypothesis, result in zip(protocol.hypotheses, results, strict=True):
        text = " ".join(_standing(protocol, hypothesis, result, status))
        sentences.append(f"{hypothesis.name}: {text}" if len(results) > 1 else text)
    if status["decided_after_change"] and not any(
        (r["at_decision"] or {}).get("log_bf10_without_change") for r in results
    ):
        sentences.append(AFTER_CHANGE)
    if not status["stop"]:
        sentences.append(rule(protocol))
    elif status["lapse"]:
        sentences.append(f"{LAPSES[status['lapse']]} The decision stays on record; an owner can reopen the experiment.")
    return sentences


def needs(status: Json, now: datetime) -> list[str]:
    """Why an experiment calls for someone's attention."""
    quiet_days = 0 if status["stop"] else (now - datetime.fromisoformat(status["last_data_at"])).days
    reasons = {
        "The decision no longer holds: review it": status.get("lapse"),
        "Stopped: end collection, then close it": status["stop"] and not (status["closed"] or status.get("lapse")),
        "The overrun disagrees": not status["closed"] and any(h.get("overrun_disagrees") for h in status["hypotheses"]),
        "A batch was refused": status["refused_at"] and not status["closed"],
        "An alert is not arriving": status["alert_failing"],
        "The analysis is failing": status["analysis_failing"],
        f"No data for {quiet_days} days": quiet_days >= 7,
    }
    return [words for words, applies in reasons.items() if applies]


def at_decision(protocol: Protocol, hypothesis: Hypothesis, result: Json, status: Json) -> str:
    """What was recorded at the decision's look, and what that look gives now if a change has moved it."""
    then = result["at_decision"]
    sentences = [_as_recorded(protocol, hypothesis, result, status)]
    if not hypothesis.decides:
        sentences.append("This test was only watched, and did not bear on the stop.")
    elif result["verdict"] == "precise":
        sentences.append("The credible interval was narrow enough.")
    elif result["verdict"] == "inconclusive" and then["log_bf10"] is not None:
        sentences.append(_why_inconclusive(protocol, then["log_bf10"], status))
    if not then["redrawn"]:
        sentences += caveats(protocol, then, _as_decided(hypothesis, status))
    if (without := then["log_bf10_without_change"]) is not None:
        figure = big(without, protocol.stopping.log_bounds)
        sentences.append(f"This followed a change to the data or the protocol; without it, BF₁₀ = {figure}.")
    if status["rule_amended_before"]:
        sentences.append("The stopping rule itself had been amended.")
    if then["redrawn"]:
        sentences += _as_redrawn(protocol, hypothesis, then["redrawn"], status)
    return " ".join(sentences)


def _as_recorded(protocol: Protocol, hypothesis: Hypothesis, result: Json, status: Json) -> str:
    then, n = result["at_decision"], status["stopped_at"]
    text = f"The experiment stopped at n = {n:,}"
    if status["decided_by_closing"]:
        text = f"Not the rule but an owner ended the experiment, by closing it at n = {n:,}"
    if then["n"] != n:
        text += f" ({then['n']:,} for this hypothesis)"
    if status["amended_since"]:
        text += ", under the protocol as it then was,"
    if then["log_bf10"] is not None:
        figures = bayes_factor(then["log_bf10"], _as_decided(hypothesis, status), protocol.stopping.log_bounds)
        return f"{text} with {figures}."
    if then["reason"] == "erased":
        verdict = _recorded_verdict(hypothesis, result, status)
        return f"{text.rstrip(',')}: {verdict}. An erasure has destroyed its numbers."
    return f"{text} with no Bayes factor."


def _as_redrawn(protocol: Protocol, hypothesis: Hypothesis, point: Json, status: Json) -> list[str]:
    basis = "under the amended protocol" if status["amended_since"] else "on the data as they now are"
    opening = f"Recomputed {basis}, that look (n = {point['n']:,}) gives"
    if point["log_bf10"] is None:
        return [f"{opening} no Bayes factor: {point['reason']}."]
    figures = bayes_factor(point["log_bf10"], hypothesis.comparison, protocol.stopping.log_bounds)
    return [f"{opening} {figures}.", *caveats(protocol, point, hypothesis.comparison)]


def _why_inconclusive(protocol: Protocol, log_bf10: float, status: Json) -> str:
    lower, upper = protocol.stopping.log_bounds
    if status["amended_since"] or (lower, upper) == (-math.inf, math.inf):
        return "This counts as inconclusive."
    if lower + TIE < log_bf10 < upper - TIE:
        return "No threshold was reached."
    return "This counts as inconclusive: there were fewer observations than the rule needs, in all or in a group."


def rule(protocol: Protocol) -> str:
    if not (ends := endings(protocol)):
        return "The rule has no threshold, so the experiment runs until an owner closes it."
    return f"The rule looks {looks(protocol)}, and stops {ends}."


def looks(protocol: Protocol) -> str:
    stopping = protocol.stopping
    first, every, last = stopping.least_n(protocol.lead.group_count), stopping.every, stopping.last_n
    if isinstance(every, list):
        return f"at n = {listed([f'{n:,}' for n in every if first <= n <= (last or n)] or [f'{last:,}'])}"
    step = "each batch" if every == "batch" else "each observation" if every == 1 else f"every {every:,} observations"
    return f"after {step} from n = {first:,}"


def endings(protocol: Protocol, *, past: bool = False) -> str:
    stopping = protocol.stopping
    reaches, falls, narrows = ("reached", "fell", "narrowed") if past else ("reaches", "falls", "narrows")
    bounds = [f"{reaches} {threshold(stopping.upper_bound)}"] if stopping.upper_bound else []
    bounds += [f"{falls} to {threshold(stopping.lower_bound)}"] if stopping.lower_bound else []
    ends = [f"when BF₁₀ {' or '.join(bounds)}"] if bounds else []
    ends += [f"when the credible interval {narrows} to {stopping.width:g}"] if stopping.width else []
    ends += [f"at n = {stopping.last_n:,}"] if stopping.last_n else []
    return ", or ".join(ends)


def _standing(protocol: Protocol, hypothesis: Hypothesis, result: Json, status: Json) -> list[str]:
    now, comparison, bounds = result["log_bf10"], hypothesis.comparison, protocol.stopping.log_bounds
    if not result["at_decision"]:
        if now is None:
            return [f"With {count(result['n'])} there is no Bayes factor yet: {result['reason']}."]
        return [
            f"After {count(result['n'])}, {bayes_factor(now, comparison, bounds)}.",
            meaning(now, comparison, bounds),
            *caveats(protocol, result, comparison),
        ]
    sentences = [at_decision(protocol, hypothesis, result, status)]
    if now is not None and is_news(result):
        lead_in = f"With the overrun of {result['overrun']:,}" if result["overrun"] else "As the data now stand"
        sentences.append(f"{lead_in} (n = {result['n']:,}), {bayes_factor(now, comparison, bounds)}.")
        sentences += caveats(protocol, result, comparison)
    elif now is not None and result["log_bf10_unequal_variances"] is None:
        sentences.append(meaning(now, comparison, bounds))
    if result["overrun_disagrees"]:
        sentences.append(f"{disagreement(result)} Report both.")
    return sentences
