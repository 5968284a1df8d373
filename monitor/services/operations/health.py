"""Whether the installation is doing its job."""

from datetime import datetime, timedelta

from monitor.services.context import Context
from monitor.store import notes
from monitor.store.models import now

BEAT_SECONDS = 10
STALLED_AFTER = timedelta(seconds=6 * BEAT_SECONDS)


def beat(context: Context) -> None:
    with context.database.writing() as connection:
        notes.write(connection, notes.HEARTBEAT, now().isoformat())


def scheduler_runs(context: Context) -> bool:
    with context.database.reading(snapshot=False) as connection:
        last = notes.read(connection, notes.HEARTBEAT)
    return bool(last) and now() - datetime.fromisoformat(last) < STALLED_AFTER
