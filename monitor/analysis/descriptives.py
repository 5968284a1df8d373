"""Means and SDs of what a hypothesis analysed, for the report."""

from typing import NamedTuple

import numpy as np

from monitor.analysis.arrivals import Arrivals
from monitor.protocol import Hypothesis, hypotheses
from monitor.stats.arrays import Floats


class Description(NamedTuple):
    label: str
    n: int
    mean: float
    sd: float | None


def describe_sample(hypothesis: Hypothesis, arrived: Arrivals) -> list[Description]:
    """Each group's outcome; or, with no groups, each column but the covariates."""
    if isinstance(hypothesis, hypotheses.Estimate) or not arrived.entries:
        return []
    names = hypothesis.needs[:1] if hypothesis.groups or hypothesis.outcomes else hypothesis.numbers
    names = names[:2] if isinstance(hypothesis, hypotheses.Regression) else names
    columns = np.array([entry[: len(names)] for entry in arrived.entries], float).T
    samples: list[tuple[str, Floats]] = list(zip(names, columns, strict=True))
    if hypothesis.groups:
        groups = np.array(arrived.groups)
        samples = [(name, columns[0, groups == i]) for i, name in enumerate(hypothesis.groups.names)]
    elif isinstance(hypothesis, hypotheses.Paired):
        samples.append(("difference", columns[0] - columns[1]))
    return [
        Description(label, len(x), float(x.mean()), float(x.std(ddof=1)) if len(x) > 1 else None)
        for label, x in samples
        if len(x)
    ]
