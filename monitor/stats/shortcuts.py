"""Quicker routes to the commonest two-sided Bayes factors against zero.

Each gives NaN at the looks that it does not cover, which then take the general route. The steps and the limits of
what is covered are tuned, and held to 2e-7 by `test_each_shortcut_agrees_with_the_general_route`.
"""

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.likelihoods import Pearson
from monitor.stats.noncentral_t import NoncentralT

# The nodes in log g. The density of log g has fallen to about 1e-9 at the first, and the integrand at the last.
_STEP = 0.48
_LOG_G = np.arange(-3.8, 21.5, _STEP)[:, None]
_WEIGHTS = _STEP * np.exp(-(_LOG_G + np.exp(-_LOG_G)) / 2)[:, 0] / np.sqrt(2 * np.pi)
# An effect of more prior scales, or a narrower prior, moves the integrand's mass towards the last node.
_MOST_SCALES = 5
_LEAST_SPREAD = 0.1
_LOOKS_AT_ONCE = 256  # tuned for speed alone

# The power series of 2F1 converges slowly as r² nears 1, and its terms grow with a.
_LARGEST_R_SQUARED = 0.8
_LARGEST_SHAPE = 20


def cauchy_mixture(likelihood: NoncentralT, scale: float) -> Floats:
    """Return the log Bayes factor under cauchy(0, scale), as a mixture of normal priors.

    That prior is normal with variance g scale², where g has the density p(g) = g^(-3/2) exp(-1/(2g)) / √(2π). With
    the shrinkage h = 1/(1 + size g scale²), Rouder et al. (2009, equation 1) have

        BF10 = ∫ √h (1 + h t²/df)^(-(df + 1)/2) p(g) dg  /  (1 + t²/df)^(-(df + 1)/2).

    The integral is taken by the trapezoid rule in log g.
    """
    result = np.empty(len(likelihood.t))
    spread = likelihood.size * scale**2
    covered = (np.abs(likelihood.centre) <= _MOST_SCALES * scale) & (spread >= _LEAST_SPREAD)
    for start in range(0, len(result), _LOOKS_AT_ONCE):
        part = slice(start, start + _LOOKS_AT_ONCE)
        squared = likelihood.t[part] ** 2 / likelihood.df[part]
        power = (likelihood.df[part] + 1) / 2
        shrinkage = 1 / (1 + np.exp(_LOG_G) * spread[part])
        area = _WEIGHTS @ (np.sqrt(shrinkage) * np.exp(-power * np.log(1 + squared * shrinkage)))
        result[part] = power * np.log1p(squared) + np.log(np.where(covered[part], area, np.nan))
    return result


def stretched_beta(likelihood: Pearson, a: float) -> Floats | None:
    """Return the log Bayes factor under beta(a, a) stretched over (-1, 1), or None if no look is covered.

    With a = 1/κ, the closed form of Ly, Verhagen & Wagenmakers (2016) can be written

        BF10 = B(a + (n - 1)/2, 1/2) / B(a, 1/2) × 2F1((n - 1)/2, (n - 1)/2; a + n/2; r²).

    That 2F1 overflows for large n. Euler's transformation (DLMF 15.8.1) makes it

        (1 - r²)^(a + 1 - n/2) × 2F1(a + 1/2, a + 1/2; a + n/2; r²).
    """
    if a > _LARGEST_SHAPE:
        return None
    from scipy.special import betaln, hyp2f1

    n = likelihood.n
    covered = likelihood.r**2 <= _LARGEST_R_SQUARED
    squared = np.where(covered, likelihood.r**2, 0)
    series = hyp2f1(a + 0.5, a + 0.5, a + n / 2, squared)
    constant = betaln(a + (n - 1) / 2, 0.5) - betaln(a, 0.5)
    return np.where(covered, constant + (a + 1 - n / 2) * np.log1p(-squared) + np.log(series), np.nan)
