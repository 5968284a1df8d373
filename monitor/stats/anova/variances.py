"""The integral over τ = 1/σ², and over the g of each term of participants, by the trapezoid rule.

Given τ the strata are independent. With R and S from `effects.py`, and a = (df + number of fixed g)/2, the marginal
likelihood is, but for a constant,

    ∫ τ^(Σdf/2) · Π over strata [ ∫ p(g) · v^-a · Σ over points weight · exp(-(τ·R + S)/(2v)) dg ] d log τ.

Here v = 1 + k·g in a stratum where participants have effects of their own, and p(g) has r = 1, BayesFactor's "nuisance"
scale. Elsewhere v = 1, and there is no g.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.anova.effects import Points
from monitor.stats.anova.strata import Regression
from monitor.stats.arrays import Floats

NODES = (9, 11, 17, 25, 35)
"""For τ and for each g, by grade. benchmarks/anova_accuracy.py shows that they are enough."""
_MOST_STEPS = 60  # of a search, which takes about five
_SETTLED = 1e-7  # a relative step of Newton's so small that the next would be lost in rounding
_LEAST_CURVATURE = 0.5  # that of log τ with one degree of freedom


@dataclass(frozen=True)
class Variances:
    precision: Floats
    """[case]: τ."""
    inflations: Floats
    """[stratum, case]: v."""


def first_guess(fits: Sequence[Regression]) -> Variances:
    """Estimate τ and each v from the residuals of least squares."""
    residuals = np.array([fit.residual for fit in fits])
    df = np.array([fit.residual_df for fit in fits])
    return _centre(fits, df.sum(axis=0), df / 2, residuals, np.zeros_like(df))[0]


def integrate(
    fits: Sequence[Regression], points: Sequence[Points], guess: Variances, grade: int
) -> tuple[Floats, Variances]:
    """Give each case's log marginal likelihood, and a better guess: the posterior's geometric means."""
    # 1. Place the nodes of τ as if each stratum's R and S were at their means.
    averages = [own.averages(guess.precision, v) for own, v in zip(points, guess.inflations, strict=True)]
    sums_of_squares, prior_sums = np.swapaxes(averages, 0, 1)
    df = np.sum([fit.df for fit in fits], axis=0)
    a = np.array([_a(fit) for fit in fits])
    centre, curvature = _centre(fits, df, a, sums_of_squares, prior_sums)
    # In truth the effects use up degrees of freedom, which widens the peak.
    effects = sum(fit.df - fit.residual_df for fit in fits if not fit.stratum.is_random)
    width = np.maximum(curvature - effects / 2, _LEAST_CURVATURE) ** -0.5
    log_precision, log_terms = _nodes(np.log(centre.precision), width, grade)
    precision = np.exp(log_precision)
    log_terms += df[:, None] / 2 * log_precision

    # 2. At each node, multiply by each stratum's own integral.
    log_inflations = np.zeros((len(fits), *precision.shape))
    for i, (fit, own) in enumerate(zip(fits, points, strict=True)):
        exponents = precision[:, :, None] * own.sum_of_squares[:, None] + own.prior_sum[:, None]  # [case, node, point]
        if fit.stratum.is_random:
            typical = precision * sums_of_squares[i, :, None] + prior_sums[i, :, None]
            log_integral, log_inflations[i] = _over_participants(fit, own, exponents, typical, grade)
        else:
            log_integral = log_sum(own.log_weight[:, None] - exponents / 2)
        log_terms += log_integral

    # 3. Add up the nodes.
    better = Variances(np.exp(_mean(log_precision, log_terms)), np.exp(_mean(log_inflations, log_terms)))
    return log_sum(log_terms), better


def _a(fit: Regression) -> Floats:
    return (fit.df + len(fit.sizes)) / 2


def _over_participants(
    fit: Regression, points: Points, exponents: Floats, typical: Floats, grade: int
) -> tuple[Floats, Floats]:
    """Give the log integral over g, and the mean of log v, at each node of τ. `typical` is the τ·R + S to go by."""
    k = fit.stratum.replicates
    a = _a(fit)[:, None]
    peak, slope = _peak(typical, a, k)
    curvature = k * (peak / (1 + k * peak)) ** 2 * slope / 2
    curvature *= ((fit.residual_df + 1) / (fit.df + 1))[:, None]  # as for τ, the effects widen the peak
    log_g, log_terms = _nodes(np.log(peak), curvature**-0.5, grade)
    g = np.exp(log_g)
    v = 1 + k * g
    log_v = np.log(v)
    log_terms += -np.log(2 * np.pi) / 2 - log_g / 2 - 1 / (2 * g) - a[:, :, None] * log_v
    for node in range(g.shape[2]):  # one at a time, so that memory stays flat
        log_terms[:, :, node] += log_sum(points.log_weight[:, None] - exponents * (0.5 / v[:, :, node, None]))
    return log_sum(log_terms), _mean(log_v, log_terms)


def _centre(
    fits: Sequence[Regression], df: Floats, a: Floats, sums_of_squares: Floats, prior_sums: Floats
) -> tuple[Variances, Floats]:
    """Find where the integrand peaks for one R and S in each stratum, and its curvature there in log τ.

    The peak is where Σ τ·R/v = df, with each v at its own peak. Newton's method finds it, and halves a bracket instead
    wherever a step would leave that.
    """
    is_random = np.array([fit.stratum.is_random for fit in fits])
    k = np.array([[fit.stratum.replicates] for fit in fits])[is_random]
    low = np.log(df / sums_of_squares.sum(axis=0))  # as if every v were 1
    high = np.log(df / sums_of_squares[~is_random].sum(axis=0))  # as if those that can be were infinite
    log_precision = high
    v = np.ones_like(a)
    v_per_exponent = np.zeros_like(a)
    for _ in range(_MOST_STEPS):
        scaled = np.exp(log_precision) * sums_of_squares
        g, slope = _peak((scaled + prior_sums)[is_random], a[is_random], k)
        v[is_random] = 1 + k * g
        v_per_exponent[is_random] = k / slope
        total = (scaled / v).sum(axis=0)
        rise = (scaled / v * (1 - scaled / v * v_per_exponent)).sum(axis=0)
        step = np.log(df / total) * total / rise
        if np.all(np.abs(step) < _SETTLED):
            break
        low = np.where(step > _SETTLED, log_precision, low)
        high = np.where(step < -_SETTLED, log_precision, high)
        proposed = log_precision + step
        is_inside = (low - _SETTLED <= proposed) & (proposed <= high + _SETTLED)
        log_precision = np.where(is_inside, proposed, (low + high) / 2)
    return Variances(np.exp(log_precision), v), rise / 2


def _peak(exponent: Floats, a: Floats, k: Floats | int) -> tuple[Floats, Floats]:
    """Find the g at which p(log g) · v^-a · exp(-B/(2v)) peaks, for B = `exponent`. Returns dB/dg there too.

    The peak is where B = 2a·v + (g - 1)·v²/(k·g²). That rises with g and is concave, so Newton's method climbs to the
    root from any g at which it is negative, as it is at the start.
    """
    g = np.minimum((8 * a * k) ** (-1 / 2), (8 * a * k**2) ** (-1 / 3))
    for _ in range(_MOST_STEPS):
        ratio = 1 / g + k
        slope = 2 * a * k + ratio * (k - 1 / g + 2 / g**2) / k
        step = (exponent - 2 * a * (1 + k * g) - (g - 1) * ratio**2 / k) / slope
        g = g + step
        if np.all(np.abs(step) < _SETTLED * g):
            break
    return g, slope


def _nodes(peak: Floats, width: Floats, grade: int) -> tuple[Floats, Floats]:
    """Give nodes along a new last axis, and their log weights: the trapezoid rule in t, for x = peak + c·sinh(t).

    The nodes lie close near the peak and far apart in the tails. Their reach and closeness grow with the grade.
    """
    count = NODES[grade]
    reach = 0.65 * np.sqrt(count)
    t = np.linspace(-reach, reach, count)
    c = 1.5 * width[..., None]
    return peak[..., None] + c * np.sinh(t), np.log(c * np.cosh(t) * (t[1] - t[0]))


def log_sum(log_terms: Floats) -> Floats:
    """Give log Σ exp over the last axis. SciPy's `logsumexp` takes several times as long."""
    largest = log_terms.max(axis=-1)
    return largest + np.log(np.exp(log_terms - largest[..., None]).sum(axis=-1))


def _mean(values: Floats, log_weights: Floats) -> Floats:
    return (values * np.exp(log_weights - log_sum(log_weights)[..., None])).sum(axis=-1)
