"""Numbers as typed into a page."""

import re

from monitor.errors import BadArgument
from monitor.stats.priors import parse_number

_COUNTS = re.compile(r"(n|successes)[12]?")


def typed(name: str, text: str | None) -> float | None:
    """The number in a field, or None if it is empty."""
    if not text or not text.strip():
        return None
    if _COUNTS.fullmatch(name) and re.search(r"\.\d{3}", text):
        # "1.000" would pass for a count of one.
        raise BadArgument(name, "must be a whole number, with no mark between thousands: 1000.")
    try:
        return parse_number(text)
    except ValueError:
        raise BadArgument(
            name, "must be a number, with a decimal point and no mark between thousands: 0.5 or 1000."
        ) from None
