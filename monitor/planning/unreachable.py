"""Thresholds that no data at all could reach within `max_n`."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from monitor.analysis.designs import design_for
from monitor.analysis.designs.means import Means
from monitor.analysis.rule import H0, H1, Rule
from monitor.protocol import Hypothesis, Protocol
from monitor.stats import summaries

_STATISTICS = np.concatenate([-np.geomspace(1e4, 0.05, 20), [0], np.geomspace(0.05, 1e4, 20)])
_MOST_PER_GROUP = 10_000_000


class OutOfReach(NamedTuple):
    hypothesis: Hypothesis
    threshold: float
    needs_per_group: int | None


def out_of_reach(protocol: Protocol) -> list[OutOfReach]:
    """On the raw scale it depends on the SD, which only a plan supposes."""
    rule, stopping, found = Rule(protocol), protocol.stopping, []
    for hypothesis in protocol.hypotheses:
        if not (rule.last_n and hypothesis.decides) or hypothesis.summary_kind is summaries.Estimate:
            continue
        for zone, threshold in ((H0, stopping.lower_bound), (H1, stopping.upper_bound)):

            def reaches(per_group: int, hypothesis: Hypothesis = hypothesis, zone: int = zone) -> bool:
                return bool(
                    (rule.zones(hypothesis.comparison.log_bf10(_any_data(hypothesis, per_group))) == zone).any()
                )

            if threshold and not reaches(
                available := max(rule.last_n // hypothesis.group_count, 4 + len(hypothesis.needs))
            ):
                needed = (
                    bisect_left(range(_MOST_PER_GROUP), True, available, key=reaches)
                    if reaches(_MOST_PER_GROUP)
                    else None
                )
                found.append(OutOfReach(hypothesis, threshold, needed))
    return found


def _any_data(hypothesis: Hypothesis, per_group: int) -> summaries.Summary:
    """Summaries at this sample size, from the most extreme one way to the most extreme the other."""
    kind, z = hypothesis.summary_kind, _STATISTICS
    n = np.full(len(z), float(per_group * hypothesis.group_count))
    if kind is summaries.Correlation:
        return summaries.Correlation(z / np.sqrt(n + z * z), n)
    if kind is summaries.Proportion:
        near_null = n * hypothesis.comparison.null.centre + np.arange(len(z)) - len(z) // 2
        return summaries.Proportion(
            np.clip(np.rint([*near_null, *np.linspace(0, n[0], len(z))]), 0, n[0]), np.tile(n, 2)
        )
    if kind is summaries.TwoProportions:
        each, hits = np.full(10, float(per_group)), np.rint(np.linspace(0, per_group, 5))
        return summaries.TwoProportions(np.tile(hits, 2), each, np.append(hits, hits[::-1]), each)
    if isinstance(design := design_for(hypothesis), Means):
        return summaries.TStatistic(
            z, n - hypothesis.group_count, n / hypothesis.group_count / (design.of_groups**2).sum(), n
        )
    return summaries.TStatistic(z, n - len(hypothesis.needs), n / 4 if hypothesis.groups else n - 1, n)
