"""How often studies with no effect stop for one, under each rule for outliers. `docs/methods.md` has the table.

Run it with `python -m tests.analysis.outlier_rates`.
"""

import numpy as np

from monitor import analyze
from tests.support import TWO_GROUPS, protocol

RULES = [{}, {"sd": 2.5}, {"mad": 3}, {"iqr": 1.5}]
STUDIES = 1000
N = 200


def false_stops(rule, *, skewed):
    """Return the share of two-group studies that stop for an effect. Every rule meets the same studies."""
    outliers = {"outliers": rule} if rule else {}
    written = protocol(stopping={"every": 20, "max_n": N}, **TWO_GROUPS, **outliers)
    rng = np.random.default_rng(1)
    stops = 0
    for _ in range(STUDIES):
        scores = rng.lognormal(0, 0.5, N) if skewed else rng.normal(0, 1, N)
        data = {"id": list(range(N)), "arm": TWO_GROUPS["levels"] * (N // 2), "x": scores.tolist()}
        stops += analyze(written, data).hypotheses[0].verdict == "h1"
    return stops / STUDIES


if __name__ == "__main__":
    for rule in RULES:
        print(rule, *(f"{false_stops(rule, skewed=skewed):.1%}" for skewed in (False, True)), flush=True)
