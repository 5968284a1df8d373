"""Which version of the protocol applies at an event, and the event as the analysis takes it."""

from collections.abc import Callable, Iterable

from monitor import events
from monitor.analysis.arrivals import History
from monitor.analysis.new_columns import Version
from monitor.analysis.step import Input
from monitor.intake.records import Revision
from monitor.protocol import Protocol
from monitor.services.people.access import protocol_of


def protocols_at(versions: list[events.ProtocolVersion], number: int) -> tuple[Protocol, Protocol]:
    """Return the protocol in force at an event, and the one under which the first data arrived."""
    current = [version for version in versions if version.number <= number][-1]
    first = [version for version in versions if isinstance(version, events.Protocol)][-1]
    return protocol_of(current), protocol_of(first)


def versions_until(versions: list[events.ProtocolVersion], number: int) -> list[Version]:
    """Return the protocols under which data may have been stored, up to an event."""
    return [Version(version.number, protocol_of(version)) for version in versions if version.number <= number]


def input_of(
    event: events.Event,
    versions: list[events.ProtocolVersion],
    revisions: Callable[[], Iterable[Revision]],
    history: Callable[[], History],
) -> Input:
    protocol, first = protocols_at(versions, event.number)
    erased_from = event.arrival if isinstance(event, events.Erasure) else None
    so_far = versions_until(versions, event.number)
    return Input(event.number, event.kind, protocol, revisions, history, first, erased_from, so_far)
