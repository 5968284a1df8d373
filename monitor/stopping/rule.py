"""The stopping rule, over arrays whose last axis is looks. The planner adds an axis of studies before it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.posterior import Posterior
from monitor.stats.prediction import Sizes
from monitor.stopping.chances import OnAChance
from monitor.stopping.criterion import LAST_LOOK, Criterion, Evidence, Verdict
from monitor.stopping.registry import CRITERIA, INCONCLUSIVE, NO_VERDICT, VERDICTS, Codes, code_of, verdict_of
from monitor.stopping.schedule import Looks


class Statistic(NamedTuple):
    """A number that is worked out at each look, and the cuts of all the criteria that watch it."""

    of: Callable[[Evidence], Floats]
    cuts: tuple[float, ...]
    looks_ahead: bool


class Rule:
    """The criteria by which a hypothesis is judged, at the looks of its study."""

    def __init__(self, criteria: list[Criterion], looks: Looks) -> None:
        self.looks = looks
        self.criteria = criteria
        self.chances = [criterion for criterion in criteria if isinstance(criterion, OnAChance)]
        """Those that watch a probability."""
        self.evidence_lines = sorted(line for criterion in criteria for line in criterion.evidence_lines()[LAST_LOOK:])
        """The log Bayes factors at which a plot of the evidence has a line. No number is rounded across one.

        Where each look has thresholds of its own, these are the last look's.
        """
        lines = [criterion.evidence_lines() for criterion in criteria]
        self.steady_lines = sorted(own[0] for own in lines if len(own) == 1)
        """Those that are the same at every look."""
        self.lines_by_look = [own for own in lines if len(own) > 1]
        self.effect_lines = sorted({line for criterion in criteria for line in criterion.effect_lines()})
        """The effects at which the plot of the estimate has a line."""

    def verdicts(self, measure: Callable[[Statistic], Floats], ready: Bools, look: Ints) -> Codes:
        """Give one hypothesis's verdict at each look: that of the first criterion that is met there.

        `measure` works out a statistic at those looks, with NaN where it is undefined. `ready` says which of them
        have enough observations, and `look` numbers them.
        """
        codes = np.full((), INCONCLUSIVE, np.int8)
        measure_once = cache(measure)
        for criterion in self.criteria:
            values = measure_once(self._statistic_of(criterion))
            codes = _with_verdict(codes, criterion, values, look)
        return codes * ready

    def zones(self, log_bf10: Floats) -> Codes:
        """Give the verdict that each Bayes factor would get on its own, at the last look and with enough data."""
        evidence = _BayesFactors(log_bf10)
        codes = np.full(log_bf10.shape, INCONCLUSIVE, np.int8)
        for criterion in self.criteria:
            if not criterion.needs_posterior:
                codes = _with_verdict(codes, criterion, criterion.statistic(evidence), np.array(LAST_LOOK))
        return codes

    def zone_of(self, log_bf10: float) -> Verdict:
        return verdict_of(self.zones(np.array([log_bf10]))[0])

    def contradicts(self, verdict: str, log_bf10: float, chances: Mapping[str, float] | None = None) -> bool:
        """Say whether this evidence would get another verdict. It cannot tell if that rests on an interval."""
        known = chances or {}
        watched = [criterion for criterion in self.chances if criterion.key in known]
        met = [criterion for criterion in watched if criterion.is_met_by(known[criterion.key])]
        if any(criterion.verdict.name == verdict for criterion in watched):
            return not any(criterion.verdict.name == verdict for criterion in met)
        if verdict == NO_VERDICT.name and any(not criterion.looks_ahead for criterion in met):
            return True
        if any(kind.needs_posterior for kind in CRITERIA if kind.verdict.name == verdict):
            return False
        return self.zone_of(log_bf10).name != verdict

    @property
    def nearest_lines(self) -> tuple[float, float]:
        """The lines just below and above a Bayes factor of 1, as logs. A side that has none is infinite."""
        below = max((line for line in self.evidence_lines if line < 0), default=-math.inf)
        above = min((line for line in self.evidence_lines if line > 0), default=math.inf)
        return below, above

    def has_threshold_for(self, log_bf10: float) -> bool:
        """Say whether the side that this Bayes factor favours has a threshold to reach."""
        below, above = self.nearest_lines
        return math.isfinite(above if log_bf10 > 0 else below)

    def misleading(self, effects: Floats, alternative_is_true: Bools) -> Bools:
        """Say whether each verdict would be wrong in each simulated study, as [code, study]."""
        wrong = np.zeros((len(VERDICTS), len(effects)), bool)
        for criterion in reversed(self.criteria):  # where two share a verdict, the first says what it claims
            wrong[code_of(criterion.verdict.name)] = criterion.misleads(effects, alternative_is_true)
        return wrong

    def criteria_in_words(self, *, past: bool = False) -> list[str]:
        """Return phrases that follow "stops", such as "when BF₁₀ reaches 4 or falls to 1/4"."""
        by_subject: dict[str, list[str]] = {}
        for criterion in self.criteria:
            clause = criterion.clause()
            by_subject.setdefault(clause.subject, []).append(clause.past if past else clause.present)
        return [f"when {subject} {' or '.join(words)}" for subject, words in by_subject.items()]

    def _statistic_of(self, criterion: Criterion) -> Statistic:
        sharing = [other for other in self.criteria if other.statistic == criterion.statistic]
        cuts = tuple(cut for other in sharing for cut in other.cuts())
        return Statistic(criterion.statistic, cuts, criterion.looks_ahead)


def _with_verdict(codes: Codes, criterion: Criterion, values: Floats, look: Ints) -> Codes:
    """Give the criterion's verdict to the looks that meet it and have none yet. What is undefined meets nothing."""
    is_open = (codes == INCONCLUSIVE) & ~np.isnan(values)
    gets_it = is_open & criterion.is_met(values, look)
    return codes + gets_it * np.int8(code_of(criterion.verdict.name))


@dataclass(frozen=True)
class _BayesFactors:
    """The evidence, where nothing is known of it but Bayes factors."""

    log_bf10: Floats

    @property
    def posterior(self) -> Posterior:
        raise TypeError("A criterion that reads the posterior must leave `needs_posterior` true.")

    @property
    def sizes(self) -> Sizes:
        raise TypeError("A criterion that looks ahead must leave `needs_posterior` true.")
