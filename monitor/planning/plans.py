"""`monitor.plan`: how a protocol's studies end, and the thresholds or sample size that a goal calls for."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from monitor.analysis import offline
from monitor.designs.shared.sample import Sample
from monitor.errors import BadArgument, TooLarge
from monitor.intake.read.batch_data import GivenData
from monitor.planning import assumptions, overlap, simulated_designs, subgroups, timing
from monitor.planning.outcomes import fan, outcomes, verdicts_of_each
from monitor.planning.running_designs import RunningScenario
from monitor.planning.scenario import Scenario
from monitor.planning.simulation import ENDINGS, RUNNING, Limits, Simulation, Tally
from monitor.protocol import Protocol, read_protocol
from monitor.protocol.reading import GivenProtocol, protocol_from_mapping
from monitor.results import Plan, SmallestMaxN, SmallestThreshold
from monitor.stats.arrays import Floats, Ints, as_float, require
from monitor.stopping.criteria.evidence import moved_threshold
from monitor.stopping.criterion import Side

RUNS = 10_000
SEED = 1
HORIZON_PER_GROUP = 500  # where a protocol with no max_n is cut off
MOST_N = 200_000
MOST_DRAWS = 2_000_000_000
MOST_SECONDS = 24 * 3600
MOST_SECONDS_UNASKED = 1800  # unless the runs are stated
_SECONDS_BY_DEFAULT = 120  # a slow test gets fewer runs, so that a simulation takes about this long
_SIMULATIONS_IN_A_SEARCH = 6  # about as many as a bisection of the thresholds takes
_FURTHEST_SEARCH = 20_000  # the search for a max_n stops doubling once it is past this
_TRIAL_RUNS = 20
_LEFT_OUT = object()
_TOO_MANY_STOP_EARLY = (
    "No max_n is enough: too many studies stop early for another verdict. Use stricter thresholds, or a larger min_n."
)
# The thresholds that are tried, from the mildest.
_THRESHOLDS = [
    *np.arange(1.5, 10, 0.5),
    *range(10, 30),
    *range(30, 100, 5),
    *range(100, 300, 20),
    *range(300, 1001, 100),
]


def plan(
    protocol: GivenProtocol,
    effect: float | str | Mapping[str, float | str] | None = None,
    *,
    runs: int | None = None,
    seed: int = SEED,
    power: float | None = None,
    misleading: float | None = None,
    max_n: int | None = None,
    pilot: GivenData | None = None,
    trajectories: bool = False,
    most_draws: int = MOST_DRAWS,
    most_seconds: float | None = None,
    **supposed: Any,
) -> Plan:
    """Simulate the protocol. `effect` is a number or a distribution, or one for each hypothesis by name.

    Hypotheses on the same data have one true effect: that of the one that is named, or else of the first. Some tests
    can take it from `[planning]` instead, and some can take what else they need from `pilot` data, which are given
    as to `analyze`. There are 10,000 `runs` by default, or fewer of a test that is slow.

    `power` asks for the smallest `max_n` with that chance of a correct decision, and `misleading` for the
    smallest threshold that keeps misleading evidence under that rate. Other keywords override `[planning]`.
    """
    is_count = isinstance(runs, int | np.integer) and runs >= 1
    require("runs", runs is None or is_count, "must be a whole number, at least 1.")
    require("seed", isinstance(seed, int | np.integer) and seed >= 0, "must be a whole number, at least 0.")
    power = None if power is None else _share("power", power)
    misleading = None if misleading is None else _share("misleading", misleading)
    read = _with(read_protocol(protocol), "planning", **supposed)
    read = _with(read, "stopping", max_n=max_n)

    # A search simulates several times, and each gets its part of the time.
    simulations = 1 + _SIMULATIONS_IN_A_SEARCH * ((power is not None) + (misleading is not None))
    seconds = most_seconds or (MOST_SECONDS if runs else MOST_SECONDS_UNASKED)
    limits = Limits(most_draws, seconds / simulations)
    planner = Planner(read, effect, runs and int(runs), int(seed), limits, _pilot_sample(read, pilot))
    simulation = planner.simulation()
    tally = simulation.tally(planner.runs, seed)
    return Plan(
        **outcomes(tally),
        verdicts=verdicts_of_each(tally) if len(planner.names) > 1 else None,
        effect=planner.scenario.effects_in_words(),
        truth=planner.scenario.truth_in_words(),
        seed=int(seed),
        alternatives_true=planner.scenario.alternatives_true(),
        max_n=read.stopping.last_n,
        assumptions=planner.assumptions(),
        smallest_max_n=None if power is None else planner.smallest_max_n(power),
        smallest_threshold=None if misleading is None else planner.smallest_threshold(misleading),
        trajectories=fan(simulation, planner.runs, seed) if trajectories else None,
    )


def _pilot_sample(protocol: Protocol, pilot: GivenData | None) -> Sample | None:
    """Return the observations that the lead hypothesis takes from the pilot data."""
    if pilot is None:
        return None
    lead = protocol.lead
    takes_pilot = lead.simulator is not None and lead.simulator.takes_pilot
    require("pilot", takes_pilot, f"the test {lead.test!r} is planned from [planning], and not from pilot data.")
    sample = offline.sample_of(protocol, pilot, lead)
    require("pilot", len(sample) > 0, f"{lead.name!r} can analyse none of these data. See why with `monitor analyze`.")
    return sample


class Planner:
    """One protocol under one true effect, which can be simulated with any stopping rule."""

    def __init__(
        self, protocol: Protocol, effect: Any, runs: int | None, seed: int, limits: Limits, pilot: Sample | None = None
    ) -> None:
        self.protocol = protocol
        self.seed = seed
        self.limits = limits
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
        while self.horizon < _FURTHEST_SEARCH:
            trial = self._unchecked(every=[events], min_n=events, **self._without_criteria())
            if not trial.tally(_TRIAL_RUNS, self.seed).endings[RUNNING].any() or trial.timing.has_deadline:
                break
            self.horizon *= 2
        return self.horizon * 3 // 2

    def _without_criteria(self) -> dict[str, Any]:
        return dict.fromkeys(self.protocol.stopping.criterion_keys, _LEFT_OUT) | {"upper": False, "lower": False}

    def simulation(self, **stopping: Any) -> Simulation:
        """Return the simulation with these keys of `[stopping]` changed, unless it is too large."""
        simulation = self._unchecked(**stopping)
        excess = simulation.excess(self.runs, self.limits)
        if excess:
            raise TooLarge(excess)
        return simulation

    def _unchecked(self, **stopping: Any) -> Simulation:
        protocol = _with(self.protocol, "stopping", **stopping)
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

    def smallest_max_n(self, wanted: float) -> SmallestMaxN:
        """Simulate ever longer studies until enough of them end correctly, and find the n at which they had.

        A study that ends before max_n would end so under any larger one, so one long simulation answers for all.
        """
        horizon = self.protocol.stopping.last_n or self.horizon
        while True:
            tally = self._tally(max_n=horizon)
            chance = np.cumsum(tally.right) / self.runs
            if chance[-1] >= wanted:
                return self._earliest(tally.n, chance, wanted)
            reason = self._why_no_longer(tally, horizon, wanted)
            if reason:
                return SmallestMaxN(max_n=None, chance=float(chance[-1]), reason=reason)
            horizon *= 2

    def _why_no_longer(self, tally: Tally, horizon: int, wanted: float) -> str | None:
        """Say why a longer study would not help or cannot be simulated, if that is so."""
        inconclusive = tally.endings[ENDINGS.index("inconclusive")].sum()
        if tally.right.sum() / self.runs + inconclusive / self.runs < wanted:
            return _TOO_MANY_STOP_EARLY
        looks_are_listed = isinstance(self.protocol.stopping.every, list)
        if looks_are_listed or horizon > _FURTHEST_SEARCH or not self._affordable(2 * horizon):
            return f"It is not reached by n = {int(tally.n[-1]):,}."
        return None

    def _affordable(self, max_n: int) -> bool:
        return not self._unchecked(max_n=max_n).excess(self.runs, self.limits)

    def _earliest(self, looks: Ints, chance: Floats, wanted: float) -> SmallestMaxN:
        """Find the first look that will do. max_n is a look of its own, so one between it and the last may do too."""

        @cache
        def chance_with(max_n: int) -> float:
            return float(self._tally(max_n=max_n).right.sum() / self.runs)

        first = int(np.argmax(chance >= wanted))
        if first > 0:
            between = range(int(looks[first - 1]) + self.groups, int(looks[first]), self.groups)
            at = bisect_left(between, wanted, key=chance_with)
            if at < len(between):
                return SmallestMaxN(max_n=between[at], chance=chance_with(between[at]), reason=None)
        return SmallestMaxN(max_n=int(looks[first]), chance=float(chance[first]), reason=None)

    def smallest_threshold(self, wanted: float) -> SmallestThreshold:
        """Move only the bound that misleads under this effect. The rate falls as it moves out, so bisection will do."""
        misleading_side: Side = (
            "null" if self.protocol.lead.name in self.scenario.alternatives_true() else "alternative"
        )
        tried = [
            moved_threshold(self.protocol.stopping.criterion_keys, misleading_side, float(size)) for size in _THRESHOLDS
        ]

        @cache
        def rate(i: int) -> float:
            return float(self._tally(**tried[i].keys).misleading.sum() / self.runs)

        at = bisect_left(range(len(tried)), True, key=lambda i: rate(i) <= wanted)
        if at == len(tried):
            return SmallestThreshold(bound=tried[-1].key, threshold=None, misleading=rate(at - 1))
        return SmallestThreshold(bound=tried[at].key, threshold=tried[at].value, misleading=rate(at))

    def _tally(self, **stopping: Any) -> Tally:
        return self.simulation(**stopping).tally(self.runs, self.seed)


def _with(protocol: Protocol, section: str, **changes: Any) -> Protocol:
    """Return the protocol with some keys of one section changed. None changes nothing."""
    changes = {key: value for key, value in changes.items() if value is not None}
    if not changes:
        return protocol
    given = protocol.as_dict()
    changed = {key: value for key, value in (given.get(section, {}) | changes).items() if value is not _LEFT_OUT}
    return protocol_from_mapping(given | {section: changed})


def _share(name: str, given: Any) -> float:
    share = as_float(name, given)
    if not 0 < share < 1:
        raise BadArgument(name, "must lie between 0 and 1: 0.8 is 80%.")
    return share
