"""Numbers and evidence in plain words, for pages, the command line and alerts alike."""

import math
from collections.abc import Sequence

from monitor.analysis.results import Json
from monitor.stats import axes
from monitor.stats.categories import spell, strength
from monitor.stats.comparison import Comparison

SIMULATED = "These data are simulated."
VERDICTS = {"h1": "for H1", "h0": "for H0", "precise": "precise enough", "inconclusive": "inconclusive"}
_ANY_SIDES = "the alternative", "the null hypothesis"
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
    if value < 1 and math.isclose(2 / value, round(2 / value)):
        return f"1/{threshold(round(2 / value) / 2)}"
    return f"{value:,.4g}" if value < 1000 else f"{value:,.0f}"


def rounded(value: float) -> str:
    """To three digits, as 1,450 and not 1.45e+03."""
    return f"{float(f'{value:.3g}'):,.15g}"


def figures(*values: float, spread: float) -> list[str]:
    """With as many decimals as show `spread` to two digits, and at least two if it is under 10."""
    decimals = max(1 - math.floor(math.log10(spread)), 2 * (spread < 10)) if spread > 0 else 2
    form = f"z,.{decimals}f" if decimals <= 8 and max(map(abs, values)) < 1e15 else ".4g"
    return [format(value, form).replace("-", "−") for value in values]


def sides(comparison: Comparison | None) -> tuple[str, str]:
    """The alternative and the null, to follow "evidence for"."""
    if comparison is None:
        return _ANY_SIDES
    null = comparison.null
    if comparison.null_interval:
        return "an effect that matters", "a negligible effect"
    if comparison.axis is axes.RATE and null.family == "point" and comparison.prior.family != "point":
        relation = {"greater": "above", "less": "below"}.get(comparison.direction, "other than")
        return f"a rate {relation} {null.centre:g}", f"a rate of {null.centre:g}"
    if null.family == "point" and null.centre == 0:
        sign = {"greater": "a positive", "less": "a negative"}.get(comparison.direction, "an")
        return f"{sign} effect", "no effect"
    return _ANY_SIDES


def evidence(log_bf10: float, comparison: Comparison | None) -> str:
    if (word := strength(log_bf10)) == "no":
        return "no evidence either way"
    return f"{word} {favouring(comparison, null=log_bf10 < 0)}"


def favouring(comparison: Comparison | None, *, null: bool) -> str:
    # A one-sided test favours the null when the effect is reversed too, so it cannot speak for "no effect".
    if null and comparison and comparison.direction != "two-sided":
        return f"evidence against {sides(comparison)[0]}"
    return f"evidence for {sides(comparison)[null]}"


def bayes_factor(log_bf10: float, comparison: Comparison | None) -> str:
    inverse = f" (BF₀₁ = {big(-log_bf10)})" if log_bf10 < 0 else ""
    return f"BF₁₀ = {big(log_bf10)}{inverse}, {evidence(log_bf10, comparison)}"


def meaning(log_bf10: float, comparison: Comparison) -> str:
    favoured, other = sides(comparison)[:: 1 if log_bf10 >= 0 else -1]
    return f"The data are {big(abs(log_bf10))} times as likely with {favoured} as with {other}."


def chance(probability: float) -> str:
    return "over 0.999" if probability > 0.999 else "under 0.001" if probability < 0.001 else f"{probability:.3f}"


def model_probability(probability_h1: float, comparison: Comparison) -> str:
    h1, h0 = sides(comparison)
    return (
        f"If one of these two hypotheses is true, the probability of {h1} rather than {h0} is {chance(probability_h1)}."
    )


def ends_of(posterior: Json) -> list[str]:
    """The median, then the interval's ends."""
    ends = (posterior[key] for key in ("median", "lower", "upper"))
    return figures(*ends, spread=posterior["upper"] - posterior["lower"])


def interval(posterior: Json, level: float) -> str:
    median, lower, upper = ends_of(posterior)
    return f"{median}, {level * 100:g}% credible interval {lower} to {upper}"
