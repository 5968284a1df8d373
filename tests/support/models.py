"""Made-up trials for the test `model`."""

import re

import numpy as np
import pandas as pd

from tests.support import protocol

LEVELS = {"a": ["a1", "a2"], "arm": ["t", "c"], "c": ["u", "v", "w"]}


def trials(seed=1, people=24, items=12, family="gaussian"):
    """`a` varies within people and items, `arm` between people, and `z` and `c` by row. Some rows are lost."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), items)
    item = np.tile(np.arange(items), people)
    a = 0.5 - (person + item) % 2
    arm = 0.5 - (person // 2) % 2
    z = rng.normal(5, 2, len(a))
    c = rng.integers(0, 3, len(a))
    school = person % (7 if people > 20 else 3)
    linear = 0.3 + 0.3 * a + 0.2 * arm + 0.1 * (z - 5) + 0.2 * (c == 1)
    linear += rng.normal(0, 0.7, people)[person] + rng.normal(0, 0.4, people)[person] * a
    linear += rng.normal(0, 0.5, items)[item] + rng.normal(0, 0.2, items)[item] * a + rng.normal(0, 0.4, 7)[school]
    days = rng.integers(1, 5, len(a))
    if family == "gaussian":
        y = np.round(500 + 50 * (linear + rng.normal(size=len(a))), 2)
    elif family == "binomial":
        y = (rng.random(len(a)) < 1 / (1 + np.exp(-linear))).astype(int)
    else:
        y = rng.poisson(np.exp(linear) * days)
    columns = {"id": [f"p{i}" for i in person], "item": item, "school": school, "days": days, "z": z.round(3), "y": y}
    labels = {"a": np.where(a > 0, "a1", "a2"), "arm": np.where(arm > 0, "t", "c"), "c": np.array(LEVELS["c"])[c]}
    return pd.DataFrame(columns | labels)[rng.random(len(a)) >= 0.1].reset_index(drop=True)


def model(formula, term="a", family="gaussian", **keys):
    own = {"levels": {name: levels for name, levels in LEVELS.items() if re.search(rf"\b{name}\b", formula)}}
    if family == "gaussian":
        own["prior"] = "normal(0, 20)"
    return protocol(test="model", formula=formula, term=term, family=family, **own | keys)
