"""Signing in and out, by the operator's printed link or by password, and setting a password."""

from sqlalchemy import Connection, select, update

from monitor.errors import BadArgument, Forbidden
from monitor.services.context import Context
from monitor.services.people import members, passwords, tokens
from monitor.services.people.access import Actor, Role, require_operator
from monitor.services.people.tokens import Use
from monitor.store.inserts import add_row
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Experiment, Membership, Token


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


def resetting(context: Context, secret: str) -> str:
    """Whose password the link sets."""
    with context.database.reading() as connection:
        return tokens.of_link(connection, Use.RESET, secret).email


def reset(context: Context, secret: str, password: str) -> str:
    """The operator's link proves who holds the address, so its other accounts end and their roles pass to this one."""
    password_hash = passwords.hashed(password)
    with context.database.writing() as connection:
        token = tokens.spend_link(connection, Use.RESET, secret)
        confined = connection.scalars(select(Account.id).where(Account.email == token.email, ~Account.confirmed)).all()
        for account_id in confined:
            _pass_on_roles(connection, account_id, token.account_id, token.email)
            _set_password(connection, account_id, "")
        _set_password(connection, token.account_id, password_hash)
        passwords.forget_attempts(connection, token.email)
        return tokens.new_session(connection, token.account_id)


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


def _pass_on_roles(connection: Connection, old_account: int, new_account: int, email: str) -> None:
    theirs = select(Experiment.name).join(Membership).where(Membership.account_id == old_account)
    for name in connection.scalars(theirs.order_by(Experiment.name)).all():
        ledger = Ledger.of(connection, name, lock=True)
        # Read under the lock, since an owner may be changing the role just now.
        member = members.find(ledger, email)
        if member:
            members.grant(ledger, email, new_account, Role(member.role))


def _set_password(connection: Connection, account_id: int, password_hash: str) -> None:
    """Every session of the account ends. With an empty hash, nothing opens it any more."""
    connection.execute(update(Account).where(Account.id == account_id).values(password_hash=password_hash))
    connection.execute(update(Token).where(Token.account_id == account_id).values(revoked=True))
