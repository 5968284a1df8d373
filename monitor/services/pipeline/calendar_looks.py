"""Looks by the calendar, and the deadline. Each becomes an event, so that nothing after this needs a clock.

The scheduler records them as they fall due. So does any change to an experiment, before it is made: after an outage,
a look is then still held on the data that there were at its time.
"""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import count, takewhile
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from sqlalchemy import select

from monitor import events
from monitor.protocol import Protocol
from monitor.services.context import Context
from monitor.store import checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import Experiment, now
from monitor.store.protocols import stored_protocol

_ACTOR = "scheduler"
_PERIODS = {"day": relativedelta(days=1), "week": relativedelta(weeks=1), "month": relativedelta(months=1)}
_UNDER_WAY = select(Experiment.name, Experiment.protocol, Experiment.fingerprint).where(
    ~Experiment.closed, Experiment.last_input > 0
)


def record_all(context: Context) -> None:
    """Record those that are due in any experiment."""
    with context.database.reading() as connection:
        rows = connection.execute(_UNDER_WAY).all()
        timed = [name for name, *version in rows if _has_a_calendar(stored_protocol(*version))]
        names = [name for name in timed if due(Ledger.of(connection, name))]
    for name in names:
        with context.database.writing() as connection:
            record(Ledger.of(connection, name, lock=True))


def record(ledger: Ledger) -> bool:
    """Record those that are due in one experiment, and say whether there were any."""
    looks = due(ledger)
    for look in looks:
        ledger.append(look, _ACTOR)
    return bool(looks)


def due(ledger: Ledger) -> list[events.Look]:
    experiment = ledger.experiment
    protocol = stored_protocol(experiment.protocol, experiment.fingerprint)
    if not _has_a_calendar(protocol) or experiment.closed or not experiment.last_input:
        return []
    results = checkpoints.load_overview(ledger)
    was_just_reopened = ledger.events(events.Reopening, after=experiment.analysed, limit=1)
    has_stopped = results is not None and results.stop and not was_just_reopened
    deadline = deadline_of(protocol)
    moment = now()

    looks = []
    if not has_stopped:
        times = takewhile(lambda at: at <= moment and (deadline is None or at < deadline), _times(ledger, protocol))
        looks += [events.Look(due=at.isoformat(timespec="milliseconds")) for at in times]
    awaits_a_look = not has_stopped or (results is not None and results.awaiting_follow_ups)
    if deadline and deadline <= moment and awaits_a_look and _has_news_for_the_deadline(ledger, deadline):
        looks.append(events.Deadline(due=deadline.isoformat(timespec="milliseconds")))
    return looks


def deadline_of(protocol: Protocol) -> datetime | None:
    """Give the end of the day that `until` names."""
    until = protocol.stopping.until
    return datetime.combine(until + timedelta(days=1), time(), ZoneInfo(protocol.time_zone)) if until else None


def _has_a_calendar(protocol: Protocol) -> bool:
    return bool(protocol.stopping.period or protocol.stopping.until)


def _times(ledger: Ledger, protocol: Protocol) -> Iterator[datetime]:
    """Yield the time of each look that is yet to be held. None is owed from before an amendment or a reopening."""
    first = ledger.events(events.Batch, limit=1)
    if not (first and protocol.stopping.period):
        return
    start = datetime.fromisoformat(first[0].at).astimezone(ZoneInfo(protocol.time_zone))
    marks = [_latest(ledger, kind) for kind in (events.Look, events.Amendment, events.Reopening)]
    since = max((_time_of(mark) for mark in marks if mark), default=start)
    for periods in count(1):
        at = start + periods * _PERIODS[protocol.stopping.period]
        if at > since:
            yield at


def _has_news_for_the_deadline(ledger: Ledger, deadline: datetime) -> bool:
    """The last look is held once. If files were awaited, or an owner has reopened, it waits for the next batch."""
    marks = [_latest(ledger, kind) for kind in (events.Deadline, events.Reopening)]
    since = max((mark.number for mark in marks if mark and _time_of(mark) >= deadline), default=0)
    if since and ledger.experiment.analysed < since:
        return False  # what came of it is not yet known
    return bool(ledger.events(events.Batch, after=since, limit=1))


def _latest(ledger: Ledger, kind: type[events.Event]) -> events.Event | None:
    return next(iter(ledger.events(kind, limit=1, newest_first=True)), None)


def _time_of(event: events.Event) -> datetime:
    return datetime.fromisoformat(event.due if isinstance(event, events.Look) else event.at)
