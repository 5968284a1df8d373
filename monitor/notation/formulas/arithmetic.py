"""The operators and the functions of numbers, on plain arrays. A result that does not exist is NaN or infinite."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from monitor.notation.formulas.tolerance import compare, slack, snapped
from monitor.stats.arrays import Floats


def _subtract(left: Floats, right: Floats) -> Floats:
    """Equal numbers differ by exactly 0, so that `a - b > 0` agrees with `a > b`."""
    return np.where(compare(left, "==", right), 0.0, left - right)


def _remainder(left: Floats, right: Floats) -> Floats:
    """The remainder has the sign of the divisor, as in R."""
    remainder = np.mod(left, right)
    is_multiple = np.minimum(np.abs(remainder), np.abs(right - remainder)) <= slack(left)
    return np.where(is_multiple, 0.0, remainder)


def _floor(numbers: Floats) -> Floats:
    return np.floor(snapped(numbers, np.rint(numbers)))


def _round(numbers: Floats, decimals: Floats | float = 0.0) -> Floats:
    """A half goes to the even digit, as in R."""
    scale = 10.0 ** np.abs(decimals)
    scaled = np.where(decimals >= 0, numbers * scale, numbers / scale)
    whole = np.rint(snapped(scaled, np.floor(scaled) + 0.5))
    return np.where(decimals >= 0, whole / scale, whole * scale)


def _logit(shares: Floats) -> Floats:
    shares = snapped(shares, 1.0)
    return np.log(shares / (1 - shares))


def _qnorm(shares: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(snapped(shares, 1.0))


def _pnorm(scores: Floats) -> Floats:
    from scipy.special import ndtr

    return ndtr(scores)


OPERATIONS: dict[str, Callable[..., Floats]] = {
    "+": lambda left, right: _subtract(left, -right),
    "-": _subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": _remainder,
    "**": np.power,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": lambda numbers: np.log(snapped(numbers, 1.0)),
    "exp": np.exp,
    "asin": lambda numbers: np.arcsin(snapped(numbers, np.sign(numbers))),
    "round": _round,
    "floor": _floor,
    "min": lambda *columns: reduce(np.minimum, columns),
    "max": lambda *columns: reduce(np.maximum, columns),
    "logit": _logit,
    "qnorm": _qnorm,
    "pnorm": _pnorm,
}

_WHY_IMPOSSIBLE = {
    "/": "it divides by 0, or by nearly 0",
    "%": "it divides by 0",
    "**": "the power is too large, or does not exist",
    "sqrt": "sqrt was given a negative number",
    "log": "log was given 0 or less",
    "asin": "asin was given a number beyond -1 or 1",
    "logit": "logit was given 0, 1 or a number beyond them",
    "qnorm": "qnorm was given 0, 1 or a number beyond them",
}


def why_impossible(operation: str) -> str:
    return _WHY_IMPOSSIBLE.get(operation, f"the result of {operation} is too large")
