"""What a plan supposes to be true. Each of the two ways of simulating has its own kind of scenario."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

from monitor.planning.simulation import Simulation
from monitor.planning.subgroups import Band
from monitor.planning.timing import Timing
from monitor.protocol import Protocol


class Scenario(ABC):
    @abstractmethod
    def simulation(self, protocol: Protocol, bands: Mapping[str, Band], timing: Timing) -> Simulation:
        """Return the simulation under a protocol that may have another stopping rule than the scenario's own."""

    @abstractmethod
    def effects_in_words(self) -> str: ...

    def truth_in_words(self) -> str | None:
        """Return the design's own words for what is true, if it has any."""
        return None

    @abstractmethod
    def alternatives_true(self) -> list[str]:
        """Name the hypotheses for which the true effect is on the alternative's side, in most studies."""

    @abstractmethod
    def assumptions(self) -> Iterator[str]: ...
