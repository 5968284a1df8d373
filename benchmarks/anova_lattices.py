"""Find the multipliers in `monitor/stats/anova/lattices.py`: python -m benchmarks.anova_lattices

Each has the least product, over 2, 3, ... dimensions, of the squared worst-case error P₂ (Sloan & Joe 1994).
"""

import numpy as np

from monitor.stats.anova.lattices import RULES

WEIGHT = 0.05  # of each dimension: small, so that pairs of dimensions count for more than larger sets
LARGEST_TRIED = 999
DIMENSIONS = (2, 3, 3, 5, 8, 8, 16, 16, 16, 16, 16, 16, 16)


def log_error(count, multiplier, dimensions):
    x = np.arange(count) / count
    kernel = 1 + WEIGHT * 2 * np.pi**2 * (x**2 - x + 1 / 6)
    factors = [kernel[np.arange(count) * pow(multiplier, power, count) % count] for power in range(dimensions)]
    return round(np.log(np.cumprod(factors, axis=0)[1:].mean(axis=1) - 1).sum(), 6)


if __name__ == "__main__":
    for (count, _), dimensions in zip(RULES, DIMENSIONS, strict=True):
        tried = range(2, min(count // 2, LARGEST_TRIED) + 1)
        print(count, min((log_error(count, multiplier, dimensions), multiplier) for multiplier in tried)[1])
