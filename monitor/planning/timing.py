"""When simulated studies are looked at. The calendar becomes numbers of observations, at a supposed pace."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.errors import BadArgument
from monitor.protocol import Protocol
from monitor.stats.arrays import Ints, require
from monitor.stopping.schedule import DAYS_IN


class Pace(NamedTuple):
    """How fast observations come."""

    batch_size: int
    per_day: float | None = None
    days_left: float | None = None
    """Until the deadline, if there is one."""


class Timing(NamedTuple):
    """These count observations: those that the rule counts, or the lead's if it counts events."""

    n: Ints
    """At each look. Where the rule counts events, at each time when there may be one."""
    start: int
    """How many are already in hand."""
    has_deadline: bool
    """Whether the last of `n` is the last look because the time is up."""
    events_in_hand: int = 0
    due: Mapping[str, int] = {}
    """By hypothesis: how many of those in hand have an outcome that is yet to come, and does so by the next look."""


def supposed_pace(protocol: Protocol, share: float) -> Pace:
    """Take the pace from `[planning]`. `share` is that of the participants whom the simulation counts."""
    supposed = protocol.planning
    stopping = protocol.stopping
    batch_size = max(round(supposed.batch_size * share), 1) if supposed.batch_size else protocol.lead.group_count
    if not (stopping.period or stopping.until):
        return Pace(batch_size)
    if supposed.per_week is None:
        raise BadArgument("per_week", "the rule goes by the calendar, so give the participants that you expect a week.")
    per_day = supposed.per_week * share / DAYS_IN["week"]
    if stopping.until is None:
        return Pace(batch_size, per_day)
    if supposed.start is None:
        raise BadArgument("start", "the rule has a deadline, so give the day on which you expect the first data.")
    require("start", supposed.start <= stopping.until, f"must not come after the deadline, {stopping.until}.")
    return Pace(batch_size, per_day, (stopping.until - supposed.start).days + 1)


def end_of(protocol: Protocol, pace: Pace, horizon: int, start: int = 0) -> int:
    """Return the n at which a simulation ends: the protocol's last look, or else its first from `horizon` on."""
    looks = protocol.looks
    counts_events = protocol.stopping.count == "events"
    ends = [_n_at_deadline(pace, start), None if counts_events else looks.last_n]
    if any(ends):
        return min(filter(None, ends))
    if counts_events or isinstance(looks.every, str):
        step = _step(protocol, pace)
        return start + math.ceil(math.ceil((horizon - start) / step) * step)
    return looks.first_n + math.ceil((horizon - looks.first_n) / looks.every) * looks.every


def timing_of(protocol: Protocol, pace: Pace, end: int, start: int = 0) -> Timing:
    """Find the looks after `start`. The simulation's end is always one."""
    looks = protocol.looks
    n = np.arange(start + 1, max(end, start + 1) + 1)
    steps = np.floor((n - start) / _step(protocol, pace))
    ends_a_step = np.diff(steps, prepend=0) > 0
    if protocol.stopping.count == "events":
        is_look = ends_a_step
    else:
        is_look = looks.count_by(n) > looks.count_by(n - 1)
        is_look |= ends_a_step & (n >= looks.first_n) & isinstance(looks.every, str)
    is_look[-1] = True
    return Timing(n[is_look], start, has_deadline=end == _n_at_deadline(pace, start))


def goes_by_batches(protocol: Protocol) -> bool:
    stopping = protocol.stopping
    return stopping.every == "batch" or (stopping.count == "events" and not stopping.period)


def assumptions(protocol: Protocol, pace: Pace) -> list[str]:
    notes = []
    stopping = protocol.stopping
    if pace.per_day:
        notes.append(f"It supposes that n grows steadily, by {pace.per_day * DAYS_IN['week']:,.3g} a week.")
    if stopping.count == "events":
        notes.append("The rule counts events, but n here counts participants, who go on joining until the stop.")
    if (stopping.count or protocol.data.later) and not protocol.lead.follow_up:
        notes.append("Each participant's outcome is known at once.")
    return notes


def _step(protocol: Protocol, pace: Pace) -> float:
    period = protocol.stopping.period
    return pace.per_day * DAYS_IN[period] if period and pace.per_day else pace.batch_size


def _n_at_deadline(pace: Pace, start: int) -> int | None:
    if pace.per_day is None or pace.days_left is None:
        return None
    return start + max(math.floor(pace.per_day * pace.days_left + 1e-9), 1)
