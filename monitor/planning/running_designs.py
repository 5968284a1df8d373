"""Simulating designs that keep running moments: every look of many studies at once, as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.designs.shared.binary import successes_so_far
from monitor.designs.shared.generator import DataGenerator
from monitor.designs.shared.moments import Moments
from monitor.designs.shared.running import Running, RunningDesign
from monitor.errors import BadArgument
from monitor.planning import assumptions, effects, interpolation, overlap, readings
from monitor.planning.allocation import Allocation, taken
from monitor.planning.effects import favours_alternative
from monitor.planning.measuring import Measurer
from monitor.planning.readings import Reading
from monitor.planning.scenario import Scenario
from monitor.planning.simulation import Course, Courses, DrawEffects, Limits, Schedule, Simulation
from monitor.planning.subgroups import EVERYONE, Band, Sample
from monitor.planning.timing import Timing
from monitor.planning.truths import read_truths
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.prediction import Sizes
from monitor.stats.summaries import Summary
from monitor.stopping.criterion import Criterion
from monitor.stopping.registry import VERDICTS
from monitor.stopping.rule import Statistic

_STUDIES_AT_ONCE = (500, 10)
_MOST_VALUES_AT_ONCE = 1_000_000
_SHORTEST_STRETCH = 16
_WORTH_INTERPOLATING = 10_000  # looks in all
_MOST_VALUES_IN_A_STUDY = 10_000_000


def slow_criteria(protocol: Protocol) -> list[Criterion]:
    """The quantiles of a difference of two beta variables cost hundreds of times what a Bayes factor does."""
    slow = []
    for hypothesis in protocol.hypotheses:
        comparison = hypothesis.comparison
        if hypothesis.decides and comparison and comparison.gives_separate_rates(comparison.estimation_prior):
            criteria = protocol.rules[hypothesis.name].criteria
            slow += [criterion for criterion in criteria if criterion.needs_posterior and criterion.reads_interval]
    return slow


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

    def simulation(self, protocol: Protocol, bands: Mapping[str, Band], timing: Timing) -> Simulation:
        sources = [Source(truth.family, truth.draw) for truth in self.truths]
        return RunningSimulation(protocol, sources, bands, timing)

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
    measurer: Measurer

    def log_bf10(self, chosen: Bools) -> Floats:
        return self.hypothesis.comparison.log_bf10(interpolation.picked(self.summary, chosen.shape, chosen))

    def rough_log_bf10(self) -> Floats:
        return self.measurer.rough_log_bf10(self.hypothesis, self.summary, self.defined)


class RunningSimulation(Simulation):
    def __init__(
        self, protocol: Protocol, sources: Sequence[Source], bands: Mapping[str, Band], timing: Timing
    ) -> None:
        super().__init__(protocol, timing)
        self.sources = sources
        self.bands = bands
        self._measurer = Measurer(protocol.credible_level)
        self._counted = counted_band(protocol, bands)
        self.participants = self.added[-1] / self._counted.share
        """About how many must be simulated to get to the last look."""

    def excess(self, runs: int, limits: Limits) -> str | None:
        # The work grows with the square of the variables beside the outcome.
        variables = [len(one.generator.variable_names(None)) for source in self.sources for one in source.readings]
        breadth = sum(max(count - 1, 1) ** 2 for count in variables)
        breadth *= 300 if slow_criteria(self.protocol) else 1
        participants = round(self.participants)
        values = participants * breadth
        if values <= _MOST_VALUES_IN_A_STUDY and runs * values <= limits.draws:
            return None
        return f"A plan can take {limits.draws:,} values in all. This one has {runs:,} runs of {participants:,}."

    def _prepare(self, runs: int) -> int:
        self._measurer.interpolates = runs * len(self.n) > _WORTH_INTERPOLATING
        # So that max_n seldom changes which studies are drawn, their number goes down in few and large steps.
        fitting = [count for count in _STUDIES_AT_ONCE if count * self.participants <= _MOST_VALUES_AT_ONCE]
        return max(fitting, default=1)

    def _courses(self, rng: np.random.Generator, count: int) -> Courses:
        """Draw each set of data once, and follow every hypothesis that reads it."""
        of_subgroups, *of_sources = rng.spawn(1 + len(self.sources))
        sample = None
        most_due = max(self.timing.due.values(), default=0)
        if most_due or set(self.bands.values()) != {EVERYONE}:
            sample = Sample(of_subgroups, count, self._counted, self.added)
        observed = {}
        for source, own_rng in zip(self.sources, of_sources, strict=True):
            effects = source.effects(own_rng, count)
            size = sample.size + most_due if sample else int(self.added[-1])
            rounds = max(Allocation.of(reading.generator).rounds(size) for reading in source.readings)
            drawn = _drawn(source.generator, own_rng, effects, rounds)
            for reading in source.readings:
                observed[reading.hypothesis.name] = self._observed(reading, drawn, effects, sample)

        schedule = self._schedule()
        if self.protocol.stopping.count == "events":
            lead = observed[self.protocol.lead.name]
            schedule = self._schedule(lead.at_looks(_events(lead.running)))
        return Courses({name: self._course(own, schedule) for name, own in observed.items()}, schedule)

    def _observed(self, reading: Reading, drawn: Floats, effects: Floats, sample: Sample | None) -> "_Observed":
        """Take this hypothesis's observations. In a subgroup, each study has an n of its own at each look."""
        data = reading.variables(drawn)
        own = Allocation.of(reading.generator)
        source = Allocation.of(reading.source)
        points = self.added
        point_of_look = None
        if sample:
            band = self.bands[reading.hypothesis.name]
            due = self.timing.due.get(reading.hypothesis.name, 0)
            counts = due + sample.counts(band)
            points = np.unique(counts)
            point_of_look = np.searchsorted(points, counts)
            data = taken(data, sample.places(band, due)[:, : points[-1]], own, reading.groups, source)
        elif reading.generator is not reading.source or not own.is_even:
            data = taken(data, np.arange(points[-1])[None], own, reading.groups, source)
        return _Observed(reading, effects, data, _running(reading.generator, data, points), point_of_look)

    def _course(self, observed: "_Observed", schedule: Schedule) -> Course:
        reading, effects, data, running, _ = observed
        hypothesis = reading.hypothesis

        # 1. Summarise the observations at each n that a look may have.
        summary, gap = hypothesis.model.summarise(running)
        defined = np.broadcast_to(gap == 0, (len(effects), running.counts.shape[1]))

        # 2. Apply the stopping rule.
        def measure(statistic: Statistic) -> Floats:
            sizes = self._sizes(hypothesis, running) if statistic.looks_ahead else None
            return observed.at_looks(self._measurer.values(hypothesis, statistic, summary, defined, sizes))

        group_sizes = running.counts if observed.point_of_look is None else running.counts[:, observed.point_of_look]
        verdicts = self._verdicts(hypothesis.name, measure, group_sizes, schedule)
        verdicts = np.broadcast_to(verdicts, (len(effects), len(self.n)))

        # 3. Note which verdicts would be wrong.
        misleads = np.zeros((len(VERDICTS), len(effects)), bool)
        if reading.generator.data is None:
            true = reading.effects(effects)
            misleads = self.protocol.rules[hypothesis.name].misleading(
                true, favours_alternative(hypothesis.comparison, true)
            )
        return RunningCourse(verdicts, misleads, defined, hypothesis, data, summary, self._measurer)

    def _sizes(self, hypothesis: RunningDesign, running: Running) -> Sizes:
        last_n = self.protocol.looks.last_n
        assert last_n
        if self.protocol.stopping.count == "events":
            raise BadArgument("count", "the planner cannot yet predict success by events. Count participants instead.")
        share = self.bands[hypothesis.name].share / self._counted.share
        return Sizes.filled_to(np.full(running.counts.shape[1], last_n * share), running.counts)


class _Observed(NamedTuple):
    """One hypothesis's data in some studies."""

    reading: Reading
    effects: Floats
    data: Floats
    running: Running
    point_of_look: Ints | None
    """In a subgroup: which of the running moments each study has at each look."""

    def at_looks(self, by_point: NDArray[Any]) -> NDArray[Any]:
        if self.point_of_look is None:
            return by_point
        return np.take_along_axis(by_point, self.point_of_look, axis=1)


def counted_band(protocol: Protocol, bands: Mapping[str, Band]) -> Band:
    """Give that of the participants by whom the simulation places its looks."""
    return EVERYONE if protocol.stopping.count == "study" else bands[protocol.lead.name]


def _drawn(generator: DataGenerator, rng: np.random.Generator, effects: Floats, rounds: int) -> Floats:
    """Draw so many observations for each group. A plan does so in stretches, so that a longer study begins the same."""
    group_count = generator.hypothesis.group_count
    if generator.data is not None:  # each call draws what else is true of a study, such as its SD
        return generator.draw(rng, effects, np.arange(rounds * group_count) % group_count)
    stretches = []
    done = 0
    while done < rounds:
        length = max(done // 4, _SHORTEST_STRETCH)
        stretches.append(generator.draw(rng, effects, np.arange(length * group_count) % group_count))
        done += length
    return np.concatenate(stretches, axis=-1)[..., : rounds * group_count]


def _events(running: Running) -> Ints:
    return np.sum(successes_so_far(running), axis=0).astype(np.int64)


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
