"""Simulating designs that keep running moments: every look of many studies at once, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.designs.shared.generator import DataGenerator
from monitor.designs.shared.moments import Moments
from monitor.designs.shared.running import Running, RunningDesign
from monitor.planning import assumptions, effects, interpolation, overlap, readings
from monitor.planning.allocation import Allocation, taken
from monitor.planning.effects import favours_alternative
from monitor.planning.measuring import Measurer
from monitor.planning.readings import Reading
from monitor.planning.scenario import Scenario
from monitor.planning.simulation import Course, DrawEffects, Limits, Simulation
from monitor.planning.subgroups import EVERYONE, Band, Sample
from monitor.planning.truths import read_truths
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.summaries import Summary
from monitor.stopping.criterion import Criterion
from monitor.stopping.rule import Statistic

_VALUES_AT_ONCE = 120_000
_WORTH_INTERPOLATING = 10_000  # looks in all
_MOST_VALUES_IN_A_STUDY = 10_000_000


def slow_criteria(protocol: Protocol) -> list[Criterion]:
    """The posterior of a difference of two beta variables costs hundreds of times what a Bayes factor does."""
    on_the_posterior = protocol.stopping.on_the_posterior
    comparisons = [hypothesis.comparison for hypothesis in protocol.hypotheses if hypothesis.decides]
    if on_the_posterior and any(one and one.gives_separate_rates(one.estimation_prior) for one in comparisons):
        return on_the_posterior
    return []


@dataclass(frozen=True)
class Source:
    """One set of data in a simulation, with the deciding hypotheses that read it."""

    readings: Sequence[Reading]
    effects: DrawEffects
    """Draws a true effect for each study, on the scale of the first reading."""

    @property
    def generator(self) -> DataGenerator:
        return self.readings[0].generator


class RunningScenario(Scenario):
    def __init__(self, protocol: Protocol, effect: Any, seed: int) -> None:
        require("effect", effect is not None, effects.ASK_FOR_ONE)
        self.protocol = protocol
        self.seed = seed
        self.names = [hypothesis.name for hypothesis in overlap.deciding(protocol)]
        self.families = overlap.families(protocol)
        read = [readings.supposed(family, protocol.planning) for family in self.families]
        self.truths = read_truths(effect, read, self.names)

    def simulation(self, protocol: Protocol, bands: Mapping[str, Band], batch_size: int, end: int) -> Simulation:
        sources = [Source(truth.family, truth.draw) for truth in self.truths]
        return RunningSimulation(protocol, sources, bands, batch_size, end)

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
        found = set()
        for truth in self.truths:
            drawn = truth.draw(np.random.default_rng(self.seed), 1000)
            for reading in truth.family:
                if effects.favours_alternative(reading.hypothesis.comparison, reading.effects(drawn)).mean() > 0.5:
                    found.add(reading.hypothesis.name)
        return [name for name in self.names if name in found]

    def assumptions(self) -> Iterator[str]:
        yield from assumptions.on_families(self.families)
        if any(overlap.adjustments(hypothesis) for family in self.families for hypothesis in family):
            yield "Covariates are unrelated to the predictor, and each factor takes one degree of freedom."
        if any(reading.drops_covariates for truth in self.truths for reading in truth.family):
            yield f"They explain {self.protocol.planning.r_squared:.0%} of the outcome's variance."


@dataclass(frozen=True)
class RunningCourse(Course):
    hypothesis: RunningDesign
    data: Floats
    """[variable, study, observation]"""
    summary: Summary

    def log_bf10(self, chosen: Bools) -> Floats:
        return self.hypothesis.comparison.log_bf10(interpolation.picked(self.summary, chosen.shape, chosen))


class RunningSimulation(Simulation):
    def __init__(
        self, protocol: Protocol, sources: Sequence[Source], bands: Mapping[str, Band], batch_size: int, end: int
    ) -> None:
        generators = {reading.hypothesis.name: reading.generator for source in sources for reading in source.readings}
        in_hand = generators[protocol.lead.name].data
        super().__init__(protocol, batch_size, end, start=0 if in_hand is None else int(in_hand.n[0]))
        self.sources = sources
        self.bands = bands
        self._measurer = Measurer(protocol.credible_level)
        self._participants = self.added[-1] / bands[protocol.lead.name].share
        """About how many must be simulated for the lead hypothesis to get to the last look."""

    def excess(self, runs: int, limits: Limits) -> str | None:
        # The work grows with the square of the variables beside the outcome.
        variables = [len(one.generator.variable_names(None)) for source in self.sources for one in source.readings]
        breadth = sum(max(count - 1, 1) ** 2 for count in variables)
        breadth *= 300 if slow_criteria(self.protocol) else 1
        participants = round(self._participants)
        values = participants * breadth
        if values <= _MOST_VALUES_IN_A_STUDY and runs * values <= limits.draws:
            return None
        return f"A plan can take {limits.draws:,} values in all. This one has {runs:,} runs of {participants:,}."

    def _prepare(self, runs: int) -> int:
        self._measurer.interpolates = runs * len(self.n) > _WORTH_INTERPOLATING
        return max(int(_VALUES_AT_ONCE // self._participants), 1)

    def _courses(self, rng: np.random.Generator, count: int) -> dict[str, Course]:
        """Draw each set of data once, and follow every hypothesis that reads it."""
        sample = None
        if set(self.bands.values()) != {EVERYONE}:
            sample = Sample(rng, count, self.bands[self.protocol.lead.name], self.added)
        courses = {}
        for source in self.sources:
            effects = source.effects(rng, count)
            group_count = source.generator.hypothesis.group_count
            size = sample.size if sample else int(self.added[-1])
            rounds = max(Allocation.of(reading.generator).rounds(size) for reading in source.readings)
            drawn = source.generator.draw(rng, effects, np.arange(rounds * group_count) % group_count)
            for reading in source.readings:
                courses[reading.hypothesis.name] = self._course(reading, drawn, effects, sample)
        return courses

    def _course(self, reading: Reading, drawn: Floats, effects: Floats, sample: Sample | None) -> Course:
        hypothesis = reading.hypothesis

        # 1. Take this hypothesis's observations. In a subgroup, each study has an n of its own at each look.
        data = reading.variables(drawn)
        own = Allocation.of(reading.generator)
        source = Allocation.of(reading.source)
        points = self.added
        point_of_look = None
        if sample:
            band = self.bands[hypothesis.name]
            counts = sample.counts(band)
            points = np.unique(counts)
            point_of_look = np.searchsorted(points, counts)
            data = taken(data, sample.places(band)[:, : points[-1]], own, reading.groups, source)
        elif reading.generator is not reading.source or not own.is_even:
            data = taken(data, np.arange(points[-1])[None], own, reading.groups, source)

        # 2. Summarise them at each n that a look may have.
        running = _running(reading.generator, data, points)
        summary, gap = hypothesis.model.summarise(running)
        defined = np.broadcast_to(gap == 0, (len(effects), len(points)))

        # 3. Apply the stopping rule.
        def at_looks(values: NDArray[Any]) -> NDArray[Any]:
            values = np.broadcast_to(values, defined.shape)
            return values if point_of_look is None else np.take_along_axis(values, point_of_look, axis=1)

        def measure(statistic: Statistic) -> Floats:
            return at_looks(self._measurer.values(hypothesis, statistic, summary, defined))

        ready = self.rule.has_enough(hypothesis.group_count, running.n.astype(np.int64), running.counts.min(axis=0))
        verdicts = self.rule.verdicts(measure, at_looks(ready), self.rule.looks.index_at(self.n))

        # 4. Note which side is true.
        alternative_is_true = np.zeros(len(effects), bool)
        if reading.generator.data is None:
            alternative_is_true |= favours_alternative(hypothesis.comparison, reading.effects(effects))
        return RunningCourse(verdicts, alternative_is_true, defined, hypothesis, data, summary)


def _running(generator: DataGenerator, x: Floats, added: Ints) -> Running:
    """Return the running moments after each number of observations in `added`."""
    before = generator.data
    allocation = Allocation.of(generator)
    arrived = allocation.arrived(added)
    by_group = []
    for i, members in enumerate(allocation.members(x.shape[-1])):
        start = before.by_group[i] if before else Moments.empty(len(x))
        start = Moments(start.n, start.mean[..., None], start.comoment[..., None])
        by_group.append(start.extended(x[..., members]).at(arrived[i]))
    zeros = np.zeros((len(x), 1))
    if before is None:
        return Running(arrived.astype(float), by_group, zeros[:, 0], zeros, zeros)
    return Running(arrived + before.counts, by_group, before.shift, before.magnitude, zeros)
