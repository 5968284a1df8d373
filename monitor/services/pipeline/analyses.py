"""The worker's side: judge each waiting event in turn, and record what follows."""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.exc import DBAPIError

from monitor import __version__
from monitor.analysis.state import State
from monitor.analysis.step import Step, advance
from monitor.errors import for_the_log
from monitor.protocol import Protocol
from monitor.services.context import Context
from monitor.services.people.access import SCHEDULER
from monitor.services.pipeline import outbox
from monitor.services.record import analysis_events, upgrades
from monitor.services.record.integrity import AuditTrail
from monitor.services.record.versions import input_of
from monitor.store import checkpoints
from monitor.store.chain import MAY_BE_ANALYSED, Kind, StoredEvent
from monitor.store.ledger import Ledger
from monitor.store.models import Checkpoint, Experiment, now

log = logging.getLogger(__name__)
_TURN_SECONDS = 0.5  # after which other experiments get their turn, and a decision is not kept waiting
_FAILURES_BEFORE_ALERT = 3
_WAITING = Experiment.last_input > Experiment.analysed


def waiting(context: Context, *, even_if_leased: bool = False) -> list[str]:
    query = select(Experiment.name).where(_WAITING, *([] if even_if_leased else [_unleased()]))
    with context.database.reading(snapshot=False) as connection:
        return list(connection.scalars(query.order_by(Experiment.last_data_at)))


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
    try:
        with context.database.reading() as connection:
            ledger = Ledger.of(connection, name)
            steps = list(_steps(ledger))
        _commit(context, name, ledger.experiment.analysed, steps)
    except DBAPIError:
        raise
    except Exception as error:
        log.error("Analysing %s failed: %s", name, for_the_log(error))
        _record_failure(context, name)
        return False
    return True


def step_for(ledger: Ledger, state: State, entry: StoredEvent, versions: list[StoredEvent]) -> tuple[Protocol, Step]:
    event = input_of(entry, versions, partial(ledger.revisions_of, entry), partial(ledger.history, last=entry.number))
    return event.protocol, advance(state, event)


def record(ledger: Ledger, entry: StoredEvent, step: Step) -> None:
    """Append the analysis of an event, and whatever follows from it with its alerts."""
    facts = analysis_events.analysis_facts(entry, step) | {"version": __version__}
    ledger.append(
        Kind.ANALYSIS,
        SCHEDULER,
        facts,
        {analysis_events.RESULTS: analysis_events.analysis_results(step)},
        analysed=entry.number,
    )
    for kind, consequence in analysis_events.consequences(entry, step):
        outbox.cancel_waiting(ledger, [Kind.LAPSE, Kind.RESTORATION])  # they would now be out of date
        outbox.queue(ledger, ledger.append(kind, SCHEDULER, consequence))
    if entry.kind == Kind.UPGRADE:
        _tell_of_upgrade(ledger, entry)


def finish_upgrades(context: Context) -> None:
    """Redraw the experiments that a migration has left without results, so that nobody finds them missing."""
    bare = select(Experiment.name).outerjoin(Checkpoint).where(Checkpoint.experiment_id.is_(None))
    with context.database.reading(snapshot=False) as connection:
        names = connection.scalars(bare.where(_WAITING, Experiment.analysed > 0)).all()
    for name in names:
        catch_up(context, name)


def _tell_of_upgrade(ledger: Ledger, upgrade: StoredEvent) -> None:
    if upgrade.facts["stated"]:
        outbox.queue(ledger, upgrade)
    if moved := upgrades.carry_over(AuditTrail.of(ledger)).moved:
        facts = {"of": upgrade.number, "hypotheses": list(moved)}
        outbox.queue(ledger, ledger.append(Kind.MOVED, SCHEDULER, facts, {analysis_events.RESULTS: moved}))


def _analysed_state(ledger: Ledger) -> State:
    """The first analysis after an upgrade starts from the earlier version's record."""
    upgraded = ledger.entries([Kind.UPGRADE], limit=1, newest_first=True)
    if upgraded and not ledger.entries([Kind.ANALYSIS], after=upgraded[0].number, limit=1):
        return upgrades.carry_over(AuditTrail.of(ledger)).state
    return checkpoints.load(ledger)


def _unleased() -> ColumnElement[bool]:
    return or_(Experiment.lease_until.is_(None), Experiment.lease_until < now())


def _steps(ledger: Ledger) -> Iterator[tuple[StoredEvent, Protocol, Step]]:
    state, protocols = _analysed_state(ledger), ledger.protocols()
    after, deadline = ledger.experiment.analysed, time.monotonic() + _TURN_SECONDS
    while entries := ledger.entries(MAY_BE_ANALYSED, after=after, limit=100):
        for entry in filter(lambda entry: entry.needs_analysis, entries):
            protocol, step = step_for(ledger, state, entry, protocols)
            state = step.state
            yield entry, protocol, step
            if step.decided or time.monotonic() > deadline:
                return
        after = entries[-1].number


def _commit(context: Context, name: str, analysed: int, steps: list[tuple[StoredEvent, Protocol, Step]]) -> None:
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, name, lock=True)
        if steps and ledger.experiment.analysed == analysed:  # or else another worker got there first
            for entry, _, step in steps:
                record(ledger, entry, step)
            checkpoints.save(ledger, steps[-1][1], steps[-1][2].state)
        ledger.update(lease_holder=None, lease_until=None, failures=0)


def _record_failure(context: Context, name: str) -> None:
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, name, lock=True)
        failures = ledger.experiment.failures + 1
        # A lease with no holder is a pause before the next try.
        pause = timedelta(seconds=min(4 ** min(failures - 1, 6), 3600))
        ledger.update(failures=failures, lease_holder=None, lease_until=now() + pause)
        if failures == _FAILURES_BEFORE_ALERT:
            outbox.queue(ledger, ledger.append(Kind.FAILURE, SCHEDULER, {"attempts": failures, "version": __version__}))
