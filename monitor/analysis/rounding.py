"""How finely numbers were written, so that a rounded copy of them can be compared with the original."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

UNROUNDED = 10
"""The decimals of a number that nobody rounded."""

_FEWEST_ROUNDED = 3  # one or two short numbers turn up among long ones by chance
_FLOAT_ERROR = 1e-4  # in units of the last decimal; 0.1 + 0.2 has one decimal

Row = tuple[Hashable, ...]
Precision = tuple[int, ...]
"""The decimals of each column."""


def decimals_of(values: Sequence[Hashable]) -> NDArray[np.int_]:
    """Count the decimals that each value needs: 2 for 0.25, and none for 3.0 or for a label."""
    numbers = np.array([value if isinstance(value, float) else 0.0 for value in values])
    decimals = np.full(len(numbers), UNROUNDED)
    for count in reversed(range(UNROUNDED)):
        scaled = numbers * 10**count
        whole = np.round(scaled)
        is_whole = np.abs(scaled - whole) <= _FLOAT_ERROR * np.minimum(np.abs(whole), 1)
        decimals[is_whole] = count
    return decimals


def precisions_of(rows: Collection[Row], column: int) -> set[Precision]:
    """Return each precision at which some rows were written, going by one column. Pasted rows may have their own."""
    decimals = np.column_stack([decimals_of(values) for values in zip(*rows, strict=True)])
    precisions = {tuple(decimals.max(axis=0).tolist())}
    for count in np.unique(decimals[:, column]):
        short_rows = decimals[decimals[:, column] <= count]
        with_one_more = np.sum(decimals[:, column] == count + 1)
        # By chance, a tenth of the numbers end in a zero and seem to have a decimal fewer.
        if len(short_rows) >= _FEWEST_ROUNDED and len(short_rows) > with_one_more:
            precisions.add(tuple(short_rows.max(axis=0).tolist()))
    return precisions


def rounded(row: Row, precision: Precision, *, halves_up: bool) -> Row:
    """Round each number in a row. Programs differ over a half, which goes away from zero if `halves_up`."""
    half = 0.5 + _FLOAT_ERROR if halves_up else 0.5 - _FLOAT_ERROR
    values = []
    for value, decimals in zip(row, precision, strict=True):
        if isinstance(value, float) and decimals < UNROUNDED:
            units = math.floor(abs(value) * 10**decimals + half)
            value = (units if value > 0 else -units) / 10**decimals
        values.append(value)
    return tuple(values)


def rounded_copies(runs: Collection[Row], originals: Collection[Row]) -> dict[Row, Row]:
    """Return each run of numbers that is one of the originals rounded, with that original."""
    from scipy.spatial import KDTree

    originals_by_length = _by_length(originals)
    copies = {}
    for length, candidates in _by_length(runs).items():
        if length not in originals_by_length:
            continue
        equally_long = originals_by_length[length]
        tree = KDTree([_numbers_in(original) for original in equally_long])
        for run in candidates:
            numbers = _numbers_in(run)
            tolerance = (0.5 + _FLOAT_ERROR) / 10 ** int(decimals_of(numbers).max())
            # With p = inf, the distance between two runs is their largest difference.
            for index in tree.query_ball_point(numbers, tolerance, p=np.inf):
                copies[run] = equally_long[index]
    return copies


def _numbers_in(run: Row) -> list[float]:
    return [value for value in run if isinstance(value, float)]


def _by_length(runs: Collection[Row]) -> dict[int, list[Row]]:
    by_length = defaultdict(list)
    for run in runs:
        by_length[len(_numbers_in(run))].append(run)
    return by_length
