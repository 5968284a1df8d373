"""Things about a protocol, or about how it meets the data, that its author should hear."""

import math
from collections.abc import Iterator, Sequence

from monitor.analysis.arrivals import appended
from monitor.analysis.state import Totals
from monitor.analysis.trajectories import follow
from monitor.designs.summaries.estimate import Estimate
from monitor.intake.records import Revision
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.hypotheses import TwoSample

_ENOUGH_TO_TELL = 5
_FAR = 50  # a slip between seconds and milliseconds gives about 1,000


def on_protocol(protocol: Protocol) -> list[str]:
    notes = [f"The pattern {key!r} matches no column that the protocol uses." for key in protocol.columns.idle_patterns]
    every, least = protocol.stopping.every, protocol.stopping.least_n(protocol.lead.group_count)
    if isinstance(every, list) and every[0] < least:
        notes.append(f"There is no look before min_n ({least}), so the one listed at {every[0]} will not take place.")
    if not any(hypothesis.decides for hypothesis in protocol.hypotheses):
        notes.append("No hypothesis decides, so only max_n or closing the experiment can stop it.")
    return notes + [note for hypothesis in protocol.hypotheses for note in _on_variances(hypothesis)]


def _on_variances(hypothesis: Hypothesis) -> Iterator[str]:
    """On the raw scale two groups get Welch's correction, unless they are adjusted for something."""
    if not (isinstance(hypothesis, TwoSample) and hypothesis.raw and hypothesis.variances is None):
        return
    if hypothesis.group_variances == "equal":
        yield (
            f"With its covariates or factors, {hypothesis.name!r} supposes that the groups' variances are equal. To"
            ' keep Welch\'s correction, set its variances to "unequal".'
        )


def on_units(hypothesis: Hypothesis, n: int, se: float | None) -> list[str]:
    """A raw prior far from the outcome's spread is usually in other units. No figure is given: the blind see it."""
    prior = hypothesis.comparison.prior
    size = max(prior.scale or 0, abs(prior.centre - hypothesis.comparison.origin))
    if se is None or n < _ENOUGH_TO_TELL or not size or 1 / _FAR <= (ratio := size / (se * math.sqrt(n))) <= _FAR:
        return []
    side = "wider" if ratio > 1 else "narrower"
    return [
        f"The prior of {hypothesis.name!r}, {prior.spelt()}, is far {side} than the data's spread. Check that both are"
        " in the same units."
    ]


def on_batch(protocol: Protocol, revisions: Sequence[Revision]) -> list[str]:
    if len(revisions) < _ENOUGH_TO_TELL or not any(h.summary_kind is Estimate for h in protocol.hypotheses):
        return []
    sample = [Revision(id_, record, None) for id_, record, _ in revisions[:500] if "corrected" not in record]
    notes = []
    for hypothesis, arrived in zip(protocol.hypotheses, appended(protocol, 1, sample) or (), strict=True):
        trajectory = follow(hypothesis, Totals(), arrived.groups, arrived.entries)
        if isinstance(trajectory.summary, Estimate) and not trajectory.gap[-1]:
            notes += on_units(hypothesis, int(trajectory.n[-1]), float(trajectory.summary.se[-1]))
    return notes
