"""The Bayes factor for a term: the mean marginal likelihood of the models that hold it, over that of some that do not.

`all` and `matched` are the inclusion Bayes factors of JASP, with equal prior odds of the models.
`top` is BayesFactor's `whichModels = "top"`.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from monitor.stats.anova.layout import Layout, Model, Term
from monitor.stats.anova.marginals import Estimate, log_marginal
from monitor.stats.anova.moments import CellMoments
from monitor.stats.anova.variances import log_sum
from monitor.stats.arrays import Floats

Compare = Literal["matched", "all", "top"]
Sides = tuple[Sequence[Model], Sequence[Model]]
"""The models of the alternative, and those of the null."""

TOLERANCE = 0.01
"""On a log Bayes factor. One whose last refinement moved it further is not given."""


def sides_of(layout: Layout, term: Term, compare: Compare) -> Sides:
    if compare == "top":
        full = frozenset(layout.terms)
        return [full], [full - {term}]
    holding = [model for model in layout.models if term in model]
    if compare == "all":
        return holding, [model for model in layout.models if term not in model]
    matched = [model for model in holding if not any(term < other for other in model)]
    return matched, [model - {term} for model in matched]


class Marginals:
    """The marginal likelihoods of any models, for some cases. Each is worked out once, when it is first needed.

    `rough` leaves out the refining, and so the check on the error. That suits a simulation, where it averages out.
    """

    def __init__(self, layout: Layout, moments: CellMoments, scale: float | Floats, *, rough: bool = False) -> None:
        self._layout = layout
        self._moments = moments
        self._scale = np.broadcast_to(scale, len(moments))
        self._rough = rough
        self._known: dict[Model, Estimate] = {}

    def log_bf10(self, sides: Sides) -> Floats:
        """Give each case's log Bayes factor, or NaN where it has not settled."""
        alternative, null = map(self._mean_of, sides)
        return np.where(alternative.error + null.error <= TOLERANCE, alternative.value - null.value, np.nan)

    def probabilities(self, models: Sequence[Model]) -> Floats:
        """Give [case, model]: the posterior probabilities, if one of these is true and their prior odds are equal."""
        values = np.column_stack([self._of(model).value for model in models])
        return np.exp(values - log_sum(values)[:, None])

    def _mean_of(self, models: Sequence[Model]) -> Estimate:
        values = np.column_stack([self._of(model).value for model in models])
        errors = np.column_stack([self._of(model).error for model in models])
        return Estimate(log_sum(values) - np.log(len(models)), log_sum(values + errors) - log_sum(values))

    def _of(self, model: Model) -> Estimate:
        if model not in self._known:
            self._known[model] = log_marginal(self._layout, self._moments, model, self._scale, rough=self._rough)
        return self._known[model]
