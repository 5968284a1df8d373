"""Sending alerts: the last step from upload to alert. The scheduler calls `attempt` for each that is `due`.

An alert is sent at least once, under a stable id, in its turn on its channel, with back-off over days.
"""

import logging
import random
import threading
from concurrent import futures
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import select, update
from sqlalchemy.exc import DBAPIError

from monitor import events
from monitor.alerts import TRANSPORTS
from monitor.alerts.base import Alert, Gone, Undelivered
from monitor.services.context import Context
from monitor.services.people.access import SCHEDULER
from monitor.services.pipeline import alert_messages, audience, background, outbox, turns
from monitor.services.reading.view import note_viewing
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Experiment, Outbox, now

log = logging.getLogger(__name__)
_HOUR = 3600
WAITS = (1, 5, 30, 120, 600, _HOUR / 2, *(hours * _HOUR for hours in (1, 2, 4, 6, 6, 6, *[12] * 12)))
"""Seconds before each further attempt: a week in all."""


class Claimed(NamedTuple):
    """An alert on which this worker holds the lease, with what sending it needs."""

    id: str
    event_number: int
    attempts: int
    """This one included."""
    channel_id: int
    via: str
    target: str
    secret: str | None
    experiment: str


def due(context: Context) -> list[Any]:
    """List the `id`, `channel_id` and `via` of each channel's next alert, if it may be sent now.

    First attempts go first, so that dead receivers delay no one.
    """
    with context.database.reading(snapshot=False) as connection:
        alerts = turns.next_of_each_channel(connection)
    return sorted(alerts, key=lambda alert: (alert.attempts, alert.event))


def attempt(
    context: Context, alert_id: str, *, held: bool = False, leaving: threading.Event | None = None
) -> Undelivered | None:
    """Try once to deliver an alert, and return the failure if there was one.

    Moving `due_at` on is the lease. It is renewed for as long as the receiver takes, which may be minutes.
    If this process dies, or sets `leaving` because it must end, the lease runs out and the alert falls due again.
    """
    # 1. Take the lease.
    claimed = _claim(context, alert_id, held=held)
    if claimed is None:
        return None

    # 2. Write the message, with as much as this channel may be told just now.
    with context.database.reading() as connection:
        ledger = Ledger.of(connection, claimed.experiment)
        event = ledger.event(claimed.event_number)
        assert isinstance(event, events.Alerted)  # the outbox takes no other
        tab = "/committee" if isinstance(event, events.Analysis) else ""
        link = context.link(f"/experiments/{claimed.experiment}{tab}")
        sighted = audience.may_hold_evidence(ledger, alert_id)
        message = alert_messages.compose(ledger, event, alert_id, link, sighted=sighted)
    if message is None:
        _withhold(context, alert_id)
        return None

    # 3. Send it, and keep the lease for as long as that takes.
    sending = background.start(lambda: _send(context, claimed, message.alert))
    renew_every = min(context.settings.lease_seconds / 4, 5)
    while futures.wait([sending], renew_every).not_done:
        if leaving and leaving.is_set():
            return None
        _renew_lease(context, claimed)

    # 4. Store how it went.
    failure = sending.result()
    if isinstance(failure, Gone) and event.kind not in events.ALERTS_FOR_THE_BLIND:
        # The blind would see the channel being switched off, so that waits for the next alert that they may know of.
        failure = Undelivered("The receiver answered 410 (gone for good).", reply=failure.reply, permanent=True)
    _settle(context, claimed, event, failure, shows_evidence=message.shows_evidence)
    return failure


def _lease_end(context: Context) -> datetime:
    return now() + timedelta(seconds=context.settings.lease_seconds)


def _claim(context: Context, alert_id: str, *, held: bool) -> Claimed | None:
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
        return Claimed._make(connection.execute(alert).one())


def _withhold(context: Context, alert_id: str) -> None:
    """End an alert unsent, because its mere arrival would tell a "stop only" channel about the evidence."""
    unsent = update(Outbox).where(Outbox.id == alert_id, Outbox.status == "waiting")
    with context.database.writing() as connection:
        connection.execute(unsent.values(status="withheld", due_at=None, error=None, reply=None))


def _renew_lease(context: Context, claimed: Claimed) -> None:
    ours = update(Outbox).where(
        Outbox.id == claimed.id, Outbox.status == "waiting", Outbox.attempts == claimed.attempts
    )
    # The receiver may have the alert already, so a database that is away for a moment must not end the attempt.
    with suppress(DBAPIError), context.database.writing() as connection:
        connection.execute(ours.values(due_at=_lease_end(context)))


def _send(context: Context, claimed: Claimed, alert: Alert) -> Undelivered | None:
    try:
        TRANSPORTS[claimed.via].send(alert, claimed.target, claimed.secret, context.settings)
    except Exception as error:
        # Whatever goes wrong must back off and show on the page. Only our own messages are sure to hold no secret.
        failure = error if isinstance(error, Undelivered) else Undelivered(f"Sending failed ({type(error).__name__}).")
        log.warning("Alert %s of %s was not delivered: %s", claimed.id, claimed.experiment, failure)
        return failure
    return None


def _settle(
    context: Context, claimed: Claimed, event: events.Alerted, failure: Undelivered | None, *, shows_evidence: bool
) -> None:
    """Store how the attempt went. An alert that is delivered or given up also goes on the record."""
    changes = _outcome(claimed.attempts, failure, last_try=_is_last_try(event))
    unsettled = update(Outbox).where(Outbox.id == claimed.id, Outbox.status == "waiting")
    if failure:
        # If our lease ran out and another worker is trying, the outcome is for that one to store.
        unsettled = unsettled.where(Outbox.attempts == claimed.attempts)
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, claimed.experiment, lock=True)
        was_ours = connection.execute(unsettled.values(changes)).rowcount > 0
        if not was_ours or changes["status"] == "waiting":
            return
        # Any event would take a number, from which the blind could tell that a hidden one had been alerted.
        if event.kind in events.ALERTS_FOR_THE_BLIND:
            _record(ledger, claimed, failure)
        if shows_evidence and not failure:
            note_viewing(ledger, f"{claimed.via} channel {claimed.channel_id}")


def _is_last_try(event: events.Alerted) -> bool:
    if isinstance(event, events.Consequence):
        return False
    # Waiting for its turn counts towards an alert's week, or a dead receiver's queue would grow without end.
    age = now() - datetime.fromisoformat(event.at)
    return isinstance(event, events.ChannelTest) or age > timedelta(seconds=sum(WAITS))


def _record(ledger: Ledger, claimed: Claimed, failure: Undelivered | None) -> None:
    alert = events.Alert(
        alert=claimed.id,
        about=claimed.event_number,
        channel=claimed.channel_id,
        via=claimed.via,
        attempts=claimed.attempts,
        delivered=failure is None,
    )
    ledger.append(alert, SCHEDULER)
    if isinstance(failure, Gone):
        outbox.end_channel(ledger, SCHEDULER, claimed.channel_id, claimed.via, gone=True)


def _outcome(attempts: int, failure: Undelivered | None, *, last_try: bool) -> dict[str, Any]:
    """Return the outbox row's new values."""
    if failure is None:
        return {"status": "delivered", "due_at": None, "error": None, "reply": None}
    why = {"error": str(failure), "reply": failure.reply or None}
    if failure.permanent or last_try or attempts > len(WAITS):
        return why | {"status": "failed", "due_at": None}
    our_wait = WAITS[attempts - 1] * random.uniform(0.8, 1.2)  # so that alerts that failed together spread out
    their_wait = min(failure.retry_after, 6 * _HOUR)
    wait = max(our_wait, their_wait)
    return why | {"status": "waiting", "due_at": now() + timedelta(seconds=wait)}
