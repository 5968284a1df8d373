"""Run by `Database.migrate`, which supplies a connection that already holds the lock."""

from alembic import context

from monitor.store.models import Base

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True
)
context.run_migrations()
