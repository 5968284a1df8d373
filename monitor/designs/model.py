"""`model`: one coefficient of a linear, logistic or Poisson model, with or without random effects.

The model is fitted afresh at each look. Its estimate and standard error then give the evidence, as in `estimate`.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from monitor import apart
from monitor.designs.shared import raw_effect
from monitor.designs.shared.effect_trajectory import joined
from monitor.designs.shared.hypothesis import Written
from monitor.designs.shared.keys import Factors
from monitor.designs.shared.one_effect import OneEffect
from monitor.designs.shared.raw_effect import RawEstimate
from monitor.designs.shared.refitted_effect import EffectFit, EffectRefitter, trajectory_of
from monitor.designs.shared.row_columns import OWN_ID, Kind, RowColumn, RowColumns
from monitor.designs.shared.sample import DataPlot, Sample, Scatter, SideBySide
from monitor.designs.shared.simulator import Basis, RefittingSimulator
from monitor.designs.shared.trajectory import GAP_REASONS, Gap, Point, Trajectory
from monitor.errors import BadArgument, Refusal, suggest
from monitor.notation import phrases
from monitor.notation.fields import Count, Name, Names, Number, Section, Shown, Text
from monitor.notation.formulas.errors import FormulaError
from monitor.notation.model_formulas import (
    Grouping,
    ModelFormula,
    Term,
    Variable,
    parse_model,
    parse_term,
    written_term,
)
from monitor.notation.values import Value, fold, spelt, value_of
from monitor.stats import mixed_models, model_checks
from monitor.stats.arrays import Floats, Ints, require
from monitor.stats.axes import Axis
from monitor.stats.mixed_models import Family, Fitted, MixedModel, Obstacle, RandomPart
from monitor.stats.mixed_simulation import RandomEffects, draw_outcomes, in_shuffled_blocks
from monitor.stats.model_matrices import ModelMatrix, Predictor, columns_of
from monitor.stats.priors import Prior
from monitor.stats.summaries import Summary

Table = dict[str, NDArray[Any]]
"""The value of every row, by folded column name."""

MOST_COEFFICIENTS = 200
MOST_RANDOM_PARTS = 6
MOST_SLOPES = 15
_MOST_SIMULATED_ROWS = 2_000_000
_FAMILIES = {"": "Numbers (Gaussian)", "binomial": "Yes or no (logistic)", "poisson": "Counts (Poisson)"}
_OBSTACLES = {
    Obstacle.TOO_FEW_ROWS: "the model has as many coefficients as there are rows",
    Obstacle.CONSTANT_OUTCOME: "the outcome does not vary",
    Obstacle.ONE_LEVEL: "a predictor in the term has had only one level or value",
    Obstacle.EMPTY_CELL: "the design has an empty cell: some combination of levels has no row",
    Obstacle.CONFOUNDED: "the term cannot be told apart from the other predictors",
    Obstacle.ONE_GROUP: "the grouping of a random part has had only one level",
    Obstacle.TOO_MANY_RANDOM_EFFECTS: "a random part has as many effects as there are rows",
    Obstacle.NO_RESIDUAL: "the model fits the values perfectly",
    Obstacle.SEPARATION: "there is separation: the predictors or a grouping foretell some outcomes without fail",
    Obstacle.NO_CONVERGENCE: "the fit did not converge",
    Obstacle.HUGE_VARIANCE: "a random effect's variance is too large to estimate, as when its rows hardly differ",
    Obstacle.TOO_FEW_DF: "the term has less than 1 degree of freedom",
}
_SINGULAR = "The fit is singular: a random effect's variance is estimated as 0, or a correlation as 1 or −1."
_OVERDISPERSED = (
    "The counts vary more than a Poisson model allows, so the evidence for an effect is overstated. A random intercept"
    " for each row would allow for that."
)


@dataclass(frozen=True)
class _LogOddsRatio(RawEstimate):
    default_prior = Prior("normal", (0.0, 1.0))
    medium_effect = 0.5 * math.pi / math.sqrt(3)  # half an SD of the logistic distribution
    _AXIS = Axis("effect on the log odds")

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return _LogOddsRatio._AXIS


@dataclass(frozen=True)
class _LogRateRatio(RawEstimate):
    default_prior = Prior("normal", (0.0, 1.0))
    _AXIS = Axis("effect on the log rate")

    @staticmethod
    def axis(prior: Prior) -> Axis:
        return _LogRateRatio._AXIS


class ModelPlanning(Section):
    trials: Annotated[Count | None, Shown("Rows for each participant, for a model", "number")] = None
    random_sds: Annotated[
        dict[Name, Annotated[Number, Field(ge=0)]] | None,
        Shown("SDs of a model's random effects", "shares", "Such as id = 60, prime | id = 20, item = 30."),
    ] = None
    level_counts: Annotated[
        dict[Name, Count] | None,
        Shown("How many items or sites a model has", "shares", "Such as item = 24. Leave out the participants."),
    ] = None
    between_participants: Annotated[
        Names | None, Shown("A model's predictors that have one value for each participant", "columns")
    ] = None
    between_items: Annotated[
        Names | None, Shown("A model's predictors that have one value for each item or site", "columns")
    ] = None
    mean_count: Annotated[
        Annotated[Number, Field(gt=0)] | None, Shown("Typical count in a row, for a Poisson model", "number")
    ] = None


class Model(OneEffect):
    title = "A term in a mixed, logistic or Poisson model"
    example = {"formula": "x ~ arm + y", "levels": {"arm": ["a", "b"]}, "term": "arm", "prior": "normal(0, 1)"}
    planning_example = {"sd": 1, "smallest_effect": 1}
    planning_keys = ModelPlanning
    rank = 80
    gap_reasons = {**GAP_REASONS, **_OBSTACLES}
    row_noun = "participant"
    is_slow = True
    tolerance = 1e-3

    test: Literal["model"]
    formula: Annotated[
        Text, Shown("Formula", help="As in lme4, such as rt ~ prime + (1 + prime | id) + (1 + prime | item).")
    ]
    family: Annotated[Family, Shown("Kind of outcome", "choice", choices=_FAMILIES)] = "gaussian"
    levels: Annotated[
        Factors,
        Shown("Categorical predictors", "factors", "The effect of two levels is first minus second.", name="codings"),
    ] = {}
    term: Annotated[Name, Shown("Term to test", help="A predictor, or an interaction such as prime:load.")]

    @cached_property
    def parsed(self) -> ModelFormula:
        try:
            return parse_model(self.formula)
        except FormulaError as error:
            raise BadArgument("formula", str(error)) from None

    @cached_property
    def tested(self) -> Term:
        try:
            return parse_term(self.term)
        except FormulaError as error:
            raise BadArgument("term", str(error)) from None

    @cached_property
    def factors(self) -> dict[str, tuple[Value, ...]]:
        return {fold(name): tuple(map(value_of, levels)) for name, levels in self.levels.items()}

    @cached_property
    def row_columns(self) -> RowColumns:
        spelling = self.parsed.spelling
        in_use = {self.parsed.outcome.column, *self._numbers_and_factors, *self._grouping_columns}
        names = sorted(in_use, key=lambda name: (name != self.parsed.outcome.column, name))
        columns = [RowColumn(spelling[name], self._kind_of(name), self.factors.get(name, ())) for name in names]
        return RowColumns(columns, list(self.parsed.slopes))

    @property
    def _numbers_and_factors(self) -> set[str]:
        return {variable.column for variable in (*self.parsed.predictors, self.parsed.offset) if variable}

    @property
    def _grouping_columns(self) -> set[str]:
        return {name for grouping in self.parsed.slopes for name in grouping}

    @cached_property
    def _moderators(self) -> list[Variable]:
        """The numeric predictors that interact with the tested term. Its coefficient is its effect where they are 0."""
        above = [term for term in self.parsed.fixed if set(self.tested) < set(term)]
        others = {one for term in above for one in term} - set(self.tested)
        return sorted(one for one in others if one.column not in self.factors)

    def _kind_of(self, name: str) -> Kind:
        formula = self.parsed
        if Variable(name, is_logged=True) in (formula.outcome, formula.offset, *formula.predictors):
            return "positive"
        if name == formula.outcome.column:
            kinds: dict[Family, Kind] = {"gaussian": "number", "binomial": "binary", "poisson": "count"}
            return kinds[self.family]
        if name in self.factors:
            return "factor"
        return "number" if name in self._numbers_and_factors else "label"

    @property
    def refitter(self) -> "type[_Refitter]":
        return _Refitter

    @property
    def simulator(self) -> "type[_Simulator]":
        return _Simulator

    @property
    def summary_kind(self) -> type[Summary]:
        return {"gaussian": RawEstimate, "binomial": _LogOddsRatio, "poisson": _LogRateRatio}[self.family]

    @property
    def raw(self) -> bool:
        return self.family == "gaussian"

    # From rows to a model.

    def table_of(self, sample: Sample) -> tuple[Table, Ints]:
        """Return the rows of these observations, and the number of the observation that each belongs to."""
        values, lengths = self.row_columns.table(sample)
        owners = np.repeat(np.arange(len(sample)), lengths)
        table = {}
        for column, own in zip(self.row_columns.columns, values, strict=True):
            table[fold(column.name)] = own if column.kind == "label" else own.astype(float)
        return table, owners

    def model_of(self, table: Table, owners: Ints) -> MixedModel:
        formula = self.parsed

        def values(variable: Variable) -> Floats:
            return np.log(table[variable.column]) if variable.is_logged else table[variable.column]

        def positions(term: Term) -> tuple[int, ...]:
            return tuple(map(formula.predictors.index, term))

        return MixedModel(
            self.family,
            values(formula.outcome),
            values(formula.offset) if formula.offset else np.zeros(len(owners)),
            [Predictor(values(one), len(self.factors.get(one.column, ()))) for one in formula.predictors],
            list(map(positions, formula.fixed)),
            [
                RandomPart(_levels_of(grouping, table, owners), list(map(positions, terms)))
                for grouping, terms in formula.slopes.items()
            ],
            positions(self.tested),
            owners,
        )

    def cautions(self, model: MixedModel, fitted: Fitted) -> Iterator[str]:
        formula = self.parsed
        if fitted.is_singular:
            yield _SINGULAR
        if model_checks.is_overdispersed(model, fitted):
            yield _OVERDISPERSED
        supposed = []
        for grouping, part in zip(formula.slopes, model.random, strict=True):
            slope = tuple(formula.predictors[i] for i in model_checks.missing_slope(model, part))
            # An intercept for each level of the factor, as in (1 | id:prime), does what a slope does.
            by_cell = tuple(sorted({*grouping, *(one.column for one in slope)}))
            if slope and by_cell not in formula.slopes:
                level = formula.spelt_grouping(grouping)
                supposed.append(f"the effect of {formula.spelt(slope)} is the same for every {level}")
        for variable in self._moderators:
            values = model.predictors[formula.predictors.index(variable)].values
            if not values.min() <= 0 <= values.max():
                yield f"The effect is that where {formula.spelt((variable,))} is 0, which lies outside the data."
        if supposed:
            yield (
                f"The formula lacks a random slope, and so supposes that {', and that '.join(supposed)}. Otherwise the"
                " evidence for an effect is overstated."
            )

    # Checking it.

    def check_fields(self) -> None:
        self._check_columns()
        self._check_terms()
        self._check_size()
        self._check_tested()
        raw_effect.require_prior_on_its_side(self)
        complaint = (
            f"a model is fitted by the library {mixed_models.LIBRARY}, which is not installed. On this kind of computer"
            f" it must be built, with Rust: {sys.executable} -m pip install {mixed_models.LIBRARY}"
        )
        require("test", find_spec(mixed_models.LIBRARY) is not None, complaint)

    def _check_columns(self) -> None:
        formula = self.parsed
        outcome = formula.outcome
        is_reused = outcome.column in self._numbers_and_factors | self._grouping_columns
        require("formula", not is_reused, f"{formula.spelling[outcome.column]!r} is on both sides of the ~.")
        require("formula", self.raw or not outcome.is_logged, f"a {self.family} model takes its outcome as it is.")
        as_they_are = [formula.spelling[one.column] for one in formula.predictors if not one.is_logged]
        for name in self.levels:
            complaint = f"{name!r} is no predictor in the formula.{suggest(name, as_they_are)}"
            require("levels", fold(name) in map(fold, as_they_are), complaint)
            is_a_number = Variable(fold(name), is_logged=True) in formula.predictors
            is_a_number |= formula.offset is not None and formula.offset.column == fold(name)
            require("levels", not is_a_number, f"the formula takes {name!r} as a number.")

    def _check_terms(self) -> None:
        formula = self.parsed
        # R codes a factor in another way where its term's margin is missing, and then fits another model.
        for terms in (formula.fixed, *formula.slopes.values()):
            for term in terms:
                for factor in (one for one in term if one.column in self.factors):
                    margin = tuple(one for one in term if one != factor)
                    complaint = f"{formula.spelt(term)} needs {formula.spelt(margin)} beside it. Write * in place of :."
                    require("formula", not margin or margin in terms, complaint)
        for terms in formula.slopes.values():
            for term in terms:
                complaint = f"{formula.spelt(term)} has a random slope, so it must be in the fixed part too."
                require("formula", term in formula.fixed, complaint)

    def _check_size(self) -> None:
        formula = self.parsed
        complaint = f"a model may have at most {MOST_COEFFICIENTS} coefficients."
        require("formula", 1 + sum(map(self.width_of, formula.fixed)) <= MOST_COEFFICIENTS, complaint)
        complaint = f"a model may have at most {MOST_RANDOM_PARTS} random parts, each of at most {MOST_SLOPES} slopes."
        slopes = [sum(map(self.width_of, terms)) for terms in formula.slopes.values()]
        require("formula", len(slopes) <= MOST_RANDOM_PARTS and max(slopes, default=0) <= MOST_SLOPES, complaint)

    def _check_tested(self) -> None:
        formula = self.parsed
        terms = phrases.first_of([*map(formula.spelt, formula.fixed), "1 (the intercept)"], 20)
        complaint = f"{self.term!r} is not in the fixed part of the formula, whose terms are: {terms}."
        require("term", self.tested in [(), *formula.fixed], complaint)
        complaint = (
            f"{self.term!r} has {self.width_of(self.tested)} coefficients, since a factor in it has more than two"
            " levels. Test one contrast, as a column under [data.computed], or use an ANOVA."
        )
        require("term", self.width_of(self.tested) == 1, complaint)

    def width_of(self, term: Term) -> int:
        """Count a term's coefficients."""
        return math.prod(len(self.factors[one.column]) - 1 for one in term if one.column in self.factors)

    def canonical(self, written: Written) -> Written:
        spelling = {"formula": self.parsed.canonical(), "term": written_term(self.tested)}
        return super().canonical(written) | spelling

    # Combining.

    @property
    def effect_scale(self) -> str:
        """A coefficient is taken to mean the same in two experiments only if its outcome and its term have one name."""
        at_zero = "".join(f" where {written_term((one,))} is 0" for one in self._moderators)
        outcome = written_term((self.parsed.outcome,))
        return f"{written_term(self.tested)}{at_zero} in a {self.family} model of {outcome}"

    def orientation(self) -> Iterator[tuple[object, float]]:
        for variable in self.tested:
            for level, code in zip(self.factors.get(variable.column, ()), (0.5, -0.5), strict=False):
                yield (variable.column, level), code

    # Its words, and its plot.

    @property
    def source(self) -> str:
        return raw_effect.SOURCE

    def effect_in_words(self) -> str:
        formula = self.parsed
        outcome = formula.spelt((formula.outcome,))
        scale = {"gaussian": "", "binomial": "the log odds of ", "poisson": "the log rate of "}[self.family]
        model = f"{self._at_zero()} in a model of {scale}{outcome}"
        if not self.tested:
            return f"the intercept{model}"
        differences = [" minus ".join(self.level_names(one)) for one in self.tested if one.column in self.factors]
        coding = f" ({', by '.join(differences)})" if differences else ""
        return f"the coefficient of {formula.spelt(self.tested)}{coding}{model}"

    def _at_zero(self) -> str:
        numbers = [self.parsed.spelt((one,)) for one in self._moderators]
        return f" where {phrases.listed(numbers)} {'is' if len(numbers) == 1 else 'are'} 0" if numbers else ""

    def level_names(self, factor: Variable) -> list[str]:
        [levels] = [levels for name, levels in self.levels.items() if fold(name) == factor.column]
        return list(map(spelt, levels))

    def methods(self, was: str) -> Iterator[str]:
        kind = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson"}[self.family]
        formula = " ".join(self.formula.split())
        library = "with the library glmm (Lenartowicz, 2026)"
        if not self.parsed.slopes:
            how = "least squares" if self.raw else "maximum likelihood"
            yield f"At each look, the {kind} regression {formula} {was} fitted by {how}, {library}."
        else:
            how = "restricted maximum likelihood" if self.raw else "Laplace's approximation to maximum likelihood"
            yield (
                f"At each look, the {kind} mixed model {formula} {was} fitted by {how}, as in lme4 (Bates et al.,"
                f" 2015), {library}."
            )
        if self.levels:
            yield f"Sum-to-zero coding {was} used for categorical predictors, with +1/2 and −1/2 for two levels."
        df = "Satterthwaite's (1946)" if self.parsed.slopes else "the residual"
        shape = f"a t distribution with {df} degrees of freedom" if self.raw else "normal"
        yield f"The likelihood of the effect {was} taken from its estimate and standard error, as {shape}."
        if self.parsed.slopes and not self.raw:
            yield (
                f"If its error rested on fewer than {mixed_models.FEW_LEVELS} levels that participants shared, such as"
                f" items or sites, a t distribution with between-within degrees of freedom {was} used instead."
            )
        yield from super().methods(was)
        yield "This approximates a full Bayesian fit, which would have priors on all of the model's parameters."

    def notes_on_effect(self) -> Iterator[str]:
        if self._moderators:
            yield f"That is the effect{self._at_zero()}."

    def advice(self) -> Iterator[str]:
        for note in self.notes_on_effect():
            yield f"Check the term of {self.name!r}. {note} If 0 is no typical value, centre it under [data.computed]."

    def warnings(self, point: Point) -> list[str]:
        return raw_effect.warnings_on_units(self, point) if self.raw else []

    def described(self, sample: Sample) -> dict[str, Floats]:
        """Give each id's mean outcome, in each cell of the term's factors."""
        table, owners = self.table_of(sample)
        cells = {"": np.ones(len(owners), bool)}
        for factor in (one for one in self.tested if one.column in self.factors):
            cells = {
                f"{name}, {level}" if name else level: rows & (table[factor.column] == position)
                for name, rows in cells.items()
                for position, level in enumerate(self.level_names(factor))
            }
        outcome = self.parsed.outcome.column
        subject = self.parsed.spelling[outcome]
        if len(owners) > len(sample):
            subject = f"participants' mean {subject}"
        return {
            f"{subject} for {name}" if name else subject: _means(table[outcome][rows], owners[rows])
            for name, rows in cells.items()
        }

    def data_plot(self, sample: Sample) -> DataPlot:
        outcome = self.parsed.outcome.column
        spelling = self.parsed.spelling
        if len(self.tested) != 1 or self.tested[0].column in self.factors:
            return SideBySide(spelling[outcome], self.described(sample))
        predictor = self.tested[0].column
        table, _ = self.table_of(sample)
        shown = slice(None, None, len(table[outcome]) // 2000 + 1)
        return Scatter(spelling[predictor], spelling[outcome], table[predictor][shown], table[outcome][shown])


def _levels_of(grouping: Grouping, table: Table, owners: Ints) -> Ints:
    """Number a grouping's levels as they first appear, so that later rows change no earlier row's number."""
    columns = [owners if _is_own_id(table[name]) else table[name] for name in grouping]
    numbers: dict[tuple[Any, ...], int] = {}
    labels = zip(*(column.tolist() for column in columns), strict=True)
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


def _is_own_id(column: NDArray[Any]) -> bool:
    return column[:1].tolist() == [OWN_ID]


def _means(values: Floats, owners: Ints) -> Floats:
    counts = np.bincount(owners)
    return np.bincount(owners, values)[counts > 0] / counts[counts > 0]


class _Refitter(EffectRefitter):
    hypothesis: Model

    def __init__(self, hypothesis: Model, sample: Sample) -> None:
        super().__init__(hypothesis, sample)
        self.model = hypothesis.model_of(*hypothesis.table_of(sample))

    def fit(self, count: int) -> EffectFit:
        if count < 2:
            return EffectFit(count, gap=Gap.TOO_FEW)
        model = self.model.first(int(self.model.owners.searchsorted(count)))
        fitted = apart.call(mixed_models.fit, model)
        if isinstance(fitted, Obstacle):
            return EffectFit(count, gap=fitted)
        numbers = {"estimate": fitted.estimate, "se": fitted.se, "df": fitted.df}
        summary = self.hypothesis.summary_kind.of_one_look(numbers)
        assert isinstance(summary, RawEstimate)
        if not summary.is_usable()[0]:
            return EffectFit(count, gap=Obstacle.NO_RESIDUAL)
        return EffectFit(count, summary, cautions=tuple(self.hypothesis.cautions(model, fitted)))

    def evidence(self, fits: Sequence[EffectFit]) -> Trajectory:
        return trajectory_of(self.hypothesis, fits, _joined)


def _joined(summaries: Sequence[Any]) -> Summary:
    """Where only some looks have degrees of freedom, the others get so many that their t is the normal."""
    if all(summary.df is None for summary in summaries):
        return joined(summaries)
    return joined([replace(one, df=np.array([1e12])) if one.df is None else one for one in summaries])


# Plans and forecasts.


class _Population(ABC):
    """Where simulated participants come from."""

    rows_per_id: float

    @abstractmethod
    def draw(self, rng: np.random.Generator, effect: float, count: int) -> tuple[Table, Ints, Floats]:
        """Return the rows of `count` participants, whose each is, and their outcomes."""

    @abstractmethod
    def assumptions(self) -> Iterator[str]: ...


class _Simulator(RefittingSimulator):
    hypothesis: Model
    takes_pilot = True

    def __init__(self, hypothesis: Model, basis: Basis) -> None:
        super().__init__(hypothesis, basis)
        data = basis.so_far or basis.pilot
        self.population: _Population
        if data is None:
            self.population = _Stated(hypothesis, basis)
        else:
            self.population = _LikeTheData(hypothesis, data, goes_on=basis.so_far is not None)

    @property
    def stated_effect(self) -> float | None:
        return self.basis.supposed["smallest_effect"]

    def newcomers(self, rng: np.random.Generator, effect: float, groups: Ints) -> Sample:
        complaint = f"a simulated study may have at most {_MOST_SIMULATED_ROWS:,} rows."
        require("max_n", len(groups) * self.population.rows_per_id <= _MOST_SIMULATED_ROWS, complaint)
        table, owners, outcomes = self.population.draw(rng, effect, len(groups))
        outcome = self.hypothesis.parsed.outcome
        table[outcome.column] = np.exp(outcomes) if outcome.is_logged else outcomes
        columns = self.hypothesis.row_columns
        rows = columns.entries([table[fold(column.name)] for column in columns.columns], np.bincount(owners))
        return Sample(groups.tolist(), rows)

    def seconds(self, n: Ints) -> float:
        """A fit's work grows with the rows, and with the square of its number of variances and covariances."""
        hypothesis = self.hypothesis
        sizes = [1 + sum(map(hypothesis.width_of, terms)) for terms in hypothesis.parsed.slopes.values()]
        parameters = sum(size * (size + 1) / 2 for size in sizes)
        per_row = 2e-6 + 1e-6 * len(sizes) * parameters**2 * (1 if hypothesis.raw else 3)
        return float(np.sum(3e-3 + per_row * self.population.rows_per_id * n))

    def assumptions(self) -> Iterator[str]:
        return self.population.assumptions()


class _LikeTheData(_Population):
    """Participants who have the predictors of those in some data, and outcomes from the model fitted to them."""

    def __init__(self, hypothesis: Model, data: Sample, *, goes_on: bool) -> None:
        self.hypothesis = hypothesis
        self.source = "the data so far" if goes_on else "the pilot data"
        self.table, self.owners = hypothesis.table_of(data)
        if len(data) < 2:
            raise Refusal(f"The model needs at least two participants in {self.source}.")
        self.rows_per_id = len(self.owners) / len(data)
        self.model = hypothesis.model_of(self.table, self.owners)
        parts = dict(zip(hypothesis.parsed.slopes, self.model.random, strict=True))
        self.shared = {grouping: part for grouping, part in parts.items() if self.model.is_shared(part)}
        """The random parts whose levels are not each one participant's own."""
        if goes_on and self.shared:
            name = hypothesis.parsed.spelt_grouping(next(iter(self.shared)))
            raise Refusal(f"Participants share the levels of {name}. Make a plan, with the data so far as its pilot.")

    @cached_property
    def fitted(self) -> Fitted:
        """It is fitted only when needed, since a page may first find that the simulation would take too long."""
        fitted = apart.call(mixed_models.fit, self.model)
        if isinstance(fitted, Obstacle):
            raise Refusal(f"The model cannot be fitted to {self.source}: {_OBSTACLES[fitted]}.")
        return fitted

    @cached_property
    def matrix(self) -> ModelMatrix:
        return self.model.matrix()

    def draw(self, rng: np.random.Generator, effect: float, count: int) -> tuple[Table, Ints, Floats]:
        # 1. Copy participants' rows.
        lengths = np.bincount(self.owners)
        chosen = in_shuffled_blocks(rng, len(lengths), count)
        starts = np.cumsum(lengths) - lengths
        rows = np.concatenate([starts[i] + np.arange(lengths[i]) for i in chosen])
        owners = np.repeat(np.arange(count), lengths[chosen])
        table = {name: values[rows] for name, values in self.table.items()}

        # 2. A copy is another person, so a level that was the original's own gets a new name.
        random = []
        for grouping, slopes, covariance in zip(
            self.hypothesis.parsed.slopes, self.matrix.slopes, self.fitted.covariances, strict=True
        ):
            if grouping not in self.shared:
                self._rename(grouping, table, owners)
            columns = self.matrix.columns[[0, *slopes]][:, rows]
            random.append(RandomEffects(_levels_of(grouping, table, owners), columns, covariance))

        # 3. Put the effect in the place of the estimate.
        fixed = self.model.offset + self.fitted.coefficients @ self.matrix.columns
        fixed += (effect - self.fitted.estimate) * self.matrix.tested_column
        return table, owners, draw_outcomes(rng, self.model.family, fixed[rows], random, self.fitted.residual_sd)

    def _rename(self, grouping: Grouping, table: Table, owners: Ints) -> None:
        if any(_is_own_id(table[name]) for name in grouping):
            return
        shared = {name for other in self.shared for name in other}
        labels = [name for name in grouping if table[name].dtype == object and name not in shared]
        if not labels:
            name = self.hypothesis.parsed.spelt_grouping(grouping)
            raise Refusal(f"Participants cannot be made up, since {name} has no column that is theirs alone.")
        pairs = zip(table[labels[0]].tolist(), owners.tolist(), strict=True)
        table[labels[0]] = np.array([f"{label} of newcomer {owner}" for label, owner in pairs], object)

    def assumptions(self) -> Iterator[str]:
        yield f"Simulated participants have the rows and predictors of those in {self.source}."
        yield f"The variances and the other coefficients are those fitted to {self.source}, and are taken as known."
        if self.fitted.is_singular:
            yield "That fit is singular, so it may understate how much people or items differ."
        for grouping, part in self.shared.items():
            name = self.hypothesis.parsed.spelt_grouping(grouping)
            yield f"Each study has {part.count:,} levels of {name}, whose effects are drawn afresh."


class _Stated(_Population):
    """A balanced design with the SDs of `[planning]`. Every coefficient but the tested one and the intercept is 0."""

    def __init__(self, hypothesis: Model, basis: Basis) -> None:
        self.hypothesis = hypothesis
        self.formula = formula = hypothesis.parsed
        supposed = basis.supposed
        self.level_counts = {fold(name): count for name, count in (supposed["level_counts"] or {}).items()}
        grouping_columns = {name for grouping in formula.slopes for name in grouping}
        self._require_known("level_counts", self.level_counts, grouping_columns)
        of_participants = sorted(grouping_columns - self.level_counts.keys())
        complaint = "give the number of levels of every grouping but the participants, such as item = 24."
        require("level_counts", len(of_participants) <= 1, complaint)
        self.rows_per_id = basis.needed("trials", "the number of rows of each participant") if of_participants else 1

        self.between = {key: set(map(fold, supposed[key] or ())) for key in ("between_participants", "between_items")}
        for key, names in self.between.items():
            self._require_known(key, names, {one.column for one in formula.predictors})
        complaint = "it needs exactly one column in `level_counts`, which is then that of the items."
        require("between_items", not self.between["between_items"] or len(self.level_counts) == 1, complaint)

        self.predictor_sd = supposed["predictor_sd"] or 1
        self.residual_sd = basis.needed("sd", "the SD of the residuals") if hypothesis.raw else 1
        self.intercept = self._intercept(basis)
        given = basis.needed("random_sds", "the SD of each random effect, or pilot data") if formula.slopes else {}
        self.sds = self._random_sds(given)

    def _require_known(self, key: str, names: Mapping[str, int] | set[str], known: set[str]) -> None:
        for name in names:
            require(key, name in known, f"the formula has no such column as {name!r}.{suggest(name, sorted(known))}")

    def _intercept(self, basis: Basis) -> float:
        if self.hypothesis.raw or not self.hypothesis.tested:
            return 0
        if self.hypothesis.family == "poisson":
            return math.log(basis.needed("mean_count", "the count in a typical row"))
        rate = basis.needed("base_rate", "the rate of success in a typical row")
        return math.log(rate / (1 - rate))

    def _random_sds(self, given: Mapping[str, float]) -> dict[tuple[Grouping, Term], float]:
        """Read names such as `id` for an intercept, and `prime | id` for a slope."""
        sds = {}
        for name, sd in given.items():
            term, _, grouping = name.rpartition("|")
            try:
                sds[tuple(one.column for one in parse_term(grouping)), parse_term(term or "1")] = sd
            except FormulaError as error:
                raise BadArgument("random_sds", str(error)) from None
        formula = self.formula
        needed = {
            (grouping, term): f"{formula.spelt(term)} | {formula.spelt_grouping(grouping)}".removeprefix("1 | ")
            for grouping, terms in formula.slopes.items()
            for term in [(), *terms]
        }
        require("random_sds", sds.keys() == needed.keys(), f"give one for each of: {', '.join(needed.values())}.")
        return sds

    def draw(self, rng: np.random.Generator, effect: float, count: int) -> tuple[Table, Ints, Floats]:
        owners = np.repeat(np.arange(count), int(self.rows_per_id))
        table = self._layout(rng, owners)
        model = self.hypothesis.model_of(table, owners)

        def columns(term: tuple[int, ...]) -> list[Floats]:
            return columns_of([model.predictors[i].coded() for i in term], len(owners))

        random = []
        for (grouping, terms), part in zip(self.formula.slopes.items(), model.random, strict=True):
            by_term = list(map(columns, [(), *part.slopes]))
            sds = np.repeat([self.sds[grouping, term] for term in [(), *terms]], list(map(len, by_term)))
            random.append(RandomEffects(part.levels, np.vstack(by_term), np.diag(sds**2)))
        fixed = self.intercept + effect * columns(model.tested)[0]
        return table, owners, draw_outcomes(rng, model.family, fixed, random, self.residual_sd)

    def _layout(self, rng: np.random.Generator, owners: Ints) -> Table:
        """Items come in turn, and each participant starts at another cell, as in a Latin square."""
        rows = np.arange(len(owners))
        table: Table = {}
        for column in self.hypothesis.row_columns.columns:
            name = fold(column.name)
            table[name] = np.full(len(rows), OWN_ID, object) if column.kind == "label" else np.ones(len(rows))
        table |= {name: rows % count for name, count in self.level_counts.items()}

        items = rows % next(iter(self.level_counts.values()), 1)
        of_participants, of_items = self.between.values()
        predictors = {one.column: one for one in self.formula.predictors}
        within = predictors.keys() - of_participants - of_items
        table |= self._predictors(rng, [predictors[name] for name in sorted(of_participants)], owners)
        table |= self._predictors(rng, [predictors[name] for name in sorted(of_items)], items)
        trials = rows % int(self.rows_per_id)
        return table | self._predictors(rng, [predictors[name] for name in sorted(within)], owners, trials)

    def _predictors(
        self, rng: np.random.Generator, variables: Sequence[Variable], units: Ints, trials: Ints | None = None
    ) -> Table:
        """Give each unit a cell and its numbers. With `trials`, each of a unit's rows moves on to the next cell."""
        factors = {one.column: len(self.hypothesis.factors.get(one.column, ())) for one in variables}
        factors = {name: count for name, count in factors.items() if count}
        cells = in_shuffled_blocks(rng, math.prod(factors.values()), units.max() + 1)[units]
        if trials is not None:
            cells = cells + trials
            units = np.arange(len(units))
        table: Table = {}
        for name, count in factors.items():
            table[name] = (cells % count).astype(float)
            cells = cells // count
        for variable in (one for one in variables if one.column not in factors):
            values = rng.normal(0, self.predictor_sd, units.max() + 1)[units]
            table[variable.column] = np.exp(values) if variable.is_logged else values
        return table

    def assumptions(self) -> Iterator[str]:
        formula = self.formula
        rows = phrases.count(int(self.rows_per_id), "row")
        yield f"Each participant has {rows}, the design is balanced, and the other predictors have no effect."
        between = set().union(*self.between.values())
        within = [formula.spelt((one,)) for one in formula.predictors if one.column not in between]
        if within and self.rows_per_id > 1:
            yield f"{phrases.listed(within)} {'varies' if len(within) == 1 else 'vary'} within participants."
        if any(one.column not in self.hypothesis.factors for one in formula.predictors):
            yield f"Each numeric predictor is normal, with a mean of 0 and an SD of {self.predictor_sd:g}."
        if formula.slopes:
            yield "The random effects are normal and uncorrelated, and are drawn afresh for each study."
