"""An estimate in raw units and its standard error, as evidence about the true value (Dienes 2008)."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.trajectory import Point
from monitor.notation import apa, phrases
from monitor.stats.arrays import LARGEST, Bools, Floats, require
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood, Normal, Student
from monitor.stats.priors import Prior
from monitor.stats.summaries import PRIORS_ON_A_LINE, Argument, Summary

RAW = Axis("raw effect")


SOURCE = "Dienes (2008)"
ENOUGH_TO_TELL = 5
"""The fewest observations whose spread says anything about their units."""
_FAR = 50  # a slip between seconds and milliseconds gives about 1,000


@dataclass(frozen=True)
class RawEstimate(Summary):
    name = "estimate"
    title = "An estimate and its standard error"
    statistics = (
        Argument("estimate", "Estimate"),
        Argument("se", "Standard error"),
        Argument("df", "Degrees of freedom, if known", optional=True),
    )
    families = PRIORS_ON_A_LINE
    default_prior: ClassVar[Prior | None] = None

    estimate: Floats
    se: Floats
    df: Floats | None = None

    @classmethod
    def checked(cls, estimate: Floats, se: Floats, df: Floats | None = None) -> Self:
        require("se", se >= 1 / LARGEST, "must be above zero.")
        require("se", se >= 1e-14 * np.abs(estimate), "must be at least 1e-14 of the estimate.")
        require("df", df is None or df >= 1, "must be at least 1.")
        return cls(estimate, se, df)

    def is_usable(self) -> Bools:
        """Say which looks `checked` would accept."""
        usable = self.se >= np.maximum(1 / LARGEST, 1e-14 * np.abs(self.estimate))
        return usable if self.df is None else usable & (self.df >= 1)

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


def require_prior_on_its_side(hypothesis: OneEffect) -> None:
    comparison = hypothesis.stated_comparison()
    side = {"greater": 1, "less": -1, "two-sided": 0}[hypothesis.direction]
    lean = comparison.prior.centre - comparison.origin
    complaint = f"{comparison.prior} is centred on the wrong side for the direction {hypothesis.direction!r}."
    require("prior", lean * side >= 0, complaint)


def warnings_on_units(hypothesis: OneEffect, point: Point) -> list[str]:
    """A raw prior far from the outcome's spread is usually in other units."""
    comparison = hypothesis.comparison
    prior = comparison.prior
    size = max(prior.scale or 0, abs(prior.centre - comparison.origin))
    se = point.summary and point.summary["se"]
    if not (se and size) or point.n < ENOUGH_TO_TELL:
        return []
    ratio = size / (se * math.sqrt(point.n))
    if 1 / _FAR <= ratio <= _FAR:
        return []
    return [
        f"The prior of {hypothesis.name!r}, {prior.spelt()}, is far {'wider' if ratio > 1 else 'narrower'} than the"
        " data's spread. Check that both are in the same units."
    ]
