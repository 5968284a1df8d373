"""The columns of a linear model, in a form that any fitting routine can bear.

A predictor such as 1e9 + noise, or one in tiny units, ruins a fit if it is passed as it is. The columns here are
centred and scaled, but span the same space, so the model is the same. The tested coefficient is a contrast of theirs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from monitor.stats.arrays import Floats

Term = tuple[int, ...]
"""The positions of the predictors in a main effect or an interaction. The intercept has none."""

_DEPENDENT = 1e-7  # a column repeats the others if less than this share of it is its own, as in R's lm()
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Predictor:
    values: Floats
    """Its number in each row, or for a factor the position of the row's level."""
    levels: int = 0
    """How many a factor has. A number has none."""

    @property
    def varies(self) -> bool:
        return bool(np.ptp(self.values) > _ROUNDING * np.abs(self.values).max())

    def coded(self, centre: float = 0) -> list[Floats]:
        """Two levels are +1/2 and -1/2, so that their term is first minus second. More are as R's contr.sum."""
        if not self.levels:
            return [(self.values if self.varies else np.full_like(self.values, self.values.mean())) - centre]
        is_last = self.values == self.levels - 1
        if self.levels == 2:
            return [0.5 - is_last]
        return [(self.values == level) - is_last.astype(float) for level in range(self.levels - 1)]


@dataclass(frozen=True)
class ModelMatrix:
    columns: Floats
    """As [column, row]. The first is the intercept, and the others have a mean of 0 and an SD of 1."""
    slopes: list[list[int]]
    """For each random part, the columns that have a random slope."""
    orthonormal: Floats
    """As [column, row], spanning the same space."""
    is_estimable: bool
    """Whether these rows can tell the tested coefficient. If not, what follows means nothing."""
    row_weights: Floats
    """The weights on the rows' linear predictors that give the tested coefficient."""

    @property
    def contrast(self) -> Floats:
        """The weights on the columns' coefficients that give the tested one."""
        return self.columns @ self.row_weights

    @property
    def tested_column(self) -> Floats:
        """The least change of the rows' linear predictors that adds 1 to the tested coefficient."""
        return self.row_weights / (self.row_weights @ self.row_weights)


def model_matrix(
    predictors: Sequence[Predictor], fixed: Sequence[Term], slopes: Sequence[Sequence[Term]], tested: Term, rows: int
) -> ModelMatrix:
    """`fixed` and each list of `slopes` leave out the intercept. Every term with a slope must be fixed too."""
    centres = [
        float(predictor.values.mean()) if not predictor.levels and _has_margins(i, [fixed, *slopes]) else 0.0
        for i, predictor in enumerate(predictors)
    ]

    # 1. Code each term. Those with slopes come first, so that it is another column that is dropped for repeating them.
    sloped = {term for terms in slopes for term in terms}
    terms = []
    coded = []
    for term in [(), *sorted(fixed, key=lambda term: term not in sloped)]:
        own = columns_of([predictors[i].coded(centres[i]) for i in term], rows)
        terms += [term] * len(own)
        coded += own
    sizes = np.array([np.linalg.norm(column) or 1 for column in coded])
    scaled = np.array(coded) / sizes[:, None]

    # 2. Keep the columns that add something. One with a slope must stay what it is, but for its mean and scale.
    orthonormal, kept = _gram_schmidt(scaled)
    columns = orthonormal * math.sqrt(rows)
    for position, original in enumerate(kept):
        if terms[original] in sloped:
            columns[position] = (scaled[original] - scaled[original].mean()) / scaled[original].std()
    sloped_columns = [[position for position, i in enumerate(kept) if terms[i] in own] for own in slopes]

    # 3. A contrast can be estimated if it is a combination of the rows.
    weights = np.array([_weight(term, tested, centres) for term in terms]) / sizes
    coordinates = scaled @ orthonormal.T
    combination = np.linalg.solve(coordinates[kept], weights[kept])
    is_estimable = np.linalg.norm(coordinates @ combination - weights) <= 10 * _DEPENDENT * np.linalg.norm(weights)
    return ModelMatrix(columns, sloped_columns, orthonormal, bool(is_estimable), combination @ orthonormal)


def columns_of(coded: Iterable[list[Floats]], rows: int) -> list[Floats]:
    """Return a term's columns: every product of one column of each of its predictors."""
    return [math.prod(parts, start=np.ones(rows)) for parts in product(*coded)]


def has_an_empty_cell(factors: Sequence[Predictor]) -> bool:
    cells = np.unique([factor.values for factor in factors], axis=1)
    return cells.shape[1] < math.prod(factor.levels for factor in factors)


def _has_margins(predictor: int, parts: Iterable[Sequence[Term]]) -> bool:
    """Centring leaves a model as it is only if each term with the predictor is there without it too."""
    for terms in parts:
        margins = {tuple(i for i in term if i != predictor) for term in terms}
        if not margins <= {(), *terms}:
            return False
    return True


def _weight(term: Term, tested: Term, centres: Sequence[float]) -> float:
    """The coefficient of a, where x is 0, is that at x's mean, less that mean times the coefficient of a:x."""
    if not set(tested) <= set(term):
        return 0.0
    return math.prod(-centres[i] for i in term if i not in tested)


def _gram_schmidt(columns: Floats) -> tuple[Floats, list[int]]:
    """Return an orthonormal basis for columns of length 1, and the positions of those that added to it."""
    basis = np.empty_like(columns)
    kept: list[int] = []
    for position, column in enumerate(columns):
        earlier = basis[: len(kept)]
        rest = column
        for _ in range(2):  # the second pass takes off what rounding left
            rest = rest - (earlier @ rest) @ earlier
        length = np.linalg.norm(rest)
        if length > _DEPENDENT:
            basis[len(kept)] = rest / length
            kept.append(position)
    return basis[: len(kept)], kept
