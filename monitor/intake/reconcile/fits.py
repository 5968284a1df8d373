"""Where each row is a fit to all data so far, an old one that came late would pass for the newest."""

from collections.abc import Iterator

from monitor.intake.observe.observer import observer_of
from monitor.intake.problems import Problem, Problems
from monitor.intake.reconcile.receiver import Received
from monitor.intake.reconcile.stored import Stored
from monitor.protocol import Protocol

_REMEDY = "Put the fits in order, or name that column as `order_by`. If n has really fallen, send it with a reason."


def in_order(
    received: Iterator[Received], protocol: Protocol, stored: Stored, problems: Problems
) -> Iterator[Received]:
    """Pass on what is received, and then report each new fit whose n is below that of the one before it."""
    known = stored.current()
    observations = observer_of(protocol).each(known.values())
    standings = {id_: observation.standings for id_, observation in zip(known, observations, strict=True)}
    for one in received:
        standings[one.revision.id] = one.standings
        yield one

    for i, hypothesis in enumerate(protocol.hypotheses):
        if not hypothesis.cumulative_n:
            continue
        position = hypothesis.numbers.index(hypothesis.cumulative_n)
        last = 0.0
        for id_, own in standings.items():
            entry = own[i].entry
            if entry is None:
                continue
            n = entry[position]
            if n < last and id_ not in known:
                complaint = f"this fit is of fewer observations ({n:g}) than the one before it ({last:g})."
                problems.add(Problem(complaint, _REMEDY, id=id_, column=hypothesis.cumulative_n, needs_reason=True))
            last = n
