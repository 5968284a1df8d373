"""For `estimate`, each row is a fit to all data so far. An old one that came late would pass for the newest."""

from collections.abc import Iterator

from monitor.intake.observations import observer_of
from monitor.intake.problems import Problem
from monitor.intake.receiver import Stored
from monitor.intake.records import Revision
from monitor.protocol import Protocol, hypotheses

_REMEDY = "Put the fits in order, or name that column as `order_by`. If n has really fallen, send it with a reason."


def out_of_order(protocol: Protocol, stored: Stored, revisions: list[Revision]) -> Iterator[Problem]:
    if not (fitted := [(i, h) for i, h in enumerate(protocol.hypotheses) if isinstance(h, hypotheses.Estimate)]):
        return
    known = stored.current()
    records = known | {id_: record for id_, record, _ in revisions}
    standings = [observation.standings for observation in observer_of(protocol).each(records.values())]
    for i, hypothesis in fitted:
        last = 0.0
        for id_, own in zip(records, standings, strict=True):
            if (entry := own[i].entry) is not None:
                if entry[2] < last and id_ not in known:
                    complaint = f"this fit is of fewer observations ({entry[2]:g}) than the one before it ({last:g})."
                    yield Problem(complaint, _REMEDY, id=id_, column=hypothesis.n, needs_reason=True)
                last = entry[2]
