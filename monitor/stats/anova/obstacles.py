"""Data for which an ANOVA has no Bayes factor."""

import numpy as np

from monitor.stats.anova.layout import Layout
from monitor.stats.anova.moments import CellMoments
from monitor.stats.anova.strata import regression
from monitor.stats.arrays import Bools, Floats

_ROUNDING = 1e-11  # a share of a sum of squares that is this small may be all rounding


def has_collinear_covariates(layout: Layout, moments: CellMoments, noise: Floats) -> Bools:
    """Say where a covariate is constant within the groups, or follows from the others there.

    `noise` is [case, variable]: the sum of squares that rounding alone could give.
    """
    own = slice(layout.within_count, None)
    comoments = moments.comoments.sum(axis=1)[:, own, own]
    squares = np.diagonal(comoments, axis1=1, axis2=2)
    is_constant = squares <= noise[:, own]
    sds = np.sqrt(np.where(is_constant, 1, squares))
    eigenvalues = np.linalg.eigvalsh(comoments / sds[:, :, None] / sds[:, None, :])
    return np.any(is_constant | (eigenvalues <= _ROUNDING), axis=1)


def has_no_error(layout: Layout, moments: CellMoments, noise: Floats) -> Bools:
    """Say where the full model leaves nothing from which to estimate σ². It must be possible to fit that model."""
    full = frozenset(layout.terms)
    squares = np.diagonal(moments.comoments.sum(axis=1), axis1=1, axis2=2)
    beyond_rounding = np.zeros(len(moments))
    for stratum in layout.strata:
        if not stratum.is_random:
            residual = regression(layout, moments, stratum, full, np.ones(len(moments))).residual
            beyond_rounding += residual - (noise + _ROUNDING * squares)[:, stratum.scores].sum(axis=1)
    return beyond_rounding <= 0
