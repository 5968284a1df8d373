"""`monitor.plan`: how a protocol's studies end, and the thresholds or sample size that a goal calls for."""

from bisect import bisect_left
from functools import cache
from typing import Any

import numpy as np

from monitor.analysis.results import Answer, Json
from monitor.errors import BadArgument, TooLarge
from monitor.planning import assumptions, effects, overlap, readings, subgroups
from monitor.planning.outcomes import fan, outcomes
from monitor.planning.simulation import Simulation, Source, Tally, last_look
from monitor.planning.truths import read_truths
from monitor.protocol import Protocol, read_protocol
from monitor.protocol.reading import protocol_from_mapping
from monitor.stats.arrays import as_float, require

RUNS, SEED = 10_000, 1
HORIZON_PER_GROUP = 500  # where a protocol with no max_n is cut off
MOST_N, MOST_DRAWS = 200_000, 2_000_000_000
_THRESHOLDS = [
    *np.arange(1.5, 10, 0.5),
    *range(10, 30),
    *range(30, 100, 5),
    *range(100, 300, 20),
    *range(300, 1001, 100),
]


def plan(
    protocol: Any,
    effect: Any,
    *,
    runs: int = RUNS,
    seed: int = SEED,
    power: float | None = None,
    misleading: float | None = None,
    max_n: int | None = None,
    trajectories: bool = False,
    most_draws: int = MOST_DRAWS,
    **supposed: Any,
) -> Answer:
    """Simulate the protocol. `effect` is a number or a distribution, or one for each hypothesis by name.

    Hypotheses on the same data have one true effect: that of the one that is named, or else of the first.

    `power` asks for the smallest `max_n` with that chance of a correct decision, and `misleading` for the
    smallest threshold that keeps misleading evidence under that rate. Other keywords override `[planning]`.
    """
    require("runs", isinstance(runs, int | np.integer) and runs >= 1, "must be a whole number, at least 1.")
    require("seed", isinstance(seed, int | np.integer) and seed >= 0, "must be a whole number, at least 0.")
    protocol = _with(_with(read_protocol(protocol), "planning", **supposed), "stopping", max_n=max_n)
    planner = Planner(protocol, effect, int(runs), int(seed), most_draws)
    simulation = planner.simulation()
    result = outcomes(simulation.tally(runs, seed)) | {
        "effect": planner.effects_in_words(),
        "seed": int(seed),
        "alternatives_true": planner.alternatives_true(),
        "max_n": protocol.stopping.last_n,
        "assumptions": planner.assumptions(),
    }
    if power is not None:
        result["smallest_max_n"] = planner.smallest_max_n(_share("power", power))
    if misleading is not None:
        result["smallest_threshold"] = planner.smallest_threshold(_share("misleading", misleading))
    if trajectories:
        result["trajectories"] = fan(simulation, runs, seed)
    return Answer(result)


def has_slow_widths(protocol: Protocol) -> bool:
    """The interval of a difference of two beta variables costs hundreds of times what a Bayes factor does."""
    comparisons = [hypothesis.comparison for hypothesis in protocol.hypotheses if hypothesis.decides]
    return bool(protocol.stopping.width) and any(one.gives_separate_rates(one.estimation_prior) for one in comparisons)


class Planner:
    def __init__(self, protocol: Protocol, effect: Any, runs: int, seed: int, most_draws: int) -> None:
        self.protocol = protocol
        self.runs = runs
        self.seed = seed
        self.most_draws = most_draws
        self.deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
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
        spelt = {name: effects.spelt(effect) for name in self.names if (effect := seen[name])}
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

    def smallest_max_n(self, wanted: float) -> Json:
        """A study that ends before max_n would end so under any larger one, so one long simulation answers for all."""
        horizon, listed = (
            self.protocol.stopping.last_n or self.horizon,
            isinstance(self.protocol.stopping.every, list),
        )
        while True:
            tally = self.simulation(max_n=horizon).tally(self.runs, self.seed)
            chance = np.cumsum(tally.right) / self.runs
            if chance[-1] >= wanted:
                at = int(np.argmax(chance >= wanted))
                between = range(int(tally.n[at - 1]) + self.groups, int(tally.n[at]), self.groups) if at else range(0)
                return self._earliest(between, wanted) or {
                    "max_n": int(tally.n[at]),
                    "chance": float(chance[at]),
                    "reason": None,
                }
            reason = None
            if chance[-1] + tally.endings[0].sum() / self.runs < wanted:
                reason = (
                    "No max_n is enough: too many studies stop early for another verdict. Use stricter thresholds, or a"
                    " larger min_n."
                )
            elif listed or horizon > 20_000 or not self._affordable(2 * horizon):
                reason = f"It is not reached by n = {int(tally.n[-1]):,}."
            if reason:
                return {"max_n": None, "chance": float(chance[-1]), "reason": reason}
            horizon *= 2

    def _earliest(self, sizes: range, wanted: float) -> Json | None:
        """max_n is a look of its own, so one between two scheduled looks may do."""
        chance = cache(
            lambda size: float(self.simulation(max_n=size).tally(self.runs, self.seed).right.sum() / self.runs)
        )
        at = bisect_left(sizes, wanted, key=chance)
        return {"max_n": sizes[at], "chance": chance(sizes[at]), "reason": None} if at < len(sizes) else None

    def smallest_threshold(self, wanted: float) -> Json:
        """Moves only the bound that misleads under this effect. The rate falls as it moves out."""
        stopping = self.protocol.stopping
        bound = "lower" if self.protocol.lead.name in self.alternatives_true() else "upper"
        fixed = {"upper": stopping.upper_bound or False, "lower": stopping.lower_bound or False}
        rates: dict[float, float] = {}

        def is_enough(size: float) -> bool:
            value = float(size if bound == "upper" else 1 / size)
            tally: Tally = self.simulation(**fixed | {bound: value}).tally(self.runs, self.seed)
            rates[size] = float(tally.misleading.sum() / self.runs)
            return rates[size] <= wanted

        at = bisect_left(_THRESHOLDS, True, key=is_enough)
        if at == len(_THRESHOLDS):
            return {"bound": bound, "threshold": None, "misleading": rates[_THRESHOLDS[-1]]}
        size = _THRESHOLDS[at]
        return {"bound": bound, "threshold": float(size if bound == "upper" else 1 / size), "misleading": rates[size]}

    def _participants(self, last_n: int) -> int:
        """Return about how many must be simulated for the lead hypothesis to get `last_n` of them."""
        return round(last_n / self.bands[self.protocol.lead.name].share)

    def _affordable(self, last_n: int) -> bool:
        breadth = sum(
            max(len(hypothesis.needs) - 1, 1) ** 2 if hypothesis.test != "contrast" else 1
            for hypothesis in self.deciding
        )
        breadth *= 300 if has_slow_widths(self.protocol) else 1
        values = self._participants(last_n) * breadth
        return last_n <= MOST_N and values <= 10_000_000 and self.runs * values <= self.most_draws


def _with(protocol: Protocol, section: str, **changes: Any) -> Protocol:
    if not (changes := {key: value for key, value in changes.items() if value is not None}):
        return protocol
    given = protocol.as_dict()
    return protocol_from_mapping(given | {section: given.get(section, {}) | changes})


def _share(name: str, given: Any) -> float:
    if not 0 < (share := as_float(name, given)) < 1:
        raise BadArgument(name, "must lie between 0 and 1: 0.8 is 80%.")
    return share
