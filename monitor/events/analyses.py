"""Events that the worker appends: each analysis, and what follows from it."""

from typing import Any

from monitor.analysis import state
from monitor.blinding import Visible
from monitor.events.base import Alerted, Detail, Event, Part


class Evidence(Part):
    """One hypothesis's numbers. The look that decided has all of a point's fields, and others have only a few."""

    n: int | None = None
    log_bf10: float | None
    reason: str | None = None
    """Why there is no Bayes factor."""
    interval: list[float] | None
    """The posterior's lower end, median and upper end."""
    summary: dict[str, Any] | None = None
    sign: int = 0
    fits_neither: bool = False
    log_bf10_unequal_variances: float | None = None
    outliers: list[int] | None = None
    """How many of each group were left out as outliers. The event's own `n`, which the blind see, includes them."""
    cautions: list[str] = []
    chances: dict[str, float] = {}


class Results(Part):
    """The numbers of an analysis, by hypothesis."""

    all_data: dict[str, Evidence]
    at_decision: dict[str, Evidence] = {}
    """Given by the analysis that decided, and by one that gave a hypothesis its last look."""
    without_change: dict[str, float | None] | None = None
    """The log Bayes factor that the deciding look would have had without the changes before it."""


class Analysis(Alerted):
    """The results were brought up to one event. Only the committee is alerted of it."""

    kind = "analysis"
    known_to_the_blind = True

    of: Visible[int]
    """The number of that event."""
    inputs: str
    """Its hash, which covers every protocol and every value up to it."""
    n: Visible[dict[str, int]]
    looks: int
    """How many looks were held."""
    passed: int
    """The n up to which the scheduled looks are in the past."""
    decided: bool
    lapse: state.Lapse | None
    """Why the decision does not hold, if there is one and it does not."""
    change: state.Change | None
    """How the event changed the past, if it did."""
    last_looks: dict[str, state.LastLook] | None = None
    """Those that it held for hypotheses whose follow-ups were due."""
    recommendation: state.Recommendation | None = None
    """The one that is before the committee, whether this analysis or an earlier one made it."""
    withdrawn: state.Recommendation | None = None
    """One that the event has undone."""
    version: Visible[str]
    """The program's version."""
    results: Detail[Results | None] = None

    @property
    def newly_recommends(self) -> bool:
        """Whether it made its recommendation: at a look that it held, or in place of one that it withdrew."""
        return self.recommendation is not None and (self.recommendation.event == self.of or self.withdrawn is not None)

    @property
    def concerns_the_committee(self) -> bool:
        """It hears of every look, whatever that shows. A decision has an alert of its own."""
        return not self.decided and bool(self.looks or self.withdrawn)


class Consequence(Event):
    """An event that says how the decision stands. It comes straight after its analysis, and there is at most one."""

    of: Visible[int]
    """The number of the event that was analysed."""
    stopped_at: int
    in_events: Visible[bool] = False
    """Whether `stopped_at` counts events."""


class Decision(Consequence, Alerted):
    """The stopping rule was met, or the experiment was closed or its committee stopped it."""

    kind = "decision"
    known_to_the_blind = True

    place: int
    """The place of its look in the order of arrival."""
    stopped_at: Visible[int]
    verdicts: dict[str, str] = {}
    n: Visible[dict[str, int]]
    by_closing: bool
    after_change: bool
    rule_amended: bool = False
    """Whether the stopping rule was no longer the first protocol's."""
    by_deadline: bool = False
    by_committee: Visible[bool] = False
    recommended: bool = False
    """Whether the committee followed a recommendation."""
    awaiting: Visible[list[str]] = []
    """The hypotheses that have no verdict yet, since their follow-ups are due."""


class FollowedUp(Alerted):
    """Some hypotheses got their last look, after enrolment had stopped. The analysis before it has their verdicts."""

    kind = "followed-up"
    known_to_the_blind = True

    analysis: Visible[int]
    """The number of that analysis's event."""


class Lapse(Consequence, Alerted):
    """After a change, the decision ceased to hold."""

    kind = "lapse"

    lapse: state.Lapse
    """Why it ceased to hold."""


class Restoration(Consequence, Alerted):
    """After a further change, a decision that had lapsed came to hold again."""

    kind = "restoration"


class Review(Consequence):
    """After a change, the decision stood as before.

    This takes the number that a lapse or a restoration would have had, so that a gap tells the blind nothing.
    """

    kind = "review"

    holds: bool


class Movement(Part):
    """Each of a hypothesis's results that an upgrade changed, as [before, after]."""

    log_bf10: list[float | None] | None = None
    interval: list[list[float]] | None = None
    log_bf10_without_change: list[float | None] | None = None


class Moved(Alerted):
    """An upgrade changed some results."""

    kind = "moved"

    of: int
    """The number of the upgrade's event."""
    hypotheses: list[str]
    results: Detail[dict[str, Movement] | None] = None


class Failure(Alerted):
    """The analysis has failed several times in a row."""

    kind = "failure"
    known_to_the_blind = True

    attempts: Visible[int]
    version: Visible[str]
    """The program's version."""
