"""Events about channels, and about the alerts that are sent to them."""

from typing import Literal

from monitor.blinding import Visible
from monitor.events.base import Alerted, Detail, Event


class ChannelAdded(Event):
    """An owner or the committee added a channel."""

    kind = "channel"
    known_to_the_blind = True

    channel: Visible[int]
    via: Visible[str]
    """The kind of channel, such as "email"."""
    active: Visible[Literal[True]]
    evidence: Visible[bool] = True
    """Whether it asks for the evidence, as every channel of 0.1.0 does."""
    committee: Visible[bool] = False
    """Whether it is the committee's alone."""
    target: Detail[str | None] = None
    """As much of its address as is no secret."""
    name: Detail[str | None] = None


class ChannelEnded(Event):
    """A channel was removed or switched off."""

    kind = "channel"
    known_to_the_blind = True

    channel: Visible[int]
    via: Visible[str]
    active: Visible[Literal[False]]
    gone: Visible[bool | None] = None
    """True if its receiver answered that it is gone for good."""


class ChannelTest(Alerted):
    """An owner asked for a test alert."""

    kind = "test"
    known_to_the_blind = True

    channel: Visible[int]


class Silence(Alerted):
    """No data have arrived for as long as a channel asked to be told of."""

    kind = "silence"
    known_to_the_blind = True

    days: Visible[int]


class Alert(Event):
    """An alert was delivered, or was given up."""

    kind = "alert"
    known_to_the_blind = True

    alert: Visible[str]
    """Its id in the outbox."""
    about: Visible[int]
    """The number of the event that it told of."""
    channel: Visible[int]
    via: Visible[str]
    attempts: Visible[int]
    delivered: Visible[bool]
