"""The likelihood of a standardized effect given a t statistic, in a form free of cancellation.

With λ = δ√size, k = df + 1 and a = λt/√(df + t²), the noncentral t density is, as a function of δ,

    exp(-λ² df / (2 (df + t²))) × ∫ s^(k-1) exp(-(s - a)²/2) ds     over s > 0.

The integral is its Laplace approximation in log s, times a correction. With b = a/(2√k), the correction's
log is a smooth function of u = b/√(1 + b²) and 1/k on a bounded rectangle. One polynomial therefore covers
every t and every df, and no seam exists where one approximation would give way to another.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.polynomial.polynomial import polyvander

from monitor.stats.arrays import Floats, Ints
from monitor.stats.likelihoods import Likelihood, polynomial

_TERMS_IN_U, _TERMS_IN_K = 25, 11


class NoncentralT(Likelihood):
    """The likelihood ratio of δ against 0."""

    def __init__(self, t: Floats, df: Floats, size: Floats) -> None:
        self.t, self.df, self.size = t, df, size
        self.centre = t / np.sqrt(size)
        self.width = np.sqrt((1 + t * t / (2 * df)) / size)

    def log(self, x: Floats, looks: Ints) -> Floats:
        t, df, size = self.t[looks], self.df[looks], self.size[looks]
        k, shrunk_size = df + 1, size / (df + t * t)
        b = x * (t * np.sqrt(shrunk_size / k) / 2)
        root, size_of_b = np.sqrt(1 + b * b), np.abs(b)
        inverse_mode = 1 / (root + size_of_b) + (size_of_b - b)  # root - b, which would cancel for large b
        laplace = k * (b * inverse_mode) - (k - 0.5) * np.log(inverse_mode) - 0.5 * np.log(root)
        return laplace + _log_correction(b / root, k) - x * x * (shrunk_size * df / 2)


def _log_correction(u: Floats, k: Floats) -> Floats:
    """Relative to δ = 0, where u = 0. Powers too small to show are left out, which is most of them."""
    fit = _fit()[1:]
    largest = np.abs(fit).sum(axis=1) * np.abs(u).max() ** np.arange(1, _TERMS_IN_U) / k.min()
    needed = np.flatnonzero(largest > 1e-9).max(initial=0) + 1
    return u * polynomial(fit[:needed] @ polyvander(4 / k - 1, _TERMS_IN_K - 1).T / k, u)


@cache
def _fit() -> Floats:
    """k × the log correction, as coefficients of powers of u and of 4/k - 1, fitted at Chebyshev points."""
    u, v = chebyshev.chebpts1(_TERMS_IN_U), chebyshev.chebpts1(_TERMS_IN_K)
    k = 4 / (v[None, :, None] + 1)
    mode_squared = k * ((1 + u) / (1 - u))[:, None, None]
    steps = np.arange(-5, 3.5, 0.03)
    w = np.sinh(steps) / np.sqrt(mode_squared + k)
    e = np.expm1(w)
    area = (np.exp(k * (w - e) - mode_squared * e * e / 2) * np.cosh(steps)).sum(axis=2) * 0.03
    values = k[..., 0] * np.log(area / np.sqrt(2 * np.pi))
    in_u = np.linalg.solve(polyvander(u, _TERMS_IN_U - 1), values)
    return np.linalg.solve(polyvander(v, _TERMS_IN_K - 1), in_u.T).T.astype(np.float64)
