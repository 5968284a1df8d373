"""The one integrator: adaptive Gauss-Lobatto panels, in logs, for many looks at once.

The integrand is a likelihood times a prior, so it can only peak at the centre of one of them, at a bound,
or, where both have light tails, once in between. Centres and bounds are panel edges, and Lobatto's rule has
nodes on the edges, so no peak hides however narrow it is. Panels are halved until each is either smooth or
too light to matter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.axes import Density
from monitor.stats.likelihoods import Likelihood

LogIntegrand = Callable[[Floats, Ints], Floats]
"""Takes x[node, column] and the look of each column."""

_ORDER = 20
_REACH = 7.0  # widths from its centre at which a normal curve has stopped mattering
_TOLERANCE = 1e-8
_COLUMNS_AT_ONCE = 512  # keeps temporaries in the processor's cache
_MOST_ROUNDS = 1400  # enough halvings to cross the whole range of accepted numbers

_NODES = np.concatenate([[-1], legendre.Legendre.basis(_ORDER - 1).deriv().roots().real, [1]])
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_MEAN_AND_LAST_TERMS = _TO_SERIES[[0, -2, -1]]
_AREA_AT_NODES = legendre.legvander(_NODES, _ORDER) @ legendre.legint(_TO_SERIES, lbnd=-1)


@dataclass(frozen=True)
class Panels:
    """Pieces of the axis, in no order. `owner` indexes the looks that were integrated together."""

    owner: Ints
    left: Floats
    right: Floats
    log_mass: Floats
    log_error: Floats
    column: Ints
    heights: tuple[Floats, ...]
    """The integrand at each node, as a share of its panel's highest; side by side they are [node, column]."""

    def replacing(self, dropped: Bools, new: "Panels") -> "Panels":
        kept, earlier_columns = ~dropped, sum(block.shape[1] for block in self.heights)
        return Panels(
            np.append(self.owner[kept], new.owner),
            np.append(self.left[kept], new.left),
            np.append(self.right[kept], new.right),
            np.append(self.log_mass[kept], new.log_mass),
            np.append(self.log_error[kept], new.log_error),
            np.append(self.column[kept], new.column + earlier_columns),
            self.heights + new.heights,
        )

    def log_totals(self, looks: int) -> Floats:
        top = np.full(looks, -np.inf)
        np.maximum.at(top, self.owner, self.log_mass)
        return top + np.log(np.bincount(self.owner, np.exp(self.log_mass - top[self.owner]), looks))

    def quantiles(self, looks: int, shares: Sequence[float]) -> Floats:
        """Where each share of the mass lies below, as [share, look]."""
        order = np.lexsort((self.left, self.owner))
        mass = np.exp(self.log_mass - self.log_totals(looks)[self.owner])[order]
        mass /= np.bincount(self.owner[order], mass)[self.owner[order]]
        # Every look's mass is 1, so look i takes up the stretch from i to i + 1 of one running sum.
        running = np.cumsum(mass)
        targets = (np.array(shares)[:, None] + np.arange(looks)).ravel()
        found = np.searchsorted(running, targets)
        panel = order[found]
        heights = np.hstack(self.heights)[:, self.column[panel]]
        within = _invert(heights, 1 - (running[found] - targets) / mass[found])
        return (self.left[panel] + (self.right - self.left)[panel] * (within + 1) / 2).reshape(-1, looks)


def integrate(likelihood: Likelihood, prior: Density, looks: Ints, span: tuple[float, float]) -> Panels:
    def log_f(x: Floats, looks: Ints) -> Floats:
        return likelihood.log(x, looks) + prior.log(x)

    with np.errstate(divide="ignore", over="ignore"):
        panels = _measure(log_f, looks, *_first_panels(likelihood, prior, looks, span))
        for _ in range(_MOST_ROUNDS):
            # An unresolved spike inflates the total, so every panel is judged afresh each round.
            rough = panels.log_error > panels.log_totals(len(looks))[panels.owner] + np.log(_TOLERANCE)
            if not rough.any():
                return panels
            left, right = panels.left[rough], panels.right[rough]
            middle = (left + right) / 2
            halves = np.tile(panels.owner[rough], 2), np.append(left, middle), np.append(middle, right)
            panels = panels.replacing(rough, _measure(log_f, looks, *halves))
    raise ArithmeticError("The integral did not converge.")


def _first_panels(
    likelihood: Likelihood, prior: Density, looks: Ints, span: tuple[float, float]
) -> tuple[Ints, Floats, Floats]:
    bumps, marks = likelihood.bumps(looks), []
    for centre, width in bumps:
        reach = np.hypot(_REACH * width, centre - np.clip(centre, *span))
        marks += [centre - reach, centre, centre + reach]
    centre, width = bumps[0]
    if prior.centre is not None:
        # A broad prior that peaks among the likelihood's own nodes needs no edge of its own.
        seen = (prior.scale > width) & (np.abs(prior.centre - centre) < _REACH * width)
        marks.append(np.where(seen, centre, prior.centre))
    edges = np.sort(np.clip(marks, *span), axis=0)
    fits = likelihood.log(edges, looks)
    heights = fits + prior.log(edges)
    negligible = heights.max(axis=0) + np.log(np.minimum(width, min(prior.scale, span[1] - span[0])) * _TOLERANCE)

    def outermost(row: int, bound: float, sign: int) -> Floats:
        # Past every centre the integrand falls at least as 1/x², so height × distance bounds the tail.
        edge, height, open_ = edges[row].copy(), heights[row], np.arange(len(looks))
        furthest = 1e40 * width + 1e10 * np.abs(edge - centre)
        while True:
            distance = np.abs(edge[open_] - centre[open_]) + width[open_] + 1e-15 * np.abs(edge[open_])
            heavy = (height + np.log(distance) >= negligible[open_]) & (edge[open_] != bound)
            heavy &= distance < furthest[open_]
            if not (open_ := open_[heavy]).size:
                return edge
            edge[open_] = np.clip(edge[open_] + sign * distance[heavy], *span)
            height = likelihood.log(edge[None, open_], looks[open_])[0] + prior.log(edge[open_])

    # Between edges the likelihood only rises or only falls, which bounds what a panel can hold.
    most = np.maximum(fits[1:], fits[:-1]) + prior.log(np.array([prior.centre or 0.0]))
    wanted = np.ones((len(edges) + 1, len(looks)), bool)
    wanted[1:-1] = most + np.log(np.diff(edges, axis=0)) >= negligible
    edges = np.vstack([outermost(0, span[0], -1), edges, outermost(-1, span[1], 1)])
    owner, step = np.nonzero((wanted & (edges[1:] > edges[:-1])).T)
    return owner, edges[step, owner], edges[step + 1, owner]


def _measure(log_f: LogIntegrand, looks: Ints, owner: Ints, left: Floats, right: Floats) -> Panels:
    length = right - left
    heights, peak = np.empty((_ORDER, len(owner))), np.empty(len(owner))
    for start in range(0, len(owner), _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        x = left[part] + length[part] * ((_NODES[:, None] + 1) / 2)
        x[-1] = right[part]
        logs = log_f(x, looks[owner[part]])
        peak[part] = np.maximum(logs.max(axis=0), -1e300)
        heights[:, part] = np.exp(np.maximum(logs - peak[part], -600))
    mean, *last_terms = _MEAN_AND_LAST_TERMS @ heights
    log_mass = peak + np.log(mean * length)
    # The rule is exact to twice the degree of the Legendre series, so its error is well below the last
    # terms. Roughness that is only rounding, of the logs or of the nodes, cannot be halved away.
    roughness = np.abs(last_terms).max(axis=0) / mean
    rounding = 1e-15 * (np.abs(peak) + _ORDER * np.maximum(np.abs(left), np.abs(right)) / length)
    log_error = np.where(roughness > rounding, log_mass + 1.8 * np.log(np.minimum(roughness, 1)), -np.inf)
    return Panels(owner, left, right, log_mass, log_error, np.arange(len(owner)), (heights,))


def _invert(heights: Floats, shares: Floats) -> Floats:
    """The place in (-1, 1) below which each panel has that share of its mass."""
    areas = _AREA_AT_NODES @ heights
    targets, columns = shares * areas[-1], np.arange(len(shares))
    above = np.clip((areas < targets).sum(axis=0), 1, _ORDER - 1)
    low, high = _NODES[above - 1], _NODES[above]
    before, after = areas[above - 1, columns], areas[above, columns]
    place = low + (high - low) * np.clip((targets - before) / np.maximum(after - before, 1e-300), 0, 1)
    series = _TO_SERIES @ heights
    area_series = legendre.legint(series, lbnd=-1)
    for _ in range(2):
        terms = legendre.legvander(place, _ORDER).T
        excess, height = (terms * area_series).sum(axis=0) - targets, (terms[:-1] * series).sum(axis=0)
        place = np.clip(place - excess / np.maximum(height, 1e-300), low, high)
    return place
