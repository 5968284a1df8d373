"""The text of each alert, written from its event."""

from monitor.alerts.base import Alert
from monitor.analysis.results import Json
from monitor.figures import answers, wording
from monitor.protocol import Protocol
from monitor.services import audience, findings
from monitor.services.access import stored_protocol
from monitor.services.analyses import protocols_at
from monitor.store.chain import Entry, Kind
from monitor.store.ledger import Ledger

# The webhook's type, the subject, what happened, and what to do.
_NOTICES = {
    Kind.DECISION: ("experiment.stopped", "Stop collecting", "The experiment stopped at n = {stopped_at:,}.",
                    "Stop enrolling participants. Data that still arrive are kept, and reported as overrun."),
    Kind.LAPSE: ("decision.lapsed", "The decision to stop no longer holds",
                 "The rule is no longer met at n = {stopped_at:,}.",
                 "The decision stays on record. An owner should review it, and can reopen the experiment."),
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
_CLOSED = "Stop enrolling participants. The experiment takes no more data unless an owner reopens it."


def compose(ledger: Ledger, entry: Entry, alert_id: str, link: str) -> tuple[Alert, bool]:
    """The alert, and whether it shows evidence."""
    experiment, protocol = ledger.experiment, stored_protocol(ledger.experiment.protocol)
    type_, subject, happened, to_do = _NOTICES[Kind(entry.kind)]
    paragraphs, data = ([happened.format(**entry.facts)], {"experiment": experiment.name, "title": protocol.title})
    if "stopped_at" in entry.facts:
        data |= {"stop": True, "stopped_at": entry.facts["stopped_at"]}
    sighted = audience.may_hold_evidence(ledger, alert_id)
    if sighted and entry.kind == Kind.LAPSE:
        paragraphs.append(answers.LAPSES[entry.facts["lapse"]])
    if shown := sighted and entry.kind == Kind.DECISION:
        then = protocols_at(ledger.protocols(), entry.facts["of"])[0]
        analysis = ledger.entry(entry.number - 1)
        assert analysis
        subject, paragraphs, more = _decision(then, entry.facts, analysis.detail(findings.RESULTS) or {})
        data |= more
    if entry.kind == Kind.DECISION and experiment.closed:
        to_do = _CLOSED
    if protocol.simulated:
        paragraphs.append(wording.SIMULATED)
    subject = f"{subject} — {protocol.title or experiment.name}"
    return Alert(alert_id, type_, entry.at, subject, [*paragraphs, to_do], link, entry.head, data), shown


def _decision(protocol: Protocol, facts: Json, results: Json) -> tuple[str, list[str], Json]:
    status = {
        "stop": True,
        "stopped_at": facts["stopped_at"],
        "decision_holds": True,
        "decided_by_closing": facts["by_closing"],
        "rule_amended_before": facts["rule_amended"],
        "amended_since": False,
    }
    hypotheses, paragraphs, erased = [], [], {} if results else {"reason": "erased"}
    for hypothesis in protocol.hypotheses:
        name = hypothesis.name
        numbers = results.get("at_decision", {}).get(name, {})
        found = {
            "name": name,
            "verdict": facts["verdicts"][name],
            "n": facts["n"][name],
            "log_bf10": numbers.get("log_bf10"),
        }
        found["log_bf10_without_change"] = (results.get("without_change") or {}).get(name)
        hypotheses.append(found)
        text = answers.at_decision(protocol, hypothesis, found | {"at_decision": found | erased}, status)
        paragraphs.append(f"{name}: {text}" if len(protocol.hypotheses) > 1 else text)
    if facts["after_change"] and all(found["log_bf10_without_change"] is None for found in hypotheses):
        paragraphs.append(answers.AFTER_CHANGE)
    status["hypotheses"] = [found | {"at_decision": found} for found in hypotheses]
    data = {"verdicts": facts["verdicts"], "hypotheses": hypotheses, "after_change": facts["after_change"]}
    return answers.headline(protocol, status), paragraphs, data
