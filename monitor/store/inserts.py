"""Adding a row whose id the database chooses."""

from typing import Any

from sqlalchemy import Connection, insert

from monitor.store.models import Base


def add_row(connection: Connection, table: type[Base], **values: Any) -> int:
    """Insert a row and return its id. This needs no RETURNING, which SQLite lacks before 3.35."""
    key = connection.execute(insert(table).values(values)).inserted_primary_key
    assert key is not None
    return key[0]
