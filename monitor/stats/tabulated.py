"""A concave log likelihood that is dear to compute, as a short table from which any value can be had.

The table has log L and its first two derivatives at some knots, and Hermite's polynomial of degree 5 joins each pair
of neighbours. Between knots h apart, its error is at most (h/2)⁶/6! times the sixth derivative. The knots suit a
likelihood of a log ratio, such as Cox's, whose slope is a sum of logistic curves: smooth over distances of 1, and
level far from the peak. `test_the_table_gives_the_likelihood` holds the result.
"""

from collections.abc import Callable

import numpy as np

from monitor.stats.arrays import Floats, Ints, expit, polynomial
from monitor.stats.likelihoods import Likelihood

Derivatives = Callable[[Floats], Floats]
"""Given an effect for each look, it returns log L, its slope and its curvature there, as [3, look]."""

_FROM_THE_PEAK = (0.12, 0.3, 0.6, 1, 1.5, 2.1, 2.8, 3.7, 5, 7, 10, 15, 24)  # tuned
_FROM_ZERO = (0.7, 1.5, 2.5, 4)  # the null and most priors lie here, however far away the peak is
_FURTHEST_PEAK = 40.0
_LONGEST_STEP = 2.0
_CLOSE = 1e-6  # of a width; the step that is then added squares this
_SMALLEST = 1e-12  # it stands in for 0 under a division
_MOST_STEPS = 100
_LEVEL = 1e-6  # a smaller slope at the last knot is that of a curve that only nears its bound


def peak(derivatives: Derivatives, start: Floats, half_events: Floats) -> tuple[Floats, Floats]:
    """Return the highest point and the width of L × (p(1 - p))^(k/2), where p = expit(x).

    With k = `half_events` = 1 that adds half an event to each group, which gives a peak even to a curve that rises for
    ever. Newton's method is kept inside a shrinking bracket.
    """
    x = start
    low = np.full(len(x), -_FURTHEST_PEAK)
    high = -low
    for _ in range(_MOST_STEPS):
        _, slope, curvature = derivatives(x)
        p = expit(x)
        slope = slope + half_events * (0.5 - p)
        information = np.maximum(half_events * p * (1 - p) - curvature, _SMALLEST)
        step = np.clip(slope / information, -_LONGEST_STEP, _LONGEST_STEP)
        is_settled = np.abs(step) * np.sqrt(information) < _CLOSE
        if is_settled.all():
            break
        low = np.where(slope > 0, x, low)
        high = np.where(slope > 0, high, x)
        x = np.where(is_settled | ((low < x + step) & (x + step < high)), x + step, (low + high) / 2)
    return x + step, information**-0.5


def tabulate(derivatives: Derivatives, centre: Floats) -> Floats:
    """Return [look, row, knot], with rows for the knots, log L less that at the centre, and its two derivatives."""
    # They are worked out from the centre outwards, since each fit starts from its neighbour.
    around_centre = [centre + side * offset for offset in _FROM_THE_PEAK for side in (-1, 1)]
    around_zero = [np.full(len(centre), side * offset) for offset in _FROM_ZERO for side in (-1, 1)]
    knots = [centre, *around_centre, np.zeros(len(centre)), *around_zero]
    table = np.array([[knot, *derivatives(knot)] for knot in knots]).T
    table[:, 1] -= table[:, 1, :1]
    return np.take_along_axis(table, np.argsort(table[:, :1], axis=-1), axis=-1)


def sides_that_fall(table: Floats) -> Ints:
    """Count for each look the sides on which log L falls without bound: 2 if it has a peak, and 0 if it is flat."""
    slopes = table[:, 2]
    return (slopes[:, 0] > _LEVEL).astype(np.int64) + (slopes[:, -1] < -_LEVEL)


class Tabulated(Likelihood):
    """Beyond its first and last knots, log L goes on in a straight line that does not rise."""

    def __init__(self, table: Floats, centre: Floats, width: Floats) -> None:
        self.centre = centre
        self.width = width
        if (sides_that_fall(table) < 2).any():
            self.tail = 0.0
        knots, values, slopes, curvatures = table.transpose(1, 0, 2)
        self._knots = knots
        self._end_slopes = (np.maximum(slopes[:, 0], 0), np.minimum(slopes[:, -1], 0))
        # Each look's knots are moved to a stretch of their own, so that one search serves all the looks.
        self._shifts = np.arange(len(knots)) * (np.ptp(knots) + 1)
        self._starts = (knots[:, :-1] + self._shifts[:, None]).ravel()
        self._left = knots[:, :-1].ravel()
        self._length = np.maximum(np.diff(knots), _SMALLEST).ravel()
        left = [row[:, :-1].ravel() for row in (values, slopes, curvatures)]
        right = [row[:, 1:].ravel() for row in (values, slopes, curvatures)]
        self._coefficients = _hermite(left, right, self._length)

    def log(self, x: Floats, looks: Ints) -> Floats:
        within = np.clip(x, self._knots[looks, 0], self._knots[looks, -1])
        piece = np.searchsorted(self._starts, within + self._shifts[looks], side="right") - 1
        t = np.clip((within - self._left[piece]) / self._length[piece], 0, 1)
        beyond = x - within
        slope = np.where(beyond < 0, self._end_slopes[0][looks], self._end_slopes[1][looks])
        return polynomial([row[piece] for row in self._coefficients], t) + beyond * slope


def _hermite(left: list[Floats], right: list[Floats], length: Floats) -> list[Floats]:
    """Return the coefficients of t⁰ to t⁵ that give a value and two derivatives at t = 0 and at t = 1."""
    constant = left[0]
    linear = left[1] * length
    square = left[2] * length**2 / 2
    # What the three higher terms must add at t = 1.
    value = right[0] - constant - linear - square
    slope = right[1] * length - linear - 2 * square
    curvature = right[2] * length**2 - 2 * square
    return [
        constant,
        linear,
        square,
        10 * value - 4 * slope + curvature / 2,
        -15 * value + 7 * slope - curvature,
        6 * value - 3 * slope + curvature / 2,
    ]
