"""The ANOVA's Bayes factor beside the slow integrator's, on studies of every kind.

    python -m benchmarks.anova_accuracy [STUDIES [SEED [POWER]]]

The reference takes 2^POWER points. Where the two differ by more than 0.005, it is run again with 2^15 and two seeds.
"""

import math
import sys

import numpy as np

from benchmarks.common import heading, row
from tests.support.anova_studies import made_up

MOST_G = 10  # with more, two seeds of the reference itself differ by 0.02 and over


def any_study(rng, power):
    count = rng.choice([1, 2, 2, 3, 3, 4])
    levels = rng.choice([2, 2, 3, 5] if count < 3 else [2, 2, 2, 3], count).tolist()
    split = rng.integers(count + 1)
    between = dict(zip("abcd", levels[:split], strict=False))
    within = dict(zip("uvwz", levels[split:], strict=False))
    covariates = int(rng.choice([0, 0, 1, 2 if count < 4 else 0]))
    n = max(rng.choice([6, 8, 12, 20, 40, 100, 1000, 100_000]), math.prod(between.values()) + covariates + 2)
    factors = [*between, *within]
    return made_up(
        rng,
        between,
        within,
        int(n),
        term=":".join(rng.choice(factors, rng.integers(1, count + 1), replace=False)),
        size=rng.choice([0, 0.3, 1, 30]),
        covariates=covariates,
        offset=rng.choice([0, 1e9]),
        evenness=rng.choice([1, 20]),
        power=power,
        # The reference would take minutes for the many models of a larger design.
        compare=str(rng.choice(["matched", "all", "top"])) if count + covariates < 3 and n < 10_000 else "top",
        random=str(rng.choice(["slopes", "slopes", "intercepts"])),
        prior_scale=float(rng.choice([0.5, 0.5, 0.5, 1, 0.1, 5])),
    )


def run(count=60, seed=1, power=12):
    heading("Between", "Within", "Covariates", "n", "Reference", "Between its two seeds", "Ours minus it")
    differences = []
    for i in range(count):
        rng = np.random.default_rng([seed, i])
        study = any_study(rng, power)
        while len(study.reference.parts(study.reference.terms)[2]) > MOST_G:
            study = any_study(rng, power)
        reference = study.reference
        found = study.log_bf10()
        expected = study.expected()
        spread = ""
        if found is None or abs(found - expected) > 0.005:
            reference.power = 15
            reference.known.clear()
            both = [study.expected(0), study.expected(1)]
            expected = np.mean(both)
            spread = f"{np.ptp(both):.4f}"
        differences.append(math.nan if found is None else found - expected)
        shape = ("×".join(map(str, factors.values())) for factors in (reference.between, reference.within))
        row(*shape, len(reference.covariates), len(reference.y), f"{expected:.3f}", spread, f"{differences[-1]:.4f}")
    sizes = np.abs(differences)
    print(f"\nMedian {np.nanmedian(sizes):.4f}, largest {np.nanmax(sizes):.4f}; {np.isnan(sizes).sum()} with none.")


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
