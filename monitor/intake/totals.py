"""Rows under a table that sum it up: Total, Mean, SD and the like."""

from collections.abc import Sequence

from monitor.protocol.values import fold

_LAST_ROWS = 12
_PLAIN = {"total", "totals", "grand total", "sum", "mean", "average", "median", "gesamt", "summe", "mittelwert"}
# These could be someone's name or initials, so they count only after one of the others.
_SHORT = {
    "m",
    "n",
    "count",
    "sd",
    "se",
    "sem",
    "std",
    "stdev",
    "std dev",
    "variance",
    "min",
    "max",
    "minimum",
    "maximum",
}


def find(labels: Sequence[str]) -> list[int]:
    """Their indexes, from the column in which such rows carry their names."""
    start = max(len(labels) - _LAST_ROWS, 0)
    last = [fold(label).rstrip(":.") for label in labels[start:]]
    begins = (i for i, label in enumerate(last) if label in _PLAIN or (label in ("m", "n") and "sd" in last[i:]))
    first = next(begins, len(last))
    return [start + i for i in range(first, len(last)) if last[i] in _PLAIN | _SHORT]
