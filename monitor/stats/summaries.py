"""Summary statistics: what each one needs, which priors fit it, and the likelihood that it gives."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from monitor.errors import BadArgument, suggest
from monitor.stats import axes
from monitor.stats.arrays import LARGEST, Bools, Floats, Ints, as_floats, require, require_count
from monitor.stats.likelihoods import Binomial, Likelihood, LogOddsRatio, Normal, Pearson, Student
from monitor.stats.noncentral_t import NoncentralT
from monitor.stats.priors import Prior

_ON_A_LINE = ("normal", "half-normal", "cauchy", "t", "uniform", "point")


@dataclass(frozen=True)
class Summary(ABC):
    """Every field is a flat array with an entry per look."""

    name: ClassVar[str]
    families: ClassVar[tuple[str, ...]]
    default_prior: ClassVar[Prior | None]
    default_null: ClassVar[Prior] = Prior("point", (0.0,))
    vague_prior: ClassVar[Prior] = Prior("flat")
    """For estimation, when the hypothesis is a point or `bic` and so has no posterior of its own."""

    @classmethod
    @abstractmethod
    def checked(cls, *figures: Any, **named: Any) -> Self:
        """From a caller's arguments, refusing impossible ones."""

    @staticmethod
    @abstractmethod
    def axis(prior: Prior) -> axes.Axis: ...

    @abstractmethod
    def likelihood(self, prior: Prior) -> Likelihood: ...

    def log_bic(self) -> Floats:
        """The unit-information approximation: the best log likelihood ratio, less half of log n."""
        raise NotImplementedError

    def take(self, looks: Ints | Bools) -> Self:
        return type(self)(**{name: None if v is None else v[looks] for name, v in vars(self).items()})


@dataclass(frozen=True)
class Estimate(Summary):
    name = "estimate"
    families = _ON_A_LINE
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
    def axis(prior: Prior) -> axes.Axis:
        return axes.RAW

    def likelihood(self, prior: Prior) -> Likelihood:
        return Normal(self.estimate, self.se) if self.df is None else Student(self.estimate, self.se, self.df)

    def log_peak_density(self) -> Floats:
        """The constant that makes the likelihood a density of the estimate."""
        if self.df is None:
            return -np.log(self.se * np.sqrt(2 * np.pi))
        from scipy.special import betaln

        return -np.log(self.se * np.sqrt(self.df)) - betaln(self.df / 2, 0.5)


@dataclass(frozen=True)
class TStatistic(Summary):
    name = "t"
    families = (*_ON_A_LINE, "bic")
    default_prior = Prior("cauchy", (0.0, 2**0.5 / 2))

    t: Floats
    df: Floats
    size: Floats
    """The effective sample size: the noncentrality is δ√size."""
    n: Floats

    @classmethod
    def checked(cls, t: Floats, n1: Floats, n2: Floats | None = None) -> Self:
        require("t", np.abs(t) <= 1e15, "must be at most 1e15 in size.")
        require_count("n1", n1, 2 if n2 is None else 1)
        if n2 is None:
            return cls(t, n1 - 1, n1, n1)
        require_count("n2", n2, 1)
        require("n2", n1 + n2 >= 3, "must bring n1 + n2 to at least 3.")
        return cls(t, n1 + n2 - 2, n1 * n2 / (n1 + n2), n1 + n2)

    @staticmethod
    def axis(prior: Prior) -> axes.Axis:
        return axes.STANDARDIZED

    def likelihood(self, prior: Prior) -> Likelihood:
        return NoncentralT(self.t, self.df, self.size)

    def log_bic(self) -> Floats:
        return (self.n * np.log1p(self.t**2 / self.df) - np.log(self.n)) / 2


@dataclass(frozen=True)
class Correlation(Summary):
    name = "correlation"
    families = (*_ON_A_LINE, "jzs", "beta", "bic")
    default_prior = Prior("jzs")
    vague_prior = Prior("beta", (1.0, 1.0))

    r: Floats
    n: Floats

    @classmethod
    def checked(cls, r: Floats, n: Floats) -> Self:
        require("r", np.abs(r) < 1, "must lie strictly between -1 and 1.")
        require_count("n", n, 3)
        return cls(r, n)

    @staticmethod
    def axis(prior: Prior) -> axes.Axis:
        return {"jzs": axes.JZS_SLOPE, "beta": axes.RHO}.get(prior.family, axes.FISHER_Z)

    def likelihood(self, prior: Prior) -> Likelihood:
        r, n = self.r, self.n
        if prior.family == "jzs":
            return NoncentralT(r * np.sqrt((n - 2) / ((1 - r) * (1 + r))), n - 2, n)
        if prior.family == "beta":
            return Pearson(r, n)
        require("n", n >= 4, "must be at least 4 for a prior on Fisher's z.")
        return Normal(np.arctanh(r), 1 / np.sqrt(n - 3))

    def log_bic(self) -> Floats:
        return -(self.n * np.log1p(-(self.r**2)) + np.log(self.n)) / 2


@dataclass(frozen=True)
class Proportion(Summary):
    name = "proportion"
    families = ("beta", "uniform", "point", "bic")
    default_prior = vague_prior = Prior("beta", (1.0, 1.0))
    default_null = Prior("point", (0.5,))

    successes: Floats
    n: Floats

    @classmethod
    def checked(cls, successes: Floats, n: Floats) -> Self:
        _require_counts("", successes, n)
        return cls(successes, n)

    @staticmethod
    def axis(prior: Prior) -> axes.Axis:
        return axes.RATE

    def likelihood(self, prior: Prior) -> Likelihood:
        return Binomial(self.successes, self.n)

    def log_bic(self, rate: float = 0.5) -> Floats:
        null = Binomial(self.successes, self.n).at(axes.RATE.locate(rate))
        return _best_fit(self.successes, self.n) - null - np.log(self.n) / 2


@dataclass(frozen=True)
class TwoProportions(Summary):
    name = "two-proportions"
    families = (*_ON_A_LINE, "beta", "bic")
    default_prior = vague_prior = Prior("normal", (0.0, 1.0))

    successes1: Floats
    n1: Floats
    successes2: Floats
    n2: Floats

    @classmethod
    def checked(cls, successes1: Floats, n1: Floats, successes2: Floats, n2: Floats) -> Self:
        _require_counts("1", successes1, n1)
        _require_counts("2", successes2, n2)
        return cls(successes1, n1, successes2, n2)

    @staticmethod
    def axis(prior: Prior) -> axes.Axis:
        return axes.LOG_ODDS_RATIO

    def likelihood(self, prior: Prior) -> Likelihood:
        return LogOddsRatio(Binomial(self.successes1, self.n1), Binomial(self.successes2, self.n2))

    def log_bic(self) -> Floats:
        apart = _best_fit(self.successes1, self.n1) + _best_fit(self.successes2, self.n2)
        n = self.n1 + self.n2
        return apart - _best_fit(self.successes1 + self.successes2, n) - np.log(n) / 2


SUMMARIES: dict[str, type[Summary]] = {
    kind.name: kind for kind in (Estimate, TStatistic, Correlation, Proportion, TwoProportions)
}


def summary_kind(name: object) -> type[Summary]:
    if not isinstance(name, str) or name not in SUMMARIES:
        raise BadArgument("summary", f"{name!r} is not one of: {', '.join(SUMMARIES)}.")
    return SUMMARIES[name]


def read_summary(kind: type[Summary], given: Mapping[str, Any]) -> tuple[Summary, tuple[int, ...]]:
    """The summary of a caller's numbers or arrays, and the shape that results should take."""
    expected = inspect.signature(kind.checked).parameters
    arrays, shape = {}, tuple[int, ...]()
    for name, value in given.items():
        if value is None:
            continue
        if name not in expected:
            hint = suggest(name, [*expected, "prior", "direction", "null", "null_interval"])
            raise BadArgument(name, f"the {kind.name} summary takes {', '.join(expected)}.{hint}")
        arrays[name] = as_floats(name, value)
        try:
            shape = np.broadcast_shapes(shape, arrays[name].shape)
        except ValueError:
            raise BadArgument(name, "must have one entry for each look, like the other arrays.") from None
    for name, parameter in expected.items():
        require(name, name in arrays or parameter.default is None, f"the {kind.name} summary needs it.")
    return kind.checked(**{name: np.broadcast_to(v, shape).ravel() for name, v in arrays.items()}), shape


def _require_counts(suffix: str, successes: Floats, n: Floats) -> None:
    require_count(f"n{suffix}", n, 1)
    require_count(f"successes{suffix}", successes, 0)
    require(f"successes{suffix}", successes <= n, f"must be at most n{suffix}.")


def _best_fit(successes: Floats, n: Floats) -> Floats:
    return np.sum([count * np.log(np.maximum(count, 1) / n) for count in (successes, n - successes)], axis=0)
