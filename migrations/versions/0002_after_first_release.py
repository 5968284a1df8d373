"""The second format."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    keep_fingerprints()
    name_channels()
    keep_replies()
    allow_confined_logins()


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
