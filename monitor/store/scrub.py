"""Overwriting the bytes that erased rows leave behind.

That cannot be done inside the erasure's transaction, so the transaction leaves a note that it is owed. Whoever comes
next can then finish it, even after a crash.
"""

import secrets
import time

from sqlalchemy import Connection, update

from monitor.store import notes
from monitor.store.database import Database
from monitor.store.models import Note

_REWRITE = "rewrite"
_EMPTY_LOG = "empty-log"
_PAUSE_SECONDS = 0.05


def owe(connection: Connection) -> None:
    """The random part keeps a scrub that began before this erasure from counting for it."""
    notes.write(connection, notes.SCRUB, f"{_REWRITE} {secrets.token_hex(8)}")


def finish(database: Database, tries: int = 1) -> bool:
    """Do what is owed, if anything. Returns False if a reader stood in the way, so that it is still owed."""
    for attempt in range(tries):
        if attempt:
            time.sleep(_PAUSE_SECONDS)  # with no lock held
        if _try_to_finish(database):
            return True
    return False


def _try_to_finish(database: Database) -> bool:
    with database.reading(snapshot=False) as connection:
        owed = notes.read(connection, notes.SCRUB)
    if not owed:
        return True
    if owed.startswith(_REWRITE):
        # This is noted as done, since each rewrite adds a copy of the database to a log that cannot be emptied yet.
        _rewrite(database)
        still_owed = owed.replace(_REWRITE, _EMPTY_LOG)
        _replace_note(database, owed, still_owed)
        owed = still_owed
    if database.is_sqlite and not _empty_log(database):
        return False
    return _replace_note(database, owed, "")


def _rewrite(database: Database) -> None:
    """Neither database waits for readers here. ANALYZE renews PostgreSQL's statistics, which quote sample values."""
    with database.outside_a_transaction() as connection:
        connection.exec_driver_sql("VACUUM" if database.is_sqlite else "VACUUM (ANALYZE) revision, detail, checkpoint")


def _empty_log(database: Database) -> bool:
    with database.outside_a_transaction() as connection:
        # A checkpoint keeps every writer out for as long as it waits for a reader, so it must not wait.
        patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience}")


def _replace_note(database: Database, old: str, new: str) -> bool:
    with database.writing() as connection:
        unchanged = update(Note).where(Note.key == notes.SCRUB, Note.value == old)
        return bool(connection.execute(unchanged.values(value=new)).rowcount)
