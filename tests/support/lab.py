"""One experiment, driven through the services as the entrances drive them."""

from types import SimpleNamespace

from sqlalchemy import text

from monitor import scheduler
from monitor.intake.observe.standings import PASSING_ROWS
from monitor.intake.read.batch_data import read_data
from monitor.intake.uploads import Upload
from monitor.protocol import read_protocol
from monitor.services.context import Context
from monitor.services.experiments import lifecycle
from monitor.services.operations.startup import open_installation
from monitor.services.people.access import Actor
from monitor.services.pipeline import batches
from monitor.services.reading.view import open_view
from monitor.services.record import verification
from monitor.settings import Settings
from tests.support import protocol

OPERATOR = Actor("operator (test)", operator=True)


def file(content, name="export.csv"):
    return Upload(name, content if isinstance(content, bytes) else content.encode())


class Lab:
    def __init__(self, url, **settings):
        self.url, self.name = url, "study"
        self.context = open_installation(Settings(database_url=url, webhook_allow_hosts="127.0.0.1", **settings))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.database.engine.dispose()

    def configure(self, **settings):
        self.context = Context(Settings(**dict(self.context.settings) | settings), self.context.database)

    def do(self, service, *arguments, actor=OPERATOR, **options):
        """Call a service. Tests write protocols as mappings, which are read here as an entrance would."""
        if service in (lifecycle.create, lifecycle.amend):
            arguments = (read_protocol(arguments[0]), *arguments[1:])
        return service(self.context, actor, self.name, *arguments, **options)

    def create(self, given=None, name="study"):
        self.name = name
        self.do(lifecycle.create, given or protocol())
        return self

    def send(self, data, **options):
        """Rows, uploads, or the text of a file."""
        data = file(data) if isinstance(data, str) else data
        return self.do(batches.ingest, read_data([data] if isinstance(data, Upload) else data), **options)

    def work(self):
        assert scheduler.run_once(self.context)

    def view(self, actor=OPERATOR):
        return open_view(self.context, actor, self.name)

    def status(self):
        self.work()
        with self.view() as view:
            return view.status()

    def result(self):
        return self.status()["hypotheses"][0]

    def values(self):
        """Of the ids that have rows which pass `where`."""
        with self.view() as view:
            found, _ = view.observations(limit=10_000)
        return {id_: one.values for id_, one in found if one.standings[0].lacks != PASSING_ROWS}

    def events(self, *kinds):
        """Oldest first, with the keys that the API gives."""
        with self.view() as view:
            return [SimpleNamespace(**event.as_json()) for event in reversed(view.trail(kinds, limit=None))]

    def verify(self, head=None):
        return self.do(verification.verify, head)

    def sql(self, statement, **values):
        with self.context.database.writing() as connection:
            result = connection.execute(text(statement), values)
            return result.all() if result.returns_rows else result.rowcount

    def drop_guards(self):
        """As someone who holds the database can."""
        if self.context.database.is_sqlite:
            for (trigger,) in self.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'"):
                self.sql(f"DROP TRIGGER {trigger}")
        else:
            self.sql("DROP FUNCTION append_only CASCADE")

    def tamper(self, statement):
        with self.context.database.engine.connect() as connection:
            sqlite = self.context.database.is_sqlite
            connection.exec_driver_sql(
                "PRAGMA foreign_keys = OFF" if sqlite else "SET session_replication_role = replica"
            )
            assert all(connection.exec_driver_sql(part).rowcount for part in statement.split(";"))
            connection.commit()
            connection.invalidate()
