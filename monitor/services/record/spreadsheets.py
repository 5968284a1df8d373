"""The data and the trajectories as tables for people."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from monitor.analysis.arrivals import Arrivals, redrawn
from monitor.analysis.courses import Course
from monitor.analysis.history import History
from monitor.analysis.outliers import Outliers
from monitor.analysis.state import HypothesisState, Plot, State
from monitor.analysis.thinning import LOOK
from monitor.intake.observe.amendments import amended
from monitor.intake.observe.observer import observer_of
from monitor.intake.observe.trials import Trials
from monitor.protocol import Protocol

Rows = Iterator[Sequence[Any]]
TRAJECTORY_COLUMNS = ("hypothesis", "n", "log_bf10", "undefined", "lower", "median", "upper", "look")


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # the mark makes Excel read it as UTF-8


def observations(protocol: Protocol, history: History, last: int) -> Rows:
    """Each id's values after the event `last`."""
    columns = protocol.columns
    names = columns.shown
    outliers = Outliers.among(protocol, redrawn(protocol, history, last))
    yield ["id", *(columns.spelling[name] for name in names), *(f"status: {h.name}" for h in protocol.hypotheses)]
    for records in filter(None, history.newest(protocol, last)):
        observed = observer_of(protocol).observe(list(records.values()))
        by_hypothesis = zip(*map(outliers.mark, observed.standings), strict=True)
        statuses = ([standing.status for standing in own] for own in by_hypothesis)
        yield from zip(records, *map(observed.values, names), *statuses, strict=True)


def trials(protocol: Protocol, history: History, last: int) -> Rows:
    """The stored trials that pass today's `where`, with their computed columns."""
    columns = protocol.columns
    readers = observer_of(protocol).readers
    yield ["id", "session", *(columns.spelling[name] for name in columns.trial + columns.computed_on_trials)]
    for records in filter(None, history.newest(protocol, last)):
        counted = amended(list(records.values()), protocol, readers).trials
        computed = [counted.column(name).to_list() for name in columns.computed_on_trials]
        for i, cells in enumerate(_stored_cells(list(records), counted)):
            yield [*cells, *(column[i] for column in computed)]


def _stored_cells(ids: Sequence[str], counted: Trials) -> Rows:
    readers = counted.readers
    numbers: Counter[int] = Counter()
    for session, owner in zip(counted.sessions, counted.session_owners.tolist(), strict=True):
        numbers[owner] += 1
        for cells in zip(*session["columns"].values(), strict=True):
            row = dict(zip(session["columns"], cells, strict=True))
            yield [ids[owner], numbers[owner], *(readers[name][row.get(name, "")] for name in readers.columns.trial)]


def trajectories(
    protocol: Protocol, arrivals: list[Arrivals], shown: Mapping[str, Mapping[int, bool]], state: State
) -> Rows:
    """Every point. `shown` has, by hypothesis, the points that also get a posterior, and whether each was a look."""
    yield TRAJECTORY_COLUMNS
    for hypothesis, arrived in zip(protocol.hypotheses, arrivals, strict=True):
        gap_names = {int(gap): gap.name.lower() for gap in hypothesis.gap_reasons}
        if hypothesis.refitter:  # it has no points but those plotted, and fitting them again could take hours
            plot = state.hypothesis_states.get(hypothesis.name, HypothesisState()).plot
            yield from _plotted(hypothesis.name, plot, gap_names)
            continue
        looks = shown.get(hypothesis.name, {})
        indexes = np.arange(1, len(arrived.rows) + 1)
        if not len(indexes):
            continue
        trajectory, at = Course.of(hypothesis, HypothesisState(), arrived).evidence_at(indexes)
        intervals = trajectory.intervals(at[np.isin(indexes, list(looks))], protocol.credible_level).T.tolist()
        posteriors = {
            index: [*map(_number, interval), int(is_look)]
            for (index, is_look), interval in zip(looks.items(), intervals, strict=True)
        }
        columns = (indexes, trajectory.n[at], trajectory.log_bf10[at], trajectory.gap[at])
        for index, n, value, gap in zip(*(column.tolist() for column in columns), strict=True):
            yield [hypothesis.name, n, _number(value), gap_names.get(gap), *posteriors.get(index, [None] * 4)]


def _plotted(name: str, plot: Plot, gap_names: Mapping[int, str]) -> Rows:
    points = zip(plot.n, plot.log_bf10, plot.gap, plot.lower, plot.median, plot.upper, plot.marks, strict=True)
    for n, log_bf10, gap, *interval, marks in points:
        yield [name, n, log_bf10, gap_names.get(gap), *interval, int(bool(marks & LOOK))]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
