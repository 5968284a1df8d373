"""How often a study with no effect stops for one, under `test = "model"` and the default thresholds.

    python -m benchmarks.model_error_rates [STUDIES] [PART OF A NAME]

The data are made here, and not by the planner, so that they can break the formula's assumptions.
"""

import sys
from typing import NamedTuple

import numpy as np

import monitor

LOOKS = [20, 30, 40]
CROSSED = "y ~ x + (1 + x | id) + (1 + x | item)"
INTERCEPTS = "y ~ x + (1 | id) + (1 | item)"
BETWEEN_ITEMS = "y ~ x + (1 + x | id) + (1 | item)"
PRIORS = {"gaussian": "normal(0, 0.5)", "binomial": "normal(0, 1)", "poisson": "normal(0, 1)"}


class Design(NamedTuple):
    """The SDs are on the scale of the linear predictor. A Gaussian residual has an SD of 1."""

    family: str
    formula: str
    trials: int = 12
    items: int = 12
    intercept_sd: float = 0.5
    slope_sd: float = 0.4
    x_belongs_to_items: bool = False


DESIGNS = {
    "Linear, one row each": Design("gaussian", "y ~ x", trials=1, items=0, slope_sd=0),
    "Linear, crossed slopes": Design("gaussian", CROSSED),
    "Linear, crossed slopes, 4 items": Design("gaussian", CROSSED, items=4),
    "Linear, slopes left out": Design("gaussian", INTERCEPTS),
    "Logistic, one row each": Design("binomial", "y ~ x", trials=1, items=0, slope_sd=0),
    "Logistic, crossed slopes": Design("binomial", CROSSED),
    "Logistic, crossed slopes, 4 items": Design("binomial", CROSSED, items=4),
    "Logistic, slopes left out": Design("binomial", INTERCEPTS),
    "Logistic, x between 6 items": Design("binomial", BETWEEN_ITEMS, items=6, x_belongs_to_items=True),
    "Poisson, crossed slopes": Design("poisson", CROSSED),
    "Poisson, crossed slopes, 4 items": Design("poisson", CROSSED, items=4),
    "Poisson, slopes left out": Design("poisson", INTERCEPTS),
    "Poisson, x between 6 items": Design("poisson", BETWEEN_ITEMS, items=6, x_belongs_to_items=True),
    "Poisson, overdispersed, one row each": Design("poisson", "y ~ x", 1, 0, intercept_sd=0.8, slope_sd=0),
    "Poisson, overdispersed, with (1 | id)": Design("poisson", "y ~ x + (1 | id)", 1, 0, intercept_sd=0.8, slope_sd=0),
}


def null_data(rng: np.random.Generator, design: Design) -> dict[str, np.ndarray]:
    person = np.repeat(np.arange(LOOKS[-1]), design.trials)
    trial = np.tile(np.arange(design.trials), LOOKS[-1])
    item = trial % max(design.items, 1)
    x = 0.5 - (item if design.x_belongs_to_items else person + trial) % 2
    linear = np.zeros(len(x))
    for level in [person, item] if design.items else [person]:
        intercepts, slopes = rng.normal(size=(2, level.max() + 1))
        linear += design.intercept_sd * intercepts[level] + design.slope_sd * slopes[level] * x
    if design.family == "gaussian":
        y = rng.normal(linear)
    elif design.family == "binomial":
        y = rng.binomial(1, 1 / (1 + np.exp(-0.5 - linear)))
    else:
        y = rng.poisson(3 * np.exp(linear))
    return {"id": person, "item": item, "x": x, "y": y}


def false_stops(design: Design, studies: int) -> tuple[int, int]:
    """Count the studies that stop for an effect, and those of them with no caution that the evidence is overstated."""
    rng = np.random.default_rng(1)
    test = {"test": "model", "formula": design.formula, "family": design.family, "term": "x"}
    protocol = {
        "data": {"id": "id"},
        "hypotheses": [test | {"prior": PRIORS[design.family]}],
        "stopping": {"every": LOOKS},
    }
    results = (monitor.analyze(protocol, null_data(rng, design)).hypotheses[0] for _ in range(studies))
    cautions = [" ".join(result.at_decision.cautions or ()) for result in results if result.verdict == "h1"]
    return len(cautions), sum("overstated" not in words for words in cautions)


if __name__ == "__main__":
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name, design in DESIGNS.items():
        if "".join(sys.argv[2:]) in name:
            stops, unwarned = false_stops(design, studies)
            print(f"| {name} | {stops / studies:.1%} | {unwarned / studies:.1%} |", flush=True)
