"""Queueing alerts: the third step from upload to alert. `deliveries` takes the next.

An alert is queued in the transaction of the event that it tells of, so neither exists without the other.
"""

import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import and_, func, insert, select, update

from monitor import events
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Event, Outbox, now


def queue(
    ledger: Ledger, event: events.Alerted, channels: Sequence[int] | None = None, *, held_for: float = 0
) -> list[str]:
    """Queue an alert for every channel, unless some are named, and return the alerts' ids.

    For `held_for` seconds no worker takes them, so that the caller can send them itself.
    """
    if channels is None:
        in_use = select(Channel.id).where(Channel.experiment_id == ledger.id, Channel.active)
        channels = ledger.connection.scalars(in_use).all()
    due_at = now() + timedelta(seconds=held_for)
    ids = []
    for channel in channels:
        alert_id = f"msg_{uuid.uuid4().hex}"
        ledger.connection.execute(
            insert(Outbox).values(
                id=alert_id, experiment_id=ledger.id, event=event.number, channel_id=channel, due_at=due_at
            )
        )
        ids.append(alert_id)
    return ids


def committees_channels(ledger: Ledger) -> Sequence[int]:
    query = select(Channel.id).where(Channel.experiment_id == ledger.id, Channel.active, Channel.committee)
    return ledger.connection.scalars(query).all()


def end_channel(ledger: Ledger, actor: str, number: int, kind: str, *, gone: bool = False) -> None:
    """Switch a channel off, and cancel what waits for it. `gone` means that its receiver answered 410."""
    ledger.connection.execute(update(Channel).where(Channel.id == number).values(active=False, secret=None))
    unsent = update(Outbox).where(Outbox.channel_id == number, Outbox.status == "waiting")
    ledger.connection.execute(unsent.values(status="cancelled", due_at=None))
    ledger.append(events.ChannelEnded(channel=number, via=kind, active=False, gone=gone or None), actor)


def test_under_way(ledger: Ledger, channel: int) -> bool:
    """Say whether a test of this channel is waiting for its receiver. A test is tried once, so none waits to retry."""
    tests = select(Outbox.id).join(Event).where(Outbox.channel_id == channel, Event.kind == events.ChannelTest.kind)
    return ledger.connection.scalar(tests.where(Outbox.due_at > now()).limit(1)) is not None


def cancel_waiting(ledger: Ledger, *classes: type[events.Alerted]) -> None:
    """Give up the alerts of such events that have not been delivered, because they are no longer true."""
    kinds = [cls.kind for cls in classes]
    numbers = select(Event.number).where(Event.experiment_id == ledger.id, Event.kind.in_(kinds))
    waiting = update(Outbox).where(
        Outbox.experiment_id == ledger.id, Outbox.status == "waiting", Outbox.event.in_(numbers)
    )
    ledger.connection.execute(waiting.values(status="cancelled", due_at=None, error=None))


def was_queued_within(ledger: Ledger, cls: type[events.Alerted], span: timedelta) -> bool:
    """Say whether an alert of such an event was queued less than this long ago."""
    newest = select(func.max(Event.at)).join(
        Outbox, and_(Outbox.experiment_id == Event.experiment_id, Outbox.event == Event.number)
    )
    at = ledger.connection.scalar(newest.where(Outbox.experiment_id == ledger.id, Event.kind == cls.kind))
    return at is not None and now() - datetime.fromisoformat(at) < span
