"""Means and SDs of what a hypothesis analysed, for the report."""

from typing import NamedTuple

from monitor.designs.shared.sample import Sample
from monitor.protocol import Hypothesis


class Description(NamedTuple):
    label: str
    n: int
    mean: float
    sd: float | None


def describe_sample(hypothesis: Hypothesis, sample: Sample) -> list[Description]:
    descriptions = []
    left_in = sample.where(~hypothesis.outliers_in(sample))
    for label, values in hypothesis.described(left_in).items():
        if len(values):
            sd = float(values.std(ddof=1)) if len(values) > 1 else None
            descriptions.append(Description(label, len(values), float(values.mean()), sd))
    return descriptions
