"""Things about a protocol, or about how it meets the data, that its author should hear."""

from collections.abc import Iterable, Iterator, Sequence

from monitor.analysis.outliers import sample_of
from monitor.designs.shared.raw_effect import ENOUGH_TO_TELL
from monitor.designs.shared.running import RunningDesign
from monitor.intake.observe.standings import Standing
from monitor.intake.reconcile.receiver import Received
from monitor.protocol import Protocol

_LOOKS_BY_N = (
    "`every` and `max_n` count participants, and max_n ends the experiment when the last has joined. To go on while"
    ' follow-up does, set count = "events" under [stopping].'
)
_ALONE_FOR_THE_NULL = (
    "{name!r} can stop the study by itself with evidence for its null too. If it watches for harm, give its own"
    " `stopping` lower = false."
)
_MOST_TO_TELL = 500  # of a batch's observations; more would only slow the upload


def on_protocol(protocol: Protocol) -> list[str]:
    notes = [f"The pattern {key!r} matches no column that the protocol uses." for key in protocol.columns.idle_patterns]
    every, least = protocol.stopping.every, protocol.stopping.least_n(protocol.lead.group_count)
    if isinstance(every, list) and every[0] < least:
        notes.append(f"There is no look before min_n ({least}), so the one listed at {every[0]} will not take place.")
    if not protocol.stopping.binding:
        notes.append(
            "The rule is not binding. Before the last look, only a stored experiment's committee can stop it, so"
            " someone must have that role."
        )
    if not any(hypothesis.decides for hypothesis in protocol.hypotheses):
        notes.append("No hypothesis decides, so only max_n or closing the experiment can stop it.")
    goes_by_n = not isinstance(every, str) or protocol.stopping.last_n
    if protocol.lead.follow_up and goes_by_n and protocol.stopping.count != "events":
        notes.append(_LOOKS_BY_N)
    for hypothesis in protocol.hypotheses:
        has_null_line = protocol.rules[hypothesis.name].has_threshold_for(-1)
        if hypothesis.stopping and hypothesis.stops_alone and hypothesis.stopping.lower is None and has_null_line:
            notes.append(_ALONE_FOR_THE_NULL.format(name=hypothesis.name))
    return notes + [note for hypothesis in protocol.hypotheses for note in hypothesis.advice()]


def has_raw_effects(protocol: Protocol) -> bool:
    return any(isinstance(hypothesis, RunningDesign) and hypothesis.raw for hypothesis in protocol.hypotheses)


def keeping_the_first(received: Iterable[Received], first: list[tuple[Standing, ...]]) -> Iterator[Received]:
    """Pass on what a batch brings, and put in `first` as many of its standings as `on_batch` needs."""
    first.clear()
    for one in received:
        if len(first) < _MOST_TO_TELL and "corrected" not in one.revision.record:
            first.append(one.standings)
        yield one


def on_batch(protocol: Protocol, standings: Sequence[tuple[Standing, ...]]) -> list[str]:
    """Warn of a prior that seems to be in other units than this batch."""
    if len(standings) < ENOUGH_TO_TELL:
        return []
    notes = []
    for i, hypothesis in enumerate(protocol.hypotheses):
        if isinstance(hypothesis, RunningDesign):
            notes += hypothesis.warnings_on(sample_of(own[i] for own in standings))
    return notes
