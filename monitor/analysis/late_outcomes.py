"""Outcomes that arrive late. Reaching `max_n` stops enrolment, and they get a last look when they are in."""

from dataclasses import replace
from typing import Any, NamedTuple

from monitor.analysis.arrivals import Queue, read_on
from monitor.analysis.history import History, place_of
from monitor.analysis.judging import Judge
from monitor.analysis.state import Decision
from monitor.intake.observe.standings import ANALYSED, AWAITING
from monitor.notation.values import fold
from monitor.protocol import Protocol


class FollowUps(NamedTuple):
    """Those of one hypothesis, from the participants who were enrolled by the stop."""

    due: int
    last_place: int
    """That of the last to arrive so far, or of the stop if that came later."""
    are_late: bool
    """Whether those that are due were planned to come later, and are not merely missing."""


def awaited(decision: Decision, protocol: Protocol, history: History) -> Decision:
    """Take back the verdicts of the hypotheses whose outcomes are late. The evidence plays no part in that."""
    if len(protocol.hypotheses) == 1 and not protocol.stopping.count:
        return decision
    found = _follow_ups(protocol, history, decision.event, decision.place)
    if not protocol.stopping.count:
        del found[protocol.lead.name]  # it has all the observations that were planned
    due = {name: own.due for name, own in found.items() if own.are_late}

    def others(by_name: dict[str, Any]) -> dict[str, Any]:
        return {name: own for name, own in by_name.items() if name not in due}

    return replace(
        decision,
        verdicts=others(decision.verdicts),
        n=others(decision.n),
        points=others(decision.points or {}),
        follow_ups_due=due,
    )


def looked_at(judge: Judge, decision: Decision, history: History, event: int, *, is_the_end: bool) -> Decision:
    """Give its last look to each hypothesis whose follow-ups are in, or to all at closing or at the deadline."""
    found = _follow_ups(judge.protocol, history, event, decision.place)
    decision = replace(decision, follow_ups_due={name: found[name].due for name in decision.follow_ups_due})
    for course in judge.courses:
        name = course.hypothesis.name
        if name not in decision.follow_ups_due or course.awaited:
            continue
        if not found[name].due:
            decision = judge.with_last_look(decision, course, found[name].last_place)
        elif is_the_end:
            decision = judge.with_last_look(decision, course, place_of(event))
    return decision


def _follow_ups(protocol: Protocol, history: History, event: int, stop: int) -> dict[str, FollowUps]:
    """Say how each hypothesis stands after this event. `stop` is the place at which enrolment stopped."""
    queue = read_on(protocol, history, event, with_enrolment=True)
    standings = queue.standings(-1)
    enrolled = [id_ for id_, place in queue.places[-1].items() if place <= stop and standings[id_].status == ANALYSED]
    return {
        hypothesis.name: _of_hypothesis(protocol, queue, position, enrolled, stop)
        for position, hypothesis in enumerate(protocol.hypotheses)
    }


def _of_hypothesis(protocol: Protocol, queue: Queue, position: int, enrolled: list[str], stop: int) -> FollowUps:
    standings = queue.standings(position)
    due = [id_ for id_ in enrolled if standings[id_].status == AWAITING]
    places = [queue.places[position].get(id_, stop) for id_ in enrolled]

    # The newest participant cannot yet have an outcome that takes time. A gap among the earlier ones is missing data.
    later = set(map(fold, protocol.data.later))
    is_listed = not later.isdisjoint(protocol.columns.needed_by(position))
    are_late = bool(due) and (is_listed or due[-1] == enrolled[-1])
    return FollowUps(len(due), max([stop, *places]), are_late)
