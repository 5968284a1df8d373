"""One experiment's events and revisions: appending to them, and reading them back."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Row, Select, bindparam, insert, select, tuple_, update

from monitor.analysis.arrivals import History, newest, place_of
from monitor.intake import records
from monitor.intake.rebuilding import from_files
from monitor.intake.receiver import Stored
from monitor.intake.records import Record
from monitor.progress import in_parts, tracked
from monitor.store import chain
from monitor.store.chain import Kind, Sealed, StoredEvent, StoredRevision
from monitor.store.models import Base, Detail, Event, Experiment, Revision, Tombstone, now
from monitor.store.tombstones import Tombstones

_AT_ONCE = 5000
_END = 2**31 - 1
_experiment, _event, _detail, _revision = (
    Base.metadata.tables[m.__tablename__] for m in (Experiment, Event, Detail, Revision)
)

# Every upload runs these, so they are built once.
_BY_NAME = select(_experiment).where(_experiment.c.name == bindparam("name"))
_BY_NAME_LOCKED = _BY_NAME.with_for_update(key_share=True)
_UPDATE = update(_experiment).where(_experiment.c.id == bindparam("this"))
_ADD_EVENT, _ADD_DETAIL = insert(_event), insert(_detail)
_REVISION_COLUMNS = "experiment_id, event, position, salt, subject, record, origin"  # the last four are sealed
_RECORDS = select(_revision.c.event, _revision.c.position, _revision.c.subject, _revision.c.record).where(
    _revision.c.experiment_id == bindparam("this"), _revision.c.subject.in_(bindparam("ids", expanding=True))
)


class Version(NamedTuple):
    event: int
    place: int
    record: Record


class Ledger(Stored):
    def __init__(self, connection: Connection, experiment: Row[Any]) -> None:
        self.connection, self.experiment = connection, experiment
        self.id: int = experiment.id
        self.head_number: int = experiment.head_number
        self._head_hash: str = experiment.head_hash

    @classmethod
    def find(cls, connection: Connection, name: str, *, lock: bool = False) -> "Ledger | None":
        """Appending needs the lock, which lasts until the transaction ends."""
        row = connection.execute(_BY_NAME_LOCKED if lock else _BY_NAME, {"name": name}).first()
        return None if row is None else cls(connection, row)

    @classmethod
    def of(cls, connection: Connection, name: str, *, lock: bool = False) -> "Ledger":
        """For an experiment that is known to exist. None is ever removed."""
        return cls(connection, connection.execute(_BY_NAME_LOCKED if lock else _BY_NAME, {"name": name}).one())

    @property
    def head(self) -> str:
        return f"{self.head_number}:{self._head_hash}"

    def append(
        self,
        kind: Kind,
        actor: str,
        facts: Mapping[str, Any],
        details: Mapping[str, Any] | None = None,
        revisions: Sequence[records.Revision] = (),
        origins: Mapping[str, str] | None = None,
        **changes: Any,
    ) -> StoredEvent:
        """Add an event. `changes` are to the experiment's own row, made in the same statement as its head."""
        number = self.head_number + 1
        parts = {
            part: (secrets.token_hex(16), chain.to_text(self.tombstones.masked_detail(part, detail)))
            for part, detail in (details or {}).items()
            if detail is not None
        }
        digests = {part: chain.digest(*sealed) for part, sealed in parts.items()}
        rows = self._sealed(number, revisions, origins or {})
        if revisions:
            digests[chain.REVISIONS] = chain.digest_of_seals(chain.digest(*row[3:]) for row in rows())
        entry = StoredEvent(
            number, kind, actor, now().isoformat(timespec="milliseconds"), chain.to_text(facts), chain.to_text(digests)
        )
        entry.details = {part: Sealed(*sealed) for part, sealed in parts.items()}
        entry.hash = entry.linked_to(self._head_hash)

        execute, this = self.connection.execute, {"experiment_id": self.id}
        fields = {"number": number, "kind": str(kind), "actor": actor, "at": entry.at, "hash": entry.hash}
        execute(_ADD_EVENT, this | fields | {"facts": entry.facts_text, "digests": entry.digests_text})
        if parts:
            execute(
                _ADD_DETAIL,
                [this | {"event": number, "part": p, "salt": s, "content": c} for p, (s, c) in parts.items()],
            )
        # Straight to the driver: SQLAlchemy's handling of each row's parameters costs more than storing the row.
        marks = ", ".join(["?" if self.connection.dialect.paramstyle == "qmark" else "%s"] * 7)
        for part in in_parts(tracked(rows(), "Storing", len(revisions)), _AT_ONCE):
            self.connection.exec_driver_sql(f"INSERT INTO revision ({_REVISION_COLUMNS}) VALUES ({marks})", part)
        self.head_number, self._head_hash = number, entry.hash
        self.update(
            head_number=number,
            head_hash=entry.hash,
            **changes,
            **({"last_input": number} if entry.needs_analysis else {}),
        )
        return entry

    def _sealed(
        self, event: int, revisions: Sequence[records.Revision], origins: Mapping[str, str]
    ) -> Callable[[], Iterator[tuple[Any, ...]]]:
        """The rows to store, as often as they are needed, without holding them all."""
        texts, salts = (
            [to_json(revision.record).decode() for revision in revisions],
            secrets.token_hex(16 * len(revisions)),
        )
        return lambda: (
            (self.id, event, i, salts[32 * i : 32 * i + 32], id_, text, origins.get(id_, ""))
            for i, ((id_, _, _), text) in enumerate(zip(revisions, texts, strict=True))
        )

    def update(self, **changes: Any) -> None:
        self.connection.execute(_UPDATE, {"this": self.id, **changes})

    def entries(
        self,
        kinds: Collection[str] = (),
        *,
        after: int | None = None,
        before: int | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[StoredEvent]:
        query = select(_event).where(Event.experiment_id == self.id)
        query = query.where(Event.kind.in_(sorted(map(str, kinds)))) if kinds else query
        query = query if after is None else query.where(Event.number > after)
        query = query if before is None else query.where(Event.number < before)
        if limit is None:  # with no range and no ORDER BY, SQLite goes straight to the few events of these kinds
            rows = sorted(self.connection.execute(query), key=lambda row: row.number, reverse=newest_first)
        else:
            rows = list(
                self.connection.execute(
                    query.order_by(Event.number.desc() if newest_first else Event.number).limit(limit)
                )
            )
        found = {
            row.number: StoredEvent(row.number, row.kind, row.actor, row.at, row.facts, row.digests, row.hash)
            for row in rows
        }
        for numbers in in_parts(found, _AT_ONCE):
            wanted = Detail.experiment_id == self.id, Detail.event.in_(numbers)
            for row in self.connection.execute(select(_detail).where(*wanted)):
                found[row.event].details[row.part] = Sealed(row.salt, row.content)
        return list(found.values())

    def protocols(self) -> list[StoredEvent]:
        """Every version, oldest first."""
        return self.entries([Kind.PROTOCOL, Kind.AMENDMENT])

    def withdrawn_batches(self) -> set[int]:
        return {entry.facts["batch"] for entry in self.entries([Kind.WITHDRAWAL])}

    def entry(self, number: int) -> StoredEvent | None:
        return next(iter(self.entries(after=number - 1, before=number + 1)), None) if 0 < number < _END - 1 else None

    def stored_revisions(self, first: int = 0, last: int = _END) -> Iterator[StoredRevision]:
        columns = (_revision.c[name] for name in StoredRevision._fields)
        return map(StoredRevision._make, self._in_order(select(*columns), first, last))

    def stored_revisions_of(self, id_: str) -> list[StoredRevision]:
        columns = (_revision.c[name] for name in StoredRevision._fields)
        query = select(*columns).where(Revision.experiment_id == self.id, Revision.subject == id_)
        return sorted(map(StoredRevision._make, self.connection.execute(query)))

    def ids(self) -> list[str]:
        """Every id that has been stored and not erased."""
        query = select(_revision.c.subject).where(Revision.experiment_id == self.id, Revision.subject.is_not(None))
        return list(self.connection.scalars(query.distinct()))

    def history(self, first: int = 0, last: int = _END) -> History:
        columns = Revision.event, Revision.position, Revision.subject, Revision.record
        rows = self._in_order(select(*columns).where(Revision.record.is_not(None)), first, last)
        return ((place_of(event, position), subject, from_json(record)) for event, position, subject, record in rows)

    def revisions_of(self, entry: StoredEvent) -> Iterator[records.Revision]:
        for part in in_parts(self.history(entry.number, entry.number), _AT_ONCE):
            earlier = self.records([id_ for _, id_, _ in part], entry.number) if entry.facts.get("revised") else {}
            yield from (records.Revision(id_, record, earlier.get(id_)) for _, id_, record in part)

    def current(self) -> dict[str, Record]:
        return newest(self.history())

    def records(self, ids: Collection[str], before: int = _END) -> dict[str, Record]:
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
        early, spans, left = self._in_order(query.limit(4 * len(ids)), 0, _END), [], set(ids)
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

    def _texts(self, ids: Collection[str]) -> Iterator[tuple[Any, ...]]:
        for part in in_parts(ids if self.experiment.last_input else (), _AT_ONCE):
            yield from sorted(map(tuple, self.connection.execute(_RECORDS, {"this": self.id, "ids": part})))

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
        return [row.subject for row in rows[:limit]], (rows[-1].event, rows[-1].position) if len(rows) > limit else None

    @cached_property
    def tombstones(self) -> Tombstones:
        if self.experiment.tombstone_key is None:
            return Tombstones()
        digests = self.connection.scalars(select(Tombstone.digest).where(Tombstone.experiment_id == self.id))
        return Tombstones(self.experiment.tombstone_key, frozenset(digests))

    def erased(self, ids: Collection[str]) -> set[str]:
        return set(filter(self.tombstones.hold, ids)) if self.tombstones.digests else set()

    def name_to_store(self, file_name: str) -> str:
        if not self.tombstones.digests or not self.tombstones.are_mentioned(file_name):
            return file_name
        # A name that the protocol gives a meaning, as a group's label for example, must stay as it is.
        if chain.to_text(file_name).casefold() in self.experiment.protocol.casefold():
            return file_name
        return self.tombstones.alias(file_name)

    def file_names(self) -> dict[str, str]:
        withdrawn = self.withdrawn_batches()
        query = select(Revision.event, Revision.subject, Revision.origin).where(Revision.experiment_id == self.id)
        rows = self.connection.execute(query.order_by(Revision.event))
        files = [(event, id_, origin) for event, id_, origin in rows if id_ and origin]
        # A withdrawn file stays known if its data have stayed, because another batch repeated them.
        stayed = {
            (version.event, id_)
            for id_, versions in self.versions({id_ for event, id_, _ in files if event in withdrawn}).items()
            for version in versions
            if from_files(version.record) == from_files(versions[-1].record)
        }
        return {
            origin[:64]: origin[65:] for event, id_, origin in files if event not in withdrawn or (event, id_) in stayed
        }

    def columns_seen(self) -> list[str]:
        return json.loads(self.experiment.columns_seen)

    def _in_order(self, query: Select[*tuple[Any, ...]], first: int, last: int) -> Iterator[Row[*tuple[Any, ...]]]:
        query = query.where(Revision.experiment_id == self.id, Revision.event.between(first, last))
        with self.connection.execute(query.order_by(Revision.event, Revision.position)) as result:
            for rows in result.partitions(_AT_ONCE):
                yield from rows
