"""What every design is: the keys of a `[[hypotheses]]` section, and all that the program asks of a test.

A design must have `title`, `example`, `test`, the columns that it takes, `follow` or a `refitter`, `effect_in_words`
and `methods`. Everything else has a default that claims nothing.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from monitor.designs.shared.charts import Chart
from monitor.designs.shared.refitting import Refitter
from monitor.designs.shared.row_columns import RowColumns
from monitor.designs.shared.sample import DataPlot, FollowUp, Groups, Outcomes, Requirement, Sample, SideBySide
from monitor.designs.shared.simulator import Simulator
from monitor.designs.shared.trajectory import GAP_REASONS, GapReasons, Kept, Point, Trajectory
from monitor.errors import BadArgument
from monitor.notation.conditions import Conditions
from monitor.notation.fields import Name, Number, Section, Shown
from monitor.notation.formulas.tree import Subset
from monitor.notation.values import fold
from monitor.results import Table
from monitor.stats.arrays import Bools, Floats
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import ScaledPrior
from monitor.stats.summaries import Summary
from monitor.stopping.section import OwnStopping

Written = dict[str, Any]
"""Part of a protocol, as it is written."""

_OWN_RULE = Shown(
    "A stopping rule of its own",
    "table",
    "Such as, for harm: upper = 3, lower = false, alone = true. With alone, it can stop the study by itself.",
    advanced=True,
)


class Hypothesis(Section):
    title: ClassVar[str]
    """The test as the form offers it, such as "Two groups differ in their means"."""
    example: ClassVar[Written]
    """Keys that suit the table in `tests/designs/test_contract.py`, which takes the design through every entrance."""
    rank: ClassVar[int] = 100
    """Its position in the form's list."""
    row_noun: ClassVar[str] = "observation"
    computes_evidence: ClassVar[bool] = True
    """False if the Bayes factors come with the data."""
    gap_reasons: ClassVar[GapReasons] = GAP_REASONS
    cannot_simulate: ClassVar[str] = "the test has no way to make up data"
    """Why there is no plan and no forecast, unless it `can_be_simulated`."""
    planning_keys: ClassVar[type[Section]] = Section
    """The keys that its `simulator` adds to `[planning]`. Each is marked with `Shown`, and is None by default."""
    planning_example: ClassVar[Written] = {}
    """Keys of `[planning]` that suit `example`, and state a large effect."""
    is_slow: ClassVar[bool] = False
    """Whether one look may take seconds or more. Its analyses then have threads of their own."""
    tolerance: ClassVar[float | None] = None
    """What `verify` must allow, if another machine's rounding moves its numbers by more than the usual millionth."""
    summaries: ClassVar[tuple[type[Summary], ...]] = ()
    """Those to which it reduces the data, which the calculator then offers too."""

    name: Annotated[Name, Field(max_length=100), Shown("Name of the hypothesis", advanced=True)] = "main"
    test: str
    prior_odds: Annotated[Number, Field(gt=0), Shown("Prior odds of the alternative", "number", advanced=True)] = 1
    decides: Annotated[bool, Shown("Watch it, but do not stop for it", "off", advanced=True, name="watched")] = True
    stopping: Annotated[OwnStopping | None, _OWN_RULE] = None
    where: Conditions = {}

    @property
    def stops_alone(self) -> bool:
        return self.stopping is not None and self.stopping.alone

    # What it takes from each observation.

    @property
    def numbers(self) -> list[str]:
        """The columns or measures that must be numbers, the outcome first."""
        return []

    @property
    def cell_measures(self) -> list[Subset]:
        """Measures that it takes on some trials only, such as `speed[load == 1]`. `numbers` has each, as so written."""
        return []

    @property
    def categories(self) -> list[str]:
        """The columns that may hold any label."""
        return []

    @cached_property
    def groups(self) -> Groups | None:
        return None

    @cached_property
    def outcomes(self) -> Outcomes | None:
        return None

    @cached_property
    def row_columns(self) -> RowColumns | None:
        """In place of all of those, if it analyses each id's rows and not one value for each id."""
        return None

    @property
    def requirements(self) -> list[Requirement]:
        return []

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """Its time to an event, if it has one. Only a design with a `refitter` can."""
        return None

    @property
    def cumulative_n(self) -> str | None:
        """Where each row is a result for all the data so far: the one of `numbers` that holds its sample size."""
        return None

    @property
    def event_position(self) -> int | None:
        """Where its rows have the 1 or 0 that `count = "events"` adds up, if they have one."""
        return len(self.numbers) if self.outcomes else None

    @property
    def group_count(self) -> int:
        return len(self.groups.cells) if self.groups else 1

    @property
    def needs(self) -> list[str]:
        """Every column or measure that it takes, the outcome first."""
        if self.row_columns:
            return [column.name for column in self.row_columns.columns]
        binary = [self.outcomes.column] if self.outcomes else []
        grouping = self.groups.columns if self.groups else []
        return [*binary, *self.numbers, *self.categories, *grouping]

    # Its evidence.

    def follow(self, kept: Kept, sample: Sample) -> Trajectory:
        """The evidence after each new observation, going on from what the last trajectory `kept`."""
        raise NotImplementedError(f"The design of the test {self.test!r} must have `follow` or a `refitter`.")

    @property
    def refitter(self) -> type[Refitter[Any]] | None:
        """What takes the place of `follow`, if the evidence can only be worked out from all the rows."""
        return None

    @property
    def leaves_out_outliers(self) -> bool:
        return False

    def outliers_in(self, sample: Sample) -> Bools:
        """Say which observations a look at just these would leave out."""
        return np.zeros(len(sample), bool)

    @property
    def comparison(self) -> Comparison | None:
        """The priors on its one effect, if it has one. They bring a posterior, a direction and robustness."""
        return None

    def summary_at(self, point: Point) -> Summary | None:
        """The statistics behind a point, if the point has any."""
        return None

    def scaled_prior(self, kept: Kept) -> ScaledPrior | None:
        """The latest Bayes factor under any scale of its prior. It gives robustness to a test with no `comparison`."""
        return None

    @property
    def simulator(self) -> type[Simulator] | None:
        """What makes up its studies for plans and forecasts. A `RunningDesign` has a `generator` instead."""
        return None

    @property
    def can_be_simulated(self) -> bool:
        return self.simulator is not None and not self.leaves_out_outliers

    @property
    def why_not_simulated(self) -> str:
        if self.leaves_out_outliers:
            return (
                "the hypothesis has `outliers`, and the simulation does not leave out outliers. Doing so raises the"
                " rate of false stops, so the rates of the same protocol without `outliers` are too low for this one"
            )
        return self.cannot_simulate

    def with_vague_estimation(self) -> Self:
        """The hypothesis for a protocol whose rule would stop too soon if the estimate's prior were narrow."""
        return self

    # Its words, and its plot.

    @abstractmethod
    def effect_in_words(self) -> str:
        """To follow "the effect was defined as"."""

    @abstractmethod
    def methods(self, was: str) -> Iterator[str]:
        """Sentences for the Method that give its assumptions and its sources. `was` may be "will be"."""

    def notes_on_effect(self) -> Iterator[str]:
        """Sentences for the Results, on how its estimate must be read."""
        yield from ()

    def advice(self) -> Iterator[str]:
        """What the protocol's author should hear."""
        yield from ()

    def warnings(self, point: Point) -> list[str]:
        """Signs that it does not suit the data. They must give no number, since the blind see them."""
        return []

    def described(self, sample: Sample) -> dict[str, Floats]:
        """The values whose means the report gives: each group's outcome, or else each column."""
        if self.groups:
            outcome = sample.column(0)
            return {name: outcome[[own == i for own in sample.groups]] for i, name in enumerate(self.groups.names)}
        names = self.needs[:1] if self.outcomes else self.numbers
        return {name: sample.column(i) for i, name in enumerate(names)}

    def data_plot(self, sample: Sample) -> DataPlot | None:
        name = self.needs[0] if self.groups else "Value"
        return SideBySide(name, Hypothesis.described(self, sample), binary=self.outcomes is not None)

    def tables(self, kept: Kept, credible_level: float) -> list[Table]:
        """Its own tables for the page, the report and the API. There are observations, but maybe no Bayes factor."""
        return []

    def charts(self, kept: Kept, credible_level: float) -> list[Chart]:
        """Its own plots for the page and the report. There are observations, but maybe no Bayes factor."""
        return []

    # Writing and checking it.

    def check_fields(self) -> None:
        """Raise `BadArgument` for keys that do not fit together."""

    def objection_to(self, unused_column: str) -> tuple[str, str] | None:
        """If a file's column must not be passed over in silence: the words to follow its name, and the remedy."""
        return None

    def canonical(self, written: Written) -> Written:
        """Its keys for the fingerprint: in one spelling, and without those that only repeat a default."""
        return written

    @model_validator(mode="before")
    @classmethod
    def _has_a_score_for_outliers(cls, given: Any) -> Any:
        if isinstance(given, dict) and "outliers" in given and "outliers" not in cls.model_fields:
            complaint = "this test has no score on which to judge them. Leave people out with `include` under [data]."
            raise BadArgument("outliers", complaint)
        return given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        self.check_fields()
        if not self.needs:
            raise ValueError("takes no column. Its design must list them, as in `numbers`.")
        if len(set(map(fold, self.needs))) < len(self.needs):
            raise ValueError("uses one column in two roles.")
        if self.groups and len(self.groups.index) < self.group_count:
            raise ValueError("names one group twice.")
        return self
