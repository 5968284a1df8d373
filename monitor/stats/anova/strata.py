"""The data as independent regressions on the between factors, one for each stratum.

Everyone has every within cell, so orthonormal contrasts turn their values into scores whose errors are independent.
A term bears only on the scores of its own within factors. The participants' effects there multiply the error's
variance by v = 1 + k·g, where k is the stratum's `replicates`.
"""

from dataclasses import dataclass

import numpy as np

from monitor.stats.anova.layout import Layout, Model, Stratum, Term
from monitor.stats.anova.moments import CellMoments
from monitor.stats.arrays import Floats, Ints

COVARIATE_SCALE = np.sqrt(2) / 4  # BayesFactor's "medium" rscaleCont, and JASP's default


@dataclass(frozen=True)
class Regression:
    """One model's least squares in one stratum. Each of the stratum's scores is an outcome with the same design X."""

    stratum: Stratum
    df: Floats
    """[case]: how many scores there are, less one for the grand mean."""
    residual: Floats
    """[case]: the residual sum of squares."""
    design: Floats
    """[case, row, effect]: X, with a row for each group, weighted by √n, and then one for each covariate."""
    estimates: Floats
    """[case, effect, score]"""
    covariance: Floats
    """[case, effect, effect]: (X'X)⁻¹, the estimates' covariance in units of the error's variance."""
    sizes: list[int]
    """How many effects share each g, in the order of the effects."""
    scales: Floats
    """[case, g]: the r of each."""

    @property
    def residual_df(self) -> Floats:
        return self.df - sum(self.sizes) * self.stratum.size

    def of_cases(self, cases: Ints) -> "Regression":
        arrays = (
            self.df[cases],
            self.residual[cases],
            self.design[cases],
            self.estimates[cases],
            self.covariance[cases],
        )
        return Regression(self.stratum, *arrays, self.sizes, self.scales[cases])


def regression(layout: Layout, moments: CellMoments, stratum: Stratum, model: Model, scale: Floats) -> Regression:
    """Fit the model's terms in one stratum. No group may be empty, and no covariate may repeat the others."""
    terms = [term for term in layout.terms_in(stratum) if term in model]
    used = [] if stratum.term else [i for i, term in enumerate(layout.covariate_terms) if term in model]
    scores, covariates, pure_error = _reduced(layout, moments, stratum, used)

    blocks = [_columns(layout, moments, stratum, term, rows=scores.shape[1]) for term in terms]
    scales = [scale] * len(terms)
    if used:
        # Zellner's prior gives covariates the covariance g·σ²·n·(X'X)⁻¹, which is g·σ² once they are whitened.
        blocks.append(np.linalg.qr(covariates)[0] * np.sqrt(moments.n)[:, None, None])
        scales.append(np.full(len(moments), COVARIATE_SCALE))
    design = np.sqrt(stratum.replicates) * np.concatenate([scores[:, :, :0], *blocks], axis=2)

    covariance = np.linalg.inv(design.swapaxes(1, 2) @ design)
    estimates = covariance @ (design.swapaxes(1, 2) @ scores)
    lack_of_fit = ((scores - design @ estimates) ** 2).sum(axis=(1, 2))
    return Regression(
        stratum,
        df=stratum.size * (moments.n if stratum.term else moments.n - 1),
        residual=pure_error + lack_of_fit,
        design=design,
        estimates=estimates,
        covariance=covariance,
        sizes=[block.shape[2] for block in blocks],
        scales=np.reshape(scales, (len(blocks), len(moments))).T,
    )


def _reduced(layout: Layout, moments: CellMoments, stratum: Stratum, used: list[int]) -> tuple[Floats, Floats, Floats]:
    """Give scores and covariates as [case, row, column], with the same sums of products as all the data have.

    There is a row for each group, and one for each covariate's spread within the groups. What is left of the scores'
    sum of squares comes third.
    """
    comoments = moments.comoments.sum(axis=1)
    positions = layout.within_count + np.array(used, int)
    root = np.linalg.cholesky(comoments[:, positions][:, :, positions])
    explained = np.linalg.solve(root, comoments[:, positions, stratum.scores])
    within_groups = np.trace(comoments[:, stratum.scores, stratum.scores], axis1=1, axis2=2)

    scores = np.concatenate([_weighted(moments, stratum, moments.means[:, :, stratum.scores]), explained], axis=1)
    covariates = np.concatenate([_weighted(moments, stratum, moments.means[:, :, positions]), root.swapaxes(1, 2)], 1)
    return scores, covariates, np.maximum(within_groups - (explained**2).sum(axis=(1, 2)), 0)


def _columns(layout: Layout, moments: CellMoments, stratum: Stratum, term: Term, rows: int) -> Floats:
    coding = _weighted(moments, stratum, layout.between_codings[term][None])
    return np.concatenate([coding, np.zeros((len(moments), rows - layout.group_count, coding.shape[2]))], axis=1)


def _weighted(moments: CellMoments, stratum: Stratum, by_group: Floats) -> Floats:
    """Weight each group's row by √n. The grand mean has a flat prior, so it is taken out of the stratum that has it."""
    counts = moments.counts[:, :, None]
    if not stratum.term:
        by_group = by_group - (counts * by_group).sum(axis=1, keepdims=True) / moments.n[:, None, None]
    return np.sqrt(counts) * by_group
