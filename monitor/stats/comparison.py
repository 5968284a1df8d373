"""Two hypotheses about one effect. Direction, interval nulls and rival theories are all only priors."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np

from monitor.errors import BadArgument
from monitor.stats import axes
from monitor.stats.arrays import Floats, as_floats, require
from monitor.stats.axes import Span
from monitor.stats.likelihoods import Likelihood
from monitor.stats.marginals import EVERYWHERE, log_marginal, log_prior_mass
from monitor.stats.priors import Prior, parse_prior, readings_of_comma
from monitor.stats.summaries import NO_EFFECT, Summary

Direction = Literal["two-sided", "greater", "less"]
_LEAST_LOG_MASS = -1e250  # the integrator gives about -1e300, or -inf, where a prior has no mass


@dataclass(frozen=True)
class Comparison:
    """The alternative's prior, the null, and the prior under which the effect is estimated."""

    kind: type[Summary]
    prior: Prior
    direction: Direction
    null: Prior
    null_interval: Span | None
    estimation_prior: Prior
    folded: bool = False
    """The prior was written as a half-normal, whose direction cuts it at 0 wherever the null is."""

    @classmethod
    def checked(
        cls,
        kind: type[Summary],
        *,
        prior: str | Prior | None = None,
        direction: Any = "two-sided",
        null: str | Prior | None = None,
        null_interval: Any = None,
        estimation_prior: str | Prior | None = None,
    ) -> Self:
        """Read a caller's options, with the summary's defaults, refusing those that do not fit."""
        if prior is None and kind.default_prior is None:
            raise BadArgument("prior", "an effect in raw units has no default. State one, like 'normal(0, 2)'.")
        is_known = isinstance(direction, str) and direction in get_args(Direction)
        require("direction", is_known, f"must be one of: {', '.join(get_args(Direction))}.")
        require("null_interval", null is None or null_interval is None, "give it or `null`, not both.")

        theory = _fitting(kind, "prior", prior, default=kind.default_prior)
        folded = theory.family == "half-normal"
        if folded:
            theory = Prior("normal", (0.0, *theory.parameters))
            direction = "less" if direction == "less" else "greater"
        for_estimation = kind.vague_prior if theory.family in ("point", "bic") else theory
        comparison = cls(
            kind,
            theory,
            direction,
            _fitting(kind, "null", null, default=kind.default_null),
            None if null_interval is None else read_interval("null_interval", null_interval),
            _fitting(kind, "estimation_prior", estimation_prior, default=for_estimation),
            folded,
        )
        comparison._check()
        return comparison

    @property
    def axis(self) -> axes.Axis:
        return self.kind.axis(self.prior)

    @property
    def separate_rates(self) -> bool:
        """Whether the alternative gives each group a rate of its own, against one shared rate."""
        return self.gives_separate_rates(self.prior)

    def gives_separate_rates(self, prior: Prior) -> bool:
        return self.kind.gives_separate_rates(prior)

    @property
    def origin(self) -> float:
        """Where on the axis a direction cuts the prior."""
        if self.folded or self.null.family != "point":
            return 0.0
        return self.axis.locate_written(self.null.centre)

    @property
    def null_centre(self) -> float:
        """The middle of the null hypothesis, as users write it."""
        return sum(self.null_interval) / 2 if self.null_interval else self.axis.centre_of(self.null)

    @property
    def is_centred(self) -> bool:
        """Whether the prior, before any direction cuts it, is centred on the null."""
        if self.prior.family == "bic" or self.separate_rates:
            return True
        centre = self.axis.centre_of(self.prior)
        return self.prior.family != "point" and math.isclose(centre, self.null_centre, abs_tol=1e-12)

    def with_default_estimation(self) -> Self:
        """Return the same hypotheses, with the effect estimated under a prior that is wide on both sides."""
        if self.separate_rates:
            return replace(self, estimation_prior=Prior("beta", (1.0, 1.0)))  # the effect stays a difference of rates
        return replace(self, estimation_prior=self.kind.default_prior or self.kind.vague_prior)

    @property
    def null_span(self) -> Span:
        """The stretch of the axis that the null takes from the alternative. For a point it has no width."""
        if self.null_interval is None:
            return self.origin, self.origin
        return self.axis.locate_written(self.null_interval[0]), self.axis.locate_written(self.null_interval[1])

    @property
    def spans(self) -> tuple[Span, ...]:
        """The parts of the axis that the alternative keeps."""
        below = (-math.inf, self.null_span[0])
        above = (self.null_span[1], math.inf)
        if self.direction == "two-sided":
            return (below, above) if self.null_interval else (EVERYWHERE,)
        return (above,) if self.direction == "greater" else (below,)

    @property
    def prior_support(self) -> tuple[axes.Axis, tuple[Span, ...]]:
        """The axis that the prior lies on, and the parts of it that the alternative keeps."""
        if self.separate_rates:
            return axes.RATE, (EVERYWHERE,)
        return self.axis, self.spans

    def log_bf10(self, summary: Summary) -> Floats:
        """Return the log Bayes factor at each look, by a shortcut where there is one and otherwise by integration."""
        if self.prior.family == "bic":
            return summary.log_bic(self.null.centre)
        if self.separate_rates:
            return summary.separate_rates(self.prior).log_bf10(self.direction)
        result = None
        if self.spans == (EVERYWHERE,) and self.null == NO_EFFECT:
            result = summary.shortcut(self.prior)
        if result is None:
            result = np.full(len(summary.likelihood(self.prior).centre), np.nan)
        rest = np.isnan(result)
        if rest.any():
            result[rest] = np.subtract(*self.log_marginals(summary.take(rest).likelihood(self.prior)))
        return result

    def log_marginals(self, likelihood: Likelihood) -> tuple[Floats, Floats]:
        """Return the log marginal likelihoods of the alternative and of the null.

        An interval null is the prior inside the interval, and its alternative the prior outside (Morey & Rouder 2011).
        """
        alternative = log_marginal(likelihood, self.prior, self.axis, self.spans)
        if self.null_interval:
            return alternative, log_marginal(likelihood, self.prior, self.axis, (self.null_span,))
        return alternative, log_marginal(likelihood, self.null, self.axis, (EVERYWHERE,))

    def _check(self) -> None:
        if self.prior.family == "bic" or self.separate_rates:
            self._check_against_no_effect()
            return
        self._check_scales()
        if self.null_interval:
            self._check_interval(*self.null_interval)
        culprit = "null_interval" if self.null_interval else "direction"
        require(culprit, self._has_mass(self.spans), f"it leaves nothing of the prior {self.prior}.")

    def _check_against_no_effect(self) -> None:
        """Refuse what the routes that need no integral cannot do."""
        complaint = f"{self.prior} is compared with no effect only."
        any_point = self.kind.bic_takes_any_point_null and self.null.family == "point"
        require("null", any_point or self.null == self.kind.default_null, complaint)
        require("null_interval", not self.null_interval, complaint)
        require("direction", self.separate_rates or self.direction == "two-sided", "bic is two-sided only.")

    def _check_scales(self) -> None:
        """Refuse a null that does not lie on the prior's axis, and a point at or beyond its ends."""
        unfit = ["jzs"] if self.axis.log_odds_per_unit else ["jzs", "beta"]
        require("null", self.null.family not in unfit, f"{self.null} is not on the scale of the prior {self.prior}.")
        low, high = self.axis.written_ends
        for name, prior in (("prior", self.prior), ("null", self.null)):
            if prior.family == "point":
                require(name, low < prior.centre < high, f"{prior} must lie strictly between {low:g} and {high:g}.")

    def _check_interval(self, start: float, end: float) -> None:
        low, high = self.axis.written_ends
        require("null_interval", low <= start and end <= high, f"must lie between {low:g} and {high:g}.")
        possible = self.prior.family != "point" and self._has_mass((self.null_span,))
        require("null_interval", possible, f"{self.prior} gives the interval no chance.")

    def is_possible(self) -> bool:
        """Say whether `checked` would have accepted these hypotheses."""
        try:
            self._check()
        except BadArgument:
            return False
        return True

    def _has_mass(self, spans: tuple[Span, ...]) -> bool:
        if spans == (EVERYWHERE,):
            return True
        if self.prior.family == "point":
            return any(low < self.axis.locate_written(self.prior.centre) < high for low, high in spans)
        return log_prior_mass(self.prior, self.axis, spans) > _LEAST_LOG_MASS


def read_interval(name: str, given: Any) -> Span:
    ends = as_floats(name, given)
    require(name, ends.shape == (2,) and bool(ends[0] < ends[1]), "must be [low, high], with low below high.")
    return float(ends[0]), float(ends[1])


def _fitting(kind: type[Summary], argument: str, given: object, default: Prior | None) -> Prior:
    """Read the prior given as an argument, refusing one that does not fit the summary or that role."""
    prior = parse_prior(default if given is None else given, argument)
    estimating = argument == "estimation_prior"
    if prior.family == "flat":
        require(argument, estimating, "flat predicts nothing, so it is no hypothesis. It suits estimation_prior.")
        return kind.accepted(prior, argument)
    barred = {"prior": (), "null": ("bic",), "estimation_prior": ("bic", "point")}[argument]
    families = [family for family in kind.families if family not in barred]
    complaint = f"{prior} does not fit the {kind.name} summary. Use one of: {', '.join(families)}."
    require(argument, prior.family in families, complaint)
    if isinstance(given, str) and kind.default_prior:  # in raw units, which have no default, any scale is plausible
        _refuse_decimal_comma(argument, given)
    return kind.accepted(prior, argument)


def _refuse_decimal_comma(argument: str, given: str) -> None:
    readings = readings_of_comma(given)
    if readings:
        as_decimal, as_written = readings
        raise BadArgument(
            argument,
            f"{given} may hold a decimal comma, and is implausibly wide as it stands. Write {as_decimal} with a"
            f" decimal point, or {as_written} with a space if you mean that.",
        )
