"""One experiment's audit trail: appending events to it, and reading them back."""

import json
import secrets
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from monitor.analysis.history import END
from monitor.events import Amendment, Event, Protocol, ProtocolVersion, Withdrawal, classes_of
from monitor.intake.reconcile.stored import Stored
from monitor.intake.records import from_files
from monitor.progress import in_parts
from monitor.store import chain, models
from monitor.store.chain import Sealed, StoredEvent
from monitor.store.revisions import AT_ONCE, NewRevisions, RevisionReader
from monitor.store.tombstones import Tombstones

SomeEvent = TypeVar("SomeEvent", bound=Event)

_experiment = models.Base.metadata.tables["experiment"]
_event = models.Base.metadata.tables["event"]
_detail = models.Base.metadata.tables["detail"]
_revision = models.Base.metadata.tables["revision"]

# Every upload runs these, so they are built once.
_BY_NAME = select(_experiment).where(_experiment.c.name == bindparam("name"))
_BY_NAME_LOCKED = _BY_NAME.with_for_update(key_share=True)
_UPDATE = update(_experiment).where(_experiment.c.id == bindparam("this"))
_ADD_EVENT = insert(_event)
_ADD_DETAIL = insert(_detail)


class Ledger(RevisionReader, Stored):
    """An experiment within one transaction. `experiment` is its row as it was when the ledger was opened."""

    def __init__(self, connection: Connection, experiment: Row[Any]) -> None:
        super().__init__(connection, experiment, self.protocols)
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

    # Appending

    def append(self, event: SomeEvent, actor: str, revisions: NewRevisions | None = None, **changes: Any) -> SomeEvent:
        """Add an event, and return it with its number and hash. `changes` are to the experiment's own row."""
        # 1. Salt whatever an erasure may have to destroy. The chain holds only the digests of that.
        event = self.tombstones.masked_event(event)
        if revisions and not revisions.count:
            revisions = None
        details = _sealed_details(event, has_revisions=bool(revisions))
        digests = {part: sealed.digest() for part, sealed in details.items()}
        if revisions:
            digests[chain.REVISIONS] = revisions.digest()

        # 2. Link the event to the one before it.
        stored = StoredEvent(
            number=self.head_number + 1,
            kind=event.kind,
            actor=actor,
            at=models.now().isoformat(timespec="milliseconds"),
            facts_text=chain.to_text(event.facts_as_json()),
            digests_text=chain.to_text(digests),
            details=details,
        )
        stored.hash = stored.linked_to(self._head_hash)

        # 3. Store it all.
        self._insert(stored)
        if revisions:
            revisions.insert(self.connection, self.id, stored.number)

        # 4. Move the chain's head. The scheduler finds its work by `last_input`.
        event = event.model_copy(update=stored.common_fields)
        if event.needs_analysis:
            changes["last_input"] = event.number
        self.head_number = event.number
        self._head_hash = event.hash
        self.update(head_number=event.number, head_hash=event.hash, **changes)
        return event

    def update(self, **changes: Any) -> None:
        """Change the experiment's own row."""
        self.connection.execute(_UPDATE, {"this": self.id, **changes})

    def _insert(self, stored: StoredEvent) -> None:
        row = {
            "experiment_id": self.id,
            "number": stored.number,
            "kind": stored.kind,
            "actor": stored.actor,
            "at": stored.at,
            "facts": stored.facts_text,
            "digests": stored.digests_text,
            "hash": stored.hash,
        }
        self.connection.execute(_ADD_EVENT, row)
        details = [
            {"experiment_id": self.id, "event": stored.number, "part": part, "salt": salt, "content": content}
            for part, (salt, content) in stored.details.items()
        ]
        if details:
            self.connection.execute(_ADD_DETAIL, details)

    # Reading events

    def events(
        self, family: type[SomeEvent], *, after: int | None = None, limit: int | None = None, newest_first: bool = False
    ) -> list[SomeEvent]:
        """Return the events of this class, or of the classes that derive from it. `limit` counts all of their kinds."""
        kinds = {cls.kind for cls in classes_of(family)}
        found = map(StoredEvent.read, self.stored_events(kinds, after=after, limit=limit, newest_first=newest_first))
        return [event for event in found if isinstance(event, family)]

    def event(self, number: int) -> Event | None:
        if not 0 < number < END - 1:
            return None
        found = self.stored_events(after=number - 1, before=number + 1)
        return found[0].read() if found else None

    def protocols(self) -> list[ProtocolVersion]:
        """Return every version of the protocol, oldest first."""
        found = map(StoredEvent.read, self.stored_events([Protocol.kind, Amendment.kind]))
        return [event for event in found if isinstance(event, ProtocolVersion)]

    def withdrawn_batches(self) -> set[int]:
        return {withdrawal.batch for withdrawal in self.events(Withdrawal)}

    def stored_events(
        self,
        kinds: Collection[str] = (),
        *,
        after: int | None = None,
        before: int | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[StoredEvent]:
        """Return events as the text that was hashed. With no `kinds`, those of every kind."""
        query = select(_event).where(_event.c.experiment_id == self.id)
        if kinds:
            query = query.where(_event.c.kind.in_(sorted(kinds)))
        if after is not None:
            query = query.where(_event.c.number > after)
        if before is not None:
            query = query.where(_event.c.number < before)
        # Only a limit needs ORDER BY. Without one, SQLite goes straight to the few events of these kinds.
        if limit is not None:
            query = query.order_by(_event.c.number.desc() if newest_first else _event.c.number).limit(limit)
        rows = sorted(self.connection.execute(query), key=lambda row: row.number, reverse=newest_first)
        return self._with_details(rows)

    def _with_details(self, rows: Sequence[Row[Any]]) -> list[StoredEvent]:
        found = {}
        for row in rows:
            found[row.number] = StoredEvent(row.number, row.kind, row.actor, row.at, row.facts, row.digests, row.hash)
        for numbers in in_parts(found, AT_ONCE):
            query = select(_detail).where(_detail.c.experiment_id == self.id, _detail.c.event.in_(numbers))
            for row in self.connection.execute(query):
                found[row.event].details[row.part] = Sealed(row.salt, row.content)
        return list(found.values())

    # What a new batch is checked against

    @cached_property
    def tombstones(self) -> Tombstones:
        if self.experiment.tombstone_key is None:
            return Tombstones()
        digests = self.connection.scalars(
            select(models.Tombstone.digest).where(models.Tombstone.experiment_id == self.id)
        )
        return Tombstones(self.experiment.tombstone_key, frozenset(digests))

    def erased(self, ids: Collection[str]) -> set[str]:
        return set(filter(self.tombstones.hold, ids)) if self.tombstones.digests else set()

    def erased_alike(self, ids: Collection[str]) -> set[str]:
        return set(filter(self.tombstones.hold_a_respelling, ids)) if self.tombstones.digests else set()

    def name_to_store(self, file_name: str) -> str:
        if not self.tombstones.digests or not self.tombstones.are_mentioned(file_name):
            return file_name
        # A name that the protocol gives a meaning, as a group's label for example, must stay as it is.
        if chain.to_text(file_name).casefold() in self.experiment.protocol.casefold():
            return file_name
        return self.tombstones.alias(file_name)

    def files_that_are_ids(self) -> list[tuple[str, str]]:
        query = select(_revision.c.event, _revision.c.subject, _revision.c.origin)
        rows = self.connection.execute(query.where(_revision.c.experiment_id == self.id).order_by(_revision.c.event))
        files = [row for row in rows if row.subject and row.origin]
        withdrawn = self.withdrawn_batches()
        # A withdrawn file stays known if its data have stayed, because another batch repeated them.
        stayed = self._still_current({file.subject for file in files if file.event in withdrawn})
        origins = [origin for event, id_, origin in files if event not in withdrawn or (event, id_) in stayed]
        return [origin.partition(" ")[::2] for origin in dict.fromkeys(origins)]

    def _still_current(self, ids: set[str]) -> set[tuple[int, str]]:
        """Return the event and the id of each revision whose data from files are still the id's."""
        found = set()
        for id_, versions in self.versions(ids).items():
            current = from_files(versions[-1].record)
            found |= {(version.event, id_) for version in versions if from_files(version.record) == current}
        return found

    def columns_seen(self) -> list[str]:
        return json.loads(self.experiment.columns_seen)


def _sealed_details(event: Event, *, has_revisions: bool) -> dict[str, Sealed]:
    """Give each of the event's details as text, with a salt of its own."""
    details = {part: detail for part, detail in event.details_as_json().items() if detail is not None}
    if not details and not has_revisions and event.has_hidden_facts():
        details[chain.SALT] = None
    return {part: Sealed(secrets.token_hex(16), chain.to_text(detail)) for part, detail in details.items()}
