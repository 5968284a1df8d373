"""Who is behind a channel, and so whether its alerts may hold the evidence."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Row, select

from monitor.services.people.access import Role, protocol_in_force
from monitor.services.people.tokens import Use
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Channel, Membership, Outbox, Token, now


def may_hold_evidence(ledger: Ledger, alert_id: str) -> bool:
    """Whether this alert may tell more than "stop". Roles change, so it is asked when the alert is sent."""
    query = select(*Channel.__table__.c).join(Outbox).where(Outbox.id == alert_id)
    channel = ledger.connection.execute(query).one()
    return channel.evidence and not _why_stop_only(ledger, channel.kind, channel.target, channel.committee)


def what_is_told(ledger: Ledger, kind: str, target: str, evidence: bool, committee: bool) -> str:
    """What a channel would be told just now, in words for its owner."""
    if not evidence:
        return "stop only"
    if reason := _why_stop_only(ledger, kind, target, committee):
        return f"stop only for now, because {reason}"
    return "the committee's report of each look, with the evidence" if committee else "with the evidence"


def _why_stop_only(ledger: Ledger, kind: str, target: str, committee: bool) -> str | None:
    """Why a channel gets "stop" alone even if it asks for the evidence, or None if nothing stands in the way."""
    if kind == "email" and mailbox(target) in _collectors_mailboxes(ledger):
        return "the address is a collector's, or was invited as one"
    if committee:
        others = [email for email, role in roles(ledger).items() if role is not Role.COMMITTEE]
        is_anothers = kind == "email" and mailbox(target) in map(mailbox, others)
        return "the address is that of a member who is not on the committee" if is_anothers else None
    # Anyone may read a channel, so blinding any role blinds them all.
    if protocol_in_force(ledger.experiment).blinded_roles and not ledger.experiment.unblinded:
        return "the experiment is blind"
    return None


def mailbox(address: str) -> str:
    """Where mail to an address ends up: Anna+lab@example.org is read by anna@example.org."""
    local_part, _, domain = address.lower().rpartition("@")
    return f"{local_part.partition('+')[0]}@{domain}"


def goes_to(channel: Row[Any], addresses: Iterable[str]) -> bool:
    """Say whether a channel sends mail to the mailbox of one of these addresses."""
    return channel.kind == "email" and mailbox(channel.target) in map(mailbox, addresses)


def roles(ledger: Ledger) -> dict[str, Role]:
    """Each member's role, by their address."""
    query = select(Account.email, Membership.role).join(Membership).where(Membership.experiment_id == ledger.id)
    return {email: Role(role) for email, role in ledger.connection.execute(query)}


def _collectors_mailboxes(ledger: Ledger) -> set[str]:
    members = roles(ledger)
    addresses = {email for email, role in members.items() if role is Role.COLLECTOR}
    invitations = select(Token.label, Token.revoked, Token.expires_at).where(
        Token.experiment_id == ledger.id, Token.kind == str(Use.INVITATION), Token.role == str(Role.COLLECTOR)
    )
    for email, revoked, expires_at in ledger.connection.execute(invitations):
        # People test without ever opening their invitation, so only another role sets an old one aside.
        still_open = not revoked and expires_at is not None and expires_at > now()
        if still_open or email not in members:
            addresses.add(email)
    return {mailbox(address) for address in addresses}
