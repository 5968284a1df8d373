"""An erased participant's id among the words for an experiment's tokens, channels and members."""

from collections.abc import Mapping

from sqlalchemy import select, update

from monitor import events
from monitor.notation import phrases
from monitor.services.experiments import channels
from monitor.services.people import tokens
from monitor.store.ledger import Ledger
from monitor.store.models import Channel, Event, Token
from monitor.store.tombstones import Tombstones


def remove(ledger: Ledger, erased_details: Mapping[str, list[int]]) -> list[str]:
    """Take from the tokens and channels the labels and names that their events have lost, and say which."""
    removed = []
    for made in ledger.events(events.TokenMade):
        if made.number in erased_details.get("label", ()):
            ledger.connection.execute(update(Token).where(Token.id == made.token).values(label=""))
            removed.append(f"the label of token {made.token}")
    for added in ledger.events(events.ChannelAdded):
        if added.number in erased_details.get("name", ()):
            name = channels.default_name(added.via, added.target or "")
            ledger.connection.execute(update(Channel).where(Channel.id == added.channel).values(name=name))
            removed.append(f"the name of channel {added.channel}")
    if not removed:
        return []
    return [f"The id was in {phrases.listed(removed)}. Those words were removed, and nothing has stopped working."]


def what_stays(ledger: Ledger, finder: Tombstones) -> list[str]:
    """Say where the words that `finder` knows are written and cannot be removed."""
    notes = []
    actors = ledger.connection.scalars(select(Event.actor).where(Event.experiment_id == ledger.id).distinct())
    for actor in sorted(actors):
        notes += _of_an_actor(actor, finder)
    if any(map(finder.are_mentioned, _addresses(ledger))):
        notes.append("The id is also in the address of a member, an invitation or a channel, which stays on record.")
    if finder.are_mentioned(ledger.experiment.name):
        notes.append("The id is also in the experiment's name, which an erasure cannot change.")
    return notes


def _of_an_actor(actor: str, finder: Tombstones) -> list[str]:
    """What stands in brackets is the label of a token, or the operator's user name."""
    if not finder.are_mentioned(actor.partition("(")[2]):
        return []
    number = tokens.number_in(actor)
    if number is None:
        return ["The id is also in the operator's user name, which is part of the hash chain and stays there."]
    return [
        f"Version 0.1.0 wrote the label of token {number}, which holds the id, into the hash chain with each thing that"
        " the token did. It stays there, and shows in the audit trail and in exports."
    ]


def _addresses(ledger: Ledger) -> list[str]:
    addresses = [change.email for change in ledger.events(events.Member)]
    addresses += [made.label or "" for made in ledger.events(events.TokenMade) if made.invitation]
    addresses += ledger.connection.scalars(select(Channel.target).where(Channel.experiment_id == ledger.id))
    return addresses
