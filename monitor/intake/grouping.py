"""Work on many ids' rows at once. `owners` says whose each row is, and rows of one owner are next to each other."""

import math
from itertools import pairwise

import numpy as np

from monitor.intake.cells import SAME_NUMBER
from monitor.notation.formulas.values import Values
from monitor.notation.values import fold
from monitor.stats.arrays import Bools, Floats, Ints

_TOO_LARGE_TO_SPLIT = 1e290


def begins_a_run(*columns: Ints | Bools) -> Bools:
    """Mark each row that differs from the row before in any of these columns."""
    begins = np.zeros(len(columns[0]), bool)
    begins[:1] = True
    for keys in columns:
        begins[1:] |= keys[1:] != keys[:-1]
    return begins


def runs_of(*columns: Ints | Bools) -> Ints:
    """Give the row at which each run of equal rows begins, and then the number of rows."""
    return np.concatenate((begins_a_run(*columns).nonzero()[0], [len(columns[0])]))


def counts_between(chosen: Bools, bounds: Ints) -> Ints:
    """Count the chosen rows from each bound up to the next."""
    before = chosen.nonzero()[0].searchsorted(bounds)
    return before[1:] - before[:-1]


def first_rows(chosen: Bools, owners: Ints, size: int) -> Ints:
    """Give each of `size` owners' first chosen row, or -1 if it has none."""
    [rows] = chosen.nonzero()
    rows = rows[begins_a_run(owners[rows])]
    first = np.full(size, -1)
    first[owners[rows]] = rows
    return first


def single_values(values: Values, chosen: Bools, owners: Ints, size: int) -> tuple[Ints, Ints]:
    """Give each owner's first chosen row that is not blank, and the first after it with another value; or -1."""
    filled = chosen & ~values.is_blank
    first = first_rows(filled, owners, size)
    if np.count_nonzero(filled) == np.count_nonzero(first >= 0):
        return first, np.full(size, -1)
    own_first = first[owners]
    labels = label_codes(values)
    is_near = np.abs(values.numbers - values.numbers[own_first]) <= SAME_NUMBER * np.abs(values.numbers)
    agrees = np.where(np.isnan(values.numbers), labels == labels[own_first], is_near)
    return first, first_rows(filled & ~agrees, owners, size)


def label_codes(values: Values) -> Ints:
    """Number the labels, whatever their case. Any other cell gets -1."""
    if values.codes is None:
        return np.full(len(values), -1)
    numbers: dict[str, int] = {}
    canonical = [numbers.setdefault(fold(text), len(numbers)) for text in values.texts]
    return np.where(np.isnan(values.numbers), np.array([*canonical, -1])[values.codes], -1)


def value_codes(values: Values) -> Ints:
    """Number the distinct values. All blanks share one number."""
    numbers = np.unique(np.nan_to_num(values.numbers, nan=np.inf), return_inverse=True)[1]
    labels = label_codes(values)
    return np.where(labels >= 0, len(values) + labels, numbers)


def sums(numbers: Floats, counts: Ints) -> Floats:
    """Add up each owner's numbers exactly, so that neither the machine nor their order can change a digit.

    Each round takes off so few of the numbers' leading digits that they add up with no rounding (Rump, Ogita and
    Oishi, 2008). Two rounds are enough for most data.
    """
    has_some = counts > 0
    starts = (np.cumsum(counts) - counts)[has_some]
    subtotals = []
    rest = numbers.copy()
    leading = np.empty_like(rest)
    while 0 < (largest := np.abs(rest, out=leading).max(initial=0)) < _TOO_LARGE_TO_SPLIT:
        scale = math.ldexp(1, math.frexp(largest * (counts.max() + 2))[1])
        np.add(rest, scale, out=leading)
        leading -= scale
        subtotals.append(np.add.reduceat(leading, starts))
        rest -= leading
    subtotals.append(np.add.reduceat(rest, starts))
    totals = np.zeros(len(counts))
    totals[has_some] = list(map(math.fsum, np.transpose(subtotals).tolist()))
    return totals


def medians(numbers: Floats, counts: Ints) -> Floats:
    ordered = np.append(numbers, np.nan)
    for start, stop in _bounds(counts):
        ordered[start:stop].sort()
    starts = np.cumsum(counts) - counts
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2


def _bounds(counts: Ints) -> "pairwise[tuple[int, int]]":
    return pairwise([0, *np.cumsum(counts).tolist()])
