"""A test of means or slopes, whose effect is either in the outcome's units or in SDs."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from monitor.designs.shared import raw_effect
from monitor.designs.shared.one_effect import Judgements
from monitor.designs.shared.raw_effect import RawEstimate
from monitor.designs.shared.running import Model, Running
from monitor.designs.shared.scored import Scored
from monitor.designs.shared.t_statistic import TStatistic
from monitor.designs.shared.trajectory import Point
from monitor.errors import BadArgument
from monitor.notation import phrases
from monitor.notation.fields import Shown
from monitor.stats.arrays import Floats, Ints, require
from monitor.stats.priors import parse_prior
from monitor.stats.summaries import Summary

Variances = Literal["equal", "unequal"]
VariancesKey = Annotated[
    Variances | None,
    Shown(
        "Spread within the groups",
        "choice",
        "Choose unequal if the groups may differ in both size and SD."
        " As usual is equal for an effect in SDs or with covariates, and otherwise unequal.",
        {"": "As usual", "equal": "Equal variances (Student)", "unequal": "Unequal variances (Welch)"},
    ),
]
AGAINST = Shown(
    "Fixed value",
    "number",
    "What the mean, or the weighted sum, is tested against. The default is 0;"
    " weights that do not sum to zero need it stated.",
)
_UNITS = {"": "SDs, default prior", "standardized": "SDs, my own prior", "raw": "The outcome's units, my own prior"}
_LIKELIHOODS = {"": "t", "normal": "Normal", "berry": "Normal, corrected for small n"}
_LIKELIHOODS_IN_WORDS = {"t": "a t distribution", "normal": "normal", "berry": "normal, with a small-sample correction"}
_NOTABLY_LARGER = 1.15  # the ratio of two standard errors from which both Bayes factors are shown
_MOST_SDS = 10  # far beyond any effect that needs a study, so a larger number is in other units


class Scaled(Scored):
    summaries = (TStatistic, RawEstimate)
    judgements_help = "First choose the units of the effect, above. Give your judgements in those units."
    optional_keys = (*Scored.optional_keys, "scale", "variances", "against")

    scale: Annotated[Literal["standardized", "raw"] | None, Shown("Units of the effect", "choice", choices=_UNITS)] = (
        None
    )
    likelihood: Annotated[
        Literal["t", "normal", "berry"],
        Shown("Likelihood on the raw scale", "choice", choices=_LIKELIHOODS, advanced=True),
    ] = "t"

    @property
    def raw(self) -> bool:
        return self.scale == "raw"

    @property
    def summary_kind(self) -> type[Summary]:
        return RawEstimate if self.raw else TStatistic

    @property
    def group_variances(self) -> Variances | None:
        """What the test assumes of its groups' variances; None if it compares no groups."""
        return None

    @property
    def source(self) -> str:
        if self.raw:
            return raw_effect.SOURCE
        return "Rouder et al. (2009) and Gronau, Ly and Wagenmakers (2020)"

    def methods(self, was: str) -> Iterator[str]:
        if self.raw:
            yield f"The likelihood {was} taken as {_LIKELIHOODS_IN_WORDS[self.likelihood]}."
        if self.group_variances == "equal":
            yield f"The variance {was} assumed to be equal in every group."
        if self.group_variances == "unequal":
            correction = "Welch's standard error"
            if self.likelihood == "t":
                correction += " and degrees of freedom"
            unit = "" if self.raw else ", and the effect in units of the root of their mean"
            yield f"The variance {was} allowed to differ between groups, with {correction}{unit}."
        yield from super().methods(was)

    def warnings(self, point: Point) -> list[str]:
        return raw_effect.warnings_on_units(self, point) if self.raw else []

    def check_fields(self) -> None:
        is_bic = self.prior is not None and parse_prior(self.prior).family == "bic"
        has_units = self.prior is not None and not is_bic
        complaint = 'say which units the prior is in: "raw" (the outcome\'s own) or "standardized" (SDs).'
        require("scale", self.scale is not None or not has_units, complaint)
        require("likelihood", self.raw or self.likelihood == "t", 'applies only with scale = "raw".')
        require("variances", not (is_bic and self.group_variances == "unequal"), "bic supposes equal variances.")
        raw_effect.require_prior_on_its_side(self)

    def essentials(self) -> tuple[object, ...]:
        return (*super().essentials(), self.group_variances, self.model.against)

    @classmethod
    def on_own_scale(cls, judgements: Judgements, scale: str) -> Judgements:
        if not scale:
            raise BadArgument("scale", "Choose the units that your judgements are in, then press the button again.")
        size = max(abs(judgements.get(key, 0)) for key in ("most_likely", "largest"))
        if scale == "standardized" and size > _MOST_SDS:
            raise BadArgument("scale", f"An effect of {size:g} SDs is not plausible. Is it in the outcome's own units?")
        return judgements

    @property
    def effect_scale(self) -> str:
        """Raw effects are taken to share their units only if they are of the same outcome."""
        if not self.raw:
            return f"standardized {self.shape}"
        return f"{self.shape} in the units of {phrases.listed([name.casefold() for name in self.unit_columns])}"

    @property
    def shape(self) -> str:
        """The kind of comparison, as far as it bears on the effect's scale."""
        return self.test

    @property
    def unit_columns(self) -> list[str]:
        """Those whose units a raw effect has."""
        return self.numbers[:1]

    @property
    def typed_scale(self) -> str | None:
        return RawEstimate.name if self.raw else self.typed_t_scale

    @property
    def typed_t_scale(self) -> str | None:
        """The kind of t test, given as a summary, whose standardized effect is this one."""
        return None


@dataclass(frozen=True)
class Fit:
    """An effect in the outcome's units, at each point."""

    estimate: Floats
    se: Floats
    df: Floats
    size: Floats
    """The effective sample size: (SD / se)², for the SD that standardizes the effect."""
    gap: Ints


class ScaledModel(Model):
    hypothesis: Scaled

    @abstractmethod
    def fit(self, running: Running, variances: Variances | None) -> Fit: ...

    def summarise(self, running: Running) -> tuple[Summary, Ints]:
        fit = self.fit(running, self.hypothesis.group_variances)
        return self._summary_of(fit, running), fit.gap

    def if_variances_differ(self, running: Running) -> Summary | None:
        if self.hypothesis.group_variances != "equal":
            return None
        pooled = self.fit(running, "equal")
        separate = self.fit(running, "unequal")
        if pooled.gap[-1] or separate.gap[-1]:
            return None
        smaller, larger = sorted([pooled.se[-1], separate.se[-1]])
        return self._summary_of(separate, running) if larger >= _NOTABLY_LARGER * smaller else None

    def small_sample_factor(self, n: Floats) -> Floats | float:
        """Berry's factor on an SD, which lets a normal likelihood stand in for a t (Dienes 2008)."""
        return np.where(n < 30, 1 + 20 / n**2, 1) if self.hypothesis.likelihood == "berry" else 1

    def _summary_of(self, fit: Fit, running: Running) -> Summary:
        if not self.hypothesis.raw:
            return TStatistic(fit.estimate / fit.se, fit.df, fit.size, running.n)
        return RawEstimate(fit.estimate, fit.se, fit.df if self.hypothesis.likelihood == "t" else None)


def welch(shares: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The standard error and Satterthwaite's df, from each group's share v of the variance and its own df.

    se² = Σ v, and df = (Σ v)² / Σ (v² / df) (Welch 1947). The groups run along the last axis but one.
    """
    variance = shares.sum(axis=-2)
    combined_df = 1 / ((shares / variance[..., None, :]) ** 2 / df).sum(axis=-2)
    return np.sqrt(variance), np.maximum(combined_df, 1)


def residual_sd(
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
