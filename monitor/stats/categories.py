"""Jeffreys's categories of evidence, and Bayes factors written for people."""

import math

# The least Bayes factor of each category, in the labels of Wetzels et al. (2011).
CATEGORIES = {"anecdotal": 1, "moderate": 3, "strong": 10, "very strong": 30, "extreme": 100}
TIE = 1e-9
"""Log Bayes factors this close are equal, so that rounding cannot decide whether 4 reaches 4."""


def strength(log_bf10: float) -> str:
    if abs(log_bf10) <= TIE:
        return "no"
    return [name for name, least in CATEGORIES.items() if abs(log_bf10) + TIE >= math.log(least)][-1]


def category(log_bf10: float) -> str:
    if abs(log_bf10) <= TIE:
        return "no evidence either way"
    return f"{strength(log_bf10)} evidence for {'H1' if log_bf10 > 0 else 'H0'}"


def spell(log_bf: float) -> str:
    """Three significant digits, however far beyond a float's range the Bayes factor lies."""
    if -9.2 < log_bf < 11.5:
        value = math.exp(log_bf)
        return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
    exponent = math.floor(log_bf / math.log(10) + 0.000217)  # 9.995 rounds up to the next power
    return f"{10 ** (log_bf / math.log(10) - exponent):.2f}e{exponent}"
