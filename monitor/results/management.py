"""What the lists of an experiment's channels, alerts, members and tokens show. Times are in ISO 8601."""

from monitor.results.base import Answer


class ListedChannel(Answer):
    """Somewhere that alerts are sent."""

    id: int
    name: str
    kind: str
    target: str
    """Its address, without any secret that the address holds."""
    quiet_days: int | None
    """After how many days without data it is alerted, if at all."""
    told: str
    """What it is told, in words."""


class ListedDelivery(Answer):
    """What became of one alert to one channel."""

    id: str
    kind: str
    """That of the event which it tells of."""
    at: str
    via: str
    """The kind of channel."""
    channel_id: int
    status: str
    attempts: int
    due_at: str | None
    """When it is next tried."""
    error: str | None


class ListedMember(Answer):
    """Someone with a role in the experiment."""

    email: str
    role: str


class ListedToken(Answer):
    """An API token, or an invitation that has not been taken up."""

    id: int
    kind: str
    role: str
    label: str
    created_at: str
    expires_at: str | None
