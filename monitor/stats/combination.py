"""Several experiments, one effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from monitor.errors import BadArgument
from monitor.stats.arrays import Floats, require
from monitor.stats.comparison import Comparison
from monitor.stats.evidence import Result, read_level, read_odds
from monitor.stats.likelihoods import Product
from monitor.stats.posterior import EffectPosterior, Posterior
from monitor.stats.summaries import Summary, read_summary, summary_kind

MOST_STUDIES = 200


@dataclass(frozen=True, repr=False)
class Combined(Result):
    """`log_bf10` and `posterior` suppose that every study has the same effect."""

    posterior: Posterior
    each_log_bf10: Floats
    comparison: Comparison

    @property
    def product_log_bf10(self) -> float:
        """Answers another question: every study has an effect of its own, against none has."""
        return float(self.each_log_bf10.sum())


def combine(
    studies: Sequence[Mapping[str, Any]], *, prior_odds: float = 1, level: float = 0.95, **options: Any
) -> Combined:
    """Each study is a `summary` name with its numbers; the options are those of `calculate`.

    >>> combine([{"summary": "t", "t": 2.1, "n1": 30}, {"summary": "t", "t": 1.8, "n1": 45}])
    <BF10 = 3.85: moderate evidence for H1>
    """
    read = read_studies(studies)
    require("studies", 2 <= len(read) <= MOST_STUDIES, f"give from 2 to {MOST_STUDIES} studies.")
    require_one_scale({study.scale for study in read})
    summaries = [study.summary for study in read]
    return pool(summaries, Comparison.checked(type(summaries[0]), **options), read_odds(prior_odds), read_level(level))


class Study(NamedTuple):
    summary: Summary
    scale: str
    """What its effect is measured in. Only studies on one scale can share an effect."""


def read_studies(studies: Sequence[Mapping[str, Any]]) -> list[Study]:
    """From `summary` names with their numbers."""
    listed = isinstance(studies, Sequence) and all(isinstance(study, Mapping) for study in studies)
    require("studies", listed, 'give a list of studies, each like {"summary": "t", "t": 2.1, "n1": 30}.')
    require("studies", len(studies) <= MOST_STUDIES, f"give from 2 to {MOST_STUDIES} studies.")
    read = []
    for number, study in enumerate(studies, 1):
        try:
            kind = summary_kind(study.get("summary"))
            summary, shape = read_summary(kind, {k: v for k, v in study.items() if k != "summary"})
        except BadArgument as error:
            raise BadArgument(error.argument, f"in study {number}, {error.complaint}") from None
        require("studies", not shape, "each study takes numbers, not arrays.")
        # A mean per SD of differences is not the same quantity as a difference per SD within groups.
        design = "" if kind.name != "t" else "one-sample " if study.get("n2") is None else "two-sample "
        read.append(Study(summary, design + kind.name))
    return read


def require_one_scale(scales: set[str]) -> None:
    complaint = f"effects on different scales cannot be combined: {'; '.join(sorted(scales))}."
    require("studies", len(scales) == 1, complaint)


def pool(summaries: Sequence[Summary], comparison: Comparison, prior_odds: float, level: float) -> Combined:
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
        EffectPosterior(estimation, level, (), for_estimation, comparison.kind.axis(estimation)),
        np.concatenate([comparison.log_bf10(summary) for summary in summaries]),
        comparison,
    )
