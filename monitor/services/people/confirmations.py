"""What confirming an address does to the experiments that were joined with its unconfirmed passwords.

Anyone may have chosen such a password. So the role passes to the confirmed account, and what was made with it ends.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from monitor.notation import phrases
from monitor.services.experiments import channels
from monitor.services.people import members, provenance, tokens
from monitor.services.people.access import Role
from monitor.services.pipeline import audience, outbox
from monitor.store.ledger import Ledger
from monitor.store.models import Account, Experiment, Membership


@dataclass(frozen=True)
class _Leftovers:
    """What was made in one experiment under an address's unconfirmed passwords, and is still in force."""

    tokens: list[Row[Any]]
    channels: list[Row[Any]]
    invited: list[str]


def preview(connection: Connection, email: str) -> list[str]:
    """Say what confirming the address would end. Nothing is changed."""
    notes = []
    for name in _joined_unconfirmed(connection, email):
        ledger = Ledger.of(connection, name)
        notes += _in_words(name, _leftovers(ledger, email), "will end")
    return notes


def confirm(connection: Connection, email: str, confirmed_account: int) -> list[str]:
    """Pass the roles on, end what the unconfirmed passwords made, and say what that was."""
    notes = []
    for name in _joined_unconfirmed(connection, email):
        ledger = Ledger.of(connection, name, lock=True)
        # Read under the lock, since an owner may be changing the role just now.
        member = members.find(ledger, email)
        if member:
            members.grant(ledger, email, confirmed_account, Role(member.role))
            notes += _end_leftovers(ledger, email)
    return notes


def _joined_unconfirmed(connection: Connection, email: str) -> list[str]:
    query = select(Experiment.name).join(Membership).join(Account).where(Account.email == email, ~Account.confirmed)
    return list(connection.scalars(query.order_by(Experiment.name)))


def _leftovers(ledger: Ledger, email: str) -> _Leftovers:
    made = provenance.made_by(ledger, email, only_unconfirmed=True)
    addresses = set(audience.roles(ledger))
    added = [channel for channel in channels.in_use(ledger) if channel.id in made.channels]
    return _Leftovers(
        tokens=[token for token in tokens.in_force(ledger) if token.id in made.tokens],
        # Mail to a member reaches that member, whoever asked for it.
        channels=[channel for channel in added if not audience.goes_to(channel, addresses)],
        invited=sorted(made.invited & (addresses - {email})),
    )


def _end_leftovers(ledger: Ledger, email: str) -> list[str]:
    name = ledger.experiment.name
    leftovers = _leftovers(ledger, email)
    for token in leftovers.tokens:
        tokens.end(ledger, email, token.id)
    for channel in leftovers.channels:
        outbox.end_channel(ledger, email, channel.id, channel.kind)
    notes = _in_words(name, leftovers, "has ended")
    if leftovers.channels and not channels.in_use(ledger):
        notes.append(f"{name} now has no channel, so nobody will be told when to stop.")
    return notes


def _in_words(name: str, leftovers: _Leftovers, fate: str) -> list[str]:
    things = [tokens.described(token) for token in leftovers.tokens]
    things += [f"channel {channel.id} ({channel.name})" for channel in leftovers.channels]
    notes = [f"In {name}, {thing} {fate}." for thing in things]
    if leftovers.invited:
        notes.append(
            f"In {name}, those who were invited with an earlier password keep their roles, so check them:"
            f" {phrases.listed(leftovers.invited)}."
        )
    return notes
