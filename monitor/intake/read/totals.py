"""Rows under a table that sum it up: Total, Mean, SD and the like."""

from collections.abc import Sequence

from monitor.notation.values import fold

_LAST_ROWS = 12
_PLAIN = {
    *("total", "totals", "grand total", "sum", "mean", "average", "avg", "median", "standard deviation"),
    *("gesamt", "summe", "mittelwert", "standardabweichung"),
}
# These could be someone's name or initials, so they count only beside one of the others.
_SHORT = {
    *("m", "n", "count", "sd", "se", "sem", "std", "stdev", "std dev", "standard error", "variance"),
    *("min", "max", "minimum", "maximum"),
}


def start(labels: Sequence[str]) -> int:
    """Where they begin, given the column in which such rows carry their names; its length if there are none."""
    skipped = max(len(labels) - _LAST_ROWS, 0)
    last = list(map(_bare, labels[skipped:]))
    found = (i for i, label in enumerate(last) if label in _PLAIN or (label == "m" and "sd" in last[i:]))
    if (first := next(found, None)) is None:
        return len(labels)
    leading = {"n", "count", "minimum", "maximum"} | ({"min", "max"} if {"min", "max"} <= set(last[:first]) else set())
    while first and last[first - 1] in leading:
        first -= 1
    return skipped + first


def is_name(label: str) -> bool:
    return _bare(label) in _PLAIN | _SHORT


def _bare(label: str) -> str:
    return fold(label.replace(".", " ").replace(":", " "))
