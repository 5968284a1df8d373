"""Every class of event, and reading what was stored into one of them."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import ValidationError

from monitor.errors import Refusal
from monitor.events import alerts, analyses, committee, data, lifecycle, people
from monitor.events.base import Event

CLASSES: tuple[type[Event], ...] = (
    lifecycle.Protocol,
    lifecycle.Amendment,
    data.Batch,
    data.BatchRefusal,
    lifecycle.AmendmentRefusal,
    data.Correction,
    data.Exclusion,
    data.Withdrawal,
    data.Erasure,
    data.Redaction,
    analyses.Analysis,
    analyses.Decision,
    analyses.Lapse,
    analyses.Restoration,
    analyses.Review,
    analyses.FollowedUp,
    lifecycle.Look,
    lifecycle.Deadline,
    lifecycle.Upgrade,
    analyses.Moved,
    analyses.Failure,
    alerts.Silence,
    committee.CommitteeStop,
    committee.CommitteeContinue,
    lifecycle.Closing,
    lifecycle.Reopening,
    lifecycle.Unblinding,
    lifecycle.Viewing,
    alerts.Alert,
    alerts.ChannelAdded,
    alerts.ChannelEnded,
    alerts.ChannelTest,
    people.Member,
    people.TokenMade,
    people.TokenRevoked,
)

KINDS = {cls.kind: [other for other in CLASSES if other.kind == cls.kind] for cls in CLASSES}
"""The classes of each kind. A few kinds have two, which their facts tell apart."""

ALERTS_FOR_THE_BLIND = [
    kind
    for kind, classes in KINDS.items()
    if all(cls.known_to_the_blind for cls in classes) and kind != analyses.Analysis.kind
]
"""The kinds of event whose alerts the blind may know of. An analysis is known to them, but not its alert."""


class MalformedEvent(Refusal):
    """A stored event fits no class. The message quotes nothing of it, since the blind may read the message."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Part of the record is malformed: event {number} cannot be read.")


@cache
def classes_of(family: type[Event]) -> list[type[Event]]:
    """Return the classes that derive from this one, such as the four of `Consequence`."""
    return [cls for cls in CLASSES if issubclass(cls, family)]


def read(kind: str, common: Mapping[str, Any], facts: Mapping[str, Any], details: Mapping[str, Any]) -> Event:
    """Make the typed event. `common` has the fields of `Event` itself."""
    for cls in KINDS.get(kind, []):
        # A fact must not pass for a detail, such as the results of an analysis, nor a detail for a fact.
        if facts.keys() <= set(cls.fact_names()) and details.keys() <= set(cls.detail_names()):
            with suppress(ValidationError):
                return cls.model_validate({**facts, **details, **common})
    raise MalformedEvent(common["number"])
