"""How each design's data come about, given the true effect.

A generator is either supposed, from `[planning]`, or fitted to the data so far. It draws the design's variables as
[variable, study, observation]; a fitted one draws them relative to the running shift.
"""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from monitor.analysis.designs.base import Design, Running
from monitor.analysis.designs.correlation import Correlation
from monitor.analysis.designs.counts import Counts
from monitor.analysis.designs.linear import Linear
from monitor.analysis.designs.means import Means
from monitor.analysis.moments import Moments
from monitor.errors import BadArgument
from monitor.protocol.planning import Planning
from monitor.stats.arrays import Floats, Ints, expit
from monitor.stats.likelihoods import Binomial, LogOddsRatio

D = TypeVar("D", bound=Design[Any])


class DataGenerator(ABC, Generic[D]):
    def __init__(self, design: D, supposed: Planning, data: Running | None = None, *, in_units: bool = False) -> None:
        self.design = design
        self.supposed = supposed
        self.data = data
        self.in_units = in_units or getattr(design.hypothesis, "raw", False)
        """Whether supposed data have the outcome's own units. Otherwise their SD is 1."""

    @property
    def ends(self) -> tuple[float, float]:
        """The range of possible effects."""
        return -1e60, 1e60

    @property
    def sd(self) -> float:
        """The supposed SD of the outcome, about what the model explains."""
        return 1.0

    @property
    def predictor_sd(self) -> float:
        return 1.0

    @property
    def unit(self) -> float:
        """How large an effect of 1 is in the units of the supposed data."""
        return 1.0 if getattr(self.design.hypothesis, "raw", False) else self.sd / self.predictor_sd

    @abstractmethod
    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats: ...

    def needed(self, name: str, meaning: str) -> float:
        if (value := getattr(self.supposed, name)) is None:
            raise BadArgument(name, f"to simulate this design, give {meaning}.")
        return value


class MeansGenerator(DataGenerator[Means]):
    @property
    def sd(self) -> float:
        what = "the outcome" if self.design.of_columns.size == 1 else "each participant's difference or contrast"
        return self.needed("sd", f"the SD of {what}, in its own units") if self.in_units else 1.0

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        weights = self.design.of_groups[:, None]
        if self.data is None:
            sd: Any = self.sd
            means = (effects * self.unit + self.design.against) * weights / (weights**2).sum()
        else:
            means, sd = self._fitted(rng, effects, self.data)
        x = rng.standard_normal((len(effects), len(groups)))
        if np.ndim(sd) or sd != 1:
            x *= sd.T[:, groups] if np.ndim(sd) else sd
        x += means.T[:, groups]
        return x[None]

    def _fitted(self, rng: np.random.Generator, effects: Floats, data: Running) -> tuple[Floats, Floats]:
        weights, counts = self.design.of_groups[:, None], np.maximum(data.counts, 1)
        means = np.array([moments.mean[0] for moments in data.strata])
        squares = np.array([moments.comoment[0, 0] for moments in data.strata])
        offset = weights.sum() * data.shift[0] - self.design.against
        estimate, df = float((weights * means).sum() + offset), float((counts - 1).sum())
        size, raw = 1 / float((weights**2 / counts).sum()), self.design.hypothesis.raw
        pooled = _residual_sd(rng, effects, estimate, size, float(squares.sum()), df, raw=raw)
        # On the raw scale each group keeps its own spread.
        own = np.sqrt((squares + squares.sum() / df) / counts / (squares.sum() / df)) if raw else np.ones_like(counts)
        sd = own * pooled
        # Each mean is uncertain, but together they must give the effect.
        variances = sd**2 / counts
        free = means + np.sqrt(variances) * rng.standard_normal(sd.shape)
        short = effects * (1 if raw else pooled) - offset - (weights * free).sum(axis=0)
        return free + short * weights * variances / (weights**2 * variances).sum(axis=0), sd


class LinearGenerator(DataGenerator[Linear]):
    @property
    def sd(self) -> float:
        return self.needed("sd", "the outcome's residual SD") if self.in_units else 1.0

    @property
    def predictor_sd(self) -> float:
        if self.in_units and not self.design.hypothesis.groups:
            return self.needed("predictor_sd", "the SD of the predictor")
        return 1.0

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        hypothesis, studies = self.design.hypothesis, len(effects)
        if self.data is None:
            count = 1 + len(hypothesis.covariates) + len(hypothesis.factors)
            root, centre, others = np.eye(count), np.zeros(count + 1), np.zeros((count - 1, studies))
            sd = np.full(studies, self.sd)
            root[0, 0] = self.predictor_sd
            slopes = effects * self.unit
        else:
            moments, n = Moments.pooled(self.data.strata), float(self.data.n[0])
            total, centre = moments.comoment[..., 0], moments.mean[:, 0]
            values, vectors = np.linalg.eigh(total[1:, 1:] / (n - 1))
            root = vectors * np.sqrt(np.maximum(values, 0))
            fits, _, rank, _ = np.linalg.lstsq(total[2:, 2:], total[2:, :2], rcond=1e-11)
            rest = total[:2, :2] - total[:2, 2:] @ fits
            unit = 1 if hypothesis.raw or hypothesis.groups else np.sqrt(total[1, 1] / (n - 1))
            estimate, residual = rest[0, 1] / rest[1, 1], rest[0, 0] - rest[0, 1] ** 2 / rest[1, 1]
            sd = _residual_sd(
                rng, effects, estimate * unit, rest[1, 1] / unit**2, residual, n - 2 - rank, raw=hypothesis.raw
            )
            slopes = effects * (1 if hypothesis.raw else sd / unit)
            others = fits[:, :1] - fits[:, 1:] * slopes
        x = np.tensordot(root, rng.standard_normal((len(root), studies, len(groups))), 1)
        if hypothesis.groups:
            x[0] = (groups == 0) - (self.data.shift[1] if self.data else 0) - centre[1]
        noise = sd[:, None] * rng.standard_normal(x.shape[1:])
        y = slopes[:, None] * x[0] + (others[..., None] * x[1:]).sum(axis=0) + noise
        return np.concatenate([y[None], x]) + centre[:, None, None]


class CorrelationGenerator(DataGenerator[Correlation]):
    @property
    def ends(self) -> tuple[float, float]:
        return -1, 1

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        x, rho = rng.standard_normal((2, len(effects), len(groups))), effects[:, None]
        x[1] = rho * x[0] + np.sqrt(1 - rho**2) * x[1]
        if self.data is None:
            return x
        moments = self.data.strata[0]
        squares = np.diagonal(moments.comoment[..., 0])
        r = moments.comoment[0, 1, 0] / np.sqrt(squares.prod())
        # The spreads that fit best given each ρ.
        return moments.mean[..., None] + x * np.sqrt(squares[:, None, None] / moments.n * (1 - rho * r) / (1 - rho**2))


class CountsGenerator(DataGenerator[Counts]):
    @property
    def ends(self) -> tuple[float, float]:
        if not self.design.hypothesis.groups:
            return 0, 1
        base = self.needed("base_rate", "the second group's rate of success")
        return (-base, 1 - base) if self.design.hypothesis.comparison.separate_rates else (-100, 100)

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        hits = rng.random((len(effects), len(groups))) < self._rates(rng, effects).T[:, groups]
        return hits[None] - (self.data.shift[0] if self.data else 0.0)

    def _rates(self, rng: np.random.Generator, effects: Floats) -> Floats:
        comparison = self.design.hypothesis.comparison
        if not self.design.hypothesis.groups:
            return effects[None]
        if self.data is None:
            base = np.full_like(effects, self.supposed.base_rate)
            return np.array(
                [base + effects if comparison.separate_rates else expit(np.log(base / (1 - base)) + effects), base]
            )
        counts = vars(self.design.summarise(self.data)[0])
        first, second = (Binomial(counts["successes1"], counts["n1"]), Binomial(counts["successes2"], counts["n2"]))
        if not comparison.separate_rates:
            mode, width = LogOddsRatio(first, second).mean_log_odds(effects, np.zeros(len(effects), int))
            return expit(rng.normal(mode, width) + np.array([effects, -effects]) / 2)
        # The difference is given, so the rate that the two groups share on average is all that is left to draw.
        hits, n, (a, b) = first.successes + second.successes, first.n + second.n, comparison.prior.parameters
        shared = rng.beta(a + hits, b + n - hits, len(effects))
        return np.array([shared + effects * second.n / n, shared - effects * first.n / n])


GENERATORS: dict[type[Design[Any]], type[DataGenerator[Any]]] = {
    Means: MeansGenerator,
    Linear: LinearGenerator,
    Correlation: CorrelationGenerator,
    Counts: CountsGenerator,
}


def generator_for(
    design: Design[Any], supposed: Planning, data: Running | None = None, *, in_units: bool = False
) -> DataGenerator[Any]:
    if type(design) not in GENERATORS:
        raise BadArgument(
            "test", f"an {design.hypothesis.test!r} test cannot be simulated: the model is the lab's own."
        )
    return GENERATORS[type(design)](design, supposed, data, in_units=in_units)


def _residual_sd(
    rng: np.random.Generator, effects: Floats, estimate: float, size: float, squares: float, df: float, *, raw: bool
) -> Floats:
    """A draw from the posterior of σ given each effect, under the usual prior of 1/σ."""
    if raw:
        return np.sqrt((squares + size * (estimate - effects) ** 2) / rng.chisquare(df + 1, len(effects)))
    # s = √total / σ has the density s^df exp(-(s - a)²/2), which a gamma of the same mode and width follows closely.
    total = squares + size * estimate**2
    a = effects * size * estimate / np.sqrt(total)
    mode = (a + np.sqrt(a * a + 4 * (df + 1))) / 2
    shape = mode**2 + df + 1
    return np.sqrt(total) / (mode * rng.gamma(shape, 1 / shape))
