"""What every design does: keep running moments of some variables, and reduce them to a summary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.analysis.moments import Moments
from monitor.designs.summaries.estimate import Estimate
from monitor.designs.summaries.t import TStatistic
from monitor.protocol.hypotheses import Hypothesis, Scaled, Variances
from monitor.stats.arrays import Bools, Floats, Ints
from monitor.stats.summaries import BalancedSample, Summary

Entry = tuple[Any, ...]
Test = TypeVar("Test", bound=Hypothesis)
OfMeans = TypeVar("OfMeans", bound=Scaled)
_NOTABLY_LARGER = 1.15  # standard errors this far apart can turn a Bayes factor of 4 into one of 2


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
    NO_EVENTS = 8


GAP_REASONS = {
    Gap.TOO_FEW: "too few values",
    Gap.GROUP_TOO_SMALL: "a group has too few values",
    Gap.NO_VARIANCE: "the values do not vary",
    Gap.PERFECT: "the values fit perfectly",
    Gap.COLLINEAR: "the predictor does not vary, or repeats the covariates",
    Gap.TOO_MANY_LEVELS: "the factors have too many levels",
    Gap.BAD_FIT: "the standard error is not above 0, or df is below 1",
    Gap.NO_EVENTS: "everyone has had the same outcome",
}


@dataclass(frozen=True)
class Running:
    """Everything known at each point. Means are relative to `shift`, which keeps 1e9 + noise exact."""

    counts: Floats
    """[group, point]"""
    strata: list[Moments]
    """One for each group."""
    shift: Floats
    magnitude: Floats
    """[variable, point]: the largest number so far that went into the variable, which sets its rounding."""
    latest: Floats
    """[variable, point]: the variables of the newest observation."""

    @property
    def n(self) -> Floats:
        return self.counts.sum(axis=0)


class Design(ABC, Generic[Test]):
    def __init__(self, hypothesis: Test) -> None:
        self.hypothesis = hypothesis

    def variables(self, groups: Ints, entries: Sequence[Entry], levels: list[str]) -> tuple[Floats, Floats]:
        """As [variable, observation], with their magnitudes. New levels of factors are added to `levels`."""
        x = np.array(entries, float).reshape(len(entries), len(self.hypothesis.numbers) or 1).T
        return x, np.abs(x)

    @abstractmethod
    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        """The summary at each point, and its `Gap`. Where there is a gap, the summary holds anything."""

    def if_variances_differ(self, running: Running) -> Summary | None:
        """At a single point, Welch's summary if this design pools its groups' variances and that matters there."""
        return None

    def sample_size(self, running: Running) -> Floats:
        return running.n

    def balanced_sample(self, per_group: int) -> BalancedSample:
        """Return the size of a study that has so many observations in each group."""
        n = float(per_group * self.hypothesis.group_count)
        effective_n = n / 4 if self.hypothesis.groups else n - 1
        return BalancedSample(n, n - len(self.hypothesis.needs), effective_n)


def first_gap(*cases: tuple[Bools, Gap]) -> Ints:
    gap = np.zeros((), np.int64)
    for applies, reason in reversed(cases):
        gap = np.where(applies, int(reason), gap)
    return gap


@dataclass(frozen=True)
class Fit:
    """An effect on means, in the outcome's units, at each point."""

    estimate: Floats
    se: Floats
    df: Floats
    size: Floats
    """The effective sample size: (SD / se)², for the SD that standardizes the effect."""
    gap: Ints


class ScaledDesign(Design[OfMeans]):
    """A test of means or slopes, whose effect is in raw units or in SDs."""

    @abstractmethod
    def fit(self, running: Running, variances: Variances | None) -> Fit: ...

    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        fit = self.fit(running, self.hypothesis.group_variances)
        return self._summary_of(fit, running), fit.gap

    def if_variances_differ(self, running: Running) -> Summary | None:
        if self.hypothesis.group_variances != "equal":
            return None
        pooled = self.fit(running, "equal")
        welch = self.fit(running, "unequal")
        if pooled.gap[-1] or welch.gap[-1]:
            return None
        smaller, larger = sorted([pooled.se[-1], welch.se[-1]])
        return self._summary_of(welch, running) if larger >= _NOTABLY_LARGER * smaller else None

    def _summary_of(self, fit: Fit, running: Running) -> Summary:
        if not self.hypothesis.raw:
            return TStatistic(fit.estimate / fit.se, fit.df, fit.size, running.n)
        return Estimate(fit.estimate, fit.se, fit.df if self.hypothesis.likelihood == "t" else None)

    def small_sample_factor(self, n: Floats) -> Floats | float:
        """Berry's factor on an SD, which lets a normal likelihood stand in for a t (Dienes 2008)."""
        return np.where(n < 30, 1 + 20 / n**2, 1) if self.hypothesis.likelihood == "berry" else 1


def welch(shares: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The standard error and Satterthwaite's df, from each group's share of the variance and its own df.

    The groups run along the last axis but one. se² = Σ v, and df = (Σ v)² / Σ (v² / df) (Welch 1947).
    """
    variance = shares.sum(axis=-2)
    combined_df = 1 / ((shares / variance[..., None, :]) ** 2 / df).sum(axis=-2)
    return np.sqrt(variance), np.maximum(combined_df, 1)
