"""Whether two results are the same, allowing for the rounding of another machine or library."""

import math
from collections.abc import Iterator
from typing import Any

TOLERANCE = 1e-6
"""On a log Bayes factor, times its size where that is above 1."""
_OF_AN_INTERVAL = 1e-3  # a quantile may be off by this share of its interval's width
_QUANTILES = ("lower", "median", "upper")


def difference(recorded: Any, replayed: Any, tolerance: float = TOLERANCE) -> str | None:
    """The path of the first place where two JSON values differ."""
    first = next(_differences(recorded, replayed, "", 0, tolerance), None)
    return None if first is None else first.lstrip(".") or "value"


def on_keys_of(recorded: Any, replayed: Any) -> Any:
    """`replayed` without the keys that an earlier version did not record."""
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        return {key: on_keys_of(recorded[key], value) for key, value in replayed.items() if key in recorded}
    return replayed


def _differences(recorded: Any, replayed: Any, path: str, allowance: float, tolerance: float) -> Iterator[str]:
    if recorded == replayed:
        return
    if isinstance(recorded, dict) and isinstance(replayed, dict) and recorded.keys() == replayed.keys():
        for key in recorded:
            own = TOLERANCE if key == "kept" else tolerance  # what a design keeps are data, and were never fitted
            yield from _differences(recorded[key], replayed[key], f"{path}.{key}", _allowance(key, replayed), own)
    elif isinstance(recorded, list) and isinstance(replayed, list) and len(recorded) == len(replayed):
        for old, new in zip(recorded, replayed, strict=True):
            yield from _differences(old, new, path, allowance, tolerance)
    elif not _is_near(recorded, replayed, allowance, tolerance):
        yield path


def _is_near(recorded: Any, replayed: Any, allowance: float, tolerance: float) -> bool:
    if not (isinstance(recorded, float) and isinstance(replayed, float)):
        return False
    if allowance:
        return abs(recorded - replayed) <= allowance
    return math.isclose(recorded, replayed, rel_tol=tolerance, abs_tol=tolerance)


def _allowance(key: str, among: dict[str, Any]) -> float:
    """How far a quantile may be off; 0 for any other number."""
    if key == "interval" and among[key]:
        return _OF_AN_INTERVAL * (among[key][-1] - among[key][0])
    if key in _QUANTILES and isinstance(among["lower"], float) and isinstance(among["upper"], float):
        return _OF_AN_INTERVAL * (among["upper"] - among["lower"])
    return 0
