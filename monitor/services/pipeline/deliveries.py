"""Emptying the outbox: at least once, under a stable id, with back-off over days."""

import logging
import random
import threading
from concurrent import futures
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import or_, select, update
from sqlalchemy.exc import DBAPIError

from monitor.alerts import TRANSPORTS
from monitor.alerts.base import Alert, Gone, Undelivered
from monitor.services.context import Context
from monitor.services.people.access import SCHEDULER
from monitor.services.pipeline import alert_messages, audience, background, outbox
from monitor.services.reading.view import note_viewing
from monitor.store import checkpoints
from monitor.store.chain import Kind
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Experiment, Outbox, now

log = logging.getLogger(__name__)
_HOUR = 3600
WAITS = (1, 5, 30, 120, 600, _HOUR / 2, *(hours * _HOUR for hours in (1, 2, 4, 6, 6, 6, *[12] * 12)))
"""Seconds before each further attempt: a week in all."""


def due(context: Context) -> list[Any]:
    """List each alert's `id`, `channel_id` and `kind`. First attempts go first, so that dead receivers delay no one."""
    query = select(Outbox.id, Outbox.channel_id, Channel.kind).join(Channel).where(Outbox.due_at <= now())
    with context.database.reading(snapshot=False) as connection:
        return list(connection.execute(query.order_by(Outbox.attempts, Outbox.event).limit(1000)))


def attempt(
    context: Context, alert_id: str, *, held: bool = False, leaving: threading.Event | None = None
) -> Undelivered | None:
    """Try once to deliver an alert, and return the failure if there was one.

    Moving `due_at` on is the lease. It is renewed for as long as the receiver takes, which may be minutes.
    If this process dies, or sets `leaving` because it must end, the lease runs out and the alert falls due again.
    """
    row = _claim(context, alert_id, held=held)
    if row is None:
        return None
    link = context.link(f"/experiments/{row.name}")
    with context.database.reading() as connection:
        ledger = Ledger.of(connection, row.name)
        [entry] = ledger.entries(after=row.event - 1, limit=1)
        may_be_told = entry.kind in audience.KINDS_FOR_THE_BLIND or audience.may_hold_evidence(ledger, alert_id)
        alert, shows_evidence = alert_messages.compose(ledger, entry, alert_id, link)
    if not may_be_told:
        _withhold(context, alert_id)
        return None
    sending = background.start(lambda: _send(context, row, alert))
    renew_every = min(context.settings.lease_seconds / 4, 5)
    while futures.wait([sending], renew_every).not_done:
        if leaving and leaving.is_set():
            return None
        _renew_lease(context, row)
    failure = sending.result()
    _settle(context, row, failure, last_try=entry.kind == Kind.TEST, shows_evidence=shows_evidence)
    return failure


def _lease_end(context: Context) -> datetime:
    return now() + timedelta(seconds=context.settings.lease_seconds)


def _claim(context: Context, alert_id: str, *, held: bool) -> Any:
    """Take the lease, and return what sending needs. Return None if the alert is not due, or another worker has it."""
    lease_end = _lease_end(context)
    claim = update(Outbox).where(Outbox.id == alert_id, Outbox.due_at <= (lease_end if held else now()))
    claim = claim.values(due_at=lease_end, tried_at=now(), attempts=Outbox.attempts + 1)
    alert = select(Outbox.id, Outbox.event, Outbox.attempts, Outbox.channel_id)
    alert = alert.add_columns(Channel.kind, Channel.target, Channel.secret, Experiment.name)
    alert = alert.select_from(Outbox).join(Channel).join(Experiment).where(Outbox.id == alert_id)
    with context.database.writing() as connection:
        if not connection.execute(claim).rowcount:
            return None
        return connection.execute(alert).one()


def _withhold(context: Context, alert_id: str) -> None:
    """End an alert unsent, because its mere arrival would tell a "stop only" channel about the evidence."""
    unsent = update(Outbox).where(Outbox.id == alert_id, Outbox.status == "waiting")
    with context.database.writing() as connection:
        connection.execute(unsent.values(status="withheld", due_at=None, error=None, reply=None))


def _renew_lease(context: Context, row: Any) -> None:
    ours = update(Outbox).where(Outbox.id == row.id, Outbox.status == "waiting", Outbox.attempts == row.attempts)
    # The receiver may have the alert already, so a database that is away for a moment must not end the attempt.
    with suppress(DBAPIError), context.database.writing() as connection:
        connection.execute(ours.values(due_at=_lease_end(context)))


def _send(context: Context, row: Any, alert: Alert) -> Undelivered | None:
    try:
        TRANSPORTS[row.kind].send(alert, row.target, row.secret, context.settings)
    except Exception as error:
        # Whatever goes wrong must back off and show on the page. Only our own messages are sure to hold no secret.
        failure = error if isinstance(error, Undelivered) else Undelivered(f"Sending failed ({type(error).__name__}).")
        log.warning("Alert %s of %s was not delivered: %s", row.id, row.name, failure)
        return failure
    return None


def queue_silences(context: Context) -> None:
    """Once for each spell without data, on the channels that asked for it."""
    untold = or_(Channel.quiet_told_at.is_(None), Channel.quiet_told_at < Experiment.last_data_at)
    query = select(Channel.id, Channel.quiet_days, Experiment.name, Experiment.last_data_at).join(Experiment)
    query = query.where(Channel.active, Channel.quiet_days.is_not(None), ~Experiment.closed, untold)
    with context.database.reading(snapshot=False) as connection:
        quiet = [row for row in connection.execute(query) if (now() - row.last_data_at).days >= row.quiet_days]
    for row in quiet:
        with context.database.writing() as connection:
            ledger = Ledger.of(connection, row.name, lock=True)
            if connection.execute(query.where(Channel.id == row.id)).first() != row:
                continue
            results = checkpoints.load_overview(ledger)
            if results is None or not results.stop:
                outbox.queue(ledger, ledger.append(Kind.SILENCE, SCHEDULER, {"days": row.quiet_days}), [row.id])
            connection.execute(update(Channel).where(Channel.id == row.id).values(quiet_told_at=now()))


def _settle(context: Context, row: Any, failure: Undelivered | None, *, last_try: bool, shows_evidence: bool) -> None:
    """Store how the attempt went. An alert that is delivered or given up also goes on the record."""
    changes = _outcome(row.attempts, failure, last_try=last_try)
    unsettled = update(Outbox).where(Outbox.id == row.id, Outbox.status == "waiting")
    if failure:
        # If our lease ran out and another worker is trying, the outcome is for that one to store.
        unsettled = unsettled.where(Outbox.attempts == row.attempts)
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, row.name, lock=True)
        if not connection.execute(unsettled.values(changes)).rowcount or changes["status"] == "waiting":
            return
        facts = {"alert": row.id, "about": row.event, "channel": row.channel_id, "via": row.kind}
        ledger.append(Kind.ALERT, SCHEDULER, facts | {"attempts": row.attempts, "delivered": failure is None})
        if shows_evidence and not failure:
            note_viewing(ledger, f"{row.kind} channel {row.channel_id}")
        if isinstance(failure, Gone):
            outbox.end_channel(ledger, SCHEDULER, row.channel_id, row.kind, gone=True)


def _outcome(attempts: int, failure: Undelivered | None, *, last_try: bool) -> dict[str, Any]:
    """Return the outbox row's new values."""
    if failure is None:
        return {"status": "delivered", "due_at": None, "error": None, "reply": None}
    why = {"error": str(failure), "reply": failure.reply or None}
    if failure.permanent or last_try or attempts > len(WAITS):
        return why | {"status": "failed", "due_at": None}
    wait = max(WAITS[attempts - 1] * random.uniform(0.8, 1.2), min(failure.retry_after, 6 * _HOUR))
    return why | {"status": "waiting", "due_at": now() + timedelta(seconds=wait)}
