"""Many studies at once, each followed to its end by the stopping rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.planning.timing import Timing
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stopping.registry import INCONCLUSIVE, VERDICTS, Codes
from monitor.stopping.rule import Statistic

ENDINGS = (*VERDICTS, "mixed", "running")
MIXED = ENDINGS.index("mixed")  # the deciding hypotheses have different verdicts
RUNNING = ENDINGS.index("running")  # a study with no last look has not ended where the simulation does


DrawEffects = Callable[[np.random.Generator, int], Floats]
"""It draws a true effect for each of so many studies."""


@dataclass(frozen=True)
class Limits:
    """How much work a simulation may be."""

    draws: int
    """Values in all, for designs that keep running moments."""
    seconds: float
    """For designs that have a simulator, by its own estimate."""


@dataclass(frozen=True)
class Course(ABC):
    """One hypothesis in some of the studies."""

    verdicts: Codes
    """[study, look]"""
    misleads: Bools
    """Whether each verdict would be wrong, as [code, study]. A forecast does not judge that."""
    defined: Bools
    """[study, look]"""

    @abstractmethod
    def log_bf10(self, chosen: Bools) -> Floats:
        """Return it at the chosen looks, which must be defined and no later than their study's end."""

    @abstractmethod
    def rough_log_bf10(self) -> Floats:
        """Return it as [study, look], to about three decimals, with NaN where it is undefined or was not needed."""


class Schedule(NamedTuple):
    """How the rule sees each look. Where it counts events, the arrays are [study, look]."""

    counted: Ints
    is_look: Bools
    is_last: Bools

    def at(self, study: Ints, look: Ints) -> "Schedule":
        return Schedule(*(values[study, look] if values.ndim > 1 else values[look] for values in self))  # type: ignore[arg-type]


class Courses(NamedTuple):
    """Some simulated studies."""

    by_name: dict[str, Course]
    """Those of the deciding hypotheses."""
    schedule: Schedule


@dataclass(frozen=True)
class Chunk:
    """Some of the studies."""

    ending: Codes
    look: Ints
    """The index of the look at which each study ends, or of the last one if it is still running."""
    right: Bools
    misleading: Bools
    lead: Course
    verdicts: dict[str, Codes]
    """Each deciding hypothesis's, at that look."""


@dataclass
class Tally:
    """Counts by look: all that a plan needs, in memory that does not grow with the runs."""

    n: Ints
    endings: Ints
    """[ending, look]"""
    right: Ints
    misleading: Ints
    verdicts: dict[str, Ints]
    """How often each deciding hypothesis has each verdict in the end, by its code."""

    @property
    def runs(self) -> int:
        return int(self.endings.sum())


class Simulation(ABC):
    """The looks and the rule are the same for every design. A subclass says where the evidence comes from."""

    def __init__(self, protocol: Protocol, timing: Timing) -> None:
        self.protocol = protocol
        self.timing = timing
        self.n = timing.n
        """At each look."""
        self.added = self.n - timing.start
        """How many observations each look has beyond those already in hand."""

    def tally(self, runs: int, seed: int) -> Tally:
        looks = len(self.n)
        total = Tally(self.n, np.zeros((len(ENDINGS), looks), int), np.zeros(looks, int), np.zeros(looks, int), {})
        for chunk in self.chunks(runs, seed):
            np.add.at(total.endings, (chunk.ending, chunk.look), 1)
            np.add.at(total.right, chunk.look[chunk.right], 1)
            np.add.at(total.misleading, chunk.look[chunk.misleading], 1)
            for name, codes in chunk.verdicts.items():
                total.verdicts[name] = total.verdicts.get(name, 0) + np.bincount(codes, minlength=len(VERDICTS))
        return total

    def chunks(self, runs: int, seed: int) -> Iterator[Chunk]:
        """Simulate the studies a few at a time, so that memory stays flat.

        Each chunk has random numbers of its own, so that its studies do not depend on how long the others were.
        """
        size = self._prepare(runs)
        for start in tracked(range(0, runs, size), "Simulating", math.ceil(runs / size), 1):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                courses = self._courses(np.random.default_rng([seed, start]), min(size, runs - start))
            yield self._ended(courses)

    @abstractmethod
    def excess(self, runs: int, limits: Limits) -> str | None:
        """Say how so many runs would pass the limits, if they would."""

    def runs_within(self, most: int, seconds: float) -> int:
        """Return how many runs to make where nobody has said, given about so much time."""
        return most

    @abstractmethod
    def _prepare(self, runs: int) -> int:
        """Get ready for so many studies, and return how many of them to simulate at once."""

    @abstractmethod
    def _courses(self, rng: np.random.Generator, count: int) -> Courses:
        """Simulate so many studies."""

    def _schedule(self, events: Ints | None = None) -> Schedule:
        """If the rule counts events, `events` has the lead hypothesis's as [study, look]."""
        looks = self.protocol.looks
        time_is_up = self.timing.has_deadline & (self.n == self.n[-1])
        if events is None:
            return Schedule(self.n, np.ones(len(self.n), bool), looks.is_last(self.n) | time_is_up)
        is_last = looks.is_last(events) | time_is_up
        is_reached = np.diff(looks.count_by(events), prepend=looks.count_by(np.array(self.timing.events_in_hand))) > 0
        return Schedule(events, is_last | is_reached | isinstance(looks.every, str), is_last)

    def _verdicts(self, name: str, measure: Callable[[Statistic], Floats], sizes: Floats, schedule: Schedule) -> Codes:
        """Judge one hypothesis. `sizes` has those of its groups, along its first axis."""
        looks = self.protocol.looks
        ready = looks.have_enough(schedule.counted, sizes) & schedule.is_look
        return self.protocol.rules[name].verdicts(measure, ready, looks.index_at(schedule.counted, schedule.is_last))

    def _ended(self, courses: Courses) -> Chunk:
        """Find where each study stops, how it ends there, and whether that is right."""
        by_name, schedule = courses
        stops = self.protocol.stops({name: course.verdicts for name, course in by_name.items()}, schedule.is_last)
        stopped = stops.any(axis=-1)
        look = np.where(stopped, stops.argmax(axis=-1), len(self.n) - 1)

        study = np.arange(len(look))
        verdicts = {name: course.verdicts[study, look] for name, course in by_name.items()}
        is_wrong = np.any([course.misleads[verdicts[name], study] for name, course in by_name.items()], axis=0)

        # Where one hypothesis can stop the study, the others may have no verdict, and then play no part in its ending.
        final = np.array(list(verdicts.values()))
        is_conclusive = final != INCONCLUSIVE
        met_the_rule = self.protocol.stops(verdicts, np.zeros(len(look), bool))
        inconclusive = ~met_the_rule & ~is_conclusive.all(axis=0)
        verdict = final[is_conclusive.argmax(axis=0), study]
        mixed = (is_conclusive & (final != verdict)).any(axis=0)
        ending = np.select([~stopped, inconclusive, mixed], [RUNNING, INCONCLUSIVE, MIXED], verdict)

        misleading: Bools = stopped & is_wrong
        right = stopped & ~inconclusive & ~misleading
        decided = {name: codes * stopped for name, codes in verdicts.items()}
        return Chunk(ending.astype(np.int8), look, right, misleading, by_name[self.protocol.lead.name], decided)
