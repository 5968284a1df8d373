"""Which version of the protocol applies at an event, and the event as the analysis takes it."""

from monitor import events
from monitor.analysis.history import History
from monitor.analysis.step import Input
from monitor.protocol import Protocol
from monitor.store.protocols import protocol_of


def protocols_at(versions: list[events.ProtocolVersion], number: int) -> tuple[Protocol, Protocol]:
    """Return the protocol in force at an event, and the one under which the first data arrived."""
    current = [version for version in versions if version.number <= number][-1]
    first = [version for version in versions if isinstance(version, events.Protocol)][-1]
    return protocol_of(current), protocol_of(first)


def input_of(event: events.Event, versions: list[events.ProtocolVersion], history: History) -> Input:
    protocol, first = protocols_at(versions, event.number)
    erased_from = event.arrival if isinstance(event, events.Erasure) else None
    revises = isinstance(event, events.Revising) and event.revised > 0
    return Input(event.number, event.kind, protocol, history, first, erased_from, revises)
