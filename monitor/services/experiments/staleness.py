"""Refusing a change that was made to an older version of the protocol, since it would undo the newer ones."""

from monitor.errors import Conflict
from monitor.protocol import Protocol
from monitor.protocol.changes import describe_changes
from monitor.services.people.access import Access
from monitor.store.protocols import protocol_of

_MOST_LISTED = 20


class StaleProtocol(Conflict):
    def __init__(self, what_happened: str, start: Protocol | None, newer: Protocol) -> None:
        super().__init__(f"{what_happened}\nStart again from the protocol in force: {newer.fingerprint}.")
        self.what_happened = what_happened
        self.start = start
        """The version that the change was made to; None if the experiment never had it."""
        self.newer = newer


def require_current(access: Access, based_on: str | None) -> None:
    """Refuse unless `based_on` is the fingerprint in force. Call it while holding the experiment's lock."""
    newer = access.protocol
    if based_on is None or based_on == newer.fingerprint:
        return
    versions = access.ledger.protocols()
    found = [version for version in versions if version.fingerprint == based_on]
    if not found:
        raise StaleProtocol(
            "No version of this experiment's protocol has the fingerprint that you started from.", None, newer
        )

    start = protocol_of(found[-1])
    changes = describe_changes(start.as_dict(), newer.as_dict())
    lines = [f"The protocol has been changed since you started, last by {versions[-1].actor}:"]
    lines += [f"- {change}" for change in changes[:_MOST_LISTED]]
    if len(changes) > _MOST_LISTED:
        lines.append(f"- and {len(changes) - _MOST_LISTED} more, which the Protocol page shows")
    raise StaleProtocol("\n".join(lines), start, newer)
