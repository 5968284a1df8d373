"""The engine, its transactions, and migration at start."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from monitor.errors import Refusal
from monitor.resources import MIGRATIONS
from monitor.settings import sqlite_url

__all__ = ["DBAPIError", "Database", "describe_failure"]

_BUSY_SECONDS = 120  # longer than storing the largest batch takes
_MIGRATION_LOCK = 0x4241_5945  # any number would do, and this one spells BAYE
_WAL_TRIES = 50  # a tenth of a second apart
_POOL_OPTIONS: dict[str, Any] = {"pool_size": 8, "max_overflow": 48, "pool_use_lifo": True}
_UNUSABLE_URL = "MONITOR_DATABASE_URL must be like sqlite:///path/monitor.db or postgresql://user@host/name."
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 10,
    # Otherwise psycopg follows the database's encoding, and under SQL_ASCII gives bytes for text.
    "client_encoding": "utf8",
    # Prepare no statements: behind PgBouncer, the next transaction may run on another connection, which lacks them.
    "prepare_threshold": None,
}


class Database:
    """SQLite or PostgreSQL. Work on it is done within `reading` or `writing`."""

    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite's own waiting is by ever longer sleeps, which starves a writer under load.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()
        self._turns: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._handing_out = threading.Lock()

    @classmethod
    @contextmanager
    def at(cls, path: Path) -> Iterator["Database"]:
        """A SQLite file, closed afterwards so that it can be moved or removed."""
        database = cls(sqlite_url(path))
        try:
            yield database
        finally:
            database.engine.dispose()

    @contextmanager
    def reading(self, *, snapshot: bool = True) -> Iterator[Connection]:
        """With `snapshot`, every query sees the database as it was at the first one."""
        with self.engine.connect() as connection:
            if snapshot and self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            elif snapshot:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, self.engine.begin() as connection:
            if self.is_sqlite:
                # A transaction that begins by reading would fail at once if another writer came between.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def turn_of(self, name: str) -> Iterator[None]:
        """Let this process's threads take turns at one experiment, without holding up any other."""
        with self._handing_out:
            lock = self._turns.setdefault(name, threading.Lock())
        with lock:
            yield

    def migrate(self) -> None:
        """Bring the database to the newest format, and refuse one that is newer still."""
        known = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.reading(snapshot=False) as connection:
            if not self.is_sqlite:
                _require_utf8(connection)
            found = inspect(connection).has_table("alembic_version")
            version = connection.scalar(text("SELECT version_num FROM alembic_version")) if found else None
        if version is not None and version not in known:
            raise Refusal(
                f"This database has format {version}, but this program knows formats up to {known[-1]}. "
                "A newer Bayes Monitor wrote it: upgrade this one. Nothing was changed."
            )
        if version != known[-1]:
            self._upgrade()

    def _upgrade(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.engine.connect() as connection:
            # Both locks make a second process wait, after which it finds nothing left to do.
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")  # batch mode would delete child rows
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.commit()
            connection.invalidate()  # so that no one else gets a connection without foreign keys

    def copy_to(self, path: Path) -> None:
        """SQLite only. Copying the file itself would miss what is still in its log."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    @contextmanager
    def outside_a_transaction(self) -> Iterator[Connection]:
        """For statements such as VACUUM. On SQLite they take their turn among the writers."""
        with self._turn, self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection


def describe_failure(error: DBAPIError) -> str:
    """The driver's first line only: later ones can quote a row."""
    return f"The database could not be used: {(str(error.orig).splitlines() or ['no reason given'])[0]}"


def _require_utf8(connection: Connection) -> None:
    encoding = connection.scalar(text("SHOW server_encoding"))
    if encoding != "UTF8":
        raise Refusal(
            f"This database's encoding is {encoding}, and Bayes Monitor needs UTF-8. Nothing was changed. "
            "To make one that will do: createdb --encoding=UTF8 --locale=C --template=template0 NAME"
        )


def _engine(text_url: str) -> Engine:
    try:
        url = make_url(text_url.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        raise Refusal(_UNUSABLE_URL) from None
    if url.get_backend_name() == "postgresql":
        return _postgresql_engine(url)
    names_a_file = url.database not in (None, "", ":memory:")
    if url.drivername in ("sqlite", "sqlite+pysqlite") and names_a_file and not url.query:
        return _sqlite_engine(url)
    raise Refusal(_UNUSABLE_URL)


def _postgresql_engine(url: URL) -> Engine:
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            pool_pre_ping=True,
            connect_args=_POSTGRESQL_OPTIONS,
            **_POOL_OPTIONS,
        )
    except ImportError:
        raise Refusal('PostgreSQL needs its driver. In the checkout, run: pip install ".[postgresql]"') from None


def _sqlite_engine(url: URL) -> Engine:
    path = Path(url.database or "").expanduser()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)  # it holds participants' data; SQLite gives its side files the same mode
    except OSError as error:
        raise Refusal(f"Cannot create the database {path}: {error.strerror}.") from None
    engine = create_engine(
        url.set(database=str(path)),
        hide_parameters=True,
        connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS},
        **_POOL_OPTIONS,
    )
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    _switch_to_wal(connection)
    # Without recursive_triggers, INSERT OR REPLACE would pass the append-only triggers.
    for pragma in ("synchronous = FULL", "foreign_keys = ON", "recursive_triggers = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """This one statement ignores the busy timeout, which matters when two processes open a new file at once."""
    for attempt in range(1, _WAL_TRIES + 1):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
            if not is_busy or attempt == _WAL_TRIES:
                raise
            time.sleep(0.1)
