"""`correlation`: Pearson's r between two measurements, as evidence about the true correlation ρ.

The prior's family decides the likelihood and the axis.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np

from monitor.designs.shared.generator import DataGenerator, Question, VariableName
from monitor.designs.shared.moments import is_constant
from monitor.designs.shared.one_effect import Judgements
from monitor.designs.shared.running import Model, Running
from monitor.designs.shared.sample import Sample, Scatter
from monitor.designs.shared.scored import Scored
from monitor.designs.shared.trajectory import Gap, first_gap
from monitor.errors import BadArgument
from monitor.notation import apa
from monitor.notation.fields import Name, Shown
from monitor.notation.values import fold
from monitor.stats import shortcuts
from monitor.stats.arrays import Bools, Floats, Ints, log_cosh, require, require_count, sine_of_slope
from monitor.stats.axes import Axis
from monitor.stats.likelihoods import Likelihood, Normal, Pearson
from monitor.stats.noncentral_t import NoncentralT
from monitor.stats.priors import Prior
from monitor.stats.summaries import EVERY_Z, PRIORS_ON_A_LINE, Argument, BalancedSample, Summary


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


_SOURCES = {"jzs": "Wetzels and Wagenmakers (2012)", "beta": "Ly, Verhagen and Wagenmakers (2016)"}
_RELATIVE_ROUNDING = 1e-15  # of a stored number
_NO_RESIDUAL = 1e-13  # a smaller 1 - r² is the rounding of the co-moments


@dataclass(frozen=True)
class CorrelationSummary(Summary):
    name = "correlation"
    title = "A correlation"
    statistics = (Argument("r", "Pearson's r"), Argument("n", "n", is_count=True))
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


class Correlation(Scored):
    title = "Two measurements are correlated"
    example = {"x": "x", "y": "y"}
    rank = 40
    summaries = (CorrelationSummary,)
    judgements_help = "Give your judgements as correlations. The prior is written on Fisher’s z."

    test: Literal["correlation"]
    x: Annotated[Name, Shown("First measurement", "column")]
    y: Annotated[Name, Shown("Second measurement", "column")]

    @property
    def numbers(self) -> list[str]:
        return [self.x, self.y]

    @property
    def score_count(self) -> int:
        """Neither measurement is the outcome, so both are judged."""
        return 2

    @property
    def score_in_words(self) -> str:
        return f"{self.x} or {self.y}"

    @cached_property
    def model(self) -> Model:
        return _Products(self)

    @property
    def generator(self) -> type[DataGenerator]:
        return _BivariateNormal

    @property
    def source(self) -> str:
        return _SOURCES.get(self.comparison.prior.family, "Dienes (2014), on Fisher's z")

    def effect_in_words(self) -> str:
        return f"the correlation of {self.x} with {self.y}"

    def data_plot(self, sample: Sample) -> Scatter:
        return Scatter(self.x, self.y, sample.column(0), sample.column(1))

    @classmethod
    def on_own_scale(cls, judgements: Judgements, scale: str) -> Judgements:
        """People judge a correlation as r, and a normal prior on one is on Fisher's z."""
        converted = dict(judgements)
        for key in ("most_likely", "largest"):
            if key not in judgements:
                continue
            if not -1 < judgements[key] < 1:
                raise BadArgument(key, "A correlation lies between -1 and 1.")
            converted[key] = float(f"{math.atanh(judgements[key]):.4g}")
        return converted


class _Products(Model):
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        n = running.n
        products = running.by_group[0].comoment
        squares = [products[0, 0], products[1, 1]]
        r = products[0, 1] / np.sqrt(squares[0]) / np.sqrt(squares[1])

        constant = np.zeros((), bool)
        rounding = np.zeros(())
        for own_squares, magnitude in zip(squares, running.magnitude, strict=True):
            constant = constant | is_constant(own_squares, n, magnitude)
            rounding = rounding + n * (_RELATIVE_ROUNDING * magnitude) ** 2 / own_squares
        gap = first_gap(
            (n < self._fewest, Gap.TOO_FEW),
            (constant, Gap.NO_VARIANCE),
            (1 - r * r < _NO_RESIDUAL + rounding, Gap.PERFECT),
        )
        return CorrelationSummary(r, n), gap

    @property
    def _fewest(self) -> int:
        """Fisher's z has the standard error 1/√(n - 3), and so needs one more."""
        comparison = self.hypothesis.comparison
        axes = [CorrelationSummary.axis(prior) for prior in (comparison.prior, comparison.estimation_prior)]
        return 4 if FISHER_Z in axes else 3


class _BivariateNormal(DataGenerator):
    @property
    def ends(self) -> tuple[float, float]:
        return -1, 1

    def variable_names(self, levels: list[str] | None) -> list[VariableName]:
        return [("column", fold(column)) for column in self.hypothesis.numbers]

    def question(self) -> Question:
        columns = dict.fromkeys(map(fold, self.hypothesis.numbers), 1.0)
        cells = self.weighted_cells()
        return Question(("correlation",), columns, cells, frozenset(columns), is_one_relation=True, has_outcome=False)

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        rho = effects[:, None]
        x = rng.standard_normal((2, len(effects), len(groups)))
        x[1] = rho * x[0] + np.sqrt(1 - rho**2) * x[1]
        if self.data is None:
            return x
        # Given ρ, the variance that fits best is the sample's times (1 - ρr) / (1 - ρ²).
        moments = self.data.by_group[0]
        squares = np.diagonal(moments.comoment[..., 0])
        r = moments.comoment[0, 1, 0] / np.sqrt(squares.prod())
        variances = squares[:, None, None] / moments.n * (1 - rho * r) / (1 - rho**2)
        return moments.mean[..., None] + x * np.sqrt(variances)
