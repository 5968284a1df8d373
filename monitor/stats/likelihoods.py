"""Likelihoods of one effect x, each holding arrays with a value for each look. `noncentral_t` has one more."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from monitor.stats.arrays import Floats, Ints, expit, log_binomial, log_cosh, polynomial
from monitor.stats.axes import Density

_LOOKS_AT_ONCE = 4096  # so that memory stays flat


class Likelihood(ABC):
    centre: Floats
    width: Floats
    """Roughly where the likelihood peaks and how wide it is. The integrator starts from these, and refines."""
    tail: float = math.inf
    """The power of 1/x at which the slowest of the looks falls off."""

    @abstractmethod
    def log(self, x: Floats, looks: Ints) -> Floats:
        """Return the log likelihood at x[node, column], up to a constant for each look. `looks` has each column's."""

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        """Return the centre and width of each peak, the main one first."""
        return [(self.centre[looks], self.width[looks])]

    def at(self, x: float) -> Floats:
        """Return the log likelihood of one effect at every look."""
        looks = np.arange(len(self.centre))
        parts = np.array_split(looks, len(looks) // _LOOKS_AT_ONCE + 1)
        return np.concatenate([self.log(np.full((1, len(part)), x), part)[0] for part in parts])


class NoData(Likelihood):
    """L = 1, so that integrating a prior against it gives the prior's own mass."""

    tail = 0.0

    def __init__(self, prior: Density) -> None:
        centre = (prior.low + prior.high) / 2 if prior.centre is None else prior.centre
        self.centre = np.array([centre], float)
        self.width = np.array([prior.scale], float)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return np.zeros_like(x)


class Normal(Likelihood):
    """L = exp(-z²/2), where z = (x - estimate)/se."""

    def __init__(self, estimate: Floats, se: Floats) -> None:
        self.centre = estimate
        self.width = se

    def log(self, x: Floats, looks: Ints) -> Floats:
        return -0.5 * ((x - self.centre[looks]) / self.width[looks]) ** 2


class Student(Likelihood):
    """L = (1 + z²/df)^(-(df + 1)/2), where z = (x - estimate)/se."""

    def __init__(self, estimate: Floats, se: Floats, df: Floats) -> None:
        self.centre = estimate
        self.se = se
        self.df = df
        self.width = se * (1 + 10 / (df + 10))  # tuned: up to twice the standard error, for heavy tails
        self.tail = float(df.min(initial=math.inf)) + 1

    def log(self, x: Floats, looks: Ints) -> Floats:
        df = self.df[looks]
        return -(df + 1) / 2 * np.log1p(((x - self.centre[looks]) / (self.se[looks] * np.sqrt(df))) ** 2)


class Pearson(Likelihood):
    """The exact likelihood of r in a bivariate normal sample, as a function of x = artanh ρ. Hotelling (1953) has

        L = (1 - ρ²)^((n - 1)/2) × (1 - ρr)^(-(n - 3/2)) × 2F1(1/2, 1/2; n - 1/2; (1 + ρr)/2).

    Up to a constant the first two factors are cosh(x)^(-1/2) × cosh(x - artanh r)^(-(n - 3/2)), which loses no digits
    as ρ or r nears 1.
    """

    # Tuned: SciPy's hyp2f1 is slow, and fails for large n, while the series is slow for small n.
    # `test_no_jump_along_n` holds that the two meet.
    _SERIES_FROM_N = 30
    _SMALLEST_TERM = 1e-10  # of a sum that is at least 1

    def __init__(self, r: Floats, n: Floats) -> None:
        self.r = r
        self.n = n
        self.centre = np.arctanh(r)
        self.width = (1 + 4 / n) / np.sqrt(n)  # tuned: near Fisher's 1/√(n - 3), but finite at n = 3

    def log(self, x: Floats, looks: Ints) -> Floats:
        n = self.n[looks]
        # One exponential gives both ρ and cosh(x): this is (1 + |ρ|)/2, and also exp|x| / (2 cosh x).
        share = expit(2 * np.abs(x))
        series = self._hypergeometric(n, 0.5 + np.copysign(share - 0.5, x) * self.r[looks])
        return np.log(series * np.sqrt(share)) - np.abs(x) / 2 - (n - 1.5) * log_cosh(x - self.centre[looks])

    def _hypergeometric(self, n: Floats, y: Floats) -> Floats:
        """Return 2F1(1/2, 1/2; c; y) for c = n - 1/2, by Gauss's series (DLMF 15.2.1) unless n is small."""
        c = np.maximum(n, self._SERIES_FROM_N) - 0.5
        largest = y.max(initial=0)
        coefficients = [np.ones_like(c)]
        j = 0
        while coefficients[j].max(initial=0) * largest**j > self._SMALLEST_TERM:
            coefficients.append(coefficients[j] * (j + 0.5) ** 2 / ((c + j) * (j + 1)))
            j += 1
        total = polynomial(coefficients, y)

        small = n < self._SERIES_FROM_N
        if small.any():
            from scipy.special import hyp2f1

            total[:, small] = hyp2f1(0.5, 0.5, n[small] - 0.5, y[:, small])
        return total


class Binomial(Likelihood):
    """L = p^successes (1 - p)^(n - successes), as a function of the log odds of p."""

    def __init__(self, successes: Floats, n: Floats) -> None:
        self.successes = successes
        self.n = n
        # The empirical log odds and their standard error. The usual half keeps both finite at none and at all.
        hits = successes + 0.5
        misses = n - successes + 0.5
        self.centre = np.log(hits / misses)
        self.width = np.sqrt(1 / hits + 1 / misses)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return log_binomial(self.successes[looks], self.n[looks], x)

    def log_maximum(self) -> Floats:
        """Return the log likelihood at the observed rate, where 0 log 0 is 0."""
        outcomes = (self.successes, self.n - self.successes)
        return np.sum([count * np.log(np.maximum(count, 1) / self.n) for count in outcomes], axis=0)

    def pooled_with(self, other: "Binomial") -> "Binomial":
        return Binomial(self.successes + other.successes, self.n + other.n)


class LogOddsRatio(Likelihood):
    """The likelihood of two groups' log odds ratio x, with their mean log odds β integrated out.

    This is the model of Kass & Vaidyanathan (1992), with normal(0, 1) on β as in JASP's A/B test:

        L = ∫ Binomial₁(β + x/2) × Binomial₂(β - x/2) × exp(-β²/2) dβ.

    The inner integrand is smooth and log-concave, and on such a curve the trapezoid rule converges geometrically
    (Trefethen & Weideman 2014).

    The tuned constants are held by `test_stored_reference_values` and `test_far_out_cases`.
    """

    _STEPS = np.arange(-8.6, 7.1, 0.6)  # tuned: in widths of the inner integrand, whose longer tail is put first
    _SETTLED = 1e-6  # the square of a Newton step in widths; the mode only places the nodes, so it need not be exact
    _NEWTON_ROUNDS = 6  # tuned: after so many, every other round bisects, which is sure to converge
    _MOST_ROUNDS = 100

    def __init__(self, first: Binomial, second: Binomial) -> None:
        self.first = first
        self.second = second
        self.centre = first.centre - second.centre
        self.width = np.hypot(first.width, second.width)

    def log(self, x: Floats, looks: Ints) -> Floats:
        mode, width = self.mean_log_odds(x, looks)
        log_peak = self.first.log(mode + x / 2, looks) + self.second.log(mode - x / 2, looks) - mode**2 / 2
        n1 = self.first.n[looks]
        n2 = self.second.n[looks]
        p1 = expit(mode + x / 2)
        p2 = expit(mode - x / 2)
        linear = self.first.successes[looks] + self.second.successes[looks] - mode

        def fall(shift: Floats) -> Floats:
            """Return the inner integrand's log at mode + shift, less its peak. Both groups share one exponential."""
            growth = np.exp(shift) - 1
            return shift * (linear - shift / 2) - n1 * np.log(1 + p1 * growth) - n2 * np.log(1 + p2 * growth)

        longer_on_left = fall(-3 * width) > fall(3 * width)
        stride = np.where(longer_on_left, width, -width)
        # The two limits act only far out in x, where rounding swamps `fall`, and keep the log finite there.
        area = sum(np.exp(np.minimum(fall(step * stride), 1)) for step in self._STEPS)
        return log_peak + np.log(np.maximum(area, 1) * width)

    def mean_log_odds(self, x: Floats, looks: Ints) -> tuple[Floats, Floats]:
        """Return the mode and width of β given x, by Newton's method kept inside a shrinking bracket."""
        modes = np.empty(x.size)
        curvatures = np.empty(x.size)
        # Points far in a tail take many more rounds than the rest, so each leaves `state` once it has settled.
        state = self._first_state(x, looks)
        moving = np.arange(x.size)
        for round_ in range(self._MOST_ROUNDS):
            mode, low, high, half_x, n1, n2, successes = state
            p1 = expit(mode + half_x)
            p2 = expit(mode - half_x)
            slope = successes - n1 * p1 - n2 * p2 - mode
            curvature = n1 * p1 * (1 - p1) + n2 * p2 * (1 - p2) + 1
            modes[moving] = mode
            curvatures[moving] = curvature
            unsettled = np.flatnonzero(slope**2 >= self._SETTLED * curvature)
            if not unsettled.size:
                break

            low = np.where(slope > 0, mode, low)
            high = np.where(slope > 0, high, mode)
            newton = mode + slope / curvature
            is_newtons_turn = round_ < self._NEWTON_ROUNDS or round_ % 2 == 0
            trusted = (low < newton) & (newton < high) & is_newtons_turn
            state[:3] = [np.where(trusted, newton, (low + high) / 2), low, high]
            state = state.take(unsettled, axis=1)
            moving = moving[unsettled]
        return modes.reshape(x.shape), curvatures.reshape(x.shape) ** -0.5

    def _first_state(self, x: Floats, looks: Ints) -> Floats:
        """Return rows of a guess at the mode, a bracket around it, and what the slope depends on, for each point."""
        n1 = self.first.n[looks]
        n2 = self.second.n[looks]
        successes = self.first.successes[looks] + self.second.successes[looks]
        # At the mode, β is the observed less the expected successes, so |β| < n1 + n2. And 25 beyond x/2 both rates
        # are within exp(-25) of 0 or 1, which even the largest n accepted cannot make up for.
        limit = np.minimum(np.abs(x) / 2 + 25, n1 + n2 + 1)
        # The guess is the mean of what each group suggests and of the prior's 0, weighted by their precisions.
        weight1 = self.first.width[looks] ** -2
        weight2 = self.second.width[looks] ** -2
        total = weight1 * (self.first.centre[looks] - x / 2) + weight2 * (self.second.centre[looks] + x / 2)
        guess = np.clip(total / (weight1 + weight2 + 1), -limit, limit)
        rows = np.broadcast_arrays(guess, -limit, limit, x / 2, n1, n2, successes)
        return np.reshape(rows, (len(rows), -1))


class Product(Likelihood):
    """L = L₁ × L₂ × …, for independent experiments that share one effect."""

    def __init__(self, parts: Sequence[Likelihood]) -> None:
        self.parts = parts
        precisions = np.array([part.width**-2 for part in parts])
        self.centre = np.average([part.centre for part in parts], axis=0, weights=precisions)
        self.width = precisions.sum(axis=0) ** -0.5
        self.tail = sum(part.tail for part in parts)

    def log(self, x: Floats, looks: Ints) -> Floats:
        return np.sum([part.log(x, looks) for part in self.parts], axis=0)

    def bumps(self, looks: Ints) -> list[tuple[Floats, Floats]]:
        bumps = super().bumps(looks)
        for part in self.parts:
            # Heavy-tailed experiments that disagree each keep a peak of their own.
            if part.tail < math.inf:
                bumps += part.bumps(looks)
        return bumps
