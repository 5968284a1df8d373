"""Protocols as database format 0001 stored them. Some of its defaults must now be stated."""

import math
from collections.abc import Iterable
from typing import Any

from monitor.designs import DESIGNS
from monitor.notation.values import fold
from monitor.stats.priors import parse_number, readings_of_comma

FORMAT = 2
"""Recorded with each protocol that is stored today. One that has no format recorded is of the first."""

Path = tuple[str | int, ...]
"""The keys that lead to a setting. A hypothesis's number counts from 1."""


def unstated_defaults(written: dict[str, Any]) -> dict[str, Any]:
    """The old value of each key that the protocol relied on, such as `{"stopping.lower": "1/4"}`."""
    return {".".join(map(str, path)): value for path, value in _unstated(written).items()}


def _unstated(written: dict[str, Any]) -> dict[Path, Any]:
    found = _unstated_in_data(written.get("data", {}))
    stopping = written.get("stopping", {})
    if stopping.get("upper") is False and "lower" not in stopping:
        found["stopping", "lower"] = "1/4"
    for number, hypothesis in enumerate(written["hypotheses"], 1):
        weights = _numbers_in(hypothesis.get("weights", {}))
        if weights and "against" not in hypothesis and abs(math.fsum(weights)) > 1e-9 * max(map(abs, weights)):
            found["hypotheses", number, "against"] = 0
        for key, prior in _priors_respelt(hypothesis).items():
            found["hypotheses", number, key] = prior
    return found


def _unstated_in_data(data: dict[str, Any]) -> dict[Path, Any]:
    found: dict[Path, Any] = {}
    if "@file" in map(fold, data.get("id", [])):
        found["data", "copies"] = "skip"
    for name, measure in data.get("measures", {}).items():
        for statistic, if_none in (("count", 0), ("sum", "missing")):
            if isinstance(measure.get(statistic), str):  # a list is of a scale's items, and not of trials
                found["data", "measures", name, "if_none"] = if_none
    return found


def _priors_respelt(hypothesis: dict[str, Any]) -> dict[str, str]:
    """A comma always parted two numbers. Where it could be a decimal comma, a space must now say so."""
    is_always_raw = all(kind.default_prior is None for kind in DESIGNS[hypothesis["test"]].summaries)
    if is_always_raw or hypothesis.get("scale") == "raw":
        return {}
    respelt = {}
    for key in ("prior", "null", "estimation_prior"):
        readings = readings_of_comma(hypothesis.get(key) or "")
        if readings:
            _, as_written = readings
            respelt[key] = as_written
    return respelt


def with_defaults_stated(written: dict[str, Any]) -> dict[str, Any]:
    """Changes `written`, which must be of the first format, and returns it."""
    for (*sections, key), value in _unstated(written).items():
        section: Any = written
        for name in sections:
            section = section[name - 1] if isinstance(name, int) else section[name]
        section[key] = value
    return written


def ignored_degrees_of_freedom(written: dict[str, Any], ignored_columns: Iterable[str]) -> list[str]:
    """Name the columns that its files had, and that a test did without but would now refuse to pass over."""
    # Not validated, since the protocol may lack a key that it must now state.
    hypotheses = [DESIGNS[own["test"]].model_construct(**own) for own in written["hypotheses"]]
    return sorted({column for column in ignored_columns if any(one.objection_to(column) for one in hypotheses)})


def _numbers_in(weights: Any) -> list[float]:
    if not isinstance(weights, dict):
        return [parse_number(str(weights))]
    return [number for inner in weights.values() for number in _numbers_in(inner)]
