"""One experiment's revisions: the record of an id after each event that changed it."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Row, Select, bindparam, select, tuple_

from monitor import events
from monitor.analysis.arrivals import History, newest, place_of
from monitor.intake import records
from monitor.intake.records import Record
from monitor.progress import in_parts, tracked
from monitor.store import chain
from monitor.store.chain import StoredRevision
from monitor.store.models import Base, Revision

AT_ONCE = 5000
"""How many rows to store or ask for in one statement."""
_READ_AT_ONCE = 200
"""How many rows of a long history to hold at a time. Few are gone before Python takes them for lasting objects."""
END = 2**31 - 1
"""Beyond every event's number: the largest that PostgreSQL's integer holds."""

_SALT_LENGTH = 32  # hexadecimal digits
_revision = Base.metadata.tables[Revision.__tablename__]
_STORED_COLUMNS = [_revision.c[name] for name in StoredRevision._fields]
# Every upload runs this, so it is built once.
_RECORDS = select(_revision.c.event, _revision.c.position, _revision.c.subject, _revision.c.record).where(
    _revision.c.experiment_id == bindparam("this"), _revision.c.subject.in_(bindparam("ids", expanding=True))
)


class Version(NamedTuple):
    """One of the records that an id has had."""

    event: int
    place: int
    record: Record


class NewRevisions:
    """The revisions of an event that is being appended. There may be millions, so no list of their rows is held."""

    def __init__(self, revisions: Sequence[records.Revision], origins: Mapping[str, str]) -> None:
        self._revisions = revisions
        self._origins = origins
        self._texts = [to_json(revision.record).decode() for revision in revisions]
        self._salts = secrets.token_hex(_SALT_LENGTH // 2 * len(revisions))

    def digest(self) -> str:
        return chain.digest_of_seals(chain.digest(*content) for content in self._contents())

    def insert(self, connection: Connection, experiment_id: int, event_number: int) -> None:
        # Straight to the driver: SQLAlchemy's handling of each row's parameters costs more than storing the row.
        mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        columns = ("experiment_id", "event", "position", "salt", "subject", "record", "origin")
        statement = f"INSERT INTO revision ({', '.join(columns)}) VALUES ({', '.join([mark] * len(columns))})"
        rows = ((experiment_id, event_number, position, *content) for position, content in enumerate(self._contents()))
        for part in in_parts(tracked(rows, "Storing", len(self._revisions)), AT_ONCE):
            connection.exec_driver_sql(statement, part)

    def _contents(self) -> Iterator[tuple[str, str, str, str]]:
        """Yield the salt, id, record and origin of each revision."""
        start = 0
        for (id_, _, _), text in zip(self._revisions, self._texts, strict=True):
            yield self._salts[start : start + _SALT_LENGTH], id_, text, self._origins.get(id_, "")
            start += _SALT_LENGTH


class RevisionReader:
    """The ways to read an experiment's revisions. A `Ledger` has them all."""

    def __init__(self, connection: Connection, experiment: Row[Any]) -> None:
        self.connection = connection
        self.experiment = experiment
        self.id: int = experiment.id

    def stored_revisions(self, first: int = 0, last: int = END) -> Iterator[StoredRevision]:
        """Yield those of the events from `first` to `last`, in order, erased ones included."""
        return map(StoredRevision._make, self._in_order(select(*_STORED_COLUMNS), first, last))

    def stored_revisions_of(self, id_: str) -> list[StoredRevision]:
        query = select(*_STORED_COLUMNS).where(Revision.experiment_id == self.id, Revision.subject == id_)
        return sorted(map(StoredRevision._make, self.connection.execute(query)))

    def ids(self) -> list[str]:
        """Every id that has been stored and not erased."""
        query = select(_revision.c.subject).where(Revision.experiment_id == self.id, Revision.subject.is_not(None))
        return list(self.connection.scalars(query.distinct()))

    def history(self, first: int = 0, last: int = END) -> History:
        columns = Revision.event, Revision.position, Revision.subject, Revision.record
        rows = self._in_order(select(*columns).where(Revision.record.is_not(None)), first, last)
        return ((place_of(event, position), subject, from_json(record)) for event, position, subject, record in rows)

    def revisions_of(self, event: events.Event) -> Iterator[records.Revision]:
        """Yield an event's revisions, each with the record that it replaced."""
        replaces_some = isinstance(event, events.Revising) and event.revised > 0
        for part in in_parts(self.history(event.number, event.number), _READ_AT_ONCE):
            earlier = {}
            if replaces_some:
                earlier = self.records([id_ for _, id_, _ in part], before=event.number)
            for _, id_, record in part:
                yield records.Revision(id_, record, earlier.get(id_))

    def current(self) -> dict[str, Record]:
        return newest(self.history())

    def records(self, ids: Collection[str], before: int = END) -> dict[str, Record]:
        newest_texts = {subject: text for event, _, subject, text in self._texts(ids) if event < before}
        return {subject: from_json(text) for subject, text in newest_texts.items()}

    def versions(self, ids: Collection[str]) -> dict[str, list[Version]]:
        """Every record that each id has had, oldest first."""
        found = defaultdict(list)
        for event, position, subject, text in self._texts(ids):
            found[subject].append(Version(event, place_of(event, position), from_json(text)))
        return found

    def spans_of(self, ids: set[str]) -> list[tuple[int, int]]:
        """First and last places of runs of revisions, which hold each of these ids and no other.

        This names the ids without storing them again: a whole export that is sent once more is one span.
        """
        query = select(Revision.event, Revision.position, Revision.subject)
        # The cost must follow the batch, so ids that lie far in are looked up one by one.
        early = self._in_order(query.limit(4 * len(ids)), 0, END)
        spans = []
        left = set(ids)
        for held, run in groupby(early, lambda row: row[2] in ids):
            if not held:
                continue
            places = []
            for event, position, subject in run:
                places.append(place_of(event, position))
                left.discard(subject)
            spans.append((places[0], places[-1]))
        late = {subject: place_of(event, position) for event, position, subject, _ in self._texts(left)}
        return spans + [(place, place) for place in sorted(late.values())]

    def first_arrivals(self, after: tuple[int, int], limit: int) -> tuple[list[str], tuple[int, int] | None]:
        """Ids in the order first received, from an (event, position) on; and where the next ones start."""
        earlier = _revision.alias()
        seen = select(earlier.c.event).where(
            earlier.c.experiment_id == self.id, earlier.c.subject == Revision.subject, earlier.c.event < Revision.event
        )
        query = select(Revision.subject, Revision.event, Revision.position).where(
            Revision.experiment_id == self.id,
            tuple_(Revision.event, Revision.position) >= after,
            Revision.subject.is_not(None),
            ~seen.exists(),
        )
        rows = self.connection.execute(query.order_by(Revision.event, Revision.position).limit(limit + 1)).all()
        ids = [row.subject for row in rows[:limit]]
        if len(rows) <= limit:
            return ids, None
        return ids, (rows[-1].event, rows[-1].position)

    def _texts(self, ids: Collection[str]) -> Iterator[tuple[Any, ...]]:
        """Yield the event, position, id and record of these ids' revisions. Each id's come oldest first."""
        if not self.experiment.last_input:
            return  # no data have arrived yet
        for part in in_parts(ids, AT_ONCE):
            yield from sorted(map(tuple, self.connection.execute(_RECORDS, {"this": self.id, "ids": part})))

    def _in_order(self, query: Select[*tuple[Any, ...]], first: int, last: int) -> Iterator[Row[*tuple[Any, ...]]]:
        query = query.where(Revision.experiment_id == self.id, Revision.event.between(first, last))
        with self.connection.execute(query.order_by(Revision.event, Revision.position)) as result:
            for rows in result.partitions(_READ_AT_ONCE):
                yield from rows
