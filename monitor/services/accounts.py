"""Signing in: by the operator's printed link, by invitation, or by password."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from sqlalchemy import Connection, delete, insert, select, update
from werkzeug.security import check_password_hash, generate_password_hash

from monitor.errors import BadArgument, Forbidden, NotFound, Throttled
from monitor.services import members, tokens
from monitor.services.access import Actor, Role, require_operator
from monitor.services.context import Context
from monitor.services.tokens import Use
from monitor.store import chain
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Experiment, SignInAttempt, Token, now

SHORTEST_PASSWORD = 12
_WINDOW = timedelta(minutes=15)
_TRIES_PER_ACCOUNT, _TRIES_PER_ADDRESS = 10, 100
_SPENT = "This link has been used already, or has expired. Ask for a new one."


@dataclass(frozen=True)
class Invitation:
    email: str
    role: str
    experiment: str
    has_account: bool


def operator_link(context: Context, actor: Actor) -> str:
    require_operator(actor)
    with context.database.writing() as connection:
        secret = tokens.issue(connection, Use.OPERATOR_LINK)[1]
    return context.link(f"/enter/{secret}")


def enter(context: Context, secret: str) -> str:
    """Trade the operator's link for a session."""
    with context.database.writing() as connection:
        _spend(connection, Use.OPERATOR_LINK, secret)
        return tokens.issue(connection, Use.SESSION)[1]


def signed_in(context: Context, session: str) -> Actor | None:
    with context.database.reading(snapshot=False) as connection:
        row = tokens.find(connection, Use.SESSION, session)
    if row is None:
        return None
    return Actor(row.email, account_id=row.account_id) if row.account_id else Actor("operator (browser)", operator=True)


def sign_in(context: Context, email: str, password: str, address: str) -> str:
    account_id = _check_password(context, email, password, address)
    with context.database.writing() as connection:
        return tokens.issue(connection, Use.SESSION, account_id=account_id)[1]


def sign_out(context: Context, session: str) -> None:
    with context.database.writing() as connection:
        if row := tokens.find(connection, Use.SESSION, session):
            tokens.spend(connection, row.id)


def invitation(context: Context, secret: str) -> Invitation:
    with context.database.reading() as connection:
        if (row := tokens.find(connection, Use.INVITATION, secret)) is None:
            raise NotFound(_SPENT)
        name = connection.execute(select(Experiment.name).where(Experiment.id == row.experiment_id)).scalar_one()
        return Invitation(row.label, row.role, name, _account_id(connection, row.label) is not None)


def accept(context: Context, secret: str, password: str, address: str) -> str:
    """Join, with a new account or with the password of the one that the address already has."""
    invited = invitation(context, secret)
    account_id = _check_password(context, invited.email, password, address) if invited.has_account else None
    hashed = None if account_id else _hashed(password)
    with context.database.writing() as connection:
        ledger = Ledger.of(connection, invited.experiment, lock=True)
        number = _spend(connection, Use.INVITATION, secret)
        if account_id is None:
            if _account_id(connection, invited.email):
                raise Forbidden("An account for this address has just been made. Try again with its password.")
            adding = insert(Account).values(email=invited.email, password_hash=hashed)
            account_id = connection.execute(adding.returning(Account.id)).scalar_one()
        members.grant(ledger, invited.email, account_id, Role(invited.role), number)
        return tokens.issue(connection, Use.SESSION, account_id=account_id)[1]


def reset_link(context: Context, actor: Actor, email: str) -> str:
    """A link at which to choose a password. It makes the account if there is none."""
    require_operator(actor)
    email = members.read_email(email)
    with context.database.writing() as connection:
        adding = insert(Account).values(email=email, password_hash="").returning(Account.id)
        account_id = _account_id(connection, email) or connection.execute(adding).scalar_one()
        secret = tokens.issue(connection, Use.RESET, account_id=account_id)[1]
    return context.link(f"/password/{secret}")


def resetting(context: Context, secret: str) -> str:
    """Whose password the link sets."""
    with context.database.reading() as connection:
        if (row := tokens.find(connection, Use.RESET, secret)) is None:
            raise NotFound(_SPENT)
    return row.email


def reset(context: Context, secret: str, password: str) -> str:
    email, hashed = resetting(context, secret), _hashed(password)
    with context.database.writing() as connection:
        _spend(connection, Use.RESET, secret)
        return _set_password(connection, email, hashed)


def change_password(context: Context, actor: Actor, old: str, new: str, address: str) -> str:
    _check_password(context, actor.name, old, address)
    hashed = _hashed(new)
    with context.database.writing() as connection:
        return _set_password(connection, actor.name, hashed)


def _set_password(connection: Connection, email: str, hashed: str) -> str:
    """Every other session of the account ends."""
    account_id = _account_id(connection, email)
    connection.execute(update(Account).where(Account.id == account_id).values(password_hash=hashed))
    connection.execute(update(Token).where(Token.account_id == account_id).values(revoked=True))
    connection.execute(delete(SignInAttempt).where(SignInAttempt.email_digest == chain.digest(email)))
    return tokens.issue(connection, Use.SESSION, account_id=account_id)[1]


def _check_password(context: Context, email: str, password: str, address: str) -> int:
    email = "".join(filter(str.isprintable, email)).strip().lower()
    key = chain.digest(email)  # what is typed here is sometimes a password
    # The attempt is counted before it is checked, in the database, so that parallel guesses count too.
    with context.database.writing() as connection:
        connection.execute(delete(SignInAttempt).where(SignInAttempt.at < now() - _WINDOW))
        recent = connection.execute(select(SignInAttempt.email_digest, SignInAttempt.address)).all()
        if (
            sum(r.email_digest == key for r in recent) >= _TRIES_PER_ACCOUNT
            or sum(r.address == address for r in recent) >= _TRIES_PER_ADDRESS
        ):
            raise Throttled("Too many attempts. Wait 15 minutes, or ask the operator for a reset link.")
        connection.execute(insert(SignInAttempt).values(email_digest=key, address=address, at=now()))
        account = connection.execute(select(Account.id, Account.password_hash).where(Account.email == email)).first()
    # An unknown address costs the same time as a wrong password.
    right = check_password_hash((account and account.password_hash) or _decoy(), password[:1000])
    if not (account and account.password_hash and right):
        raise Forbidden("That e-mail address and password do not match.")
    with context.database.writing() as connection:
        connection.execute(delete(SignInAttempt).where(SignInAttempt.email_digest == key))
    return account.id


def _spend(connection: Connection, use: Use, secret: str) -> int:
    row = tokens.find(connection, use, secret)
    if row is None or not tokens.spend(connection, row.id):
        raise NotFound(_SPENT)
    return row.id


def _account_id(connection: Connection, email: str) -> int | None:
    return connection.scalar(select(Account.id).where(Account.email == email))


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise BadArgument("password", f"use at least {SHORTEST_PASSWORD} characters; a few unrelated words do well.")
    return generate_password_hash(password)


@cache
def _decoy() -> str:
    return generate_password_hash("")
