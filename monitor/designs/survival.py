"""`survival`: whether an event comes sooner in one group than in another, by Cox's partial likelihood."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from monitor.designs.shared.charts import Chart, Series, StepChart
from monitor.designs.shared.effect_trajectory import EffectTrajectory, log_bf10_between_gaps
from monitor.designs.shared.keys import Group, TwoLevels
from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.raw_effect import RawEstimate, require_prior_on_its_side
from monitor.designs.shared.refitted_effect import EffectFit, EffectRefitter
from monitor.designs.shared.sample import NO, YES, FollowUp, Groups, Outcomes, Requirement, Sample
from monitor.designs.shared.simulator import Basis, Simulator, Studies
from monitor.designs.shared.trajectory import GAP_REASONS, Gap, Kept, Trajectory, first_gap
from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.notation.fields import Name, Names, Number, Section, Shown
from monitor.notation.values import fold
from monitor.results import Column, Table
from monitor.stats import cox, tabulated
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.axes import Axis
from monitor.stats.kaplan_meier import KaplanMeier
from monitor.stats.likelihoods import Likelihood
from monitor.stats.priors import Prior
from monitor.stats.risk_sets import RiskSets
from monitor.stats.summaries import PRIORS_ON_A_LINE, Summary

LOG_HAZARD_RATIO = Axis("log hazard ratio")
_EVENTS_PER_COVARIATE = 10  # the usual rule of thumb; a profile likelihood takes the fitted coefficients as known
_MOST_STEPS_DRAWN = 400
_CENSORED = re.compile("cens|cnsr", re.IGNORECASE)


# The likelihood.


@dataclass(frozen=True)
class PartialLikelihood(Summary):
    """No few numbers give it, so it is kept as a table, and the calculator does not offer it."""

    name = "survival"
    title = "Times to an event in two groups"
    statistics = ()
    families = PRIORS_ON_A_LINE
    default_prior = Prior("normal", (0.0, 1.0))
    vague_prior = Prior("normal", (0.0, 1.0))
    medium_effect = 0.5 * math.pi / math.sqrt(6)  # it moves log times by half of their SD, if hazards are constant

    estimate: Floats
    """Where the likelihood is highest, as R's `coxph` gives it. It is NaN if the likelihood rises for ever."""
    se: Floats
    events: Floats
    table: Floats | None = None
    bump: Floats | None = None
    """[look, 2]: roughly where the likelihood peaks, and how wide it is."""

    @classmethod
    def of(cls, derivatives: tabulated.Derivatives, events: Floats) -> Self:
        centre, width = tabulated.peak(derivatives, np.zeros(len(events)), np.ones(len(events)))
        table = tabulated.tabulate(derivatives, centre)
        has_peak = tabulated.sides_that_fall(table) == 2
        estimate, se = np.where(has_peak, tabulated.peak(derivatives, centre, 1.0 - has_peak), np.nan)
        return cls(estimate, se, events, table, np.column_stack([centre, width]))

    @classmethod
    def checked(cls, *statistics: Any, **named: Any) -> Self:
        raise BadArgument("summary", "a partial likelihood needs the data themselves.")

    @classmethod
    def of_one_look(cls, fields: Mapping[str, Any]) -> Self:
        return super().of_one_look({name: math.nan if value is None else value for name, value in fields.items()})

    @classmethod
    def accepted(cls, prior: Prior, argument: str) -> Prior:
        complaint = "flat gives no posterior while all the events are in one group. Use one such as normal(0, 10)."
        require(argument, prior.family != "flat", complaint)
        return prior

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return LOG_HAZARD_RATIO

    def likelihood(self, prior: Prior) -> Likelihood:
        assert self.table is not None
        assert self.bump is not None
        return tabulated.Tabulated(self.table, *self.bump.T)

    def gap(self) -> Ints:
        assert self.table is not None
        is_flat = tabulated.sides_that_fall(self.table) == 0
        return first_gap((self.events == 0, _OwnGap.NO_EVENTS), (is_flat, _OwnGap.NO_COMPARISON))

    def in_apa_style(self) -> str | None:
        if np.isnan(self.estimate[0]):
            return None
        estimate, se = phrases.with_decimals(self.estimate[0], self.se[0], spread=self.se[0])
        ratio = phrases.rounded(math.exp(self.estimate[0]))
        return f"a hazard ratio of {ratio} by maximum partial likelihood (log hazard ratio {estimate}, SE = {se})"


class _OwnGap(IntEnum):
    NO_EVENTS = 100
    NO_COMPARISON = 101
    FEW_EVENTS = 102
    NOT_ESTIMABLE = 103


# The design.


class SurvivalPlanning(Section):
    hazard_ratio: Annotated[
        Annotated[Number, Field(ge=1e-6, le=1e6)] | None,
        Shown("Expected hazard ratio, for survival", "number", "The first group against the second, such as 0.6."),
    ] = None
    follow_up: Annotated[
        Annotated[Number, Field(ge=1e-50, le=1e50)] | None,
        Shown(
            "How long each participant is followed, for survival",
            "number",
            "In the units of the times. The second group's rate is the share that has the event by then.",
        ),
    ] = None
    recruitment_rate: Annotated[
        Annotated[Number, Field(ge=1e-50, le=1e50)] | None,
        Shown(
            "Participants who join in a unit of time, for survival",
            "number",
            "Without it, everyone's follow-up is taken to be over when they are first counted.",
        ),
    ] = None


class Survival(OneEffect):
    title = "An event comes sooner in one group than in another"
    example = {"time": "se", "event": "hit", "group": "arm", "levels": ["a", "b"]}
    rank = 65
    planning_keys = SurvivalPlanning
    planning_example = {"hazard_ratio": 3}
    judgements_help = "Give log hazard ratios: a hazard ratio of 2 is 0.69, and one of a half is −0.69."
    gap_reasons = {
        **GAP_REASONS,
        _OwnGap.NO_EVENTS: "nobody has had the event",
        _OwnGap.NO_COMPARISON: (
            "no event so far compares the groups: none came while both were at risk in its stratum, or the covariates"
            " account for them all"
        ),
        _OwnGap.FEW_EVENTS: "there are no more events than covariates",
        _OwnGap.NOT_ESTIMABLE: "the covariates cannot be fitted, as when they foretell the order of the events",
    }

    test: Literal["survival"]
    time: Annotated[Name, Shown("Time to the event, or to the end of follow-up so far", "column")]
    event: Annotated[Name, Shown("Column that says whether the event happened", "column", "1, true or yes if it did.")]
    group: Group
    levels: TwoLevels
    covariates: Annotated[Names, Field(max_length=20), Shown("Covariates (numbers)", "columns", advanced=True)] = []
    factors: Annotated[
        Names, Field(max_length=20), Shown("Factors (categories) to stratify by", "columns", advanced=True)
    ] = []

    @property
    def numbers(self) -> list[str]:
        return [self.time, *self.covariates]

    @property
    def categories(self) -> list[str]:
        return self.factors

    @cached_property
    def groups(self) -> Groups:
        return Groups.of_levels(self.group, self.levels)

    @cached_property
    def outcomes(self) -> Outcomes:
        codes = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
        unknown = (
            "{value} does not say whether the event happened.",
            "Correct it, or say under `recode` in [data] whether it is 1 for the event or 0 for none.",
        )
        return Outcomes(self.event, codes, set(), True, unknown)

    @property
    def requirements(self) -> list[Requirement]:
        remedy = "Times count from the start of follow-up. Correct it, or list it under `missing` in [data]."
        return [Requirement(self.time, lambda time: time >= 0, "{value} is not a time of 0 or more.", remedy)]

    @cached_property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.time, self.event, time_position=0, event_position=len(self.numbers))

    @property
    def summary_kind(self) -> type[Summary]:
        return PartialLikelihood

    @property
    def refitter(self) -> type[EffectRefitter]:
        return _CoxRefitter

    @property
    def simulator(self) -> type[Simulator]:
        return _TrialSimulator

    @property
    def effect_scale(self) -> str:
        """A hazard ratio changes with what is adjusted for, even where the groups are randomised."""
        adjusted_for = sorted(map(fold, self.covariates + self.factors))
        return "a log hazard ratio" + (f" adjusted for {phrases.listed(adjusted_for)}" if adjusted_for else "")

    @property
    def typed_scale(self) -> str:
        return RawEstimate.name

    @property
    def source(self) -> str:
        return "Cox (1972)"

    def effect_in_words(self) -> str:
        words = f"the log hazard ratio of {self.event} over {self.time} ({' against '.join(self.groups.names)})"
        if self.covariates:
            words += f", adjusted for {phrases.listed(self.covariates)}"
        if self.factors:
            words += f", within strata of {phrases.listed(self.factors)}"
        return words

    def methods(self, was: str) -> Iterator[str]:
        profiled = ", maximised over the covariates' coefficients at each hazard ratio" if self.covariates else ""
        yield (
            f"The likelihood {was} taken to be the partial likelihood of {self.source}, with tied times treated as in"
            f" Efron (1977){profiled}."
        )
        yield "It supposes a hazard ratio that is constant over time, and censoring that is unrelated to the risk."
        yield f"At each look, follow-up {was} taken as far as it was then known."

    def check_fields(self) -> None:
        require_prior_on_its_side(self)

    def advice(self) -> Iterator[str]:
        if _CENSORED.search(self.event):
            yield (
                f"In {self.event!r}, 1 is taken to mean that the event happened. If it marks those who were censored,"
                " turn it round with `recode` in [data]."
            )
        low, high = self.comparison.null_span
        if 0 < low <= 1 <= high:
            yield f"The null of {self.name!r} is on the log hazard ratio, where no effect is 0 and not 1."

    def described(self, sample: Sample) -> dict[str, Floats]:
        people = _People.of(self, sample)
        return {name: people.has_event[people.group == i].astype(float) for i, name in enumerate(self.groups.names)}

    def data_plot(self, sample: Sample) -> None:
        """A box plot of times would pass off censored ones as events. The evidence page has the curves."""

    def charts(self, kept: Kept, credible_level: float) -> list[Chart]:
        series = [_drawn(name, curve, credible_level) for name, curve in self._curves(kept).items()]
        unadjusted = " They are not adjusted for anything." if self.covariates or self.factors else ""
        caption = (
            f"Kaplan-Meier curves, with {credible_level * 100:g}% confidence bands. A tick marks someone whose"
            f" follow-up so far ends there.{unadjusted} Curves that cross cast doubt on a constant hazard ratio."
        )
        return [
            StepChart("Time to the event", caption, self.time, "Share free of the event", series, y_range=(0, 1.02))
        ]

    def tables(self, kept: Kept, credible_level: float) -> list[Table]:
        curves = self._curves(kept)
        times = _round_times(max(curve.time[-1] for curve in curves.values()))
        group = Column(heading=self.group, kind="text")
        at_risk = Table(
            title="Numbers at risk",
            caption=f"How many were still followed, and had not had the event before, at each value of {self.time}.",
            columns=[group, *(Column(heading=f"{time:,.10g}", kind="count") for time in times)],
            rows=[[name, *curve.at_risk_at(times).tolist()] for name, curve in curves.items()],
        )
        counts = [Column(heading=heading, kind="count") for heading in ("Participants", "Events")]
        events = Table(
            title="Events",
            caption="The median is from the Kaplan-Meier curve. There is none until that has fallen to a half.",
            columns=[group, *counts, Column(heading=f"Median {self.time}", kind="number")],
            rows=[[name, int(one.at_risk[0]), int(one.events.sum()), one.median] for name, one in curves.items()],
        )
        return [at_risk, events]

    def _curves(self, kept: Kept) -> dict[str, KaplanMeier]:
        people = _People.of(self, Sample.of_kept(kept))
        members = {name: people.group == i for i, name in enumerate(self.groups.names)}
        return {
            name: KaplanMeier.of(people.time[own], people.has_event[own]) for name, own in members.items() if own.any()
        }


@dataclass(frozen=True)
class _People:
    """A sample as arrays."""

    time: Floats
    has_event: Bools
    group: Ints
    stratum: Ints
    covariates: Floats
    """[covariate, person]"""

    @classmethod
    def of(cls, hypothesis: Survival, sample: Sample) -> Self:
        event = hypothesis.follow_up.event_position
        numbers = np.array([row[: event + 1] for row in sample.rows], float).reshape(-1, event + 1).T
        strata: dict[tuple[str, ...], int] = {}
        stratum = [strata.setdefault(tuple(map(fold, row[event + 1 :])), len(strata)) for row in sample.rows]
        return cls(
            numbers[0], numbers[event] == 1, np.array(sample.groups, int), np.array(stratum, int), numbers[1:event]
        )

    def first(self, count: int) -> Self:
        return type(self)(*(values[..., :count] for values in vars(self).values()))

    @property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.time, self.has_event, self.stratum)


class _CoxRefitter(EffectRefitter):
    hypothesis: Survival

    def __init__(self, hypothesis: Survival, sample: Sample) -> None:
        super().__init__(hypothesis, sample)
        self._people = _People.of(hypothesis, sample)

    def fit(self, count: int) -> EffectFit:
        people = self._people.first(count)
        events = int(people.has_event.sum())
        if not events:
            return EffectFit(count, gap=_OwnGap.NO_EVENTS if count else Gap.TOO_FEW)
        covariates = cox.independent(people.covariates, people.stratum)
        if events <= len(covariates):
            return EffectFit(count, gap=_OwnGap.FEW_EVENTS)

        derivatives: tabulated.Derivatives
        if len(covariates):
            derivatives = cox.Profile(people.risk_sets, people.group == 0, covariates)
        else:
            derivatives = cox.TwoGroups(people.risk_sets, people.group == 0, np.zeros(count, int), 1)
        try:
            summary = PartialLikelihood.of(derivatives, np.array([float(events)]))
        except cox.NotEstimable:
            return EffectFit(count, gap=_OwnGap.NOT_ESTIMABLE)
        gap = int(summary.gap()[0])
        if gap:
            return EffectFit(count, gap=gap)
        return EffectFit(count, summary, cautions=tuple(_cautions(summary, len(covariates))))


def _cautions(summary: PartialLikelihood, covariate_count: int) -> Iterator[str]:
    if np.isnan(summary.estimate[0]):
        yield (
            "The data set no limit on the hazard ratio on one side, as when all the events are in one group, so its"
            " estimated size rests on the prior."
        )
    if summary.events[0] < _EVENTS_PER_COVARIATE * covariate_count:
        yield (
            f"There are fewer than {_EVENTS_PER_COVARIATE} events for each covariate, so the evidence for an effect"
            " may be overstated."
        )


# The curves.


def _drawn(name: str, curve: KaplanMeier, level: float) -> Series:
    """Start at 1 at time 0. Of very many steps, keep some that are evenly spread by rank and by time."""
    last = len(curve.time) - 1
    kept = np.arange(last + 1)
    if last > _MOST_STEPS_DRAWN:
        by_rank = np.linspace(0, last, _MOST_STEPS_DRAWN // 2).astype(int)
        by_time = np.searchsorted(curve.time, np.linspace(0, curve.time[last], _MOST_STEPS_DRAWN // 2))
        kept = np.union1d(by_rank, by_time)
    share, lower, upper = ([1.0, *values[kept].tolist()] for values in (curve.share_free, *curve.interval(level)))
    return Series(
        name, [0.0, *curve.time[kept].tolist()], share, lower, upper, [False, *(curve.censored[kept] > 0).tolist()]
    )


def _round_times(longest: float) -> Floats:
    """Return 0 and up to seven more round times, as an axis would have them."""
    if longest <= 0:
        return np.zeros(1)
    unit = 10.0 ** math.floor(math.log10(longest / 8))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if longest < 8 * unit * size)
    return step * np.arange(math.floor(longest / step) + 1, dtype=float)


# Plans and forecasts.


class _Cohorts(NamedTuple):
    """Simulated trials, with those who have come so far first. All but the first two arrays are [study, person]."""

    is_first: Bools
    followed: Floats
    """How long each has been followed so far."""
    stratum: Ints
    relative: Floats
    """The hazard by the covariates alone."""
    event_time: Floats
    limit: Floats
    """Where follow-up ends."""


class _TrialSimulator(Simulator):
    """Each person's hazard is constant over time. In a forecast, newcomers are like those who have come so far."""

    hypothesis: Survival
    looks_at_once = 4
    _PEOPLE_AT_ONCE = 100_000  # counted once for each look

    def __init__(self, hypothesis: Survival, basis: Basis) -> None:
        super().__init__(hypothesis, basis)
        self._so_far = _People.of(hypothesis, basis.so_far or Sample([], []))
        self._recruitment_rate = basis.supposed["recruitment_rate"]
        self._follow_up = basis.supposed["follow_up"]
        if self._recruitment_rate:
            basis.needed("follow_up", "how long each participant is followed")
        if basis.so_far:
            require("time", bool(self._so_far.time.any()), "every time so far is 0, which gives no hazard to go by.")
            self._relative_hazards = self._fitted_hazards()
        else:
            self._base_rate = basis.needed("base_rate", "the share of the second group that has the event in follow-up")

    def _fitted_hazards(self) -> Floats:
        """Return each person's hazard by their covariates alone."""
        people = self._so_far
        profile = cox.Profile(people.risk_sets, people.group == 0, cox.independent(people.covariates, people.stratum))
        centre, _ = tabulated.peak(profile, np.zeros(1), np.ones(1))
        return profile.hazards(float(centre[0]))

    def _cohorts(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> _Cohorts:
        so_far = self._so_far
        known = len(so_far.time)
        is_first = np.append(so_far.group, groups) == 0
        shape = (len(effects), len(is_first))
        ratios = np.exp(np.clip(effects, -50, 50)[:, None] * is_first)
        stratum = np.zeros(shape, int)
        relative = np.ones(shape)
        if known:
            like = np.hstack(
                [np.tile(np.arange(known), (len(effects), 1)), rng.integers(known, size=(len(effects), len(groups)))]
            )
            stratum = so_far.stratum[like]
            relative = self._relative_hazards[like]
            base = np.take_along_axis(self._base_hazards(rng, (ratios * relative)[:, :known]), stratum, axis=1)
        else:
            base = np.full(shape, -math.log1p(-self._base_rate) / (self._follow_up or 1))

        # A constant hazard has no memory, so someone who is free of the event goes on from where they are.
        followed = np.append(so_far.time, np.zeros(len(groups)))
        event_time = followed + rng.exponential(size=shape) / (base * ratios * relative)
        event_time[:, :known][:, so_far.has_event] = so_far.time[so_far.has_event]
        limit = np.maximum(self._limits(rng, shape), followed)
        return _Cohorts(is_first, followed, stratum, relative, event_time, limit)

    def events(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Ints:
        cohorts = self._cohorts(rng, effects, groups)
        # The n by which each event has come to be known.
        known_by = np.maximum(np.arange(len(cohorts.is_first)) + 1, len(self._so_far.time))
        known_by = known_by + (cohorts.event_time - cohorts.followed) * (self._recruitment_rate or 0)
        known_by[cohorts.event_time > cohorts.limit] = np.inf
        return np.array([np.sort(own).searchsorted(n, side="right") for own in known_by])

    def studies(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Studies:
        is_first, followed, stratum, relative, event_time, limit = self._cohorts(rng, effects, groups)
        known = len(self._so_far.time)

        def evidence(study: Ints, look: Ints) -> Trajectory:
            # All the pairs are laid end to end, each with strata of its own.
            pair, person = np.nonzero(np.arange(len(is_first)) < n[look, None])
            cell = (study[pair], person)
            until = limit[cell]
            if self._recruitment_rate:
                waited = (n[look[pair]] - np.maximum(person + 1, known)) / self._recruitment_rate
                until = np.minimum(until, followed[person] + waited)
            has_event = event_time[cell] <= until
            risk_sets = RiskSets(np.minimum(event_time[cell], until), has_event, pair * max(known, 1) + stratum[cell])
            likelihood = cox.TwoGroups(risk_sets, is_first[person], pair, len(study), relative[cell])
            summary = PartialLikelihood.of(likelihood, np.bincount(pair, has_event, len(study)).astype(float))
            gap = summary.gap()
            log_bf10 = log_bf10_between_gaps(self.hypothesis, summary, gap)
            return EffectTrajectory(n[look], log_bf10, gap, self.hypothesis.gap_reasons, {}, self.hypothesis, summary)

        return evidence

    def _base_hazards(self, rng: np.random.Generator, relative: Floats) -> Floats:
        """Draw [study, stratum] from the gamma posterior, under a prior worth half an event at the overall hazard."""
        people = self._so_far
        exposure = np.array([np.bincount(people.stratum, own * people.time) for own in relative])
        events = np.bincount(people.stratum, people.has_event)
        overall = events.sum() / exposure.sum(axis=1, keepdims=True)
        return rng.gamma(events + 0.5, 1 / (exposure + 0.5 / overall))

    def _limits(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """Return how long each person will have been followed in the end, unless they have the event."""
        people = self._so_far
        limits = np.full(shape, float(self._follow_up or 1))
        if len(people.time) and not self._follow_up:
            # The Kaplan-Meier curve of the censored times is the distribution of follow-up.
            curve = KaplanMeier.of(people.time, ~people.has_event)
            drawn = np.searchsorted(1 - curve.share_free, rng.random(shape))
            limits = curve.time[np.minimum(drawn, len(curve.time) - 1)]
        if not self._recruitment_rate:
            limits[:, : len(people.time)] = people.time
        return limits

    def studies_at_once(self, n: Ints) -> int:
        return max(self._PEOPLE_AT_ONCE // int(n[-self.looks_at_once :].sum()), 1)

    def seconds(self, n: Ints) -> float:
        """As measured by `python -m benchmarks.survival`, with about half of the people having the event."""
        return float(np.sum(4e-5 + 8e-7 * n))

    @property
    def stated_effect(self) -> float | None:
        ratio = self.basis.supposed["hazard_ratio"]
        return math.log(ratio) if ratio else None

    def truth_in_words(self, effect: float) -> str:
        if abs(effect) > 50:
            return f"a true log hazard ratio of {effect:g}"
        logarithm = f"{effect:.3g}".replace("-", "−")
        return f"a true hazard ratio of {phrases.rounded(math.exp(effect))} (log hazard ratio {logarithm})"

    def assumptions(self) -> Iterator[str]:
        hypothesis = self.hypothesis
        if self.basis.so_far:
            yield "Each participant's hazard is taken to be constant over time."
            if hypothesis.covariates:
                yield "The covariates keep their present coefficients, and are unrelated to a newcomer's group."
        else:
            percent = f"{self._base_rate * 100:.3g}%"
            yield f"Hazards are constant, and {percent} of the second group have the event in follow-up."
            if hypothesis.covariates or hypothesis.factors:
                yield "Covariates and strata are left out of the simulation."
        if self._recruitment_rate:
            yield (
                f"Participants join at {self._recruitment_rate:g} for each unit of {hypothesis.time}, and all who have"
                f" not had the event are followed up to {self._follow_up:g}. No look follows the last to join."
            )
        elif self.basis.so_far:
            how_long = f"up to {self._follow_up:g}" if self._follow_up else "as long as those so far have been"
            yield (
                f"Newcomers are followed {how_long}, and the present participants no further. To let follow-up grow,"
                " give `recruitment_rate` and `follow_up` under [planning]."
            )
        else:
            yield "Nobody drops out, and everyone's follow-up is over when they are first counted."
