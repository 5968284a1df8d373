"""Many studies at once, each followed to its end by the stopping rule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.analysis.designs.base import Running
from monitor.analysis.moments import Moments
from monitor.analysis.planning import screening
from monitor.analysis.planning.effects import favours_alternative
from monitor.analysis.planning.worlds import World
from monitor.analysis.rule import H0, H1, INCONCLUSIVE, PRECISE, Codes, Rule
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.categories import TIE
from monitor.stats.evidence import posterior_of
from monitor.stats.summaries import Summary

ENDINGS = ("inconclusive", "h1", "h0", "precise", "mixed")
MIXED = 4
_VALUES_AT_ONCE = 120_000
_WORTH_SCREENING = 10_000  # looks in all


@dataclass(frozen=True)
class Chunk:
    """Some of the studies. Data and summaries are those of the first hypothesis."""

    ending: Codes
    look: Ints
    """The index of the look at which each study ends."""
    right: Bools
    misleading: Bools
    data: Floats
    summary: Summary
    defined: Bools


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


@dataclass
class Source:
    """One deciding hypothesis in a simulation."""

    world: World[Any]
    effects: Callable[[np.random.Generator, int], Floats]
    screens: dict[str, screening.Screen] = field(default_factory=dict)


class Simulation:
    def __init__(self, protocol: Protocol, sources: Sequence[Source], batch_size: int) -> None:
        """The protocol must have a last look. Groups fill in turn."""
        self.protocol, self.sources, self.rule = protocol, sources, Rule(protocol)
        assert self.rule.last_n
        data = sources[0].world.data
        start = 0 if data is None else int(data.n[0])
        n = np.arange(start, max(self.rule.last_n, start + 1) + 1)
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
        rng, size = np.random.default_rng(seed), max(_VALUES_AT_ONCE // int(self.added[-1]), 1)
        screened = runs * len(self.n) > _WORTH_SCREENING
        for start in tracked(range(0, runs, size), "Simulating", runs // size + 1, 1):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                chunk = self._chunk(rng, min(size, runs - start), screened=screened)
            yield chunk

    def _chunk(self, rng: np.random.Generator, count: int, *, screened: bool) -> Chunk:
        verdicts, truths, kept = [], [], []
        for source in self.sources:
            design, effects = source.world.design, source.effects(rng, count)
            groups = np.arange(self.added[-1]) % design.hypothesis.group_count
            data = source.world.draw(rng, effects, groups)
            running = self._running(source.world, data, groups)
            summary, gap = design.summarise(running)
            defined = np.broadcast_to(gap == 0, (count, len(self.n)))
            verdicts.append(self._verdicts(source, summary, defined, running, screened=screened))
            truths.append(np.where(favours_alternative(design.hypothesis.comparison, effects), H1, H0))
            kept.append((data, summary, defined))

        look = self.rule.stops(verdicts, self.rule.is_last(self.n)).argmax(axis=-1)
        final, truth = np.array([verdict[np.arange(count), look] for verdict in verdicts]), np.array(truths)
        ending = np.where((final == final[0]).all(axis=0), final[0], MIXED) * (final != INCONCLUSIVE).all(axis=0)
        misleading = ((final != truth) & (final != INCONCLUSIVE) & (final != PRECISE)).any(axis=0)
        return Chunk(
            ending.astype(np.int8), look, ((final == truth) | (final == PRECISE)).all(axis=0), misleading, *kept[0]
        )

    def _running(self, world: World[Any], x: Floats, groups: Ints) -> Running:
        before, count = world.data, world.design.hypothesis.group_count
        arrived = (self.added - np.arange(count)[:, None] + count - 1) // count
        strata = []
        for i in range(count if world.design.stratified else 1):
            start = before.strata[i] if before else Moments.empty(len(x))
            start = Moments(start.n, start.mean[..., None], start.comoment[..., None])
            own, points = (x[..., i::count], arrived[i]) if world.design.stratified else (x, self.added)
            strata.append(start.extended(own).at(points))
        nothing = np.zeros((len(x), 1))
        counts = arrived + (before.counts if before else 0.0)
        return Running(
            counts, strata, before.shift if before else nothing[:, 0], before.magnitude if before else nothing, nothing
        )

    def _verdicts(self, source: Source, summary: Summary, defined: Bools, running: Running, *, screened: bool) -> Codes:
        hypothesis, rule = source.world.design.hypothesis, self.rule

        def widths(looks: Summary) -> Floats:
            lower, _, upper = posterior_of(looks, hypothesis.comparison, self.protocol.credible_level).interval
            return np.log(upper - lower)

        def evaluate(name: str, exact: Callable[[Summary], Floats], cuts: list[float]) -> Floats:
            if screened and name not in source.screens and defined.any():
                source.screens[name] = screening.Screen(exact, cuts, summary, defined)
            if name in source.screens:
                return source.screens[name].values(summary, defined)
            values = np.full(defined.shape, np.nan)
            values[defined] = exact(screening.picked(summary, defined.shape, defined))
            return values

        log_bf10 = evaluate("evidence", hypothesis.comparison.log_bf10, [rule.log_lower + TIE, rule.log_upper - TIE])
        width = np.exp(evaluate("width", widths, [np.log(rule.stopping.width)])) if rule.stopping.width else None
        ready = rule.is_ready(hypothesis, running.n.astype(np.int64), running.counts.min(axis=0))
        return rule.verdicts(rule.zones(log_bf10), ready, width)
