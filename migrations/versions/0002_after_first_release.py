"""The second format."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from monitor.intake.ids import likenesses
from monitor.protocol.first_format import ignored_degrees_of_freedom, unstated_defaults
from monitor.store.chain import StoredEvent, to_text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    keep_fingerprints()
    name_channels()
    keep_replies()
    allow_confined_logins()
    store_trials_apart()
    complete_erasures()
    append_upgrade_events()


def keep_fingerprints() -> None:
    """A protocol keeps the fingerprint that was recorded for it, since that may be preregistered."""
    op.add_column("experiment", sa.Column("fingerprint", sa.Text(), nullable=False, server_default=""))
    connection = op.get_bind()
    versions = "SELECT experiment_id, facts FROM event WHERE kind IN ('protocol', 'amendment') ORDER BY number"
    for experiment_id, facts in connection.execute(sa.text(versions)).all():
        connection.execute(
            sa.text("UPDATE experiment SET fingerprint = :fingerprint WHERE id = :id"),
            {"fingerprint": json.loads(facts)["fingerprint"], "id": experiment_id},
        )


def name_channels() -> None:
    """The channels that exist have had the evidence, and keep it."""
    op.add_column("channel", sa.Column("name", sa.Text(), nullable=False, server_default=""))
    op.add_column("channel", sa.Column("evidence", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("channel", sa.Column("committee", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE channel SET name = CASE kind WHEN 'email' THEN target ELSE kind END")


def keep_replies() -> None:
    """A receiver's own words are kept apart from ours, since not every member may read them."""
    op.add_column("outbox", sa.Column("reply", sa.Text()))


def allow_confined_logins() -> None:
    """An address may have several accounts, of which one is confirmed. The accounts that exist are confirmed."""
    with op.batch_alter_table("account") as account:
        account.add_column(sa.Column("confirmed", sa.Boolean(), nullable=False, server_default=sa.true()))
        account.drop_constraint("uq_account_email", type_="unique")
    confirmed = sa.text("confirmed")
    op.create_index(
        "ix_account_email", "account", ["email"], unique=True, sqlite_where=confirmed, postgresql_where=confirmed
    )


def append_upgrade_events() -> None:
    """Each experiment's results are dropped, and its `upgrade` event has them redrawn by today's rules."""
    connection = op.get_bind()
    experiments = "SELECT * FROM experiment LEFT JOIN checkpoint ON checkpoint.experiment_id = experiment.id"
    for experiment in connection.execute(sa.text(experiments)).all():
        protocol = json.loads(experiment.protocol)
        facts = {
            "format": revision,
            "redraws": experiment.last_input > 0,
            "stated": unstated_defaults(protocol),
            "ignored_df": ignored_degrees_of_freedom(protocol, ignored_columns(experiment.id)),
            "looks": looks_in(experiment.state),
        }
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        event = StoredEvent(experiment.head_number + 1, "upgrade", "upgrade", at, to_text(facts), "{}")
        event.hash = event.linked_to(experiment.head_hash)
        values = vars(event) | {"id": experiment.id, "last_input": event.number if facts["redraws"] else 0}
        connection.execute(
            sa.text(
                "INSERT INTO event (experiment_id, number, kind, actor, at, facts, digests, hash)"
                " VALUES (:id, :number, :kind, :actor, :at, :facts_text, :digests_text, :hash)"
            ),
            values,
        )
        head = "head_number = :number, head_hash = :hash, last_input = :last_input"
        connection.execute(sa.text(f"UPDATE experiment SET {head} WHERE id = :id"), values)
    op.execute("DELETE FROM checkpoint")


def ignored_columns(experiment_id: int) -> Iterator[str]:
    """Yield the columns that an experiment's batches had and did not use, as far as no erasure has hidden them."""
    files = "SELECT content FROM detail WHERE experiment_id = :id AND part = 'files' AND content IS NOT NULL"
    for content in op.get_bind().scalars(sa.text(files), {"id": experiment_id}).all():
        yield from (json.loads(content) or {}).get("ignored_columns", [])


def looks_in(state: str | None) -> dict[str, list[int]]:
    """The n of each look that the plots mark, which only the checkpoint knew. A damaged one knows of none."""
    try:
        plots = {name: track["plot"] for name, track in json.loads(state or "")["tracks"].items()}
        return {
            name: [n for n, marks in zip(plot["n"], plot["marks"], strict=True) if marks & 1]
            for name, plot in plots.items()
        }
    except (ValueError, LookupError, TypeError):
        return {}


def store_trials_apart() -> None:
    """The revisions that exist keep their trials inside their records, since those are hashed."""
    connection = op.get_bind()
    op.execute("DROP TRIGGER revision_update" + (" ON revision" if connection.dialect.name == "postgresql" else ""))
    for column in ("likeness", "derived", "trials"):
        op.add_column("revision", sa.Column(column, sa.Text()))
    rows = connection.execute(
        sa.text("SELECT DISTINCT experiment_id, subject FROM revision WHERE subject IS NOT NULL")
    ).all()
    pairs = zip(rows, likenesses([row.subject for row in rows]), strict=True)
    respelt = [row._asdict() | {"likeness": likeness} for row, likeness in pairs if likeness != row.subject]
    if respelt:
        where = "experiment_id = :experiment_id AND subject = :subject"
        connection.execute(sa.text(f"UPDATE revision SET likeness = :likeness WHERE {where}"), respelt)
    has_one = sa.text("likeness IS NOT NULL")
    columns = ["experiment_id", "likeness"]
    op.create_index(
        "ix_revision_experiment_id_likeness", "revision", columns, sqlite_where=has_one, postgresql_where=has_one
    )


def complete_erasures() -> None:
    """Let an erasure rewrite a file's name in someone else's revision, and note when a scrub is owed."""
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        action = "EXECUTE FUNCTION append_only()"
    else:
        action = "BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END"
    # A rewritten revision gets a new salt, and keeps its old digest as its seal.
    unless_erasing = "OLD.salt IS NULL OR (NEW.salt IS NOT NULL AND (NEW.seal IS NULL OR NEW.salt = OLD.salt))"
    hashed = "experiment_id, event, position, subject, record, origin, salt, seal, trials"
    op.execute(
        f"CREATE TRIGGER revision_update BEFORE UPDATE OF {hashed} ON revision"
        f" FOR EACH ROW WHEN ({unless_erasing}) {action}"
    )
    # Nothing tells whether the scrub of an earlier erasure was finished.
    owed = "rewrite 0" if connection.scalar(sa.text("SELECT count(*) FROM tombstone")) else ""
    connection.execute(sa.text("INSERT INTO note (key, value) VALUES ('scrub', :owed)"), {"owed": owed})
