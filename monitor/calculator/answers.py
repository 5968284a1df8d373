"""The calculator's answers as JSON, for the command line, the API and the page alike."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.analysis.results import evidence
from monitor.results import (
    Calculated,
    CalculatedEvidence,
    CombinedEvidence,
    IntervalProbability,
    Json,
    PosteriorSummary,
    Product,
    RobustnessSummary,
)
from monitor.stats.arrays import require
from monitor.stats.combination import Combined
from monitor.stats.evidence import Evidence, Result
from monitor.stats.posterior import Posterior
from monitor.stats.sensitivity import Robustness

PRODUCT_MEANING = "every study has an effect of its own, against none has"


def of_evidence(
    result: Evidence, interval: Sequence[float | None] | None = None, robustness: Robustness | None = None
) -> CalculatedEvidence:
    """Give one study's evidence, with the probability of `interval` and the `robustness` if there are any."""
    comparison = result.comparison
    return CalculatedEvidence(
        **_calculated(result, result.posterior),
        prior=str(comparison.prior),
        direction=comparison.direction,
        null=None if comparison.null_interval else str(comparison.null),
        caveat=result.summary.caveat(comparison.prior),
        marginal_h1=_plain(result.marginal_h1),
        marginal_h0=_plain(result.marginal_h0),
        interval_probability=None if interval is None else probability_of(result.posterior, interval),
        robustness=None if robustness is None else _of_robustness(robustness),
    )


def probability_of(posterior: Posterior, interval: Sequence[float | None]) -> IntervalProbability:
    """Give the probability that the effect lies in [low, high]. An end that is None is open."""
    require("interval", len(interval) == 2, "must be [low, high].")
    low = -math.inf if interval[0] is None else interval[0]
    high = math.inf if interval[1] is None else interval[1]
    return IntervalProbability(
        prior=posterior.prior_probability(low, high), posterior=_plain(posterior.probability(low, high))
    )


def of_combination(result: Combined) -> CombinedEvidence:
    return CombinedEvidence(
        **_calculated(result, result.posterior),
        each_log_bf10=result.each_log_bf10.tolist(),
        product=Product(log_bf10=result.product_log_bf10, compares=PRODUCT_MEANING),
    )


def _of_robustness(result: Robustness) -> RobustnessSummary:
    return RobustnessSummary(**{name: _plain(value) for name, value in vars(result).items()})


def _calculated(result: Result, posterior: Posterior) -> Calculated:
    looks = [evidence(value, result.prior_odds) for value in result.log_values.tolist()]
    strength: Json = looks[0]
    if result.shape:
        strength = {key: [look[key] for look in looks] for key in strength}
    return Calculated(**strength, posterior=_of_posterior(posterior))


def _of_posterior(posterior: Posterior) -> PosteriorSummary:
    return PosteriorSummary(
        lower=_plain(posterior.lower),
        median=_plain(posterior.median),
        upper=_plain(posterior.upper),
        mean=_plain(posterior.mean),
        sd=_plain(posterior.sd),
        level=posterior.level,
        effect=posterior.effect,
        prior=str(posterior.prior),
        rates=[_of_posterior(rate) for rate in posterior.rates] or None,
    )


def _plain(value: Any) -> Any:
    """Turn an array, a tuple or one of NumPy's numbers into what JSON has."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, np.generic):
        return value.item()
    return value
