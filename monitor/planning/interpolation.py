"""Which side of a threshold millions of simulated looks lie on, for the cost of a few thousand integrals.

A Bayes factor is a smooth function of a few features of its summary, so it is tabulated on a grid. Most looks fall in
cells that lie wholly on one side of every threshold, or "cut". The rest are interpolated, and those still within the
interpolation's error of a cut are computed exactly.

The grid's sizes are tuned: a finer grid costs more to build, and leaves fewer looks to compute exactly.
`test_screening_changes_no_decision` holds the decisions to those of exact computation.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.summaries import Summary

Exact = Callable[[Summary], Floats]

# The test statistic z is squashed into (-1, 1) as z/√(5² + z²), so that sizes up to about 5 get most of the nodes.
_SQUASH = 5.0
_SQUASHED_NODES = np.linspace(-0.995, 0.995, 61)  # out to z = 50
# The other features are logs, or like them.
_SPACING = 0.25
_FEWEST_NODES = 4
_MOST_NODES = 30
_ACCURACY = 1e-6  # of the exact values themselves, as `docs/methods.md` promises it
_BITS_PER_COUNT = 21  # three counts, each up to two million, fit in one 64-bit integer


class InterpolationTable:
    """A statistic of a summary, tabulated over the range of features that a pilot sample of studies has."""

    def __init__(self, exact: Exact, cuts: Sequence[float], pilot: Summary, defined: Bools) -> None:
        self._exact = exact if pilot.identifying_counts() is None else remembering(exact)
        self._cuts = [cut for cut in cuts if np.isfinite(cut)]
        self._grids = [_SQUASHED_NODES] + [_grid(feature, defined) for feature in _features(pilot)[1:]]
        self._table = _tabulate(exact, pilot, self._grids)

        # A straight line between two nodes misses a parabola by s(1 - s)/2 times its second difference, at a share s
        # of the way (Bessel's formula). Interpolation corrects for that with the cell's mean second difference, so its
        # error is set by how much that difference varies in the cell. We allow a quarter, which is twice the peak.
        corners = _corners(self._table)
        bends = np.array([_corners(_second_differences(self._table, axis)) for axis in range(self._table.ndim)])
        self._bends = bends.mean(axis=1)
        self._error = np.ptp(bends, axis=1).sum(axis=0) / 4 + _ACCURACY * (1 + np.abs(corners).max(axis=0))

        # A cell that no cut passes through has one value that stands in for all of it.
        half_range = np.ptp(corners, axis=0) / 2
        bulge = np.abs(self._bends).sum(axis=0) / 8
        stand_ins = self._clear(corners.min(axis=0) + half_range, half_range + bulge + self._error)
        self._stand_ins = np.pad(stand_ins, 1, constant_values=np.nan)  # the border takes whatever falls off the grid

    def values(self, summary: Summary, defined: Bools) -> Floats:
        """Return for each look a value on the same side of every cut as the exact one, or NaN where it is undefined."""
        positions = self._positions(summary)
        result: Floats = np.asarray(self._stand_ins.take(self._cells(positions)))

        doubtful = np.nonzero(np.isnan(result) & defined)
        within_border = [np.broadcast_to(position, result.shape)[doubtful] - 1 for position in positions]
        result[doubtful] = self._interpolated(within_border)

        still_doubtful = np.isnan(result[doubtful])
        if still_doubtful.any():
            close = tuple(index[still_doubtful] for index in doubtful)
            result[close] = self._exact(picked(summary, result.shape, close))
        return result if defined.all() else np.where(defined, result, np.nan)

    def estimates(self, summary: Summary, defined: Bools) -> Floats:
        """Return for each look the interpolated value itself, or NaN where it is undefined."""
        result = np.full(defined.shape, np.nan)
        positions = [np.broadcast_to(position, defined.shape)[defined] - 1 for position in self._positions(summary)]
        result[defined] = self._interpolated(positions)
        off_the_grid = np.isnan(result) & defined
        if off_the_grid.any():
            result[off_the_grid] = self._exact(picked(summary, defined.shape, off_the_grid))
        return result

    def _positions(self, summary: Summary) -> list[Floats]:
        """Return where the looks lie along each feature, counted in cells from the outside of the border."""
        positions = []
        for feature, grid in zip(_features(summary), self._grids, strict=True):
            step = grid[1] - grid[0]
            position = feature * (1 / step) + (1 - grid[0] / step)
            positions.append(np.fmin(np.fmax(position, 0), len(grid)))  # unlike clip, these put NaN in the border
        return positions

    def _cells(self, positions: list[Floats]) -> Ints:
        """Return each look's flat index among the stand-ins."""
        shape = self._stand_ins.shape
        cells = np.zeros((), np.intp)
        # The features that all studies share come last, and are summed first, while the arrays are small.
        for axis in reversed(range(len(shape))):
            cells = cells + positions[axis].astype(np.intp) * math.prod(shape[axis + 1 :])
        return cells

    def _interpolated(self, positions: list[Floats]) -> Floats:
        """Return the interpolated values, with NaN off the grid and too near a cut."""
        inside = np.ones(len(positions[0]), bool)
        starts: list[Ints] = []
        for position, cell_count in zip(positions, self._error.shape, strict=True):
            inside &= (position >= 0) & (position < cell_count)
            starts.append(np.clip(position, 0, cell_count - 1).astype(np.intp))
        cell = np.ravel_multi_index(tuple(starts), self._error.shape)

        # Take the values at all the cell's corners, and halve them by interpolating along one feature at a time.
        steps_to_corners = np.indices((2,) * len(starts)).reshape(len(starts), -1)
        offsets = np.asarray(np.ravel_multi_index(tuple(steps_to_corners), self._table.shape))
        values: Floats = self._table.take(offsets[:, None] + np.ravel_multi_index(tuple(starts), self._table.shape))
        for position, start, bends in zip(positions, starts, self._bends, strict=True):
            near, far = np.split(values, 2)
            share = position - start
            values = near + (far - near) * share - bends.take(cell) * (share * (1 - share) / 2)
        return np.where(inside, self._clear(values[0], self._error.take(cell)), np.nan)

    def _clear(self, values: Floats, error: Floats) -> Floats:
        """Return the values that are further than `error` from every cut, and NaN for the rest."""
        clear = np.isfinite(error)
        for cut in self._cuts:
            clear &= np.abs(values - cut) > error
        return np.where(clear, values, np.nan)


def picked(summary: Summary, shape: tuple[int, ...], where: tuple[np.ndarray | slice, ...] | Bools) -> Summary:
    """Return the summary of some looks of some studies."""
    fields = [None if values is None else np.broadcast_to(values, shape)[where] for values in vars(summary).values()]
    return type(summary)(*fields)


def _features(summary: Summary) -> list[Floats]:
    """Return the summary's features, with its test statistic squashed."""
    features = summary.features()
    assert features is not None
    z, *rest = features
    return [z / np.sqrt(_SQUASH**2 + z * z), *rest]


def _grid(feature: Floats, defined: Bools) -> Floats:
    """Return evenly spaced nodes that span what the pilot saw of a feature."""
    seen = np.broadcast_to(feature, defined.shape)[defined]
    spread = np.ptp(seen)
    margin = 1e-6  # so that the ends lie inside, whatever the rounding
    if feature.ndim > 1:
        margin += 0.1 * spread  # it differs between studies, and later ones will stray further
    is_constant = spread < 1e-5
    count = 2 if is_constant else min(_FEWEST_NODES + int(spread / _SPACING), _MOST_NODES)
    return np.linspace(seen.min() - margin, seen.max() + margin, count)


def _tabulate(exact: Exact, pilot: Summary, grids: list[Floats]) -> Floats:
    """Return the exact value at each node of the grid, or NaN where no data could have its features."""
    squashed, *rest = (axis.ravel() for axis in np.meshgrid(*grids, indexing="ij"))
    z = _SQUASH * squashed / np.sqrt(1 - squashed**2)
    nodes, possible = pilot.with_features([z, *rest])
    table = np.full(len(possible), np.nan)
    table[possible] = exact(nodes.take(possible))
    return table.reshape([len(grid) for grid in grids])


def _second_differences(table: Floats, axis: int) -> Floats:
    """Return them at every node along an axis, extending them in a straight line to its two ends."""
    if table.shape[axis] == 2:
        return np.zeros_like(table)
    widths = [(0, 0)] * table.ndim
    widths[axis] = (1, 1)
    return np.pad(np.diff(table, 2, axis), widths, "reflect", reflect_type="odd")


def _corners(table: Floats) -> Floats:
    """Return the values at the corners of every cell, as [corner, *cell]."""
    low_and_high = (slice(None, -1), slice(1, None))
    return np.array([table[ends] for ends in product(low_and_high, repeat=table.ndim)])


def remembering(exact: Exact) -> Exact:
    """Compute each set of counts once. They recur, above all with rare events, which lie at the edge of the grid."""
    known: dict[int, float] = {}

    def remembered(summary: Summary) -> Floats:
        counts = np.array(summary.identifying_counts(), np.int64)
        shifts = _BITS_PER_COUNT * np.arange(len(counts))[:, None]
        keys, first, inverse = np.unique((counts << shifts).sum(axis=0), return_index=True, return_inverse=True)
        is_new = np.array([key not in known for key in keys.tolist()])
        if is_new.any():
            values = exact(summary.take(first[is_new]))
            known.update(zip(keys[is_new].tolist(), values.tolist(), strict=True))
        return np.array([known[key] for key in keys.tolist()])[inverse]

    return remembered
