"""`anova`: whether a factor or an interaction has an effect, between participants, within them, or both."""

import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from monitor.designs.shared import cells
from monitor.designs.shared.charts import Chart, MeansChart, Series
from monitor.designs.shared.hypothesis import Hypothesis, Written
from monitor.designs.shared.keys import Factors
from monitor.designs.shared.moments import rounding_noise
from monitor.designs.shared.refitting import Refitter
from monitor.designs.shared.sample import Groups, Sample, SideBySide
from monitor.designs.shared.simulator import Basis, Simulator, Studies
from monitor.designs.shared.trajectory import GAP_REASONS, Gap, Kept, Point, Trajectory, first_gap
from monitor.errors import suggest
from monitor.notation import phrases
from monitor.notation.fields import Name, Names, Number, Scalar, Section, Shown, Text
from monitor.notation.formulas.tree import Subset
from monitor.notation.values import fold, spelt
from monitor.results import Column, Table
from monitor.stats.anova import obstacles, populations
from monitor.stats.anova.inclusion import Compare, Marginals, Sides, sides_of
from monitor.stats.anova.layout import Layout, Model, Term
from monitor.stats.anova.marginals import points_needed
from monitor.stats.anova.means import Mean, means_of
from monitor.stats.anova.moments import CellMoments
from monitor.stats.anova.sphericity import epsilon
from monitor.stats.anova.totals import Totals
from monitor.stats.arrays import Bools, Floats, Ints, require
from monitor.stats.sensitivity import ScaledPrior

MOST_FACTORS = 4
MOST_GROUPS = 48
MOST_WITHIN_CELLS = 64
MOST_CELLS = 256
MOST_MODELS = 400  # four factors have 167, and each covariate doubles them
MOST_COVARIATES = 7
_LOW_EPSILON = 0.75  # the usual mark of a serious lack of sphericity
_ENOUGH_FOR_EPSILON = 15  # more participants than groups
_MOST_SERIES = 8  # in the plot of the means
_MOST_CELLS_IN_A_SENTENCE = 8
_NUMBERS_AT_ONCE = 2_000_000  # in the co-moments of some looks, so that memory stays flat

_COMPARED = {
    "matched": "the models that hold the term, and no interaction above it, against the same models without it",
    "all": "all the models that hold the term against all that do not",
    "top": "the model with every term against the same model without this one",
}
_HEADINGS = {"matched": "BF₁₀, matched models", "all": "BF₁₀, all models", "top": "BF₁₀, in the full model"}

_OUTCOME = Shown(
    "Outcome",
    "column",
    "With factors within participants: a measure over trials, or a pattern of columns such as rt_{side}_{load}.",
)
_TERM = Shown("The term that decides", help="A factor, such as dose, or an interaction, such as dose:sex.")
_COMPARE = Shown(
    "Models to compare",
    "choice",
    choices={"": "Matched models, with and without the term", "all": "All models", "top": "The full model only"},
    advanced=True,
)
_RANDOM = Shown(
    "Participants differ in",
    "choice",
    choices={"": "Their means and their effects (slopes)", "intercepts": "Their means only (intercepts)"},
    advanced=True,
)
_PRIOR_SCALE = Shown("Scale of the prior on effects", "number", "The default is 0.5.", advanced=True)


class AnovaGap(IntEnum):
    EMPTY_GROUP = 100
    NO_ERROR = 101
    COLLINEAR_COVARIATES = 102
    UNSETTLED = 103


_GAP_REASONS = {
    **GAP_REASONS,
    AnovaGap.EMPTY_GROUP: "a cell is empty",
    AnovaGap.NO_ERROR: "the values do not vary, beyond what the full model explains",
    AnovaGap.COLLINEAR_COVARIATES: "a covariate does not vary within the groups, or repeats the other covariates",
    AnovaGap.UNSETTLED: "there are too few participants for so many terms, and the Bayes factor cannot be pinned down",
}


class AnovaPlanning(Section):
    cell_means: Annotated[
        dict[Text, Number] | None,
        Shown("Expected cell means, for an ANOVA", "shares", 'Such as "drug, pre" = 20, "drug, post" = 16.'),
    ] = None
    correlation: Annotated[
        Annotated[Number, Field(gt=-1, lt=1)] | None,
        Shown("Expected correlation of a participant's cells", "number", "For an ANOVA within participants."),
    ] = None
    trend_sd: Annotated[
        Annotated[Number, Field(ge=0)] | None,
        Shown(
            "SD of participants' own effects, for an ANOVA",
            "number",
            "That of their rise from the first to the last level of each within factor. The default is 0.",
            advanced=True,
        ),
    ] = None


class Anova(Hypothesis):
    title = "A factor or an interaction has an effect (an ANOVA)"
    example = {
        "outcome": "{task}",
        "within": {"task": ["x", "y", "z"]},
        "between": {"arm": ["a", "b"]},
        "term": "arm:task",
    }
    rank = 65
    gap_reasons = _GAP_REASONS
    planning_keys = AnovaPlanning
    planning_example = {
        "cell_means": {"a": 0, "b, x": -5, "b, y": 0, "b, z": 5},
        "sd": 1,
        "correlation": 0.5,
    }
    cannot_simulate = "the term that decides is a covariate, whose effect cell means cannot state"

    test: Literal["anova"]
    outcome: Annotated[Name, _OUTCOME]
    between: Annotated[Factors, Shown("Factors between participants", "factors")] = {}
    within: Annotated[Factors, Shown("Factors within participants", "factors")] = {}
    term: Annotated[Name, _TERM]
    covariates: Annotated[
        Names, Field(max_length=MOST_COVARIATES), Shown("Covariates (numbers)", "columns", advanced=True)
    ] = []
    compare: Annotated[Compare, _COMPARE] = "matched"
    random: Annotated[Literal["slopes", "intercepts"], _RANDOM] = "slopes"
    prior_scale: Annotated[Number, Field(ge=0.01, le=100), _PRIOR_SCALE] = 0.5

    # Its factors and terms.

    @cached_property
    def factors(self) -> dict[str, list[Scalar]]:
        """Those between participants come first."""
        return cells.in_order(self.between) | cells.in_order(self.within)

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            between=tuple((name, len(levels)) for name, levels in cells.in_order(self.between).items()),
            within=tuple((name, len(levels)) for name, levels in cells.in_order(self.within).items()),
            covariates=tuple(sorted(self.covariates, key=fold)),
            has_slopes=self.random == "slopes",
        )

    @cached_property
    def deciding_term(self) -> Term:
        known = {fold(name): name for name in (*self.factors, *self.covariates)}
        parts = [self.term] if fold(self.term) in known else [part.strip() for part in re.split("[:×*]", self.term)]
        for part in parts:
            hint = suggest(part, known.values()) or ' Write an interaction as "a:b".'
            complaint = f"{part!r} is not among the factors and covariates: {', '.join(known.values())}.{hint}"
            require("term", fold(part) in known, complaint)
        term = frozenset(known[fold(part)] for part in parts)
        require("term", len(term) == len(parts), "names a factor twice.")
        require("term", term in self.layout.terms, "a covariate cannot be part of an interaction.")
        return term

    @cached_property
    def sides(self) -> Sides:
        return sides_of(self.layout, self.deciding_term, self.compare)

    def name_of(self, term: Term) -> str:
        return " × ".join(name for name in (*self.factors, *self.covariates) if name in term)

    # What it takes from each observation.

    @cached_property
    def groups(self) -> Groups | None:
        return cells.CrossedGroups.of_factors(cells.in_order(self.between)) if self.between else None

    @cached_property
    def cell_measures(self) -> list[Subset]:
        if not self.within or cells.is_pattern(self.outcome):
            return []
        return [cells.measure_in(self.outcome, cell) for cell in cells.cells_of(cells.in_order(self.within))]

    @cached_property
    def numbers(self) -> list[str]:
        """The outcome in each within cell, and then the covariates."""
        outcomes = [self.outcome]
        if self.cell_measures:
            outcomes = list(map(str, self.cell_measures))
        elif self.within:
            outcomes = [cells.column_of(self.outcome, cell) for cell in cells.cells_of(cells.in_order(self.within))]
        return [*outcomes, *self.layout.covariates]

    # Its evidence.

    @property
    def refitter(self) -> "type[_ByCell]":
        return _ByCell

    @property
    def simulator(self) -> "type[_Simulator] | None":
        return None if self.deciding_term in self.layout.covariate_terms else _Simulator

    @cached_property
    def work(self) -> int:
        """How many points one rough Bayes factor takes, as a measure of its cost."""
        return sum(points_needed(self.layout, model) for side in self.sides for model in side)

    def evidence_from(self, moments: CellMoments, magnitudes: Floats, *, rough: bool = False) -> tuple[Floats, Ints]:
        """Give each case's log Bayes factor and gap. `magnitudes` is [case, variable], as `Totals` has them."""
        gap = _gaps(self.layout, moments, magnitudes)
        log_bf10 = np.full(len(moments), np.nan)
        defined = gap == Gap.NONE
        if defined.any():
            marginals = Marginals(self.layout, moments[defined], self.prior_scale, rough=rough)
            log_bf10[defined] = marginals.log_bf10(self.sides)
        gap[defined & np.isnan(log_bf10)] = AnovaGap.UNSETTLED
        return log_bf10, gap

    def scaled_prior(self, kept: Kept) -> ScaledPrior:
        moments = Totals.of(self.layout, kept).moments

        def log_bf10(log_scales: Floats) -> Floats:
            copies = moments[np.zeros(len(log_scales), np.int64)]
            return Marginals(self.layout, copies, np.exp(log_scales)).log_bf10(self.sides)

        return ScaledPrior(self.prior_scale, log_bf10)

    # Its words.

    @property
    def outcome_in_words(self) -> str:
        return (cells.stem_of(self.outcome) or "the outcome") if self.within else self.outcome

    def effect_in_words(self) -> str:
        term = self.deciding_term
        kind = "main effect" if len(term) == 1 else "interaction"
        if term in self.layout.covariate_terms:
            kind = "effect"
        return f"the {kind} of {self.name_of(term)} on {self.outcome_in_words}"

    def methods(self, was: str) -> Iterator[str]:
        were = "were" if was == "was" else was
        described = [
            f"{name} ({', '.join(map(spelt, levels))}; {'within' if name in self.within else 'between'} participants)"
            for name, levels in self.factors.items()
        ]
        yield (
            f"The data {were} analysed by a Bayesian ANOVA (Rouder et al., 2012) with the"
            f" {'factors' if len(described) > 1 else 'factor'} {phrases.listed(described)}, and a multivariate Cauchy"
            f" prior of scale {self.prior_scale:g} on the standardized effects of each term."
        )
        if self.covariates:
            yield (
                f"The models {were} taken with and without {'each of ' if len(self.covariates) > 1 else ''}"
                f"{phrases.listed(self.covariates)}, under a Zellner–Siow prior of scale 0.354 (Rouder & Morey, 2012)."
            )
        if self.within:
            yield f"Every model {'had' if was == 'was' else 'will have'} {self._participants_in_words()}."
            yield f"A participant who lacked a value in any cell {was} not analysed."
        yield f"The Bayes factor {was} that of {_COMPARED[self.compare]}."
        if self.compare != "top":
            yield f"Only models that respect marginality {were} compared, with equal prior odds."

    def _participants_in_words(self) -> str:
        if self.random == "slopes" and len(self.within) > 1:
            return (
                "an intercept for each participant, and a slope for each within term but the highest, with priors of"
                " scale 1 (van den Bergh et al., 2023)"
            )
        return "an intercept for each participant, with a prior of scale 1, and no slopes"

    @property
    def _lacks_slopes(self) -> bool:
        """With one within factor there are no slopes to leave out."""
        return self.random == "intercepts" and len(self.within) > 1

    def advice(self) -> Iterator[str]:
        if self._lacks_slopes:
            yield (
                f'With random = "intercepts", {self.name!r} mistakes differences between people for an effect, and'
                " so stops far more often for one that is not there. Use it only to match anovaBF."
            )

    def warnings(self, point: Point) -> list[str]:
        if self._lacks_slopes:
            return ["With intercepts alone, differences between people can pass for an effect."]
        found = (point.summary or {}).get("epsilon")
        if found is None or found >= _LOW_EPSILON or point.n < self.group_count + _ENOUGH_FOR_EPSILON:
            return []
        return [
            f"Participants differ more on some contrasts of {self.name_of(self.deciding_term)} than on others (a lack"
            " of sphericity). The ANOVA does not allow for that, so it can overstate the evidence for an effect. A"
            " `contrast` needs no such assumption."
        ]

    # Its tables and plots.

    def described(self, sample: Sample) -> dict[str, Floats]:
        by_cell = self._by_cell(sample)
        return by_cell if len(by_cell) <= _MOST_CELLS_IN_A_SENTENCE else {}

    def data_plot(self, sample: Sample) -> SideBySide:
        return SideBySide(self.outcome_in_words, self._by_cell(sample))

    def _by_cell(self, sample: Sample) -> dict[str, Floats]:
        groups = np.array(sample.groups, int)
        columns = [sample.column(position) for position in range(self.layout.within_count)]
        values = [column[groups == group] for group in range(self.group_count) for column in columns]
        return dict(zip(map(cells.name_of, cells.cells_of(self.factors)), values, strict=True))

    def charts(self, kept: Kept, credible_level: float) -> list[Chart]:
        """Plot the cell means, or if those would make too many lines, the means of the term that decides."""
        across = max(self.factors, key=lambda name: (name in self.deciding_term, name in self.within))
        others = [name for name in self.factors if name != across]
        for name in sorted(others, key=lambda name: name in self.deciding_term):
            if math.prod(len(self.factors[other]) for other in others) > _MOST_SERIES:
                others.remove(name)

        series = []
        means = self._means(kept, [*others, across], credible_level)
        for levels, line in itertools.groupby(means, key=lambda mean: mean.levels[:-1]):
            name = cells.name_of({name: self.factors[name][level] for name, level in zip(others, levels, strict=True)})
            series.append(_series(name, [mean for mean in line if not math.isnan(mean.mean)]))
        averaged = [name for name in self.factors if name not in (*others, across)]
        caption = f"Means with {credible_level * 100:g}% intervals"
        caption += f", with equal weight on the levels of {phrases.listed(averaged)}." if averaged else "."
        labels = list(map(spelt, self.factors[across]))
        return [
            MeansChart(
                "The means", caption + self._on_the_means(), across, self.outcome_in_words, series, levels=labels
            )
        ]

    def _means(self, kept: Kept, factors: list[str], credible_level: float) -> list[Mean]:
        totals = Totals.of(self.layout, kept)
        means = means_of(self.layout, totals.moments, factors, credible_level)
        return [mean._replace(mean=mean.mean + float(totals.shift[0])) for mean in means]

    def _on_the_means(self) -> str:
        notes = ""
        if self.within:
            notes += " The intervals include differences between people, so they may overlap though an effect is clear."
        if self.covariates:
            notes += " The means are not adjusted for the covariates."
        return notes

    def tables(self, kept: Kept, credible_level: float) -> list[Table]:
        tables = [self._table_of_means(kept, credible_level)]
        marginals = _marginals_of(self.layout, json.dumps(kept), self.prior_scale)
        if marginals:
            tables = [self._table_of_terms(marginals), self._table_of_models(marginals), *tables]
        return tables

    def _table_of_terms(self, marginals: Marginals) -> Table:
        ways: list[Compare] = [self.compare]
        ways += [way for way in ("matched", "all") if way not in ways]
        columns = [Column(heading="Term", kind="text"), Column(heading="Decides", kind="text")]
        columns += [Column(heading=_HEADINGS[way], kind="log_bf") for way in ways]
        rows = []
        for term in self.layout.terms:
            values = [_known(marginals.log_bf10(sides_of(self.layout, term, way))[0]) for way in ways]
            rows.append([self.name_of(term), "yes" if term == self.deciding_term and self.decides else "", *values])
        role = "decides" if self.decides else "is watched"
        caption = (
            f"Only {self.name_of(self.deciding_term)} {role}, by the first Bayes factor in its row:"
            f" {_COMPARED[self.compare]}. The others are inclusion Bayes factors for comparison, and stop nothing."
        )
        return Table(title="The evidence for each term", caption=caption, columns=columns, rows=rows)

    def _table_of_models(self, marginals: Marginals) -> Table:
        models = self.layout.models
        log_bf10 = np.array([marginals.log_bf10(([model], models[:1]))[0] for model in models])
        probabilities = np.where(np.isnan(log_bf10), np.nan, marginals.probabilities(models)[0])
        rows = [
            [self._model_in_words(models[i]), _known(probabilities[i]), _known(log_bf10[i])]
            for i in np.argsort(-log_bf10, kind="stable")
        ]
        columns = [
            Column(heading="Model", kind="text"),
            Column(heading="P(model | data)", kind="probability"),
            Column(heading="BF₁₀ against the null model", kind="log_bf"),
        ]
        caption = f"The probabilities suppose that one of these {len(models)} models is true, with equal prior odds."
        if self.within:
            caption += f" Every model has {self._participants_in_words()}."
        return Table(title="The models", caption=caption, columns=columns, rows=rows)

    def _model_in_words(self, model: Model) -> str:
        return " + ".join(self.name_of(term) for term in self.layout.terms if term in model) or "Null model"

    def _table_of_means(self, kept: Kept, credible_level: float) -> Table:
        columns = [Column(heading=name, kind="text") for name in self.factors]
        columns.append(Column(heading="n", kind="count"))
        columns += [Column(heading=heading, kind="number") for heading in ("Mean", "SD", "Lower", "Upper")]
        rows = []
        for levels, n, mean, se, margin in self._means(kept, list(self.factors), credible_level):
            cell = [spelt(own[level]) for own, level in zip(self.factors.values(), levels, strict=True)]
            rows.append([*cell, n, *map(_known, (mean, se * math.sqrt(n), mean - margin, mean + margin))])
        caption = f"Each {credible_level * 100:g}% interval is from that cell's own values.{self._on_the_means()}"
        return Table(title="The cells", caption=caption, columns=columns, rows=rows)

    # Writing and checking it.

    def check_fields(self) -> None:
        names = [*self.between, *self.within]
        require("between", bool(names), "an ANOVA needs a factor with its levels, under `between` or `within`.")
        require("between", len(names) <= MOST_FACTORS, f"an ANOVA may have at most {MOST_FACTORS} factors in all.")
        roles = list(map(fold, [self.outcome, *names, *self.covariates]))
        for name in (*names, *self.covariates):
            if roles.count(fold(name)) > 1:
                raise ValueError(f"uses {name!r} in two roles.")
        self._check_size()
        if self.within and cells.is_pattern(self.outcome):
            cells.check_pattern("outcome", self.outcome, self.within)
        self.deciding_term  # noqa: B018 (a term that is not among the factors is refused here)

    def _check_size(self) -> None:
        layout = self.layout
        for key, count, noun, most in (
            ("between", layout.group_count, "groups", MOST_GROUPS),
            ("within", layout.within_count, "cells for each participant", MOST_WITHIN_CELLS),
            ("within", layout.group_count * layout.within_count, "cells in all", MOST_CELLS),
        ):
            require(key, count <= most, f"the factors make {count:,} {noun}, and the most is {most}.")
        models = len(replace(self.layout, covariates=()).models) * 2 ** len(self.covariates)
        complaint = f"with these there are {models:,} models to compare, and the most is {MOST_MODELS}. Take fewer."
        require("covariates", models <= MOST_MODELS, complaint)

    def canonical(self, written: Written) -> Written:
        return written | {"term": ":".join(sorted(self.deciding_term))}


def _series(name: str, means: list[Mean]) -> Series:
    margins = [0 if math.isnan(mean.margin) else mean.margin for mean in means]
    return Series(
        name,
        x=[mean.levels[-1] for mean in means],
        y=[mean.mean for mean in means],
        lower=[mean.mean - margin for mean, margin in zip(means, margins, strict=True)],
        upper=[mean.mean + margin for mean, margin in zip(means, margins, strict=True)],
    )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


# What it keeps, and its evidence at the looks.


def _gaps(layout: Layout, moments: CellMoments, magnitudes: Floats) -> Ints:
    is_too_few = np.less_equal(moments.n, layout.group_count + len(layout.covariates))
    gap = first_gap((is_too_few, Gap.TOO_FEW), (moments.counts.min(axis=1) == 0, AnovaGap.EMPTY_GROUP))
    noise = layout.within_count * rounding_noise(moments.n[:, None], magnitudes)
    for is_found, reason in (
        (obstacles.has_collinear_covariates, AnovaGap.COLLINEAR_COVARIATES),
        (obstacles.has_no_error, AnovaGap.NO_ERROR),
    ):
        cases = np.flatnonzero(gap == Gap.NONE)
        gap[cases[is_found(layout, moments[cases], noise[cases])]] = reason
    return gap


@lru_cache(maxsize=64)
def _marginals_of(layout: Layout, kept_as_json: str, scale: float) -> Marginals | None:
    """Give the latest marginal likelihoods, if there are any. They are cached, since an open page asks again."""
    totals = Totals.of(layout, json.loads(kept_as_json))
    if _gaps(layout, totals.moments, totals.magnitude[None])[0]:
        return None
    return Marginals(layout, totals.moments, scale)


@dataclass(frozen=True)
class _Evidence(Trajectory):
    point_at: Callable[[int], Point]

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        return self.point_at(int(self.n[at]))


class _ByCell(Refitter[int]):
    """It keeps moments by group, and not the rows. A fit is only a count, since many looks are quicker together."""

    hypothesis: Anova
    looks_at_once = 64

    def __init__(self, hypothesis: Anova, sample: Sample, kept: Kept | None = None) -> None:
        super().__init__(hypothesis, sample)
        self._before = Totals.of(hypothesis.layout, kept or {})
        self._groups = np.array(sample.groups, np.int64)
        self._values = np.array(sample.rows, float).reshape(len(sample), len(hypothesis.numbers))
        self._reached = self._before
        self._known: dict[int, tuple[float, int]] = {}
        """The log Bayes factor and the gap, by count."""

    @classmethod
    def resumed(cls, hypothesis: Hypothesis, kept: Kept, arrived: Sample) -> Self:
        assert isinstance(hypothesis, Anova)
        return cls(hypothesis, arrived, kept)

    @property
    def count(self) -> int:
        return self._before.n + len(self.sample)

    @property
    def kept(self) -> Kept:
        return self._before.with_more(self.hypothesis.layout, self._groups, self._values).as_lists()

    def also_shown(self, counts: Ints) -> Bools:
        """Show a point whenever n has grown by 2%, which is every n up to 50. A costly design gets fewer."""
        growth = max(0.02, self.hypothesis.work / 20_000)
        steps = np.floor(np.log(np.maximum([counts - 1, counts], 1)) / math.log1p(growth))
        # With fewer, the Bayes factor says little and is slow to settle.
        least = 2 * self.hypothesis.group_count + len(self.hypothesis.covariates) + 2
        return (steps[1] > steps[0]) & (counts >= least)

    def fit(self, count: int) -> int:
        return count

    def evidence(self, fits: Sequence[int]) -> Trajectory:
        new = sorted(set(fits) - self._known.keys())
        at_once = max(_NUMBERS_AT_ONCE // self._before.moments.comoments.size, 1)
        for first in range(0, len(new), at_once):
            counts = new[first : first + at_once]
            totals = list(map(self._totals_at, counts))
            moments = CellMoments.joined([own.moments for own in totals])
            found = self.hypothesis.evidence_from(moments, np.array([own.magnitude for own in totals]))
            self._known.update(zip(counts, zip(*found, strict=True), strict=True))
        log_bf10, gap = map(np.array, zip(*(self._known[count] for count in fits), strict=True))
        return _Evidence(np.array(fits), log_bf10, gap, _GAP_REASONS, {}, self._point_at)

    def _point_at(self, count: int) -> Point:
        hypothesis = self.hypothesis
        log_bf10, gap = self._known[count]
        moments = self._totals_at(count).moments
        if gap == AnovaGap.EMPTY_GROUP and hypothesis.groups:
            empty = [f"“{name}”" for name in itertools.compress(hypothesis.groups.names, moments.counts[0] == 0)]
            return Point(count, reason=f"{_GAP_REASONS[gap]}, with nobody in {phrases.first_of(empty, 3)}")
        if gap:
            return Point(count, reason=_GAP_REASONS[gap])
        point = Point(count, float(log_bf10), reason=None)
        if hypothesis.layout.stratum_of(hypothesis.deciding_term).size > 1:
            point.summary = {"epsilon": float(epsilon(hypothesis.layout, moments, hypothesis.deciding_term)[0])}
        return point

    def _totals_at(self, count: int) -> Totals:
        """Go on from the count that was last asked for, unless this one is earlier."""
        if count < self._reached.n:
            self._reached = self._before
        part = slice(self._reached.n - self._before.n, count - self._before.n)
        self._reached = self._reached.with_more(self.hypothesis.layout, self._groups[part], self._values[part])
        return self._reached


# Plans and forecasts.


class _Simulator(Simulator):
    """In a plan, the effect multiplies all the differences between the cell means."""

    hypothesis: Anova
    looks_at_once = 4
    keys_beside_the_data = Simulator.keys_beside_the_data | {"term", "compare", "random", "prior_scale"}

    def __init__(self, hypothesis: Anova, basis: Basis) -> None:
        super().__init__(hypothesis, basis)
        layout = hypothesis.layout
        self._so_far = Totals.of(layout, basis.kept)
        if basis.kept:
            self._covariance = populations.observed_covariance(layout, self._so_far.moments)
            return
        given = basis.needed("cell_means", "the mean that you expect in each cell")
        sd = basis.needed("sd", "the SD of the outcome within a cell")
        means = cells.values_by_cell("cell_means", given, hypothesis.factors).reshape(layout.group_count, -1)
        self._cell_means = (means - means.mean()) / sd
        r_squared = basis.needed("r_squared", "the share that the covariates explain") if layout.covariates else 0
        trend_sd = (basis.supposed.get("trend_sd") or 0) / sd
        self._covariance = populations.supposed_covariance(layout, self._correlation(), trend_sd, r_squared)

    def _correlation(self) -> float:
        count = self.hypothesis.layout.within_count
        if count == 1:
            return 0
        correlation = float(
            self.basis.needed("correlation", "the correlation between any two of a participant's cells")
        )
        lowest = -1 / (count - 1)
        require("correlation", correlation > lowest, f"{count} cells can only share a correlation above {lowest:.3g}.")
        return correlation

    def studies(self, rng: np.random.Generator, effects: Floats, groups: Ints, n: Ints) -> Studies:
        means = self._likely_means(rng, effects) if self.basis.kept else self._supposed_means(effects)
        population = populations.Population(means, self._covariance)
        moments = self._so_far.moments[np.zeros(len(effects), np.int64)]
        start = self._so_far.n

        def evidence(studies: Ints, looks: Ints) -> Trajectory:
            # The looks come in order. Studies that have stopped go on too, so that no rule changes another's data.
            nonlocal moments
            wanted = []
            for look in np.unique(looks):
                newcomers = groups[int(moments.n[0]) - start : n[look] - start]
                moments = moments.with_more(newcomers, population.draw(rng, newcomers))
                wanted.append(moments[studies[looks == look]])
            as_asked = CellMoments.joined(wanted)[np.argsort(np.argsort(looks, kind="stable"))]
            magnitudes = np.tile(self._so_far.magnitude, (len(studies), 1))
            log_bf10, gap = self.hypothesis.evidence_from(as_asked, magnitudes, rough=True)
            return Trajectory(n[looks], log_bf10, gap, _GAP_REASONS, {})

        return evidence

    def _supposed_means(self, effects: Floats) -> Floats:
        layout = self.hypothesis.layout
        means = np.zeros((len(effects), layout.group_count, len(self._covariance)))
        means[:, :, : layout.within_count] = effects[:, None, None] * (self._cell_means @ layout.rotation)
        return means

    def _likely_means(self, rng: np.random.Generator, effects: Floats) -> Floats:
        """Draw a model from the side that is true in each study, and the means from that model's posterior."""
        lead = self.basis.lead or self.hypothesis
        assert isinstance(lead, Anova)
        moments = self._so_far.moments
        marginals = Marginals(lead.layout, moments, lead.prior_scale, rough=True)
        means = np.empty((len(effects), *moments.means.shape[1:]))
        for models, studies in zip(lead.sides, (np.flatnonzero(effects), np.flatnonzero(effects == 0)), strict=True):
            chosen = rng.choice(len(models), len(studies), p=marginals.probabilities(models)[0])
            for i in np.unique(chosen):
                own = studies[chosen == i]
                means[own] = populations.likely_means(rng, lead.layout, moments, models[i], lead.prior_scale, len(own))
        return means

    def has_effect(self, effects: Floats) -> Bools:
        return (effects != 0) & (bool(self.basis.kept) or self._means_hold_the_term())

    def _means_hold_the_term(self) -> bool:
        """Under `all`, an interaction above the term counts for it too."""
        hypothesis = self.hypothesis
        term = hypothesis.deciding_term
        counted = (
            [other for other in hypothesis.layout.factor_terms if term <= other]
            if hypothesis.compare == "all"
            else [term]
        )
        contrasts = [self._cell_means.ravel() @ hypothesis.layout.cell_coding(own) for own in counted]
        return not np.allclose(np.concatenate(contrasts), 0)

    def truth_in_words(self, effect: float) -> str:
        if effect == 0:
            return "equal means in all cells"
        return "the stated cell means" if effect == 1 else f"{effect:g} times the stated differences between the cells"

    def seconds(self, n: Ints) -> float:
        """The constants are from `python -m benchmarks anova`."""
        moments = self._so_far.moments
        added = n[-1] - moments.n[0]
        return float(
            len(n) * (1.5e-6 * self.hypothesis.work + 5e-9 * moments.comoments.size)
            + 3e-8 * added * len(self._covariance)
        )

    def studies_at_once(self, n: Ints) -> int:
        largest_step = np.diff(n, prepend=self._so_far.n).max()
        numbers = max(self.looks_at_once * self._so_far.moments.comoments.size, largest_step * len(self._covariance))
        return min(max(int(_NUMBERS_AT_ONCE // numbers), 1), 2000)

    def assumptions(self) -> Iterator[str]:
        if self.basis.kept:
            yield "The variances and correlations stay as they have been, and the outcome is normal."
            return
        supposed = self.basis.supposed
        text = f"The outcome is normal, with an SD of {supposed['sd']:g} in each cell"
        if self.hypothesis.within:
            text += f" and a correlation of {supposed['correlation']:g} between any two of a participant's cells"
        yield f"{text}."
        if self.hypothesis.within and supposed.get("trend_sd"):
            yield f"On top of that, participants' own effects of each factor have an SD of {supposed['trend_sd']:g}."
        if self.hypothesis.covariates:
            yield f"The covariates explain {supposed['r_squared'] * 100:g}% of the variance between participants."
        if not self._means_hold_the_term():
            yield f"The stated cell means have no effect of {self.hypothesis.name_of(self.hypothesis.deciding_term)}."
