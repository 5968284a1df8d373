"""Array types, and the checks that turn a caller's numbers into arrays of looks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.errors import BadArgument

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Figure = float | Floats
"""What callers get back: a float for numbers given singly, an array for arrays."""

LARGEST = 1e100  # so that squares stay finite
LARGEST_N = 1e9  # beyond it, rounding in a log likelihood nears the stated tolerance


def as_floats(name: str, value: Any) -> Floats:
    try:
        given = np.asarray(value)
    except ValueError:
        raise BadArgument(name, "must be a number, or an array of numbers.") from None
    if given.dtype.kind not in "iuf":
        raise BadArgument(name, "must be a number, or an array of numbers.")
    numbers = given.astype(np.float64)
    require(name, np.abs(numbers) <= LARGEST, f"must be a finite number, at most {LARGEST:g} in size.")
    return numbers


def as_float(name: str, value: Any) -> float:
    number = as_floats(name, value)
    require(name, number.ndim == 0, "must be one number.")
    return float(number)


def require(name: str, holds: Bools | bool, complaint: str) -> None:
    if not np.all(holds):
        where = f" Entry {np.argmin(holds)} is not." if np.size(holds) > 1 else ""
        raise BadArgument(name, complaint + where)


def require_count(name: str, count: Floats, least: int) -> None:
    whole = (count == np.round(count)) & (count >= least) & (count <= LARGEST_N)
    require(name, whole, f"must be a whole number from {least} to {LARGEST_N:,.0f}.")


def shaped(values: Floats, shape: tuple[int, ...]) -> Figure:
    return values.reshape(shape) if shape else float(values[0])


def log_cosh(x: Floats) -> Floats:
    size = np.abs(x)
    return size + np.log((1 + np.exp(-2 * size)) / 2)


def expit(x: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-x, 700)))


def sine_of_slope(x: Floats) -> Floats:
    """Return x/√(1 + x²), which lies between -1 and 1."""
    return x / np.hypot(1, x)


def log_binomial(successes: Floats | float, n: Floats | float, log_odds: Floats) -> Floats:
    """The log probability of one given sequence of outcomes."""
    size = np.abs(log_odds)
    # Here and in the other integrands log(1 + x) is exact enough, and takes half the time of log1p.
    return (successes * (log_odds - size) - (n - successes) * (log_odds + size)) / 2 - n * np.log(1 + np.exp(-size))
