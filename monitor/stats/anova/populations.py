"""The populations from which studies are simulated: as a plan supposes them, or as the data so far make likely."""

from dataclasses import dataclass

import numpy as np

from monitor.stats.anova.layout import Layout, Model
from monitor.stats.anova.moments import CellMoments
from monitor.stats.anova.strata import Regression, regression
from monitor.stats.arrays import Floats, Ints

_GIBBS_STEPS = 10  # the sampler starts at least squares, and forgets that within a few steps


@dataclass(frozen=True)
class Population:
    """The variables are those of `CellMoments`, and are normal within each group."""

    means: Floats
    """[study, group, variable]"""
    covariance: Floats
    """[variable, variable]"""

    def draw(self, rng: np.random.Generator, groups: Ints) -> Floats:
        """Give [study, participant, variable], with a participant for each of `groups`."""
        variances, axes = np.linalg.eigh(self.covariance)
        root = axes * np.sqrt(np.maximum(variances, 0))  # Cholesky's would fail with fewer participants than scores
        means = self.means[:, groups]
        return means + rng.standard_normal(means.shape) @ root.T


def supposed_covariance(layout: Layout, correlation: float, trend_sd: float, r_squared: float) -> Floats:
    """Give the covariance of the variables where the outcome has an SD of 1 in each cell, apart from any slopes.

    On top of that, each participant has a straight trend of their own over the levels of each within factor, whose rise
    from the first level to the last has `trend_sd`. The covariates explain `r_squared` of the participants' means.
    """
    count = layout.within_count
    of_cells = (1 - correlation) * np.eye(count) + correlation
    positions = np.indices([levels for _, levels in layout.within]).reshape(len(layout.within), count)
    for (_, levels), position in zip(layout.within, positions, strict=True):
        trend = trend_sd * (position / (levels - 1) - 0.5)
        of_cells += np.outer(trend, trend)

    covariance = np.eye(layout.variable_count)
    covariance[:count, :count] = layout.rotation.T @ of_cells @ layout.rotation
    if layout.covariates:
        shared = np.sqrt(covariance[0, 0] * r_squared / len(layout.covariates))
        covariance[0, count:] = shared
        covariance[count:, 0] = shared
    return covariance


def observed_covariance(layout: Layout, moments: CellMoments) -> Floats:
    return moments.comoments[0].sum(axis=0) / (moments.n[0] - layout.group_count)


def likely_means(
    rng: np.random.Generator, layout: Layout, moments: CellMoments, model: Model, scale: float, count: int
) -> Floats:
    """Draw [study, group, variable] from one model's posterior, with the variances held at their estimates."""
    model |= frozenset(layout.covariate_terms)  # as the covariance of the variables has them too
    fits = [regression(layout, moments, stratum, model, np.array([scale])) for stratum in layout.strata]
    of_error = [fit for fit in fits if not fit.stratum.is_random]
    error_variance = sum(fit.residual[0] for fit in of_error) / sum(fit.residual_df[0] for fit in of_error)

    counts = moments.counts[0, :, None]
    means = np.repeat(moments.means, count, axis=0)
    for fit in fits:
        own_variance = max(fit.residual[0] / fit.residual_df[0], error_variance)
        variance = own_variance if fit.stratum.is_random else error_variance
        effects = _likely_effects(rng, fit, variance, error_variance, count)
        means[:, :, fit.stratum.scores] = fit.design[0, : layout.group_count] / np.sqrt(counts) @ effects
    means[:, :, 0] += np.average(moments.means[0, :, 0], weights=counts[:, 0])
    return means


def _likely_effects(
    rng: np.random.Generator, fit: Regression, variance: float, error_variance: float, count: int
) -> Floats:
    """Draw [study, effect, score] by Gibbs sampling, with the conditional posteriors of Rouder et al. (2012)."""
    effects = np.repeat(fit.estimates, count, axis=0)
    if not fit.sizes:
        return effects
    sizes = np.array(fit.sizes)
    of_the_data = fit.design[0].T @ fit.design[0] / variance
    for _ in range(_GIBBS_STEPS):
        squares = np.add.reduceat((effects**2).sum(axis=2), np.cumsum(sizes) - sizes, axis=1)
        g = (fit.scales**2 + squares / error_variance) / rng.chisquare(1 + sizes * fit.stratum.size, squares.shape)
        of_the_prior = np.eye(sizes.sum()) / np.repeat(g * error_variance, sizes, axis=1)[:, None]
        covariance = np.linalg.inv(of_the_data + of_the_prior)
        noise = np.linalg.cholesky(covariance) @ rng.standard_normal(effects.shape)
        effects = covariance @ of_the_data @ fit.estimates + noise
    return effects
