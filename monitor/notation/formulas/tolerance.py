"""When two numbers count as equal, so that a threshold falls on the same side on every machine."""

import numpy as np

from monitor.stats.arrays import Bools, Floats

_RELATIVE = 1e-12  # thousands of times the rounding error of one operation, and far finer than any measurement
_AT_MOST = 1e-6  # so that whole numbers compare exactly, and timestamps a millisecond apart still differ


def slack(size: Floats | float) -> Floats:
    """Give how far a number may lie from this one and still equal it."""
    return np.minimum(np.abs(size) * _RELATIVE, _AT_MOST)


def compare(left: Floats | float, operator: str, right: Floats | float) -> Bools:
    """Compare by ==, <, <=, > or >=. The result is false wherever either side is NaN."""
    margin = slack(right)
    if operator == "<":
        return np.less(left, right - margin)
    if operator == "<=":
        return np.less_equal(left, right + margin)
    if operator == ">":
        return np.greater(left, right + margin)
    if operator == ">=":
        return np.greater_equal(left, right - margin)
    return np.greater_equal(left, right - margin) & np.less_equal(left, right + margin)


def snapped(numbers: Floats, edge: Floats | float) -> Floats:
    """Put the numbers that equal the edge, but for rounding error, exactly on it."""
    return np.where(compare(numbers, "==", edge), edge, numbers)
