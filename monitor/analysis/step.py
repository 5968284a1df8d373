"""The one pure step: an experiment's state and an event give its next state."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.analysis import committee, extending, follow_up, late_outcomes, thinning, unchanged
from monitor.analysis.arrivals import Arrivals, appended, redrawn
from monitor.analysis.counting import Count
from monitor.analysis.courses import Course
from monitor.analysis.history import History, event_of, place_of
from monitor.analysis.judging import NO_LOOKS, Held, Judge
from monitor.analysis.state import Change, Decision, HypothesisState, State, changed_since
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Ints

_ENDS = ("closing", "deadline")
_ALWAYS_REDRAW = ("amendment", "erasure", "upgrade", committee.STOP)
# A look once held is not held again when an exclusion lowers n. These three start the count afresh.
_RESTART_LOOKS = ("withdrawal", "amendment", "reopening")


@dataclass(frozen=True)
class Input:
    """An event that bears on the results, as the step sees it. `services/record/versions.py` makes it."""

    number: int
    kind: str
    protocol: Protocol
    history: History
    first_protocol: Protocol | None = None
    """The one in force when data first arrived."""
    erased_from: int | None = None
    """For an erasure, the event that first brought the participant."""
    revises: bool = False
    """Whether it gives a new record to any id that was known already."""


@dataclass(frozen=True)
class Step:
    state: State
    looks: int
    decided: bool
    lapsed: bool
    """The recorded decision has just stopped holding."""
    restored: bool
    """A decision that had lapsed holds again."""
    last_looks: tuple[str, ...] = ()
    """The hypotheses that have just got their last look, now that their follow-ups are in."""


def advance(state: State, event: Input) -> Step:
    """Bring the trajectories up to this event, hold the looks that it reaches, and review any decision."""
    # 1. Find what arrived. An event that changes the past redraws every trajectory from its start.
    arrivals, redraw = _arrivals(state, event)
    start = State() if redraw else state

    # 2. Work out the evidence after each arrival.
    judge = _judge(event.protocol, start, arrivals)
    n = int(judge.lead.counts[-1])

    # 3. Note the event if it is a change to the data or the protocol.
    n_reached = n
    if judge.awaits_files and not event.protocol.stopping.count:
        n_reached = max(n, state.passed)  # those whose files are awaited have come too
    changes = state.changes + _changes(event, n_reached, redraw)

    # 4. Apply the stopping rule.
    decision, looks = _apply_rule(judge, state, event, changes, redraw)
    review_with = partial(_as_of, judge, event) if redraw and event.kind != committee.STOP else None
    deliberation = committee.deliberation(judge, state, decision, looks, event.number, event.kind, review_with)
    if decision and decision.follow_ups_due and not judge.awaits_files:
        decision = _with_last_looks(judge, decision, event, changes)

    # 5. Extend each hypothesis's plot and counts. A redrawn plot keeps its old looks, unless they were erased.
    keeps_old_looks = redraw and event.kind != "erasure"
    is_followed_up = redraw and _only_follows_up(state, event)
    hypothesis_states = {}
    for course in judge.courses:
        old = _state_of(course.hypothesis, state)
        if is_followed_up and course.hypothesis.follow_up:
            own = extending.followed_up(judge, course, old, looks, decision)
        else:
            old_looks = thinning.looks_of(old.plot, course.hypothesis) if keeps_old_looks else []
            own = extending.extended(judge, course, old_looks, looks, decision)
        hypothesis_states[course.hypothesis.name] = own

    # 6. Note how far the looks have come, and say what became of the decision.
    counted = judge.count.latest
    passed = _passed(judge, state, event, counted)
    after = State(hypothesis_states, decision, changes, passed, judge.awaits_files, counted, deliberation)
    return _step(state.decision, after, len(looks))


def _passed(judge: Judge, state: State, event: Input, n: int) -> int:
    """While files are awaited the looks stay where they were. When those come, the amendment takes its effect."""
    if judge.awaits_files:
        return state.passed
    files_came = state.awaiting_files and event.kind == "batch"
    if files_came or event.kind in _RESTART_LOOKS:
        return n
    return max(n, state.passed)


def _arrivals(state: State, event: Input) -> tuple[list[Arrivals], bool]:
    """Return each hypothesis's arrivals, and whether they are all that it ever had, and not only the new ones.

    If the rule counts the whole study, its arrivals come last.
    """
    counts_all = event.protocol.stopping.count == "study"
    if event.kind not in _ALWAYS_REDRAW:
        added = appended(event.protocol, event.history, event.number, revises=event.revises, with_enrolment=counts_all)
        if added is not None:
            return added, False
    return redrawn(event.protocol, event.history, event.number, with_enrolment=counts_all), True


def _only_follows_up(state: State, event: Input) -> bool:
    may_only_add = event.kind in ("batch", committee.STOP)
    is_possible = may_only_add and follow_up.applies_to(event.protocol) and not state.awaiting_files
    return is_possible and follow_up.is_all_that_changed(event.protocol, event.history, event.number)


def _state_of(hypothesis: Hypothesis, state: State) -> HypothesisState:
    return state.hypothesis_states.get(hypothesis.name, HypothesisState())


def _judge(protocol: Protocol, start: State, arrivals: list[Arrivals]) -> Judge:
    pairs = zip(protocol.hypotheses, arrivals, strict=False)
    courses = [Course.of(hypothesis, _state_of(hypothesis, start), arrived) for hypothesis, arrived in pairs]
    lead = courses[protocol.hypotheses.index(protocol.lead)]
    enrolled = arrivals[-1] if len(arrivals) > len(courses) else None
    return Judge(protocol, courses, Count.of(protocol, lead, enrolled, start.counted))


def _changes(event: Input, n: int, redraw: bool) -> list[Change]:
    if event.kind not in ("batch", "closing", "upgrade", "look", "deadline", committee.STOP, committee.CONTINUE):
        return [Change(event.number, event.kind, n)]
    own = event.history.revisions(event.protocol, event.number, event.number)
    if redraw and event.kind == "batch" and any(derived.is_correction for _, _, derived in own):
        return [Change(event.number, "correction", n)]
    return []


def _apply_rule(
    judge: Judge, state: State, event: Input, changes: list[Change], redraw: bool
) -> tuple[Decision | None, Ints]:
    """Return the decision as it stands after the event, and the places of the looks that the event held."""
    if event.kind == "reopening":
        return None, NO_LOOKS.places
    if state.decision and redraw:
        return _reviewed(judge, state, state.decision, event, changes), NO_LOOKS.places
    if state.decision:
        return state.decision, NO_LOOKS.places
    if event.kind == committee.STOP:
        then, look = committee.look_of_a_stop(judge, state, event.number, partial(_as_of, judge, event))
        return committee.as_its_own(judge, state, _decision(then, event, look, changes)), NO_LOOKS.places

    held = _looks_due(judge, event, state.passed, redraw)
    stop = committee.first_stop(judge, held)
    if stop is None:
        return None, held.places
    return _decision(judge, event, held.part(slice(stop, stop + 1)), changes), held.places[: stop + 1]


def _looks_due(judge: Judge, event: Input, passed: int, redraw: bool) -> Held:
    end = place_of(event.number)
    if event.kind == "closing":
        return judge.last_look_at(end)
    if event.kind == "upgrade" or judge.awaits_files:
        return NO_LOOKS
    if event.kind == "deadline":
        return judge.last_look_at(end)
    if event.kind == "look":
        return judge.looks_at(np.array([end]))
    has_news = redraw or judge.count.arrived.places or any(course.arrived.places for course in judge.courses)
    return judge.looks(passed, end) if has_news else NO_LOOKS


def _decision(judge: Judge, event: Input, look: Held, changes: list[Change]) -> Decision:
    """Make the decision at a look, and note on it whatever was changed before."""
    decision = judge.decision(event.number, look, by_closing=event.kind == "closing")
    decision.by_deadline = event.kind == "deadline"
    decision = _with_changes(decision, list(decision.verdicts), event, changes)
    ends_enrolment = look.is_last[0] and not (decision.by_closing or decision.by_deadline or decision.in_events)
    return late_outcomes.awaited(decision, event.protocol, event.history) if ends_enrolment else decision


def _with_last_looks(judge: Judge, waiting: Decision, event: Input, changes: list[Change]) -> Decision:
    """A change during follow-up comes before the verdicts that await it, though it comes after the stop."""
    decision = late_outcomes.looked_at(judge, waiting, event.history, event.number, is_the_end=event.kind in _ENDS)
    names = [name for name in decision.last_looks if name not in waiting.last_looks]
    if not names:
        return decision
    if not waiting.verdicts:
        decision = replace(decision, judged_by=event.number)
    return _with_changes(decision, names, event, changes)


def _with_changes(decision: Decision, names: list[str], event: Input, changes: list[Change]) -> Decision:
    """Note what was changed before these hypotheses got their verdicts."""
    first_protocol = event.first_protocol or event.protocol
    without_change = decision.without_change
    if any(change.kind not in ("erasure", "reopening") for change in changes):
        places = {name: decision.place_for(name) for name in names}
        found = {place: unchanged.log_bf10_at(place, first_protocol, event.history) for place in set(places.values())}
        without_change = (without_change or {}) | {name: found[place].get(name) for name, place in places.items()}
    rule_amended = first_protocol.rule_as_written != event.protocol.rule_as_written
    return replace(decision, after_change=bool(changes), rule_amended=rule_amended, without_change=without_change)


def _reviewed(judge: Judge, state: State, recorded: Decision, event: Input, changes: list[Change]) -> Decision:
    """The past is not re-decided: the decision stays, beside what its look now gives."""
    of_last_looks = [event_of(look.place) for look in recorded.last_looks.values()]
    last_event = max([committee.event_of_its_look(recorded, state), *of_last_looks])
    if event.erased_from and event.erased_from <= max(recorded.event, last_event):
        recorded = replace(recorded, points=None, without_change=None)
    return _as_of(judge, event, last_event).review(recorded, changed_since(recorded, changes))


def _as_of(judge: Judge, event: Input, earlier: int) -> Judge:
    """Give a redraw's judge without the follow-up that has been added since an earlier event, which is overrun."""
    if not follow_up.applies_to(event.protocol):
        return judge
    arrivals = [course.arrived for course in judge.courses]
    as_then = follow_up.as_far_as(earlier, event.protocol, event.history, arrivals)
    enrolled = [judge.count.arrived] if event.protocol.stopping.count == "study" else []
    return _judge(event.protocol, State(), as_then + enrolled)


def _step(was: Decision | None, state: State, looks: int) -> Step:
    now = state.decision
    if was is None or now is None:
        return Step(state, looks, decided=now is not None, lapsed=False, restored=False)
    held = not was.lapse
    holds = not now.lapse
    last_looks = tuple(name for name in now.last_looks if name not in was.last_looks)
    return Step(state, looks, False, lapsed=held and not holds, restored=holds and not held, last_looks=last_looks)
