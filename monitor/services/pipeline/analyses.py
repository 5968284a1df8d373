"""The worker: the second step from upload to alert. It analyses each waiting event, and records what follows.

The scheduler calls `take_turn`. Any alert goes to `outbox`, which takes the next step.
"""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.exc import DBAPIError

from monitor import __version__, apart, events
from monitor.analysis.state import State
from monitor.analysis.step import Step, advance
from monitor.errors import Refusal, for_the_log
from monitor.progress import in_parts
from monitor.protocol import Protocol
from monitor.services.context import Context
from monitor.services.people.access import SCHEDULER, protocol_in_force
from monitor.services.pipeline import outbox
from monitor.services.record import analysis_events, upgrades
from monitor.services.record.integrity import AuditTrail
from monitor.services.record.versions import input_of
from monitor.store import checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import Checkpoint, Experiment, now
from monitor.store.revisions import AT_ONCE

log = logging.getLogger(__name__)
_TURN_SECONDS = 0.5  # after which other experiments get their turn, and a decision is not kept waiting
_FAILURES_BEFORE_ALERT = 3
_LONGEST_PAUSE_SECONDS = 3600
_EVENTS_AT_ONCE = 100
_WAITING = Experiment.last_input > Experiment.analysed


class Analysed(NamedTuple):
    """An event, the protocol in force at it, and the step that the analysis took."""

    event: events.Event
    protocol: Protocol
    step: Step


def waiting(context: Context, *, even_if_leased: bool = False) -> list[str]:
    """Name the experiments that have an event to analyse, the longest waiting first."""
    query = select(Experiment.name).where(_WAITING).order_by(Experiment.last_data_at)
    if not even_if_leased:
        query = query.where(_unleased())
    with context.database.reading(snapshot=False) as connection:
        return list(connection.scalars(query))


def has_slow_fits(context: Context, name: str) -> bool:
    query = select(Experiment.protocol, Experiment.fingerprint).where(Experiment.name == name)
    with context.database.reading(snapshot=False) as connection:
        experiment = connection.execute(query).one()
    try:
        return any(hypothesis.is_slow for hypothesis in protocol_in_force(experiment).hypotheses)
    except (Refusal, ValueError):
        return False  # its analysis will meet the same fault, and record it


def take_turn(context: Context, name: str, worker: str) -> None:
    """Analyse for a while under a lease. The lease only saves work: `_commit` is what makes it exactly once."""
    claim = update(Experiment).where(Experiment.name == name, _WAITING, _unleased())
    with context.database.writing() as connection:
        until = now() + timedelta(seconds=context.settings.lease_seconds)
        if not connection.execute(claim.values(lease_holder=worker, lease_until=until)).rowcount:
            return
    analyse_some(context, name)


def renew_leases(context: Context, worker: str, names: list[str]) -> None:
    if names:
        mine = update(Experiment).where(Experiment.lease_holder == worker, Experiment.name.in_(names))
        with context.database.writing() as connection:
            connection.execute(mine.values(lease_until=now() + timedelta(seconds=context.settings.lease_seconds)))


def catch_up(context: Context, name: str) -> bool:
    """Analyse all that is waiting, whoever holds the lease. False if an analysis failed."""
    while name in waiting(context, even_if_leased=True):
        if not analyse_some(context, name):
            return False
    return True


def analyse_some(context: Context, name: str) -> bool:
    """Analyse waiting events for one turn. Return False if an analysis failed."""
    try:
        # 1. Compute with no lock held, so that uploads can go on meanwhile.
        with context.database.reading() as connection:
            ledger = Ledger.of(connection, name)
            analysed = _analyse_for_a_turn(ledger)
        _keep_what_was_derived(context, ledger)
        # 2. Lock the experiment, and store the analyses with any decision and its alerts.
        _commit(context, name, ledger.experiment.analysed, analysed)
    except DBAPIError:
        raise  # the database is away, which is no fault of this experiment's
    except apart.Interrupted:
        _commit(context, name, 0, [])  # which only gives up the lease
        return False
    except Exception as error:
        log.error("Analysing %s failed: %s", name, for_the_log(error))
        _record_failure(context, name)
        return False
    return True


def _keep_what_was_derived(context: Context, read: Ledger) -> None:
    """After an amendment every record is worked out afresh. That is stored, a little at a time, for the next redraw."""
    protocol = protocol_in_force(read.experiment)
    for part in in_parts(read.worked_out[protocol.fingerprint].items(), AT_ONCE):
        with context.database.writing() as connection:
            Ledger(connection, read.experiment).keep_derived(protocol, part)


def _analyse_for_a_turn(ledger: Ledger) -> list[Analysed]:
    """Take the waiting events in order, until one decides or the turn is over."""
    state = _analysed_state(ledger)
    versions = ledger.protocols()
    deadline = time.monotonic() + _TURN_SECONDS
    done = []
    for event in _waiting_events(ledger):
        analysed = analyse(ledger, state, event, versions)
        done.append(analysed)
        state = analysed.step.state
        if analysed.step.decided or time.monotonic() > deadline:
            break
    return done


def _analysed_state(ledger: Ledger) -> State:
    """Return the state after the last analysis. After an upgrade, that comes from the earlier version's record."""
    upgraded = ledger.events(events.Upgrade, limit=1, newest_first=True)
    if upgraded and not ledger.events(events.Analysis, after=upgraded[0].number, limit=1):
        return upgrades.carry_over(AuditTrail.of(ledger)).state
    return checkpoints.load(ledger)


def _waiting_events(ledger: Ledger) -> Iterator[events.Event]:
    after = ledger.experiment.analysed
    while True:
        page = ledger.events(events.Analysable, after=after, limit=_EVENTS_AT_ONCE)
        if not page:
            return
        yield from (event for event in page if event.needs_analysis)
        after = page[-1].number


def analyse(ledger: Ledger, state: State, event: events.Event, versions: list[events.ProtocolVersion]) -> Analysed:
    """Take the step from a state through one event. Nothing is stored."""
    given = input_of(event, versions, ledger)
    return Analysed(event, given.protocol, advance(state, given))


def _commit(context: Context, name: str, started_after: int, analysed: list[Analysed]) -> None:
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, name, lock=True)
        if analysed and ledger.experiment.analysed == started_after:  # or else another worker got there first
            record(ledger, analysed)
        ledger.update(lease_holder=None, lease_until=None, failures=0)


def record(ledger: Ledger, analysed: list[Analysed]) -> None:
    """Append each analysis and whatever follows from it, and keep the state that the last one left."""
    for event, _, step in analysed:
        analysis = ledger.append(analysis_events.analysis_of(event, step), SCHEDULER, analysed=event.number)
        if analysis.concerns_the_committee:
            outbox.queue(ledger, analysis, outbox.committees_channels(ledger))
        consequence = analysis_events.consequence_of(event, step)
        if consequence:
            _record_consequence(ledger, consequence)
        if step.last_looks:
            outbox.queue(ledger, ledger.append(events.FollowedUp(analysis=analysis.number), SCHEDULER))
        if isinstance(event, events.Upgrade):
            _tell_of_upgrade(ledger, event)
    last = analysed[-1]
    checkpoints.save(ledger, last.protocol, last.step.state)


def _record_consequence(ledger: Ledger, consequence: events.Consequence) -> None:
    consequence = ledger.append(consequence, SCHEDULER)
    if isinstance(consequence, events.Alerted):
        outbox.cancel_waiting(ledger, events.Lapse, events.Restoration)  # they would now be out of date
        outbox.queue(ledger, consequence)


def _tell_of_upgrade(ledger: Ledger, upgrade: events.Upgrade) -> None:
    if upgrade.has_news:
        outbox.queue(ledger, upgrade)
    movements = upgrades.carry_over(AuditTrail.of(ledger)).moved
    if movements:
        moved = events.Moved(of=upgrade.number, hypotheses=list(movements), results=movements)
        outbox.queue(ledger, ledger.append(moved, SCHEDULER))


def _record_failure(context: Context, name: str) -> None:
    """Count the failure, put off the next try, and tell the lab if it keeps happening."""
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, name, lock=True)
        failures = ledger.experiment.failures + 1
        # A lease with no holder is a pause before the next try: 1 second, 4, 16, and so on up to an hour.
        pause = timedelta(seconds=min(4 ** (failures - 1), _LONGEST_PAUSE_SECONDS))
        ledger.update(failures=failures, lease_holder=None, lease_until=now() + pause)
        if failures == _FAILURES_BEFORE_ALERT:
            failure = events.Failure(attempts=failures, version=__version__)
            outbox.queue(ledger, ledger.append(failure, SCHEDULER))


def finish_upgrades(context: Context) -> None:
    """Redraw the experiments that a migration has left without results, so that nobody finds them missing."""
    bare = select(Experiment.name).outerjoin(Checkpoint).where(Checkpoint.experiment_id.is_(None))
    with context.database.reading(snapshot=False) as connection:
        names = connection.scalars(bare.where(_WAITING, Experiment.analysed > 0)).all()
    for name in names:
        catch_up(context, name)


def _unleased() -> ColumnElement[bool]:
    return or_(Experiment.lease_until.is_(None), Experiment.lease_until < now())
