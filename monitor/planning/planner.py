"""One protocol under one true effect, ready to be simulated with any stopping rule."""

from typing import Any

from monitor.designs.shared.sample import Sample
from monitor.errors import TooLarge
from monitor.planning import assumptions, overlap, simulated_designs, subgroups, timing
from monitor.planning.running_designs import RunningScenario
from monitor.planning.scenario import Scenario
from monitor.planning.simulation import RUNNING, Limits, Simulation, Tally
from monitor.protocol import Protocol
from monitor.protocol.reading import protocol_from_mapping
from monitor.stats.arrays import require

RUNS = 10_000
HORIZON_PER_GROUP = 500  # where a protocol with no max_n is cut off
MOST_N = 200_000
FURTHEST_SEARCH = 20_000  # a search for an n stops doubling it once it is past this
_SECONDS_BY_DEFAULT = 120  # a slow test gets fewer runs, so that a simulation takes about this long
_TRIAL_RUNS = 20
_LEFT_OUT = object()


class Planner:
    def __init__(
        self, protocol: Protocol, effect: Any, runs: int | None, seed: int, limits: Limits, pilot: Sample | None = None
    ) -> None:
        self.protocol = protocol
        self.seed = seed
        self.limits = limits
        self.pilot = pilot
        self.deciding = overlap.deciding(protocol)
        require("hypotheses", bool(self.deciding), "none of them decides, so there is nothing to plan.")
        self.names = [hypothesis.name for hypothesis in self.deciding]
        self.scenario: Scenario
        if simulated_designs.are_needed(protocol):
            self.scenario = simulated_designs.SimulatorScenario(protocol, effect, seed, pilot)
        else:
            self.scenario = RunningScenario(protocol, effect, seed)
        self.shares = self._shares()
        self.bands = subgroups.bands(self.deciding, self.shares, everyone=protocol.stopping.count == "study")
        self.groups = protocol.lead.group_count
        self.pace = timing.supposed_pace(
            protocol, 1 if protocol.stopping.count == "study" else self.shares[protocol.lead.name]
        )
        self.horizon = max(HORIZON_PER_GROUP * self.groups, 2 * protocol.stopping.least_n(self.groups))
        if protocol.stopping.count == "events" and protocol.looks.last_n:
            self.horizon = self._enough_for_the_events(protocol.looks.last_n)
        self.runs = runs or self._unchecked().runs_within(RUNS, min(_SECONDS_BY_DEFAULT, limits.seconds))

    def _shares(self) -> dict[str, float]:
        """If the looks go by the lead's observations, and all take its subgroup, then its share plays no part."""
        protocol = self.protocol
        stopping = protocol.stopping
        one_sample = all(subgroups.are_same(one.where, protocol.lead.where) for one in self.deciding)
        goes_by_batches = timing.goes_by_batches(protocol) and protocol.planning.batch_size
        if one_sample and not (goes_by_batches or stopping.count == "study" or stopping.period or stopping.until):
            return dict.fromkeys(self.names, 1.0)
        return subgroups.supposed_shares(self.deciding, protocol.planning)

    def _enough_for_the_events(self, events: int) -> int:
        """Find by trial about how many participants it takes for all studies to have so many events."""
        self.horizon = 2 * events
        while self.horizon < FURTHEST_SEARCH:
            trial = self._unchecked(every=[events], min_n=events, **self.without_criteria)
            if not trial.tally(_TRIAL_RUNS, self.seed).endings[RUNNING].any() or trial.timing.has_deadline:
                break
            self.horizon *= 2
        return self.horizon * 3 // 2

    @property
    def without_criteria(self) -> dict[str, Any]:
        """The keys of `[stopping]` under which every study runs to its last look."""
        return dict.fromkeys(self.protocol.stopping.criterion_keys, _LEFT_OUT) | {"upper": False, "lower": False}

    def simulation(self, **stopping: Any) -> Simulation:
        """Return the simulation with these keys of `[stopping]` changed, unless it is too large."""
        simulation = self._unchecked(**stopping)
        excess = simulation.excess(self.runs, self.limits)
        if excess:
            raise TooLarge(excess)
        return simulation

    def _unchecked(self, **stopping: Any) -> Simulation:
        protocol = with_keys(self.protocol, "stopping", **stopping)
        end = timing.end_of(protocol, self.pace, self.horizon)
        if end > MOST_N:
            raise TooLarge(f"A plan can take max_n up to {MOST_N:,}. This one goes on to {end:,}.")
        return self.scenario.simulation(protocol, self.bands, timing.timing_of(protocol, self.pace, end))

    def assumptions(self) -> list[str]:
        protocol = self.protocol
        notes = ["Simulated groups fill in turn."] if self.groups > 1 else []
        notes += assumptions.on_n(protocol)
        if timing.goes_by_batches(protocol):
            notes.append(f"The simulation takes batches that add {self.pace.batch_size:,} to n.")
        notes += timing.assumptions(protocol, self.pace)
        for name, share in self.shares.items():
            if share < 1:
                notes.append(f"The subgroup of {name!r} is {share * 100:.3g}% of the participants, on average.")
        return [*notes, *self.scenario.assumptions()]

    def tally(self, **stopping: Any) -> Tally:
        return self.simulation(**stopping).tally(self.runs, self.seed)

    def can_afford(self, **stopping: Any) -> bool:
        try:
            self.simulation(**stopping)
        except TooLarge:
            return False
        return True


def with_keys(protocol: Protocol, section: str, **changes: Any) -> Protocol:
    """Return the protocol with some keys of one section changed. None changes nothing."""
    changes = {key: value for key, value in changes.items() if value is not None}
    if not changes:
        return protocol
    given = protocol.as_dict()
    changed = {key: value for key, value in (given.get(section, {}) | changes).items() if value is not _LEFT_OUT}
    return protocol_from_mapping(given | {section: changed})
