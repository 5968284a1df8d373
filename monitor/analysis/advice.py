"""Things about a protocol, or about how it meets the data, that its author should hear."""

from collections.abc import Sequence

from monitor.analysis.arrivals import appended
from monitor.designs.shared.raw_effect import ENOUGH_TO_TELL
from monitor.designs.shared.running import RunningDesign
from monitor.intake.records import Revision
from monitor.protocol import Protocol

_MOST_TO_TELL = 500  # of a batch's observations; more would only slow the upload


def on_protocol(protocol: Protocol) -> list[str]:
    notes = [f"The pattern {key!r} matches no column that the protocol uses." for key in protocol.columns.idle_patterns]
    every, least = protocol.stopping.every, protocol.stopping.least_n(protocol.lead.group_count)
    if isinstance(every, list) and every[0] < least:
        notes.append(f"There is no look before min_n ({least}), so the one listed at {every[0]} will not take place.")
    if not any(hypothesis.decides for hypothesis in protocol.hypotheses):
        notes.append("No hypothesis decides, so only max_n or closing the experiment can stop it.")
    return notes + [note for hypothesis in protocol.hypotheses for note in hypothesis.advice()]


def has_raw_effects(protocol: Protocol) -> bool:
    return any(isinstance(hypothesis, RunningDesign) and hypothesis.raw for hypothesis in protocol.hypotheses)


def on_batch(protocol: Protocol, revisions: Sequence[Revision]) -> list[str]:
    """Warn of a prior that seems to be in other units than this batch."""
    if len(revisions) < ENOUGH_TO_TELL:
        return []
    first = [Revision(id_, record, None) for id_, record, _ in revisions[:_MOST_TO_TELL] if "corrected" not in record]
    notes = []
    for hypothesis, arrived in zip(protocol.hypotheses, appended(protocol, 1, first) or (), strict=True):
        if isinstance(hypothesis, RunningDesign):
            notes += hypothesis.warnings_on(arrived.sample)
    return notes
