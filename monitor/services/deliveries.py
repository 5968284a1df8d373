"""Emptying the outbox: at least once, under a stable id, with back-off over days."""

import logging
import random
from datetime import timedelta
from typing import Any

from sqlalchemy import or_, select, update

from monitor.alerts import TRANSPORTS
from monitor.alerts.base import Undelivered
from monitor.services import notices, outbox
from monitor.services.access import SCHEDULER
from monitor.services.context import Context
from monitor.services.view import note_viewing
from monitor.store import checkpoints
from monitor.store.chain import Kind
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Experiment, Outbox, now

log = logging.getLogger(__name__)
_HOUR = 3600
WAITS = (1, 5, 30, 120, 600, _HOUR / 2, *(hours * _HOUR for hours in (1, 2, 4, 6, 6, 6, *[12] * 12)))
"""Seconds before each further attempt: a week in all."""


def due(context: Context) -> list[tuple[str, int]]:
    """Each alert with its channel. First attempts go first, so that dead receivers delay no one."""
    query = select(Outbox.id, Outbox.channel_id).where(Outbox.due_at <= now()).order_by(Outbox.attempts, Outbox.event)
    with context.database.reading(snapshot=False) as connection:
        return [(row.id, row.channel_id) for row in connection.execute(query.limit(1000))]


def attempt(context: Context, alert_id: str, *, held: bool = False) -> Undelivered | None:
    """Moving `due_at` on is the lease: if this process dies, the alert falls due again."""
    lease = now() + timedelta(seconds=context.settings.lease_seconds)
    claim = update(Outbox).where(Outbox.id == alert_id, Outbox.due_at <= (lease if held else now()))
    with context.database.writing() as connection:
        if not connection.execute(claim.values(due_at=lease, tried_at=now(), attempts=Outbox.attempts + 1)).rowcount:
            return None
        columns = (
            Outbox.id,
            Outbox.event,
            Outbox.attempts,
            Outbox.channel_id,
            Channel.kind,
            Channel.target,
            Channel.secret,
        )
        joined = select(*columns, Experiment.name).select_from(Outbox).join(Channel).join(Experiment)
        row = connection.execute(joined.where(Outbox.id == alert_id)).one()
    link = context.link(f"/experiments/{row.name}")
    with context.database.reading() as connection:
        ledger = Ledger.of(connection, row.name)
        [entry] = ledger.entries(after=row.event - 1, limit=1)
        alert, shows_evidence = notices.compose(ledger, entry, alert_id, link)
    failure = None
    try:
        TRANSPORTS[row.kind].send(alert, row.target, row.secret, context.settings)
    except Exception as error:
        # Whatever goes wrong must back off and show on the page. Only our own messages are sure to hold no secret.
        failure = error if isinstance(error, Undelivered) else Undelivered(f"Sending failed ({type(error).__name__}).")
        log.warning("Alert %s of %s was not delivered: %s", alert_id, row.name, failure)
    _settle(context, row, failure, last_try=entry.kind == Kind.TEST, shows_evidence=shows_evidence)
    return failure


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
            if not (checkpoints.load_overview(ledger) or {}).get("stop"):
                outbox.queue(ledger, ledger.append(Kind.SILENCE, SCHEDULER, {"days": row.quiet_days}), [row.id])
            connection.execute(update(Channel).where(Channel.id == row.id).values(quiet_told_at=now()))


def _settle(context: Context, row: Any, failure: Undelivered | None, *, last_try: bool, shows_evidence: bool) -> None:
    changes: dict[str, Any] = {
        "status": "failed" if failure else "delivered",
        "due_at": None,
        "error": failure and str(failure),
    }
    if failure and not (failure.permanent or last_try or row.attempts > len(WAITS)):
        wait = max(WAITS[row.attempts - 1] * random.uniform(0.8, 1.2), min(failure.retry_after, 6 * _HOUR))
        changes |= {"status": "waiting", "due_at": now() + timedelta(seconds=wait)}
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, row.name, lock=True)
        unsettled = update(Outbox).where(Outbox.id == row.id, Outbox.status == "waiting")
        if connection.execute(unsettled.values(changes)).rowcount and changes["status"] != "waiting":
            facts = {
                "alert": row.id,
                "about": row.event,
                "channel": row.channel_id,
                "via": row.kind,
                "attempts": row.attempts,
            }
            ledger.append(Kind.ALERT, SCHEDULER, facts | {"delivered": failure is None})
            if shows_evidence and not failure:
                note_viewing(ledger, f"{row.kind} channel {row.channel_id}")
