"""Kaplan & Meier's (1958) estimate of the share that is still free of an event.

With d events among r at risk at each time, S(t) = Π (1 - d/r) over the times up to t. Greenwood's variance of log S is
Σ d/(r(r - d)). The interval is taken on the scale of log(-log S), which keeps it between 0 and 1 (Kalbfleisch &
Prentice 2002).
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.risk_sets import starts_a_new_time

_ROUNDING = 1e-9


@dataclass(frozen=True)
class KaplanMeier:
    """Each array has a value for each distinct time, in rising order."""

    time: Floats
    at_risk: Ints
    events: Ints
    censored: Ints

    @classmethod
    def of(cls, time: Floats, has_event: Bools) -> "KaplanMeier":
        order = np.argsort(time)
        is_new = starts_a_new_time(time[order])
        starts = np.flatnonzero(is_new)
        events = np.bincount(np.cumsum(is_new) - 1, has_event[order]).astype(np.int64)
        return cls(time[order][starts], len(time) - starts, events, np.diff(starts, append=len(time)) - events)

    @property
    def share_free(self) -> Floats:
        return np.cumprod(1 - self.events / self.at_risk, dtype=float)

    @np.errstate(divide="ignore", invalid="ignore")
    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Where the curve is at 1 or at 0 there is no interval, and both ends are the curve itself."""
        share = self.share_free
        variance = np.cumsum(self.events / (self.at_risk * (self.at_risk - self.events)))
        margin = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance) / -np.log(share)
        margin = np.where((share > 0) & (share < 1), margin, 0)
        return share ** np.exp(margin), share ** np.exp(-margin)

    @property
    def median(self) -> float | None:
        """The time at which the curve passes a half, or the middle of the stretch where it is just that."""
        at_or_below = self.time[self.share_free <= 0.5 + _ROUNDING]
        if not len(at_or_below):
            return None
        below = self.time[self.share_free < 0.5 - _ROUNDING]
        return float(at_or_below[0] + below[0]) / 2 if len(below) else float(at_or_below[0])

    def at_risk_at(self, times: Floats) -> Ints:
        """Count those who were followed, free of the event, until each of these times or longer."""
        return np.append(self.at_risk, 0)[np.searchsorted(self.time, times * (1 - _ROUNDING))]
