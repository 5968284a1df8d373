"""Many studies at once, each followed to its end by the stopping rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stopping.registry import INCONCLUSIVE, VERDICTS, Codes, favour
from monitor.stopping.schedule import Looks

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
    alternative_is_true: Bools
    """For each study. A forecast does not judge that."""
    defined: Bools
    """[study, look]"""

    @abstractmethod
    def log_bf10(self, chosen: Bools) -> Floats:
        """Return it at the chosen looks, which must be defined and no later than their study's end."""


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


class Simulation(ABC):
    """The looks and the rule are the same for every design. A subclass says where the evidence comes from."""

    def __init__(self, protocol: Protocol, batch_size: int, end: int, start: int) -> None:
        """These count the lead hypothesis's observations, as looks do. `start` of them are already in hand."""
        self.protocol = protocol
        self.rule = protocol.rule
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
        size = self._prepare(runs)
        for start in tracked(range(0, runs, size), "Simulating", math.ceil(runs / size), 1):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                courses = self._courses(rng, min(size, runs - start))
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
    def _courses(self, rng: np.random.Generator, count: int) -> dict[str, Course]:
        """Simulate so many studies, and give the course of each deciding hypothesis by its name."""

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
