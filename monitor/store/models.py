"""The tables. Whatever is hashed is kept as text, so that no database can rewrite it."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    DateTime,
    Dialect,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    false,
    text,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """UTC, stored without its zone because SQLite would drop it."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> Any:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: Any, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    type_annotation_map = {str: Text, datetime: Moment}
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class Experiment(Base):
    """Locked to append an event. All but the lease and the key follows from the events."""

    __tablename__ = "experiment"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    protocol: Mapped[str]
    fingerprint: Mapped[str] = mapped_column(server_default="")
    """As it was recorded for that protocol."""
    head_number: Mapped[int] = mapped_column(default=0)
    head_hash: Mapped[str] = mapped_column(default="")
    last_input: Mapped[int] = mapped_column(default=0)
    """The newest event that calls for an analysis."""
    analysed: Mapped[int] = mapped_column(default=0)
    closed: Mapped[bool] = mapped_column(default=False)
    unblinded: Mapped[bool] = mapped_column(default=False)
    evidence_shown: Mapped[bool] = mapped_column(default=False)
    columns_seen: Mapped[str] = mapped_column(default="[]")
    last_data_at: Mapped[datetime]
    refused_at: Mapped[datetime | None]
    """Cleared by the next batch that is accepted."""
    tombstone_key: Mapped[str | None]
    lease_holder: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(default=0)


class Event(Base):
    __tablename__ = "event"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    actor: Mapped[str]
    at: Mapped[str]
    facts: Mapped[str]
    """What stays for good: counts, verdicts and fingerprints, never a participant's id or values."""
    digests: Mapped[str]
    """Of each detail, and of the revisions."""
    hash: Mapped[str]

    __table_args__ = (Index(None, "experiment_id", "kind", "number"),)


_HAS_A_LIKENESS = text("likeness IS NOT NULL")


def _of_an_event() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["experiment_id", "event"], ["event.experiment_id", "event.number"])


class Detail(Base):
    """A part of an event that can be erased: its salt and content then become NULL."""

    __tablename__ = "detail"

    experiment_id: Mapped[int] = mapped_column(primary_key=True)
    event: Mapped[int] = mapped_column(primary_key=True)
    part: Mapped[str] = mapped_column(primary_key=True)
    salt: Mapped[str | None]
    content: Mapped[str | None]

    __table_args__ = (_of_an_event(), {"sqlite_with_rowid": False})


class Revision(Base):
    """One id's record after an event. Erasure leaves only `seal`, the digest of what was there."""

    __tablename__ = "revision"

    experiment_id: Mapped[int] = mapped_column(primary_key=True)
    event: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    subject: Mapped[str | None]
    record: Mapped[str | None]
    origin: Mapped[str | None]
    """Where "@file" is part of the id: the file's SHA-256, then its name."""
    salt: Mapped[str | None]
    seal: Mapped[str | None]
    likeness: Mapped[str | None]
    """The id without its capitals and leading zeros, if it has any. It is not hashed."""
    derived: Mapped[str | None]
    """What the record means under one protocol, so that a redraw need not read trials. It is not hashed."""
    trials: Mapped[str | None]
    """It comes last, so that SQLite need not read through it to reach the other columns."""

    __table_args__ = (
        _of_an_event(),
        Index(None, "experiment_id", "subject", "event"),
        Index(None, "experiment_id", "likeness", sqlite_where=_HAS_A_LIKENESS, postgresql_where=_HAS_A_LIKENESS),
    )


class Tombstone(Base):
    __tablename__ = "tombstone"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)


class Checkpoint(Base):
    __tablename__ = "checkpoint"

    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id"), primary_key=True)
    overview: Mapped[str]
    """The results without their trajectories, for lists."""
    state: Mapped[str]


class Channel(Base):
    __tablename__ = "channel"

    id: Mapped[int] = mapped_column(primary_key=True)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id"), index=True)
    name: Mapped[str] = mapped_column(server_default="")
    kind: Mapped[str]
    target: Mapped[str]
    evidence: Mapped[bool] = mapped_column(server_default=true())
    """Whether it asks for the evidence, or for "stop" alone."""
    committee: Mapped[bool] = mapped_column(server_default=false())
    """Whether it is the committee's alone, and so hears of each look however blind the others are."""
    secret: Mapped[str | None]
    quiet_days: Mapped[int | None]
    quiet_told_at: Mapped[datetime | None]
    active: Mapped[bool] = mapped_column(default=True)


class Outbox(Base):
    """An alert for one channel. Its text is written from the event when it is sent, so no copy is kept."""

    __tablename__ = "outbox"

    id: Mapped[str] = mapped_column(primary_key=True)
    experiment_id: Mapped[int] = mapped_column(index=True)
    event: Mapped[int]
    channel_id: Mapped[int] = mapped_column(ForeignKey("channel.id"))
    status: Mapped[str] = mapped_column(default="waiting")
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    tried_at: Mapped[datetime | None]
    error: Mapped[str | None]
    reply: Mapped[str | None]
    """The receiver's own words on refusing. They may quote the alert, evidence and all."""

    __table_args__ = (_of_an_event(),)


class Account(Base):
    __tablename__ = "account"

    id: Mapped[int] = mapped_column(primary_key=True)
    email: Mapped[str]
    password_hash: Mapped[str]
    """Empty until a password is chosen."""
    confirmed: Mapped[bool] = mapped_column(server_default=true())
    """Whether the operator vouches for the address. If not, it may have other accounts, each with its own password."""

    __table_args__ = (
        Index(None, "email", unique=True, sqlite_where=text("confirmed"), postgresql_where=text("confirmed")),
    )


class Membership(Base):
    __tablename__ = "membership"

    account_id: Mapped[int] = mapped_column(ForeignKey("account.id"), primary_key=True)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiment.id"), primary_key=True)
    role: Mapped[str]


class Token(Base):
    """Any secret that opens something: an API token, a browser's session, or a link that works once."""

    __tablename__ = "token"

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    account_id: Mapped[int | None] = mapped_column(ForeignKey("account.id"))
    experiment_id: Mapped[int | None] = mapped_column(ForeignKey("experiment.id"))
    role: Mapped[str | None]
    label: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]
    revoked: Mapped[bool] = mapped_column(default=False)


class SignInAttempt(Base):
    __tablename__ = "sign_in_attempt"

    id: Mapped[int] = mapped_column(primary_key=True)
    email_digest: Mapped[str]
    address: Mapped[str]
    at: Mapped[datetime] = mapped_column(index=True)


class Note(Base):
    """Facts about the installation as a whole, such as when a scheduler last ran."""

    __tablename__ = "note"

    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
