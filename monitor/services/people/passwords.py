"""Hashing passwords, and checking them no faster than a person could guess."""

from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, delete, select
from werkzeug.security import check_password_hash, generate_password_hash

from monitor.errors import BadArgument, Throttled
from monitor.services.context import Context
from monitor.store import chain
from monitor.store.inserts import add_row
from monitor.store.models import Account, SignInAttempt, now

SHORTEST = 12
_LONGEST = 1000
_WINDOW = timedelta(minutes=15)
_TRIES_PER_EMAIL = 10
_TRIES_PER_IP_ADDRESS = 100


def hashed(password: str) -> str:
    if not SHORTEST <= len(password) <= _LONGEST:
        raise BadArgument("password", f"use at least {SHORTEST} characters; a few unrelated words do well.")
    return generate_password_hash(password)


def accounts_of(connection: Connection, email: str) -> list[Row[Any]]:
    """Those of an address's accounts that have a password."""
    query = select(Account.__table__).where(Account.email == email, Account.password_hash != "")
    return list(connection.execute(query.order_by(Account.id)))


def account_opened_by(context: Context, email: str, password: str, ip_address: str) -> int | None:
    """Which of the address's accounts has this password. A miss counts towards the limit on guesses."""
    email = "".join(filter(str.isprintable, email)).strip().lower()
    # The attempt is counted before it is checked, in the database, so that parallel guesses count too.
    with context.database.writing() as connection:
        attempt = _count_attempt(connection, email, ip_address)
        accounts = accounts_of(connection, email)
    if not accounts:
        check_password_hash(_decoy(), password[:_LONGEST])  # an unknown address takes as long as a wrong password
    for account in accounts:
        if check_password_hash(account.password_hash, password[:_LONGEST]):
            # Earlier misses stay counted: they may have been guesses at another account of the same address.
            with context.database.writing() as connection:
                connection.execute(delete(SignInAttempt).where(SignInAttempt.id == attempt))
            return account.id
    return None


def forget_attempts(connection: Connection, email: str) -> None:
    connection.execute(delete(SignInAttempt).where(SignInAttempt.email_digest == chain.digest(email)))


def _count_attempt(connection: Connection, email: str, ip_address: str) -> int:
    key = chain.digest(email)  # what is typed there is sometimes a password
    connection.execute(delete(SignInAttempt).where(SignInAttempt.at < now() - _WINDOW))
    recent = connection.execute(select(SignInAttempt.email_digest, SignInAttempt.address)).all()
    for_email = sum(attempt.email_digest == key for attempt in recent)
    from_ip_address = sum(attempt.address == ip_address for attempt in recent)
    if for_email >= _TRIES_PER_EMAIL or from_ip_address >= _TRIES_PER_IP_ADDRESS:
        raise Throttled("Too many attempts. Wait 15 minutes, or ask the operator for a reset link.")
    return add_row(connection, SignInAttempt, email_digest=key, address=ip_address, at=now())


@cache
def _decoy() -> str:
    return generate_password_hash("")
