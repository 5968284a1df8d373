"""Backups. One is a SQLite database whichever kind it came from, so it also moves data between kinds."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, func, insert, inspect, select, text

from monitor.errors import Conflict, Refusal
from monitor.services.context import Context
from monitor.services.people.access import Actor, require_operator
from monitor.services.pipeline import analyses
from monitor.store.database import Database
from monitor.store.models import Account, Base, Experiment

_SQLITE_HEADER = b"SQLite format 3"


def back_up(context: Context, actor: Actor, target: Path) -> None:
    """Copy one consistent moment of the database, while the service goes on."""
    require_operator(actor)
    if target.exists():
        raise Conflict(f"{target} exists. Choose a new name, so that no backup is lost.")
    # Built beside its place and then moved, so that half a backup never has a backup's name.
    with tempfile.TemporaryDirectory(dir=target.resolve().parent) as folder:
        draft = Path(folder) / "backup.db"
        if context.database.is_sqlite:
            context.database.copy_to(draft)
        else:
            with context.database.reading() as original, Database.at(Path(folder) / "copy.db") as copy:
                copy.migrate()
                with copy.writing() as connection:
                    _copy(original, connection)
                copy.copy_to(draft)
        draft.chmod(0o600)
        draft.replace(target)


def restore(context: Context, actor: Actor, source: Path) -> None:
    """Fill an empty database from a backup."""
    require_operator(actor)
    with _opened(source) as backup, backup.reading() as original, context.database.writing() as connection:
        if connection.scalar(select(Experiment.id).limit(1)) or connection.scalar(select(Account.id).limit(1)):
            raise Conflict("This database is in use. Point MONITOR_DATABASE_URL at a new one, and restore into that.")
        _copy(original, connection)
    analyses.finish_upgrades(context)


@contextmanager
def _opened(source: Path) -> Iterator[Database]:
    """Open a copy of a backup, brought up to this version's format. The backup itself does not change."""
    not_a_backup = Refusal(f"{source} is not a backup from `monitor backup`.")
    with source.open("rb") as file:
        if file.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
            raise not_a_backup
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.db"
        shutil.copyfile(source, copy)
        with Database.at(copy) as backup:
            with backup.reading() as connection:
                if not inspect(connection).has_table(Experiment.__tablename__):
                    raise not_a_backup
            backup.migrate()
            yield backup


def _copy(source: Connection, target: Connection) -> None:
    """Copy every row. The tables come in an order that their foreign keys allow."""
    for table in Base.metadata.sorted_tables:
        if table.name in ("note", "token", "sign_in_attempt"):  # an unused database may have these
            target.execute(delete(table))
        for rows in source.execute(select(table), execution_options={"yield_per": 5000}).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])
        serial = table.autoincrement_column
        if target.dialect.name == "postgresql" and serial is not None:
            # PostgreSQL's counter does not notice ids that were inserted as they are, and would give them out again.
            highest = target.scalar(select(func.max(serial))) or 1
            target.execute(
                text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :highest)"),
                {"table": table.name, "highest": highest},
            )
