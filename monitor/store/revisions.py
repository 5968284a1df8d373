"""One experiment's revisions: the record of an id after each event that changed it."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain as flattened
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, select, tuple_, union, update

from monitor import events
from monitor.analysis.history import END, Derived, History, Version, event_of, place_of, position_of
from monitor.intake.ids import likenesses
from monitor.intake.reconcile.receiver import Received
from monitor.intake.records import Record
from monitor.progress import in_parts, tracked
from monitor.protocol import Protocol
from monitor.store import chain
from monitor.store.chain import StoredRevision
from monitor.store.encoding import Codec, derived_as_text, derived_from, tag_of
from monitor.store.models import Base, Revision

AT_ONCE = 5000
"""How many rows to ask for in one statement."""
_READ_AT_ONCE = 200
"""How many rows of a long history to hold at a time. Few are gone before Python takes them for lasting objects."""
_STORED_AT_ONCE = 250
"""How many rows to store in one statement. SQLite takes 32,766 values."""

_SALT_LENGTH = 32  # hexadecimal digits
_revision = Base.metadata.tables[Revision.__tablename__]
_c = _revision.c
_STORED_COLUMNS = [_c[name] for name in StoredRevision._fields]
# Every upload runs some of these, so they are built once.
_OF_THIS = _c.experiment_id == bindparam("this")
_OF_THESE = _c.subject.in_(bindparam("ids", expanding=True))
_RECORDS = select(_c.event, _c.position, _c.subject, _c.record, _c.trials).where(_OF_THIS, _OF_THESE)
_DERIVED = select(_c.event, _c.position, _c.subject, _c.derived).where(_OF_THIS, _OF_THESE)
_SPELT_LIKE = union(
    select(_c.subject).where(_OF_THIS, _OF_THESE),
    select(_c.subject).where(_OF_THIS, _c.likeness.in_(bindparam("ids", expanding=True))),
)
_KEEP_DERIVED = update(_revision).where(
    _OF_THIS, _c.event == bindparam("number"), _c.position == bindparam("at"), _c.subject.is_not(None)
)


class NewRevisions:
    """An event's revisions, made ready to store. That takes longer than storing them, and needs no lock."""

    _COLUMNS = ("position", "salt", "subject", "record", "origin", "trials", "likeness", "derived")

    def __init__(self, received: Iterable[Received], protocol: Protocol, codec: Codec) -> None:
        self.count = 0
        self.revised = 0
        """How many are of ids that were stored already."""
        self._statements: list[tuple[Any, ...]] = []
        self._seals = hashlib.sha256()
        for part in in_parts(received, _STORED_AT_ONCE):
            self._statements.append(tuple(flattened.from_iterable(self._rows(part, tag_of(protocol), codec))))

    def digest(self) -> str:
        return self._seals.hexdigest()

    def insert(self, connection: Connection, experiment_id: int, event_number: int) -> None:
        # Straight to the driver, many rows to a statement: on SQLite every other experiment waits meanwhile.
        marks = ", ".join(["?" if connection.dialect.paramstyle == "qmark" else "%s"] * len(self._COLUMNS))
        start = f"INSERT INTO revision (experiment_id, event, {', '.join(self._COLUMNS)}) VALUES "
        row = f"({experiment_id:d}, {event_number:d}, {marks})"
        for values in tracked(self._statements, "Storing", len(self._statements), every=8):
            connection.exec_driver_sql(start + ", ".join([row] * (len(values) // len(self._COLUMNS))), values)

    def _rows(self, part: list[Received], tag: str, codec: Codec) -> Iterator[tuple[Any, ...]]:
        salts = secrets.token_hex(_SALT_LENGTH // 2 * len(part))
        alike = likenesses([one.revision.id for one in part])
        for i, ((id_, record, previous), standings, origin) in enumerate(part):
            salt = salts[i * _SALT_LENGTH : (i + 1) * _SALT_LENGTH]
            text, trials = codec.encode(record, previous)
            self._seals.update(chain.digest_of_revision(salt, id_, text, origin, trials).encode())
            derived = derived_as_text(tag, Derived.of(record, standings))
            yield self.count, salt, id_, text, origin, trials, None if alike[i] == id_ else alike[i], derived
            self.count += 1
            self.revised += previous is not None


class RevisionReader(History):
    """The ways to read an experiment's revisions. A `Ledger` has them all."""

    def __init__(
        self, connection: Connection, experiment: Row[Any], versions: Callable[[], Sequence[events.ProtocolVersion]]
    ) -> None:
        super().__init__()
        self.connection = connection
        self.experiment = experiment
        self.id: int = experiment.id
        self.codec = Codec(versions)

    # As they are stored

    def stored_revisions(self, first: int = 0, last: int = END) -> Iterator[StoredRevision]:
        """Yield those of the events from `first` to `last`, in order, erased ones included."""
        return map(StoredRevision._make, self._in_order(select(*_STORED_COLUMNS), first, last))

    def stored_revisions_of(self, id_: str) -> list[StoredRevision]:
        query = select(*_STORED_COLUMNS).where(Revision.experiment_id == self.id, Revision.subject == id_)
        return sorted(map(StoredRevision._make, self.connection.execute(query)))

    def places(self, first: int = 0, last: int = END) -> Iterator[tuple[int, str]]:
        """Yield the place and the id of these events' revisions, unless they were erased."""
        query = select(_c.event, _c.position, _c.subject).where(_c.subject.is_not(None))
        return ((place_of(event, position), id_) for event, position, id_ in self._in_order(query, first, last))

    def ids(self) -> list[str]:
        """Every id that has been stored and not erased."""
        query = select(_c.subject).where(Revision.experiment_id == self.id, Revision.subject.is_not(None))
        return list(self.connection.scalars(query.distinct()))

    def spelt_like(self, ids: Collection[str]) -> set[str]:
        return {id_ for (id_,) in self._of_ids(_SPELT_LIKE, {*ids, *likenesses(ids)})}

    # As records

    def versions(self, ids: Collection[str]) -> dict[str, list[Version]]:
        texts = defaultdict(list)
        for event, position, id_, record, trials in self._of_ids(_RECORDS, ids):
            texts[id_].append((event, position, record, trials))
        return {id_: list(self.codec.decode(id_, rows)) for id_, rows in texts.items()}

    def latest(self, ids: Collection[str]) -> dict[str, Record]:
        """Give the newest record of each of these ids that is stored, even if its batches have been withdrawn."""
        return {id_: versions[-1].record for id_, versions in self.versions(ids).items()}

    def current(self) -> dict[str, Record]:
        return self.records(list(dict.fromkeys(id_ for _, id_ in self.places())))

    # As what was derived from them

    def listed(self, protocol: Protocol, first: int, last: int) -> Iterator[tuple[int, str, Derived | None]]:
        tag = tag_of(protocol)
        query = select(_c.event, _c.position, _c.subject, _c.derived).where(_c.subject.is_not(None))
        for event, position, id_, text in self._in_order(query, first, last):
            yield place_of(event, position), id_, derived_from(tag, text)

    def listed_before(
        self, protocol: Protocol, ids: Collection[str], event: int
    ) -> list[tuple[int, str, Derived | None]]:
        last = {row[2]: row for row in self._of_ids(_DERIVED, ids) if row[0] < event}
        tag = tag_of(protocol)
        return [
            (place_of(number, position), id_, derived_from(tag, text)) for number, position, id_, text in last.values()
        ]

    def keep_derived(self, protocol: Protocol, derived: Sequence[tuple[int, Derived]]) -> None:
        """Store what was worked out for the revisions at these places, unless they have been erased meanwhile."""
        tag = tag_of(protocol)
        rows = [
            {"this": self.id, "number": event_of(place), "at": position_of(place), "derived": derived_as_text(tag, own)}
            for place, own in derived
        ]
        self.connection.execute(_KEEP_DERIVED, rows)

    def forget_derived(self) -> None:
        self.connection.execute(update(_revision).where(_c.experiment_id == self.id).values(derived=None))

    # By their places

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
        late = {subject: place_of(event, position) for event, position, subject, _ in self._of_ids(_DERIVED, left)}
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

    def _of_ids(self, query: Any, ids: Collection[str]) -> Iterator[tuple[Any, ...]]:
        """Yield the rows that a query finds for these ids. Each id's revisions come oldest first."""
        if not self.experiment.last_input:
            return  # no data have arrived yet
        for part in in_parts(ids, AT_ONCE):
            yield from sorted(map(tuple, self.connection.execute(query, {"this": self.id, "ids": part})))

    def _in_order(self, query: Select[*tuple[Any, ...]], first: int, last: int) -> Iterator[Row[*tuple[Any, ...]]]:
        query = query.where(Revision.experiment_id == self.id, Revision.event.between(first, last))
        with self.connection.execute(query.order_by(Revision.event, Revision.position)) as result:
            for rows in result.partitions(_READ_AT_ONCE):
                yield from rows
