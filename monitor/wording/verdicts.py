"""A Bayes factor, its verdict and an estimate, in plain words."""

import math
from collections.abc import Sequence

from monitor.notation.phrases import chance, superscript, with_decimals
from monitor.results import Interval
from monitor.stats.categories import spell, strength
from monitor.stats.comparison import Comparison
from monitor.stopping import registry
from monitor.stopping.criteria.evidence import USUAL_THRESHOLD

SIMULATED = "These data are simulated."
FITS_NEITHER = (
    "The data fit neither hypothesis well: the effect lies away from what both predict, so this Bayes factor says only"
    " which of them is less wrong."
)
VERDICTS = {name: verdict.label for name, verdict in registry.VERDICTS.items()}
RECORDED_VERDICTS = VERDICTS | {registry.NO_VERDICT.name: "with no verdict"}
"""For a decision's event, which does not say whether the evidence was weak or had no threshold to reach."""
_USUAL_BOUNDS = (-math.log(USUAL_THRESHOLD), math.log(USUAL_THRESHOLD))
_ANY_SIDES = "the alternative", "the null hypothesis"
CHANGES = {
    "correction": "correction",
    "exclusion": "exclusion",
    "withdrawal": "batch withdrawn",
    "amendment": "amendment",
    "erasure": "erasure",
    "reopening": "reopened",
}


def big(log_value: float, log_bounds: Sequence[float] = _USUAL_BOUNDS) -> str:
    """A Bayes factor, with enough digits to show whether it has reached the thresholds."""
    mantissa, _, exponent = spell(log_value, log_bounds).partition("e")
    return f"{mantissa} × 10{superscript(exponent)}" if exponent else mantissa


def sides(comparison: Comparison | None) -> tuple[str, str]:
    """The alternative and the null, to follow "as likely with"."""
    if comparison is None or comparison.null.family != "point":
        return _ANY_SIDES
    if comparison.null_interval:
        return _sides_of_an_interval(comparison, *comparison.null_interval)
    null = comparison.null.centre
    if not comparison.axis.is_signed:
        noun = comparison.axis.noun
        null = comparison.axis.as_effect(null)
        relation = {"greater": "above", "less": "below"}.get(comparison.direction, "other than")
        alternative = f"a {noun} {relation} {null:g}" if _is_open(comparison) else f"the predicted {noun}"
        return alternative, f"a {noun} of {null:g}"
    if null != 0:
        return _ANY_SIDES
    if _is_symmetric(comparison):
        return "an effect", "no effect"
    signed = "a positive effect" if comparison.direction == "greater" else "a negative effect"
    return signed if _is_open(comparison) else "the predicted effect", "a zero effect"


def _sides_of_an_interval(comparison: Comparison, low: float, high: float) -> tuple[str, str]:
    if not low <= comparison.kind.default_null.centre <= high:
        return _ANY_SIDES
    if not _is_open(comparison):
        return "the predicted effect", "a negligible effect"
    sign = {"greater": "a positive", "less": "a negative"}.get(comparison.direction, "an")
    return f"{sign} effect that matters", "a negligible effect"


def _is_open(comparison: Comparison) -> bool:
    """Whether the prior spreads out from the null, rather than predicting an effect of some particular size."""
    return comparison.is_centred or comparison.prior == comparison.kind.default_prior


def _is_symmetric(comparison: Comparison) -> bool:
    return comparison.direction == "two-sided" and _is_open(comparison)


def evidence(log_bf10: float, comparison: Comparison | None) -> str:
    word = strength(log_bf10)
    if word == "no":
        return "no evidence either way"
    return f"{word} {favouring(comparison, null=log_bf10 < 0)}"


def favouring(comparison: Comparison | None, *, null: bool) -> str:
    alternative, null_side = sides(comparison)
    # Any other test favours the null when the effect is reversed too, so it cannot speak for "no effect".
    if null and comparison and not _is_symmetric(comparison):
        return f"evidence against {alternative}"
    return f"evidence for {null_side if null else alternative}"


def bayes_factor(log_bf10: float, comparison: Comparison | None, log_bounds: Sequence[float] = _USUAL_BOUNDS) -> str:
    inverse = f" (BF₀₁ = {big(-log_bf10, log_bounds)})" if log_bf10 < 0 else ""
    return f"BF₁₀ = {big(log_bf10, log_bounds)}{inverse}, {evidence(log_bf10, comparison)}"


def meaning(log_bf10: float, comparison: Comparison | None, log_bounds: Sequence[float] = _USUAL_BOUNDS) -> str:
    favoured, other = sides(comparison)
    if log_bf10 < 0:
        favoured, other = other, favoured
    return f"The data are {big(abs(log_bf10), log_bounds)} times as likely with {favoured} as with {other}."


def model_probability(probability_h1: float, comparison: Comparison | None) -> str:
    h1, h0 = sides(comparison)
    return (
        f"If one of these two hypotheses is true, the probability of {h1} rather than {h0} is {chance(probability_h1)}."
    )


def ends_of(posterior: Interval) -> list[str]:
    """Spell the median and then the interval's ends, all with the decimals that its width calls for."""
    return with_decimals(posterior.median, posterior.lower, posterior.upper, spread=posterior.upper - posterior.lower)


def interval(posterior: Interval, credible_level: float) -> str:
    median, lower, upper = ends_of(posterior)
    return f"{median}, {credible_level * 100:g}% credible interval {lower} to {upper}"
