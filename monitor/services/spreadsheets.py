"""The data and the trajectories as tables for people."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from monitor.analysis import thinning
from monitor.analysis.designs.base import Gap
from monitor.analysis.sequences import History, redrawn
from monitor.analysis.state import State, Totals, Track
from monitor.analysis.trace import follow
from monitor.intake.observations import observer_of
from monitor.intake.records import Record
from monitor.protocol import Protocol

Rows = Iterator[Sequence[Any]]


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # the mark makes Excel read it as UTF-8


def observations(protocol: Protocol, records: dict[str, Record]) -> Rows:
    observer, columns = observer_of(protocol), protocol.columns
    names = columns.shown
    yield ["id", *(columns.spelling[name] for name in names), *(f"status: {h.name}" for h in protocol.hypotheses)]
    for ids, (values, standings, _) in observer.in_parts(records, records.__getitem__):
        statuses = ([standing.status for standing in own] for own in zip(*standings, strict=True))
        yield from zip(ids, *(values[name] for name in names), *statuses, strict=True)


def trials(protocol: Protocol, records: dict[str, Record]) -> Rows:
    readers, names = observer_of(protocol).readers, protocol.columns.trial
    yield ["id", "session", *(protocol.columns.spelling[name] for name in names)]
    for id_, record in records.items():
        for number, session in enumerate(record.get("trials", []), 1):
            for cells in zip(*session["columns"].values(), strict=True):
                row = dict(zip(session["columns"], cells, strict=True))
                yield [id_, number, *(readers[name][row.get(name, "")] for name in names)]


def trajectories(protocol: Protocol, state: State, history: Callable[[], History]) -> Rows:
    """Every point. The posterior and the looks are given at the points that the plot shows."""
    yield ["hypothesis", "n", "log_bf10", "undefined", "lower", "median", "upper", "look"]
    for hypothesis, arrived in zip(protocol.hypotheses, redrawn(protocol, history()), strict=True):
        trace, plot = (
            follow(hypothesis, Totals(), arrived.groups, arrived.entries),
            state.tracks.get(hypothesis.name, Track()).plot,
        )
        shown = {
            index: [*interval, int(bool(marks & thinning.LOOK))]
            for index, marks, *interval in zip(plot.index, plot.marks, plot.lower, plot.median, plot.upper, strict=True)
        }
        points = zip(trace.n[1:].tolist(), trace.log_bf10[1:].tolist(), trace.gap[1:].tolist(), strict=True)
        for index, (n, value, gap) in enumerate(points, 1):
            reason = Gap(gap).name.lower() if gap else None
            yield [hypothesis.name, n, None if math.isnan(value) else value, reason, *shown.get(index, [None] * 4)]


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
