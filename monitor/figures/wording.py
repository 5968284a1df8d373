"""Results in plain words. Pages, the command line and alerts all speak through these functions."""

import math
from collections.abc import Sequence
from datetime import datetime

from monitor.analysis.results import Json
from monitor.protocol import Hypothesis, Protocol
from monitor.stats import axes
from monitor.stats.categories import spell, strength
from monitor.stats.comparison import Comparison

SIMULATED = "These data are simulated."
AFTER_CHANGE = "This decision followed a change to the data or the protocol, or a reopening."
OVERRUN_DISAGREES = "All the data together disagree with the decision."
LAPSES = {
    "verdict": "After a change to the data or the protocol, the evidence at that look gives another verdict.",
    "too few": "After a change, that look has fewer observations than the rule needs (min_n or min_per_group).",
    "not last": "After a change, that look is no longer the last one, and the rule would have gone on.",
}
CHANGES = {
    "correction": "correction",
    "exclusion": "exclusion",
    "withdrawal": "batch withdrawn",
    "amendment": "amendment",
    "erasure": "erasure",
    "reopening": "reopened",
}


def count(n: int, noun: str = "observation") -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('ch') else 's'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def big(log_value: float) -> str:
    mantissa, _, exponent = spell(log_value).partition("e")
    return f"{mantissa} × 10{superscript(exponent)}" if exponent else mantissa


def superscript(number: str | int) -> str:
    return str(number).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def threshold(value: float) -> str:
    if value < 1 and math.isclose(1 / value, round(1 / value)):
        return f"1/{round(1 / value):,}"
    return f"{value:,.4g}" if value < 1000 else f"{value:,.0f}"


def rounded(value: float) -> str:
    """To three digits, as 1,450 and not 1.45e+03."""
    return f"{float(f'{value:.3g}'):,.15g}"


def figures(*values: float, spread: float) -> list[str]:
    """With as many decimals as show `spread` to two digits, and at least two if it is under 10."""
    decimals = max(1 - math.floor(math.log10(spread)), 2 * (spread < 10)) if spread > 0 else 2
    form = f"z,.{decimals}f" if decimals <= 8 and max(map(abs, values)) < 1e15 else ".4g"
    return [format(value, form).replace("-", "−") for value in values]


def sides(comparison: Comparison) -> tuple[str, str]:
    """The alternative and the null, to follow "evidence for"."""
    null = comparison.null
    if comparison.null_interval:
        return "an effect that matters", "a negligible effect"
    if comparison.axis is axes.RATE and null.family == "point" and comparison.prior.family != "point":
        relation = {"greater": "above", "less": "below"}.get(comparison.direction, "other than")
        return f"a rate {relation} {null.centre:g}", f"a rate of {null.centre:g}"
    if null.family == "point" and null.centre == 0:
        return "an effect", "no effect"
    return "the alternative", "the null hypothesis"


def evidence(log_bf10: float, comparison: Comparison) -> str:
    if (word := strength(log_bf10)) == "no":
        return "no evidence either way"
    return f"{word} evidence for {sides(comparison)[log_bf10 < 0]}"


def bayes_factor(log_bf10: float, comparison: Comparison) -> str:
    inverse = f" (BF₀₁ = {big(-log_bf10)})" if log_bf10 < 0 else ""
    return f"BF₁₀ = {big(log_bf10)}{inverse}, {evidence(log_bf10, comparison)}"


def meaning(log_bf10: float, comparison: Comparison) -> str:
    favoured, other = sides(comparison)[:: 1 if log_bf10 >= 0 else -1]
    return f"The data are {big(abs(log_bf10))} times as likely with {favoured} as with {other}."


def model_probability(probability_h1: float, comparison: Comparison) -> str:
    h1, h0 = sides(comparison)
    chance = (
        "over 0.999" if probability_h1 > 0.999 else "under 0.001" if probability_h1 < 0.001 else f"{probability_h1:.3f}"
    )
    return f"If one of these two hypotheses is true, the probability of {h1} rather than {h0} is {chance}."


def interval(posterior: Json, level: float) -> str:
    lower, median, upper = figures(
        *(posterior[k] for k in ("lower", "median", "upper")), spread=posterior["upper"] - posterior["lower"]
    )
    return f"{median}, {level * 100:g}% credible interval {lower} to {upper}"


def verdict(hypothesis: Hypothesis, name: str, log_bf10: float | None) -> str:
    if name in ("precise", "inconclusive"):
        return "the estimate is precise enough" if name == "precise" else "the evidence is inconclusive"
    if log_bf10 is None:
        return f"evidence for {sides(hypothesis.comparison)[name == 'h0']}"
    return evidence(log_bf10, hypothesis.comparison)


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
    words = [verdict(h, r["verdict"], r["at_decision"]["log_bf10"]) for h, r in pairs]
    if len(pairs) != 1:
        words = [f"{phrase} ({h.name})" for phrase, (h, _) in zip(words, pairs, strict=True)]
    return f"Stop: {listed(words)}" if 0 < len(words) <= 3 else "Stop: the rule has been met"


def explanation(protocol: Protocol | None, status: Json) -> list[str]:
    """The sentences under the headline."""
    results = status["hypotheses"]
    if protocol is None or status.get("blind"):
        where = (
            f"The stopping rule was met at n = {status['stopped_at']:,}."
            if status["stop"]
            else f"{count(max(r['n'] for r in results))} so far."
        )
        return [f"{where} You are blind to the evidence."]
    sentences = []
    for hypothesis, result in zip(protocol.hypotheses, results, strict=True):
        text = " ".join(_standing(protocol, hypothesis, result))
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
        "Stopped: end collection, then close it": status["stop"] and not status["closed"],
        "The overrun disagrees": not status["closed"] and any(h.get("overrun_disagrees") for h in status["hypotheses"]),
        "A batch was refused": status["refused_at"] and not status["closed"],
        "An alert is not arriving": status["alert_failing"],
        "The analysis is failing": status["analysis_failing"],
        f"No data for {quiet_days} days": quiet_days >= 7,
    }
    return [words for words, applies in reasons.items() if applies]


def at_decision(protocol: Protocol, hypothesis: Hypothesis, result: Json) -> str:
    then, (lower, upper) = result["at_decision"], protocol.stopping.log_bounds
    value, text = then["log_bf10"], f"The experiment stopped at n = {then['n']:,}"
    text += "." if value is None else f" with {bayes_factor(value, hypothesis.comparison)}."
    if result["verdict"] == "inconclusive" and value is not None and not lower < value < upper:
        text += " This counts as inconclusive: there were fewer observations than the rule needs, in all or in a group."
    elif result["verdict"] in ("inconclusive", "precise"):
        text += " Neither threshold was reached" + (
            ", but the interval was narrow enough." if result["verdict"] == "precise" else "."
        )
    if (without := then["log_bf10_without_change"]) is not None:
        text += f" This followed a change to the data or the protocol; without it, BF₁₀ = {big(without)}."
    return text


def rule(protocol: Protocol) -> str:
    stopping, lead = protocol.stopping, protocol.lead
    first, every = stopping.least_n(lead.group_count), stopping.every
    bounds = [f"reaches {threshold(stopping.upper_bound)}"] if stopping.upper_bound else []
    bounds += [f"falls to {threshold(stopping.lower_bound)}"] if stopping.lower_bound else []
    ends = [f"when BF₁₀ {' or '.join(bounds)}"] if bounds else []
    ends += [f"when the credible interval narrows to {stopping.width:g}"] if stopping.width else []
    ends += [f"at n = {stopping.last_n:,}"] if stopping.last_n else []
    if isinstance(every, list):
        looks = (
            "at n ="
            f" {listed([f'{n:,}' for n in every if first <= n <= (stopping.last_n or n)] or [f'{stopping.last_n:,}'])}"
        )
    else:
        step = (
            "each batch" if every == "batch" else "each observation" if every == 1 else f"every {every:,} observations"
        )
        looks = f"after {step} from n = {first:,}"
    if not ends:
        return "The rule has no threshold, so the experiment runs until an owner closes it."
    return f"The rule looks {looks}, and stops {', or '.join(ends)}."


def _standing(protocol: Protocol, hypothesis: Hypothesis, result: Json) -> list[str]:
    now, then, comparison = result["log_bf10"], result["at_decision"], hypothesis.comparison
    if not then:
        if now is None:
            return [f"With {count(result['n'])} there is no Bayes factor yet: {result['reason']}."]
        return [f"After {count(result['n'])}, {bayes_factor(now, comparison)}.", meaning(now, comparison)]
    sentences = [at_decision(protocol, hypothesis, result)]
    if now is not None and (then["n"], then["log_bf10"]) != (result["n"], now):
        lead_in = f"With the overrun of {result['overrun']:,}" if result["overrun"] else "As the data now stand"
        sentences.append(f"{lead_in} (n = {result['n']:,}), {bayes_factor(now, comparison)}.")
    elif now is not None:
        sentences.append(meaning(now, comparison))
    if result["overrun_disagrees"]:
        sentences.append(f"{OVERRUN_DISAGREES} Report both.")
    return sentences
