"""`two-proportions`: successes in two groups, as evidence about their log odds ratio.

Under a beta prior, each group has a rate of its own instead, and the effect is their difference.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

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
from monitor.designs.shared.keys import Group, TwoLevels
from monitor.designs.shared.one_effect import Judgements
from monitor.designs.shared.running import Model, Running
from monitor.designs.shared.sample import Groups
from monitor.designs.shared.trajectory import GAP_REASONS, Gap, first_gap
from monitor.errors import BadArgument
from monitor.notation.fields import Shown
from monitor.stats.arrays import Bools, Floats, Ints, expit, require
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Binomial, LogOddsRatio
from monitor.stats.priors import Prior
from monitor.stats.summaries import PRIORS_ON_A_LINE, Argument, BalancedSample, Summary

if TYPE_CHECKING:
    from monitor.stats.rates import SeparateRates

LOG_ODDS_RATIO = Axis("log odds ratio")

_LARGEST_LOG_ODDS_RATIO = 100  # beyond it, the rates are 0 and 1 to every digit

# The limits of `is_lopsided`. docs/methods.md gives the chances of a false stop with and without them.
_UNEVEN = 3  # the larger group's size over the smaller's
_RARE = 0.05  # the share of all participants who had the rarer outcome
_ENOUGH_EVENTS = 5  # in the smaller group
_LOPSIDED = "too few events for groups of such different sizes"


class _OwnGap(IntEnum):
    NO_EVENTS = 100
    LOPSIDED = 101


@dataclass(frozen=True)
class TwoProportionsSummary(Summary):
    name = "two-proportions"
    title = "Two proportions"
    statistics = (
        Argument("successes1", "Successes in the first group", is_count=True),
        Argument("n1", "n of the first (or only) group", is_count=True),
        Argument("successes2", "Successes in the second group", is_count=True),
        Argument("n2", "n of the second group", is_count=True),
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
        return LogOddsRatio(*self.groups())

    def groups(self) -> tuple[Binomial, Binomial]:
        return Binomial(self.successes1, self.n1), Binomial(self.successes2, self.n2)

    @classmethod
    def accepted(cls, prior: Prior, argument: str) -> Prior:
        require(argument, prior.family != "flat", "flat has no posterior when a group has no events.")
        return prior

    def log_bic(self, null: float) -> Floats:
        first, second = self.groups()
        shared = first.pooled_with(second)
        return first.log_maximum() + second.log_maximum() - shared.log_maximum() - np.log(shared.n) / 2

    @classmethod
    def gives_separate_rates(cls, prior: Prior) -> bool:
        return prior.family == "beta"

    def separate_rates(self, prior: Prior) -> "SeparateRates":
        from monitor.stats.rates import SeparateRates  # it needs SciPy, which is slow to import

        return SeparateRates(*self.groups(), prior)

    def is_lopsided(self, prior: Prior) -> Bools:
        """Say at which looks events are so rare, and the groups so uneven, that the Bayes factor misleads.

        The prior on the mean log odds expects rates near a half. With an effect, a small group's rate can stay nearer
        to that while a large group's is tiny. So an effect is favoured even if the two rates are the same.
        """
        if prior.family in ("beta", "bic"):  # these have no such prior
            return np.zeros(np.shape(self.successes1), bool)
        n = self.n1 + self.n2
        smaller_n = np.minimum(self.n1, self.n2)
        is_uneven = n - smaller_n > _UNEVEN * smaller_n
        if not is_uneven.any():  # as in every plan, which so stays fast
            return np.zeros(np.shape(self.successes1), bool)

        # An event is the rarer of the two outcomes.
        successes = self.successes1 + self.successes2
        events = np.minimum(successes, n - successes)
        smaller_successes = np.where(self.n1 < self.n2, self.successes1, self.successes2)
        seen = np.where(events == successes, smaller_successes, smaller_n - smaller_successes)
        expected = events * smaller_n / np.maximum(n, 1)
        return is_uneven & (events < _RARE * n) & (np.maximum(seen, expected) < _ENOUGH_EVENTS)

    def caveat(self, prior: Prior) -> str | None:
        if not self.is_lopsided(prior).any():
            return None
        return (
            f"Do not rely on this: there are {_LOPSIDED}. The model's prior on the mean log odds can then favour an"
            " effect even if the rates are the same, so an experiment would wait for more events."
        )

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


class TwoProportions(Binary):
    title = "Two groups differ in their rates"
    example = {"outcome": "hit", "group": "arm", "levels": ["a", "b"]}
    rank = 80
    summaries = (TwoProportionsSummary,)
    gap_reasons = {
        **GAP_REASONS,
        _OwnGap.NO_EVENTS: "everyone has had the same outcome",
        _OwnGap.LOPSIDED: _LOPSIDED,
    }
    judgements_tick = Shown("These effects are log odds ratios", "flag", "Twice the odds is 0.69.", name="in_log_odds")

    test: Literal["two-proportions"]
    group: Group
    levels: TwoLevels

    @cached_property
    def groups(self) -> Groups:
        return Groups.of_levels(self.group, self.levels)

    @cached_property
    def model(self) -> "_Counts":
        return _Counts(self)

    @property
    def generator(self) -> type[DataGenerator]:
        return _TwoRates

    @property
    def source(self) -> str:
        if self.comparison.separate_rates:
            return "Jeffreys (1935)"
        return "Kass and Vaidyanathan (1992) and Gronau, Raj and Wagenmakers (2021)"

    def effect_in_words(self) -> str:
        return f"{super().effect_in_words()} ({' against '.join(self.groups.names)})"

    @classmethod
    def on_own_scale(cls, judgements: Judgements, scale: str) -> Judgements:
        if not judgements.get("in_log_odds"):
            complaint = "This prior is on the log odds ratio. Give the effect as one, and tick this."
            raise BadArgument("in_log_odds", complaint)
        return {key: value for key, value in judgements.items() if key != "in_log_odds"}


class _Counts(Model):
    def summarise(self, running: Running) -> tuple[TwoProportionsSummary, Ints]:
        first, second = successes_so_far(running)
        # With no events the Bayes factor would measure only the prior, and the sizes of the groups.
        no_events = (first + second == 0) | (first + second == running.n)
        summary = TwoProportionsSummary(first, running.counts[0], second, running.counts[1])
        gap = first_gap(
            (running.counts.min(axis=0) < 1, Gap.GROUP_TOO_SMALL),
            (no_events, _OwnGap.NO_EVENTS),
            (summary.is_lopsided(self.hypothesis.comparison.prior), _OwnGap.LOPSIDED),
        )
        return summary, gap


class _TwoRates(BinaryGenerator):
    hypothesis: TwoProportions

    @property
    def base_rate(self) -> float:
        return self.needed("base_rate", "the second group's rate of success")

    @property
    def ends(self) -> tuple[float, float]:
        base = self.base_rate
        if self.hypothesis.comparison.separate_rates:
            return -base, 1 - base
        return -_LARGEST_LOG_ODDS_RATIO, _LARGEST_LOG_ODDS_RATIO

    def rates(self, rng: np.random.Generator, effects: Floats) -> Floats:
        if self.data is not None:
            return self._fitted(rng, effects, self.data)
        second = np.full_like(effects, self.base_rate)
        if self.hypothesis.comparison.separate_rates:
            return np.array([second + effects, second])
        return np.array([expit(np.log(second / (1 - second)) + effects), second])

    def _fitted(self, rng: np.random.Generator, effects: Floats, data: Running) -> Floats:
        """The effect is given, so what the two groups share on average is all that is left to draw."""
        comparison = self.hypothesis.comparison
        summary, _ = self.hypothesis.model.summarise(data)
        first, second = summary.groups()
        if not comparison.separate_rates:
            mode, width = LogOddsRatio(first, second).mean_log_odds(effects, np.zeros(len(effects), int))
            return expit(rng.normal(mode, width) + np.array([effects, -effects]) / 2)
        both = first.pooled_with(second)
        a, b = comparison.prior.parameters
        shared = rng.beta(a + both.successes, b + both.n - both.successes, len(effects))
        return np.array([shared + effects * second.n / both.n, shared - effects * first.n / both.n])
