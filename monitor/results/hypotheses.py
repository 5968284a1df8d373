"""The results of one hypothesis."""

from monitor.blinding import Visible
from monitor.results.base import Answer
from monitor.results.tables import Table


class Interval(Answer):
    """A posterior's median, and the ends of its credible interval."""

    lower: float
    median: float
    upper: float


class Strength(Answer):
    """What follows from a Bayes factor alone. All of it is None where there is no Bayes factor."""

    log_bf10: float | None
    """The natural logarithm of BF10."""
    bf10: float | None
    """It is also None when it is too large or too small to be written as a number."""
    category: str | None
    """Jeffreys's words for it, such as "strong evidence for H1"."""
    probability_h1: float | None
    """The probability of the alternative, supposing that one of the two hypotheses is true."""


class PointResult(Strength):
    """The evidence from the first n observations."""

    n: Visible[int]
    outliers: int | None = None
    """How many more there were, who were left out as outliers. It is given only where there is a rule for that."""
    reason: str | None
    """Why there is no Bayes factor."""
    posterior: Interval | None
    """A test may give a Bayes factor and no posterior."""
    summary: dict[str, float | None] | None
    """The statistics behind the Bayes factor, such as t and df. Each test has its own, or none."""
    fits_neither: bool
    """Whether the data are far from what both hypotheses predict."""
    log_bf10_unequal_variances: float | None
    """It is given where the test supposes equal variances, and the data cast doubt on that."""
    cautions: list[str] | None = None
    """What must be said with this Bayes factor, such as that its fit is singular. It is given only if there is any."""
    probabilities: dict[str, float] | None = None
    """Those that the stopping rule watches, if it watches any: "success", "futility" and "predictive"."""

    @property
    def n_with_outliers(self) -> int:
        """The n that the stopping rule counts, and that the blind are shown."""
        return self.n + (self.outliers or 0)


class AtDecision(PointResult):
    """The evidence at the look that stopped the experiment, as it was recorded."""

    log_bf10_without_change: float | None
    """If the decision followed a change to the data or the protocol, what that look gives without the change."""
    after_follow_ups: bool
    """Whether this look came after the stop, since the hypothesis waited for its follow-ups."""
    redrawn: PointResult | None
    """What that look gives now, if a later change has moved it."""

    @property
    def current(self) -> PointResult:
        """The evidence at that look, on the data and the protocol as they now are."""
        return self.redrawn or self


class Exclusion(Answer):
    """How many of one group were left out by one rule."""

    rule: str
    group: str | None
    n: int


class Flow(Answer):
    """What became of the observations: each one received is excluded, awaiting a value, or analysed."""

    received: int
    excluded: int
    awaiting: int
    analysed: int
    groups: dict[str, int]
    """How many of each group were analysed."""
    exclusions: list[Exclusion]
    lacking: dict[str, int]
    """How many of those awaiting lack each column or measure. "@min_rows" is enough rows, and "@review" a review."""
    to_send_again: int
    """How many of those awaiting need rows or a column that were not stored."""
    held: int
    """How many ids have rows that are held for review. Any earlier rows of theirs still count."""
    usual_trials: int | None
    """The median number of trials among those analysed, if they have trials."""
    with_few_trials: int
    """How many of those analysed have a third of that number, or fewer."""
    blank_rows: int | None = None
    """How many rows of those analysed a model left out because of a blank. It is given only if there are any."""


class Trajectory(Answer):
    """The evidence as the data arrived. Each list has one item for each point."""

    n: list[int]
    outliers: list[int] | None = None
    """How many were left out at each point, if the hypothesis has a rule for that. They are not in `n`."""
    log_bf10: list[float | None]
    lower: list[float | None]
    median: list[float | None]
    upper: list[float | None]
    probabilities: dict[str, list[float | None]] | None = None
    """Those that the stopping rule watches, if it watches any."""
    reason: list[str | None]
    """Why a point has no Bayes factor."""
    look: list[bool]
    """Whether the stopping rule was applied at a point."""
    thinned: bool
    """Whether some points are left out, because there are very many."""

    @property
    def has_looks_at_one_n(self) -> bool:
        sizes = [n for n, is_look in zip(self.n_with_outliers, self.look, strict=True) if is_look]
        return len(set(sizes)) < len(sizes)

    @property
    def n_with_outliers(self) -> list[int]:
        """The n that the stopping rule counts. Unlike `n`, it never falls as observations arrive."""
        if self.outliers is None:
            return self.n
        return [n + outliers for n, outliers in zip(self.n, self.outliers, strict=True)]


class HypothesisResult(PointResult):
    """Where one hypothesis stands. Its own n and evidence are from all the data, overrun included."""

    name: Visible[str]
    test: str
    decides: bool
    """Whether the stopping rule heeds it. If not, it is only watched."""
    verdict: str | None
    """That of the decision, such as "h1", "h0" or "inconclusive"; None before there is one."""
    at_decision: AtDecision | None
    at_recommendation: PointResult | None = None
    """The evidence at the look that recommended a stop, while the committee has yet to choose."""
    follow_ups_due: int | None = None
    """After enrolment has stopped: how many participants' outcomes it awaits before its last look and its verdict."""
    overrun: int
    """How many observations came after the decision, outliers included."""
    overrun_disagrees: bool
    """Whether all the data together give another verdict, or the opposite sign."""
    overrun_reverses: bool
    """Whether all the data together favour an effect of the opposite sign."""
    flow: Flow
    warnings: list[str]
    trajectory: Trajectory | None = None
    """It is left out of a list of experiments."""
    tables: list[Table] | None = None
    """Those that the test offers of its own, on all the data. They too are left out of a list of experiments."""
