"""Jeffreys's (1961) categories of evidence, and Bayes factors written for people."""

import math
from collections.abc import Sequence

# The least Bayes factor of each category, in the labels of Wetzels et al. (2011).
CATEGORIES = {"anecdotal": 1, "moderate": 3, "strong": 10, "very strong": 30, "extreme": 100}
TIE = 1e-9
"""Log Bayes factors this close are equal, so that rounding cannot decide whether 4 reaches 4."""


def strength(log_bf10: float) -> str:
    """Return the strongest category that a Bayes factor reaches, in either direction."""
    if abs(log_bf10) <= TIE:
        return "no"
    return [name for name, least in CATEGORIES.items() if abs(log_bf10) + TIE >= math.log(least)][-1]


def category(log_bf10: float) -> str:
    if abs(log_bf10) <= TIE:
        return "no evidence either way"
    return f"{strength(log_bf10)} evidence for {'H1' if log_bf10 > 0 else 'H0'}"


def spell(log_bf: float, landmarks: Sequence[float] = ()) -> str:
    """Write three significant digits, however far beyond a float's range the Bayes factor lies.

    It takes more digits where three would round it up to a category or a threshold that it has not reached, so
    3.996 is not 4.00. `landmarks` are the logs of the thresholds.
    """
    if not -9.2 < log_bf < 11.5:  # from 0.0001 to about 100,000
        exponent = math.floor(log_bf / math.log(10) + 0.000217)  # log10(10/9.995), since 9.995 rounds up
        return f"{10 ** (log_bf / math.log(10) - exponent):.2f}e{exponent}"
    sizes = [*map(math.log, CATEGORIES.values()), *map(abs, landmarks)]
    unreached = [math.exp(math.copysign(size, log_bf)) for size in sizes if abs(log_bf) + TIE < size < math.inf]
    digits = 3
    while _written(math.exp(log_bf), digits) in [_written(value, digits) for value in unreached]:
        digits += 1
    return _written(math.exp(log_bf), digits)


def _written(value: float, digits: int) -> str:
    """Write a number to that many significant digits, or to a whole number if that has more."""
    whole_digits = math.floor(math.log10(float(f"{value:.{digits}g}"))) + 1
    extra = digits - 3
    return f"{value:,.{max(digits - whole_digits, extra)}f}"
