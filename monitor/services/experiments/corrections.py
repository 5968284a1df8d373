"""Changes made by hand. They lie on top of the files, and each needs a reason."""

from collections.abc import Iterable, Iterator, Mapping

from monitor import events
from monitor.errors import BadArgument, Conflict, Refusal, suggest
from monitor.intake import limits
from monitor.intake.observe.observer import IDS_AT_ONCE, observer_of
from monitor.intake.observe.trials import rows_like, trial_of
from monitor.intake.problems import Problem
from monitor.intake.reconcile.receiver import Received
from monitor.intake.records import THIS_EVENT, Record, Revision, TrialCorrection, length, without
from monitor.notation.faults import Fault
from monitor.notation.values import fold, spelt
from monitor.progress import in_parts
from monitor.services.context import Context
from monitor.services.experiments import ids, measure_limits
from monitor.services.people.access import Access, Actor, changing, read_reason
from monitor.store.lookalikes import is_text
from monitor.store.revisions import NewRevisions


def correct(
    context: Context,
    actor: Actor,
    name: str,
    typed_id: str,
    values: Mapping[str, str],
    reason: str | None,
    *,
    trial: int | None = None,
) -> None:
    """Set columns or measures of one observation, or columns of one of its trials. An empty value makes one missing.

    Trials are numbered from 1, through all of the id's stored rows.
    """
    with changing(context, actor, name) as access:
        id_, old = _stored(access, typed_id)
        if not values:
            raise BadArgument("values", "give at least one column and its right value.")
        if "filtered" in old:
            raise Conflict(
                "That id fails `where`, so none of its values are stored. Correct its file, and send it again."
            )
        new = without(old, "held")
        if trial is None:
            by_hand = {fold(column): _read_value(access, id_, column, text) for column, text in values.items()}
            new["by_hand"] = old.get("by_hand", {}) | by_hand
        else:
            new["trials_by_hand"] = _with_trial_corrected(access, old, trial, values)
        revise(access, events.Correction(revised=1), [Revision(id_, new, old)], reason)


def set_excluded(context: Context, actor: Actor, name: str, typed_id: str, excluded: bool, reason: str | None) -> None:
    with changing(context, actor, name) as access:
        id_, old = _stored(access, typed_id)
        if ("excluded" in old) == excluded:
            raise Conflict(f"That observation is {'already' if excluded else 'not'} excluded by hand.")
        new = without(old, "held") | {"excluded": True} if excluded else without(old, "excluded")
        revise(access, events.Exclusion(excluded=excluded, revised=1), [Revision(id_, new, old)], reason)


def revise(access: Access, event: events.Revising, revisions: Iterable[Revision], reason: str | None) -> int:
    """Append the event with its revisions and its reason, unless the protocol cannot use one of their values.

    Returns how many revisions there were.
    """
    new = NewRevisions(_observed(access, revisions), access.protocol, access.ledger.codec)
    event = event.model_copy(update={"revised": new.count, "reason": read_reason(reason)})
    access.ledger.append(event, access.actor.name, new)
    return new.count


def _observed(access: Access, revisions: Iterable[Revision]) -> Iterator[Received]:
    for part in in_parts(revisions, IDS_AT_ONCE):
        observed = observer_of(access.protocol).observe([revision.record for revision in part])
        faults = [(i, own[0]) for i, own in observed.faults.items()] + list(observed.out_of_range())
        for i, fault in faults:
            if "cells" in part[i].record and "excluded" not in part[i].record:
                raise _refusal(access, part[i].id, fault)
        for (id_, record, previous), standings in zip(part, observed.standings, strict=True):
            yield Received(Revision(id_, record | {"corrected": THIS_EVENT}, previous), standings)


def _stored(access: Access, typed_id: str) -> tuple[str, Record]:
    id_ = ids.the_one(ids.with_data(access, typed_id))
    return id_, access.ledger.latest([id_])[id_]


def _read_value(access: Access, id_: str, column: str, typed: str) -> str:
    columns = access.protocol.columns
    name = fold(column)
    if name not in columns.correctable and not _holds_for_all_trials(access, id_, name):
        of_a_trial = " To correct it in one trial, give that trial's number." if name in columns.trial else ""
        raise _no_such_column(column, [columns.spelling[one] for one in columns.correctable], of_a_trial)
    text = _one_line(typed)
    if name in columns.summaries:
        value = observer_of(access.protocol).readers[name][text]
        fault = measure_limits.fault_in(columns, name, value)
        if fault:
            raise _refusal(access, id_, fault)
    return text


def _holds_for_all_trials(access: Access, id_: str, name: str) -> bool:
    """Say whether a column that is taken row by row came once for this id, as a survey's answer does."""
    record = access.ledger.latest([id_])[id_]
    is_in_trials = any(name in session["columns"] for session in record.get("trials", ()))
    return name in access.protocol.columns.trial and name in record.get("cells", ()) and not is_in_trials


def _with_trial_corrected(
    access: Access, record: Record, trial: int, values: Mapping[str, str]
) -> list[TrialCorrection]:
    """Give the id's corrections of trials, with these in the place of any earlier ones of the same cells."""
    columns = access.protocol.columns
    readers = observer_of(access.protocol).readers
    sessions = record.get("trials", [])
    trials = [(position, row) for position, session in enumerate(sessions) for row in range(length(session))]
    if not 1 <= trial <= len(trials):
        raise BadArgument("trial", "that id has no stored trial with that number. Its page numbers them from 1.")
    position, row = trials[trial - 1]
    cells = {name: own[row] for name, own in sessions[position]["columns"].items()}
    correctable = [name for name in columns.correctable_in_a_trial if name in cells]

    found = record.get("trials_by_hand", [])
    for column, typed in values.items():
        name = fold(column)
        if name not in correctable:
            raise _no_such_column(column, [columns.spelling[one] for one in correctable])
        # A cell that is blank may yet be filled in, so only the others tell the trial.
        telling = {name: cells[name]} | {one: text for one, text in cells.items() if readers[one][text] is not None}
        earlier_alike = rows_like(telling, sessions, readers).index((position, row))
        found = [one for one in found if one["column"] != name or trial_of(one, sessions, readers) != (position, row)]
        found.append(TrialCorrection(row=telling, earlier_alike=earlier_alike, column=name, text=_one_line(typed)))
    return found


def _no_such_column(column: str, settable: list[str], advice: str = "") -> BadArgument:
    hint = advice or suggest(column, settable)
    return BadArgument("values", f"{column[:80]!r} is not one of: {', '.join(settable)}.{hint}")


def _one_line(typed: str) -> str:
    if len(typed) > limits.CELL_CHARACTERS or not is_text(typed):
        raise BadArgument("values", "a value must be one short line of text.")
    return typed.strip()


def _refusal(access: Access, id_: str, fault: Fault) -> Refusal:
    column = access.protocol.columns.spelling.get(fault.column, fault.column)
    problem = Problem(
        fault.complaint, fault.remedy, id=id_, column=column, value=spelt(fault.value), expected=fault.expected
    )
    return Refusal(str(problem.blinded() if access.blind else problem))
