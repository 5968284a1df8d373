"""`estimate`: the lab's own model. Each row is a fit to all of its data so far, and replaces the one before."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Literal

import numpy as np

from monitor.designs.shared import raw_effect
from monitor.designs.shared.raw_effect import RawEstimate
from monitor.designs.shared.running import Model, Running, RunningDesign
from monitor.designs.shared.sample import Sample
from monitor.designs.shared.trajectory import GAP_REASONS, Gap, Point, first_gap
from monitor.notation.fields import Name, Shown
from monitor.stats.arrays import LARGEST_N, Floats, Ints

# As R, SPSS, SAS and Python's libraries name them: df, DenDF, df.residual, df_error, dof, "Degrees of freedom".
_DEGREES_OF_FREEDOM = re.compile(
    r"""
    (?!num)                                     # a numerator's df are not those of a t
    (.*[ ._-])? (den|d|satterthwaite|kr)?       # a word before, as in Satterthwaite_df
    (d\.?f\.?|dof|degrees.of.freedom)
    ([ ._].*|2)?
    | (?-i:parameter)                           # broom's name; with a capital, it is a column of terms
    """,
    re.IGNORECASE | re.VERBOSE,
)


class _OwnGap(IntEnum):
    BAD_FIT = 100


class Estimate(RunningDesign):
    title = "An effect in a model that we fit ourselves"
    example = {"estimate": "x", "se": "se", "n": "id", "prior": "normal(0, 1)"}
    rank = 90
    summaries = (RawEstimate,)
    row_noun = "fit"
    cannot_simulate = "the model is the lab's own"
    gap_reasons = {**GAP_REASONS, _OwnGap.BAD_FIT: "the standard error is not above 0, or df is below 1"}
    optional_keys = (*RunningDesign.optional_keys, "scale")

    test: Literal["estimate"]
    estimate: Annotated[Name, Shown("Column with the estimate", "column")] = "estimate"
    se: Annotated[Name, Shown("Column with its standard error", "column")] = "se"
    n: Annotated[Name, Shown("Column with the sample size", "column")] = "n"
    df: Annotated[
        Name | Literal[False] | None,
        Shown("Column with its degrees of freedom", "column"),
        Shown("Do not use the files' column of degrees of freedom", "off", name="without_df"),
    ] = None
    scale: Literal["raw"] | None = None

    @property
    def numbers(self) -> list[str]:
        return [self.estimate, self.se, self.n, *([self.df] if self.df else [])]

    @property
    def cumulative_n(self) -> str:
        return self.n

    @property
    def raw(self) -> bool:
        return True

    @cached_property
    def model(self) -> Model:
        return _NewestFit(self)

    @property
    def source(self) -> str:
        return raw_effect.SOURCE

    def effect_in_words(self) -> str:
        return "the estimate from the lab's own model"

    def methods(self, was: str) -> Iterator[str]:
        yield f"The likelihood {was} taken as {'a t distribution' if self.df else 'normal'}."
        yield from super().methods(was)

    def warnings(self, point: Point) -> list[str]:
        return raw_effect.warnings_on_units(self, point)

    def described(self, sample: Sample) -> dict[str, Floats]:
        return {}

    def data_plot(self, sample: Sample) -> None:
        return None

    def check_fields(self) -> None:
        raw_effect.require_prior_on_its_side(self)

    def objection_to(self, unused_column: str) -> tuple[str, str] | None:
        """Without its degrees of freedom, a fit to a few observations can give a Bayes factor that is far too large."""
        if self.df is not None or not _DEGREES_OF_FREEDOM.fullmatch(unused_column):
            return None
        remedy = f'Give the hypothesis df = "{unused_column}" to use them, or df = false for a normal likelihood.'
        return "seems to hold degrees of freedom, which the protocol does not use.", remedy


class _NewestFit(Model):
    def summarise(self, running: Running) -> tuple[RawEstimate, Ints]:
        estimate, se, _, *df = running.latest
        fit = RawEstimate(estimate, se, *df)
        return fit, first_gap((running.n < 1, Gap.TOO_FEW), (~fit.is_usable(), _OwnGap.BAD_FIT))

    def sample_size(self, running: Running) -> Floats:
        _, _, n, *_ = running.latest
        return np.clip(np.rint(n), 0, LARGEST_N)
