"""Checking what a user gives the calculator: a summary's name, its statistics, and the options."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitor.designs import SUMMARIES
from monitor.errors import BadArgument, suggest
from monitor.stats.arrays import Floats, as_float, as_floats, require
from monitor.stats.combination import MOST_STUDIES
from monitor.stats.summaries import Summary


def summary_kind(name: object) -> type[Summary]:
    if not isinstance(name, str) or name not in SUMMARIES:
        raise BadArgument("summary", f"{name!r} is not one of: {', '.join(SUMMARIES)}.")
    return SUMMARIES[name]


def statistic_names() -> list[str]:
    """Return the names of all summaries' statistics, each once."""
    return list(dict.fromkeys(statistic.name for kind in SUMMARIES.values() for statistic in kind.statistics))


def read_summary(kind: type[Summary], given: Mapping[str, Any]) -> tuple[Summary, tuple[int, ...]]:
    """Return the summary of a user's numbers or arrays, and the shape that results should take."""
    expected = [statistic.name for statistic in kind.statistics]
    arrays: dict[str, Floats] = {}
    shape: tuple[int, ...] = ()
    for name, value in given.items():
        if value is None:
            continue
        if name not in expected:
            hint = suggest(name, [*expected, "prior", "direction", "null", "null_interval"])
            raise BadArgument(name, f"the {kind.name} summary takes {', '.join(expected)}.{hint}")
        arrays[name] = as_floats(name, value)
        try:
            shape = np.broadcast_shapes(shape, arrays[name].shape)
        except ValueError:
            raise BadArgument(name, "must have one entry for each look, like the other arrays.") from None
    for statistic in kind.statistics:
        require(statistic.name, statistic.name in arrays or statistic.optional, f"the {kind.name} summary needs it.")
    flat = {name: np.broadcast_to(values, shape).ravel() for name, values in arrays.items()}
    return kind.checked(**flat), shape


def read_studies(studies: Sequence[Mapping[str, Any]]) -> list[Summary]:
    """Return the summary of each study, which is a `summary` name with its numbers."""
    listed = isinstance(studies, Sequence) and all(isinstance(study, Mapping) for study in studies)
    require("studies", listed, 'give a list of studies, each like {"summary": "t", "t": 2.1, "n1": 30}.')
    require("studies", len(studies) <= MOST_STUDIES, f"give from 2 to {MOST_STUDIES} studies.")
    summaries = []
    for number, study in enumerate(studies, 1):
        statistics = dict(study)
        try:
            kind = summary_kind(statistics.pop("summary", None))
            summary, shape = read_summary(kind, statistics)
        except BadArgument as error:
            raise BadArgument(error.argument, f"in study {number}, {error.complaint}") from None
        require("studies", not shape, "each study takes numbers, not arrays.")
        summaries.append(summary)
    return summaries


def read_odds(given: Any) -> float:
    odds = as_float("prior_odds", given)
    require("prior_odds", odds > 0, "must be above zero.")
    return odds


def read_credible_level(given: Any) -> float:
    credible_level = as_float("level", given)
    require("level", 0.01 <= credible_level <= 0.9999, "must be from 0.01 to 0.9999: 0.95 gives a 95% interval.")
    return credible_level
