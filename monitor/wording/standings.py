"""Where one id stands, and why, in words."""

from monitor.intake.observe.amendments import ALL_ROWS
from monitor.intake.observe.standings import ANALYSED, AWAITING, BY_HAND, ENOUGH_ROWS, REVIEW, Standing
from monitor.intake.records import Hold


def status(standing: Standing) -> str:
    """Give a phrase for a table's cell, such as "awaiting a value for post"."""
    if standing.status in (ANALYSED, BY_HAND):
        return standing.status
    if standing.status != AWAITING:
        return f"excluded ({standing.status})"
    if standing.needs_files:
        brought = "" if standing.lacks == ALL_ROWS else f", with {standing.lacks}"
        return f"awaiting its files, which must be sent again{brought}"
    if standing.lacks == ENOUGH_ROWS:
        return "awaiting more rows, since it has fewer than min_rows"
    if standing.lacks == REVIEW:
        return "awaiting rows that can be used"
    return f"awaiting a value for {standing.lacks}"


def hold(held: Hold) -> str:
    rows = f"Its rows in {held['file']}" if held["file"] else "Its newest rows"
    return f"Held for review. {rows} were not taken: {held['problem']}"


def left_out(title: str) -> str:
    """Say why a stored trial is in no measure."""
    return f"left out by the amended where ({title})"
