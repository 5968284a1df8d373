"""What every entrance does first."""

from monitor.services.context import Context
from monitor.services.pipeline import analyses
from monitor.settings import Settings


def open_installation(settings: Settings | None = None) -> Context:
    """Open the database, and bring both its format and its results up to this version."""
    context = Context.open(settings)
    analyses.finish_upgrades(context)
    return context
