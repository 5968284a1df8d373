"""`monitor.calculate`: summary statistics in, a Bayes factor and a posterior out."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.stats import categories
from monitor.stats.arrays import Figure, Floats, as_float, expit, require, shaped
from monitor.stats.comparison import Comparison
from monitor.stats.posterior import EffectPosterior, Posterior
from monitor.stats.summaries import Estimate, Summary, TwoProportions, read_summary, summary_kind

LARGEST_LOG = math.log(sys.float_info.max)


@dataclass(frozen=True)
class Result:
    """What follows from a log Bayes factor alone."""

    log_values: Floats
    shape: tuple[int, ...]
    prior_odds: float

    @property
    def log_bf10(self) -> Figure:
        return shaped(self.log_values, self.shape)

    @property
    def bf10(self) -> Figure:
        """Stops growing at the largest float, about 1.8e308; `log_bf10` does not."""
        return shaped(np.exp(np.minimum(self.log_values, LARGEST_LOG)), self.shape)

    @property
    def bf01(self) -> Figure:
        return shaped(np.exp(np.minimum(-self.log_values, LARGEST_LOG)), self.shape)

    @property
    def category(self) -> Any:
        words = [categories.category(value) for value in self.log_values.tolist()]
        return np.reshape(words, self.shape) if self.shape else words[0]

    @property
    def probability_h1(self) -> Figure:
        """The probability of the alternative, supposing that one of these two hypotheses is true."""
        return shaped(expit(self.log_values + math.log(self.prior_odds)), self.shape)

    def __repr__(self) -> str:
        if self.shape:
            return f"<Bayes factors at {self.log_values.size} looks>"
        return f"<BF10 = {categories.spell(self.log_values[0])}: {self.category}>"


@dataclass(frozen=True, repr=False)
class Evidence(Result):
    summary: Summary
    comparison: Comparison
    level: float

    @cached_property
    def posterior(self) -> Posterior:
        return posterior_of(self.summary, self.comparison, self.level, self.shape)

    @cached_property
    def _marginals(self) -> list[Figure | None]:
        if not isinstance(self.summary, Estimate):
            return [None, None]
        logs = self.comparison.log_marginals(self.summary.likelihood(self.comparison.prior))
        return [shaped(np.exp(log + self.summary.log_peak_density()), self.shape) for log in logs]

    @property
    def marginal_h1(self) -> Figure | None:
        """For an `estimate`, its density under the alternative, as Dienes's calculator prints it."""
        return self._marginals[0]

    @property
    def marginal_h0(self) -> Figure | None:
        return self._marginals[1]


def calculate(
    summary: str,
    *,
    prior: str | None = None,
    direction: str = "two-sided",
    null: str | None = None,
    null_interval: Any = None,
    estimation_prior: str | None = None,
    prior_odds: float = 1,
    level: float = 0.95,
    **figures: Any,
) -> Evidence:
    """The Bayes factor and posterior from summary statistics; each may be an array, one entry per look.

    >>> calculate("t", t=3.5, n1=20, n2=20)
    <BF10 = 26.7: strong evidence for H1>
    """
    kind = summary_kind(summary)
    data, shape = read_summary(kind, figures)
    comparison = Comparison.checked(
        kind,
        prior=prior,
        direction=direction,
        null=null,
        null_interval=null_interval,
        estimation_prior=estimation_prior,
    )
    return Evidence(comparison.log_bf10(data), shape, read_odds(prior_odds), data, comparison, read_level(level))


def posterior_of(summary: Summary, comparison: Comparison, level: float, shape: tuple[int, ...] = ()) -> Posterior:
    prior = comparison.estimation_prior
    if isinstance(summary, TwoProportions) and comparison.gives_separate_rates(prior):
        from monitor.stats.rates import DifferencePosterior, SeparateRates

        return DifferencePosterior(prior, level, shape, SeparateRates(summary, prior))
    return EffectPosterior(prior, level, shape, summary.likelihood(prior), summary.axis(prior))


def read_odds(given: Any) -> float:
    odds = as_float("prior_odds", given)
    require("prior_odds", odds > 0, "must be above zero.")
    return odds


def read_level(given: Any) -> float:
    level = as_float("level", given)
    require("level", 0.01 <= level <= 0.9999, "must be from 0.01 to 0.9999: 0.95 gives a 95% interval.")
    return level
