"""Which version of the protocol applies at an event, and the event as the analysis takes it."""

from collections.abc import Callable, Iterable

from monitor.analysis.arrivals import History
from monitor.analysis.step import Input
from monitor.intake.records import Revision
from monitor.protocol import Protocol
from monitor.services.people.access import protocol_of
from monitor.store.chain import Kind, StoredEvent


def protocols_at(versions: list[StoredEvent], number: int) -> tuple[Protocol, Protocol]:
    """The one in force at an event, and the one under which the first data arrived."""
    current = [entry for entry in versions if entry.number <= number][-1]
    first = [entry for entry in versions if entry.kind == Kind.PROTOCOL][-1]
    return protocol_of(current), protocol_of(first)


def input_of(
    entry: StoredEvent,
    versions: list[StoredEvent],
    revisions: Callable[[], Iterable[Revision]],
    history: Callable[[], History],
) -> Input:
    protocol, first = protocols_at(versions, entry.number)
    erased_from = entry.facts["revisions"][0][0] if entry.kind == Kind.ERASURE else None
    return Input(entry.number, entry.kind, protocol, revisions, history, first, erased_from)
