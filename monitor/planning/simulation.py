"""Many studies at once, each followed to its end by the stopping rule."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.designs.shared.generator import DataGenerator
from monitor.designs.shared.moments import Moments
from monitor.designs.shared.running import Running
from monitor.planning.allocation import Allocation, taken
from monitor.planning.effects import favours_alternative
from monitor.planning.measuring import Measurer
from monitor.planning.readings import Reading
from monitor.planning.subgroups import EVERYONE, Band, Sample
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.summaries import Summary
from monitor.stopping.registry import INCONCLUSIVE, VERDICTS, Codes, favour
from monitor.stopping.rule import Statistic
from monitor.stopping.schedule import Looks

ENDINGS = (*VERDICTS, "mixed", "running")
MIXED = ENDINGS.index("mixed")  # the deciding hypotheses have different verdicts
RUNNING = ENDINGS.index("running")  # a study with no last look has not ended where the simulation does
_VALUES_AT_ONCE = 120_000
_WORTH_INTERPOLATING = 10_000  # looks in all


@dataclass(frozen=True)
class Course:
    """One hypothesis in some of the studies."""

    verdicts: Codes
    """[study, look]"""
    alternative_is_true: Bools
    """For each study. A forecast does not judge that."""
    data: Floats
    """[variable, study, observation]"""
    summary: Summary
    defined: Bools


@dataclass(frozen=True)
class Chunk:
    """Some of the studies."""

    ending: Codes
    look: Ints
    """The index of the look at which each study ends, or of the last one if it is still running."""
    right: Bools
    misleading: Bools
    lead: Course


@dataclass
class Tally:
    """Counts by look: all that a plan needs, in memory that does not grow with the runs."""

    n: Ints
    endings: Ints
    """[ending, look]"""
    right: Ints
    misleading: Ints

    @property
    def runs(self) -> int:
        return int(self.endings.sum())


@dataclass(frozen=True)
class Source:
    """One set of data in a simulation, with the deciding hypotheses that read it."""

    readings: Sequence[Reading]
    effects: Callable[[np.random.Generator, int], Floats]
    """Draws a true effect for each study, on the scale of the first reading."""

    @property
    def generator(self) -> DataGenerator:
        return self.readings[0].generator


def last_look(protocol: Protocol, batch_size: int, horizon: int, start: int = 0) -> int:
    """Return the n at which a simulation ends: the protocol's last look, or else its first from `horizon` on."""
    looks = protocol.rule.looks
    if looks.last_n:
        return looks.last_n
    if looks.after_each_batch:
        return start + math.ceil((horizon - start) / batch_size) * batch_size
    return looks.first_n + math.ceil((horizon - looks.first_n) / looks.every) * looks.every


def _looks_between(looks: Looks, start: int, end: int, batch_size: int) -> Ints:
    """Return the n of each look after `start`. The simulation's end is always one."""
    n = np.arange(start + 1, max(end, start + 1) + 1)
    is_look = looks.count_by(n) > looks.count_by(n - 1)
    if looks.after_each_batch:
        ends_a_batch = (n - start) % batch_size == 0
        is_look |= ends_a_batch & (n >= looks.first_n)
    is_look[-1] = True
    return n[is_look]


class Simulation:
    def __init__(
        self, protocol: Protocol, sources: Sequence[Source], bands: Mapping[str, Band], batch_size: int, end: int
    ) -> None:
        """`batch_size` and `end` count the lead hypothesis's observations, as looks do."""
        self.protocol = protocol
        self.sources = sources
        self.bands = bands
        self.rule = protocol.rule
        self._measurer = Measurer(protocol.credible_level)
        generators = {reading.hypothesis.name: reading.generator for source in sources for reading in source.readings}
        self.lead = generators[protocol.lead.name].hypothesis
        in_hand = generators[protocol.lead.name].data
        start = 0 if in_hand is None else int(in_hand.n[0])
        self.n = _looks_between(self.rule.looks, start, end, batch_size)
        """At each look."""
        self.added = self.n - start
        """How many observations each look has beyond those already in hand."""

    def tally(self, runs: int, seed: int) -> Tally:
        looks = len(self.n)
        total = Tally(self.n, np.zeros((len(ENDINGS), looks), int), np.zeros(looks, int), np.zeros(looks, int))
        for chunk in self.chunks(runs, seed):
            np.add.at(total.endings, (chunk.ending, chunk.look), 1)
            np.add.at(total.right, chunk.look[chunk.right], 1)
            np.add.at(total.misleading, chunk.look[chunk.misleading], 1)
        return total

    def chunks(self, runs: int, seed: int) -> Iterator[Chunk]:
        """Simulate the studies a few at a time, so that memory stays flat."""
        rng = np.random.default_rng(seed)
        participants = self.added[-1] / self.bands[self.protocol.lead.name].share
        size = max(int(_VALUES_AT_ONCE // participants), 1)
        self._measurer.interpolates = runs * len(self.n) > _WORTH_INTERPOLATING
        for start in tracked(range(0, runs, size), "Simulating", runs // size + 1, 1):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                courses = self._courses(rng, min(size, runs - start))
            yield self._ended(courses)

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
            rounds = max(Allocation(reading.generator).rounds(size) for reading in source.readings)
            drawn = source.generator.draw(rng, effects, np.arange(rounds * group_count) % group_count)
            for reading in source.readings:
                courses[reading.hypothesis.name] = self._course(reading, drawn, effects, sample)
        return courses

    def _course(self, reading: Reading, drawn: Floats, effects: Floats, sample: Sample | None) -> Course:
        hypothesis = reading.hypothesis

        # 1. Take this hypothesis's observations. In a subgroup, each study has an n of its own at each look.
        data = reading.variables(drawn)
        own = Allocation(reading.generator)
        source = Allocation(reading.source)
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
        return Course(verdicts, alternative_is_true, data, summary, defined)

    def _ended(self, courses: Mapping[str, Course]) -> Chunk:
        """Find where each study stops, how it ends there, and whether that is right."""
        stops = self.rule.stops([course.verdicts for course in courses.values()], self.rule.looks.is_last(self.n))
        stopped = stops.any(axis=-1)
        look = np.where(stopped, stops.argmax(axis=-1), len(self.n) - 1)

        # These arrays are [hypothesis, study].
        final = np.array([course.verdicts[np.arange(len(look)), look] for course in courses.values()])
        alternative_is_true = np.array([course.alternative_is_true for course in courses.values()])
        is_wrong = np.where(alternative_is_true, favour(final, "null"), favour(final, "alternative"))

        inconclusive = (final == INCONCLUSIVE).any(axis=0)
        mixed = (final != final[0]).any(axis=0)
        ending = np.select([~stopped, inconclusive, mixed], [RUNNING, INCONCLUSIVE, MIXED], final[0])
        misleading: Bools = stopped & np.any(is_wrong, axis=0)
        right = stopped & ~inconclusive & ~misleading
        return Chunk(ending.astype(np.int8), look, right, misleading, courses[self.protocol.lead.name])


def _running(generator: DataGenerator, x: Floats, added: Ints) -> Running:
    """Return the running moments after each number of observations in `added`."""
    before = generator.data
    allocation = Allocation(generator)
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
