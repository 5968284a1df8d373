"""The likelihood of a standardized effect δ given a t statistic, in a form free of cancellation.

The statistic has the noncentral t distribution, with noncentrality λ = δ√size. Write k = df + 1 and
a = λt/√(df + t²). As a function of δ, its density (Johnson, Kotz & Balakrishnan 1995, chapter 31) is proportional to

    exp(-λ² df / (2 (df + t²))) × I,    where I = ∫ s^(k-1) exp(-(s - a)²/2) ds over s > 0.

Over log s, the integrand of I peaks at s = m, with curvature m² + k. With b = a/(2√k), that mode is
m = √k (√(1 + b²) + b). So, up to a constant, Laplace's approximation to log I is

    k b q - (k - 1/2) log q - (1/2) log √(1 + b²),    where q = √k/m = √(1 + b²) - b.

The exact I is that approximation times a correction. With w = log(s/m) and e = exp(w) - 1, it is

    C = √((m² + k)/(2π)) × ∫ exp(k (w - e) - m² e²/2) dw.

Now k log C is a smooth function of u = b/√(1 + b²), which lies in (-1, 1), and of v = 4/k - 1, which lies in (-1, 1]
since df ≥ 1. One polynomial therefore covers every t and every df, and there is no seam at which one approximation
would give way to another.

The tuned constants are held by `test_far_out_cases` and `test_each_shortcut_agrees_with_the_general_route`.
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.polynomial.polynomial import polyvander

from monitor.stats.arrays import Floats, Ints, polynomial
from monitor.stats.likelihoods import Likelihood

# Tuned: more terms follow the correction more closely, but are slower and make the fit worse conditioned.
_TERMS_IN_U = 25
_TERMS_IN_V = 11
_SMALLEST_TERM = 1e-9  # of a log likelihood: a thousandth of the accuracy that we promise
# The trapezoid rule for C, in asinh of w over its width. It runs once, so it can be fine. The left tail is the longer.
_STEP = 0.03
_STEPS = np.arange(-5, 3.5, _STEP)


class NoncentralT(Likelihood):
    """The likelihood ratio of δ against 0."""

    def __init__(self, t: Floats, df: Floats, size: Floats) -> None:
        self.t = t
        self.df = df
        self.size = size
        # The estimate of δ, and its standard error in large samples.
        self.centre = t / np.sqrt(size)
        self.width = np.sqrt((1 + t * t / (2 * df)) / size)

    def log(self, x: Floats, looks: Ints) -> Floats:
        t = self.t[looks]
        df = self.df[looks]
        k = df + 1
        shrunk_size = self.size[looks] / (df + t * t)
        b = x * (t * np.sqrt(shrunk_size / k) / 2)
        root = np.sqrt(1 + b * b)
        size_of_b = np.abs(b)
        q = 1 / (root + size_of_b) + (size_of_b - b)  # root - b, which would cancel for large b
        laplace = k * (b * q) - (k - 0.5) * np.log(q) - 0.5 * np.log(root)
        return laplace + _log_correction(b / root, k) - x * x * (shrunk_size * df / 2)


def _log_correction(u: Floats, k: Floats) -> Floats:
    """Return log C, less its value at δ = 0, where u = 0."""
    coefficients = _fit()[1:]
    # Powers of u too small to show are left out, which is most of them.
    largest = np.abs(coefficients).sum(axis=1) * np.abs(u).max() ** np.arange(1, _TERMS_IN_U) / k.min()
    needed = np.flatnonzero(largest > _SMALLEST_TERM).max(initial=0) + 1
    powers_of_v = polyvander(4 / k - 1, _TERMS_IN_V - 1).T
    return u * polynomial(coefficients[:needed] @ powers_of_v / k, u)


@cache
def _fit() -> Floats:
    """Return k log C as coefficients of [power of u, power of v], interpolated at Chebyshev points."""
    u = chebyshev.chebpts1(_TERMS_IN_U)
    v = chebyshev.chebpts1(_TERMS_IN_V)
    # These arrays are [u, v, step].
    k = 4 / (v[None, :, None] + 1)
    m_squared = k * ((1 + u) / (1 - u))[:, None, None]
    w = np.sinh(_STEPS) / np.sqrt(m_squared + k)
    e = np.expm1(w)
    area = (np.exp(k * (w - e) - m_squared * e * e / 2) * np.cosh(_STEPS)).sum(axis=2) * _STEP
    values = k[..., 0] * np.log(area / np.sqrt(2 * np.pi))

    in_u = np.linalg.solve(polyvander(u, _TERMS_IN_U - 1), values)
    return np.linalg.solve(polyvander(v, _TERMS_IN_V - 1), in_u.T).T.astype(np.float64)
