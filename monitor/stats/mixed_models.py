"""One coefficient of a linear, logistic or Poisson model, with or without random effects.

The fit is that of lme4 (Bates et al., 2015): REML with Satterthwaite's degrees of freedom for a Gaussian outcome, and
otherwise Laplace's approximation. `_fit_by_library` is all that knows the library that does it.
"""

import warnings
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.model_matrices import ModelMatrix, Predictor, Term, has_an_empty_cell, model_matrix
from monitor.stats.separation import is_separated

Family = Literal["gaussian", "binomial", "poisson"]
LIBRARY = "glmm"
FEW_LEVELS = 10

_FEWEST_DF = 0.99  # two levels give 1, but for the search's rounding
_NO_RESIDUAL = 1e-7  # as a share of the outcome's SD


class Obstacle(IntEnum):
    """Why the coefficient cannot be estimated. The numbers are those of a design's own gaps."""

    TOO_FEW_ROWS = 100
    CONSTANT_OUTCOME = 101
    ONE_LEVEL = 102
    EMPTY_CELL = 103
    CONFOUNDED = 104
    ONE_GROUP = 105
    TOO_MANY_RANDOM_EFFECTS = 106
    NO_RESIDUAL = 107
    SEPARATION = 108
    NO_CONVERGENCE = 109
    HUGE_VARIANCE = 110
    TOO_FEW_DF = 111


@dataclass(frozen=True)
class RandomPart:
    """A random intercept for each level of one grouping, and slopes that are correlated with it."""

    levels: Ints
    """The level of each row, numbered from 0 with none left out."""
    slopes: list[Term]

    @property
    def count(self) -> int:
        return int(self.levels.max()) + 1

    def holds_constant(self, values: Floats | Ints) -> Bools:
        """Say of each level whether all its rows have the same value."""
        one_of_each = np.zeros(self.count)
        one_of_each[self.levels] = values
        return np.bincount(self.levels, values != one_of_each[self.levels]) == 0


@dataclass(frozen=True)
class MixedModel:
    """A model with its data."""

    family: Family
    outcome: Floats
    offset: Floats
    predictors: list[Predictor]
    fixed: list[Term]
    random: list[RandomPart]
    tested: Term
    owners: Ints
    """The number of each row's participant."""

    def is_shared(self, part: RandomPart) -> bool:
        """Say whether some level has rows of several participants, as an item or a site has."""
        return not part.holds_constant(self.owners).all()

    def first(self, rows: int) -> "MixedModel":
        """Return the model of the first rows. Each grouping's levels must be numbered as they first appear."""
        return replace(
            self,
            outcome=self.outcome[:rows],
            offset=self.offset[:rows],
            owners=self.owners[:rows],
            predictors=[replace(predictor, values=predictor.values[:rows]) for predictor in self.predictors],
            random=[replace(part, levels=part.levels[:rows]) for part in self.random],
        )

    def matrix(self) -> ModelMatrix:
        slopes = [part.slopes for part in self.random]
        return model_matrix(self.predictors, self.fixed, slopes, self.tested, len(self.outcome))


@dataclass(frozen=True)
class Fitted:
    estimate: float
    se: float
    df: float | None
    """None stands for a normal likelihood."""
    is_singular: bool
    """Whether a variance is 0, or a correlation 1 or -1."""
    pearson: float
    """The sum of the squared Pearson residuals, given the random effects."""
    coefficients: Floats
    """Those of the columns of `MixedModel.matrix`, as are the random effects."""
    covariances: list[Floats]
    """For each random part, that of its intercept and slopes."""
    residual_sd: float


def fit(model: MixedModel) -> Fitted | Obstacle:
    matrix = model.matrix()
    found = _fit_gaussian(model, matrix) if model.family == "gaussian" else _fit_generalised(model, matrix)
    if isinstance(found, Obstacle) or found.df is None:
        return found
    return replace(found, df=max(found.df, 1.0)) if found.df > _FEWEST_DF else Obstacle.TOO_FEW_DF


def _fit_generalised(model: MixedModel, matrix: ModelMatrix) -> Fitted | Obstacle:
    found = _obstacle(model, matrix) or _fit_by_library(model, matrix)
    return found if isinstance(found, Obstacle) else replace(found, df=_df_of_few_levels(model))


def _df_of_few_levels(model: MixedModel) -> float | None:
    """Return the degrees of freedom of a term whose error rests on only a few items or sites.

    Their variance is then too uncertain for a normal likelihood. The count is the between-within one: the levels, less
    the coefficients that are constant within them. Few participants need none, since `min_n` guards against those.
    """
    counts = []
    for part in model.random:
        if part.count >= FEW_LEVELS or not model.is_shared(part):
            continue
        between = {i for i, predictor in enumerate(model.predictors) if part.holds_constant(predictor.values).all()}
        if tuple(i for i in model.tested if i not in between) in [(), *part.slopes]:
            terms = [term for term in model.fixed if between.issuperset(term)]
            matrix = model_matrix(model.predictors, terms, [], (), len(model.outcome))
            counts.append(float(part.count - len(matrix.columns)))
    return min(counts, default=None)


def _fit_gaussian(model: MixedModel, matrix: ModelMatrix) -> Fitted | Obstacle:
    """The outcome is fitted in SDs of its residuals, which keeps 1e9 + noise and huge effects exact."""
    outcome = model.outcome - model.offset
    model = replace(model, outcome=outcome, offset=np.zeros_like(outcome))
    obstacle = _obstacle(model, matrix)
    if obstacle:
        return obstacle
    centred = outcome - outcome.mean()
    least_squares = np.linalg.solve(matrix.orthonormal @ matrix.columns.T, matrix.orthonormal @ centred)
    residuals = centred - least_squares @ matrix.columns
    unit = float(residuals.std())
    if unit <= max(_NO_RESIDUAL * centred.std(), np.spacing(np.abs(outcome).max())):
        return Obstacle.NO_RESIDUAL
    found = _fit_by_library(replace(model, outcome=residuals / unit), matrix)
    if isinstance(found, Obstacle):
        return found
    coefficients = least_squares + unit * found.coefficients
    estimate = float(matrix.contrast @ coefficients)
    coefficients[0] += outcome.mean()
    return replace(
        found,
        estimate=estimate if model.tested else estimate + float(outcome.mean()),
        se=unit * found.se,
        coefficients=coefficients,
        covariances=[unit**2 * covariance for covariance in found.covariances],
        residual_sd=unit * found.residual_sd,
    )


def _obstacle(model: MixedModel, matrix: ModelMatrix) -> Obstacle | None:
    """Find what can be seen to prevent a fit, without trying one."""
    rows = len(model.outcome)
    if rows <= len(matrix.columns):
        return Obstacle.TOO_FEW_ROWS
    if not matrix.is_estimable:
        return _why_not_estimable(model)
    if not Predictor(model.outcome).varies:
        return Obstacle.CONSTANT_OUTCOME
    for part, slopes in zip(model.random, matrix.slopes, strict=True):
        if part.count < 2:
            return Obstacle.ONE_GROUP
        # These are lme4's limits. Without a residual variance, each row may have an effect of its own.
        if part.count * (1 + len(slopes)) > rows - (model.family == "gaussian"):
            return Obstacle.TOO_MANY_RANDOM_EFFECTS
    if model.family == "gaussian":
        return None
    if model.family == "binomial" and any(_foretells(part, model.outcome) for part in model.random):
        return Obstacle.SEPARATION
    can_rise = (model.outcome == 1) & (model.family == "binomial")
    return Obstacle.SEPARATION if is_separated(matrix.orthonormal, can_rise, model.outcome == 0) else None


def _foretells(part: RandomPart, successes: Floats) -> bool:
    """Say whether each level has only successes or only failures, so that their variance is infinite."""
    return bool(np.median(np.bincount(part.levels)) > 1 and part.holds_constant(successes).all())


def _why_not_estimable(model: MixedModel) -> Obstacle:
    if not all(model.predictors[i].varies for i in model.tested):
        return Obstacle.ONE_LEVEL
    for term in model.fixed:
        factors = [model.predictors[i] for i in term if model.predictors[i].levels]
        if set(model.tested) <= set(term) and factors and has_an_empty_cell(factors):
            return Obstacle.EMPTY_CELL
    return Obstacle.CONFOUNDED


def _fit_by_library(model: MixedModel, matrix: ModelMatrix) -> Fitted | Obstacle:
    """Each fit starts cold, so that it depends on its own rows and on nothing that was fitted before."""
    import glmm

    # The library sees only names that are made here, and never the user's formula.
    data = {"y": model.outcome} | {f"x{i}": column for i, column in enumerate(matrix.columns) if i}
    parts = [f"x{i}" for i in range(1, len(matrix.columns))]
    for i, (part, slopes) in enumerate(zip(model.random, matrix.slopes, strict=True)):
        data[f"g{i}"] = part.levels.astype(float)
        parts.append(f"({' + '.join(['1', *(f'x{column}' for column in slopes)])} | g{i})")
    formula = f"y ~ {' + '.join(['1', *parts])}"
    offset = model.offset if model.offset.any() else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", glmm.DiagnosticWarning)  # the result says the same
        found = glmm.fit(data, formula, model.family, offset=offset, anova_test="Wald")

    size = float(np.linalg.norm(matrix.contrast))
    contrast = matrix.contrast / size
    variance = contrast @ found.vcov @ contrast
    notes = {note["kind"] for note in found.diagnostics["notes"]}
    if "variance_at_limit" in notes:  # it says that it converged, but its search ends at 1,000 residual SDs
        return Obstacle.HUGE_VARIANCE
    is_unfinished = any(note["kind"] == "pirls_exhausted" and note["final_eval"] for note in found.diagnostics["notes"])
    if not found.converged or is_unfinished or "precision_limited" in notes or not variance > 0:
        return Obstacle.NO_CONVERGENCE
    df = float(found.contrast_test(contrast)["DenDF"][0]) if model.family == "gaussian" else None
    if df is not None and np.isnan(df):
        return Obstacle.NO_CONVERGENCE

    means = found.fitted
    variances = {"gaussian": found.dispersion, "binomial": means * (1 - means), "poisson": means}[model.family]
    return Fitted(
        estimate=float(matrix.contrast @ found.beta),
        se=size * float(np.sqrt(variance)),
        df=df,
        is_singular=bool(found.singular),
        pearson=float(np.sum((model.outcome - means) ** 2 / np.maximum(variances, np.finfo(float).eps))),
        coefficients=found.beta,
        covariances=[_unpacked(own, 1 + len(slopes)) for own, slopes in zip(found.varcorr, matrix.slopes, strict=True)],
        residual_sd=float(np.sqrt(found.dispersion)),
    )


def _unpacked(triangle: list[float], size: int) -> Floats:
    """Return the symmetric matrix whose lower triangle this is, column by column."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size)] = triangle
    return matrix + np.triu(matrix, 1).T
