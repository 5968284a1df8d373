"""Alerts are queued in the transaction of the event that they tell of, so neither exists without the other."""

import uuid
from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import and_, func, insert, select, update

from monitor.store.chain import Kind, StoredEvent
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Event, Outbox, now


def queue(
    ledger: Ledger, entry: StoredEvent, channels: Sequence[int] | None = None, *, held_for: float = 0
) -> list[str]:
    """For every channel, unless some are named. `held_for` keeps workers off, for a caller who will send it."""
    if channels is None:
        channels = ledger.connection.scalars(
            select(Channel.id).where(Channel.experiment_id == ledger.id, Channel.active)
        ).all()
    ids = [f"msg_{uuid.uuid4().hex}" for _ in channels]
    common = {"experiment_id": ledger.id, "event": entry.number, "due_at": now() + timedelta(seconds=held_for)}
    if ids:
        ledger.connection.execute(
            insert(Outbox), [common | {"id": id_, "channel_id": c} for id_, c in zip(ids, channels, strict=True)]
        )
    return ids


def end_channel(ledger: Ledger, actor: str, number: int, kind: str, **why: object) -> None:
    """Switch a channel off, and cancel what waits for it. `why` adds facts to the event."""
    ledger.connection.execute(update(Channel).where(Channel.id == number).values(active=False, secret=None))
    unsent = update(Outbox).where(Outbox.channel_id == number, Outbox.status == "waiting")
    ledger.connection.execute(unsent.values(status="cancelled", due_at=None))
    ledger.append(Kind.CHANNEL, actor, {"channel": number, "via": kind, "active": False} | why)


def test_under_way(ledger: Ledger, channel: int) -> bool:
    """Say whether a test of this channel is waiting for its receiver. A test is tried once, so none waits to retry."""
    tests = select(Outbox.id).join(Event).where(Outbox.channel_id == channel, Event.kind == str(Kind.TEST))
    return ledger.connection.scalar(tests.where(Outbox.due_at > now()).limit(1)) is not None


def cancel_waiting(ledger: Ledger, kinds: Collection[Kind]) -> None:
    """Give up the alerts of these kinds that have not been delivered, because they are no longer true."""
    events = select(Event.number).where(Event.experiment_id == ledger.id, Event.kind.in_(list(map(str, kinds))))
    waiting = update(Outbox).where(Outbox.experiment_id == ledger.id, Outbox.status == "waiting")
    ledger.connection.execute(
        waiting.where(Outbox.event.in_(events)).values(status="cancelled", due_at=None, error=None)
    )


def last_queued(ledger: Ledger, kind: Kind) -> str | None:
    """When the newest alert of this kind was queued."""
    joined = select(func.max(Event.at)).join(
        Outbox, and_(Outbox.experiment_id == Event.experiment_id, Outbox.event == Event.number)
    )
    return ledger.connection.scalar(joined.where(Outbox.experiment_id == ledger.id, Event.kind == str(kind)))
