"""Joining an experiment by invitation.

Whoever made an invitation can open it too, so it proves nothing about who holds the address. The account that it
makes is therefore confined: it opens only the experiments that were joined with its password, and the same address
can have other accounts. Only the operator confirms an address.
"""

from dataclasses import dataclass

from sqlalchemy import select

from monitor import events
from monitor.errors import Conflict, Forbidden
from monitor.services.context import Context
from monitor.services.people import members, passwords, tokens
from monitor.services.people.access import Role
from monitor.services.people.tokens import Use
from monitor.store.inserts import add_row
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Experiment


@dataclass(frozen=True)
class Invitation:
    email: str
    experiment: str
    role: Role
    """The role that accepting it gives."""
    is_member: bool
    has_password: bool
    """Whether anyone has set a password for the address."""
    may_choose_password: bool
    """False where the address is known to belong to an account that has one."""


def read(context: Context, secret: str) -> Invitation:
    with context.database.reading() as connection:
        token = tokens.of_link(connection, Use.INVITATION, secret)
        name = connection.execute(select(Experiment.name).where(Experiment.id == token.experiment_id)).scalar_one()
        ledger = Ledger.of(connection, name)
        accounts = passwords.accounts_of(connection, token.label)
        is_member = members.find(ledger, token.label) is not None
        return Invitation(
            email=token.label,
            experiment=name,
            role=members.role_on_joining(ledger, token.label, Role(token.role)),
            is_member=is_member,
            has_password=bool(accounts),
            may_choose_password=not is_member and not any(account.confirmed for account in accounts),
        )


def accept(context: Context, secret: str, password: str, ip_address: str, *, is_new: bool = False) -> str:
    """Join, and return a session. With `is_new`, the password need not be one that the address has already."""
    invited = read(context, secret)
    account_id = None
    if invited.has_password:
        # A new password is looked up too, since two accounts with one password could not be told apart.
        account_id = passwords.account_opened_by(context, invited.email, password, ip_address)
        if account_id is None and not (is_new and invited.may_choose_password):
            raise Forbidden("That e-mail address and password do not match.")
    password_hash = "" if account_id else passwords.hashed(password)

    with context.database.writing() as connection:
        ledger = Ledger.of(connection, invited.experiment, lock=True)
        token = tokens.spend_link(connection, Use.INVITATION, secret)
        account_id = account_id or _new_account(ledger, invited.email, password_hash, token.id)
        member = members.find(ledger, invited.email)
        if member and member.account_id != account_id:
            raise Conflict(f"{invited.email} is a member of this experiment already, with another password.")
        role = members.role_on_joining(ledger, invited.email, Role(token.role))
        members.grant(ledger, invited.email, account_id, role, token.id)
        return tokens.new_session(connection, account_id)


def _new_account(ledger: Ledger, email: str, password_hash: str, invitation: int) -> int:
    """It is confirmed if the operator made the invitation and the address is new to the site."""
    made = next(event for event in ledger.events(events.TokenMade) if event.token == invitation)
    is_known = ledger.connection.scalar(select(Account.id).where(Account.email == email).limit(1))
    confirmed = made.by_operator and not is_known
    return add_row(ledger.connection, Account, email=email, password_hash=password_hash, confirmed=confirmed)
