"""Made-up outcomes of a linear, logistic or Poisson model with random effects."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Floats, Ints, expit
from monitor.stats.mixed_models import Family

_LARGEST_LOG_MEAN = 30  # NumPy cannot draw counts much larger


class RandomEffects(NamedTuple):
    levels: Ints
    """The level of each row."""
    columns: Floats
    """As [column, row]: the intercept, then those with a slope."""
    covariance: Floats


def draw_outcomes(
    rng: np.random.Generator, family: Family, fixed: Floats, random: Iterable[RandomEffects], residual_sd: float
) -> Floats:
    """`fixed` is each row's linear predictor before the random effects, which are drawn afresh for every level."""
    linear = fixed.copy()
    for levels, columns, covariance in random:
        variances, directions = np.linalg.eigh(covariance)  # unlike Cholesky's, this bears a singular one
        effects = rng.normal(size=(levels.max() + 1, len(columns))) * np.sqrt(variances.clip(0)) @ directions.T
        linear += (effects[levels].T * columns).sum(axis=0)
    if family == "gaussian":
        return rng.normal(linear, residual_sd)
    if family == "binomial":
        return (rng.random(len(linear)) < expit(linear)).astype(float)
    return rng.poisson(np.exp(np.minimum(linear, _LARGEST_LOG_MEAN))).astype(float)


def in_shuffled_blocks(rng: np.random.Generator, kinds: int, count: int) -> Ints:
    """Draw `count` numbers below `kinds`, of which none recurs until all the others have come."""
    blocks = np.tile(np.arange(kinds), (count // kinds + 1, 1))
    return rng.permuted(blocks, axis=1).ravel()[:count]
