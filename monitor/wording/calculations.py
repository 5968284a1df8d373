"""The calculator's answers in words."""

import math
from collections.abc import Sequence

from monitor.notation import phrases
from monitor.results import CalculatedEvidence, CombinedEvidence, Interval, IntervalProbability
from monitor.results.calculations import PerLook
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import Robustness
from monitor.wording import verdicts

_STANDINGS = {
    "h1": "reaches the upper threshold",
    "h0": "reaches the lower threshold",
    "inconclusive": "reaches no threshold",
}


def in_words(
    answer: CalculatedEvidence | CombinedEvidence,
    comparison: Comparison,
    interval: Sequence[float | None] | None = None,
) -> list[str]:
    """Give a headline and the sentences under it, for an answer about one look."""
    log_bf10 = _one(answer.log_bf10)
    posterior = answer.posterior
    ends = Interval(lower=_one(posterior.lower), median=_one(posterior.median), upper=_one(posterior.upper))
    headline = f"{verdicts.bayes_factor(log_bf10, comparison)}."
    probability = verdicts.model_probability(_one(answer.probability_h1), comparison)
    lines = [
        verdicts.meaning(log_bf10, comparison),
        f"The prior is {comparison.prior.spelt()}, {comparison.direction}. {probability}",
        f"The {posterior.effect} is {verdicts.interval(ends, posterior.level)}.",
    ]
    if isinstance(answer, CombinedEvidence):
        return [f"With one effect shared by all studies, {headline}", *lines, _product(answer)]
    if answer.caveat:
        lines.insert(0, answer.caveat)
    if answer.marginal_h1 is not None:
        lines.append(
            f"The likelihood of the data is {answer.marginal_h1:.4g} given the theory, and"
            f" {answer.marginal_h0:.4g} given the null."
        )
    if interval and answer.interval_probability:
        lines.append(within(posterior.effect, interval, answer.interval_probability))
    return [headline, *lines]


def _one(value: PerLook) -> float:
    assert not isinstance(value, list), "Only an answer about one look is put into words."
    return value


def _product(answer: CombinedEvidence) -> str:
    each = phrases.listed([verdicts.big(one) for one in answer.each_log_bf10])
    return (
        f"The studies' own Bayes factors are {each}. Their product, {verdicts.big(answer.product.log_bf10)}, answers"
        f" another question: {answer.product.compares}."
    )


def within(effect: str, interval: Sequence[float | None], chances: IntervalProbability) -> str:
    low, high = interval
    where = "anywhere"
    if low is not None:
        where = f"above {low:g}" if high is None else f"between {low:g} and {high:g}"
    elif high is not None:
        where = f"below {high:g}"
    before = "" if chances.prior is None else f"; before the data it was {phrases.chance(chances.prior)}"
    return f"The probability that the {effect} lies {where} is {phrases.chance(_one(chances.posterior))}{before}."


def robustness(found: Robustness) -> str:
    """Say over which scales of the prior the verdict holds, and where the Bayes factor is largest."""
    stated = phrases.rounded(found.stated_scale)
    best = phrases.rounded(found.best_scale)
    first = phrases.rounded(found.scales[0])
    last = phrases.rounded(found.scales[-1])
    standing = ""
    if any(map(math.isfinite, found.log_bounds)):
        standing = f" {_STANDINGS[found.verdict]} for any scale{_stretch(*found.same_verdict)}, and"
    return (
        f"The prior's scale is {stated}. Among scales from {first} to {last}, the Bayes factor{standing} is largest at"
        f" a scale of {best}, where BF₁₀ = {verdicts.big(found.best_log_bf10)}."
    )


def _stretch(low: float | None, high: float | None) -> str:
    if low and high:
        return f" from {phrases.rounded(low)} to {phrases.rounded(high)}"
    if low:
        return f" above {phrases.rounded(low)}"
    if high:
        return f" below {phrases.rounded(high)}"
    return ""
