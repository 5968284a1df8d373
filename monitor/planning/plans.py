"""`monitor.plan`: how a protocol's studies end, and the thresholds or sample size that a goal calls for."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from monitor.errors import BadArgument, TooLarge
from monitor.planning import assumptions, effects, overlap, readings, subgroups
from monitor.planning.outcomes import fan, outcomes
from monitor.planning.simulation import ENDINGS, Simulation, Source, Tally, last_look
from monitor.planning.truths import read_truths
from monitor.protocol import Protocol, read_protocol
from monitor.protocol.reading import GivenProtocol, protocol_from_mapping
from monitor.results import Plan, SmallestMaxN, SmallestThreshold
from monitor.stats.arrays import Floats, Ints, as_float, require
from monitor.stopping.criteria.evidence import moved_threshold
from monitor.stopping.criterion import Criterion, Side

RUNS = 10_000
SEED = 1
HORIZON_PER_GROUP = 500  # where a protocol with no max_n is cut off
MOST_N = 200_000
MOST_DRAWS = 2_000_000_000
_FURTHEST_SEARCH = 20_000  # the search for a max_n stops doubling once it is past this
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
    effect: float | str | Mapping[str, float | str],
    *,
    runs: int = RUNS,
    seed: int = SEED,
    power: float | None = None,
    misleading: float | None = None,
    max_n: int | None = None,
    trajectories: bool = False,
    most_draws: int = MOST_DRAWS,
    **supposed: float | str | Mapping[str, float] | None,
) -> Plan:
    """Simulate the protocol. `effect` is a number or a distribution, or one for each hypothesis by name.

    Hypotheses on the same data have one true effect: that of the one that is named, or else of the first.

    `power` asks for the smallest `max_n` with that chance of a correct decision, and `misleading` for the
    smallest threshold that keeps misleading evidence under that rate. Other keywords override `[planning]`.
    """
    require("runs", isinstance(runs, int | np.integer) and runs >= 1, "must be a whole number, at least 1.")
    require("seed", isinstance(seed, int | np.integer) and seed >= 0, "must be a whole number, at least 0.")
    read = _with(read_protocol(protocol), "planning", **supposed)
    read = _with(read, "stopping", max_n=max_n)
    planner = Planner(read, effect, int(runs), int(seed), most_draws)
    simulation = planner.simulation()
    return Plan(
        **outcomes(simulation.tally(runs, seed)),
        effect=planner.effects_in_words(),
        seed=int(seed),
        alternatives_true=planner.alternatives_true(),
        max_n=read.stopping.last_n,
        assumptions=planner.assumptions(),
        smallest_max_n=None if power is None else planner.smallest_max_n(_share("power", power)),
        smallest_threshold=None if misleading is None else planner.smallest_threshold(_share("misleading", misleading)),
        trajectories=fan(simulation, runs, seed) if trajectories else None,
    )


def slow_criteria(protocol: Protocol) -> list[Criterion]:
    """The posterior of a difference of two beta variables costs hundreds of times what a Bayes factor does."""
    on_the_posterior = protocol.stopping.on_the_posterior
    comparisons = [hypothesis.comparison for hypothesis in overlap.deciding(protocol)]
    if on_the_posterior and any(one.gives_separate_rates(one.estimation_prior) for one in comparisons):
        return on_the_posterior
    return []


class Planner:
    """One protocol under one true effect, which can be simulated with any stopping rule."""

    def __init__(self, protocol: Protocol, effect: Any, runs: int, seed: int, most_draws: int) -> None:
        self.protocol = protocol
        self.runs = runs
        self.seed = seed
        self.most_draws = most_draws
        self.deciding = overlap.deciding(protocol)
        require("hypotheses", bool(self.deciding), "none of them decides, so there is nothing to plan.")
        self.names = [hypothesis.name for hypothesis in self.deciding]
        self.families = overlap.families(protocol)
        read = [readings.supposed(family, protocol.planning) for family in self.families]
        self.truths = read_truths(effect, read, self.names)
        self.shares = self._shares()
        self.bands = subgroups.bands(self.deciding, self.shares)
        self.groups = protocol.lead.group_count
        self.batch_size = self.groups
        """How many observations a batch adds to the lead hypothesis."""
        if protocol.planning.batch_size:
            self.batch_size = max(round(protocol.planning.batch_size * self.shares[protocol.lead.name]), 1)
        self.horizon = max(HORIZON_PER_GROUP * self.groups, 2 * protocol.stopping.least_n(self.groups))

    def _shares(self) -> dict[str, float]:
        """Looks count the lead's observations. If all take its subgroup, the share matters only to a batch's size."""
        protocol = self.protocol
        one_sample = all(subgroups.are_same(one.where, protocol.lead.where) for one in self.deciding)
        if one_sample and not (protocol.stopping.every == "batch" and protocol.planning.batch_size):
            return dict.fromkeys(self.names, 1.0)
        return subgroups.supposed_shares(self.deciding, protocol.planning)

    def simulation(self, **stopping: Any) -> Simulation:
        protocol = _with(self.protocol, "stopping", **stopping)
        end = last_look(protocol, self.batch_size, self.horizon)
        if not self._affordable(end):
            raise TooLarge(
                f"A plan can take max_n up to {MOST_N:,}, and {self.most_draws:,} values in all. This one has"
                f" {self.runs:,} runs of {self._participants(end):,}."
            )
        sources = [Source(truth.family, truth.draw) for truth in self.truths]
        return Simulation(protocol, sources, self.bands, self.batch_size, end)

    def effects_in_words(self) -> str:
        seen = {one.hypothesis.name: truth.seen_by(one) for truth in self.truths for one in truth.family}
        spelt = {}
        for name in self.names:
            effect = seen[name]
            if effect:
                spelt[name] = effects.spelt(effect)
        if len(spelt) == len(seen) and len(set(spelt.values())) == 1:
            return spelt[self.names[0]]
        return " and ".join(f"{text} for {name}" for name, text in spelt.items())

    def alternatives_true(self) -> list[str]:
        """Name the hypotheses for which the true effect is on the alternative's side, in most studies."""
        found = set()
        for truth in self.truths:
            drawn = truth.draw(np.random.default_rng(self.seed), 1000)
            for reading in truth.family:
                if effects.favours_alternative(reading.hypothesis.comparison, reading.effects(drawn)).mean() > 0.5:
                    found.add(reading.hypothesis.name)
        return [name for name in self.names if name in found]

    def assumptions(self) -> list[str]:
        protocol = self.protocol
        notes = ["Simulated groups fill in turn."] if self.groups > 1 else []
        notes += assumptions.on_n(protocol.lead)
        if protocol.stopping.every == "batch":
            notes.append(f"The simulation takes batches that add {self.batch_size:,} to n.")
        for name, share in self.shares.items():
            if share < 1:
                notes.append(f"The subgroup of {name!r} is {share * 100:.3g}% of the participants, on average.")
        notes += assumptions.on_families(self.families)
        if any(map(overlap.adjustments, self.deciding)):
            notes.append("Covariates are unrelated to the predictor, and each factor takes one degree of freedom.")
        if any(reading.drops_covariates for truth in self.truths for reading in truth.family):
            notes.append(f"They explain {protocol.planning.r_squared:.0%} of the outcome's variance.")
        return notes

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
        misleading_side: Side = "null" if self.protocol.lead.name in self.alternatives_true() else "alternative"
        tried = [moved_threshold(self.protocol.stopping, misleading_side, float(size)) for size in _THRESHOLDS]

        @cache
        def rate(i: int) -> float:
            return float(self._tally(**tried[i].keys).misleading.sum() / self.runs)

        at = bisect_left(range(len(tried)), True, key=lambda i: rate(i) <= wanted)
        if at == len(tried):
            return SmallestThreshold(bound=tried[-1].key, threshold=None, misleading=rate(at - 1))
        return SmallestThreshold(bound=tried[at].key, threshold=tried[at].value, misleading=rate(at))

    def _tally(self, **stopping: Any) -> Tally:
        return self.simulation(**stopping).tally(self.runs, self.seed)

    def _participants(self, last_n: int) -> int:
        """Return about how many must be simulated for the lead hypothesis to get `last_n` of them."""
        return round(last_n / self.bands[self.protocol.lead.name].share)

    def _affordable(self, last_n: int) -> bool:
        # The work grows with the square of the variables beside the outcome.
        variables = [len(one.generator.variable_names(None)) for truth in self.truths for one in truth.family]
        breadth = sum(max(count - 1, 1) ** 2 for count in variables)
        breadth *= 300 if slow_criteria(self.protocol) else 1
        values = self._participants(last_n) * breadth
        return last_n <= MOST_N and values <= 10_000_000 and self.runs * values <= self.most_draws


def _with(protocol: Protocol, section: str, **changes: Any) -> Protocol:
    """Return the protocol with some keys of one section changed. None changes nothing."""
    changes = {key: value for key, value in changes.items() if value is not None}
    if not changes:
        return protocol
    given = protocol.as_dict()
    return protocol_from_mapping(given | {section: given.get(section, {}) | changes})


def _share(name: str, given: Any) -> float:
    share = as_float(name, given)
    if not 0 < share < 1:
        raise BadArgument(name, "must lie between 0 and 1: 0.8 is 80%.")
    return share
