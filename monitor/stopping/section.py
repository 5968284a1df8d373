"""The `[stopping]` section of a protocol, and the `stopping` of a single hypothesis."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Self

from pydantic import create_model, model_validator

from monitor.notation.fields import Section
from monitor.stopping.binding import Binding
from monitor.stopping.combining import Combining
from monitor.stopping.criterion import Criterion
from monitor.stopping.registry import CRITERIA
from monitor.stopping.schedule import Schedule


def _keys_of(kinds: Iterable[type[Criterion]]) -> type[Section]:
    """Make a section that has the keys of these criteria, and nothing else of theirs."""
    keys: dict[str, Any] = {}
    for kind in kinds:
        keys |= {key: (field.annotation, field) for key, field in kind.model_fields.items()}
    return create_model("Keys", __base__=Section, **keys)


_BayesFactorKeys: Any = _keys_of(kind for kind in CRITERIA if not kind.needs_posterior)
_PosteriorKeys: Any = _keys_of(kind for kind in CRITERIA if kind.needs_posterior)


class WithCriteria(Section):
    """A section that has the keys of every criterion."""

    @cached_property
    def criteria(self) -> list[Criterion]:
        """The criteria that it turns on, in the order of their ranks."""
        return [criterion for criterion in self._every_criterion() if criterion.cuts()]

    @cached_property
    def criterion_keys(self) -> dict[str, Any]:
        """Their keys. One that is not written out is false while a criterion is on that turns it off."""
        keys = {key: getattr(self, key) for kind in CRITERIA for key in kind.model_fields}
        return keys | {key: False for key in self._turned_off if keys[key] is None}

    def criterion_keys_at_default(self) -> list[str]:
        """Name the keys that only spell out a default."""
        keys = [key for criterion in self._every_criterion() for key in criterion.keys_at_default()]
        keys = [key for key in keys if key not in self._turned_off]
        return keys + [key for key in self._turned_off if getattr(self, key) is False]

    @cached_property
    def _turned_off(self) -> set[str]:
        turning = [kind.read_from(vars(self)) for kind in CRITERIA if kind.turns_off]
        return {key for criterion in turning if criterion.cuts() for key in criterion.turns_off}

    def _every_criterion(self) -> list[Criterion]:
        return [kind.read_from(self.criterion_keys) for kind in CRITERIA]

    @model_validator(mode="after")
    def _suits_every_criterion(self) -> Self:
        self._every_criterion()  # each checks its own keys as it reads them
        return self


# A protocol is written out, and the form is laid out, with the keys of the last of these first.
class Stopping(WithCriteria, Binding, Combining, _PosteriorKeys, Schedule, _BayesFactorKeys):  # type: ignore[misc]
    def keys_at_default(self, group_counts: Collection[int]) -> list[str]:
        """Name the keys that only spell out a default, for hypotheses with these numbers of groups."""
        return self.minimums_at_default(group_counts) + self.criterion_keys_at_default()


class OwnStopping(WithCriteria, _PosteriorKeys, _BayesFactorKeys):  # type: ignore[misc]
    """A hypothesis's own rule. If it has any criterion's key, it takes the place of all the study's criteria."""

    alone: bool = False
    """Whether its verdict stops the study by itself. The others then do not wait for it either."""

    @property
    def has_criteria(self) -> bool:
        return any(getattr(self, key) is not None for key in self.criterion_keys)
