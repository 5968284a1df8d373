"""Follow-up that grows is new data about people who were counted already. It changes nothing of earlier looks."""

from dataclasses import replace

from monitor.analysis.arrivals import Arrivals, Queue
from monitor.analysis.history import History
from monitor.intake.observe.observer import IDS_AT_ONCE
from monitor.intake.observe.standings import is_only_followed_up
from monitor.progress import in_parts
from monitor.protocol import Protocol


def applies_to(protocol: Protocol) -> bool:
    """Say whether any hypothesis has follow-up."""
    return any(hypothesis.follow_up for hypothesis in protocol.hypotheses)


def is_all_that_changed(protocol: Protocol, history: History, event: int) -> bool:
    """Say whether a batch only brings newcomers, and longer follow-up of those who had come."""
    for part in in_parts(history.revisions(protocol, event, event), IDS_AT_ONCE):
        earlier = history.before(protocol, [id_ for _, id_, _ in part], event)
        for _, id_, now in part:
            if now.is_correction or now.standings is None:
                return False
            before = earlier[id_].standings if id_ in earlier else None
            if before and not is_only_followed_up(protocol.hypotheses, before, now.standings):
                return False
    return True


def as_far_as(event: int, protocol: Protocol, history: History, arrivals: list[Arrivals]) -> list[Arrivals]:
    """Return the arrivals as they now are, but without the follow-up that has been added since an event."""
    queue = Queue(len(protocol.hypotheses))
    queue.revise(history.revisions(protocol, last=event))
    shortened = []
    for hypothesis, then, now in zip(protocol.hypotheses, queue.arrivals(), arrivals, strict=True):
        rows = now.rows
        if hypothesis.follow_up:
            earlier = dict(zip(then.places, then.rows, strict=True))
            pairs = zip(now.places, now.rows, strict=True)
            rows = [hypothesis.follow_up.as_far_as(earlier.get(place, row), row) for place, row in pairs]
        shortened.append(replace(now, rows=rows))
    return shortened
