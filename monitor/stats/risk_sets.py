"""Who is at risk at each event of a survival study, with Efron's (1977) weights for tied events.

At an event at time t, the risk set holds those of its stratum who were followed until t or longer. If d events are
tied at t, the j-th of them, counting from 0, gives each of those d people the weight 1 - j/d, which is the chance that
they would still be at risk had the ties been broken at random (Therneau & Grambsch 2000).
"""

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints

_SAME_TIME = 1e-12  # times that were computed, as 0.1 + 0.2 and 0.3 may be, differ by less than this share


def starts_a_new_time(sorted_times: Floats) -> Bools:
    """Mark each time that differs from the one before it by more than rounding."""
    differs = np.abs(np.diff(sorted_times)) > _SAME_TIME * sorted_times[1:]
    return np.append(True, differs)[: len(sorted_times)]


class RiskSets:
    """Arrays of people are in the order of `people`, and arrays of events in that of `people[has_event]`."""

    def __init__(self, time: Floats, has_event: Bools, stratum: Ints) -> None:
        # 1. Sort each stratum from its longest time down, so that a risk set is everyone up to some point.
        order = np.lexsort((-time, stratum))
        tie = np.cumsum(starts_a_new_time(time[order]) | (np.diff(stratum[order], prepend=-1) != 0))

        # 2. A person joins the risk sets at the latest event time that they reached. Some reached none.
        event_ties, first_events = np.unique(tie[has_event[order]], return_index=True)
        strata_of_times = stratum[order][has_event[order]][first_events]
        joins = np.searchsorted(event_ties, tie)
        is_at_risk = np.append(strata_of_times, -1)[joins] == stratum[order]
        self.people: Ints = order[is_at_risk]
        """The positions of those who are in any risk set."""
        self.has_event: Bools = has_event[self.people]
        self._joins = joins[is_at_risk]
        self._first_people = np.flatnonzero(np.diff(self._joins, prepend=-1))

        # 3. Give each event its j/d.
        self._time_of_event = self._joins[self.has_event]
        self._first_events = first_events
        position = np.arange(len(self._time_of_event)) - first_events[self._time_of_event]
        self._share_gone = position / np.bincount(self._time_of_event)[self._time_of_event]
        self._downwards = _RunningSums(strata_of_times)
        self._upwards = _RunningSums(strata_of_times[::-1])

    def sums(self, values: Floats) -> Floats:
        """Sum values[..., person] over each event's risk set, which gives [..., event]."""
        at_risk = self._downwards.of(np.add.reduceat(values, self._first_people, axis=-1))
        tied = np.add.reduceat(values[..., self.has_event], self._first_events, axis=-1)
        return at_risk[..., self._time_of_event] - self._share_gone * tied[..., self._time_of_event]

    def exposures(self, values: Floats) -> Floats:
        """Sum values[event] over the risk sets that each person is in, with the same weights."""
        by_time = np.add.reduceat(values, self._first_events)
        totals = self._upwards.of(by_time[::-1])[::-1][self._joins]
        gone = np.add.reduceat(values * self._share_gone, self._first_events)
        totals[self.has_event] -= gone[self._time_of_event]
        return totals


class _RunningSums:
    """Cumulative sums that start afresh in each stratum.

    Subtracting the earlier strata from one long sum would lose the digits of a small stratum. So strata of about one
    length are laid out as the rows of a table, and each row is summed by itself.
    """

    def __init__(self, stratum: Ints) -> None:
        starts = np.flatnonzero(np.diff(stratum, prepend=-1))
        lengths = np.diff(starts, append=len(stratum))
        size_class = np.ceil(np.log2(lengths))
        self._tables = []
        for own in np.unique(size_class):
            rows = size_class == own
            columns = np.arange(lengths[rows].max())
            cells = np.minimum(starts[rows, None] + columns, len(stratum) - 1)
            self._tables.append((cells, columns < lengths[rows, None]))

    def of(self, values: Floats) -> Floats:
        sums = np.empty_like(values)
        for cells, is_used in self._tables:
            sums[..., cells[is_used]] = values[..., cells].cumsum(axis=-1)[..., is_used]
        return sums
