"""Made-up ANOVA studies, each as a protocol with its data and as the slow reference sees it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from monitor import analyze
from monitor.analysis.courses import log_bf10_of
from monitor.designs.shared.sample import Sample
from monitor.protocol import read_protocol
from tests.reference.anova import Study, coding, subsets
from tests.support import protocol


@dataclass
class MadeUp:
    keys: dict
    data: dict
    reference: Study

    def protocol(self, stopping=None, **changes):
        """Unless `stopping` says otherwise, its only look is on all the data."""
        only_look = {"min_n": len(self.data["id"]), "min_per_group": 1, "upper": False, "lower": False}
        return protocol(stopping=stopping or only_look, **self.keys | changes)

    def result(self, **changes):
        return analyze(self.protocol(**changes), self.data).hypotheses[0]

    def log_bf10(self):
        """On all the data, with no trajectory and no tables."""
        hypothesis = read_protocol(self.protocol()).lead
        rows = np.column_stack([self.data[column] for column in hypothesis.numbers]).tolist()
        return log_bf10_of(hypothesis, Sample(self.reference.cell, rows))

    def expected(self, seed=0):
        return self.reference.log_bf10(self.keys["term"].split(":"), self.keys["compare"], seed)


def made_up(rng, between, within, n, *, term, size=0.3, covariates=0, offset=0, evenness=20, power=17, **keys):
    """`between` and `within` give each factor's number of levels. About 60% of the terms get effects of `size` SDs."""
    groups = math.prod(between.values())
    cells = math.prod(within.values())
    shares = rng.dirichlet(np.full(groups, evenness))
    group = np.concatenate([np.arange(groups), rng.choice(groups, n - groups, p=shares)])

    y = rng.normal(size=(n, cells))
    for own in subsets(within)[:-1]:
        columns = coding(within, own)
        y += rng.choice([0, 0.5, 1, 10]) * rng.normal(size=(n, columns.shape[1])) @ columns.T
    for fixed in subsets([*between, *within])[1:]:
        columns = coding(between | within, fixed)
        effects = (rng.random() < 0.6) * size * rng.normal(size=columns.shape[1])
        y += (columns @ effects).reshape(groups, cells)[group]
    x = {f"x{i}": rng.normal(size=n) + group % 2 / 2 for i in range(covariates)}
    y += rng.choice([0, 1]) * np.sum(list(x.values()), axis=0).reshape(-1, 1)
    y = y + offset

    names = ["_".join(["y", *map(str, cell)]) for cell in itertools.product(*map(range, within.values()))]
    levels = np.unravel_index(group, list(between.values())) if between else []
    data = {"id": np.arange(n)} | dict(zip(names, y.T, strict=True)) | dict(zip(between, levels, strict=True)) | x
    keys = {
        "test": "anova",
        "outcome": "_".join(["y", *(f"{{{name}}}" for name in within)]),
        "between": {name: list(range(count)) for name, count in between.items()},
        "within": {name: list(range(count)) for name, count in within.items()},
        "covariates": list(x),
        "term": term,
        "compare": "matched",
        "random": "slopes",
        "prior_scale": 0.5,
    } | keys
    reference = Study(y - offset, group, between, within, x, keys["random"] == "slopes", keys["prior_scale"], power)
    return MadeUp(keys, data, reference)
