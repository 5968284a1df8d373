"""`bayes-factor`: a Bayes factor that the lab computes itself. Each row is a fit to all of its data so far."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from monitor.designs.shared.hypothesis import Hypothesis, Written
from monitor.designs.shared.sample import Requirement, Sample
from monitor.designs.shared.trajectory import Kept, Point, Trajectory
from monitor.notation.fields import Name, Shown
from monitor.stats.arrays import LARGEST_N, Bools, Floats, require

_DEFAULT_COLUMN = "bf10"
_NOT_OURS = "This Bayes factor is the lab's own: Bayes Monitor did not compute it, and cannot check it."
_USE_LOGS = (
    "If it is too large or too small to write, send its natural logarithm, and name that column as `log_bf10`. If the"
    " fit failed, leave the cell empty."
)
_OTHER_SCALES = {
    r"bf[ _.]?01": "BF₀₁, the evidence for no effect",
    r"(log|lg)[ _.]?(10|2)(?!\d)": "a logarithm to another base than e",
}
_LOGARITHM = {r"(?<![a-z])(log|ln)[ _.(]?bf|bf\d*[ _.]?(log|ln)(?![a-z])": "a logarithm, which goes under `log_bf10`"}
_CONVERT = 'Convert it under [data.computed], as in evidence = "1 / bf01" or "log10_bf * log(10)", and name that.'


class BayesFactor(Hypothesis):
    title = "A Bayes factor that we compute ourselves"
    example = {"bf10": "se", "n": "id"}
    rank = 95
    computes_evidence = False
    row_noun = "fit"
    cannot_simulate = "the model is the lab's own"

    test: Literal["bayes-factor"]
    bf10: Annotated[
        Name | None, Shown("Column with the Bayes factor", "column", "BF₁₀, for the alternative. The default is bf10.")
    ] = None
    log_bf10: Annotated[Name | None, Shown("Or the column with its natural logarithm", "column")] = None
    n: Annotated[Name, Shown("Column with the sample size", "column")] = "n"

    @property
    def column(self) -> str:
        return self.log_bf10 or self.bf10 or _DEFAULT_COLUMN

    @property
    def numbers(self) -> list[str]:
        return [self.column, self.n]

    @property
    def cumulative_n(self) -> str:
        return self.n

    @property
    def requirements(self) -> list[Requirement]:
        remedy = "Give the number of observations that the fit was made from."
        size = Requirement(self.n, _is_a_sample_size, "{value} is not a whole number from 1 to 1e9.", remedy)
        if self.log_bf10:
            remedy = "If the fit failed, leave the cell empty."
            return [
                size,
                Requirement(self.column, np.isfinite, "{value} is not a number between -1e100 and 1e100.", remedy),
            ]
        complaint = "{value} is not a Bayes factor above 0 and up to 1e100."
        return [size, Requirement(self.column, lambda values: values > 0, complaint, _USE_LOGS)]

    def follow(self, kept: Kept, sample: Sample) -> Trajectory:
        given = sample.column(0)
        log_bf10 = np.append(kept.get("log_bf10", math.nan), given if self.log_bf10 else np.log(given))
        n = np.append(kept.get("n", 0), sample.column(1)).astype(np.int64)
        latest = {"n": int(n[-1]), "log_bf10": float(log_bf10[-1])} if n[-1] else {}
        return _LabsOwn.of(n, log_bf10, latest)

    def effect_in_words(self) -> str:
        return "the one that the lab's own model tests"

    def methods(self, was: str) -> Iterator[str]:
        given = "natural logarithm of the Bayes factor" if self.log_bf10 else "Bayes factor"
        yield (
            f"The {given} {was} computed by the lab, and not by Bayes Monitor, which only applies the stopping rule to"
            f" the values in the column {self.column} and keeps the record."
        )
        yield f"The strength of the evidence {was} named after Jeffreys (1961)."

    def advice(self) -> Iterator[str]:
        logarithm = "the natural logarithm of " if self.log_bf10 else ""
        yield (
            f"The column {self.column!r} must favour the alternative when it is large: {logarithm}BF₁₀, not BF₀₁."
            " Describe your model and its priors yourself, since the report cannot."
        )

    def described(self, sample: Sample) -> dict[str, Floats]:
        return {}

    def data_plot(self, sample: Sample) -> None:
        return None

    def check_fields(self) -> None:
        require("log_bf10", not (self.bf10 and self.log_bf10), "give it or `bf10`, not both.")
        misnomers = _OTHER_SCALES if self.log_bf10 else _OTHER_SCALES | _LOGARITHM
        for pattern, meaning in misnomers.items():
            complaint = f"by its name, {self.column!r} holds {meaning}. {_CONVERT}"
            require("log_bf10" if self.log_bf10 else "bf10", not re.search(pattern, self.column.lower()), complaint)

    def canonical(self, written: Written) -> Written:
        return {key: value for key, value in written.items() if (key, value) != ("bf10", _DEFAULT_COLUMN)}


def _is_a_sample_size(n: Floats) -> Bools:
    return (n >= 1) & (n <= LARGEST_N) & (n == np.rint(n))


@dataclass(frozen=True)
class _LabsOwn(Trajectory):
    """Wherever one of its Bayes factors is given, so is its origin."""

    def point(self, at: int, interval: Sequence[float | None] | Floats) -> Point:
        point = super().point(at, interval)
        return point if point.log_bf10 is None else replace(point, cautions=[_NOT_OURS])
