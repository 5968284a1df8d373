"""Simulating designs that have a `Simulator`: it gives the evidence at the looks that the rule has yet to pass."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.analysis.judging import ObservedEvidence
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.simulator import Basis, Simulator, Studies
from monitor.designs.shared.trajectory import Gap
from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.planning import assumptions, effects, overlap
from monitor.planning.allocation import Allocation
from monitor.planning.scenario import Scenario
from monitor.planning.simulation import Course, Courses, DrawEffects, Limits, Schedule, Simulation
from monitor.planning.subgroups import Band
from monitor.planning.timing import Timing
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.prediction import Sizes
from monitor.stats.priors import Prior
from monitor.stopping.registry import Codes
from monitor.stopping.rule import Statistic

ROUND_RUNS = (10_000, 5000, 2000, 1000, 500, 200, 100)
_ANY_EFFECT = (-1e60, 1e60)


def simulators(protocol: Protocol, basis: Basis) -> list[Simulator]:
    """Make a simulator for each deciding hypothesis. They must all test the same data in the same way."""
    deciding = overlap.deciding(protocol)
    for other in deciding[1:]:
        _require_same_data(deciding[0], other)
    return [hypothesis.simulator(hypothesis, basis) for hypothesis in deciding if hypothesis.simulator]


def are_needed(protocol: Protocol) -> bool:
    """Say whether a deciding hypothesis has a simulator."""
    return any(hypothesis.simulator for hypothesis in protocol.hypotheses if hypothesis.decides)


def _require_same_data(first: Hypothesis, second: Hypothesis) -> None:
    if first.test != second.test or not first.simulator:
        how = "use different tests, and nothing says how their data are related"
        raise overlap.CannotSimulate(first, second, how)
    keys = [key for key in type(first).model_fields if key not in first.simulator.keys_beside_the_data]
    differing = [f"`{key}`" for key in keys if getattr(first, key) != getattr(second, key)]
    if differing:
        raise overlap.CannotSimulate(first, second, f"differ in {phrases.listed(differing)}, and not just in priors")


def _alternative_is_true(simulator: Simulator, true_effects: Floats) -> Bools:
    comparison = simulator.hypothesis.comparison
    return effects.favours_alternative(comparison, true_effects) if comparison else simulator.has_effect(true_effects)


class SimulatorScenario(Scenario):
    """All the deciding hypotheses have the same data, and so one true effect."""

    def __init__(self, protocol: Protocol, effect: Any, seed: int, pilot: Sample | None) -> None:
        self.simulators = simulators(protocol, Basis(dict(protocol.planning), pilot))
        self.seed = seed
        self.effect = self._read(effect)
        self.draw(np.random.default_rng(0), 1)  # an impossible effect is refused at once

    def _read(self, given: Any) -> Prior:
        if given is None:
            given = self.simulators[0].stated_effect
            require("effect", given is not None, effects.ASK_FOR_ONE)
        if not isinstance(given, Mapping):
            return effects.read_effect(given)
        names = [simulator.hypothesis.name for simulator in self.simulators]
        stated = {effects.read_effect(one) for one in given.values()}
        if len(stated) != 1 or not set(given) <= set(names):
            raise BadArgument("effect", f"give one, for the data that are tested by: {', '.join(names)}.")
        return stated.pop()

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return effects.draw(self.effect, _ANY_EFFECT, rng, count)

    def simulation(self, protocol: Protocol, bands: Mapping[str, Band], timing: Timing) -> Simulation:
        return SimulatorSimulation(protocol, self.simulators, self.draw, timing)

    def effects_in_words(self) -> str:
        return effects.spelt(self.effect)

    def truth_in_words(self) -> str | None:
        return self.simulators[0].truth_in_words(self.effect.centre) if self.effect.family == "point" else None

    def alternatives_true(self) -> list[str]:
        drawn = self.draw(np.random.default_rng(self.seed), 1000)
        return [one.hypothesis.name for one in self.simulators if _alternative_is_true(one, drawn).mean() > 0.5]

    def assumptions(self) -> Iterator[str]:
        yield from assumptions.on_families([[simulator.hypothesis for simulator in self.simulators]])
        yield from self.simulators[0].assumptions()


@dataclass(frozen=True)
class _FittedCourse(Course):
    values: Floats
    """The log Bayes factor, as [study, look]."""

    def log_bf10(self, chosen: Bools) -> Floats:
        return self.values[chosen]

    def rough_log_bf10(self) -> Floats:
        return self.values


class SimulatorSimulation(Simulation):
    def __init__(self, protocol: Protocol, simulators: Sequence[Simulator], draw: DrawEffects, timing: Timing) -> None:
        super().__init__(protocol, timing)
        if protocol.stopping.count == "study" and protocol.lead.where:
            complaint = f"the test {protocol.lead.test!r} can be simulated in a subgroup only if the rule counts that."
            raise BadArgument("count", complaint)
        self.simulators = simulators
        self.draw = draw
        sizes = np.array(simulators[0].basis.group_sizes or [0] * protocol.lead.group_count, float)
        allocation = Allocation(sizes if sizes.any() else np.ones(len(sizes)))
        self._groups = allocation.order(int(self.added[-1]))
        self._group_sizes = sizes[:, None] + allocation.arrived(self.added)

    @property
    def seconds(self) -> float:
        """How long one study takes if it runs to the last look."""
        n = self.n
        looks = self.protocol.looks
        if self.protocol.stopping.count == "events" and looks.last_n and not isinstance(looks.every, str):
            held = int(looks.count_by(np.array(looks.last_n)))  # of all the times at which there could be one
            n = n[:: -math.ceil(len(n) / held)]
        return sum(simulator.seconds(n) for simulator in self.simulators)

    def runs_within(self, most: int, seconds: float) -> int:
        affordable = [runs for runs in ROUND_RUNS if runs * self.seconds <= seconds]
        return min(max(affordable, default=ROUND_RUNS[-1]), most)

    def excess(self, runs: int, limits: Limits) -> str | None:
        if runs * self.seconds <= limits.seconds:
            return None
        return (
            f"{runs:,} runs of {phrases.count(len(self.n), 'look')} could take {duration(runs * self.seconds)}, and"
            f" the limit here is {duration(limits.seconds)}. Take fewer looks (`every`, `batch_size` or `max_n`), or"
            " use `monitor plan` with `--runs`."
        )

    def _prepare(self, runs: int) -> int:
        return self.simulators[0].studies_at_once(self.n)

    def _courses(self, rng: np.random.Generator, count: int) -> Courses:
        """Follow the studies some looks at a time, and leave out each as soon as it has stopped."""
        true_effects = self.draw(rng, count)
        seed = rng.integers(2**63)  # the same for every hypothesis, so that they draw the same data
        drawn = {}
        courses = {}
        for simulator in self.simulators:
            name = simulator.hypothesis.name
            drawn[name] = simulator.studies(np.random.default_rng(seed), true_effects, self._groups, self.n)
            courses[name] = self._empty_course(simulator, true_effects)
        schedule = self._schedule()
        if self.protocol.stopping.count == "events":
            events = self.simulators[0].events(np.random.default_rng(seed), true_effects, self._groups, self.n)
            schedule = self._schedule(events)

        is_due = np.broadcast_to(schedule.is_look, (count, len(self.n))).copy()
        step = self.simulators[0].looks_at_once
        for first in range(0, len(self.n), step):
            study, look = is_due[:, first : first + step].nonzero()
            look += first
            if len(study):
                own = schedule.at(study, look)
                verdicts = {name: self._judge(name, drawn[name], courses[name], study, look, own) for name in courses}
                is_due[study[self.protocol.stops(verdicts, own.is_last)]] = False
        return Courses(dict(courses), schedule)

    def _empty_course(self, simulator: Simulator, true_effects: Floats) -> _FittedCourse:
        shape = (len(true_effects), len(self.n))
        rule = self.protocol.rules[simulator.hypothesis.name]
        return _FittedCourse(
            verdicts=np.zeros(shape, np.int8),
            misleads=rule.misleading(true_effects, _alternative_is_true(simulator, true_effects)),
            defined=np.zeros(shape, bool),
            values=np.full(shape, np.nan),
        )

    def _judge(
        self, name: str, studies: Studies, course: _FittedCourse, study: Ints, look: Ints, schedule: Schedule
    ) -> Codes:
        """Fill in a course at these looks of these studies, and return its verdicts there."""
        trajectory = studies(study, look)
        defined = trajectory.gap == Gap.NONE
        sizes = self._group_sizes[:, look]

        def find_sizes() -> Sizes:
            assert self.protocol.looks.last_n
            total = self.protocol.looks.last_n * self.n[look] / np.maximum(schedule.counted, 1)
            return Sizes.filled_to(total[defined], sizes[:, defined])

        def measure(statistic: Statistic) -> Floats:
            values = np.full(len(study), np.nan)
            if defined.any():
                evidence = ObservedEvidence(
                    trajectory, np.flatnonzero(defined), self.protocol.credible_level, find_sizes
                )
                values[defined] = statistic.of(evidence)
            return values

        course.verdicts[study, look] = self._verdicts(name, measure, sizes, schedule)
        course.defined[study, look] = defined
        course.values[study, look] = trajectory.log_bf10
        return course.verdicts[study, look]


def duration(seconds: float) -> str:
    if seconds < 120:
        return phrases.count(round(seconds), "second")
    if seconds < 7200:
        return phrases.count(round(seconds / 60), "minute")
    return phrases.count(round(seconds / 3600), "hour")
