"""Stop for success when the posterior gives enough probability to the effects that `success` names."""

from monitor.stats.arrays import Bools, Floats
from monitor.stopping.chances import Claim, OnAClaim
from monitor.stopping.criterion import Verdict


class Success(OnAClaim):
    verdict = Verdict("success", "for success", headline="success", favours="alternative")
    rank = 10
    key = "success"

    @property
    def claim(self) -> Claim | None:
        return self.success

    def misleads(self, effects: Floats, alternative_is_true: Bools) -> Bools:
        assert self.success
        return ~self.success.holds_for(effects)
