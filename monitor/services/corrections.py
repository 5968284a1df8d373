"""Changes made by hand. They lie on top of the files, and each needs a reason."""

from collections.abc import Mapping
from typing import Any

from monitor.errors import BadArgument, Conflict, NotFound, Refusal, suggest
from monitor.intake import limits
from monitor.intake.observations import observer_of
from monitor.intake.problems import Problem
from monitor.intake.records import Record, Revision
from monitor.intake.rows import range_fault
from monitor.protocol.values import fold, spelt
from monitor.services.access import Access, Actor, changing, read_reason
from monitor.services.context import Context
from monitor.store.chain import Kind

NO_SUCH_ID = "The experiment has no observation with that id. Ids are text: 007 is not 7."


def correct(context: Context, actor: Actor, name: str, id_: str, values: Mapping[str, str], reason: str | None) -> None:
    """Set columns or measures of one observation. An empty value makes one missing."""
    with changing(context, actor, name) as access:
        columns, old = access.protocol.columns, _stored_record(access, id_)
        settable = [columns.spelling[column] for column in columns.shown]
        if not values:
            raise BadArgument("values", "give at least one column and its right value.")
        for column, text in values.items():
            if fold(column) not in map(fold, settable):
                raise BadArgument(
                    "values", f"{column[:80]!r} is not one of: {', '.join(settable)}.{suggest(column, settable)}"
                )
            if len(text) > limits.CELL_CHARACTERS or not text.isprintable():
                raise BadArgument("values", "a value must be one short line of text.")
        new = old.copy()
        new["by_hand"] = old.get("by_hand", {}) | {fold(column): text.strip() for column, text in values.items()}
        revise(access, Kind.CORRECTION, {}, [Revision(id_, new, old)], reason)


def set_excluded(context: Context, actor: Actor, name: str, id_: str, excluded: bool, reason: str | None) -> None:
    with changing(context, actor, name) as access:
        old = _stored_record(access, id_)
        if ("excluded" in old) == excluded:
            raise Conflict(f"That observation is {'already' if excluded else 'not'} excluded by hand.")
        new = old.copy()
        new["excluded"] = True
        if not excluded:
            del new["excluded"]
        revise(access, Kind.EXCLUSION, {"excluded": excluded}, [Revision(id_, new, old)], reason)


def _stored_record(access: Access, id_: str) -> Record:
    record = access.ledger.records([id_]).get(id_) if id_.isprintable() else None
    if record is None or "cells" not in record:
        raise NotFound(NO_SUCH_ID)
    return record


def revise(access: Access, kind: Kind, facts: dict[str, Any], revisions: list[Revision], reason: str | None) -> None:
    observer, ledger = observer_of(access.protocol), access.ledger
    observations = observer.each(revision.record for revision in revisions)
    for (id_, record, _), observation in zip(revisions, observations, strict=True):
        record["corrected"] = ledger.head_number + 1
        if "cells" not in record:
            continue
        by_hand, ranges = record.get("by_hand", {}), observer.columns.ranges
        out_of_range = (range_fault(c, observer.readers[c][by_hand[c]], ranges[c]) for c in by_hand if c in ranges)
        for column, value, complaint, mend, expected in [*observation.faults, *filter(None, out_of_range)]:
            problem = Problem(
                complaint, mend, None, None, id_, observer.columns.spelling[column], spelt(value), expected=expected
            )
            raise Refusal(str(problem.blinded() if access.blind else problem))
    ledger.append(
        kind, access.actor.name, facts | {"revised": len(revisions)}, {"reason": read_reason(reason)}, revisions
    )
