"""`monitor.analyze`: one batch, no database."""

from collections.abc import Iterator, Mapping

from monitor.analysis import advice
from monitor.analysis.history import OneBatch
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.analysis.step import Input, advance
from monitor.intake.read.batch_data import GivenData, read_data
from monitor.intake.read.sources import read_sources
from monitor.intake.reconcile.batch import receive
from monitor.intake.reconcile.receiver import Received
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import read_protocol
from monitor.protocol.reading import GivenProtocol
from monitor.results import Analysis


def analyze(protocol: GivenProtocol, data: GivenData, *, constants: Mapping[str, str] | None = None) -> Analysis:
    """Apply a protocol (a TOML file or a mapping) to data: paths, a mapping of columns, or a data frame."""
    protocol = read_protocol(protocol)
    sources = read_sources(protocol, read_data(data), constants)
    sources.require_columns((), more_to_come=False)
    batch = receive(protocol, sources, Stored(), _as_history)
    del sources
    step = advance(State(), Input(1, "batch", protocol, batch.revisions))
    batch.receipt.notes.extend(batch.remarks + advice.on_protocol(protocol))
    return Analysis(**describe(protocol, step.state), receipt=batch.receipt)


def _as_history(received: Iterator[Received]) -> OneBatch:
    return OneBatch((one.revision.id, one.standings) for one in received)
