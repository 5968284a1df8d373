"""All that is stored of one id, and what the protocol makes of it."""

from dataclasses import dataclass

from monitor import events
from monitor.errors import NotFound
from monitor.intake.observe.explanations import Explanation, corrected_cells
from monitor.intake.observe.observer import Observation, observer_of
from monitor.intake.observe.trials import own_text
from monitor.intake.records import Record
from monitor.notation.values import Value
from monitor.protocol import Protocol
from monitor.services.experiments import ids
from monitor.services.reading.view import View


@dataclass(frozen=True)
class Participant:
    id: str
    observation: Observation
    values: dict[str, Value | None]
    """Its columns and measures, as the protocol spells them."""
    explanation: Explanation
    by_hand: list[str]
    """A sentence for each change by hand that lies on top of its files."""
    changes: list[events.Event]
    """The events that corrected or excluded it, oldest first."""


def participant(view: View, typed_id: str) -> Participant:
    ledger = view.unblinded_ledger()
    if not typed_id.strip():
        raise NotFound(ids.NO_SUCH_ID)
    found = dict(view.observations(id_=typed_id)[0])
    id_ = ids.the_one(found)
    versions = ledger.versions([id_])[id_]
    record = versions[-1].record
    columns = view.protocol.columns
    return Participant(
        id=id_,
        observation=found[id_],
        values={columns.spelling[name]: found[id_].values.get(name) for name in columns.shown},
        explanation=Explanation(view.protocol, record),
        by_hand=_by_hand(view.protocol, record),
        changes=[view.event(one.event) for one in versions if one.record.get("corrected") == one.event],
    )


def _by_hand(protocol: Protocol, record: Record) -> list[str]:
    columns = protocol.columns
    sentences = ["It is excluded by hand."] if "excluded" in record else []
    for name, text in record.get("by_hand", {}).items():
        sent = "" if name in columns.measures else f", where the files have {own_text(record, name) or 'a blank'}"
        sentences.append(f"{columns.spelling.get(name, name)} is set to {text or 'a blank'}{sent}.")
    for cell in corrected_cells(record, observer_of(protocol).readers):
        change = f"{cell.column} is set to {cell.corrected or 'a blank'}"
        if cell.trial is None:
            sentences.append(f"In a trial that the files no longer have, {change}. That has no effect.")
        else:
            sentences.append(f"In trial {cell.trial}, {change}, where the file has {cell.sent or 'a blank'}.")
    return sentences
