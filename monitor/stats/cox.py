"""Cox's (1972) partial likelihood of a log hazard ratio β, the first group against the second.

A person's hazard is their stratum's times exp(η), where η = β × [is in the first group] + θ · covariates. Then

    L(β, θ) = Π over the events of exp(η of the person who has it) / Σ over its risk set of weight × exp(η),

with the risk sets and weights of `risk_sets`. The profile likelihood is L(β) = max over θ of L(β, θ), and the logs of
both are concave. The score and the information are those of Therneau & Grambsch (2000).
"""

from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import EPSILON, Bools, Floats, Ints
from monitor.stats.risk_sets import RiskSets

_MOST_STEPS = 200  # a coefficient that tends to infinity gains a digit of log L in about two
_MOST_HALVINGS = 60
_SETTLED = 1e-9  # what a further step would add to log L
_RIDGE = 1e-13  # for each event: it keeps a step finite along a covariate that tells nothing
_LEAST_OWN_SPREAD = 1e-7  # a covariate with less than this share of its SD left repeats the others


class NotEstimable(ArithmeticError):
    """The covariates' coefficients could not be found."""


class TwoGroups:
    """The likelihood with no coefficient but β, for several studies at once.

    With a and b the two groups' sums over a risk set, and d the first group's events,

        log L = dβ - Σ log(a exp(β) + b).
    """

    def __init__(
        self, risk_sets: RiskSets, is_first: Bools, study: Ints, count: int, hazards: Floats | float = 1.0
    ) -> None:
        """`study` numbers each person's from 0 to `count`, and no stratum spans two. `hazards` are known exp(θ · x)."""
        by_group = np.array([is_first, ~is_first], float) * hazards
        people = risk_sets.people
        self._first, self._second = risk_sets.sums(by_group[:, people]) if len(people) else np.zeros((2, 0))
        self._study = study[people][risk_sets.has_event]
        self._count = count
        self._first_events = self._by_study(is_first[people][risk_sets.has_event].astype(float))

    def __call__(self, beta: Floats) -> Floats:
        """Return log L and its first two derivatives at each study's β, as [3, study]."""
        first = self._first * np.exp(beta)[self._study]
        both = first + self._second
        share = first / both
        value = self._first_events * beta - self._by_study(np.log(both))
        slope = self._first_events - self._by_study(share)
        return np.array([value, slope, -self._by_study(share * (1 - share))])

    def _by_study(self, of_events: Floats) -> Floats:
        return np.bincount(self._study, of_events, self._count).astype(float)


class _Fit(NamedTuple):
    """The likelihood at some coefficients, of which β is the first."""

    coefficients: Floats
    value: float
    score: Floats
    information: Floats


class Profile:
    """The profile likelihood of one study. Each β starts Newton's method from the nearest that has been solved."""

    def __init__(self, risk_sets: RiskSets, is_first: Bools, covariates: Floats) -> None:
        """`covariates` is [covariate, person], from `independent`."""
        self._risk_sets = risk_sets
        self._covariates = covariates
        self._x = np.vstack([is_first, covariates])[:, risk_sets.people]
        self._sum_at_events = self._x[:, risk_sets.has_event].sum(axis=1)
        self._event_count = int(risk_sets.has_event.sum())
        self._solved: list[_Fit] = []

    def __call__(self, beta: Floats) -> Floats:
        """Return log L and its first two derivatives at one β, as [3, 1]."""
        fit = self._maximised(float(beta[0]))
        drift = self._drift(fit)
        step = self._solve(fit, fit.score[1:])
        value = fit.value + fit.score[1:] @ step / 2
        slope = fit.score[0] + fit.score[1:] @ drift
        curvature = -fit.information[0, 0] - fit.information[0, 1:] @ drift
        return np.array([[value], [slope], [curvature]])

    def hazards(self, beta: float) -> Floats:
        """Return each person's exp(θ · covariates), with the θ that is best for this β."""
        return np.exp(self._maximised(beta).coefficients[1:] @ self._covariates)

    def _maximised(self, beta: float) -> _Fit:
        fit = self._start(beta)
        for _ in range(_MOST_STEPS):
            step = self._solve(fit, fit.score[1:])
            if fit.score[1:] @ step < _SETTLED:
                self._solved.append(fit)
                return fit
            fit = self._improved(fit, np.append(0, step))
        raise NotEstimable

    def _start(self, beta: float) -> _Fit:
        if self._solved:
            nearest = min(self._solved, key=lambda fit: abs(fit.coefficients[0] - beta))
            gamma = nearest.coefficients[1:] + (beta - nearest.coefficients[0]) * self._drift(nearest)
            fit = self._at(np.append(beta, gamma))
            if np.isfinite(fit.value):
                return fit
        return self._at(np.append(beta, np.zeros(len(self._covariates))))

    def _improved(self, fit: _Fit, step: Floats) -> _Fit:
        """Take Newton's step, halved until it does not lower log L by more than rounding."""
        for halvings in range(_MOST_HALVINGS):
            tried = self._at(fit.coefficients + step / 2**halvings)
            if tried.value >= fit.value - 100 * EPSILON * abs(fit.value):
                return tried
        raise NotEstimable

    def _drift(self, fit: _Fit) -> Floats:
        """Return how the best θ moves with β."""
        return -self._solve(fit, fit.information[0, 1:])

    def _solve(self, fit: _Fit, vector: Floats) -> Floats:
        ridge = _RIDGE * self._event_count * np.eye(len(vector))
        return np.linalg.solve(fit.information[1:, 1:] + ridge, vector).astype(float)

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def _at(self, coefficients: Floats) -> _Fit:
        """log L is -inf where the hazards are too far apart for a float."""
        x = self._x
        eta = coefficients @ x
        eta -= eta.max()  # a constant cancels from log L
        hazard = np.exp(eta)
        sums = self._risk_sets.sums(np.vstack([hazard, hazard * x]))
        means = sums[1:] / sums[0]
        value = float(np.sum(eta[self._risk_sets.has_event] - np.log(sums[0])))
        expected_events = hazard * self._risk_sets.exposures(1 / sums[0])
        information = (x * expected_events) @ x.T - means @ means.T
        if not np.isfinite(information).all():
            value = -np.inf
        return _Fit(coefficients, value, self._sum_at_events - means.sum(axis=1), information)


def independent(covariates: Floats, stratum: Ints) -> Floats:
    """Return uncorrelated covariates with an SD of 1 that give the same profile likelihood, as [covariate, person].

    Each stratum's mean is taken out, since it cancels from log L. That keeps 1e9 + noise exact. A covariate that is
    then constant, or repeats the others, is left out.
    """
    sizes = np.maximum(np.bincount(stratum), 1)
    found: list[Floats] = []
    for values in covariates:
        shifted = values - values[0]
        rest = shifted - (np.bincount(stratum, shifted) / sizes)[stratum]
        for earlier in found:
            rest = rest - earlier * np.mean(earlier * rest)
        if rest.std() > max(_LEAST_OWN_SPREAD * shifted.std(), EPSILON * np.abs(values).max()):
            found.append(rest / rest.std())
    return np.reshape(found, (len(found), len(stratum)))
