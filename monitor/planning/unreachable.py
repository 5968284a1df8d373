"""Thresholds that no data at all could reach within `max_n`."""

import math
from bisect import bisect_left
from functools import partial
from typing import NamedTuple

from monitor.designs.shared.running import RunningDesign
from monitor.protocol import Protocol
from monitor.stopping.criterion import Verdict
from monitor.stopping.registry import code_of
from monitor.stopping.rule import Rule

_MOST_PER_GROUP = 10_000_000  # a threshold that needs more is as good as unreachable
_SPARE_OBSERVATIONS = 4  # beyond one for each column, so that every statistic has degrees of freedom


class OutOfReach(NamedTuple):
    hypothesis: RunningDesign
    threshold: float
    needs_per_group: int | None
    """The smallest size of group that could reach it, if any could."""


def out_of_reach(protocol: Protocol) -> list[OutOfReach]:
    """Return the deciding hypotheses' thresholds that even the most favourable data would miss at the last look."""
    last_n = protocol.looks.last_n
    if not last_n or protocol.stopping.count == "events":
        return []
    found = []
    for hypothesis in protocol.hypotheses:
        if not (hypothesis.decides and isinstance(hypothesis, RunningDesign)):
            continue
        rule = protocol.rules[hypothesis.name]
        available = max(last_n // hypothesis.group_count, _SPARE_OBSERVATIONS + len(hypothesis.needs))
        for line in rule.evidence_lines:
            zone = rule.zone_of(line)
            if not _could_reach(rule, hypothesis, zone, available):
                found.append(OutOfReach(hypothesis, math.exp(line), _needed(rule, hypothesis, zone, available)))
    return found


def _needed(rule: Rule, hypothesis: RunningDesign, zone: Verdict, available: int) -> int | None:
    """Return the smallest size of group, above the one available, at which some data reach the zone."""
    could_reach = partial(_could_reach, rule, hypothesis, zone)
    if not could_reach(_MOST_PER_GROUP):
        return None
    return bisect_left(range(_MOST_PER_GROUP), True, lo=available, key=could_reach)


def _could_reach(rule: Rule, hypothesis: RunningDesign, zone: Verdict, per_group: int) -> bool:
    comparison = hypothesis.comparison
    sample = hypothesis.model.balanced_sample(per_group)
    extremes = comparison.kind.extremes(sample, comparison.null.centre)
    if extremes is None:
        return True  # in raw units, for one, it depends on the SD, which only a plan supposes
    return bool((rule.zones(comparison.log_bf10(extremes)) == code_of(zone.name)).any())
