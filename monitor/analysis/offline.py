"""`monitor.analyze`: one batch, no database."""

from collections.abc import Iterator, Mapping

from monitor.analysis import advice
from monitor.analysis.arrivals import redrawn
from monitor.analysis.history import OneBatch
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.analysis.step import Input, advance
from monitor.designs.shared.sample import Sample
from monitor.intake.read.batch_data import GivenData, read_data
from monitor.intake.read.sources import read_sources
from monitor.intake.reconcile.batch import Batch, receive
from monitor.intake.reconcile.receiver import Received
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import Hypothesis, Protocol, read_protocol
from monitor.protocol.reading import GivenProtocol
from monitor.results import Analysis

_NO_DEADLINE = "Files by themselves do not say when their rows arrived, so `until` was not applied."
_NO_CLOCK = "Files by themselves do not say when their rows arrived, so the calendar gave one look, at all the data."


def analyze(protocol: GivenProtocol, data: GivenData, *, constants: Mapping[str, str] | None = None) -> Analysis:
    """Apply a protocol (a TOML file or a mapping) to data: paths, a mapping of columns, or a data frame."""
    protocol = read_protocol(protocol)
    batch = _received(protocol, data, constants)
    step = advance(State(), Input(1, "batch", protocol, batch.revisions))
    if protocol.stopping.period:
        step = advance(step.state, Input(2, "look", protocol, batch.revisions))
    if protocol.stopping.period or protocol.stopping.until:
        batch.receipt.notes.append(_NO_CLOCK if protocol.stopping.period else _NO_DEADLINE)
    batch.receipt.notes.extend(batch.remarks + advice.on_protocol(protocol))
    return Analysis(**describe(protocol, step.state), receipt=batch.receipt)


def sample_of(protocol: Protocol, data: GivenData, hypothesis: Hypothesis) -> Sample:
    """Return the observations that one of the protocol's hypotheses takes from these data."""
    arrivals = redrawn(protocol, _received(protocol, data, None).revisions)
    return arrivals[protocol.hypotheses.index(hypothesis)].sample


def _received(protocol: Protocol, data: GivenData, constants: Mapping[str, str] | None) -> Batch[OneBatch]:
    sources = read_sources(protocol, read_data(data), constants)
    sources.require_columns((), more_to_come=False)
    return receive(protocol, sources, Stored(), _as_history)


def _as_history(received: Iterator[Received]) -> OneBatch:
    return OneBatch((one.revision.id, one.standings) for one in received)
