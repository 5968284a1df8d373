"""Events in the life of an experiment: its protocol, closing, reopening, unblinding and upgrades."""

from typing import Any, Literal

from monitor.blinding import Visible
from monitor.events.base import Alerted, Analysable, Detail, Event, OfTheProtocol, Reasoned


class HasProtocol(Event):
    """An event that puts a version of the protocol in force."""

    fingerprint: Visible[str]
    protocol: OfTheProtocol[Detail[dict[str, Any]]]
    format: Visible[int] = 1
    """The format in which the protocol is written, which settles what its defaults are."""

    @property
    def protocol_as_stored(self) -> dict[str, Any]:
        """The protocol as the experiment's row holds it: with its format, unless that is the first."""
        return self.protocol if self.format == 1 else {"format": self.format, **self.protocol}


class Protocol(HasProtocol):
    """A version of the protocol was saved before any data had arrived."""

    kind = "protocol"
    known_to_the_blind = True

    version: Visible[int]
    copy_of: Visible[str | None] = None
    """The experiment from which it was copied."""


class Amendment(HasProtocol, Analysable, Reasoned):
    """The protocol was changed after data had arrived."""

    kind = "amendment"
    known_to_the_blind = True

    version: Visible[int]
    evidence_shown: Visible[bool]
    """Whether anyone had been shown evidence by then."""
    reason: OfTheProtocol[Detail[str | None]] = None

    @property
    def needs_analysis(self) -> bool:
        return True


ProtocolVersion = Protocol | Amendment


class AmendmentRefusal(Reasoned):
    """Someone blind tried an amendment that the stored values did not fit, which is a clue to the data."""

    kind = "refusal"
    known_to_the_blind = True

    amendment: Visible[Literal[True]]


class Closing(Analysable, Reasoned):
    """An owner closed the experiment."""

    kind = "closing"
    known_to_the_blind = True

    @property
    def needs_analysis(self) -> bool:
        return True


class Look(Analysable):
    """The calendar called for a look."""

    kind = "look"
    known_to_the_blind = True

    due: Visible[str]
    """When it was due. No data were stored between then and the event."""

    @property
    def needs_analysis(self) -> bool:
        return True


class Deadline(Look):
    """The day that `until` names has ended, which calls for the last look."""

    kind = "deadline"


class Reopening(Analysable, Reasoned):
    """An owner set the decision aside, so that the rule applies again."""

    kind = "reopening"
    known_to_the_blind = True

    @property
    def needs_analysis(self) -> bool:
        return True


class Unblinding(Reasoned):
    """The blinding of owners and analysts was lifted for good."""

    kind = "unblinding"
    known_to_the_blind = True


class Viewing(Event):
    """Evidence left the service for the first time, on a page or in an alert."""

    kind = "viewing"
    known_to_the_blind = True


class Upgrade(Analysable, Alerted):
    """A newer version of the program took the experiment over."""

    kind = "upgrade"
    known_to_the_blind = True

    format: str
    """The database's new format."""
    redraws: bool
    """False for an experiment with no data, which has nothing to redraw."""
    stated: OfTheProtocol[dict[str, Any]] = {}
    """The old value of each default that a protocol must now state, by its key's path."""
    ignored_df: OfTheProtocol[list[str]] = []
    """The columns of degrees of freedom that the files had, and that the analysis did not use."""
    looks: dict[str, list[int]]
    """The n of each look that had been held, by hypothesis."""

    @property
    def has_news(self) -> bool:
        """Whether the owners must hear of it, even if no result moved."""
        return bool(self.stated or self.ignored_df)

    @property
    def needs_analysis(self) -> bool:
        return self.redraws
