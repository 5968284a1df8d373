"""Moving one thing in a rule until a goal is met: `max_n` for power, or a threshold against misleading evidence."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import tomli_w

from monitor.notation import phrases
from monitor.planning.planner import FURTHEST_SEARCH, Planner
from monitor.planning.simulation import ENDINGS, Tally
from monitor.protocol import Protocol
from monitor.results import SmallestMaxN, SmallestThreshold
from monitor.stats.arrays import Floats, Ints, require
from monitor.stopping.criteria.evidence import moved_threshold
from monitor.stopping.criterion import Side

NOT_BY_THRESHOLDS = "the search moves the study's thresholds on the Bayes factor, so the rule must go by those alone."
_TOO_MANY_STOP_EARLY = (
    "No max_n is enough: too many studies stop early for another verdict. Use stricter thresholds, or a larger min_n."
)
# The thresholds that are tried, from the mildest.
THRESHOLDS = [
    *np.arange(1.5, 10, 0.5),
    *range(10, 30),
    *range(30, 100, 5),
    *range(100, 300, 20),
    *range(300, 1001, 100),
]


def smallest_max_n(planner: Planner, wanted: float) -> SmallestMaxN:
    """Simulate ever longer studies until enough of them end correctly, and find the n at which they had.

    A study that ends before max_n would end so under any larger one, so one long simulation answers for all.
    """
    stopping = planner.protocol.stopping
    rules = planner.protocol.rules.values()
    depends_on_the_end = any(one.looks_ahead or len(one.cuts()) > 1 for rule in rules for one in rule.criteria)
    complaint = "under this rule the search cannot move max_n. Try some values with `max_n` instead."
    require("power", not (depends_on_the_end or stopping.until or stopping.count == "events"), complaint)
    horizon = stopping.last_n or planner.horizon
    while True:
        tally = planner.tally(max_n=horizon)
        chance = np.cumsum(tally.right) / planner.runs
        if chance[-1] >= wanted:
            return _earliest(planner, tally.n, chance, wanted)
        reason = _why_no_longer(planner, tally, horizon, wanted)
        if reason:
            return SmallestMaxN(max_n=None, chance=float(chance[-1]), reason=reason)
        horizon *= 2


def _why_no_longer(planner: Planner, tally: Tally, horizon: int, wanted: float) -> str | None:
    """Say why a longer study would not help or cannot be simulated, if that is so."""
    inconclusive = tally.endings[ENDINGS.index("inconclusive")].sum()
    if tally.right.sum() / planner.runs + inconclusive / planner.runs < wanted:
        return _TOO_MANY_STOP_EARLY
    looks_are_listed = isinstance(planner.protocol.stopping.every, list)
    if looks_are_listed or horizon > FURTHEST_SEARCH or not planner.can_afford(max_n=2 * horizon):
        return f"It is not reached by n = {int(tally.n[-1]):,}."
    return None


def _earliest(planner: Planner, looks: Ints, chance: Floats, wanted: float) -> SmallestMaxN:
    """Find the first look that will do. max_n is a look of its own, so one between it and the last may do too."""

    @cache
    def chance_with(max_n: int) -> float:
        return float(planner.tally(max_n=max_n).right.sum() / planner.runs)

    first = int(np.argmax(chance >= wanted))
    if first > 0:
        between = range(int(looks[first - 1]) + planner.groups, int(looks[first]), planner.groups)
        at = bisect_left(between, wanted, key=chance_with)
        if at < len(between):
            return SmallestMaxN(max_n=between[at], chance=chance_with(between[at]), reason=None)
    return SmallestMaxN(max_n=int(looks[first]), chance=float(chance[first]), reason=None)


def smallest_threshold(planner: Planner, wanted: float) -> SmallestThreshold:
    """Move only the bound that misleads under this effect. The rate falls as it moves out, so bisection will do."""
    require("misleading", is_by_thresholds(planner.protocol), NOT_BY_THRESHOLDS)
    misleading_side: Side = (
        "null" if planner.protocol.lead.name in planner.scenario.alternatives_true() else "alternative"
    )
    tried = [
        moved_threshold(planner.protocol.stopping.criterion_keys, misleading_side, float(size)) for size in THRESHOLDS
    ]

    @cache
    def rate(i: int) -> float:
        return float(planner.tally(**tried[i].keys).misleading.sum() / planner.runs)

    at = bisect_left(range(len(tried)), True, key=lambda i: rate(i) <= wanted)
    if at == len(tried):
        return SmallestThreshold(bound=tried[-1].key, threshold=None, misleading=rate(at - 1), lines=None)
    found = tried[at]
    return SmallestThreshold(bound=found.key, threshold=found.value, misleading=rate(at), lines=as_lines(found.keys))


def is_by_thresholds(protocol: Protocol) -> bool:
    has_own = any(one.decides and one.stopping and one.stopping.has_criteria for one in protocol.hypotheses)
    return not has_own and not protocol.rules[protocol.lead.name].chances


def as_lines(stopping: Mapping[str, Any]) -> str:
    """Write keys of `[stopping]` for a protocol's file. Both thresholds are written, since one may move the other."""
    return tomli_w.dumps({key: _as_written(value) for key, value in stopping.items()})


def _as_written(value: Any) -> Any:
    if isinstance(value, list):
        return _as_written(value[0]) if len(value) == 1 else list(map(_as_written, value))
    if not isinstance(value, float):
        return value
    if value < 1 and (fraction := phrases.threshold(value)).startswith("1/"):
        return fraction.replace(",", "")
    return int(value) if value.is_integer() else value
