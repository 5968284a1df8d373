"""Stop for futility when `success` has too little chance of holding at the last look (`futility.predictive`)."""

from typing import Self

from pydantic import model_validator

from monitor.notation.fields import as_list
from monitor.stats import prediction
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stopping.chances import OnAChance
from monitor.stopping.criteria.futility import Futility
from monitor.stopping.criterion import LAST_LOOK, Evidence


class PredictiveFutility(OnAChance):
    verdict = Futility.verdict
    rank = 21
    key = "predictive"
    looks_ahead = True
    must_be_low = True

    @property
    def limits(self) -> list[float]:
        if self.futility is None or self.futility.predictive is None:
            return []
        return as_list(self.futility.predictive)

    def chance(self, evidence: Evidence) -> Floats:
        assert self.success
        goal = prediction.Goal(self.success.span, self.success.probabilities[LAST_LOOK])
        return prediction.chance_of_reaching(goal, evidence.posterior, evidence.sizes)

    def is_met(self, values: Floats, look: Ints) -> Bools:
        """At the last look there is nothing left to predict, and a study without success is inconclusive."""
        return super().is_met(values, look) & (look != LAST_LOOK)

    def subject(self) -> str:
        return "the predictive probability of success at the last look"

    def misleads(self, effects: Floats, alternative_is_true: Bools) -> Bools:
        assert self.success
        return self.success.holds_for(effects)

    @model_validator(mode="after")
    def _has_a_success_to_predict(self) -> Self:
        complaint = "it predicts whether `success` will hold, so give that too."
        require("futility.predictive", self.success is not None or not self.limits, complaint)
        return self
