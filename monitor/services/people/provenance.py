"""Who made each of an experiment's tokens, invitations and channels, as the audit trail tells it."""

from dataclasses import dataclass, field

from monitor import events
from monitor.services.people import tokens
from monitor.store.ledger import Ledger


@dataclass
class Made:
    """What someone made, in person or through a token of theirs."""

    tokens: set[int] = field(default_factory=set)
    """Invitations are among these."""
    channels: set[int] = field(default_factory=set)
    invited: set[str] = field(default_factory=set)
    """The addresses that took up one of their invitations."""

    def add(self, event: events.Event) -> None:
        if isinstance(event, events.TokenMade):
            self.tokens.add(event.token)
        elif isinstance(event, events.ChannelAdded):
            self.channels.add(event.channel)


def made_by(ledger: Ledger, email: str, *, only_unconfirmed: bool = False) -> Made:
    """With `only_unconfirmed`, leave out what was made while the member's address was confirmed."""
    made = Made()
    counts_as_theirs = True
    for stored in ledger.stored_events([events.Member.kind, events.TokenMade.kind, events.ChannelAdded.kind]):
        event = stored.read()
        if isinstance(event, events.Member):
            if event.email == email and only_unconfirmed:
                counts_as_theirs = not event.confirmed
            if event.invitation in made.tokens:
                made.invited.add(event.email)
        elif (event.actor == email and counts_as_theirs) or tokens.number_in(event.actor) in made.tokens:
            made.add(event)
    return made
