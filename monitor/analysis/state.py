"""Where an experiment stands. It follows from the events alone, and is stored only to save replaying them."""

from dataclasses import dataclass, field
from typing import Literal

Lapse = Literal["verdict", "too few", "not last", "reversed"]


@dataclass
class Totals:
    """The running moments after the newest observation: all that the next one needs."""

    counts: list[float] = field(default_factory=list)
    means: list[list[float]] = field(default_factory=list)
    comoments: list[list[list[float]]] = field(default_factory=list)
    shift: list[float] = field(default_factory=list)
    magnitude: list[float] = field(default_factory=list)
    latest: list[float] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)


@dataclass
class Point:
    n: int = 0
    log_bf10: float | None = None
    reason: str | None = "too few values"
    """Why there is no Bayes factor."""
    interval: list[float] | None = None
    """The posterior's lower end, median and upper end."""
    summary: dict[str, float | None] | None = None
    sign: int = 0
    """Whether the data point above the null (1) or below it (-1); 0 where the test has no such sides."""
    fits_neither: bool = False
    """Whether the data are far from what both hypotheses predict."""
    log_bf10_unequal_variances: float | None = None
    """Given where the test supposes equal variances, and the data cast doubt on that."""


@dataclass
class Plot:
    """The points that are shown, in columns."""

    index: list[int] = field(default_factory=list)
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

    totals: Totals = field(default_factory=Totals)
    latest: Point = field(default_factory=Point)
    plot: Plot = field(default_factory=Plot)
    flow: dict[str, dict[str, int]] = field(default_factory=dict)
    """How many observations have each status, by group."""
    overrun: int = 0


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


def amended_since(decision: Decision, changes: list[Change]) -> bool:
    return any(change.kind == "amendment" and change.event > decision.event for change in changes)
