"""Where an experiment stands. It follows from the events alone, and is stored only to save replaying them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from monitor.designs.shared.trajectory import Kept, Point

Lapse = Literal["verdict", "too few", "not last", "reversed"]
Counts = dict[str, dict[str, int]]


@dataclass
class Plot:
    """The points that are shown, in columns."""

    index: list[int] = field(default_factory=list)
    """How many observations had come by each point."""
    n: list[int] = field(default_factory=list)
    log_bf10: list[float | None] = field(default_factory=list)
    lower: list[float | None] = field(default_factory=list)
    median: list[float | None] = field(default_factory=list)
    upper: list[float | None] = field(default_factory=list)
    gap: list[int] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)


@dataclass
class HypothesisState:
    """One hypothesis."""

    kept: Kept = field(default_factory=dict)
    """What its design needs in order to go on from the latest point."""
    latest: Point = field(default_factory=Point)
    plot: Plot = field(default_factory=Plot)
    flow: Counts = field(default_factory=dict)
    """How many observations have each status, by group. Outliers are still among the analysed here."""
    overrun: int = 0
    group_sizes: list[int] = field(default_factory=list)
    """How many observations each group has had analysed."""
    details: Counts = field(default_factory=dict)
    """More counts of ids, of the kinds that `arrivals.py` names."""
    chances: dict[str, list[float | None]] = field(default_factory=dict)
    """Each probability that the stopping rule watches, at the points of the plot."""


@dataclass
class LastLook:
    """The look that a hypothesis got when its follow-ups were in, after enrolment had stopped."""

    place: int
    n: int
    verdict: str


@dataclass
class Decision:
    event: int
    """The number of the event whose analysis made it."""
    place: int
    """Of its look, in the order of arrival."""
    stopped_at: int
    verdicts: dict[str, str]
    """The name of each hypothesis's verdict."""
    n: dict[str, int]
    """Each hypothesis's at that look. Like `stopped_at`, it counts any outliers, which `points` do not."""
    by_closing: bool
    after_change: bool = False
    rule_amended: bool = False
    """Whether the stopping rule was no longer the first protocol's."""
    points: dict[str, Point] | None = None
    """The evidence at that look; None once an erasure has destroyed it."""
    without_change: dict[str, float | None] | None = None
    redrawn: dict[str, Point] | None = None
    """The evidence at that look on the data and protocol as they now are; None until something redraws the past."""
    lapse: Lapse | None = None
    """Why it no longer holds on the data as they now are."""
    by_deadline: bool = False
    by_committee: bool = False
    recommended: bool = False
    """Whether the committee followed a recommendation. If it did not, the decision rests on no verdict."""
    in_events: bool = False
    """Whether `stopped_at` counts events."""
    follow_ups_due: dict[str, int] = field(default_factory=dict)
    """How many are awaited by each hypothesis that has yet to get its last look, and so its verdict."""
    last_looks: dict[str, LastLook] = field(default_factory=dict)
    judged_by: int | None = None
    """If every verdict awaited follow-ups: the number of the event that brought the first."""

    def place_for(self, name: str) -> int:
        """Give the place of the look that gave a hypothesis its verdict."""
        return self.last_looks[name].place if name in self.last_looks else self.place


@dataclass
class Recommendation:
    """A look that met a rule which is not binding."""

    event: int
    """The number of the event that reached its look."""
    place: int
    at: int
    """What the rule had counted by then."""
    in_events: bool
    verdicts: dict[str, str]
    """The name of each deciding hypothesis's verdict."""


@dataclass
class Deliberation:
    """What is before the committee."""

    recommendation: Recommendation | None = None
    """It stays beside a decision, as the one that was followed or that went unanswered."""
    points: dict[str, Point] = field(default_factory=dict)
    """The evidence at its look, on the data as they now are."""
    withdrawn: Recommendation | None = None
    """One that the latest event has undone."""


@dataclass
class Change:
    event: int
    kind: str
    n: int


@dataclass
class State:
    hypothesis_states: dict[str, HypothesisState] = field(default_factory=dict)
    decision: Decision | None = None
    changes: list[Change] = field(default_factory=list)
    """Corrections, exclusions, amendments, withdrawals, erasures and reopenings."""
    passed: int = 0
    """The n up to which the scheduled looks are in the past."""
    awaiting_files: bool = False
    """Whether the stopping rule is set aside, because a hypothesis that it needs awaits files that were sent before."""
    counted: int = 0
    """What the stopping rule has counted so far."""
    deliberation: Deliberation = field(default_factory=Deliberation)


def changed_since(decision: Decision, changes: list[Change]) -> set[str]:
    """Give the kinds of the changes that came after the decision's verdicts."""
    return {change.kind for change in changes if change.event > (decision.judged_by or decision.event)}


def with_counts(before: Counts, gained: Iterable[tuple[str, str, int]]) -> Counts:
    """Add to some counts, and drop those that come to 0."""
    after = {kind: dict(counts) for kind, counts in before.items()}
    for kind, name, count in gained:
        counts = after.setdefault(kind, {})
        counts[name] = counts.get(name, 0) + count
        if counts[name] == 0:
            del counts[name]
    return {kind: counts for kind, counts in after.items() if counts}
