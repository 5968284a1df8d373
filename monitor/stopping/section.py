"""The `[stopping]` section of a protocol: the keys of the schedule, of every criterion and of combining."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Self

from pydantic import create_model, model_validator

from monitor.notation.fields import Section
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


# A protocol is written out, and the form is laid out, with the keys of the last of these first.
class Stopping(Combining, _PosteriorKeys, Schedule, _BayesFactorKeys):  # type: ignore[misc]
    @cached_property
    def criteria(self) -> list[Criterion]:
        """The criteria that the protocol turns on, in the order of their ranks."""
        return [criterion for criterion in self._every_criterion() if criterion.cuts()]

    @property
    def on_the_posterior(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.needs_posterior]

    def keys_at_default(self, group_counts: Collection[int]) -> list[str]:
        """Name the keys that only spell out a default, for hypotheses with these numbers of groups."""
        keys = self.minimums_at_default(group_counts)
        for criterion in self._every_criterion():
            keys += criterion.keys_at_default()
        return keys

    def _every_criterion(self) -> list[Criterion]:
        return [kind.read_from(self) for kind in CRITERIA]

    @model_validator(mode="after")
    def _suits_every_criterion(self) -> Self:
        self._every_criterion()  # each checks its own keys as it reads them
        return self
