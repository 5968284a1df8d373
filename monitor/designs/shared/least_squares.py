"""Least squares: a slope, or a difference between two groups, adjusted for covariates and factors."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.designs.shared.generator import GROUP_DUMMY, DataGenerator, VariableName
from monitor.designs.shared.moments import Moments, is_constant
from monitor.designs.shared.running import Running
from monitor.designs.shared.sample import Row, Sample
from monitor.designs.shared.scaled import Fit, Scaled, ScaledModel, Variances, residual_sd, welch
from monitor.designs.shared.trajectory import Gap, first_gap
from monitor.notation import phrases
from monitor.notation.fields import Names, Shown
from monitor.notation.values import fold
from monitor.stats.arrays import Bools, Floats, Ints

MOST_LEVELS = 150
_EXPLAINED = 1e-11  # a variable with less than this share of its variance left repeats the others
_LEAST_GROUP_DF = 1 - 1e-6  # as two values give, allowing for rounding


class Adjusted(Scaled):
    covariates: Annotated[Names, Field(max_length=50), Shown("Covariates (numbers)", "columns", advanced=True)] = []
    factors: Annotated[
        Names, Field(max_length=50), Shown("Factors (categories) to adjust for", "columns", advanced=True)
    ] = []

    @property
    def categories(self) -> list[str]:
        return self.factors

    @property
    def adjusted_for(self) -> list[str]:
        return self.covariates + self.factors

    @property
    def adjustment_in_words(self) -> str:
        return f", adjusted for {phrases.listed(self.adjusted_for)}" if self.adjusted_for else ""

    @property
    def effect_scale(self) -> str:
        """Adjusting changes the residual SD, and with it the unit of a standardized effect."""
        if self.raw or not self.adjusted_for:
            return super().effect_scale
        return f"{super().effect_scale} adjusted for {phrases.listed(sorted(map(str.casefold, self.adjusted_for)))}"


class LeastSquares(ScaledModel):
    """The variables are the outcome, the predictor, the covariates, then a dummy for each level seen."""

    def variables(self, sample: Sample, levels: list[str]) -> tuple[Floats, Floats]:
        count = len(self.hypothesis.numbers)
        x = np.array([row[:count] for row in sample.rows], float).reshape(len(sample), count).T
        if self.hypothesis.groups:
            x = np.insert(x, 1, np.array(sample.groups) == 0, axis=0)
        if self.hypothesis.categories:
            x = np.vstack([x, _dummies([row[count:] for row in sample.rows], levels)])
        return x, np.abs(x)

    def fit(self, running: Running, variances: Variances | None) -> Fit:
        n = running.n
        everyone = Moments.pooled(running.by_group)
        total = everyone.comoment

        def is_spent(left: Floats, variable: int) -> Bools:
            repeats_others = left <= _EXPLAINED * total[variable, variable]
            return repeats_others | is_constant(left, n, running.magnitude[variable])

        # Each nuisance variable is regressed out of the rest. One that adds nothing costs no degree of freedom.
        groups = [_Group(moments, everyone) for moments in running.by_group] if variances == "unequal" else []
        rest = total
        df = n - 2
        for variable in range(len(total) - 1, 1, -1):
            spent = is_spent(rest[variable, variable], variable)
            squares = np.where(spent, np.inf, rest[variable, variable])
            slopes = rest[variable, :variable] / squares
            for group in groups:
                group.regress_out(variable, slopes, squares)
            rest = rest[:variable, :variable] - rest[:variable, variable, None] * slopes
            df = df - ~spent

        slope = rest[0, 1] / rest[1, 1]
        residual = rest[0, 0] - slope * rest[0, 1]
        gap = first_gap(
            (self._has_too_many_levels(running), Gap.TOO_MANY_LEVELS),
            ((running.counts.min(axis=0) < 1) & bool(self.hypothesis.groups), Gap.GROUP_TOO_SMALL),
            (df < 1, Gap.TOO_FEW),
            (is_spent(rest[1, 1], 1), Gap.COLLINEAR),
            (is_constant(total[0, 0], n, running.magnitude[0]), Gap.NO_VARIANCE),
            (is_spent(residual, 0), Gap.PERFECT),
        )
        if groups:
            return self._welch(groups, slope, rest[1, 1], gap)
        se = np.sqrt(residual / df / rest[1, 1]) * self.small_sample_factor(n)
        predictor_variance = 1 if self.hypothesis.groups else total[1, 1] / (n - 1)
        return Fit(slope, se, df, rest[1, 1] / predictor_variance, gap)

    def _welch(self, groups: list["_Group"], slope: Floats, predictor_squares: Floats, gap: Ints) -> Fit:
        """The least-squares estimate is Σ w y, so its variance is Σ σ² w², with a residual σ² for each group.

        With no covariate this is exactly Welch's test.
        """
        squared_weights = np.stack([group.products[1, 1] / predictor_squares**2 for group in groups], axis=-2)
        for group in groups:
            group.regress_out(1, slope[None], predictor_squares)
        df = np.stack([group.df for group in groups], axis=-2)
        variances = np.stack([np.maximum(group.products[0, 0], 0) for group in groups], axis=-2) / df
        counts = np.stack([group.n for group in groups])
        se, combined_df = welch(variances * squared_weights * self.small_sample_factor(counts) ** 2, df)
        too_small = (gap == Gap.NONE) & (df.min(axis=-2) < _LEAST_GROUP_DF)
        size = variances.mean(axis=-2) / se**2
        return Fit(slope, se, combined_df, size, np.where(too_small, Gap.GROUP_TOO_SMALL, gap))

    def _has_too_many_levels(self, running: Running) -> Bools:
        fixed = len(self.hypothesis.numbers) + bool(self.hypothesis.groups)
        return running.magnitude[fixed + MOST_LEVELS :].sum(axis=0) > 0


class _Group:
    """One group's part of the sums of products about the grand mean, as variables are regressed out."""

    def __init__(self, own: Moments, everyone: Moments) -> None:
        self.n = own.n
        self.products = own.about(everyone.mean)
        self.df = own.n - own.n / everyone.n
        """Its size, less the leverage of its observations."""

    def regress_out(self, variable: int, slopes: Floats, squares: Floats) -> None:
        """`slopes` are those of the earlier variables on this one, and `squares` its sum of squares, in everyone."""
        own_squares = self.products[variable, variable]
        crossed = self.products[:variable, variable]
        self.df = self.df - own_squares / squares
        self.products = (
            self.products[:variable, :variable]
            - crossed[:, None] * slopes
            - slopes[:, None] * (crossed - slopes * own_squares)
        )


def _dummies(labels: list[Row], levels: list[str]) -> Floats:
    """As [level, observation]. Levels not seen before are added to `levels`; the last stands for all past the limit."""
    numbers = {level: number for number, level in enumerate(levels)}
    level_numbers = []
    observations = []
    for observation, own_labels in enumerate(labels):
        for factor, label in enumerate(own_labels):
            number = numbers.setdefault(f"{factor}:{label}", len(numbers))
            level_numbers.append(min(number, MOST_LEVELS))
            observations.append(observation)
    levels[:] = list(numbers)[: MOST_LEVELS + 1]
    dummies = np.zeros((len(levels), len(labels)))
    dummies[level_numbers, observations] = 1
    return dummies


class LeastSquaresGenerator(DataGenerator):
    """Normal predictors, and an outcome that is linear in them with normal noise."""

    hypothesis: Adjusted

    @property
    def sd(self) -> float:
        return self.needed("sd", "the outcome's residual SD") if self.in_units else 1.0

    @property
    def adjustments(self) -> list[str]:
        return [*sorted(map(fold, self.hypothesis.covariates)), *map(fold, self.hypothesis.factors)]

    def variable_names(self, levels: list[str] | None) -> list[VariableName]:
        hypothesis = self.hypothesis
        dummy = [GROUP_DUMMY] if hypothesis.groups else []
        columns = [("column", fold(column)) for column in hypothesis.numbers[1:]]
        seen = list(map(fold, hypothesis.factors)) if levels is None else levels
        return ["outcome", *dummy, *columns, *(("level", level) for level in seen)]

    def draw(self, rng: np.random.Generator, effects: Floats, groups: Ints) -> Floats:
        truth = self._supposed(effects) if self.data is None else self._fitted(rng, effects, self.data)
        x = np.tensordot(truth.root, rng.standard_normal((len(truth.root), len(effects), len(groups))), 1)
        if self.hypothesis.groups:
            shift = self.data.shift[1] if self.data else 0
            x[0] = (groups == 0) - shift - truth.means[1]
        noise = truth.sd[:, None] * rng.standard_normal(x.shape[1:])
        y = truth.slope[:, None] * x[0] + (truth.other_slopes[..., None] * x[1:]).sum(axis=0) + noise
        return np.concatenate([y[None], x]) + truth.means[:, None, None]

    def _supposed(self, effects: Floats) -> "_Truth":
        """Covariates are unrelated to everything else, and each factor stands as one of them."""
        predictors = 1 + len(self.hypothesis.adjusted_for)
        root = np.eye(predictors)
        root[0, 0] = self.predictor_sd
        return _Truth(
            means=np.zeros(predictors + 1),
            root=root,
            slope=effects * self.unit,
            other_slopes=np.zeros((predictors - 1, len(effects))),
            sd=np.full(len(effects), self.sd),
        )

    def _fitted(self, rng: np.random.Generator, effects: Floats, data: Running) -> "_Truth":
        """The predictors vary as they have so far, and the other slopes are those that fit best given each effect."""
        raw = self.hypothesis.raw
        moments = Moments.pooled(data.by_group)
        n = float(data.n[0])
        total = moments.comoment[..., 0]
        values, vectors = np.linalg.eigh(total[1:, 1:] / (n - 1))

        # The outcome and the predictor, with the covariates regressed out of both.
        on_covariates, _, rank, _ = np.linalg.lstsq(total[2:, 2:], total[2:, :2], rcond=_EXPLAINED)
        rest = total[:2, :2] - total[:2, 2:] @ on_covariates
        estimate = rest[0, 1] / rest[1, 1]
        residual = rest[0, 0] - estimate * rest[0, 1]

        predictor_sd = 1 if raw or self.hypothesis.groups else np.sqrt(total[1, 1] / (n - 1))
        size = rest[1, 1] / predictor_sd**2
        sd = residual_sd(rng, effects, estimate * predictor_sd, size, residual, n - 2 - rank, raw=raw)
        slope = effects if raw else effects * sd / predictor_sd
        return _Truth(
            means=moments.mean[:, 0],
            root=vectors * np.sqrt(np.maximum(values, 0)),
            slope=slope,
            other_slopes=on_covariates[:, :1] - on_covariates[:, 1:] * slope,
            sd=sd,
        )


@dataclass(frozen=True)
class _Truth:
    """The linear model of each simulated study."""

    means: Floats
    """Of the outcome, the predictor and the covariates."""
    root: Floats
    """A square root of the predictors' covariance matrix."""
    slope: Floats
    other_slopes: Floats
    sd: Floats
