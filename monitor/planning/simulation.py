"""Many studies at once, each followed to its end by the stopping rule."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.analysis.designs.base import Running
from monitor.analysis.moments import Moments
from monitor.analysis.rule import H0, H1, INCONCLUSIVE, PRECISE, Codes, Rule
from monitor.planning import interpolation
from monitor.planning.effects import favours_alternative
from monitor.planning.generators import DataGenerator
from monitor.planning.readings import Reading
from monitor.planning.subgroups import EVERYONE, Band, Sample
from monitor.progress import tracked
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.categories import TIE
from monitor.stats.evidence import posterior_of
from monitor.stats.summaries import Summary

ENDINGS = ("inconclusive", "h1", "h0", "precise", "mixed", "running")
MIXED = 4
RUNNING = 5  # a study with no last look has not ended where the simulation does
_VALUES_AT_ONCE = 120_000
_WORTH_INTERPOLATING = 10_000  # looks in all


@dataclass(frozen=True)
class Course:
    """One hypothesis in some of the studies."""

    verdicts: Codes
    """[study, look]"""
    truth: Codes
    """The verdict that would be right in each study. A forecast does not judge that."""
    data: Floats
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
    def generator(self) -> DataGenerator[Any]:
        return self.readings[0].generator


def last_look(protocol: Protocol, batch_size: int, horizon: int, start: int = 0) -> int:
    """Return the n at which a simulation ends: the protocol's last look, or else its first from `horizon` on."""
    stopping = protocol.stopping
    if stopping.last_n:
        return stopping.last_n
    if stopping.every == "batch":
        return start + math.ceil((horizon - start) / batch_size) * batch_size
    first = stopping.least_n(protocol.lead.group_count)
    return first + math.ceil((horizon - first) / stopping.every) * stopping.every


class Simulation:
    def __init__(
        self, protocol: Protocol, sources: Sequence[Source], bands: Mapping[str, Band], batch_size: int, end: int
    ) -> None:
        """`batch_size` and `end` count the lead hypothesis's observations, as looks do. Groups fill in turn."""
        self.protocol = protocol
        self.sources = sources
        self.bands = bands
        self.rule = Rule(protocol)
        self._tables: dict[tuple[str, str], interpolation.InterpolationTable] = {}
        generators = {reading.hypothesis.name: reading.generator for source in sources for reading in source.readings}
        data = generators[protocol.lead.name].data
        start = 0 if data is None else int(data.n[0])
        n = np.arange(start, max(end, start + 1) + 1)
        is_look = np.diff(self.rule.scheduled(n), prepend=self.rule.scheduled(n[:1])) > 0
        is_look |= self.rule.every_batch & ((n - start) % batch_size == 0) & (n >= max(self.rule.first_n, start + 1))
        is_look[-1] = True
        self.added = np.flatnonzero(is_look)
        """How many observations each look has beyond those already in hand."""
        self.n = n[is_look]

    def tally(self, runs: int, seed: int) -> Tally:
        looks = len(self.n)
        total = Tally(self.n, np.zeros((len(ENDINGS), looks), int), np.zeros(looks, int), np.zeros(looks, int))
        for chunk in self.chunks(runs, seed):
            np.add.at(total.endings, (chunk.ending, chunk.look), 1)
            np.add.at(total.right, chunk.look[chunk.right], 1)
            np.add.at(total.misleading, chunk.look[chunk.misleading], 1)
        return total

    def chunks(self, runs: int, seed: int) -> Iterator[Chunk]:
        rng = np.random.default_rng(seed)
        participants = self.added[-1] / self.bands[self.protocol.lead.name].share
        size = max(int(_VALUES_AT_ONCE // participants), 1)
        interpolated = runs * len(self.n) > _WORTH_INTERPOLATING
        for start in tracked(range(0, runs, size), "Simulating", runs // size + 1, 1):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                courses = self._courses(rng, min(size, runs - start), interpolated=interpolated)
            yield self._ended(courses)

    def _courses(self, rng: np.random.Generator, count: int, *, interpolated: bool) -> dict[str, Course]:
        """Draw each set of data once, and follow every hypothesis that reads it."""
        sample = None
        if set(self.bands.values()) != {EVERYONE}:
            sample = Sample(rng, count, self.bands[self.protocol.lead.name], self.added)
        courses = {}
        for source in self.sources:
            effects = source.effects(rng, count)
            group_count = source.generator.design.hypothesis.group_count
            size = sample.size if sample else int(self.added[-1])
            whole_rounds = math.ceil(size / group_count) * group_count
            drawn = source.generator.draw(rng, effects, np.arange(whole_rounds) % group_count)
            for reading in source.readings:
                courses[reading.hypothesis.name] = self._course(
                    reading, drawn, effects, sample, interpolated=interpolated
                )
        return courses

    def _course(
        self, reading: Reading, drawn: Floats, effects: Floats, sample: Sample | None, *, interpolated: bool
    ) -> Course:
        hypothesis = reading.hypothesis
        band = self.bands[hypothesis.name]
        data = reading.variables(drawn)
        points = self.added
        counts = None
        if sample:
            counts = sample.counts(band)
            points = np.unique(counts)
            data = _taken(data, sample.places(band)[:, : points[-1]], reading.groups)
        elif reading.generator is not reading.source:
            data = _taken(data, np.arange(points[-1])[None], reading.groups)

        running = _running(reading.generator, data, points)
        summary, gap = reading.generator.design.summarise(running)
        defined = np.broadcast_to(gap == 0, (len(effects), len(points)))
        verdicts = self._verdicts(hypothesis, summary, defined, running, interpolated=interpolated)
        if counts is not None:  # each study has reached an n of its own at each look
            verdicts = np.take_along_axis(verdicts, np.searchsorted(points, counts), axis=1)

        truth = np.zeros(len(effects), np.int8)
        if reading.generator.data is None:
            truth += np.where(favours_alternative(hypothesis.comparison, reading.effects(effects)), H1, H0)
        return Course(verdicts, truth, data, summary, defined)

    def _ended(self, courses: Mapping[str, Course]) -> Chunk:
        stops = self.rule.stops([course.verdicts for course in courses.values()], self.rule.is_last(self.n))
        stopped = stops.any(axis=-1)
        look = np.where(stopped, stops.argmax(axis=-1), len(self.n) - 1)
        final = np.array([course.verdicts[np.arange(len(look)), look] for course in courses.values()])
        truth = np.array([course.truth for course in courses.values()])
        ending = np.select(
            [~stopped, (final == INCONCLUSIVE).any(axis=0), (final != final[0]).any(axis=0)],
            [RUNNING, INCONCLUSIVE, MIXED],
            final[0],
        )
        right = stopped & ((final == truth) | (final == PRECISE)).all(axis=0)
        misleading = stopped & ((final != truth) & (final != INCONCLUSIVE) & (final != PRECISE)).any(axis=0)
        return Chunk(ending.astype(np.int8), look, right, misleading, courses[self.protocol.lead.name])

    def _verdicts(
        self, hypothesis: Hypothesis, summary: Summary, defined: Bools, running: Running, *, interpolated: bool
    ) -> Codes:
        rule = self.rule

        def widths(looks: Summary) -> Floats:
            lower, _, upper = posterior_of(looks, hypothesis.comparison, self.protocol.credible_level).interval
            return np.log(upper - lower)

        def evaluate(name: str, exact: Callable[[Summary], Floats], cuts: list[float]) -> Floats:
            key = (hypothesis.name, name)
            if interpolated and key not in self._tables and defined.any():
                self._tables[key] = interpolation.InterpolationTable(exact, cuts, summary, defined)
            if key in self._tables:
                return self._tables[key].values(summary, defined)
            values = np.full(defined.shape, np.nan)
            if defined.any():
                values[defined] = exact(interpolation.picked(summary, defined.shape, defined))
            return values

        log_bf10 = evaluate("evidence", hypothesis.comparison.log_bf10, [rule.log_lower + TIE, rule.log_upper - TIE])
        width = np.exp(evaluate("width", widths, [np.log(rule.stopping.width)])) if rule.stopping.width else None
        ready = rule.is_ready(hypothesis, running.n.astype(np.int64), running.counts.min(axis=0))
        return rule.verdicts(rule.zones(log_bf10), ready, width)


def _taken(data: Floats, places: Ints, groups: Ints) -> Floats:
    """Pick a hypothesis's observations from [variable, study, participant], so that its groups fill in turn too.

    The participants come in rounds of one for each group. Each observation is taken from the round of its place,
    and from the group whose turn it is. Two of one group are a round apart or more, so nobody is taken twice.
    """
    round_starts = places - places % len(groups)
    chosen = round_starts + np.resize(groups, places.shape[1])
    return np.take_along_axis(data, chosen[None], axis=-1)


def _running(generator: DataGenerator[Any], x: Floats, added: Ints) -> Running:
    """Return the running moments after each number of observations in `added`."""
    before, count = generator.data, generator.design.hypothesis.group_count
    arrived = (added - np.arange(count)[:, None] + count - 1) // count
    strata = []
    for i in range(count):
        start = before.strata[i] if before else Moments.empty(len(x))
        start = Moments(start.n, start.mean[..., None], start.comoment[..., None])
        strata.append(start.extended(x[..., i::count]).at(arrived[i]))
    nothing = np.zeros((len(x), 1))
    counts = arrived + (before.counts if before else 0.0)
    return Running(
        counts, strata, before.shift if before else nothing[:, 0], before.magnitude if before else nothing, nothing
    )
