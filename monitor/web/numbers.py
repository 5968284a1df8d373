"""Numbers as typed into a page."""

from monitor.errors import BadArgument
from monitor.stats.priors import parse_number


def typed(name: str, text: str | None) -> float | None:
    try:
        return parse_number(text) if text and text.strip() else None
    except ValueError:
        raise BadArgument(name, "must be a number, with a decimal point.") from None
