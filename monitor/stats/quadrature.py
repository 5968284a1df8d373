"""The one integrator: adaptive Gauss-Lobatto panels, in logs, for many looks at once.

Lobatto's rule of n nodes on (-1, 1) uses the two ends and the roots of P'(n-1), the derivative of a Legendre
polynomial. It is exact for polynomials of degree 2n - 3 (Abramowitz & Stegun 1964, 25.4.32). Here the heights at the
nodes are turned into a Legendre series: its first term is the rule's mean height, and its last terms show how rough the
integrand is.

The integrand is a likelihood times a prior, so it can only peak at the centre of one of them, at a bound, or, where
both have light tails, once in between. Centres and bounds are panel edges, and the rule has nodes on the edges, so no
peak hides however narrow it is. Panels are halved until each is either smooth or too light to matter.

The tuned constants are held by `test_stored_reference_values`, `test_far_out_cases` and `test_fresh_draws`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from monitor.stats.arrays import EPSILON, TINY, Bools, Floats, Ints, thin_product
from monitor.stats.axes import Density, Span
from monitor.stats.likelihoods import Likelihood

_ORDER = 20  # tuned: more nodes make each panel dearer, and fewer need more halvings
_REACH = 7.0  # this many widths from its centre, a normal curve has fallen to exp(-49/2), or 2e-11, of its peak
_TOLERANCE = 1e-8  # a panel's error as a share of the integral: a hundredth of the accuracy that we promise
_ERROR_POWER = 1.8  # tuned: exactness to twice the series' degree suggests 2, and less is more cautious
_COLUMNS_AT_ONCE = 512  # tuned for speed alone: it keeps temporary arrays in the processor's cache
_MOST_ROUNDS = 1400  # 2^1400 is about 1e421, and accepted numbers span only 1e-100 to 1e100
_LOWEST_LOG = -600  # exp(-600) is as good as 0, and well clear of underflow, which is slow

_NODES = np.concatenate([[-1], legendre.Legendre.basis(_ORDER - 1).deriv().roots().real, [1]])
# Each of these matrices multiplies the heights at the nodes.
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_MEAN_AND_LAST_TERMS = _TO_SERIES[[0, -2, -1]]
_AREA_AT_NODES = legendre.legvander(_NODES, _ORDER) @ legendre.legint(_TO_SERIES, lbnd=-1)


@dataclass(frozen=True)
class Panels:
    """Pieces of the axis, in no order, with the integral over each."""

    owner: Ints
    """Which of the looks that were integrated together each panel belongs to."""
    left: Floats
    right: Floats
    log_mass: Floats
    log_error: Floats
    column: Ints
    """Where each panel's `heights` are."""
    heights: tuple[Floats, ...]
    """The integrand at each node, as a share of its panel's highest. Side by side, the blocks are [node, column]."""

    def replacing(self, dropped: Bools, new: "Panels") -> "Panels":
        kept = ~dropped
        earlier_columns = sum(block.shape[1] for block in self.heights)
        return Panels(
            np.append(self.owner[kept], new.owner),
            np.append(self.left[kept], new.left),
            np.append(self.right[kept], new.right),
            np.append(self.log_mass[kept], new.log_mass),
            np.append(self.log_error[kept], new.log_error),
            np.append(self.column[kept], new.column + earlier_columns),
            self.heights + new.heights,
        )

    def log_totals(self, look_count: int) -> Floats:
        """Return the log of each look's integral. Its heaviest panel is factored out, so that nothing overflows."""
        heaviest = np.full(look_count, -np.inf)
        np.maximum.at(heaviest, self.owner, self.log_mass)
        return heaviest + np.log(np.bincount(self.owner, np.exp(self.log_mass - heaviest[self.owner]), look_count))

    def quantiles(self, look_count: int, shares: Sequence[float]) -> Floats:
        """Return the point below which each share of the mass lies, as [share, look]."""
        order = np.lexsort((self.left, self.owner))
        mass = np.exp(self.log_mass - self.log_totals(look_count)[self.owner])[order]
        mass /= np.bincount(self.owner[order], mass)[self.owner[order]]

        # Every look's mass is 1, so look i takes up the stretch from i to i + 1 of one running sum.
        running = np.cumsum(mass)
        targets = (np.array(shares)[:, None] + np.arange(look_count)).ravel()
        found = np.searchsorted(running, targets)
        panel = order[found]

        share_of_panel = 1 - (running[found] - targets) / mass[found]
        within = _invert(np.hstack(self.heights)[:, self.column[panel]], share_of_panel)
        return (self.left[panel] + (self.right - self.left)[panel] * (within + 1) / 2).reshape(-1, look_count)


def integrate(likelihood: Likelihood, prior: Density, looks: Ints, span: Span) -> Panels:
    """Return panels that hold likelihood × prior over the span, for each of the looks."""
    integrand = _Integrand(likelihood, prior, looks, span)
    with np.errstate(divide="ignore", over="ignore"):
        panels = integrand.first_panels()
        for _ in range(_MOST_ROUNDS):
            # An unresolved spike inflates the total, so every panel is judged afresh each round.
            rough = panels.log_error > panels.log_totals(len(looks))[panels.owner] + np.log(_TOLERANCE)
            if not rough.any():
                return panels
            left = panels.left[rough]
            right = panels.right[rough]
            middle = (left + right) / 2
            halves = integrand.measure(
                np.tile(panels.owner[rough], 2), np.append(left, middle), np.append(middle, right)
            )
            panels = panels.replacing(rough, halves)
    raise ArithmeticError("The integral did not converge.")


class _Integrand:
    """Likelihood × prior over one span, for the looks that are integrated together."""

    def __init__(self, likelihood: Likelihood, prior: Density, looks: Ints, span: Span) -> None:
        self.likelihood = likelihood
        self.prior = prior
        self.looks = looks
        self.span = span
        self.bumps = likelihood.bumps(looks)
        self.centre, self.width = self.bumps[0]

    def log(self, x: Floats, owner: Ints) -> Floats:
        return self.likelihood.log(x, self.looks[owner]) + self.prior.log(x)

    def first_panels(self) -> Panels:
        """Return panels that have an edge at every peak, and leave out only what is too light to matter."""
        low, high = self.span
        edges = self._landmarks()
        log_likelihoods = self.likelihood.log(edges, self.looks)
        log_heights = log_likelihoods + self.prior.log(edges)

        # The integral is at least about its greatest height times its narrowest feature.
        narrowest = np.minimum(self.width, min(self.prior.scale, high - low))
        negligible = log_heights.max(axis=0) + np.log(narrowest * _TOLERANCE)

        # Between edges the likelihood only rises or only falls, which bounds what a panel can hold.
        prior_peak = self.prior.log(np.array([self.prior.centre or 0.0]))
        highest = np.maximum(log_likelihoods[1:], log_likelihoods[:-1]) + prior_peak
        wanted = np.ones((len(edges) + 1, len(self.looks)), bool)
        wanted[1:-1] = highest + np.log(np.diff(edges, axis=0)) >= negligible

        left_end = self._end_of_tail(edges[0], log_heights[0], negligible, side=-1)
        right_end = self._end_of_tail(edges[-1], log_heights[-1], negligible, side=1)
        edges = np.vstack([left_end, edges, right_end])
        owner, step = np.nonzero((wanted & (edges[1:] > edges[:-1])).T)
        return self.measure(owner, edges[step, owner], edges[step + 1, owner])

    def _landmarks(self) -> Floats:
        """Return, in order as [edge, look], the likelihood's peaks, the ends of their bulk, and the prior's peak."""
        marks = []
        for centre, width in self.bumps:
            # If the span cuts the peak off, the bulk ends where the curve has fallen as far again from the cut.
            reach = np.hypot(_REACH * width, centre - np.clip(centre, *self.span))
            marks += [centre - reach, centre, centre + reach]
        if self.prior.centre is not None:
            # A broad prior that peaks among the likelihood's own nodes needs no edge of its own.
            is_broad = self.prior.scale > self.width
            is_near = np.abs(self.prior.centre - self.centre) < _REACH * self.width
            marks.append(np.where(is_broad & is_near, self.centre, self.prior.centre))
        return np.sort(np.clip(marks, *self.span), axis=0)

    def _end_of_tail(self, start: Floats, log_height: Floats, negligible: Floats, side: int) -> Floats:
        """Step out from the last edge on one side, doubling the distance, until what lies beyond is negligible.

        Past every centre the integrand falls at least as 1/x², so its height times its distance bounds the tail.
        """
        bound = self.span[1] if side > 0 else self.span[0]
        furthest = 1e40 * self.width + 1e10 * np.abs(start - self.centre)  # a backstop, for tails that fall slower
        edge = start.copy()
        moving = np.arange(len(edge))
        while True:
            # The last term keeps a step from being lost in the rounding of a large edge.
            distance = np.abs(edge[moving] - self.centre[moving]) + self.width[moving] + EPSILON * np.abs(edge[moving])
            heavy = log_height + np.log(distance) >= negligible[moving]
            heavy &= (edge[moving] != bound) & (distance < furthest[moving])
            moving = moving[heavy]
            if not moving.size:
                return edge
            edge[moving] = np.clip(edge[moving] + side * distance[heavy], *self.span)
            log_height = self.log(edge[None, moving], moving)[0]

    def measure(self, owner: Ints, left: Floats, right: Floats) -> Panels:
        """Apply the rule to each panel, and estimate its error."""
        length = right - left
        heights = np.empty((_ORDER, len(owner)))
        log_peak = np.empty(len(owner))
        for start in range(0, len(owner), _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)
            x = left[part] + length[part] * ((_NODES[:, None] + 1) / 2)
            x[-1] = right[part]  # exactly, whatever the rounding
            logs = self.log(x, owner[part])
            log_peak[part] = np.maximum(logs.max(axis=0), -1 / TINY)  # finite, so that it can be subtracted
            heights[:, part] = np.exp(np.maximum(logs - log_peak[part], _LOWEST_LOG))

        mean, *last_terms = thin_product(_MEAN_AND_LAST_TERMS, heights)
        log_mass = log_peak + np.log(mean * length)
        roughness = np.abs(last_terms).max(axis=0) / mean
        log_error = log_mass + _ERROR_POWER * np.log(np.minimum(roughness, 1))
        # Roughness that is only rounding, of the logs or of the nodes, cannot be halved away.
        rounding = EPSILON * (np.abs(log_peak) + _ORDER * np.maximum(np.abs(left), np.abs(right)) / length)
        log_error = np.where(roughness > rounding, log_error, -np.inf)
        return Panels(owner, left, right, log_mass, log_error, np.arange(len(owner)), (heights,))


def _invert(heights: Floats, shares: Floats) -> Floats:
    """Return the point in (-1, 1) below which each panel has that share of its mass."""
    # Find the two nodes on either side of it.
    areas = thin_product(_AREA_AT_NODES, heights)
    targets = shares * areas[-1]
    above = np.clip((areas < targets).sum(axis=0), 1, _ORDER - 1)
    low = _NODES[above - 1]
    high = _NODES[above]

    # Guess along a straight line between them.
    columns = np.arange(len(shares))
    before = areas[above - 1, columns]
    after = areas[above, columns]
    x = low + (high - low) * np.clip((targets - before) / np.maximum(after - before, TINY), 0, 1)

    # Take two steps of Newton's method on the series. That number is tuned, for 0.1% of an interval's width.
    series = thin_product(_TO_SERIES, heights)
    area_series = legendre.legint(series, lbnd=-1)
    for _ in range(2):
        terms = legendre.legvander(x, _ORDER).T
        excess = (terms * area_series).sum(axis=0) - targets
        height = (terms[:-1] * series).sum(axis=0)
        x = np.clip(x - excess / np.maximum(height, TINY), low, high)
    return x
