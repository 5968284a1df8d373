"""Telling a lab that no data have arrived for a while, on the channels that asked for it."""

from sqlalchemy import or_, select, update

from monitor import events
from monitor.services.context import Context
from monitor.services.people.access import SCHEDULER
from monitor.services.pipeline import outbox
from monitor.store import checkpoints
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Experiment, now

_NOT_YET_TOLD = (
    select(Channel.id, Channel.quiet_days, Experiment.name, Experiment.last_data_at)
    .join(Experiment)
    .where(Channel.active, Channel.quiet_days.is_not(None), ~Experiment.closed)
    .where(or_(Channel.quiet_told_at.is_(None), Channel.quiet_told_at < Experiment.last_data_at))
)


def queue_alerts(context: Context) -> None:
    """Queue one alert on each such channel for each spell without data."""
    with context.database.reading(snapshot=False) as connection:
        channels = connection.execute(_NOT_YET_TOLD).all()
    for channel in channels:
        if (now() - channel.last_data_at).days < channel.quiet_days:
            continue
        with context.database.writing() as connection:
            ledger = Ledger.of(connection, channel.name, lock=True)
            # Data may have arrived meanwhile, or another worker may have been here.
            if connection.execute(_NOT_YET_TOLD.where(Channel.id == channel.id)).first() == channel:
                _tell(ledger, channel.id, channel.quiet_days)


def _tell(ledger: Ledger, channel: int, days: int) -> None:
    # After a decision to stop, no data are what is wanted.
    results = checkpoints.load_overview(ledger)
    if results is None or not results.stop:
        outbox.queue(ledger, ledger.append(events.Silence(days=days), SCHEDULER), [channel])
    ledger.connection.execute(update(Channel).where(Channel.id == channel).values(quiet_told_at=now()))
