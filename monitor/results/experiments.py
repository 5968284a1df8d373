"""The results of a whole experiment, and the part of them that the blind may see."""

from collections.abc import Collection
from typing import Any, Literal

from monitor.blinding import Visible, visible_fields
from monitor.results.base import Answer, key_of
from monitor.results.committee import Recommendation
from monitor.results.hypotheses import HypothesisResult
from monitor.results.receipts import Receipt

Lapse = Literal["verdict", "too few", "not last", "reversed"]


class ListedChange(Answer):
    """A correction, exclusion, amendment, withdrawal, erasure or reopening."""

    event: int
    """Its number in the audit trail."""
    kind: str
    n: int
    """The n at which it was made."""


class Progress(Answer):
    """Whether to stop."""

    title: Visible[str]
    simulated: Visible[bool]
    stop: Visible[bool]
    """Whether there is a decision."""
    stopped_at: Visible[int | None]
    """The n of the decision as the stopping rule counts it, which includes any outliers."""
    stopped_at_events: Visible[bool]
    """Whether that number is of events, and not of participants."""
    awaiting_follow_ups: Visible[bool]
    """Whether enrolment has stopped, but some participants' outcomes are still due for a last look."""
    decided_by_committee: Visible[bool | None] = None
    """It is given, as true, only if the committee stopped the experiment."""
    pending: Visible[bool]
    """Whether accepted data still await analysis."""
    awaiting_files: Visible[bool]
    """Whether an amendment needs a column that was not stored. No look is held until the files are sent again."""


class Results(Progress):
    """What a protocol makes of the data. All that concerns the decision is None until there is one."""

    fingerprint: str
    """That of the protocol which these results follow."""
    decision_holds: bool | None
    """Whether the decision holds on the data as they now are."""
    lapse: Lapse | None
    """Why it no longer holds."""
    decided_after_change: bool | None
    """Whether the decision followed one of the `changes`."""
    decided_by_closing: bool | None
    """Whether an owner closed the experiment before the rule had stopped it."""
    decided_by_deadline: bool | None
    """Whether its look was the last because `until` had come."""
    rule_amended_before: bool | None
    """Whether the stopping rule was amended before the decision."""
    amended_since: bool | None
    """Whether the protocol was amended after the decision."""
    decided_on_recommendation: bool | None = None
    """If the committee stopped the experiment: whether it followed a recommendation. If not, there is no verdict."""
    recommendation: Recommendation | None = None
    """It is given if a look has met a rule that is not binding, unless the committee then chose to continue."""
    changes: list[ListedChange]
    hypotheses: Visible[list[HypothesisResult]]

    @property
    def stopped_without_the_rule(self) -> bool:
        """Whether the committee stopped the experiment with no recommendation to follow."""
        return self.decided_on_recommendation is False


class Analysis(Results):
    """The answer of `monitor.analyze`."""

    receipt: Receipt


class Housekeeping(Answer):
    """What a server knows of an experiment besides its results."""

    name: Visible[str]
    role: Visible[str]
    """That of whoever asks."""
    closed: Visible[bool]
    last_data_at: Visible[str]
    """When data last came, or else when the experiment was made."""
    refused_at: Visible[str | None]
    """When the latest batch was refused, if it was."""
    analysis_failing: Visible[bool]
    notes: Visible[list[str] | None] = None
    """Sentences on an upgrade, or on a committee that nothing would reach. A list of experiments has none."""
    alert_failing: Visible[bool | None] = None
    """Whether an alert is not arriving. It is given only in a list of experiments."""


class Status(Results, Housekeeping):
    """An experiment on a server, for someone who may see the evidence."""

    blind: Literal[False]


class BlindHypothesis(Answer):
    """All that the blind learn of a hypothesis."""

    name: str
    n: int | None
    """It includes any outliers, since their number would tell of the values.

    It is None for a hypothesis about one of another's groups, since its steps would tell who is in that group.
    """


class BlindStatus(Progress, Housekeeping):
    """An experiment on a server, for someone who is blind to the evidence."""

    blind: Literal[True]
    hypotheses: list[BlindHypothesis]


class Landmarks(Answer):
    """What a sender needs in order to notice that an experiment has been amended, or restored from a backup."""

    head: str
    """The head of the audit chain."""
    fingerprint: str
    """That of the protocol in force."""
    holds: bool
    """Whether the audit trail holds the earlier head that was asked about."""


def for_the_blind(status: Status, *, without_n: Collection[str]) -> BlindStatus:
    """Keep the fields that are marked `Visible`. The hypotheses named in `without_n` lose even their n.

    The others' n includes their outliers, or else it would tell whether each newcomer's value was extreme.
    """
    visible = _visible(status)
    for shown, result in zip(visible["hypotheses"], status.hypotheses, strict=True):
        shown["n"] = None if result.name in without_n else result.n_with_outliers
    return BlindStatus.from_json(visible | {"blind": True})


def _visible(value: Any) -> Any:
    """A result inside a visible field shows only its own visible fields."""
    if isinstance(value, list):
        return [_visible(item) for item in value]
    if isinstance(value, Answer):
        marked = map(key_of, visible_fields(type(value)))
        return {key: _visible(value[key]) for key in marked if key in value}
    return value
