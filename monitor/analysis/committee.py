"""What a committee changes in the step: a rule that is not binding only recommends, and a choice can stop the study.

While a recommendation waits, the looks go on as if there were none, so that the blind notice nothing.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.analysis.history import place_of
from monitor.analysis.judging import Held, Judge
from monitor.analysis.state import Decision, Deliberation, Recommendation, State
from monitor.stats.arrays import Ints
from monitor.stopping.registry import NO_VERDICT

STOP = "committee-stop"
CONTINUE = "committee-continue"

JudgeAsOf = Callable[[int], Judge]
"""It gives the judge of the data as they now are, but with follow-up only as far as the event with this number."""


def first_stop(judge: Judge, held: Held) -> int | None:
    """Return the index of the first of these looks that makes a decision, if any does."""
    if judge.protocol.stopping.binding:
        return judge.first_stop(held)
    return int(held.is_last.argmax()) if held.is_last.any() else None


def look_of_a_stop(judge: Judge, state: State, event: int, as_of: JudgeAsOf) -> tuple[Judge, Held]:
    """The committee stops at the look that recommended it, or else on all the data. Return that with its judge."""
    followed = _to_follow(judge, state)
    if followed is None:
        look = _look_at(judge, place_of(event))
        if judge.awaits_files:  # those whose files are awaited have come too
            look = look._replace(counts=np.maximum(look.counts, state.passed))
        return judge, look
    then = as_of(followed.event)
    return then, _look_at(then, followed.place)


def event_of_its_look(decision: Decision, state: State) -> int:
    followed = state.deliberation.recommendation
    return followed.event if followed and decision.recommended else decision.event


def as_its_own(judge: Judge, state: State, decision: Decision) -> Decision:
    """Mark a decision as the committee's. Only the rule gives verdicts, so without a recommendation there are none."""
    if _to_follow(judge, state):
        return replace(decision, by_committee=True, recommended=True)
    return replace(decision, by_committee=True, verdicts=dict.fromkeys(decision.verdicts, NO_VERDICT.name))


def deliberation(
    judge: Judge, state: State, decision: Decision | None, looks: Ints, event: int, kind: str, as_of: JudgeAsOf | None
) -> Deliberation:
    """Say what is before the committee after an event, which held these looks and left this decision.

    `as_of` is given if the event may have changed the past.
    """
    if kind in (CONTINUE, "reopening"):
        return Deliberation()
    now = replace(state.deliberation, withdrawn=None)
    if state.decision is None:
        if now.recommendation and as_of:
            now = _reviewed(as_of(now.recommendation.event), now.recommendation)
        if not now.recommendation and not judge.protocol.stopping.binding:
            before_the_last = judge.looks_at(looks[:-1] if decision else looks)
            now = replace(_first_recommendation(judge, before_the_last, event), withdrawn=now.withdrawn)
    # Nothing redraws the look once there is a decision, so its numbers must not stay for an erasure to miss.
    return replace(now, points={}) if decision else now


def _to_follow(judge: Judge, state: State) -> Recommendation | None:
    """While files are awaited, nobody knows whether the recommending look still meets the rule."""
    return None if judge.awaits_files else state.deliberation.recommendation


def _reviewed(judge: Judge, made: Recommendation) -> Deliberation:
    """After a change, a recommendation stands only if its look gives the same again. It may give another."""
    if judge.protocol.stopping.binding:
        return Deliberation(withdrawn=made)
    if judge.awaits_files:
        return Deliberation(made)
    now = _first_recommendation(judge, _look_at(judge, made.place), made.event)
    return now if now.recommendation == made else replace(now, withdrawn=made)


def _first_recommendation(judge: Judge, held: Held, event: int) -> Deliberation:
    first = judge.first_stop(held)
    if first is None:
        return Deliberation()
    found = judge.decision(event, held.part(slice(first, first + 1)), by_closing=False)
    verdicts = {course.hypothesis.name: found.verdicts[course.hypothesis.name] for course in judge.deciding}
    return Deliberation(
        Recommendation(event, found.place, found.stopped_at, found.in_events, verdicts), found.points or {}
    )


def _look_at(judge: Judge, place: int) -> Held:
    return judge.last_look_at(place)._replace(is_last=np.array([False]))
