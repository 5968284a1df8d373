"""The `[[hypotheses]]` sections: one class for each test, saying which values it takes from an observation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from monitor.designs.summaries import correlation, proportion, t, two_proportions
from monitor.designs.summaries import estimate as estimate_summary
from monitor.errors import BadArgument
from monitor.notation.conditions import Conditions
from monitor.notation.fields import Name, Names, Number, Scalar, Scalars, Section, Text, scalar
from monitor.notation.values import Value, fold, spelt, value_of
from monitor.stats.arrays import require
from monitor.stats.comparison import Comparison, Direction
from monitor.stats.priors import parse_number, parse_prior
from monitor.stats.summaries import Summary

TwoLevels = Annotated[list[Scalar], Field(min_length=2, max_length=2)]
Variances = Literal["equal", "unequal"]


@dataclass(frozen=True)
class Groups:
    columns: list[str]
    cells: list[tuple[Any, ...]]
    """As written: each group's level in each of the columns."""

    @cached_property
    def index(self) -> dict[tuple[Value, ...], int]:
        return {tuple(map(value_of, cell)): i for i, cell in enumerate(self.cells)}

    @cached_property
    def names(self) -> list[str]:
        return [", ".join(map(spelt, cell)) for cell in self.cells]


class Hypothesis(Section):
    summary: ClassVar[type[Summary]]

    name: Annotated[Name, Field(max_length=100)] = "main"
    test: str
    direction: Direction = "two-sided"
    prior: Text | None = None
    null: Text | None = None
    null_interval: list[Number] | None = None
    estimation_prior: Text | None = None
    prior_odds: Annotated[Number, Field(gt=0)] = 1
    decides: bool = True
    where: Conditions = {}
    _stops_on_width: bool = PrivateAttr(default=False)

    @property
    def numbers(self) -> list[str]:
        """The columns or measures that must be numbers, the outcome first."""
        return []

    @property
    def categories(self) -> list[str]:
        """The columns that may hold any label."""
        return []

    @cached_property
    def groups(self) -> Groups | None:
        return None

    @cached_property
    def outcomes(self) -> tuple[str, dict[Value, float]] | None:
        """A yes-or-no column, and what each of its labels counts as."""
        return None

    @property
    def group_count(self) -> int:
        return len(self.groups.cells) if self.groups else 1

    @property
    def needs(self) -> list[str]:
        binary = [self.outcomes[0]] if self.outcomes else []
        return [*binary, *self.numbers, *self.categories, *(self.groups.columns if self.groups else [])]

    @property
    def summary_kind(self) -> type[Summary]:
        return self.summary

    @property
    def medium_effect(self) -> float:
        """How far from the null an effect of medium size lies. Raw units have no convention, which gives NaN."""
        return self.summary_kind.medium_effect

    @cached_property
    def comparison(self) -> Comparison:
        """The two hypotheses, and the prior under which the experiment estimates the effect.

        A prior that lies to one side could never show an effect of the other sign, and a narrow one would give a
        narrow interval with no data. In those cases the estimate uses the test's default prior.
        """
        stated = self._stated_comparison()
        if self.estimation_prior is None and (self._stops_on_width or not stated.is_centred):
            return stated.with_default_estimation()
        return stated

    def stopping_on_width(self) -> Self:
        """A copy for a protocol whose rule stops on the width of the credible interval."""
        copy = self.model_validate(self.model_dump(exclude_unset=True))
        copy._stops_on_width = True
        return copy

    def _stated_comparison(self) -> Comparison:
        return Comparison.checked(
            self.summary_kind,
            prior=self.prior,
            direction=self.direction,
            null=self.null,
            null_interval=self.null_interval,
            estimation_prior=self.estimation_prior,
        )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        self.check_fields()
        if len(set(map(fold, self.needs))) < len(self.needs):
            raise ValueError("uses one column in two roles.")
        if self.groups and len(self.groups.index) < self.group_count:
            raise ValueError("names one group twice.")
        comparison = self._stated_comparison()
        if comparison.kind in (estimate_summary.Estimate, t.TStatistic):
            lean = (comparison.prior.centre - comparison.origin) * {"greater": 1, "less": -1}.get(self.direction, 0)
            complaint = f"{comparison.prior} is centred on the wrong side for the direction {self.direction!r}."
            require("prior", lean >= 0, complaint)
        return self

    def check_fields(self) -> None:
        pass


class Scaled(Hypothesis):
    """A test of means or slopes, whose effect is in raw units or in SDs."""

    scale: Literal["standardized", "raw"] | None = None
    likelihood: Literal["t", "normal", "berry"] = "t"

    @property
    def raw(self) -> bool:
        return self.scale == "raw"

    @property
    def summary_kind(self) -> type[Summary]:
        return estimate_summary.Estimate if self.raw else t.TStatistic

    @property
    def group_variances(self) -> Variances | None:
        """What the test assumes of its groups' variances; None if it compares no groups."""
        return None

    def check_fields(self) -> None:
        unitless = self.prior is None or parse_prior(self.prior).family == "bic"
        complaint = 'say which units the prior is in: "raw" (the outcome\'s own) or "standardized" (SDs).'
        require("scale", unitless or self.scale is not None, complaint)
        require("likelihood", self.raw or self.likelihood == "t", 'applies only with scale = "raw".')
        is_bic = self.prior is not None and unitless
        require("variances", not (is_bic and self.group_variances == "unequal"), "bic supposes equal variances.")


class OneSample(Scaled):
    test: Literal["one-sample"]
    outcome: Name
    against: Number = 0

    @property
    def numbers(self) -> list[str]:
        return [self.outcome]


class Paired(Scaled):
    test: Literal["paired"]
    outcome: Annotated[list[Name], Field(min_length=2, max_length=2)]

    @property
    def numbers(self) -> list[str]:
        return self.outcome


class Adjusted(Scaled):
    outcome: Name
    covariates: Annotated[Names, Field(max_length=50)] = []
    factors: Annotated[Names, Field(max_length=50)] = []

    @property
    def categories(self) -> list[str]:
        return self.factors


class TwoSample(Adjusted):
    test: Literal["two-sample"]
    group: Name
    levels: TwoLevels
    variances: Variances | None = None

    @property
    def group_variances(self) -> Variances:
        adjusted = self.covariates or self.factors
        return self.variances or ("unequal" if self.raw and not adjusted else "equal")

    @property
    def numbers(self) -> list[str]:
        return [self.outcome, *self.covariates]

    @cached_property
    def groups(self) -> Groups:
        return Groups([self.group], [(level,) for level in self.levels])


class Regression(Adjusted):
    test: Literal["regression"]
    predictor: Name

    @property
    def numbers(self) -> list[str]:
        return [self.outcome, self.predictor, *self.covariates]

    @property
    def medium_effect(self) -> float:
        return math.nan if self.raw else correlation.Correlation.medium_effect


class Contrast(Scaled):
    test: Literal["contrast"]
    weights: dict[Text, Any]
    outcome: Name | None = None
    group: Annotated[Names, Field(max_length=5)] = []
    against: Number | None = None
    variances: Variances | None = None

    @property
    def group_variances(self) -> Variances | None:
        if not self.group:
            return None
        return self.variances or ("unequal" if self.raw else "equal")

    @cached_property
    def weighted(self) -> list[tuple[tuple[str, ...], float]]:
        """Each column or cell with its weight. Cells are nested tables, or levels joined by commas."""

        def flatten(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
            for key, given in sorted(table.items()):
                rest = max(len(self.group), 1) - len(path)
                cell = (*path, *(part.strip() for part in scalar(key).split(",", rest - 1)))
                if isinstance(given, dict) and len(cell) < len(self.group):
                    yield from flatten(given, cell)
                elif len(cell) < len(self.group) or isinstance(given, bool | dict | list):
                    raise BadArgument("weights", f"{key!r} needs a number, and a level of each `group` column.")
                else:
                    yield cell, parse_number(str(given))

        return list(flatten(self.weights, ()))

    @property
    def divisor(self) -> float:
        """A standardized effect has no units to take up the weights' size, so there the positive ones sum to 1."""
        return 1 if self.raw else math.fsum(weight for _, weight in self.weighted if weight > 0)

    @property
    def scaled_weights(self) -> list[float]:
        return [weight / self.divisor for _, weight in self.weighted]

    @property
    def is_balanced(self) -> bool:
        """Whether the weights sum to zero. If not, the contrast grows with the mean that all its cells share."""
        weights = [weight for _, weight in self.weighted]
        return abs(math.fsum(weights)) <= 1e-9 * max(map(abs, weights))

    @property
    def numbers(self) -> list[str]:
        return [self.outcome] if self.outcome else [column for (column,), _ in self.weighted]

    @cached_property
    def groups(self) -> Groups | None:
        return Groups(self.group, [cell for cell, _ in self.weighted]) if self.group else None

    def check_fields(self) -> None:
        super().check_fields()
        require("group", bool(self.group) == bool(self.outcome), "a contrast between groups needs outcome and group.")
        weights = [weight for _, weight in self.weighted]
        require("weights", 2 <= len(weights) <= 100, "give from 2 to 100 weights.")
        require("weights", max(weights) > 0, "at least one must be positive.")
        require("variances", bool(self.group) or self.variances is None, "applies only to a contrast between groups.")
        require(
            "weights",
            self.is_balanced or self.against is not None,
            f'they sum to {math.fsum(weights):.4g}, and must sum to zero. Write thirds as fractions: "-1/3".'
            " If that sum is meant, state the value that the contrast is tested `against`.",
        )


class Correlation(Hypothesis):
    summary = correlation.Correlation
    test: Literal["correlation"]
    x: Name
    y: Name

    @property
    def numbers(self) -> list[str]:
        return [self.x, self.y]


class Binary(Hypothesis):
    outcome: Name
    success: Scalars = []
    failure: Scalars = []

    @cached_property
    def outcomes(self) -> tuple[str, dict[Value, float]]:
        yes: set[Value] = {1.0, "yes"}
        no: set[Value] = {0.0, "no"}
        success, failure = set(map(value_of, self.success)), set(map(value_of, self.failure))
        if not (success and failure):
            if success & no or failure & yes:
                yes, no = no, yes
            complaint = "name both `success` and `failure`, so that a mistyped label cannot count as either."
            require("failure" if success else "success", success <= yes and failure <= no, complaint)
            success, failure = yes, no
        require("failure", not success & failure, "a label cannot be both a success and a failure.")
        return self.outcome, dict.fromkeys(success, 1.0) | dict.fromkeys(failure, 0.0)


class Proportion(Binary):
    summary = proportion.Proportion
    test: Literal["proportion"]


class TwoProportions(Binary):
    summary = two_proportions.TwoProportions
    test: Literal["two-proportions"]
    group: Name
    levels: TwoLevels

    @cached_property
    def groups(self) -> Groups:
        return Groups([self.group], [(level,) for level in self.levels])


class Estimate(Hypothesis):
    """Each row is the lab's own fit to all of its data so far."""

    summary = estimate_summary.Estimate
    test: Literal["estimate"]
    estimate: Name = "estimate"
    se: Name = "se"
    n: Name = "n"
    df: Name | Literal[False] | None = None
    """False says that a column of degrees of freedom in the files is not to be used."""
    scale: Literal["raw"] | None = None

    @property
    def numbers(self) -> list[str]:
        return [self.estimate, self.se, self.n, *([self.df] if self.df else [])]


AnyHypothesis = Annotated[
    OneSample | Paired | TwoSample | Contrast | Regression | Correlation | Proportion | TwoProportions | Estimate,
    Field(discriminator="test"),
]
