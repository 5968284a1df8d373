"""Successes in two groups, as evidence about their log odds ratio, or under a beta prior about each group's rate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from monitor.designs.summaries.proportion import require_successes, smoothed_log_odds, successes_at
from monitor.stats.arrays import Bools, Floats, expit, require
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Binomial, LogOddsRatio
from monitor.stats.priors import Prior
from monitor.stats.summaries import PRIORS_ON_A_LINE, BalancedSample, Statistic, Summary

if TYPE_CHECKING:
    from monitor.stats.rates import SeparateRates

LOG_ODDS_RATIO = Axis("log odds ratio")


@dataclass(frozen=True)
class TwoProportions(Summary):
    name = "two-proportions"
    title = "Two proportions"
    statistics = (
        Statistic("successes1", "Successes in the first group", is_count=True),
        Statistic("n1", "n of the first (or only) group", is_count=True),
        Statistic("successes2", "Successes in the second group", is_count=True),
        Statistic("n2", "n of the second group", is_count=True),
    )
    families = (*PRIORS_ON_A_LINE, "beta", "bic")
    default_prior = Prior("normal", (0.0, 1.0))  # as in JASP's A/B test
    vague_prior = default_prior
    medium_effect = 0.9  # a medium d times the SD of the logistic distribution, which is 1.81

    successes1: Floats
    n1: Floats
    successes2: Floats
    n2: Floats

    @classmethod
    def checked(cls, successes1: Floats, n1: Floats, successes2: Floats, n2: Floats) -> Self:
        require_successes("1", successes1, n1)
        require_successes("2", successes2, n2)
        return cls(successes1, n1, successes2, n2)

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return LOG_ODDS_RATIO

    def likelihood(self, prior: Prior) -> LogOddsRatio:
        return LogOddsRatio(*self._groups())

    def _groups(self) -> tuple[Binomial, Binomial]:
        return Binomial(self.successes1, self.n1), Binomial(self.successes2, self.n2)

    @classmethod
    def accepted(cls, prior: Prior, argument: str) -> Prior:
        require(argument, prior.family != "flat", "flat has no posterior when a group has no events.")
        return prior

    def log_bic(self, null: float) -> Floats:
        first, second = self._groups()
        shared = first.pooled_with(second)
        return first.log_maximum() + second.log_maximum() - shared.log_maximum() - np.log(shared.n) / 2

    @classmethod
    def gives_separate_rates(cls, prior: Prior) -> bool:
        return prior.family == "beta"

    def separate_rates(self, prior: Prior) -> "SeparateRates":
        from monitor.stats.rates import SeparateRates  # it needs SciPy, which is slow to import

        return SeparateRates(*self._groups(), prior)

    def features(self) -> list[Floats]:
        """The log odds ratio over its standard error in equal groups, half the mean log odds, and the sizes."""
        first = smoothed_log_odds(self.successes1, self.n1)
        second = smoothed_log_odds(self.successes2, self.n2)
        n = self.n1 + self.n2
        half_mean = (first + second) / 4
        z = (first - second) * np.sqrt(n) / (4 * np.cosh(half_mean))
        return [z, half_mean, np.log(n) / 2, np.log(self.n1 / self.n2)]

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        z, half_mean, half_log_n, log_size_ratio = features
        n = np.exp(2 * half_log_n)
        share = expit(log_size_ratio)
        n1 = n * share
        n2 = n * (1 - share)
        half_difference = 2 * z * np.cosh(half_mean) / np.sqrt(n)
        successes1, possible1 = successes_at(2 * half_mean + half_difference, n1)
        successes2, possible2 = successes_at(2 * half_mean - half_difference, n2)
        return type(self)(successes1, n1, successes2, n2), possible1 & possible2

    def identifying_counts(self) -> list[Floats]:
        return [self.successes1, self.successes2, self.n1 + self.n2]  # the groups' sizes follow from their total

    @classmethod
    def extremes(cls, sample: BalancedSample, null: float) -> Self:
        """The groups agree at five rates from 0 to 1, and then mirror each other."""
        per_group = sample.n / 2
        successes = np.rint(np.linspace(0, per_group, 5))
        sizes = np.full(2 * len(successes), per_group)
        return cls(np.tile(successes, 2), sizes, np.append(successes, successes[::-1]), sizes)
