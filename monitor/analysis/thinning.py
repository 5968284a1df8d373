"""Which points of a trajectory are shown. The choice does not depend on how the data were cut into batches."""

import math
from typing import Any

import numpy as np

from monitor.analysis.rule import Rule
from monitor.analysis.state import Plot
from monitor.analysis.trajectories import Trajectory
from monitor.stats.arrays import Bools, Floats, Ints

WHOLE_UP_TO = 2000
LOOK, CROSSING, STOP = 1, 2, 4
_BUCKETS = 300
_LADDER = np.unique(np.rint(1.03 ** np.arange(350)))  # evenly spaced on a log axis, where buckets are too coarse


def extend(plot: Plot, trajectory: Trajectory, marks: Ints, rule: Rule, level: float) -> Plot:
    """`marks` has an entry for each point of the trajectory; that of point 0 goes to the plot's last point."""
    old, zones = len(plot.index), rule.zones(trajectory.log_bf10)
    crossed = np.append(False, zones[1:] != zones[:-1])
    all_marks = np.array(plot.marks or [0], int)
    all_marks[-1] |= marks[0]
    all_marks = np.append(all_marks[:old], (marks | CROSSING * crossed)[1:])
    index = np.append(np.array(plot.index, int), (plot.index[-1] if old else 0) + np.arange(1, len(trajectory.n)))

    kept = np.arange(len(index))
    if len(index) and index[-1] > WHOLE_UP_TO:
        log_bf10 = np.append(np.array(plot.log_bf10, float), trajectory.log_bf10[1:])
        kept = np.flatnonzero(_worth_showing(index, log_bf10, all_marks, rule))
    stay, new = kept[kept < old].tolist(), kept[kept >= old] - old + 1
    added = plot_at(trajectory, new, level)

    def joined(before: list[Any], after: list[Any]) -> list[Any]:
        return (before if len(stay) == old else [before[i] for i in stay]) + after

    return Plot(
        index[kept].tolist(),
        joined(plot.n, added.n),
        joined(plot.log_bf10, added.log_bf10),
        joined(plot.lower, added.lower),
        joined(plot.median, added.median),
        joined(plot.upper, added.upper),
        joined(plot.gap, added.gap),
        all_marks[kept].tolist(),
    )


def plot_at(trajectory: Trajectory, points: Ints, level: float) -> Plot:
    """Some points of a trajectory, with their posteriors and without marks."""
    lower, median, upper = trajectory.intervals(points, level)
    return Plot(
        points.tolist(),
        trajectory.n[points].tolist(),
        _with_gaps(trajectory.log_bf10[points]),
        _with_gaps(lower),
        _with_gaps(median),
        _with_gaps(upper),
        trajectory.gap[points].tolist(),
    )


def _with_gaps(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def looks_of(plot: Plot) -> list[int]:
    return [n for n, marks in zip(plot.n, plot.marks, strict=True) if marks & LOOK]


def _worth_showing(index: Ints, log_bf10: Floats, marks: Ints, rule: Rule) -> Bools:
    """The ends, the stop and the ladder; and of each bucket its extremes and its first crossing into each zone."""
    # Widths double, so two buckets merge into one, whose chosen points are among theirs.
    bucket = (index - 1) >> math.ceil(math.log2(index[-1] / _BUCKETS))
    begins = np.append(True, bucket[1:] != bucket[:-1])
    starts, member = np.flatnonzero(begins), np.cumsum(begins) - 1
    zones, crossed = rule.zones(log_bf10), marks & CROSSING > 0
    candidates = [log_bf10 == extreme.reduceat(log_bf10, starts)[member] for extreme in (np.fmin, np.fmax)]
    shown = np.isin(index, _LADDER) | (index == index[-1]) | (marks & STOP > 0)
    for candidate in [*candidates, *(crossed & (zones == zone) for zone in range(3))]:
        points = np.flatnonzero(candidate)
        shown[points[np.unique(member[points], return_index=True)[1]]] = True
    return shown
