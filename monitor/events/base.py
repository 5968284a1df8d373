"""What every event has, and the marks that say how each of its fields is stored and who may see it."""

from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict

from monitor.blinding import Visible, visible_fields

T = TypeVar("T")

_DETAIL = "detail"
_OF_THE_PROTOCOL = "of the protocol"

Detail = Annotated[T, _DETAIL]
"""A detail is stored beside the chain, so that an erasure can destroy it, and is then None.

Any other field is a fact. It stays for good, so it must never hold a participant's id or values.
"""

OfTheProtocol = Annotated[T, _OF_THE_PROTOCOL]
"""A blind owner or analyst may see this field, since they may read the protocol. A collector may not."""


class Part(BaseModel):
    """An event, or a group of fields within one. It knows which fields it was given, and only those are stored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def for_the_blind(self, *, with_protocol: bool = False) -> Self:
        """Return a copy without the hidden fields. Reading one gives its default, or else raises AttributeError."""
        names = visible_fields(type(self))
        if with_protocol:
            names += _marked(type(self), _OF_THE_PROTOCOL)
        kept = {}
        for name in self.model_fields_set.intersection(names):
            value = getattr(self, name)
            if isinstance(value, Part):
                value = value.for_the_blind(with_protocol=with_protocol)
            kept[name] = value
        return cast(Self, type(self).model_construct(**kept))


class Event(Part):
    """One step in an experiment's audit trail. The ledger fills in these five fields when it appends the event."""

    kind: ClassVar[str]
    """The name under which it is stored."""
    known_to_the_blind: ClassVar[bool] = False
    """Whether the blind may know that it happened."""

    number: Visible[int] = 0
    actor: Visible[str] = ""
    at: Visible[str] = ""
    hash: Visible[str] = ""
    has_revisions: bool = False
    """Whether it changed any observation's record."""

    @property
    def head(self) -> str:
        """What to note down in order to check later that nothing up to here was removed or rewritten."""
        return f"{self.number}:{self.hash}"

    @property
    def needs_analysis(self) -> bool:
        return False

    @classmethod
    def fact_names(cls) -> tuple[str, ...]:
        return _fact_names(cls)

    @classmethod
    def detail_names(cls) -> tuple[str, ...]:
        return _marked(cls, _DETAIL)

    @classmethod
    def has_hidden_facts(cls) -> bool:
        return not cls.known_to_the_blind or not set(cls.fact_names()) <= set(visible_fields(cls))

    def facts_as_json(self) -> dict[str, Any]:
        """Return the facts as they are stored. One that is optional is left out when it is None."""
        fields = type(self).model_fields
        facts = self.model_dump(include=set(self.fact_names()), exclude_unset=True)
        return {name: value for name, value in facts.items() if value is not None or fields[name].is_required()}

    def details_as_json(self) -> dict[str, Any]:
        details = self.model_dump(include=set(self.detail_names()), exclude_unset=True)
        if "reason" in details:
            details["reason"] = details.pop("reason")  # it is declared first, by inheritance, but is stored last
        return details

    def as_json(self) -> dict[str, Any]:
        """Return the event as the API and `monitor audit --json` give it."""
        return {
            "number": self.number,
            "kind": self.kind,
            "actor": self.actor,
            "at": self.at,
            "hash": self.hash,
            "facts": self.facts_as_json(),
            "details": self.details_as_json(),
        }


class Reasoned(Event):
    """An event for which someone can give a reason. An erasure looks through every such reason."""

    reason: Detail[str | None] = None

    @property
    def reason_was_erased(self) -> bool:
        return self.reason is None and "reason" in self.model_fields_set


class Alerted(Event):
    """An event of which channels can be told. Its alert is written in `services/pipeline/alert_messages.py`."""


class Analysable(Event):
    """An event that can bear on the results. Unless its class says otherwise, it does so when it changes data."""

    @property
    def needs_analysis(self) -> bool:
        return self.has_revisions


@cache
def _marked(cls: type[Part], mark: str) -> tuple[str, ...]:
    return tuple(name for name, field in cls.model_fields.items() if mark in field.metadata)


@cache
def _fact_names(cls: type[Event]) -> tuple[str, ...]:
    others = {*Event.model_fields, *cls.detail_names()}
    return tuple(name for name in cls.model_fields if name not in others)
