"""The committee in words: a rule that is not binding, its recommendations, and the choices that were made."""

from collections.abc import Callable, Iterable

from monitor import events
from monitor.analysis import state
from monitor.notation.phrases import listed
from monitor.results import Analysis, Recommendation, Results
from monitor.wording import verdicts
from monitor.wording.rules import stop_point

AWAITED = "The rule recommends stopping"
NOBODY = (
    "The rule is not binding, and nobody is on the committee. Until an owner invites someone in that role, reaching"
    " the rule stops nothing and nobody is told of it."
)
NO_CHANNEL = "The rule is not binding, and the committee has no channel, so it is told of no look or recommendation."
_ROLE = "committee"


def who_stopped(by_committee: bool | None) -> str:
    """Give the words before "at n = 40". For the blind, they do not say whether the rule was met."""
    return "The committee stopped the experiment" if by_committee else "The experiment stopped"


def how_it_stopped(status: Results) -> str:
    """Give the words before "at n = 40" for those who see the evidence."""
    if status.stopped_without_the_rule:
        return "Not the rule but the committee stopped the experiment,"
    if status.decided_on_recommendation:
        return "On the rule's recommendation, the committee stopped the experiment"
    return who_stopped(False)


def recommended(made: state.Recommendation | Recommendation) -> str:
    found = [f"{name} {verdicts.RECORDED_VERDICTS[verdict]}" for name, verdict in made.verdicts.items()]
    return f"The rule recommended stopping at {_look(made)}: {'; '.join(found)}."


def of_an_analysis(event: events.Analysis) -> list[str]:
    """Say what an analysis withdrew and recommended. The blind have neither fact, and so get no sentence."""
    sentences = []
    if event.withdrawn:
        sentences.append(f"After a change, the recommendation at {_look(event.withdrawn)} no longer stood.")
    if event.recommendation and event.newly_recommends:
        sentences.append(recommended(event.recommendation))
    return sentences


def on_the_recommendation(status: Results, evidence: Iterable[str]) -> list[str]:
    """Give the sentences under the headline on a recommendation that has had no answer, with its look's evidence."""
    made = status.recommendation
    if made is None or status.decided_on_recommendation:
        return []
    if isinstance(status, Analysis):
        outcome = "It is not binding, and files hold no committee's choice, so the analysis went on."
    elif status.stop:
        outcome = "The decision was not made at that look."
    else:
        outcome = "The committee has yet to choose. Collection goes on until it does."
    return [" ".join([recommended(made), *evidence, outcome])]


def _look(made: state.Recommendation | Recommendation) -> str:
    return stop_point(made.at, in_events=made.in_events)


def record(trail: Iterable[events.Event], who: Callable[[events.Event], str], *, owners_blind: bool) -> list[str]:
    """Tell from the audit trail, oldest first, who was on the committee and what it was asked and chose."""
    teller = _Teller(who)
    lines = [f"{event.at[:10]}: {text}" for event in trail for text in teller.of(event)]
    if owners_blind and teller.given_by_owners:
        lines.append(
            f"Owners were blinded, but an owner made {listed(teller.given_by_owners)}. Whoever makes a token or an"
            " invitation could also use it, and so see the evidence."
        )
    return lines


class _Teller:
    """Goes through a trail in order, since what an event meant for the committee depends on those before it."""

    def __init__(self, who: Callable[[events.Event], str]) -> None:
        self.who = who
        self.members: set[str] = set()
        self.tokens: dict[int, str] = {}
        self.given_by_owners: list[str] = []
        self.waiting: state.Recommendation | None = None
        self.has_stopped_it = False

    def of(self, event: events.Event) -> list[str]:
        if isinstance(event, events.Member):
            return self._member(event)
        if isinstance(event, events.TokenMade) and event.role == _ROLE:
            return [self._token(event)]
        if isinstance(event, events.TokenRevoked) and event.token in self.tokens:
            return [f"{self.who(event)} revoked {self.tokens[event.token]}."]
        if isinstance(event, events.Analysis):
            self.waiting = event.recommendation
            return of_an_analysis(event)
        if isinstance(event, events.Choice):
            self.has_stopped_it = isinstance(event, events.CommitteeStop)
            return [self._choice(event)]
        if isinstance(event, events.Reopening) and self.has_stopped_it:
            self.has_stopped_it = False
            return [f"{self.who(event)} reopened the experiment, which set the committee's stop aside."]
        if isinstance(event, events.Decision) and self.waiting and not event.by_committee:
            ended = stop_point(event.stopped_at, in_events=event.in_events)
            return [f"The experiment ended at {ended}, before the committee had answered that recommendation."]
        return []

    def _member(self, event: events.Member) -> list[str]:
        if (event.role == _ROLE) == (event.was == _ROLE):
            return []
        if event.was == _ROLE:
            self.members.discard(event.email)
            since = f", and gave them the role of {event.role}" if event.role else ""
            return [f"{self.who(event)} took {event.email} off the committee{since}."]
        self.members.add(event.email)
        before = f", who had the role of {event.was}," if event.was else ""
        if event.invitation:
            return [f"{event.email}{before} joined the committee by invitation {event.invitation}."]
        return [f"{self.who(event)} put {event.email}{before} on the committee."]

    def _token(self, event: events.TokenMade) -> str:
        made = f"{'invitation' if event.invitation else 'token'} {event.token}"
        self.tokens[event.token] = made
        if event.actor not in self.members:
            self.given_by_owners.append(made)
        return f"{self.who(event)} made {made} for the committee."

    def _choice(self, event: events.Choice) -> str:
        chose = "stop" if self.has_stopped_it else "continue"
        answering = f", with the recommendation at {_look(self.waiting)} before it" if self.waiting else ""
        why = f" Its reason: “{event.reason}”" if event.reason else ""
        if event.reason_was_erased:
            why = " An erasure has destroyed its reason."
        return f"The committee chose to {chose}{answering}, as recorded by {self.who(event)}.{why}"
