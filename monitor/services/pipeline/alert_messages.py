"""The text of each alert, written from its event."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import NamedTuple

from monitor import events
from monitor.alerts.base import Alert
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.results import Json, Results
from monitor.services.people.access import protocol_in_force
from monitor.services.record import analysis_events
from monitor.services.record.versions import protocols_at
from monitor.store import checkpoints
from monitor.store.ledger import Ledger
from monitor.wording import answers, committee, verdicts
from monitor.wording.events import evidence_found, sentence, stop_point

_AT_DECISION = ("n", "log_bf10", "log_bf10_without_change", "log_bf10_unequal_variances", "fits_neither")
_IF_GIVEN = ("outliers", "probabilities")
_CHANGED_SINCE = "A later change has altered the evidence at that look. The experiment's page gives it as it now is."
_STOP = "Stop enrolling participants. Data that still arrive are kept, and reported as overrun."
_CLOSED = "Stop enrolling participants. The experiment takes no more data unless an owner reopens it."
_REVIEW = "The decision stays on record. An owner should review it, and can reopen the experiment."


class Message(NamedTuple):
    alert: Alert
    shows_evidence: bool


@dataclass
class Notice:
    """What there is to tell of one event."""

    type: str
    """The name by which a webhook's receiver knows it."""
    subject: str
    happened: list[str]
    to_do: str
    data: Json = field(default_factory=dict)
    """What a webhook gets beside the text."""
    shows_evidence: bool = False


def compose(ledger: Ledger, event: events.Alerted, alert_id: str, link: str, *, sighted: bool) -> Message | None:
    """Write the alert for one channel. Return None if the channel must not even learn that the event happened."""
    if not sighted and event.kind not in events.ALERTS_FOR_THE_BLIND:
        return None
    if not sighted:
        event = event.for_the_blind(with_protocol=True)
    notice = notice_of(event, ledger, sighted)

    name = ledger.experiment.name
    protocol = protocol_in_force(ledger.experiment)
    paragraphs = list(notice.happened)
    latest = checkpoints.load_overview(ledger)
    if latest:
        paragraphs += answers.on_awaited_files(latest)
        paragraphs += answers.on_follow_ups(latest)
    if protocol.simulated:
        paragraphs.append(verdicts.SIMULATED)
    paragraphs.append(notice.to_do)
    subject = f"{notice.subject} — {protocol.title or name}"
    data = {"experiment": name, "title": protocol.title} | notice.data
    alert = Alert(alert_id, notice.type, event.at, subject, paragraphs, link, event.head, data)
    return Message(alert, notice.shows_evidence)


@singledispatch
def notice_of(event: events.Alerted, ledger: Ledger, sighted: bool) -> Notice:
    """Each class of alerted event has a function that is registered below."""
    raise NotImplementedError(f"No alert has been written for {type(event).__name__}.")


@notice_of.register
def _decision(event: events.Decision, ledger: Ledger, sighted: bool) -> Notice:
    to_do = "Stop enrolling participants." if event.awaiting else _how_to_stop(ledger)
    data: Json = {"stop": True, "stopped_at": event.stopped_at, "awaiting_follow_ups": bool(event.awaiting)}
    if not sighted:
        happened = [f"{committee.who_stopped(event.by_committee)} at {stop_point(event)}."]
        return Notice(
            "experiment.stopped", "Stop enrolling" if event.awaiting else "Stop collecting", happened, to_do, data
        )
    subject, happened, evidence = _with_the_evidence(ledger, event)

    # An alert may wait for days, and the data may be corrected meanwhile. It is reworded and not cancelled, because
    # the blind can see whether it was sent.
    latest = checkpoints.load_overview(ledger)
    lapse = latest.lapse if latest else None
    if lapse:
        subject = "Stopped, but the decision no longer holds"
        happened.append(f"After a later change, the rule is no longer met there. {answers.LAPSES[lapse]}")
        to_do = _REVIEW
    elif latest and _has_been_redrawn(latest):
        happened.append(_CHANGED_SINCE)
    data |= evidence | {"decision_holds": not lapse}
    return Notice("experiment.stopped", subject, happened, to_do, data, shows_evidence=True)


@notice_of.register
def _followed_up(event: events.FollowedUp, ledger: Ledger, sighted: bool) -> Notice:
    notice = Notice(
        "experiment.followed_up", "The last look has been held", [sentence(event)], "There is nothing to do."
    )
    analysis = ledger.event(event.analysis)
    latest = checkpoints.load_overview(ledger)
    if not (sighted and latest and isinstance(analysis, events.Analysis)):
        return notice
    protocol = protocols_at(ledger.protocols(), ledger.experiment.analysed)[0]
    for hypothesis, result in zip(protocol.hypotheses, latest.hypotheses, strict=True):
        if result.name in (analysis.last_looks or ()) and result.at_decision:
            notice.happened.append(f"{result.name}: {answers.at_decision(protocol, hypothesis, result, latest)}")
    notice.data = {"verdicts": {name: look.verdict for name, look in (analysis.last_looks or {}).items()}}
    notice.shows_evidence = True
    return notice


@notice_of.register
def _look(event: events.Analysis, ledger: Ledger, sighted: bool) -> Notice:
    happened = committee.of_an_analysis(event)
    if event.looks:
        happened.append(f"A look was held. On all the data then: {evidence_found(event)}.")
    made = event.recommendation
    if made and not event.newly_recommends:
        happened.append(f"{committee.recommended(made)} The committee had yet to answer that.")
    subject = committee.AWAITED if made else "A look was held, and the rule recommends no stop"
    if event.withdrawn and not made:
        subject = "The recommendation to stop no longer stands"
    to_do = "Read the committee's report, which is up to date, and record “stop” or “continue” there."
    data = {"report": event.of, "recommends_stopping": made is not None}
    return Notice("committee.look", subject, happened, to_do, data, shows_evidence=bool(event.looks))


@notice_of.register
def _lapse(event: events.Lapse, ledger: Ledger, sighted: bool) -> Notice:
    # The stop's own alert may never have arrived, so this one tells of it too.
    stopped = f"The experiment stopped at {stop_point(event)}, but after a change the rule is no longer met there."
    return Notice(
        type="decision.lapsed",
        subject="The decision to stop no longer holds",
        happened=[stopped, answers.LAPSES[event.lapse]],
        to_do=_REVIEW,
        data={"stop": True, "stopped_at": event.stopped_at},
    )


@notice_of.register
def _restoration(event: events.Restoration, ledger: Ledger, sighted: bool) -> Notice:
    return Notice(
        type="decision.restored",
        subject="The decision to stop holds again",
        happened=[
            f"The experiment stopped at {stop_point(event)}, and a change then made that decision lapse.",
            "After a further change, the rule is met there again.",
        ],
        to_do=f"The decision stands, and there is no need to reopen the experiment. {_how_to_stop(ledger)}",
        data={"stop": True, "stopped_at": event.stopped_at},
    )


@notice_of.register
def _upgrade(event: events.Upgrade, ledger: Ledger, sighted: bool) -> Notice:
    if event.ignored_df:
        to_do = "Check anything that you have reported from this experiment."
        return Notice("protocol.upgraded", "An upgrade found results to check again", [sentence(event)], to_do)
    return Notice(
        type="protocol.upgraded",
        subject="An upgrade stated a setting of the protocol",
        happened=[sentence(event)],
        to_do="The analysis goes on as before. If that setting is not what you meant, amend the protocol.",
    )


@notice_of.register
def _moved(event: events.Moved, ledger: Ledger, sighted: bool) -> Notice:
    return Notice(
        type="results.moved",
        subject="An upgrade changed the results",
        happened=[sentence(event)],
        to_do="The earlier results stay on record. Check anything that you have reported from them.",
        shows_evidence=True,
    )


@notice_of.register
def _refusal(event: events.BatchRefusal, ledger: Ledger, sighted: bool) -> Notice:
    if event.held:
        return Notice(
            type="batch.held",
            subject="Some data are held for review",
            happened=[sentence(event), "They came from a watched folder. The rest of the file was stored."],
            to_do="The Data tab lists them. Mend the file, send it with a reason, or exclude them.",
        )
    return Notice(
        type="batch.refused",
        subject="A file was refused",
        happened=["A file from a watched folder was refused, and none of it was stored."],
        to_do="The watcher's output names the file and what is wrong. Mend it, and it will be sent again.",
    )


@notice_of.register
def _failure(event: events.Failure, ledger: Ledger, sighted: bool) -> Notice:
    return Notice(
        type="analysis.failing",
        subject="The analysis keeps failing",
        happened=[
            f"It has failed {event.attempts} times. The data are safe, but the stopping rule is not being applied."
        ],
        to_do="Ask whoever runs the server to look at its log. The analysis will be tried again.",
    )


@notice_of.register
def _silence(event: events.Silence, ledger: Ledger, sighted: bool) -> Notice:
    return Notice(
        type="experiment.silent",
        subject="No new data",
        happened=[f"No new data have arrived for {event.days} days or more."],
        to_do="If testing goes on, check that the data are being sent.",
    )


@notice_of.register
def _test(event: events.ChannelTest, ledger: Ledger, sighted: bool) -> Notice:
    return Notice(
        type="channel.test", subject="Test alert", happened=["This channel works."], to_do="There is nothing to do."
    )


def _with_the_evidence(ledger: Ledger, event: events.Decision) -> tuple[str, list[str], Json]:
    """The subject, paragraphs and webhook data of a decision, in the words of the experiment's page."""
    protocol = protocols_at(ledger.protocols(), event.of)[0]
    [analysis] = ledger.events(events.Analysis, after=event.number - 2, limit=1)  # the event just before
    decision = analysis_events.recorded_decision(event, analysis)
    status = describe(protocol, State(decision=decision), trajectories=False)

    paragraphs = []
    hypotheses = []
    for hypothesis, result in zip(protocol.hypotheses, status.hypotheses, strict=True):
        if result.at_decision is None:
            paragraphs += [f"{hypothesis.name}: {text}" for text in answers.awaited(result, status)]
            continue
        text = answers.at_decision(protocol, hypothesis, result, status)
        paragraphs.append(f"{hypothesis.name}: {text}" if len(protocol.hypotheses) > 1 else text)
        numbers = {key: getattr(result.at_decision, key) for key in _AT_DECISION}
        numbers |= {key: result.at_decision[key] for key in _IF_GIVEN if key in result.at_decision}
        hypotheses.append({"name": hypothesis.name, "verdict": result.verdict, **numbers})
    paragraphs += answers.after_change(status)
    data = {"verdicts": decision.verdicts, "hypotheses": hypotheses, "after_change": decision.after_change}
    if decision.by_committee:
        data |= {"by_committee": True, "recommended": decision.recommended}
    return answers.headline(protocol, status), paragraphs, data


def _how_to_stop(ledger: Ledger) -> str:
    return _CLOSED if ledger.experiment.closed else _STOP


def _has_been_redrawn(latest: Results) -> bool:
    return any(result.at_decision and result.at_decision.redrawn for result in latest.hypotheses)
