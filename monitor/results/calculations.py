"""The calculator's answers. Where it was given a list of looks, each number is a list too."""

from monitor.results.base import Answer

PerLook = float | list[float]


class PosteriorSummary(Answer):
    """A posterior's credible interval and moments."""

    lower: PerLook
    median: PerLook
    upper: PerLook
    mean: PerLook | None
    """It is None, as `sd` is, where the tails are too heavy for it to exist."""
    sd: PerLook | None
    level: float
    """That of the credible interval."""
    effect: str
    """The name of what it is the posterior of."""
    prior: str
    rates: "list[PosteriorSummary] | None" = None
    """Each group's own posterior, where the groups have separate rates."""


class IntervalProbability(Answer):
    """The probability that the effect lies in an interval, before and after the data."""

    prior: float | None
    """It is None under a flat prior."""
    posterior: PerLook


class RobustnessSummary(Answer):
    """The Bayes factor under other scales of the prior, from a hundredth to a hundred times the stated one."""

    scales: list[float]
    log_bf10: list[float]
    stated_scale: float
    stated_log_bf10: float
    best_scale: float
    """The scale at which the Bayes factor is largest."""
    best_log_bf10: float
    log_bounds: list[float]
    """The logarithms of the lower and upper thresholds, which define a verdict."""
    verdict: str
    same_verdict: list[float | None]
    """The ends of the stretch of scales that share the stated one's verdict; None where the search ends first."""


class Calculated(Answer):
    """What the answers of `calculate` and `combine` have in common."""

    log_bf10: PerLook
    bf10: float | list[float | None] | None
    """It is None when it is too large or too small to be written as a number."""
    category: str | list[str]
    probability_h1: PerLook
    posterior: PosteriorSummary


class CalculatedEvidence(Calculated):
    """The evidence from one study's summary statistics."""

    prior: str
    direction: str
    null: str | None
    """It is None under a null interval."""
    caveat: str | None = None
    """It is given where the Bayes factor is known to mislead, at any of the looks."""
    marginal_h1: PerLook | None = None
    """For an estimate, its density under the alternative."""
    marginal_h0: PerLook | None = None
    interval_probability: IntervalProbability | None = None
    """It is given if an `interval` was asked about."""
    robustness: RobustnessSummary | None = None
    """It is given if it was asked for."""


class Product(Answer):
    """The product of the studies' own Bayes factors, which answers another question."""

    log_bf10: float
    compares: str


class CombinedEvidence(Calculated):
    """The evidence from several studies, supposing that they share one effect."""

    each_log_bf10: list[float]
    product: Product
