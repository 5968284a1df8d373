"""Several experiments with one effect: their likelihoods are multiplied, and the product is integrated once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, require
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import Result
from monitor.stats.likelihoods import Product
from monitor.stats.posterior import EffectPosterior, Posterior
from monitor.stats.summaries import Summary

MOST_STUDIES = 200  # it bounds the work that one request can ask for


@dataclass(frozen=True, repr=False)
class Combined(Result):
    """`log_bf10` and `posterior` suppose that every study has the same effect."""

    posterior: Posterior
    each_log_bf10: Floats
    comparison: Comparison

    @property
    def product_log_bf10(self) -> float:
        """This answers another question: every study has an effect of its own, against none has."""
        return float(self.each_log_bf10.sum())


def require_one_scale(scales: set[str]) -> None:
    complaint = f"effects on different scales cannot be combined: {'; '.join(sorted(scales))}."
    require("studies", len(scales) == 1, complaint)


def pool(summaries: Sequence[Summary], comparison: Comparison, prior_odds: float, credible_level: float) -> Combined:
    """Return the evidence of single looks at independent studies, if they share one effect."""
    estimation = comparison.estimation_prior
    for prior in (comparison.prior, estimation):
        one_effect = prior.family != "bic" and not comparison.gives_separate_rates(prior)
        require("prior", one_effect, f"{prior} is no prior on one shared effect. Use a normal prior.")
    shared = Product([summary.likelihood(comparison.prior) for summary in summaries])
    for_estimation = Product([summary.likelihood(estimation) for summary in summaries])
    return Combined(
        np.subtract(*comparison.log_marginals(shared)),
        (),
        prior_odds,
        EffectPosterior(estimation, credible_level, (), for_estimation, comparison.kind.axis(estimation)),
        np.concatenate([comparison.log_bf10(summary) for summary in summaries]),
        comparison,
    )
