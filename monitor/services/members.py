"""Who belongs to an experiment, and in which role."""

from sqlalchemy import delete, insert, select

from monitor.alerts.mail import check_address
from monitor.errors import Conflict, NotFound
from monitor.services import tokens
from monitor.services.access import Actor, Role, changing, read_role
from monitor.services.context import Context
from monitor.store.chain import Kind
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Membership


def invite(context: Context, actor: Actor, name: str, email: str, role: str) -> str:
    """A link that works once, to pass on. Knowing an address is never enough to gain a role: anyone could claim it."""
    email = read_email(email)
    with changing(context, actor, name) as access:
        ledger = access.ledger
        number, secret = tokens.issue(
            ledger.connection, tokens.Use.INVITATION, experiment_id=ledger.id, role=read_role(role), label=email
        )
        ledger.append(
            Kind.TOKEN,
            actor.name,
            {"token": number, "role": role, "invitation": True, "seal": tokens.seal(secret)},
            {"label": email},
        )
    return context.link(f"/invitations/{secret}")


def set_role(context: Context, actor: Actor, name: str, email: str, role: str | None) -> None:
    """None removes the member."""
    email, new = read_email(email), role and read_role(role)
    with changing(context, actor, name) as access:
        ledger = access.ledger
        query = (
            select(Account.id, Account.email, Membership.role)
            .join(Membership)
            .where(Membership.experiment_id == ledger.id)
        )
        found = {row.email: row for row in ledger.connection.execute(query)}
        if email not in found:
            raise NotFound(f"{email} is not a member. Invite them first.")
        owners = [address for address, row in found.items() if row.role == Role.OWNER]
        if owners == [email] and new != Role.OWNER and not actor.operator:
            raise Conflict("That is the only owner. Make someone else an owner first.")
        grant(ledger, actor.name, found[email].id, new or None)


def grant(ledger: Ledger, by: str, account_id: int, role: Role | None, invitation: int | None = None) -> None:
    connection, key = ledger.connection, {"account_id": account_id, "experiment_id": ledger.id}
    old = connection.scalar(delete(Membership).filter_by(**key).returning(Membership.role))
    if role:
        connection.execute(insert(Membership).values(**key, role=str(role)))
    email = connection.scalar(select(Account.email).where(Account.id == account_id))
    ledger.append(
        Kind.MEMBER, by, {"account": account_id, "email": email, "role": role, "was": old, "invitation": invitation}
    )


def read_email(given: str) -> str:
    check_address(email := given.strip().lower())
    return email
