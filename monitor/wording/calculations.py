"""The calculator's answers in words."""

import math
from collections.abc import Sequence

from monitor.analysis.results import Json
from monitor.notation import phrases
from monitor.results import Interval
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import Robustness
from monitor.wording import verdicts

_STANDINGS = {
    "h1": "reaches the upper threshold",
    "h0": "reaches the lower threshold",
    "inconclusive": "reaches no threshold",
}


def in_words(answer: Json, comparison: Comparison, interval: Sequence[float | None] | None = None) -> list[str]:
    value = answer["log_bf10"]
    posterior = answer["posterior"]
    ends = Interval(lower=posterior["lower"], median=posterior["median"], upper=posterior["upper"])
    supposing = "With one effect shared by all studies, " if "product" in answer else ""
    lines = [
        f"{supposing}{verdicts.bayes_factor(value, comparison)}.",
        verdicts.meaning(value, comparison),
        (
            f"The prior is {comparison.prior.spelt()}, {comparison.direction}."
            f" {verdicts.model_probability(answer['probability_h1'], comparison)}"
        ),
        f"The {posterior['effect']} is {verdicts.interval(ends, posterior['level'])}.",
    ]
    if "marginal_h1" in answer:
        lines.append(
            f"The likelihood of the data is {answer['marginal_h1']:.4g} given the theory, and"
            f" {answer['marginal_h0']:.4g} given the null."
        )
    if interval and (chances := answer.get("interval_probability")):
        lines.append(within(posterior["effect"], interval, chances))
    if product := answer.get("product"):
        each = phrases.listed([verdicts.big(one) for one in answer["each_log_bf10"]])
        lines.append(
            f"The studies' own Bayes factors are {each}. Their product, {verdicts.big(product['log_bf10'])}, answers"
            f" another question: {product['compares']}."
        )
    return lines


def within(effect: str, interval: Sequence[float | None], chances: Json) -> str:
    low, high = interval
    where = "anywhere"
    if low is not None:
        where = f"above {low:g}" if high is None else f"between {low:g} and {high:g}"
    elif high is not None:
        where = f"below {high:g}"
    before = "" if chances["prior"] is None else f"; before the data it was {phrases.chance(chances['prior'])}"
    return f"The probability that the {effect} lies {where} is {phrases.chance(chances['posterior'])}{before}."


def robustness(found: Robustness) -> str:
    low, high = (end and phrases.rounded(end) for end in found.same_verdict)
    stated, best, first, last = map(phrases.rounded, (found.stated_scale, found.best_scale, *found.scales[[0, -1]]))
    stretch = f" from {low} to {high}" if low and high else f" above {low}" if low else f" below {high}" if high else ""
    bounded = any(map(math.isfinite, found.log_bounds))
    standing = f" {_STANDINGS[found.verdict]} for any scale{stretch}, and" if bounded else ""
    return (
        f"The prior's scale is {stated}. Among scales from {first} to {last}, the Bayes factor{standing} is largest at"
        f" a scale of {best}, where BF₁₀ = {verdicts.big(found.best_log_bf10)}."
    )
