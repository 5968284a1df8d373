"""Signing in and out, by the operator's printed link or by password, and setting a password."""

from typing import NamedTuple

from sqlalchemy import Connection, select, update

from monitor.errors import BadArgument, Forbidden
from monitor.services.context import Context
from monitor.services.people import confirmations, members, passwords, tokens
from monitor.services.people.access import Actor, require_operator
from monitor.services.people.tokens import Use
from monitor.store.inserts import add_row
from monitor.store.models import Account, Token


class Reset(NamedTuple):
    """A password that was chosen at the operator's link."""

    session: str
    notes: list[str]
    """What ended with the passwords that the address had before."""


def operator_link(context: Context, actor: Actor) -> str:
    require_operator(actor)
    with context.database.writing() as connection:
        secret = tokens.issue(connection, Use.OPERATOR_LINK)[1]
    return context.link(f"/enter/{secret}")


def enter(context: Context, secret: str) -> str:
    """Trade the operator's link for a session."""
    with context.database.writing() as connection:
        tokens.spend_link(connection, Use.OPERATOR_LINK, secret)
        return tokens.new_session(connection, None)


def signed_in(context: Context, session: str) -> Actor | None:
    with context.database.reading(snapshot=False) as connection:
        row = tokens.find(connection, Use.SESSION, session)
    if row is None:
        return None
    if row.account_id is None:
        return Actor("operator (browser)", operator=True)
    return Actor(row.email, account_id=row.account_id, confined=not row.confirmed)


def sign_in(context: Context, email: str, password: str, ip_address: str) -> str:
    account_id = passwords.account_opened_by(context, email, password, ip_address)
    if account_id is None:
        raise Forbidden("That e-mail address and password do not match.")
    with context.database.writing() as connection:
        return tokens.new_session(connection, account_id)


def sign_out(context: Context, session: str) -> None:
    with context.database.writing() as connection:
        row = tokens.find(connection, Use.SESSION, session)
        if row:
            tokens.spend(connection, row.id)


def reset_link(context: Context, actor: Actor, email: str) -> str:
    """A link at which to choose the password of the address's confirmed account, which is made if there is none."""
    require_operator(actor)
    email = members.read_email(email)
    with context.database.writing() as connection:
        account_id = connection.scalar(select(Account.id).where(Account.email == email, Account.confirmed))
        if account_id is None:
            account_id = add_row(connection, Account, email=email, password_hash="", confirmed=True)
        secret = tokens.issue(connection, Use.RESET, account_id=account_id)[1]
    return context.link(f"/password/{secret}")


def reset_would_end(context: Context, actor: Actor, email: str) -> list[str]:
    """Say what will end when a password is chosen at the address's link."""
    require_operator(actor)
    with context.database.reading() as connection:
        return confirmations.preview(connection, members.read_email(email))


def resetting(context: Context, secret: str) -> str:
    """Whose password the link sets."""
    with context.database.reading() as connection:
        return tokens.of_link(connection, Use.RESET, secret).email


def reset(context: Context, secret: str, password: str) -> Reset:
    """The operator's link proves who holds the address, so its other accounts end and their roles pass to this one."""
    password_hash = passwords.hashed(password)
    with context.database.writing() as connection:
        token = tokens.spend_link(connection, Use.RESET, secret)
        notes = confirmations.confirm(connection, token.email, token.account_id)
        confined = connection.scalars(select(Account.id).where(Account.email == token.email, ~Account.confirmed)).all()
        for account_id in confined:
            _set_password(connection, account_id, "")
        _set_password(connection, token.account_id, password_hash)
        passwords.forget_attempts(connection, token.email)
        return Reset(tokens.new_session(connection, token.account_id), notes)


def change_password(context: Context, actor: Actor, old: str, new: str, ip_address: str) -> str:
    account_id = actor.account_id
    if account_id is None or passwords.account_opened_by(context, actor.name, old, ip_address) != account_id:
        raise Forbidden("That e-mail address and password do not match.")
    password_hash = passwords.hashed(new)
    # Sign-in tells an address's accounts apart by their passwords. The look-up counts as a guess, as it could be one.
    if passwords.account_opened_by(context, actor.name, new, ip_address) not in (None, account_id):
        raise BadArgument("password", "this address signs in elsewhere with it. The operator can join the two.")
    with context.database.writing() as connection:
        _set_password(connection, account_id, password_hash)
        return tokens.new_session(connection, account_id)


def _set_password(connection: Connection, account_id: int, password_hash: str) -> None:
    """Every session of the account ends. With an empty hash, nothing opens it any more."""
    connection.execute(update(Account).where(Account.id == account_id).values(password_hash=password_hash))
    connection.execute(update(Token).where(Token.account_id == account_id).values(revoked=True))
