"""One hypothesis's Bayes factor after each of a run of observations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitor.analysis.designs import design_for
from monitor.analysis.designs.base import GAP_REASONS, Design, Entry, Gap, Running
from monitor.analysis.moments import Moments
from monitor.analysis.state import Point, Totals
from monitor.protocol import Hypothesis
from monitor.protocol.hypotheses import Scaled
from monitor.stats import misfit
from monitor.stats.arrays import Floats, Ints
from monitor.stats.evidence import posterior_of
from monitor.stats.summaries import Summary


@dataclass(frozen=True)
class Trajectory:
    """Point 0 is where the hypothesis stood before; point i follows the i-th new observation."""

    hypothesis: Hypothesis
    n: Ints
    smallest_group: Floats
    gap: Ints
    summary: Summary
    totals: Totals
    """At the last point."""
    earlier_totals: Callable[[int], Totals]
    """At any point, worked out again."""

    @cached_property
    def log_bf10(self) -> Floats:
        """NaN where there is a gap."""
        result, defined = np.full(len(self.n), np.nan), self.gap == 0
        if defined.any():
            result[defined] = self.hypothesis.comparison.log_bf10(self.summary.take(defined))
        return result

    def intervals(self, points: Ints, level: float) -> Floats:
        """As [lower, median or upper, point]; NaN where there is a gap."""
        result, defined = np.full((3, len(points)), np.nan), self.gap[points] == 0
        if defined.any():
            summary = self.summary.take(points[defined])
            result[:, defined] = posterior_of(summary, self.hypothesis.comparison, level).interval
        return result

    def point(self, at: int, interval: Iterable[Any]) -> Point:
        if self.gap[at]:
            return Point(int(self.n[at]), reason=GAP_REASONS[Gap(self.gap[at])])
        summary = self.summary.take(np.array([at]))
        comparison = self.hypothesis.comparison
        return Point(
            int(self.n[at]),
            float(self.log_bf10[at]),
            None,
            list(map(float, interval)),
            {name: None if values is None else float(values[0]) for name, values in vars(summary).items()},
            misfit.sign(summary, comparison),
            misfit.fits_neither(summary, comparison),
            self._log_bf10_unequal_variances(at),
        )

    def _log_bf10_unequal_variances(self, at: int) -> float | None:
        if not (isinstance(self.hypothesis, Scaled) and self.hypothesis.group_variances == "equal"):
            return None
        design = design_for(self.hypothesis)
        totals = self.totals if at == len(self.n) - 1 else self.earlier_totals(at)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            summary = design.if_variances_differ(standing_at(design, totals))
        return None if summary is None else float(self.hypothesis.comparison.log_bf10(summary)[0])


def follow(hypothesis: Hypothesis, start: Totals, groups: Sequence[int], entries: Sequence[Entry]) -> Trajectory:
    design, parts = design_for(hypothesis), list[tuple[Any, ...]]()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for running, totals in _runs(design, start, groups, entries):  # noqa: B007
            summary, gap = design.summarise(running)
            columns = design.sample_size(running), running.counts.min(axis=0), gap, *vars(summary).values()
            # Each run begins with the last point of the one before.
            parts.append(tuple(None if column is None else column[bool(parts) :] for column in columns))
    joined: list[Any] = [None if pieces[0] is None else np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
    n, smallest, gaps, *figures = joined

    def earlier_totals(at: int) -> Totals:
        return follow(hypothesis, start, groups[:at], entries[:at]).totals

    return Trajectory(hypothesis, n.astype(np.int64), smallest, gaps, type(summary)(*figures), totals, earlier_totals)


def standing_at(design: Design[Any], totals: Totals) -> Running:
    return next(_runs(design, totals, [], []))[0]


def summary_at(hypothesis: Hypothesis, point: Point) -> Summary | None:
    if point.summary is None:
        return None
    return hypothesis.summary_kind.of_one_look(point.summary)


def _runs(
    design: Design[Any], totals: Totals, groups: Sequence[int], entries: Sequence[Entry]
) -> Iterator[tuple[Running, Totals]]:
    """A few observations at a time, so that memory stays flat however many variables there are."""
    hypothesis, start = design.hypothesis, 0
    while True:
        breadth = (
            len(hypothesis.needs) + len(totals.levels) + 30 * bool(hypothesis.categories)
        ) ** 2 + hypothesis.group_count
        end = start + min(max(1_000_000 // breadth, 16), 256 if hypothesis.categories else 65_536)
        running, totals = _accumulate(design, totals, np.array(groups[start:end], int), entries[start:end])
        yield running, totals
        if (start := end) >= len(entries):
            return


def _accumulate(design: Design[Any], totals: Totals, groups: Ints, entries: Sequence[Entry]) -> tuple[Running, Totals]:
    levels, group_count = list(totals.levels), design.hypothesis.group_count
    x, magnitudes = design.variables(groups, entries, levels)

    def widened(values: list[float]) -> Floats:
        return np.array([*values, *[0.0] * (len(x) - len(values))])[:, None]

    started = any(totals.counts)
    shift = widened(totals.shift) if started or not len(entries) else x[:, :1]
    member = np.hstack([np.zeros((group_count, 1), bool), groups == np.arange(group_count)[:, None]])
    arrived = member.cumsum(axis=1)
    counts = arrived + np.array(totals.counts or [0.0] * group_count)[:, None]

    strata = []
    for i, n in enumerate(counts[:, 0]):
        before = Moments.empty(len(x))
        if started:
            before = Moments(
                np.array([n]), np.array(totals.means[i])[:, None], np.array(totals.comoments[i])[..., None]
            )
        strata.append(before.widened(len(x)).extended(x[:, member[i, 1:]] - shift).at(arrived[i]))
    magnitude = np.maximum.accumulate(np.hstack([widened(totals.magnitude), magnitudes]), axis=1)
    latest = np.hstack([widened(totals.latest), x])
    after = Totals(
        counts[:, -1].tolist(),
        [moments.mean[:, -1].tolist() for moments in strata],
        [moments.comoment[..., -1].tolist() for moments in strata],
        shift[:, 0].tolist(),
        magnitude[:, -1].tolist(),
        latest[:, -1].tolist(),
        levels,
    )
    return Running(counts, strata, shift[:, 0], magnitude, latest), after
