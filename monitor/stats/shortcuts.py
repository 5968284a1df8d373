"""Quicker routes to the commonest two-sided Bayes factors. Tests hold each to the general route."""

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.likelihoods import Pearson
from monitor.stats.noncentral_t import NoncentralT

_STEP = 0.48
_LOG_MIXING = np.arange(-3.8, 21.5, _STEP)[:, None]
_MIXING_WEIGHTS = _STEP * np.exp(-(_LOG_MIXING + np.exp(-_LOG_MIXING)) / 2)[:, 0] / np.sqrt(2 * np.pi)


def cauchy_mixture(likelihood: NoncentralT, scale: float) -> Floats:
    """The Cauchy as a mixture of normals (Rouder et al. 2009), by the trapezoid rule in the log variance."""
    result = np.empty(len(likelihood.t))
    spread = likelihood.size * scale**2
    covered = (np.abs(likelihood.centre) <= 5 * scale) & (spread >= 0.1)
    for start in range(0, len(result), 256):
        part = slice(start, start + 256)
        squared, power = likelihood.t[part] ** 2 / likelihood.df[part], (likelihood.df[part] + 1) / 2
        shrinkage = 1 / (1 + np.exp(_LOG_MIXING) * spread[part])
        area = _MIXING_WEIGHTS @ (np.sqrt(shrinkage) * np.exp(-power * np.log(1 + squared * shrinkage)))
        result[part] = power * np.log1p(squared) + np.log(np.where(covered[part], area, np.nan))
    return result


def stretched_beta(likelihood: Pearson, a: float) -> Floats | None:
    """The closed form of Ly, Verhagen & Wagenmakers (2016), after Euler's transformation of its 2F1."""
    if a > 20:
        return None
    from scipy.special import betaln, hyp2f1

    n, r = likelihood.n, likelihood.r
    covered = r * r <= 0.8  # where the power series converges quickly
    squared = np.where(covered, r * r, 0)
    series = hyp2f1(a + 0.5, a + 0.5, a + n / 2, squared)
    constant = betaln(a + (n - 1) / 2, 0.5) - betaln(a, 0.5)
    return np.where(covered, constant + (a + 1 - n / 2) * np.log1p(-squared) + np.log(series), np.nan)
