"""What a rule that is not binding recommends, and the reports for those who oversee a study."""

from monitor.results.base import Answer
from monitor.results.tables import Table


class Recommendation(Answer):
    """A look that met a rule which is not binding."""

    at: int
    """What the stopping rule had counted by then."""
    in_events: bool
    """Whether that number is of events, and not of participants."""
    verdicts: dict[str, str]
    """That of each deciding hypothesis."""


class InterimReport(Answer):
    """Where a study stands: by group for its committee, or pooled for the blind."""

    title: str
    pooled: bool
    number: int | None
    """What to give with a choice, to show which report was read. A pooled report has none."""
    stop: bool
    """Whether there is a decision."""
    recommendation: Recommendation | None
    """The one that awaits the committee's choice. A pooled report never has one."""
    headline: str
    sentences: list[str]
    tables: list[Table]
    record: list[str]
    """A sentence for each appointment, recommendation and choice so far. A pooled report has none."""
