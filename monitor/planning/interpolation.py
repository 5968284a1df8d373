"""Which side of a threshold millions of simulated looks lie on, for the cost of a few thousand integrals.

A Bayes factor is a smooth function of two or three features of its summary, so it is tabulated on a grid.
Most looks fall in cells that lie wholly on one side of every threshold. The rest are interpolated, and those
still within the interpolation's error of a threshold are computed exactly.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from monitor.stats.arrays import Bools, Floats
from monitor.stats.summaries import Summary

_SQUASH = 5.0  # test statistics up to about this size get most of the grid
_NODES = 61  # for the statistic
_SPACING = 0.25  # for the other features, which are logs or like them


class InterpolationTable:
    def __init__(
        self, exact: Callable[[Summary], Floats], cuts: Sequence[float], pilot: Summary, defined: Bools
    ) -> None:
        self._exact = exact if pilot.identifying_counts() is None else _remembering(exact)
        self._cuts = [cut for cut in cuts if np.isfinite(cut)]
        grids = [np.linspace(-0.995, 0.995, _NODES), *(_grid(feature, defined) for feature in _features(pilot)[1:])]
        self._starts, self._steps = [grid[0] for grid in grids], [grid[1] - grid[0] for grid in grids]
        nodes, possible = _from_features(pilot, [axis.ravel() for axis in np.meshgrid(*grids, indexing="ij")])
        table = np.full(len(possible), np.nan)
        table[possible] = exact(nodes.take(possible))
        self._table = table.reshape([len(grid) for grid in grids])

        # A straight line between nodes misses by up to an eighth of the second difference. Interpolation
        # corrects for that, so its error is what the second difference varies by within the cell.
        bends = np.array([_corners(_second_differences(self._table, axis)) for axis in range(len(grids))])
        corners = _corners(self._table)
        self._bends = bends.mean(axis=1)
        self._error = np.ptp(bends, axis=1).sum(axis=0) / 4 + 1e-6 * (1 + np.abs(corners).max(axis=0))
        reach = np.ptp(corners, axis=0) / 2 + np.abs(self._bends).sum(axis=0) / 8 + self._error
        # A border of NaN takes whatever falls off the grid.
        self._stand_ins = np.pad(
            self._clear(corners.min(axis=0) + np.ptp(corners, axis=0) / 2, reach), 1, constant_values=np.nan
        )

    def values(self, summary: Summary, defined: Bools) -> Floats:
        """For each look a value on the same side of every cut as the exact one; NaN where it is undefined."""
        shape = self._stand_ins.shape
        axes = zip(_features(summary), self._starts, self._steps, shape, strict=True)
        places = [np.fmin(np.fmax(x * (1 / step) + (1 - start / step), 0), size - 1) for x, start, step, size in axes]
        # The features that all studies share come last, and are summed first, while the arrays are small.
        cell = sum(places[i].astype(np.intp) * math.prod(shape[i + 1 :]) for i in reversed(range(len(shape))))
        result: Floats = np.asarray(self._stand_ins.take(cell))
        doubtful = np.nonzero(np.isnan(result) & defined)
        result[doubtful] = self._interpolated([np.broadcast_to(place, result.shape)[doubtful] - 1 for place in places])
        close = tuple(index[np.isnan(result[doubtful])] for index in doubtful)
        if close[0].size:
            result[close] = self._exact(picked(summary, result.shape, close))
        return result if defined.all() else np.where(defined, result, np.nan)

    def _interpolated(self, places: list[Floats]) -> Floats:
        sizes = self._error.shape
        inside = np.all([(place >= 0) & (place < size) for place, size in zip(places, sizes, strict=True)], axis=0)
        index = [np.clip(place, 0, size - 1).astype(np.intp) for place, size in zip(places, sizes, strict=True)]
        offsets = np.ravel_multi_index(tuple(np.array(list(product((0, 1), repeat=len(index)))).T), self._table.shape)
        value = self._table.take(offsets[:, None] + np.ravel_multi_index(tuple(index), self._table.shape))
        cell = np.ravel_multi_index(tuple(index), sizes)
        for place, start, bends in zip(places, index, self._bends, strict=True):
            (near, far), share = np.split(value, 2), place - start
            value = near + (far - near) * share - bends.take(cell) * (share * (1 - share) / 2)
        return np.where(inside, self._clear(value[0], self._error.take(cell)), np.nan)

    def _clear(self, value: Floats, error: Floats) -> Floats:
        """NaN unless the value is further than `error` from every cut."""
        clear = np.isfinite(error)
        for cut in self._cuts:
            clear &= np.abs(value - cut) > error
        return np.where(clear, value, np.nan)


def _grid(feature: Floats, defined: Bools) -> Floats:
    seen = np.broadcast_to(feature, defined.shape)[defined]
    low, high = seen.min(), seen.max()
    margin = 0.1 * (high - low) * (feature.ndim > 1) + 1e-6  # later studies will stray further
    return np.linspace(
        low - margin, high + margin, 2 if high - low < 1e-5 else min(4 + int((high - low) / _SPACING), 30)
    )


def _second_differences(table: Floats, axis: int) -> Floats:
    if table.shape[axis] == 2:
        return np.zeros_like(table)
    widths = [(int(i == axis), int(i == axis)) for i in range(table.ndim)]
    return np.pad(np.diff(table, 2, axis), widths, "reflect", reflect_type="odd")


def _corners(table: Floats) -> Floats:
    """[corner, *cell]"""
    return np.array([table[ends] for ends in product((slice(None, -1), slice(1, None)), repeat=table.ndim)])


def _remembering(exact: Callable[[Summary], Floats]) -> Callable[[Summary], Floats]:
    """Counts recur, above all those of rare events, which lie at the very edge of the grid."""
    known: dict[int, float] = {}

    def remembered(summary: Summary) -> Floats:
        parts = np.array(summary.identifying_counts(), np.int64)
        keys = (parts << 21 * np.arange(len(parts))[:, None]).sum(axis=0)
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        if (new := np.array([key not in known for key in distinct.tolist()])).any():
            known.update(zip(distinct[new].tolist(), exact(summary.take(first[new])).tolist(), strict=True))
        return np.array([known[key] for key in distinct.tolist()])[inverse]

    return remembered


def picked(summary: Summary, shape: tuple[int, ...], where: tuple[np.ndarray, ...] | Bools) -> Summary:
    """A flat summary of some looks of some studies."""
    return type(summary)(*(None if v is None else np.broadcast_to(v, shape)[where] for v in vars(summary).values()))


def _features(summary: Summary) -> list[Floats]:
    """A test statistic, squashed into (-1, 1); then whatever else the result depends on."""
    features = summary.features()
    assert features is not None
    z, *rest = features
    return [z / np.sqrt(_SQUASH**2 + z * z), *rest]


def _from_features(like: Summary, features: list[Floats]) -> tuple[Summary, Bools]:
    """The inverse of `_features`, and which of its results could occur. Counts need not be whole."""
    squashed, *rest = features
    return like.with_features([_SQUASH * squashed / np.sqrt(1 - squashed**2), *rest])
