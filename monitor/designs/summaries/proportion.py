"""Successes out of n, as evidence about one rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.stats.arrays import Bools, Floats, expit, require, require_count
from monitor.stats.axes import RATE, Axis
from monitor.stats.likelihoods import Binomial
from monitor.stats.priors import Prior
from monitor.stats.summaries import BalancedSample, Statistic, Summary


@dataclass(frozen=True)
class Proportion(Summary):
    name = "proportion"
    title = "A proportion"
    statistics = (Statistic("successes", "Successes", is_count=True), Statistic("n", "n", is_count=True))
    families = ("beta", "uniform", "point", "bic")
    default_prior = Prior("beta", (1.0, 1.0))
    vague_prior = default_prior
    default_null = Prior("point", (0.5,))
    medium_effect = 0.15  # Cohen's convention for g
    bic_takes_any_point_null = True

    successes: Floats
    n: Floats

    @classmethod
    def checked(cls, successes: Floats, n: Floats) -> Self:
        require_successes("", successes, n)
        return cls(successes, n)

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return RATE

    def likelihood(self, prior: Prior) -> Binomial:
        return Binomial(self.successes, self.n)

    @classmethod
    def accepted(cls, prior: Prior, argument: str) -> Prior:
        if prior.family == "flat":
            return cls.vague_prior
        if prior.family == "uniform":
            low, high = prior.parameters
            require(argument, low >= 0 and high <= 1, "a rate lies between 0 and 1.")
        return prior

    def log_bic(self, null: float) -> Floats:
        counts = Binomial(self.successes, self.n)
        return counts.log_maximum() - counts.at(RATE.locate(null)) - np.log(self.n) / 2

    def features(self) -> list[Floats]:
        return [smoothed_log_odds(self.successes, self.n) * np.sqrt(self.n) / 2, np.log(self.n)]

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        z, log_n = features
        n = np.exp(log_n)
        successes, possible = successes_at(2 * z / np.sqrt(n), n)
        return type(self)(successes, n), possible

    def identifying_counts(self) -> list[Floats]:
        return [self.successes, self.n]

    @classmethod
    def extremes(cls, sample: BalancedSample, null: float) -> Self:
        near_null = sample.n * null + np.arange(-20, 21)
        none_to_all = np.linspace(0, sample.n, 41)
        successes = np.clip(np.rint(np.append(near_null, none_to_all)), 0, sample.n)
        return cls(successes, np.full(len(successes), sample.n))


def require_successes(suffix: str, successes: Floats, n: Floats) -> None:
    """Refuse impossible counts, whose arguments' names end in `suffix`."""
    require_count(f"n{suffix}", n, 1)
    require_count(f"successes{suffix}", successes, 0)
    require(f"successes{suffix}", successes <= n, f"must be at most n{suffix}.")


def smoothed_log_odds(successes: Floats, n: Floats) -> Floats:
    """Add two successes and two failures, so that the log odds change gently even at none and at all."""
    return np.log((successes + 2) / (n - successes + 2))


def successes_at(log_odds: Floats, n: Floats) -> tuple[Floats, Bools]:
    """Invert `smoothed_log_odds`, and say which results lie from 0 to n. They need not be whole."""
    successes = (n + 4) * expit(log_odds) - 2
    return successes, (successes >= 0) & (successes <= n)
