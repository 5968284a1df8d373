"""Where an experiment stands, in words: the headline, and the sentences under it."""

import math
from datetime import datetime

from monitor.analysis.results import Json
from monitor.figures.wording import bayes_factor, big, count, evidence, favouring, listed, meaning, threshold
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.comparison import Comparison

AFTER_CHANGE = "This decision followed a change to the data or the protocol, or a reopening."
OVERRUN_DISAGREES = "All the data together disagree with the decision: they would not give its verdict."
LAPSES = {
    "verdict": "After a change to the data or the protocol, the evidence at that look gives another verdict.",
    "too few": "After a change, that look has fewer observations than the rule needs (min_n or min_per_group).",
    "not last": "After a change to the data or the protocol, the rule would have gone on at that look.",
}


def _verdict(hypothesis: Hypothesis, result: Json, status: Json) -> str:
    name, value, comparison = result["verdict"], result["at_decision"]["log_bf10"], _as_decided(hypothesis, status)
    if name in ("precise", "inconclusive"):
        return "the estimate is precise enough" if name == "precise" else "the evidence is inconclusive"
    return favouring(comparison, null=name == "h0") if value is None else evidence(value, comparison)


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
    words = [_verdict(h, r, status) for h, r in pairs]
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
    then, n = result["at_decision"], status["stopped_at"]
    value, text = then["log_bf10"], f"The experiment stopped at n = {n:,}"
    if status["decided_by_closing"]:
        text = f"Not the rule but an owner ended the experiment, by closing it at n = {n:,}"
    if then["n"] != n:
        text += f" ({then['n']:,} for this hypothesis)"
    if status["amended_since"]:
        text += ", under the protocol as it then was,"
    if value is not None:
        sentences = [f"{text} with {bayes_factor(value, _as_decided(hypothesis, status))}."]
    elif then.get("reason") == "erased":
        sentences = [
            f"{text.rstrip(',')}: {_verdict(hypothesis, result, status)}. An erasure has destroyed its numbers."
        ]
    else:
        sentences = [f"{text} with no Bayes factor."]
    if not hypothesis.decides:
        sentences.append("This test was only watched, and did not bear on the stop.")
    elif result["verdict"] == "precise":
        sentences.append("The credible interval was narrow enough.")
    elif result["verdict"] == "inconclusive" and value is not None:
        sentences.append(_why_inconclusive(protocol, value, status))
    if (without := then["log_bf10_without_change"]) is not None:
        sentences.append(f"This followed a change to the data or the protocol; without it, BF₁₀ = {big(without)}.")
    if status["rule_amended_before"]:
        sentences.append("The stopping rule itself had been amended.")
    return " ".join(sentences)


def _why_inconclusive(protocol: Protocol, log_bf10: float, status: Json) -> str:
    lower, upper = protocol.stopping.log_bounds
    if status["amended_since"] or (lower, upper) == (-math.inf, math.inf):
        return "This counts as inconclusive."
    if lower < log_bf10 < upper:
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
    now, then, comparison = result["log_bf10"], result["at_decision"], hypothesis.comparison
    if not then:
        if now is None:
            return [f"With {count(result['n'])} there is no Bayes factor yet: {result['reason']}."]
        return [f"After {count(result['n'])}, {bayes_factor(now, comparison)}.", meaning(now, comparison)]
    sentences = [at_decision(protocol, hypothesis, result, status)]
    if now is not None and (then["n"], then["log_bf10"]) != (result["n"], now):
        lead_in = f"With the overrun of {result['overrun']:,}" if result["overrun"] else "As the data now stand"
        sentences.append(f"{lead_in} (n = {result['n']:,}), {bayes_factor(now, comparison)}.")
    elif now is not None:
        sentences.append(meaning(now, comparison))
    if result["overrun_disagrees"]:
        sentences.append(f"{OVERRUN_DISAGREES} Report both.")
    return sentences
