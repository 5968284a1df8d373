"""What every design does: keep running moments of some variables, and reduce them to a summary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from monitor.analysis.moments import Moments
from monitor.protocol.hypotheses import Hypothesis, Scaled
from monitor.stats import summaries
from monitor.stats.arrays import Bools, Floats, Ints

Entry = tuple[Any, ...]
Test = TypeVar("Test", bound=Hypothesis)


class Gap(IntEnum):
    """Why a point has no Bayes factor."""

    NONE = 0
    TOO_FEW = 1
    GROUP_TOO_SMALL = 2
    NO_VARIANCE = 3
    PERFECT = 4
    COLLINEAR = 5
    TOO_MANY_LEVELS = 6
    BAD_FIT = 7


GAP_REASONS = {
    Gap.TOO_FEW: "too few values",
    Gap.GROUP_TOO_SMALL: "a group has too few values",
    Gap.NO_VARIANCE: "the values do not vary",
    Gap.PERFECT: "the values fit perfectly",
    Gap.COLLINEAR: "the predictor does not vary, or repeats the covariates",
    Gap.TOO_MANY_LEVELS: "the factors have too many levels",
    Gap.BAD_FIT: "the standard error is not above 0, or df is below 1",
}


@dataclass(frozen=True)
class Running:
    """Everything known at each point. Means are relative to `shift`, which keeps 1e9 + noise exact."""

    counts: Floats
    """[group, point]"""
    strata: list[Moments]
    """One for each group, or one in all where the design is not stratified."""
    shift: Floats
    magnitude: Floats
    """[variable, point]: the largest number so far that went into the variable, which sets its rounding."""
    latest: Floats
    """[variable, point]: the variables of the newest observation."""

    @property
    def n(self) -> Floats:
        return self.counts.sum(axis=0)


class Design(ABC, Generic[Test]):
    stratified: ClassVar[bool] = True

    def __init__(self, hypothesis: Test) -> None:
        self.hypothesis = hypothesis

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        """As [variable, observation], with their magnitudes. New levels of factors are added to `levels`."""
        x = np.array(entries, float).reshape(len(entries), len(self.hypothesis.numbers) or 1).T
        return x, np.abs(x)

    @abstractmethod
    def summarise(self, running: Running) -> tuple[summaries.Summary, Ints]:
        """The summary at each point, and its `Gap`. Where there is a gap, the summary holds anything."""

    def sample_size(self, running: Running) -> Floats:
        return running.n


def first_gap(*cases: tuple[Bools, Gap]) -> Ints:
    gap = np.zeros((), np.int64)
    for applies, reason in reversed(cases):
        gap = np.where(applies, int(reason), gap)
    return gap


def berry(n: Floats) -> Floats:
    """The factor on an SD that lets a normal likelihood stand in for a t (Dienes 2008)."""
    return np.where(n < 30, 1 + 20 / n**2, 1)


def raw_summary(hypothesis: Scaled, estimate: Floats, se: Floats, df: Floats) -> summaries.Summary:
    return summaries.Estimate(estimate, se, df if hypothesis.likelihood == "t" else None)
