"""Which design computes which test."""

from typing import Any

from monitor.analysis.designs.base import Design
from monitor.analysis.designs.correlation import Correlation
from monitor.analysis.designs.counts import Counts
from monitor.analysis.designs.fitted import Fitted
from monitor.analysis.designs.linear import Linear
from monitor.analysis.designs.means import Means
from monitor.protocol.hypotheses import Hypothesis, TwoSample

DESIGNS: dict[str, type[Design[Any]]] = {
    "one-sample": Means,
    "paired": Means,
    "two-sample": Means,
    "contrast": Means,
    "regression": Linear,
    "correlation": Correlation,
    "proportion": Counts,
    "two-proportions": Counts,
    "estimate": Fitted,
}


def design_for(hypothesis: Hypothesis) -> Design[Any]:
    if isinstance(hypothesis, TwoSample) and (hypothesis.covariates or hypothesis.factors):
        return Linear(hypothesis)
    return DESIGNS[hypothesis.test](hypothesis)
