"""Separation: some combination of the predictors foretells outcomes without fail, so an estimate is infinite.

Give each row of the model matrix the sign of the direction in which its likelihood keeps rising. The estimates are
finite exactly when no direction has a product of at least 0 with every signed row (Albert & Anderson, 1984). By
Stiemke's lemma that is when some positive weights make the signed rows sum to 0.
"""

import numpy as np

from monitor.stats.arrays import Bools, Floats


def is_separated(orthonormal: Floats, can_rise: Bools, can_fall: Bools) -> bool:
    """`orthonormal` is [column, row]. The masks have the rows that fit ever better as they go up, or down."""
    from scipy.optimize import nnls

    # A row that can do neither, as a count above 0, is listed with both signs.
    signed = np.hstack([orthonormal[:, ~can_fall], -orthonormal[:, ~can_rise]])
    _, shortest = nnls(signed, -signed.sum(axis=1), maxiter=100 * len(signed) + 1000)
    # With every weight at least 1, the sum's length is either 0, or at least 1 along a separating direction.
    return bool(shortest > 0.5)
