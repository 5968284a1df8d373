"""Which of a channel's waiting alerts goes next.

They go in the order of their events, so that the last one to arrive is the latest news. An alert that has failed
pauses before its next attempt, perhaps for hours, and `_may_overtake` says which few need not wait for that.
"""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Row, select

from monitor import events
from monitor.store.models import Channel, Event, Outbox, now

_OF_THE_DECISION = (events.Decision.kind, events.Lapse.kind, events.Restoration.kind)


def next_of_each_channel(connection: Connection) -> list[Row[Any]]:
    """Return at most one alert for each channel: the one that may be sent now."""
    with_work = select(Outbox.channel_id).where(Outbox.due_at <= now())
    query = select(Outbox.id, Outbox.channel_id, Outbox.event, Outbox.attempts, Outbox.due_at, Outbox.error)
    query = query.add_columns(Event.kind, Channel.kind.label("via")).select_from(Outbox).join(Event).join(Channel)
    query = query.where(Outbox.due_at.is_not(None), Outbox.channel_id.in_(with_work))
    queues: dict[int, list[Any]] = defaultdict(list)
    for alert in connection.execute(query):
        queues[alert.channel_id].append(alert)
    found = map(_next_in, queues.values())
    return [alert for alert in found if alert is not None]


def _next_in(queue: list[Row[Any]]) -> Row[Any] | None:
    kinds_held_up: set[str] = set()
    for alert in sorted(queue, key=lambda alert: alert.event):
        has_its_turn = all(_may_overtake(alert.kind, earlier) for earlier in kinds_held_up)
        if has_its_turn and alert.due_at <= now():
            return alert
        if alert.kind == events.ChannelTest.kind:
            continue  # whoever asked for it is sending it, outside the queue
        if has_its_turn and alert.error is None:
            return None  # its first attempt is under way
        kinds_held_up.add(alert.kind)
    return None


def _may_overtake(kind: str, earlier_kind: str) -> bool:
    if earlier_kind == events.Decision.kind:
        return False
    # A receiver may refuse just one kind of alert, for a week. That must not keep a lab from hearing "stop".
    if kind in _OF_THE_DECISION:
        return True
    # The blind can see that an alert is late, and would infer the hidden one ahead of it.
    return earlier_kind not in events.ALERTS_FOR_THE_BLIND
