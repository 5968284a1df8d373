"""Facts about the installation as a whole."""

from sqlalchemy import Connection, select, update

from monitor.store.models import Note

# A migration adds a row for each.
BASE_URL = "base_url"
COOKIE_KEY = "cookie_key"
HEARTBEAT = "heartbeat"
SCRUB = "scrub"


def read(connection: Connection, key: str) -> str:
    return connection.scalar(select(Note.value).where(Note.key == key)) or ""


def write(connection: Connection, key: str, value: str) -> None:
    connection.execute(update(Note).where(Note.key == key).values(value=value))
