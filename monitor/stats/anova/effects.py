"""The integral over the g of each fixed term in one stratum, by importance sampling on a lattice.

With τ = 1/σ², let the stratum's error have the variance v/τ, and write h = g/v. The estimates b of each of its d scores
are then N(0, (H + V)·v/τ), where V = (X'X)⁻¹ and the diagonal H has each effect's h. So the stratum's likelihood is

    (τ/v)^(df/2) · |I + H·X'X|^(-d/2) · exp(-τ·R/(2v)),   R = residual + Σ b'(H + V)⁻¹b,

and the prior density of each log h is r/√(2π·h·v) · exp(-r²/(2·h·v)). Thus τ and v meet the h only in τ·R + S, where
S = Σ r²/h, and one set of points serves for every τ and v.
"""

from dataclasses import dataclass

import numpy as np

from monitor.stats.anova.lattices import lattice
from monitor.stats.anova.strata import Regression
from monitor.stats.arrays import Floats

# How far, in log h, a proposal reaches. The prior falls as exp(-e^x/2) at a distance x below r², and the integrand at
# least as e^-x at a distance x above its peak, so that either end leaves out less than 1e-5.
_BELOW = 4
_ABOVE = 12
_BELOW_PER_DF = 20  # more, since v exceeds its guess by e^x with a chance of about exp(-df·x/2)
_MOST_SHARES = 3  # with more, the points of many terms spread too thinly
_STEPS = 32  # of a proposal's grid, for each grade
_NUMBERS_AT_ONCE = 2_000_000  # in the matrices of some points, so that memory stays flat


@dataclass(frozen=True)
class Points:
    """Values of all the h of a stratum. Each array is [case, point]."""

    log_weight: Floats
    """The factors of the integrand that hold neither τ nor v, over the density of the points."""
    sum_of_squares: Floats
    """R"""
    prior_sum: Floats
    """S"""

    def averages(self, precision: Floats, inflation: Floats) -> tuple[Floats, Floats]:
        """Give the posterior means of R and S, at each case's τ and v."""
        exponent = (precision[:, None] * self.sum_of_squares + self.prior_sum) / (2 * inflation[:, None])
        log_weight = self.log_weight - exponent
        weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
        weight /= weight.sum(axis=1, keepdims=True)
        return (weight * self.sum_of_squares).sum(axis=1), (weight * self.prior_sum).sum(axis=1)


def points_for(fit: Regression, precision: Floats, inflation: Floats, grade: int) -> Points:
    """Place the points where a guess at τ and v says that they matter. A higher grade has more of them."""
    if not fit.sizes:
        nothing = np.zeros((len(fit.df), 1))
        return Points(nothing, fit.residual[:, None], nothing)

    probabilities = lattice(len(fit.sizes), grade)
    count = len(probabilities)
    log_h = np.empty((len(fit.df), count, len(fit.sizes)))
    log_density = np.zeros((len(fit.df), count))
    for term in range(len(fit.sizes)):
        grid, log_heights = _proposal(fit, term, precision, inflation, steps=_STEPS * (grade + 1))
        log_h[:, :, term], own_density = _quantiles(grid, log_heights, probabilities[:, term])
        log_density += own_density

    h = np.exp(log_h)
    log_determinant, quadratic = _normal_forms(fit, h)
    log_prior = (np.log(fit.scales / np.sqrt(2 * np.pi))[:, None] - log_h / 2).sum(axis=2)
    log_weight = log_prior - fit.stratum.size / 2 * log_determinant - log_density - np.log(count)
    return Points(log_weight, fit.residual[:, None] + quadratic, (fit.scales[:, None] ** 2 / h).sum(axis=2))


def _proposal(fit: Regression, term: int, precision: Floats, inflation: Floats, steps: int) -> tuple[Floats, Floats]:
    """Give a grid of one term's log h, and on it a flattened copy of the posterior that it would have on its own.

    The proposal only says where the points go. A poor one makes the sum settle more slowly, but at the same value.
    """
    start = sum(fit.sizes[:term])
    own = slice(start, start + fit.sizes[term])
    effects = fit.sizes[term] * fit.stratum.size
    noise = np.diagonal(fit.covariance, axis1=1, axis2=2)[:, own].mean(axis=1, keepdims=True)
    signal = ((fit.estimates[:, own] ** 2).sum(axis=(1, 2)) * precision / inflation)[:, None]
    prior = (fit.scales[:, term] ** 2 / inflation)[:, None]

    df = fit.residual_df[:, None]
    lowest = np.log(prior) - _BELOW
    if fit.stratum.is_random:
        lowest -= _BELOW_PER_DF / df
    highest = np.log(prior + noise + signal) + _ABOVE
    grid = lowest + (highest - lowest) * np.linspace(0, 1, steps + 1)
    h = np.exp(grid)

    # Student's tails allow for error in the guess at τ and v. That moves all the h together, so they share the df.
    share = df / min(len(fit.sizes), _MOST_SHARES)
    log_likelihood = -effects / 2 * np.log(h + noise) - _student(signal / (h + noise), effects, share)
    log_prior = -grid / 2 - (_student(prior / h, 1, share) if fit.stratum.is_random else prior / (2 * h))
    # Flattening gives heavier tails than the integrand's, but its cost in evenness multiplies over the terms.
    flattening = 1 - 0.72 / len(fit.sizes) ** 0.6  # chosen by trial: 0.28 for one term, 0.63 for three
    return grid, flattening * (log_likelihood + log_prior)


def _student(square: Floats, dimensions: int, df: Floats) -> Floats:
    """Give what stands for square/2 in minus the log density, when the normal is replaced by Student's t."""
    return (df + dimensions) / 2 * np.log1p(square / df)


def _quantiles(grid: Floats, log_heights: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Give quantiles of the density whose log is straight between these heights, and that log at each."""
    step = grid[:, 1:2] - grid[:, :1]
    log_heights = np.maximum(log_heights - log_heights.max(axis=1, keepdims=True), -300)  # so that none underflows
    heights = np.exp(log_heights[:, :-1])
    rises = np.diff(log_heights, axis=1)
    rises[np.abs(rises) < 1e-9] = 1e-9  # as good as level, with no division by 0
    masses = heights * np.expm1(rises) / rises
    ends = np.cumsum(masses, axis=1)
    total = ends[:, -1:]

    # One search serves all the cases, once each case's shares are moved up by its own number.
    cases = np.arange(len(grid))[:, None]
    found = np.searchsorted((ends / total + cases).ravel(), probabilities + cases)
    rise = rises.ravel()[found]
    into_the_step = probabilities * total - (ends - masses).ravel()[found]
    gain = np.log1p(into_the_step * rise / heights.ravel()[found])
    quantiles = grid[:, :-1].ravel()[found] + step * gain / rise
    return quantiles, log_heights[:, :-1].ravel()[found] + gain - np.log(total * step)


def _normal_forms(fit: Regression, h: Floats) -> tuple[Floats, Floats]:
    """Give log |I + H·X'X| and Σ b'(H + V)⁻¹b, for h[case, point, term]."""
    effects = np.arange(sum(fit.sizes))
    at_once = max(_NUMBERS_AT_ONCE // (len(h) * len(effects) ** 2), 1)
    log_determinant = np.empty(h.shape[:2])
    quadratic = np.empty(h.shape[:2])
    for first in range(0, h.shape[1], at_once):
        part = slice(first, first + at_once)
        diagonal = np.repeat(h[:, part], fit.sizes, axis=2)
        matrix = np.repeat(fit.covariance[:, None], diagonal.shape[1], axis=1)
        matrix[:, :, effects, effects] += diagonal
        root = np.asarray(np.linalg.cholesky(matrix), float)
        log_determinant[:, part] = 2 * np.log(root[:, :, effects, effects]).sum(axis=2)
        quadratic[:, part] = (_forward_substitution(root, fit.estimates[:, None]) ** 2).sum(axis=(2, 3))
    return log_determinant - np.linalg.slogdet(fit.covariance)[1][:, None], quadratic


def _forward_substitution(root: Floats, right: Floats) -> Floats:
    """Solve many small lower triangular systems at once. NumPy's `solve` would factorise each again."""
    solution = np.empty((*root.shape[:3], right.shape[3]))
    for row in range(root.shape[2]):
        known = np.einsum("cpe,cpes->cps", root[:, :, row, :row], solution[:, :, :row])
        solution[:, :, row] = (right[:, :, row] - known) / root[:, :, row, row, None]
    return solution
