"""A design whose data reduce to a likelihood of one effect. Each hypothesis is then a prior on that effect."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import PrivateAttr

from monitor.designs.shared.hypothesis import Hypothesis, Written
from monitor.designs.shared.trajectory import Point
from monitor.notation.fields import Number, Shown, Text
from monitor.stats.comparison import Comparison, Direction
from monitor.stats.summaries import Summary

Judgements = dict[str, Any]
"""The arguments of `monitor.elicit`."""

_DIRECTIONS = {"": "Either (two-sided)", "greater": "Positive: first is greater", "less": "Negative: first is less"}


class OneEffect(Hypothesis):
    judgements_help: ClassVar[str] = ""
    """What the form says above "Choose the prior from plain judgements"."""
    judgements_tick: ClassVar[Shown | None] = None
    """A box to tick there, where the effect's units are easily mistaken."""
    optional_keys: ClassVar[tuple[str, ...]] = ("estimation_prior", "null", "prior", "direction")
    """Those whose default depends on other keys. A key comes after any that needs it to be stated."""

    direction: Annotated[Direction, Shown("Direction", "choice", choices=_DIRECTIONS)] = "two-sided"
    prior: Annotated[
        Text | None, Shown("Prior", help="Leave empty for the default, or write one like normal(0, 0.5).")
    ] = None
    null: Annotated[
        Text | None, Shown("Null hypothesis", help="Such as point(0.3), or a rival theory's prior.", advanced=True)
    ] = None
    null_interval: Annotated[
        list[Number] | None,
        Shown("Or a null interval", "numbers", "Such as -0.1, 0.1, in the units of the effect.", advanced=True),
    ] = None
    estimation_prior: Annotated[Text | None, Shown("Prior for estimation", advanced=True)] = None
    _estimates_vaguely: bool = PrivateAttr(default=False)

    @property
    def summary_kind(self) -> type[Summary]:
        return self.summaries[0]

    @property
    def raw(self) -> bool:
        """Whether the effect is in the outcome's own units."""
        return False

    @cached_property
    def comparison(self) -> Comparison:
        """The two hypotheses, and the prior under which the experiment estimates the effect.

        A prior that lies to one side could never show an effect of the other sign, and a narrow one would give a
        narrow interval with no data. In those cases the estimate uses the test's default prior.
        """
        stated = self.stated_comparison()
        if self.estimation_prior is None and (self._estimates_vaguely or not stated.is_centred):
            return stated.with_default_estimation()
        return stated

    def stated_comparison(self) -> Comparison:
        return Comparison.checked(
            self.summary_kind,
            prior=self.prior,
            direction=self.direction,
            null=self.null,
            null_interval=self.null_interval,
            estimation_prior=self.estimation_prior,
        )

    def with_vague_estimation(self) -> Self:
        copy = self.model_validate(self.model_dump(exclude_unset=True))
        copy._estimates_vaguely = True
        return copy

    def summary_at(self, point: Point) -> Summary | None:
        return None if point.summary is None else self.summary_kind.of_one_look(point.summary | (point.curves or {}))

    @property
    def medium_effect(self) -> float:
        """How far from the null an effect of medium size lies. Raw units have no convention, which gives NaN."""
        return self.summary_kind.medium_effect

    def check_fields(self) -> None:
        self.stated_comparison()

    @classmethod
    def on_own_scale(cls, judgements: Judgements, scale: str) -> Judgements:
        """Plain judgements in the units of the prior. `scale` is the form's choice of units, if it has one."""
        return judgements

    # Combining experiments.

    @property
    def effect_scale(self) -> str:
        """Experiments can be combined only if this is the same for them all."""
        return self.test

    @property
    def typed_scale(self) -> str | None:
        """The scale of the calculator's summaries that measure this same effect, if any do."""
        return self.summary_kind.name

    def orientation(self) -> Iterator[tuple[object, float]]:
        """The weight of each group, column or label. a minus b in one experiment would cancel b minus a in another."""
        if self.groups:
            yield from zip(self.groups.index, (1, -1), strict=True)
        if self.outcomes:
            yield from ((("outcome", label), code) for label, code in self.outcomes.codes.items())

    # The fingerprint.

    def canonical(self, written: Written) -> Written:
        """A key is left out if the test is the same without it."""
        for key in self.optional_keys:
            without = {name: value for name, value in written.items() if name != key}
            if key in written and self._is_same_test(without):
                written = without
        return written

    def essentials(self) -> tuple[object, ...]:
        """All that the optional keys settle."""
        return (self.comparison, self.outcomes and self.outcomes.codes)

    def _is_same_test(self, written: Written) -> bool:
        try:
            other = self.model_validate(written)
        except ValueError:
            return False
        if self._estimates_vaguely:
            other = other.with_vague_estimation()
        return other.essentials() == self.essentials()

    @property
    @abstractmethod
    def source(self) -> str:
        """Where the test is described, such as "Rouder et al. (2009)"."""

    def methods(self, was: str) -> Iterator[str]:
        yield f"The test {was} computed as in {self.source}."
