"""The second format."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    keep_fingerprints()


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
