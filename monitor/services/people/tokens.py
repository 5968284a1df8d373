"""Secrets that open something. Only their hashes are stored; they are long and random, so SHA-256 suffices."""

import re
import secrets
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, bindparam, or_, select, update

from monitor import events
from monitor.errors import BadArgument, Forbidden, NotFound
from monitor.services.context import Context
from monitor.services.people.access import Actor, Right, Role, changing, read_role
from monitor.store import chain
from monitor.store.inserts import add_row
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Token, now


class Use(StrEnum):
    API = "api"
    SESSION = "session"
    OPERATOR_LINK = "operator link"
    INVITATION = "invitation"
    RESET = "reset"


LIFETIMES = {
    Use.SESSION: timedelta(days=30),
    Use.OPERATOR_LINK: timedelta(days=1),
    Use.INVITATION: timedelta(days=7),
    Use.RESET: timedelta(days=1),
}
_SPENT = "This link has been used already, or has expired. Ask for a new one."
_ACTOR = re.compile(r"token (\d+)( \(.*\))?")  # version 0.1.0 added the label
_FIND = (
    select(*Token.__table__.c, Account.__table__.c.email, Account.__table__.c.confirmed)
    .outerjoin(Account.__table__)
    .where(Token.__table__.c.digest == bindparam("digest"))
)


def create(context: Context, actor: Actor, name: str, role: str, label: str = "") -> str:
    if len(label) > 100 or not label.isprintable():
        raise BadArgument("label", "must be one line of at most 100 characters.")
    with changing(context, actor, name, Right.CONNECT) as access:
        if access.role is Role.COMMITTEE and role != Role.COMMITTEE:
            raise Forbidden("The committee can make tokens only for its own role.")
        ledger = access.ledger
        number, secret = issue(ledger.connection, Use.API, experiment_id=ledger.id, role=read_role(role))
        made = events.TokenMade(token=number, role=role, seal=seal(secret), label=label.strip() or None)
        # The label is taken as it was recorded, without the id of anyone who has been erased.
        made = ledger.append(made, actor.name)
        ledger.connection.execute(update(Token).where(Token.id == number).values(label=made.label or ""))
    return secret


def revoke(context: Context, actor: Actor, name: str, number: int) -> None:
    """An API token, or an invitation not yet taken up."""
    with changing(context, actor, name, Right.CONNECT) as access:
        roles = {token.id: token.role for token in in_force(access.ledger)}
        if number not in roles:
            raise NotFound(f"The experiment has no token {number}.")
        if access.role is Role.COMMITTEE and roles[number] != Role.COMMITTEE:
            raise Forbidden("The committee can revoke only the tokens of its own role.")
        end(access.ledger, actor.name, number)


def in_force(ledger: Ledger) -> list[Row[Any]]:
    """An experiment's API tokens and open invitations."""
    unexpired = or_(Token.expires_at.is_(None), Token.expires_at > now())
    query = select(Token.__table__).where(Token.experiment_id == ledger.id, ~Token.revoked, unexpired)
    return list(ledger.connection.execute(query.order_by(Token.id)))


def end(ledger: Ledger, by: str, number: int) -> None:
    """Revoke a token or an invitation, and record that."""
    spend(ledger.connection, number)
    ledger.append(events.TokenRevoked(token=number, role=None), by)


def bearer(context: Context, secret: str) -> Actor | None:
    with context.database.reading(snapshot=False) as connection:
        row = find(connection, Use.API, secret)
    if row is None:
        return None
    # The name goes into the hash chain, where no erasure could reach a label.
    return Actor(actor_name(row.id), grant=(row.experiment_id, Role(row.role)))


def actor_name(number: int) -> str:
    """How the audit trail names an API token that acts."""
    return f"token {number}"


def names_with_labels(ledger: Ledger) -> dict[str, str]:
    """How to show each labelled API token as an actor, by the name that the audit trail gives it."""
    query = select(Token.id, Token.label).where(Token.experiment_id == ledger.id, Token.kind == str(Use.API))
    names = {}
    for number, label in ledger.connection.execute(query.where(Token.label != "")):
        names[actor_name(number)] = f"{actor_name(number)} ({label})"
    return names


def number_in(actor: str) -> int | None:
    """Give the number of the token that the audit trail names, or None if a person or the scheduler acted."""
    match = _ACTOR.fullmatch(actor)
    return int(match[1]) if match else None


def described(token: Row[Any]) -> str:
    """Name an API token or an invitation for an owner."""
    if token.kind == Use.INVITATION:
        return f"invitation {token.id} for {token.label} as {token.role}"
    role_and_label = ", ".join(filter(None, [token.role, token.label]))
    return f"token {token.id} ({role_and_label})"


def new_session(connection: Connection, account_id: int | None) -> str:
    """The secret for a browser to keep. A session with no account is the operator's."""
    return issue(connection, Use.SESSION, account_id=account_id)[1]


def issue(connection: Connection, use: Use, **values: Any) -> tuple[int, str]:
    secret = "bm_" + secrets.token_urlsafe(32)
    expires_at = now() + LIFETIMES[use] if use in LIFETIMES else None
    number = add_row(connection, Token, digest=chain.digest(secret), kind=str(use), expires_at=expires_at, **values)
    return number, secret


def seal(secret: str) -> str:
    """For the audit trail, which thereby vouches for the stored hash without giving it out."""
    return chain.digest(chain.digest(secret))


def find(connection: Connection, use: Use, secret: str) -> Row[*tuple[Any, ...]] | None:
    """Return the token of this secret, if it is for this use and still works."""
    if not secret.isascii():
        return None
    row = connection.execute(_FIND, {"digest": chain.digest(secret)}).first()
    if row is None or row.kind != use or row.revoked:
        return None
    has_expired = row.expires_at is not None and row.expires_at < now()
    return None if has_expired else row


def of_link(connection: Connection, use: Use, secret: str) -> Row[*tuple[Any, ...]]:
    """The token of a link that works once. A link that no longer works is refused."""
    row = find(connection, use, secret)
    if row is None:
        raise NotFound(_SPENT)
    return row


def spend_link(connection: Connection, use: Use, secret: str) -> Row[*tuple[Any, ...]]:
    row = of_link(connection, use, secret)
    if not spend(connection, row.id):
        raise NotFound(_SPENT)
    return row


def spend(connection: Connection, number: int) -> bool:
    """False if someone else has just used it."""
    return bool(
        connection.execute(update(Token).where(Token.id == number, ~Token.revoked).values(revoked=True)).rowcount
    )
