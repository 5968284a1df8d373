"""What ends when a member is removed or demoted, so that they keep no way back to their old role."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from monitor.notation import phrases
from monitor.services.experiments import channels
from monitor.services.people import provenance, tokens
from monitor.services.people.access import Role
from monitor.services.pipeline import audience, outbox
from monitor.store.ledger import Ledger


@dataclass(frozen=True)
class Leaver:
    """A member who has just lost a role."""

    email: str
    role: Role | None
    """What they are now. None if they were removed."""
    others: set[str]
    """The other members' addresses."""
    made: provenance.Made

    def reads(self, address: str) -> bool:
        same_mailbox = audience.mailbox(address) == audience.mailbox(self.email)
        return same_mailbox and address.lower() not in self.others


def end_access(ledger: Ledger, by: str, email: str, role: Role | None) -> list[str]:
    """End all that gives someone more than their new role. Returns a sentence for each thing that ended."""
    others = set(audience.roles(ledger)) - {email}
    leaver = Leaver(email, role, others, provenance.made_by(ledger, email))
    notes = []
    for token in tokens.in_force(ledger):
        note = _why_token_ends(token, leaver)
        if note:
            tokens.end(ledger, by, token.id)
            notes.append(note)
    for channel in channels.in_use(ledger):
        note = _why_channel_ends(channel, leaver)
        if note:
            outbox.end_channel(ledger, by, channel.id, channel.kind)
            notes.append(note)
    if not notes:
        notes.append("No invitation, token or channel had to end.")
    return notes + _left_to_check(ledger, leaver)


def _why_token_ends(token: Row[Any], leaver: Leaver) -> str | None:
    is_invitation = token.kind == tokens.Use.INVITATION
    if is_invitation and leaver.reads(token.label):
        return f"Revoked invitation {token.id}, a spare one for {token.label} as {token.role}."
    # An analyst cannot send data and a collector cannot see them, so neither role holds the other.
    if token.id not in leaver.made.tokens or token.role == leaver.role:
        return None
    if is_invitation:
        return f"Revoked invitation {token.id}, which they made for {token.label} as {token.role}."
    return f"Revoked {tokens.described(token)}, which they made. Whatever uses it needs a new one."


def _why_channel_ends(channel: Row[Any], leaver: Leaver) -> str | None:
    removed = f"Removed channel {channel.id} ({channel.name})"
    if channel.kind == "email" and leaver.reads(channel.target):
        return f"{removed}, which sent mail to them."
    if channel.id not in leaver.made.channels or audience.goes_to(channel, leaver.others):
        return None
    # Nobody can tell the lab's webhook from the leaver's own, or a colleague's address from their private one.
    if _may_hear(leaver.role, channel):
        return None
    return f"{removed}, which they added and may still read. If it is the lab's, add it again."


def _may_hear(role: Role | None, channel: Row[Any]) -> bool:
    if channel.committee:
        return role is Role.COMMITTEE
    return role is not None and (role is not Role.COLLECTOR or not channel.evidence)


def _left_to_check(ledger: Ledger, leaver: Leaver) -> list[str]:
    notes = []
    invited = leaver.made.invited & leaver.others
    if invited:
        notes.append(f"Those whom they invited keep their roles: {phrases.listed(sorted(invited))}.")
    if not channels.in_use(ledger):
        notes.append("The experiment has no channel, so nobody will be told when to stop.")
    return notes
