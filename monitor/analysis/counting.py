"""What the stopping rule counts: the lead hypothesis's observations, everyone who is included, or events."""

from dataclasses import dataclass

import numpy as np

from monitor.analysis.arrivals import Arrivals
from monitor.analysis.courses import Course
from monitor.protocol import Protocol
from monitor.stats.arrays import Ints


@dataclass(frozen=True)
class Count:
    """The count through one event."""

    arrived: Arrivals
    values: Ints
    """Before the event, and after each arrival."""

    @classmethod
    def of(cls, protocol: Protocol, lead: Course, enrolled: Arrivals | None, before: int) -> "Count":
        if enrolled:
            return cls(enrolled, before + np.arange(len(enrolled.places) + 1))
        if protocol.stopping.count == "events":
            position = lead.hypothesis.event_position
            assert position is not None
            events = np.cumsum([0, *lead.arrived.sample.column(position)]).astype(np.int64)
            return cls(lead.arrived, before + events)
        return cls(lead.arrived, lead.counts)

    @property
    def latest(self) -> int:
        return int(self.values[-1])

    def at(self, places: Ints) -> Ints:
        return self.values[self.arrived.count_by(places)]
