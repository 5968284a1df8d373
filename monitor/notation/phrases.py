"""Counts, lists and numbers as they are written in a sentence."""

import math
from collections.abc import Sequence


def count(n: int, noun: str = "observation") -> str:
    return f"{n:,} {noun}{'' if n == 1 else 'es' if noun.endswith('ch') else 's'}"


def were(n: int) -> str:
    return f"{n:,} {'was' if n == 1 else 'were'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def superscript(number: str | int) -> str:
    return str(number).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def threshold(value: float) -> str:
    if value < 1 and math.isclose(2 / value, round(2 / value)):
        return f"1/{threshold(round(2 / value) / 2)}"
    return f"{value:,.4g}" if value < 1000 else f"{value:,.0f}"


def rounded(value: float) -> str:
    """To three digits, as 1,450 and not 1.45e+03."""
    return f"{float(f'{value:.3g}'):,.15g}"


def with_decimals(*values: float, spread: float) -> list[str]:
    """With as many decimals as show `spread` to two digits, and at least two if it is under 10."""
    decimals = max(1 - math.floor(math.log10(spread)), 2 * (spread < 10)) if spread > 0 else 2
    form = f"z,.{decimals}f" if decimals <= 8 and max(map(abs, values)) < 1e15 else ".4g"
    return [format(value, form).replace("-", "−") for value in values]


def chance(probability: float, limits: Sequence[float] = ()) -> str:
    """Give three decimals, or more where it takes them to show on which side of a limit the probability lies."""
    decimals = 3
    while decimals < 8 and any(
        round(probability, decimals) == round(limit, decimals) != probability for limit in limits
    ):
        decimals += 1
    least = 10**-decimals
    if probability > 1 - least:
        return f"over {1 - least:.{decimals}f}"
    return f"under {least:.{decimals}f}" if probability < least else f"{probability:.{decimals}f}"


def first_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
