"""`monitor.plan`: how a protocol's studies end, and the thresholds or sample size that a goal calls for."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from monitor.analysis.designs import design_for
from monitor.analysis.planning import effects
from monitor.analysis.planning.outcomes import fan, outcomes
from monitor.analysis.planning.simulation import Simulation, Source, Tally
from monitor.analysis.planning.worlds import world_for
from monitor.analysis.results import Answer, Json
from monitor.errors import BadArgument, TooLarge
from monitor.protocol import Protocol, read_protocol
from monitor.stats.arrays import as_float, require
from monitor.stats.priors import Prior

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

    `power` asks for the smallest `max_n` with that chance of a correct decision, and `misleading` for the
    smallest threshold that keeps misleading evidence under that rate. Other keywords override `[planning]`.
    """
    require("runs", isinstance(runs, int | np.integer) and runs >= 1, "must be a whole number, at least 1.")
    require("seed", isinstance(seed, int | np.integer) and seed >= 0, "must be a whole number, at least 0.")
    protocol = _with(_with(read_protocol(protocol), "planning", **supposed), "stopping", max_n=max_n)
    planner = _Planner(protocol, effect, int(runs), int(seed), most_draws)
    simulation = planner.simulation()
    result = outcomes(simulation.tally(runs, seed)) | {
        "effect": planner.effects_in_words(),
        "seed": int(seed),
        "max_n": int(simulation.n[-1]),
        "assumptions": planner.assumptions(),
    }
    if power is not None:
        result["smallest_max_n"] = planner.smallest_max_n(_share("power", power))
    if misleading is not None:
        result["smallest_threshold"] = planner.smallest_threshold(_share("misleading", misleading))
    if trajectories:
        result["trajectories"] = fan(simulation, runs, seed)
    return Answer(result)


def costs(protocol: Protocol, **options: Any) -> Json:
    """Both ways to mislead: plans under the null, and under the smallest effect that matters."""
    deciding = {h.name: h.comparison for h in protocol.hypotheses if h.decides}
    smallest = protocol.planning.smallest_effect
    null = {name: effects.null_effect(comparison) for name, comparison in deciding.items()}
    effect = None if smallest is None else {name: effects.mattering(one, smallest) for name, one in deciding.items()}
    return {"null": plan(protocol, null, **options), "effect": effect and plan(protocol, effect, **options)}


def has_slow_widths(protocol: Protocol) -> bool:
    """The interval of a difference of two beta variables costs hundreds of times what a Bayes factor does."""
    comparisons = [hypothesis.comparison for hypothesis in protocol.hypotheses if hypothesis.decides]
    return bool(protocol.stopping.width) and any(one.gives_separate_rates(one.estimation_prior) for one in comparisons)


def with_horizon(protocol: Protocol, horizon: int) -> Protocol:
    return protocol if protocol.stopping.last_n else _with(protocol, "stopping", max_n=horizon)


class _Planner:
    def __init__(self, protocol: Protocol, effect: Any, runs: int, seed: int, most_draws: int) -> None:
        self.protocol, self.runs, self.seed, self.most_draws = protocol, runs, seed, most_draws
        self.deciding = [hypothesis for hypothesis in protocol.hypotheses if hypothesis.decides]
        require("hypotheses", bool(self.deciding), "none of them decides, so there is nothing to plan.")
        names = [hypothesis.name for hypothesis in self.deciding]
        given = effect if isinstance(effect, Mapping) else dict.fromkeys(names, effect)
        require("effect", set(given) == set(names), f"give one for each deciding hypothesis: {', '.join(names)}.")
        self.effects: list[Prior] = [effects.read_effect(given[name]) for name in names]
        self.worlds = [world_for(design_for(hypothesis), protocol.planning) for hypothesis in self.deciding]
        self.groups = groups = protocol.lead.group_count
        self.batch_size = protocol.planning.batch_size or groups
        self.horizon = max(HORIZON_PER_GROUP * groups, 2 * protocol.stopping.least_n(groups))

    def simulation(self, **stopping: Any) -> Simulation:
        protocol = with_horizon(_with(self.protocol, "stopping", **stopping), self.horizon)
        if not self._affordable(last := protocol.stopping.last_n or 0):
            raise TooLarge(
                f"A plan can take max_n up to {MOST_N:,}, and {self.most_draws:,} values in all. This one has"
                f" {self.runs:,} runs of {last:,}."
            )
        sources = [
            Source(world, partial(effects.draw, effect, world.ends))
            for world, effect in zip(self.worlds, self.effects, strict=True)
        ]
        return Simulation(protocol, sources, self.batch_size)

    def effects_in_words(self) -> str:
        spelt = [f"{effect.centre:g}" if effect.family == "point" else str(effect) for effect in self.effects]
        named = (f"{text} for {hypothesis.name}" for text, hypothesis in zip(spelt, self.deciding, strict=True))
        return spelt[0] if len(set(spelt)) == 1 else " and ".join(named)

    def assumptions(self) -> list[str]:
        stopping = self.protocol.stopping
        notes = ["Simulated groups fill in turn."] if self.protocol.lead.group_count > 1 else []
        if stopping.every == "batch":
            notes.append(f"The simulation takes batches of {self.batch_size:,}.")
        if not stopping.last_n:
            notes.append(
                f"With no last look, a simulated study still running at n = {self.horizon:,} counts as inconclusive."
            )
        if len(self.deciding) > 1:
            notes.append("The hypotheses' outcomes are independent of one another.")
        if any(getattr(hypothesis, "covariates", None) or hypothesis.categories for hypothesis in self.deciding):
            notes.append("Covariates are unrelated to the predictor, and each factor takes one degree of freedom.")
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
        comparison, stopping = self.protocol.lead.comparison, self.protocol.stopping
        drawn = effects.draw(self.effects[0], self.worlds[0].ends, np.random.default_rng(self.seed), 1000)
        bound = "lower" if effects.favours_alternative(comparison, drawn).mean() > 0.5 else "upper"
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

    def _affordable(self, last_n: int) -> bool:
        breadth = sum(
            max(len(hypothesis.needs) - 1, 1) ** 2 if hypothesis.test != "contrast" else 1
            for hypothesis in self.deciding
        )
        breadth *= 300 if has_slow_widths(self.protocol) else 1
        return last_n <= MOST_N and last_n * breadth <= 10_000_000 and self.runs * last_n * breadth <= self.most_draws


def _with(protocol: Protocol, section: str, **changes: Any) -> Protocol:
    if not (changes := {key: value for key, value in changes.items() if value is not None}):
        return protocol
    given = protocol.as_dict()
    return read_protocol(given | {section: given.get(section, {}) | changes})


def _share(name: str, given: Any) -> float:
    if not 0 < (share := as_float(name, given)) < 1:
        raise BadArgument(name, "must lie between 0 and 1: 0.8 is 80%.")
    return share
