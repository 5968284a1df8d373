"""The calculator's answers in words."""

from collections.abc import Sequence

from monitor.analysis.results import Json
from monitor.figures import wording
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import Robustness

_STANDINGS = {
    "h1": "reaches the upper threshold",
    "h0": "reaches the lower threshold",
    "inconclusive": "stays between the thresholds",
}


def in_words(answer: Json, comparison: Comparison, interval: Sequence[float | None] | None = None) -> list[str]:
    value, posterior = answer["log_bf10"], answer["posterior"]
    supposing = "With one effect shared by all studies, " if "product" in answer else ""
    lines = [
        f"{supposing}{wording.bayes_factor(value, comparison)}.",
        wording.meaning(value, comparison),
        (
            f"The prior is {comparison.prior.spelt()}, {comparison.direction}."
            f" {wording.model_probability(answer['probability_h1'], comparison)}"
        ),
        f"The {posterior['effect']} is {wording.interval(posterior, posterior['level'])}.",
    ]
    if "marginal_h1" in answer:
        lines.append(
            f"The likelihood of the data is {answer['marginal_h1']:.4g} given the theory, and"
            f" {answer['marginal_h0']:.4g} given the null."
        )
    if interval and (chances := answer.get("interval_probability")):
        low, high = interval
        where = f"below {high:g}" if low is None else f"above {low:g}"
        if low is not None and high is not None:
            where = f"between {low:g} and {high:g}"
        before = "" if chances["prior"] is None else f"; before the data it was {chances['prior']:.3g}"
        lines.append(f"The probability that it lies {where} is {chances['posterior']:.3g}{before}.")
    if product := answer.get("product"):
        each = wording.listed([wording.big(one) for one in answer["each_log_bf10"]])
        lines.append(
            f"The studies' own Bayes factors are {each}. Their product, {wording.big(product['log_bf10'])}, answers"
            f" another question: {product['compares']}."
        )
    return lines


def robustness(found: Robustness) -> str:
    low, high = found.same_verdict
    if low and high:
        stretch = f"for any scale from {low:.3g} to {high:.3g}"
    elif low or high:
        stretch = f"for any scale above {low:.3g}" if low else f"for any scale below {high:.3g}"
    else:
        stretch = "for any scale"
    return (
        f"The prior's scale is {found.stated_scale:.3g}. The Bayes factor {_STANDINGS[found.verdict]} {stretch}"
        f" (searching from {found.scales[0]:.3g} to {found.scales[-1]:.3g}). It is largest at a scale of"
        f" {found.best_scale:.3g}, where BF₁₀ = {wording.big(found.best_log_bf10)}."
    )
