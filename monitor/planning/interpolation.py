"""Which side of a threshold millions of simulated looks lie on, for the cost of a few thousand integrals.

A Bayes factor is a smooth function of two or three features of its summary, so it is tabulated on a grid.
Most looks fall in cells that lie wholly on one side of every threshold. The rest are interpolated, and those
still within the interpolation's error of a threshold are computed exactly.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from monitor.stats.arrays import Bools, Floats, expit
from monitor.stats.summaries import Correlation, Estimate, Proportion, Summary, TStatistic, TwoProportions

_SQUASH = 5.0  # test statistics up to about this size get most of the grid
_NODES = 61  # for the statistic
_SPACING = 0.25  # for the other features, which are logs or like them


class InterpolationTable:
    def __init__(
        self, exact: Callable[[Summary], Floats], cuts: Sequence[float], pilot: Summary, defined: Bools
    ) -> None:
        self._exact = _remembering(exact) if isinstance(pilot, Proportion | TwoProportions) else exact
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
        counts = list(vars(summary).values())
        parts = np.array([*counts[::2], np.sum(counts[1::2], axis=0)], np.int64)  # the groups' sizes follow from n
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
    match summary:
        case TStatistic(t, df, size, _):
            z, rest = t, [np.log(df), np.log(size / df)]
        case Estimate(estimate, se, df):
            z, rest = estimate / se, [np.log(se), *([] if df is None else [np.log(df) / 2])]
        case Correlation(r, n):
            z, rest = r * np.sqrt(n / (1 - r * r)), [np.log(n)]
        case Proportion(successes, n):
            z, rest = _log_odds(successes, n) * np.sqrt(n) / 2, [np.log(n)]
        case TwoProportions(successes1, n1, successes2, n2):
            first, second = _log_odds(successes1, n1), _log_odds(successes2, n2)
            z = (first - second) * np.sqrt(n1 + n2) / (4 * np.cosh((first + second) / 4))
            rest = [(first + second) / 4, np.log(n1 + n2) / 2, np.log(n1 / n2)]
    return [z / np.sqrt(_SQUASH**2 + z * z), *rest]


def _from_features(like: Summary, features: list[Floats]) -> tuple[Summary, Bools]:
    """The inverse of `_features`, and which of its results could occur. Counts need not be whole."""
    z, rest = _SQUASH * features[0] / np.sqrt(1 - features[0] ** 2), features[1:]
    size = np.exp(rest[0])
    match like:
        case TStatistic():
            n = size + float(np.median(like.n - like.df))
            return TStatistic(z, size, size * np.exp(rest[1]), n), size > 0.99
        case Estimate(df=None):
            return Estimate(z * size, size), size > 0
        case Estimate():
            return Estimate(z * size, size, np.exp(2 * rest[1])), rest[1] > -0.01
        case Correlation():
            return Correlation(z / np.sqrt(size + z * z), size), size > 4
        case Proportion():
            successes = _successes(2 * z / np.sqrt(size), size)
            return Proportion(successes, size), (successes >= 0) & (successes <= size)
    n, share = np.exp(2 * rest[1]), expit(rest[2])
    half = 2 * z * np.cosh(rest[0]) / np.sqrt(n)
    sizes = n * share, n * (1 - share)
    hits = _successes(2 * rest[0] + half, sizes[0]), _successes(2 * rest[0] - half, sizes[1])
    possible = np.all([(k >= 0) & (k <= m) for k, m in zip(hits, sizes, strict=True)], axis=0)
    return TwoProportions(hits[0], sizes[0], hits[1], sizes[1]), possible


def _log_odds(successes: Floats, n: Floats) -> Floats:
    return np.log((successes + 2) / (n - successes + 2))


def _successes(log_odds: Floats, n: Floats) -> Floats:
    return (n + 4) * expit(log_odds) - 2
