"""Pearson's r, as evidence about the true correlation ρ. The prior's family decides the likelihood and the axis."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.notation import apa
from monitor.stats import shortcuts
from monitor.stats.arrays import Bools, Floats, log_cosh, require, require_count, sine_of_slope
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood, Normal, Pearson
from monitor.stats.noncentral_t import NoncentralT
from monitor.stats.priors import Prior
from monitor.stats.summaries import EVERY_Z, PRIORS_ON_A_LINE, BalancedSample, Statistic, Summary


def _spell_z(z: float) -> str:
    return f"z = {z:g} (ρ = {math.tanh(z):.3g})" if z else f"{z:g}"


RHO = Axis(
    "correlation",
    to_effect=np.tanh,
    from_effect=np.arctanh,
    log_slope=lambda z: -2 * log_cosh(z),
    ends=(-1, 1),
    log_odds_per_unit=2,
)
"""Fisher's z = artanh ρ, which is half the log odds of (1 + ρ)/2. Users write values of ρ."""

FISHER_Z = replace(RHO, written_as="Fisher's z", spell=_spell_z)
"""The same axis, for priors that users write on z itself."""

JZS_SLOPE = Axis(
    "correlation",
    to_effect=sine_of_slope,
    from_effect=lambda rho: rho / np.sqrt((1 - rho) * (1 + rho)),
    log_slope=lambda x: -1.5 * np.log1p(x * x),
    ends=(-1, 1),
)
"""The standardized slope ρ/√(1 - ρ²), on which the `jzs` prior is a Cauchy (Wetzels & Wagenmakers 2012)."""


@dataclass(frozen=True)
class Correlation(Summary):
    name = "correlation"
    title = "A correlation"
    statistics = (Statistic("r", "Pearson's r"), Statistic("n", "n", is_count=True))
    families = (*PRIORS_ON_A_LINE, "jzs", "beta", "bic")
    default_prior = Prior("jzs")
    vague_prior = Prior("beta", (1.0, 1.0))
    medium_effect = 0.3  # Cohen's convention for r

    r: Floats
    n: Floats

    @classmethod
    def checked(cls, r: Floats, n: Floats) -> Self:
        require("r", np.abs(r) < 1, "must lie strictly between -1 and 1.")
        require_count("n", n, 3)
        return cls(r, n)

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return {"jzs": JZS_SLOPE, "beta": RHO}.get(prior.family, FISHER_Z)

    def likelihood(self, prior: Prior) -> Likelihood:
        if prior.family == "jzs":
            return self._of_slope()
        if prior.family == "beta":
            return Pearson(self.r, self.n)
        require("n", self.n >= 4, "must be at least 4 for a prior on Fisher's z.")
        return Normal(np.arctanh(self.r), 1 / np.sqrt(self.n - 3))

    def _of_slope(self) -> NoncentralT:
        """The slope's t statistic is r √(n - 2) / √(1 - r²)."""
        t = self.r * np.sqrt((self.n - 2) / ((1 - self.r) * (1 + self.r)))
        return NoncentralT(t, df=self.n - 2, size=self.n)

    def shortcut(self, prior: Prior) -> Floats | None:
        match prior.family, prior.parameters:
            case "jzs", _:
                return shortcuts.cauchy_mixture(self._of_slope(), prior.scale or 1)
            case "beta", (a, b) if a == b:
                return shortcuts.stretched_beta(Pearson(self.r, self.n), a)
        return None

    def log_bic(self, null: float) -> Floats:
        """The alternative's residual sum of squares is 1 - r² times the null's."""
        return -(self.n * np.log1p(-(self.r**2)) + np.log(self.n)) / 2

    def in_apa_style(self) -> str:
        return apa.statistic("r", self.n[0] - 2, self.r[0], leading_zero=False)

    def features(self) -> list[Floats]:
        return [self.r * np.sqrt(self.n / (1 - self.r * self.r)), np.log(self.n)]

    def with_features(self, features: list[Floats]) -> tuple[Self, Bools]:
        z, log_n = features
        n = np.exp(log_n)
        return self._of_z(z, n), n > 4

    @classmethod
    def extremes(cls, sample: BalancedSample, null: float) -> Self:
        return cls._of_z(EVERY_Z, np.full(len(EVERY_Z), sample.n))

    @classmethod
    def _of_z(cls, z: Floats, n: Floats) -> Self:
        return cls(z / np.sqrt(n + z * z), n)
