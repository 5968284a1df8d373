"""Events that give or end access to an experiment."""

from monitor.blinding import Visible
from monitor.events.base import Detail, Event


class Member(Event):
    """Someone joined, left or got another role."""

    kind = "member"
    known_to_the_blind = True

    account: int
    email: Visible[str]
    confirmed: Visible[bool] = True
    """Whether the operator vouches for the address, as for every account of 0.1.0."""
    role: Visible[str | None]
    """None if they were removed."""
    was: Visible[str | None]
    invitation: Visible[int | None]
    """The number of the invitation that they took up."""


class TokenMade(Event):
    """An API token or an invitation was made."""

    kind = "token"
    known_to_the_blind = True

    token: Visible[int]
    role: Visible[str]
    invitation: Visible[bool] = False
    by_operator: bool = False
    """Whether it is an invitation that the operator made."""
    seal: str
    """A digest of the secret's stored hash."""
    label: Detail[str | None] = None
    """An invitation's label is the address that it is for."""


class TokenRevoked(Event):
    """An API token or an invitation was revoked."""

    kind = "token"
    known_to_the_blind = True

    token: Visible[int]
    role: Visible[None]
