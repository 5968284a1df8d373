"""The text of each alert, written from its event."""

from monitor.alerts.base import Alert
from monitor.analysis.results import describe
from monitor.analysis.state import State
from monitor.results import Json
from monitor.services.people.access import protocol_in_force
from monitor.services.pipeline import audience
from monitor.services.record import analysis_events
from monitor.services.record.versions import protocols_at
from monitor.store import checkpoints
from monitor.store.chain import Kind, StoredEvent
from monitor.store.ledger import Ledger
from monitor.wording import answers, events, verdicts

# The webhook's type, the subject, what happened, and what to do.
_NOTICES = {
    Kind.DECISION: ("experiment.stopped", "Stop collecting", "The experiment stopped at n = {stopped_at:,}.",
                    "Stop enrolling participants. Data that still arrive are kept, and reported as overrun."),
    Kind.LAPSE: ("decision.lapsed", "The decision to stop no longer holds",
                 "The rule is no longer met at n = {stopped_at:,}.",
                 "The decision stays on record. An owner should review it, and can reopen the experiment."),
    Kind.RESTORATION: ("decision.restored", "The decision to stop holds again",
                       "After a further change, the rule is met again at n = {stopped_at:,}.",
                       "The decision stands. There is no need to reopen the experiment."),
    Kind.UPGRADE: ("protocol.upgraded", "An upgrade stated a setting of the protocol", "The program was upgraded.",
                   "The analysis goes on as before. If that setting is not what you meant, amend the protocol."),
    Kind.MOVED: ("results.moved", "An upgrade changed the results", "The program was upgraded.",
                 "The earlier results stay on record. Check anything that you have reported from them."),
    Kind.REFUSAL: ("batch.refused", "A file was refused",
                   "A file from a watched folder was refused, and none of it was stored.",
                   "The watcher's output names the file and what is wrong. Mend it, and it will be sent again."),
    Kind.FAILURE: ("analysis.failing", "The analysis keeps failing",
                   "It has failed {attempts} times. The data are safe, but the stopping rule is not being applied.",
                   "Ask whoever runs the server to look at its log. The analysis will be tried again."),
    Kind.SILENCE: ("experiment.silent", "No new data", "No new data have arrived for {days} days or more.",
                   "If testing goes on, check that the data are being sent."),
    Kind.TEST: ("channel.test", "Test alert", "This channel works.", "There is nothing to do."),
}  # fmt: skip
_AT_DECISION = ("n", "log_bf10", "log_bf10_without_change", "log_bf10_unequal_variances", "fits_neither")
_CHANGED_SINCE = "A later change has altered the evidence at that look. The experiment's page gives it as it now is."
_CLOSED = "Stop enrolling participants. The experiment takes no more data unless an owner reopens it."


def compose(ledger: Ledger, entry: StoredEvent, alert_id: str, link: str) -> tuple[Alert, bool]:
    """The alert, and whether it shows evidence."""
    experiment, protocol = ledger.experiment, protocol_in_force(ledger.experiment)
    type_, subject, happened, to_do = _NOTICES[Kind(entry.kind)]
    paragraphs, data = ([happened.format(**entry.facts)], {"experiment": experiment.name, "title": protocol.title})
    if "stopped_at" in entry.facts:
        data |= {"stop": True, "stopped_at": entry.facts["stopped_at"]}
    sighted = audience.may_hold_evidence(ledger, alert_id)
    if sighted and entry.kind == Kind.LAPSE:
        paragraphs.append(answers.LAPSES[entry.facts["lapse"]])
    if entry.kind == Kind.UPGRADE or (sighted and entry.kind == Kind.MOVED):
        paragraphs = [events.sentence(entry.kind, entry.facts, {part: entry.detail(part) for part in entry.details})]
    shown = sighted and entry.kind in (Kind.DECISION, Kind.MOVED)
    if sighted and entry.kind == Kind.DECISION:
        subject, paragraphs, more = _decision(ledger, entry)
        data |= more
    if entry.kind == Kind.DECISION and experiment.closed:
        to_do = _CLOSED
    if protocol.simulated:
        paragraphs.append(verdicts.SIMULATED)
    subject = f"{subject} — {protocol.title or experiment.name}"
    return Alert(alert_id, type_, entry.at, subject, [*paragraphs, to_do], link, entry.head, data), shown


def _decision(ledger: Ledger, entry: StoredEvent) -> tuple[str, list[str], Json]:
    """The subject, paragraphs and webhook data of a decision, in the words of the experiment's page."""
    protocol = protocols_at(ledger.protocols(), entry.facts["of"])[0]
    [analysis] = ledger.entries(after=entry.number - 2, limit=1)
    decision = analysis_events.recorded_decision(entry, analysis)
    status = describe(protocol, State(decision=decision), trajectories=False)

    paragraphs, hypotheses = [], []
    for hypothesis, result in zip(protocol.hypotheses, status.hypotheses, strict=True):
        text = answers.at_decision(protocol, hypothesis, result, status)
        paragraphs.append(f"{hypothesis.name}: {text}" if len(protocol.hypotheses) > 1 else text)
        figures = {key: getattr(result.at_decision, key) for key in _AT_DECISION}
        hypotheses.append({"name": hypothesis.name, "verdict": result.verdict, **figures})
    paragraphs += answers.after_change(status)
    if _has_been_redrawn(ledger):
        paragraphs.append(_CHANGED_SINCE)
    data = {"verdicts": decision.verdicts, "hypotheses": hypotheses, "after_change": decision.after_change}
    return answers.headline(protocol, status), paragraphs, data


def _has_been_redrawn(ledger: Ledger) -> bool:
    """An alert may wait for days, and the data may be corrected meanwhile."""
    latest = checkpoints.load_overview(ledger)
    if latest is None:
        return False
    return any(result.at_decision and result.at_decision.redrawn for result in latest.hypotheses)
