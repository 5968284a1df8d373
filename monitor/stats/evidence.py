"""The result of a comparison: a Bayes factor and a posterior."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.stats import categories
from monitor.stats.arrays import Floats, Numbers, expit, shaped
from monitor.stats.comparison import Comparison
from monitor.stats.posterior import EffectPosterior, Posterior
from monitor.stats.summaries import Summary

LARGEST_LOG = math.log(sys.float_info.max)


@dataclass(frozen=True)
class Result:
    """What follows from a log Bayes factor alone."""

    log_values: Floats
    shape: tuple[int, ...]
    prior_odds: float

    @property
    def log_bf10(self) -> Numbers:
        return shaped(self.log_values, self.shape)

    @property
    def bf10(self) -> Numbers:
        """The Bayes factor. It stops growing at the largest float, about 1.8e308; `log_bf10` does not."""
        return shaped(np.exp(np.minimum(self.log_values, LARGEST_LOG)), self.shape)

    @property
    def bf01(self) -> Numbers:
        return shaped(np.exp(np.minimum(-self.log_values, LARGEST_LOG)), self.shape)

    @property
    def category(self) -> Any:
        words = [categories.category(value) for value in self.log_values.tolist()]
        return np.reshape(words, self.shape) if self.shape else words[0]

    @property
    def probability_h1(self) -> Numbers:
        """The probability of the alternative if one of the two hypotheses is true: its odds are prior odds × BF10."""
        return shaped(expit(self.log_values + math.log(self.prior_odds)), self.shape)

    def __repr__(self) -> str:
        if self.shape:
            return f"<Bayes factors at {self.log_values.size} looks>"
        return f"<BF10 = {categories.spell(self.log_values[0])}: {self.category}>"


@dataclass(frozen=True, repr=False)
class Evidence(Result):
    """The Bayes factor and the posterior that one summary gives."""

    summary: Summary
    comparison: Comparison
    level: float

    @cached_property
    def posterior(self) -> Posterior:
        return posterior_of(self.summary, self.comparison, self.level, self.shape)

    @cached_property
    def _marginals(self) -> list[Numbers | None]:
        constant = self.summary.log_peak_density()
        if constant is None:
            return [None, None]
        logs = self.comparison.log_marginals(self.summary.likelihood(self.comparison.prior))
        return [shaped(np.exp(log + constant), self.shape) for log in logs]

    @property
    def marginal_h1(self) -> Numbers | None:
        """The density of the data under the alternative, as Dienes's calculator prints it, if the summary has one."""
        return self._marginals[0]

    @property
    def marginal_h0(self) -> Numbers | None:
        return self._marginals[1]


def posterior_of(
    summary: Summary, comparison: Comparison, credible_level: float, shape: tuple[int, ...] = ()
) -> Posterior:
    """Return the posterior under the comparison's prior for estimation."""
    prior = comparison.estimation_prior
    if summary.gives_separate_rates(prior):
        return summary.separate_rates(prior).posterior(credible_level, shape)
    return EffectPosterior(prior, credible_level, shape, summary.likelihood(prior), summary.axis(prior))
