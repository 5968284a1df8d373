"""Where each row is a fit to all data so far, an old one that came late would pass for the newest."""

from collections.abc import Iterator

from monitor.intake.observations import observer_of
from monitor.intake.problems import Problem
from monitor.intake.receiver import Stored
from monitor.intake.records import Revision
from monitor.protocol import Protocol

_REMEDY = "Put the fits in order, or name that column as `order_by`. If n has really fallen, send it with a reason."


def out_of_order(protocol: Protocol, stored: Stored, revisions: list[Revision]) -> Iterator[Problem]:
    if not any(hypothesis.cumulative_n for hypothesis in protocol.hypotheses):
        return
    known = stored.current()
    records = known | {id_: record for id_, record, _ in revisions}
    standings = [observation.standings for observation in observer_of(protocol).each(records.values())]
    for i, hypothesis in enumerate(protocol.hypotheses):
        if not hypothesis.cumulative_n:
            continue
        position = hypothesis.numbers.index(hypothesis.cumulative_n)
        last = 0.0
        for id_, own in zip(records, standings, strict=True):
            entry = own[i].entry
            if entry is None:
                continue
            n = entry[position]
            if n < last and id_ not in known:
                complaint = f"this fit is of fewer observations ({n:g}) than the one before it ({last:g})."
                yield Problem(complaint, _REMEDY, id=id_, column=hypothesis.cumulative_n, needs_reason=True)
            last = n
