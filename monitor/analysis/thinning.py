"""Which points of a trajectory are shown. The choice does not depend on how the data were cut into batches."""

import math
from typing import Any

import numpy as np

from monitor.analysis.state import Plot
from monitor.designs.shared.trajectory import Trajectory
from monitor.protocol import Hypothesis
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stopping.rule import Rule

WHOLE_UP_TO = 2000
"""A trajectory with more points than this is thinned."""

# A point's marks are the sum of those that it has.
LOOK = 1
CROSSING = 2
STOP = 4
SHOWN = 8  # a design that is fitted at the looks has asked for this point too

_BUCKETS = 300
_LADDER = np.unique(np.rint(1.03 ** np.arange(350)))  # evenly spaced on a log axis, where buckets are too coarse


def extend(plot: Plot, trajectory: Trajectory, marks: Ints, rule: Rule, credible_level: float) -> Plot:
    """Add a trajectory to a plot. `marks` are those of its points, of which point 0 is the plot's last."""
    # 1. Number the new points on from the old ones.
    old_count = len(plot.index)
    last_index = plot.index[-1] if plot.index else 0
    index = np.append(np.array(plot.index, int), last_index + np.arange(1, len(trajectory.n)))

    # 2. Join their marks, with one more wherever the Bayes factor crosses a threshold.
    zones = rule.zones(trajectory.log_bf10)
    crossings = CROSSING * (zones[1:] != zones[:-1])
    all_marks = np.append(np.array(plot.marks, int), marks[1:] | crossings)
    if old_count:
        all_marks[old_count - 1] |= marks[0]

    # 3. Choose the points to keep, old and new.
    kept = np.arange(len(index))
    if len(index) and index[-1] > WHOLE_UP_TO:
        log_bf10 = np.append(np.array(plot.log_bf10, float), trajectory.log_bf10[1:])
        kept = np.flatnonzero(_worth_showing(index, log_bf10, all_marks, rule))
    old_kept = kept[kept < old_count].tolist()
    new_kept = kept[kept >= old_count] - old_count + 1

    # 4. Work out the posteriors of only those new points that are kept.
    added = plot_at(trajectory, new_kept, credible_level)

    def joined(before: list[Any], after: list[Any]) -> list[Any]:
        if len(old_kept) == old_count:
            return before + after
        return [before[i] for i in old_kept] + after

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


def extend_by_looks(plot: Plot, last_marks: int, added: Plot) -> Plot:
    """Add points to a plot that has only the looks and the latest point. `last_marks` are new ones for its last.

    Such a plot is never thinned, since nothing else says where its looks were.
    """
    marks = plot.marks.copy()
    if marks:
        marks[-1] |= last_marks
    is_superseded = bool(marks and added.index) and not marks[-1]
    stay = len(marks) - 1 if is_superseded else len(marks)
    columns = vars(plot) | {"marks": marks}
    return Plot(**{name: column[:stay] + getattr(added, name) for name, column in columns.items()})


def plot_at(trajectory: Trajectory, points: Ints, credible_level: float) -> Plot:
    """Return some points of a trajectory, with their posteriors and without marks."""
    lower, median, upper = trajectory.intervals(points, credible_level)
    return Plot(
        points.tolist(),
        trajectory.n[points].tolist(),
        with_gaps(trajectory.log_bf10[points]),
        with_gaps(lower),
        with_gaps(median),
        with_gaps(upper),
        trajectory.gap[points].tolist(),
    )


def with_gaps(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def looks_of(plot: Plot, hypothesis: Hypothesis) -> list[int]:
    """Return the n of each look as the stopping rule counts it, with any outliers."""
    counts = plot.n if hypothesis.cumulative_n else plot.index
    return [count for count, marks in zip(counts, plot.marks, strict=True) if marks & LOOK]


def _worth_showing(index: Ints, log_bf10: Floats, marks: Ints, rule: Rule) -> Bools:
    """Keep the ends, the stop and the ladder; and of each bucket its extremes and its first crossing into each zone."""
    shown = np.isin(index, _LADDER) | (index == index[-1]) | (marks & STOP > 0)

    # A bucket's width is a power of 2. When that doubles, two buckets merge, and the points to keep are among theirs.
    width = 2 ** math.ceil(math.log2(index[-1] / _BUCKETS))
    _, starts, bucket = np.unique((index - 1) // width, return_index=True, return_inverse=True)

    def show_the_first_in_each_bucket(candidates: Bools) -> None:
        points = np.flatnonzero(candidates)
        _, firsts = np.unique(bucket[points], return_index=True)
        shown[points[firsts]] = True

    show_the_first_in_each_bucket(log_bf10 == np.fmin.reduceat(log_bf10, starts)[bucket])
    show_the_first_in_each_bucket(log_bf10 == np.fmax.reduceat(log_bf10, starts)[bucket])
    zones = rule.zones(log_bf10)
    is_crossing = marks & CROSSING > 0
    for zone in np.unique(zones[is_crossing]):
        show_the_first_in_each_bucket(is_crossing & (zones == zone))
    return shown
