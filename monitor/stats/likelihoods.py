"""Likelihoods of one effect, each holding arrays with an entry per look."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from monitor.stats.arrays import Floats, Ints, expit, log_binomial, log_cosh
from monitor.stats.axes import Density


class Likelihood(ABC):
    centre: Floats
    width: Floats
    """Roughly where the likelihood peaks and how wide it is; the integrator needs no more."""
    tail: float = math.inf
    """The power of 1/x at which the slowest of the looks falls off."""

    @abstractmethod
    def log(self, x: Floats, looks: Ints) -> Floats:
        """The log likelihood at x[node, column], up to a constant for each look."""

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        return [(self.centre[looks], self.width[looks])]

    def at(self, x: float) -> Floats:
        looks = np.arange(len(self.centre))
        parts = np.array_split(looks, len(looks) // 4096 + 1)
        return np.concatenate([self.log(np.full((1, len(part)), x), part)[0] for part in parts])


class NoData(Likelihood):
    """No data at all: integrating a prior against it gives the prior's own mass."""

    tail = 0.0

    def __init__(self, prior: Density) -> None:
        centre = (prior.low + prior.high) / 2 if prior.centre is None else prior.centre
        self.centre, self.width = np.array([centre], float), np.array([prior.scale], float)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return np.zeros_like(x)


class Normal(Likelihood):
    def __init__(self, estimate: Floats, se: Floats) -> None:
        self.centre, self.width = estimate, se

    def log(self, x: Floats, looks: Ints) -> Floats:
        return -0.5 * ((x - self.centre[looks]) / self.width[looks]) ** 2


class Student(Likelihood):
    def __init__(self, estimate: Floats, se: Floats, df: Floats) -> None:
        self.centre, self.se, self.df = estimate, se, df
        self.width = se * (1 + 10 / (df + 10))
        self.tail = float(df.min(initial=math.inf)) + 1

    def log(self, x: Floats, looks: Ints) -> Floats:
        df = self.df[looks]
        return -(df + 1) / 2 * np.log1p(((x - self.centre[looks]) / (self.se[looks] * np.sqrt(df))) ** 2)


class Pearson(Likelihood):
    """The exact likelihood of r (Hotelling's form), as a function of Fisher's z of ρ."""

    _SERIES_FROM_N = 30  # SciPy's hyp2f1 is slow, and fails for large n; the series is slow for small n

    def __init__(self, r: Floats, n: Floats) -> None:
        self.r, self.n = r, n
        self.centre, self.width = np.arctanh(r), (1 + 4 / n) / np.sqrt(n)

    def log(self, x: Floats, looks: Ints) -> Floats:
        n = self.n[looks]
        rate = expit(2 * np.abs(x))  # (1 + |ρ|)/2, from which ρ and cosh(x) follow at no further cost
        correction = self._hypergeometric(n, 0.5 + np.copysign(rate - 0.5, x) * self.r[looks])
        return np.log(correction * np.sqrt(rate)) - np.abs(x) / 2 - (n - 1.5) * log_cosh(x - self.centre[looks])

    def _hypergeometric(self, n: Floats, x: Floats) -> Floats:
        """2F1(1/2, 1/2; n - 1/2; x)."""
        c, largest = np.maximum(n, self._SERIES_FROM_N) - 0.5, x.max(initial=0)
        terms = [np.ones_like(c)]
        while terms[-1].max(initial=0) * largest ** (len(terms) - 1) > 1e-10:
            j = len(terms) - 1
            terms.append(terms[-1] * (j + 0.5) ** 2 / ((c + j) * (j + 1)))
        total = polynomial(terms, x)
        if (small := n < self._SERIES_FROM_N).any():
            from scipy.special import hyp2f1

            total[:, small] = hyp2f1(0.5, 0.5, n[small] - 0.5, x[:, small])
        return total


class Binomial(Likelihood):
    """Of the log odds."""

    def __init__(self, successes: Floats, n: Floats) -> None:
        self.successes, self.n = successes, n
        hits, misses = successes + 0.5, n - successes + 0.5
        self.centre, self.width = np.log(hits / misses), np.sqrt(1 / hits + 1 / misses)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return log_binomial(self.successes[looks], self.n[looks], x)

    def log_maximum(self) -> Floats:
        """Return the log likelihood at the observed rate, where 0 log 0 is 0."""
        outcomes = (self.successes, self.n - self.successes)
        return np.sum([count * np.log(np.maximum(count, 1) / self.n) for count in outcomes], axis=0)

    def pooled_with(self, other: "Binomial") -> "Binomial":
        return Binomial(self.successes + other.successes, self.n + other.n)


class LogOddsRatio(Likelihood):
    """Of the log odds ratio, with the mean log odds integrated out under normal(0, 1)."""

    _STEPS = np.arange(-8.6, 7.1, 0.6)  # in widths of the inner integrand, whose long tail is put first

    def __init__(self, first: Binomial, second: Binomial) -> None:
        self.first, self.second = first, second
        self.centre, self.width = first.centre - second.centre, np.hypot(first.width, second.width)

    def log(self, x: Floats, looks: Ints) -> Floats:
        mode, width = self.mean_log_odds(x, looks)
        peak = self.first.log(mode + x / 2, looks) + self.second.log(mode - x / 2, looks) - mode**2 / 2
        n1, n2, p1, p2 = self.first.n[looks], self.second.n[looks], expit(mode + x / 2), expit(mode - x / 2)
        linear = self.first.successes[looks] + self.second.successes[looks] - mode

        def fall(shift: Floats) -> Floats:
            """The inner integrand's log at mode + shift, less its peak. Both groups share one exponential."""
            growth = np.exp(shift) - 1
            return shift * (linear - shift / 2) - n1 * np.log(1 + p1 * growth) - n2 * np.log(1 + p2 * growth)

        stride = np.where(fall(-3 * width) > fall(3 * width), width, -width)
        # The trapezoid rule converges geometrically on a smooth, log-concave integrand such as this.
        area = sum(np.exp(np.minimum(fall(step * stride), 1)) for step in self._STEPS)
        return peak + np.log(np.maximum(area, 1) * width)

    def mean_log_odds(self, x: Floats, looks: Ints) -> tuple[Floats, Floats]:
        """Its mode and width given the log odds ratio, by Newton's method kept inside a shrinking bracket."""
        n1, n2 = self.first.n[looks], self.second.n[looks]
        successes = self.first.successes[looks] + self.second.successes[looks]
        high = np.minimum(np.abs(x) / 2 + 25, n1 + n2 + 1)
        low = -high
        weight1, weight2 = self.first.width[looks] ** -2, self.second.width[looks] ** -2
        guess = weight1 * (self.first.centre[looks] - x / 2) + weight2 * (self.second.centre[looks] + x / 2)
        mode = np.clip(guess / (weight1 + weight2 + 1), low, high)
        # Points far in a tail take many more rounds than the rest, so each leaves `state` once it has settled.
        result, open_ = np.empty((2, x.size)), np.arange(x.size)
        state = np.reshape(np.broadcast_arrays(mode, low, high, x / 2, n1, n2, successes), (7, -1))
        for round_ in range(100):
            mode, low, high, half, n1, n2, successes = state
            p1, p2 = expit(mode + half), expit(mode - half)
            slope = successes - n1 * p1 - n2 * p2 - mode
            curvature = n1 * p1 * (1 - p1) + n2 * p2 * (1 - p2) + 1
            result[0, open_], result[1, open_] = mode, curvature
            if not (unsettled := np.flatnonzero(slope**2 >= 1e-6 * curvature)).size:
                break
            low, high = np.where(slope > 0, mode, low), np.where(slope > 0, high, mode)
            newton = mode + slope / curvature
            trusted = (low < newton) & (newton < high) & (round_ < 6 or round_ % 2 == 0)
            state[:3] = np.where(trusted, newton, (low + high) / 2), low, high
            state, open_ = state.take(unsettled, axis=1), open_[unsettled]
        return result[0].reshape(x.shape), result[1].reshape(x.shape) ** -0.5


class Product(Likelihood):
    """Independent experiments that share one effect."""

    def __init__(self, parts: Sequence[Likelihood]) -> None:
        self.parts = parts
        precisions = np.array([part.width**-2 for part in parts])
        self.centre = np.average([part.centre for part in parts], axis=0, weights=precisions)
        self.width = precisions.sum(axis=0) ** -0.5
        self.tail = sum(part.tail for part in parts)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return np.sum([part.log(x, looks) for part in self.parts], axis=0)

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        # Heavy-tailed experiments that disagree each keep a peak of their own.
        heavy = [part for part in self.parts if part.tail < math.inf]
        return super().bumps(looks) + [bump for part in heavy for bump in part.bumps(looks)]


def polynomial(coefficients: Sequence[Floats] | Floats, x: Floats) -> Floats:
    """Horner's rule in place, with coefficients, lowest power first, for each column of x."""
    total = np.zeros_like(x)
    for coefficient in coefficients[::-1]:
        total *= x
        total += coefficient
    return total
