"""`monitor.calculate`, `monitor.combine` and `monitor.robustness`: each checks its arguments and calls `stats`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

from numpy.typing import ArrayLike

from monitor.calculator.arguments import read_credible_level, read_odds, read_studies, read_summary, summary_kind
from monitor.stats.arrays import as_float, require
from monitor.stats.combination import MOST_STUDIES, Combined, pool, require_one_scale
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import Evidence
from monitor.stats.sensitivity import Robustness, vary_scale


def calculate(
    summary: str,
    *,
    prior: str | None = None,
    direction: str = "two-sided",
    null: str | None = None,
    null_interval: Sequence[float] | None = None,
    estimation_prior: str | None = None,
    prior_odds: float = 1,
    level: float = 0.95,
    **statistics: ArrayLike | None,
) -> Evidence:
    """Return the Bayes factor and posterior from summary statistics. Each may be an array, with a value for each look.

    >>> calculate("t", t=3.5, n1=20, n2=20)
    <BF10 = 26.7: strong evidence for H1>
    """
    kind = summary_kind(summary)
    data, shape = read_summary(kind, statistics)
    comparison = Comparison.checked(
        kind,
        prior=prior,
        direction=direction,
        null=null,
        null_interval=null_interval,
        estimation_prior=estimation_prior,
    )
    log_bf10 = comparison.log_bf10(data)
    return Evidence(log_bf10, shape, read_odds(prior_odds), data, comparison, read_credible_level(level))


def combine(
    studies: Sequence[Mapping[str, Any]],
    *,
    prior: str | None = None,
    direction: str = "two-sided",
    null: str | None = None,
    null_interval: Sequence[float] | None = None,
    estimation_prior: str | None = None,
    prior_odds: float = 1,
    level: float = 0.95,
) -> Combined:
    """Combine studies that share one effect. Each is a `summary` name with its numbers; the options are `calculate`'s.

    >>> combine([{"summary": "t", "t": 2.1, "n1": 30}, {"summary": "t", "t": 1.8, "n1": 45}])
    <BF10 = 3.85: moderate evidence for H1>
    """
    summaries = read_studies(studies)
    require("studies", len(summaries) >= 2, f"give from 2 to {MOST_STUDIES} studies.")
    require_one_scale({summary.scale for summary in summaries})
    comparison = Comparison.checked(
        type(summaries[0]),
        prior=prior,
        direction=direction,
        null=null,
        null_interval=null_interval,
        estimation_prior=estimation_prior,
    )
    return pool(summaries, comparison, read_odds(prior_odds), read_credible_level(level))


def robustness(
    summary: str, *, upper: float = 4, lower: float | None = None, **arguments: ArrayLike | str | None
) -> Robustness:
    """Vary the prior's scale, given the arguments of `calculate` for one look and the thresholds of a verdict."""
    evidence = calculate(summary, **cast(dict[str, Any], arguments))
    require("summary", not evidence.shape, "robustness takes one look: numbers, not arrays.")
    upper = as_float("upper", upper)
    require("upper", upper > 1, "must be above 1.")
    lower = 1 / upper if lower is None else as_float("lower", lower)
    require("lower", 0 < lower < 1, "must lie between 0 and 1.")
    return vary_scale(evidence.summary, evidence.comparison, math.log(lower), math.log(upper))
