"""An estimate in raw units and its standard error, as evidence about the true value (Dienes 2008)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.notation import apa, phrases
from monitor.stats.arrays import LARGEST, Bools, Floats, require
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood, Normal, Student
from monitor.stats.priors import Prior
from monitor.stats.summaries import PRIORS_ON_A_LINE, Statistic, Summary

RAW = Axis("raw effect")


@dataclass(frozen=True)
class Estimate(Summary):
    name = "estimate"
    title = "An estimate and its standard error"
    statistics = (
        Statistic("estimate", "Estimate"),
        Statistic("se", "Standard error"),
        Statistic("df", "Degrees of freedom, if known", optional=True),
    )
    families = PRIORS_ON_A_LINE
    default_prior = None

    estimate: Floats
    se: Floats
    df: Floats | None = None

    @classmethod
    def checked(cls, estimate: Floats, se: Floats, df: Floats | None = None) -> Self:
        require("se", se >= 1 / LARGEST, "must be above zero.")
        require("se", se >= 1e-14 * np.abs(estimate), "must be at least 1e-14 of the estimate.")
        require("df", df is None or df >= 1, "must be at least 1.")
        return cls(estimate, se, df)

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return RAW

    def likelihood(self, prior: Prior) -> Likelihood:
        if self.df is None:
            return Normal(self.estimate, self.se)
        return Student(self.estimate, self.se, self.df)

    def log_peak_density(self) -> Floats:
        """The normal density peaks at 1 / (se √(2π)), and Student's at 1 / (se √df B(df/2, 1/2))."""
        if self.df is None:
            return -np.log(self.se * np.sqrt(2 * np.pi))
        from scipy.special import betaln

        return -np.log(self.se * np.sqrt(self.df)) - betaln(self.df / 2, 0.5)

    def in_apa_style(self) -> str:
        estimate, se = phrases.with_decimals(self.estimate[0], self.se[0], spread=self.se[0])
        words = f"an estimate of {estimate}, SE = {se}"
        if self.df is None:
            return words
        return f"{words}, {apa.statistic('t', self.df[0], self.estimate[0] / self.se[0])}"

    def features(self) -> list[Floats]:
        features = [self.estimate / self.se, np.log(self.se)]
        if self.df is not None:
            features.append(np.log(self.df) / 2)
        return features

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        se = np.exp(features[1])
        estimate = features[0] * se
        if self.df is None:
            return type(self)(estimate, se), se > 0
        half_log_df = features[2]
        return type(self)(estimate, se, np.exp(2 * half_log_df)), half_log_df > -0.01
