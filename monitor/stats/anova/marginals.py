"""One model's marginal likelihood, on finer and finer points until two in a row agree."""

from typing import NamedTuple

import numpy as np

from monitor.stats.anova import effects, variances
from monitor.stats.anova.lattices import grades_for, lattice
from monitor.stats.anova.layout import Layout, Model
from monitor.stats.anova.moments import CellMoments
from monitor.stats.anova.strata import Regression, regression
from monitor.stats.anova.variances import Variances
from monitor.stats.arrays import Bools, Floats, Ints

_FEW_DF = 15  # with fewer in a stratum the integrand is irregular, and the first two grades can agree by chance
_AGREEMENT = 0.002  # between two grades in a row: a fifth of the 0.01 that is promised
_SMALL_MOVE = 0.5  # in the log of τ or of a v, after which the points were placed well enough
_MOST_MOVES = 12
_NUMBERS_AT_ONCE = 200_000  # in the largest array of some cases, so that memory stays flat


class Estimate(NamedTuple):
    value: Floats
    error: Floats
    """How far the last refinement moved it, which as a rule is more than the error that is left."""


def log_marginal(layout: Layout, moments: CellMoments, model: Model, scale: Floats, *, rough: bool) -> Estimate:
    """Give each case's log marginal likelihood, but for a constant that all its models share. `scale` has each r."""
    integral = _Integral(layout, moments, model, scale)
    every_case = np.arange(len(moments))

    # 1. With few observations and large effects, least squares is a poor guess at σ². Follow the posterior from there.
    cases = every_case
    for _ in range(_MOST_MOVES):
        cases = cases[integral.take(cases, grade=0) > _SMALL_MOVE]

    if rough:
        return Estimate(integral.values, np.zeros(len(moments)))

    # 2. Refine. Where two grades could agree by chance, three must.
    error = np.full(len(moments), np.inf)
    last_change = np.full(len(moments), np.inf)
    has_few_df = np.min([fit.residual_df for fit in integral.fits], axis=0) < _FEW_DF
    needs_three = np.any([_is_nearly_saturated(fit) for fit in integral.fits], axis=0)
    for grade in range(1, min(grades_for(len(fit.sizes)) for fit in integral.fits)):
        cases = every_case[(error > _AGREEMENT) | (has_few_df & (grade == 2))]
        before = integral.values[cases]
        integral.take(cases, grade)
        change = np.abs(integral.values[cases] - before)
        error[cases] = np.where(needs_three[cases], np.maximum(change, last_change[cases] / 2), change)
        last_change[cases] = change
    return Estimate(integral.values, error)


def _is_nearly_saturated(fit: Regression) -> Bools:
    """With many g and next to no df, the g move so closely together that few of the points matter."""
    return np.less(2 * fit.residual_df, len(fit.sizes)) & (len(fit.sizes) > 3)


def points_needed(layout: Layout, model: Model) -> int:
    """Count the values of g in a model's roughest integral."""
    total = 0
    for stratum in layout.strata:
        dimensions = len(model.intersection(layout.terms_in(stratum)))
        dimensions += not stratum.term and not model.isdisjoint(layout.covariate_terms)
        total += len(lattice(dimensions, 0)) * max(dimensions, 1)
    return total


class _Integral:
    """One model's integral for each case, and the guess at the variances with which it is next taken."""

    def __init__(self, layout: Layout, moments: CellMoments, model: Model, scale: Floats) -> None:
        self.fits = [regression(layout, moments, stratum, model, scale) for stratum in layout.strata]
        self.guess = variances.first_guess(self.fits)
        self.values = np.zeros(len(moments))

    def take(self, cases: Ints, grade: int) -> Floats:
        """Take it afresh for these cases. Returns how far that moved each one's guess."""
        most_points = max(len(lattice(len(fit.sizes), grade)) for fit in self.fits)
        at_once = max(_NUMBERS_AT_ONCE // (variances.NODES[grade] * most_points), 1)
        moves = np.zeros(len(cases))
        for first in range(0, len(cases), at_once):
            moves[first : first + at_once] = self._take_together(cases[first : first + at_once], grade)
        return moves

    def _take_together(self, cases: Ints, grade: int) -> Floats:
        fits = [fit.of_cases(cases) for fit in self.fits]
        guess = Variances(self.guess.precision[cases], self.guess.inflations[:, cases])
        pairs = zip(fits, guess.inflations, strict=True)
        points = [effects.points_for(fit, guess.precision, inflation, grade) for fit, inflation in pairs]
        self.values[cases], better = variances.integrate(fits, points, guess, grade)
        self.guess.precision[cases] = better.precision
        self.guess.inflations[:, cases] = better.inflations
        ratios = np.vstack([better.precision / guess.precision, better.inflations / guess.inflations])
        return np.abs(np.log(ratios)).max(axis=0)
