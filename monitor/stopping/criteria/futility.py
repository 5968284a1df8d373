"""Stop for futility when the posterior gives enough probability to the effects that `futility` names."""

from monitor.stats.arrays import Bools, Floats
from monitor.stopping.chances import Claim, OnAClaim
from monitor.stopping.criterion import Verdict


class Futility(OnAClaim):
    verdict = Verdict("futility", "for futility", headline="futility", favours="null")
    rank = 20
    key = "futility"

    @property
    def claim(self) -> Claim | None:
        return self.futility

    def misleads(self, effects: Floats, alternative_is_true: Bools) -> Bools:
        assert self.futility
        low, high = self.futility.span
        return (effects < low) | (effects > high)
