"""The calculator's answers as JSON, for the command line, the API and the page alike."""

import math
from typing import Any

import numpy as np

from monitor.analysis.results import Json, evidence
from monitor.stats.arrays import require
from monitor.stats.combination import Combined
from monitor.stats.evidence import Evidence, Result
from monitor.stats.posterior import Posterior
from monitor.stats.sensitivity import Robustness

PRODUCT_MEANING = "every study has an effect of its own, against none has"


def of_evidence(result: Evidence, interval: Any = None) -> Json:
    """Return a result as JSON. `interval` asks for the probability of [low, high]; an end that is None is open."""
    comparison = result.comparison
    answer = _of_result(result) | {"prior": str(comparison.prior), "direction": comparison.direction}
    answer["null"] = None if comparison.null_interval else str(comparison.null)
    answer["posterior"] = _of_posterior(result.posterior)
    if result.marginal_h1 is not None:
        answer |= {"marginal_h1": _plain(result.marginal_h1), "marginal_h0": _plain(result.marginal_h0)}
    if interval is not None:
        answer["interval_probability"] = probability_of(result.posterior, interval)
    return answer


def probability_of(posterior: Posterior, interval: Any) -> Json:
    require("interval", len(interval) == 2, "must be [low, high].")
    low = -math.inf if interval[0] is None else interval[0]
    high = math.inf if interval[1] is None else interval[1]
    return {"prior": posterior.prior_probability(low, high), "posterior": _plain(posterior.probability(low, high))}


def of_combination(result: Combined) -> Json:
    return _of_result(result) | {
        "posterior": _of_posterior(result.posterior),
        "each_log_bf10": result.each_log_bf10.tolist(),
        "product": {"log_bf10": result.product_log_bf10, "compares": PRODUCT_MEANING},
    }


def of_robustness(result: Robustness) -> Json:
    return {name: _plain(value) for name, value in vars(result).items()}


def _of_result(result: Result) -> Json:
    looks = [evidence(value, result.prior_odds) for value in result.log_values.tolist()]
    if not result.shape:
        return looks[0]
    return {key: [look[key] for look in looks] for key in evidence(None)}


def _of_posterior(posterior: Posterior) -> Json:
    found = {name: _plain(getattr(posterior, name)) for name in ("lower", "median", "upper", "mean", "sd")}
    found |= {"level": posterior.level, "effect": posterior.effect, "prior": str(posterior.prior)}
    if posterior.rates:
        found["rates"] = [_of_posterior(rate) for rate in posterior.rates]
    return found


def _plain(value: Any) -> Any:
    """Return NumPy's arrays and numbers, and tuples, as what JSON has for them."""
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return list(value)
    return value
