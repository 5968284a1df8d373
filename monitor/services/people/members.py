"""Who belongs to an experiment, and in which role."""

from typing import Any

from sqlalchemy import Row, delete, insert, select

from monitor import events
from monitor.alerts.mail import check_address
from monitor.errors import Conflict, Forbidden, NotFound
from monitor.services.context import Context
from monitor.services.people import departures, tokens
from monitor.services.people.access import Access, Actor, Role, changing, read_role
from monitor.services.pipeline import audience
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Membership

_RANK = {None: 0, Role.COLLECTOR: 1, Role.ANALYST: 2, Role.COMMITTEE: 3, Role.OWNER: 4}


def invite(context: Context, actor: Actor, name: str, email: str, role: str) -> str:
    """A link that works once, to pass on. Knowing an address is never enough to gain a role: anyone could claim it."""
    email = read_email(email)
    with changing(context, actor, name) as access:
        ledger = access.ledger
        _refuse_own_seat(access, email, read_role(role))
        number, secret = tokens.issue(
            ledger.connection, tokens.Use.INVITATION, experiment_id=ledger.id, role=read_role(role), label=email
        )
        made = events.TokenMade(
            token=number, role=role, invitation=True, by_operator=actor.operator, seal=tokens.seal(secret), label=email
        )
        ledger.append(made, actor.name)
    return context.link(f"/invitations/{secret}")


def set_role(context: Context, actor: Actor, name: str, email: str, role: str | None) -> list[str]:
    """Change a member's role, or remove them with None. Returns notes that say what changed and what ended."""
    email = read_email(email)
    new = read_role(role) if role else None
    with changing(context, actor, name) as access:
        ledger = access.ledger
        member = find(ledger, email)
        if member is None:
            raise NotFound(f"{email} is not a member. Invite them first.")
        owners = [address for address, held in audience.roles(ledger).items() if held is Role.OWNER]
        if owners == [email] and new is not Role.OWNER and not actor.operator:
            raise Conflict("That is the only owner. Make someone else an owner first.")
        _refuse_own_seat(access, email, new)
        grant(ledger, actor.name, member.account_id, new)
        notes = [f"{email} now has the role of {new}." if new else f"{email} is no longer a member."]
        leaves_the_committee = member.role == Role.COMMITTEE and new is not Role.COMMITTEE  # an owner may be blind
        if _RANK[new] < _RANK[Role(member.role)] or leaves_the_committee:
            notes += departures.end_access(ledger, actor.name, email, new)
    return notes


def _refuse_own_seat(access: Access, email: str, role: Role | None) -> None:
    is_their_own = audience.mailbox(email) == audience.mailbox(access.actor.name)
    if role is Role.COMMITTEE and access.blind and is_their_own:
        raise Forbidden("You are blind, so you cannot put yourself on the committee. Unblind, with a reason, instead.")


def role_on_joining(ledger: Ledger, email: str, invited_as: Role) -> Role:
    """An invitation never demotes, nor takes anyone off the committee.

    That is left to `set_role`, which keeps an owner and ends the old access.
    """
    held = audience.roles(ledger).get(email)
    if held is Role.COMMITTEE:
        return held
    return held if held and _RANK[held] > _RANK[invited_as] else invited_as


def find(ledger: Ledger, email: str) -> Row[Any] | None:
    """An address is a member of an experiment at most once, however many accounts it has."""
    query = select(Membership.__table__).join(Account)
    return ledger.connection.execute(query.where(Membership.experiment_id == ledger.id, Account.email == email)).first()


def grant(ledger: Ledger, by: str, account_id: int, role: Role | None, invitation: int | None = None) -> None:
    """Give an account a role, in place of any that its address had, and record that."""
    connection = ledger.connection
    account = connection.execute(select(Account.email, Account.confirmed).where(Account.id == account_id)).one()
    old = find(ledger, account.email)
    if old:
        connection.execute(delete(Membership).filter_by(account_id=old.account_id, experiment_id=ledger.id))
    if role:
        connection.execute(insert(Membership).values(account_id=account_id, experiment_id=ledger.id, role=str(role)))
    change = events.Member(
        account=account_id,
        email=account.email,
        confirmed=account.confirmed,
        role=role,
        was=old.role if old else None,
        invitation=invitation,
    )
    ledger.append(change, by)


def read_email(given: str) -> str:
    email = given.strip().lower()
    check_address(email)
    return email
