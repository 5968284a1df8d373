"""The settings and the database, which every service is given."""

from dataclasses import dataclass

from monitor.settings import Settings, read_settings
from monitor.store import notes
from monitor.store.database import Database


@dataclass(frozen=True)
class Context:
    """What every use case runs against."""

    settings: Settings
    database: Database

    @classmethod
    def open(cls, settings: Settings | None = None) -> "Context":
        settings = settings or read_settings()
        database = Database(settings.database)
        database.migrate()
        return cls(settings, database)

    def link(self, path: str) -> str:
        """Without MONITOR_BASE_URL, links lead to where `serve` last listened."""
        if self.settings.base_url:
            return self.settings.base_url + path
        with self.database.reading(snapshot=False) as connection:
            return (notes.read(connection, notes.BASE_URL) or "http://127.0.0.1:8000") + path

    def note_address(self, url: str) -> None:
        with self.database.writing() as connection:
            notes.write(connection, notes.BASE_URL, url)

    def cookie_key(self) -> str:
        with self.database.reading(snapshot=False) as connection:
            return notes.read(connection, notes.COOKIE_KEY)
