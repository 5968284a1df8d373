"""The events of the audit trail: a class for each kind, with a file for each family.

A field is a fact, which is hashed into the chain, unless it is marked `Detail`. It is hidden from the blind unless it
is marked `Visible`, and so is the event itself unless its class sets `known_to_the_blind`.

To add a kind of event, write its class, list it in `registry.py`, and give it a sentence in `wording/events.py`.
Released versions have stored these events, so a new field needs a default, and none can be renamed.
"""

from monitor.events.alerts import Alert, ChannelAdded, ChannelEnded, ChannelTest, Silence
from monitor.events.analyses import (
    Analysis,
    Consequence,
    Decision,
    Evidence,
    Failure,
    FollowedUp,
    Lapse,
    Moved,
    Movement,
    Restoration,
    Results,
    Review,
)
from monitor.events.base import Alerted, Analysable, Detail, Event, OfTheProtocol, Part, Reasoned
from monitor.events.committee import Choice, CommitteeContinue, CommitteeStop
from monitor.events.data import (
    Batch,
    BatchRefusal,
    Correction,
    Counts,
    Erasing,
    Erasure,
    Exclusion,
    File,
    Files,
    Redaction,
    Repeated,
    Revising,
    Withdrawal,
)
from monitor.events.lifecycle import (
    Amendment,
    AmendmentRefusal,
    Closing,
    Deadline,
    Look,
    Protocol,
    ProtocolVersion,
    Reopening,
    Unblinding,
    Upgrade,
    Viewing,
)
from monitor.events.people import Member, TokenMade, TokenRevoked
from monitor.events.registry import ALERTS_FOR_THE_BLIND, CLASSES, KINDS, MalformedEvent, classes_of, read

__all__ = [
    "ALERTS_FOR_THE_BLIND",
    "CLASSES",
    "KINDS",
    "Alert",
    "Alerted",
    "Amendment",
    "AmendmentRefusal",
    "Analysable",
    "Analysis",
    "Batch",
    "BatchRefusal",
    "ChannelAdded",
    "ChannelEnded",
    "ChannelTest",
    "Choice",
    "Closing",
    "CommitteeContinue",
    "CommitteeStop",
    "Consequence",
    "Correction",
    "Counts",
    "Deadline",
    "Decision",
    "Detail",
    "Erasing",
    "Erasure",
    "Event",
    "Evidence",
    "Exclusion",
    "Failure",
    "File",
    "Files",
    "FollowedUp",
    "Lapse",
    "Look",
    "MalformedEvent",
    "Member",
    "Moved",
    "Movement",
    "OfTheProtocol",
    "Part",
    "Protocol",
    "ProtocolVersion",
    "Reasoned",
    "Redaction",
    "Reopening",
    "Repeated",
    "Restoration",
    "Results",
    "Review",
    "Revising",
    "Silence",
    "TokenMade",
    "TokenRevoked",
    "Unblinding",
    "Upgrade",
    "Viewing",
    "Withdrawal",
    "classes_of",
    "read",
]
