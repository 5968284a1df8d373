"""A t statistic, as evidence about a standardized effect (Rouder, Speckman, Sun, Morey & Iverson 2009)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.notation import apa
from monitor.stats import shortcuts
from monitor.stats.arrays import Bools, Floats, require, require_count
from monitor.stats.axes import Axis
from monitor.stats.noncentral_t import NoncentralT
from monitor.stats.priors import Prior
from monitor.stats.summaries import EVERY_Z, PRIORS_ON_A_LINE, Argument, BalancedSample, Summary

STANDARDIZED = Axis("standardized effect")


# A mean per SD of differences is not the same quantity as a difference per SD within groups.
ONE_SAMPLE_SCALE = "one-sample t"
TWO_SAMPLE_SCALE = "two-sample t"


@dataclass(frozen=True)
class TStatistic(Summary):
    name = "t"
    title = "A t test"
    statistics = (
        Argument("t", "t"),
        Argument("n1", "n of the first (or only) group", is_count=True),
        Argument("n2", "n of the second group", optional=True, is_count=True),
    )
    families = (*PRIORS_ON_A_LINE, "bic")
    default_prior = Prior("cauchy", (0.0, 2**0.5 / 2))  # as in JASP and BayesFactor
    medium_effect = 0.5  # Cohen's convention for d

    t: Floats
    df: Floats
    size: Floats
    """The effective sample size: the noncentrality is δ√size."""
    n: Floats

    @classmethod
    def checked(cls, t: Floats, n1: Floats, n2: Floats | None = None) -> Self:
        require("t", np.abs(t) <= 1e15, "must be at most 1e15 in size.")
        if n2 is None:
            require_count("n1", n1, 2)
            return cls(t, df=n1 - 1, size=n1, n=n1)
        require_count("n1", n1, 1)
        require_count("n2", n2, 1)
        require("n2", n1 + n2 >= 3, "must bring n1 + n2 to at least 3.")
        return cls(t, df=n1 + n2 - 2, size=n1 * n2 / (n1 + n2), n=n1 + n2)

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return STANDARDIZED

    def likelihood(self, prior: Prior) -> NoncentralT:
        return NoncentralT(self.t, self.df, self.size)

    def shortcut(self, prior: Prior) -> Floats | None:
        match prior.family, prior.parameters:
            case "cauchy", (0, scale):
                return shortcuts.cauchy_mixture(self.likelihood(prior), scale)
        return None

    def log_bic(self, null: float) -> Floats:
        """The null's residual sum of squares is 1 + t²/df times the alternative's."""
        return (self.n * np.log1p(self.t**2 / self.df) - np.log(self.n)) / 2

    def in_apa_style(self) -> str:
        return apa.statistic("t", self.df[0], self.t[0])

    @property
    def scale(self) -> str:
        return ONE_SAMPLE_SCALE if self.n[0] - self.df[0] == 1 else TWO_SAMPLE_SCALE

    def features(self) -> list[Floats]:
        return [self.t, np.log(self.df), np.log(self.size / self.df)]

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        t, log_df, log_size_per_df = features
        df = np.exp(log_df)
        parameters = float(np.median(self.n - self.df))
        return type(self)(t, df, df * np.exp(log_size_per_df), df + parameters), df > 0.99

    @classmethod
    def extremes(cls, sample: BalancedSample, null: float) -> Self:
        each = np.ones(len(EVERY_Z))
        return cls(EVERY_Z, sample.df * each, sample.effective_n * each, sample.n * each)
