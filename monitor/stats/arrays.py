"""Array types, the checks that turn a caller's numbers into arrays of looks, and functions that do not overflow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.errors import BadArgument

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Numbers = float | Floats
"""What callers get back: a float for numbers given singly, an array for arrays."""

LARGEST = 1e100  # so that squares stay finite
LARGEST_N = 1e9  # beyond it, rounding in a log likelihood nears the stated tolerance
EPSILON = 1e-15  # a few units in the last digit of a float near 1
TINY = 1e-300  # near the smallest float; it stands in for 0 under a log or a division
_MOST_FOR_ONE_THREAD = 2**18  # multiplications, in OpenBLAS


def as_floats(name: str, value: Any) -> Floats:
    """Return the argument called `name` as an array, refusing anything but finite numbers."""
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
    """Refuse the argument called `name` unless the condition holds at every look."""
    if not np.all(holds):
        where = f" Entry {np.argmin(holds)} is not." if np.size(holds) > 1 else ""
        raise BadArgument(name, complaint + where)


def require_count(name: str, count: Floats, least: int) -> None:
    whole = (count == np.round(count)) & (count >= least) & (count <= LARGEST_N)
    require(name, whole, f"must be a whole number from {least} to {LARGEST_N:,.0f}.")


def shaped(values: Floats, shape: tuple[int, ...]) -> Numbers:
    """Return a flat array in the shape that the caller's numbers had."""
    return values.reshape(shape) if shape else float(values[0])


def log_cosh(x: Floats) -> Floats:
    """Return log cosh x, as |x| + log((1 + exp(-2|x|))/2)."""
    size = np.abs(x)
    return size + np.log((1 + np.exp(-2 * size)) / 2)


def expit(x: Floats) -> Floats:
    """Return the probability that has these log odds. The limit of 700 is there since exp overflows at 710."""
    return 1 / (1 + np.exp(np.minimum(-x, 700)))


def sine_of_slope(x: Floats) -> Floats:
    """Return x/√(1 + x²), which lies between -1 and 1."""
    return x / np.hypot(1, x)


def log_binomial(successes: Floats | float, n: Floats | float, log_odds: Floats) -> Floats:
    """Return the log of p^successes (1 - p)^(n - successes), for the p that has these log odds."""
    size = np.abs(log_odds)
    # Here and in the other integrands log(1 + x) is exact enough, and takes half the time of log1p.
    linear = (successes * (log_odds - size) - (n - successes) * (log_odds + size)) / 2
    return linear - n * np.log(1 + np.exp(-size))


def thin_product(matrix: NDArray[np.floating], columns: Floats) -> Floats:
    """Multiply many columns by a small matrix.

    Given them all at once, BLAS would start threads, which gain nothing here and then spin for a tenth of a second.
    """
    product = np.empty((len(matrix), columns.shape[1]))
    at_once = _MOST_FOR_ONE_THREAD // matrix.size
    for start in range(0, columns.shape[1], at_once):
        part = slice(start, start + at_once)
        np.matmul(matrix, columns[:, part], out=product[:, part])
    return product


def polynomial(coefficients: Sequence[Floats] | Floats, x: Floats) -> Floats:
    """Evaluate a polynomial by Horner's rule. Each column of x has its own coefficients, lowest power first."""
    total = np.zeros_like(x)
    for coefficient in coefficients[::-1]:
        total *= x
        total += coefficient
    return total
