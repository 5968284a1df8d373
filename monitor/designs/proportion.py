"""`proportion`: successes out of n, as evidence about one rate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from monitor.designs.shared.binary import (
    Binary,
    BinaryGenerator,
    require_successes,
    smoothed_log_odds,
    successes_at,
    successes_so_far,
)
from monitor.designs.shared.generator import DataGenerator
from monitor.designs.shared.one_effect import Judgements
from monitor.designs.shared.running import Model, Running
from monitor.designs.shared.trajectory import Gap, first_gap
from monitor.errors import BadArgument
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.axes import RATE, Axis
from monitor.stats.likelihoods import Binomial
from monitor.stats.priors import Prior
from monitor.stats.summaries import Argument, BalancedSample, Summary


@dataclass(frozen=True)
class ProportionSummary(Summary):
    name = "proportion"
    title = "A proportion"
    statistics = (Argument("successes", "Successes", is_count=True), Argument("n", "n", is_count=True))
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


class Proportion(Binary):
    title = "A rate differs from a fixed value"
    example = {"outcome": "hit", "null": "point(0.25)"}
    rank = 70
    summaries = (ProportionSummary,)

    test: Literal["proportion"]

    @cached_property
    def model(self) -> Model:
        return _Count(self)

    @property
    def generator(self) -> type[DataGenerator]:
        return _OneRate

    @property
    def source(self) -> str:
        return "Jeffreys (1961)"

    @classmethod
    def on_own_scale(cls, judgements: Judgements, scale: str) -> Judgements:
        raise BadArgument("prior", "Judgements cannot give a prior on one rate. Write one like beta(2, 8).")


class _Count(Model):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        [successes] = successes_so_far(running)
        return ProportionSummary(successes, running.n), first_gap((running.n < 1, Gap.TOO_FEW))


class _OneRate(BinaryGenerator):
    @property
    def ends(self) -> tuple[float, float]:
        return 0, 1

    def rates(self, rng: np.random.Generator, effects: Floats) -> Floats:
        return effects[None]
