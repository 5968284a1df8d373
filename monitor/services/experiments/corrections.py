"""Changes made by hand. They lie on top of the files, and each needs a reason."""

from collections.abc import Mapping

from monitor import events
from monitor.errors import BadArgument, Conflict, Refusal, suggest
from monitor.intake import limits
from monitor.intake.observations import Observer, observer_of
from monitor.intake.problems import Problem
from monitor.intake.records import Record, Revision
from monitor.intake.rows import range_fault
from monitor.notation.faults import Fault
from monitor.notation.values import fold, spelt
from monitor.services.context import Context
from monitor.services.experiments import ids, measure_limits
from monitor.services.people.access import Access, Actor, changing, read_reason
from monitor.store.lookalikes import is_text


def correct(
    context: Context, actor: Actor, name: str, typed_id: str, values: Mapping[str, str], reason: str | None
) -> None:
    """Set columns or measures of one observation. An empty value makes one missing."""
    with changing(context, actor, name) as access:
        id_, old = _stored(access, typed_id)
        if not values:
            raise BadArgument("values", "give at least one column and its right value.")
        by_hand = {fold(column): _read_value(access, id_, column, text) for column, text in values.items()}
        new = old.copy()
        new["by_hand"] = old.get("by_hand", {}) | by_hand
        revise(access, events.Correction(revised=1), [Revision(id_, new, old)], reason)


def set_excluded(context: Context, actor: Actor, name: str, typed_id: str, excluded: bool, reason: str | None) -> None:
    with changing(context, actor, name) as access:
        id_, old = _stored(access, typed_id)
        if ("excluded" in old) == excluded:
            raise Conflict(f"That observation is {'already' if excluded else 'not'} excluded by hand.")
        new = old.copy()
        if excluded:
            new["excluded"] = True
        else:
            del new["excluded"]
        revise(access, events.Exclusion(excluded=excluded, revised=1), [Revision(id_, new, old)], reason)


def revise(access: Access, event: events.Revising, revisions: list[Revision], reason: str | None) -> None:
    """Append the event with its revisions and its reason, unless the protocol cannot use one of their values."""
    observer = observer_of(access.protocol)
    observations = observer.each(revision.record for revision in revisions)
    for (id_, record, _), observation in zip(revisions, observations, strict=True):
        record["corrected"] = access.ledger.head_number + 1
        if "cells" not in record:
            continue  # a withdrawal has left the id with no data
        faults = observation.faults or _out_of_range(observer, record)
        if faults:
            raise _refusal(access, id_, faults[0])
    event = event.model_copy(update={"reason": read_reason(reason)})
    access.ledger.append(event, access.actor.name, revisions)


def _stored(access: Access, typed_id: str) -> tuple[str, Record]:
    id_ = ids.the_one(ids.with_data(access, typed_id))
    return id_, access.ledger.records([id_])[id_]


def _read_value(access: Access, id_: str, column: str, typed: str) -> str:
    columns = access.protocol.columns
    name = fold(column)
    if name not in columns.shown:
        settable = [columns.spelling[shown] for shown in columns.shown]
        hint = suggest(column, settable)
        raise BadArgument("values", f"{column[:80]!r} is not one of: {', '.join(settable)}.{hint}")
    if len(typed) > limits.CELL_CHARACTERS or not is_text(typed):
        raise BadArgument("values", "a value must be one short line of text.")
    text = typed.strip()
    if name in columns.measures:
        value = observer_of(access.protocol).readers[name][text]
        fault = measure_limits.fault_in(columns, name, value)
        if fault:
            raise _refusal(access, id_, fault)
    return text


def _out_of_range(observer: Observer, record: Record) -> list[Fault]:
    """A measure may have its column's name, but a sum or a count does not have that column's range."""
    columns = observer.columns
    faults = [
        range_fault(name, observer.readers[name][text], columns.ranges[name])
        for name, text in record.get("by_hand", {}).items()
        if name in columns.ranges and name not in columns.measures
    ]
    return [fault for fault in faults if fault]


def _refusal(access: Access, id_: str, fault: Fault) -> Refusal:
    column = access.protocol.columns.spelling[fault.column]
    problem = Problem(
        fault.complaint, fault.remedy, id=id_, column=column, value=spelt(fault.value), expected=fault.expected
    )
    return Refusal(str(problem.blinded() if access.blind else problem))
