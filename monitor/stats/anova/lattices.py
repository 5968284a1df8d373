"""Korobov's lattice rules: points that fill a unit cube far more evenly than random ones (Sloan & Joe 1994)."""

from functools import cache

import numpy as np

from monitor.stats.arrays import Floats

# Each rule's number of points, a prime near a power of 2, with its multiplier. `benchmarks/anova_lattices.py` found
# the multipliers, as those with the least worst-case error in as many dimensions as the rule is used for.
RULES = (
    (17, 5),
    (31, 7),
    (61, 24),
    (127, 24),
    (251, 54),
    (509, 116),
    (1021, 225),
    (2039, 758),
    (4093, 450),
    (8191, 832),
    (16381, 898),
    (32749, 938),
    (65521, 986),
)
_FIRST_RULE = (0, 0, 1, 2, 3, 3, 4, 4, 4)  # by the number of dimensions
_FIRST_RULE_BEYOND = 6
_MOST_GRADES = 5
_GOLDEN_SECTION = (5**0.5 - 1) / 2


@cache
def lattice(dimensions: int, grade: int) -> Floats:
    """Give [point, dimension], strictly between 0 and 1. Each grade has four times the points."""
    count, multiplier = RULES[_first_rule(dimensions) + 2 * grade]
    generator = np.array([pow(multiplier, power, count) for power in range(dimensions)])
    shift = np.floor(np.arange(dimensions) * _GOLDEN_SECTION * count)  # or the first point would lie in a corner
    return ((np.arange(count)[:, None] * generator + shift) % count + 0.5) / count


def grades_for(dimensions: int) -> int:
    """Count the grades that there are rules for."""
    return min(len(RULES[_first_rule(dimensions) :: 2]), _MOST_GRADES)


def _first_rule(dimensions: int) -> int:
    return _FIRST_RULE[dimensions] if dimensions < len(_FIRST_RULE) else _FIRST_RULE_BEYOND
