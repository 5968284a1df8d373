"""An event of the audit trail in a sentence. For the blind it comes with its hidden fields at their defaults."""

from datetime import UTC, datetime
from functools import singledispatch

from monitor import events
from monitor.intake.uploads import UNNAMED
from monitor.notation import phrases
from monitor.results.receipts import counts_in_words
from monitor.wording import committee, outliers, rules, upgrades, verdicts

_MOST_FILES_NAMED = 3
_FIXED: dict[type[events.Event], str] = {
    events.AmendmentRefusal: "An amendment was refused, because stored values did not fit it.",
    events.Correction: "An observation was corrected by hand.",
    events.Erasure: "A participant was erased.",
    events.Redaction: "Further traces of an erased participant were removed.",
    events.CommitteeStop: "The committee chose to stop.",
    events.CommitteeContinue: "The committee chose to continue.",
    events.Closing: "The experiment was closed.",
    events.Reopening: "The experiment was reopened.",
    events.Unblinding: "The experiment was unblinded.",
    events.Viewing: "Evidence was shown for the first time.",
}


@singledispatch
def sentence(event: events.Event) -> str:
    """Say what happened. Each class of event has a fixed sentence above, or a function that is registered below."""
    return _FIXED[type(event)]


def reason(event: events.Event) -> str | None:
    """Return the reason that was given for the event, if there is one to show."""
    if not isinstance(event, events.Reasoned):
        return None
    return "(erased)" if event.reason_was_erased else event.reason


@sentence.register
def _protocol(event: events.Protocol) -> str:
    return f"Version {event.version} of the protocol, fingerprint {event.fingerprint[:12]}."


@sentence.register
def _amendment(event: events.Amendment) -> str:
    when = "after" if event.evidence_shown else "before any"
    return f"Amended to version {event.version}, fingerprint {event.fingerprint[:12]}, {when} evidence had been shown."


@sentence.register
def _upgrade(event: events.Upgrade) -> str:
    return upgrades.upgraded(event)


@sentence.register
def _batch(event: events.Batch) -> str:
    counts = counts_in_words(event.rows_read, event.rows.model_dump(), event.observations.model_dump())
    files = event.files.files if event.files else []
    names = [file.name for file in files if file.name != UNNAMED]
    if not names:
        return counts
    if len(names) > _MOST_FILES_NAMED:
        return f"{counts} From {phrases.count(len(names), 'file')}."
    return f"{counts} From {phrases.listed(names)}."


@sentence.register
def _batch_refusal(event: events.BatchRefusal) -> str:
    if event.held:
        return f"The rows of {phrases.count(event.held, 'id')} could not be taken, and were held for review."
    return f"A batch was refused, with {phrases.count(event.problems, 'problem')}."


@sentence.register
def _exclusion(event: events.Exclusion) -> str:
    return f"An observation was {'excluded' if event.excluded else 'included again'} by hand."


@sentence.register
def _withdrawal(event: events.Withdrawal) -> str:
    return f"Batch {event.batch} was withdrawn."


@sentence.register
def _analysis(event: events.Analysis) -> str:
    analysed = f"Event {event.of} analysed by version {event.version}: {evidence_found(event)}."
    last_looks = [
        f"The last look of {name}, after follow-up, was at n = {look.n:,} ({verdicts.RECORDED_VERDICTS[look.verdict]})."
        for name, look in (event.last_looks or {}).items()
    ]
    return " ".join([analysed, *last_looks, *committee.of_an_analysis(event)])


def evidence_found(event: events.Analysis) -> str:
    evidence = event.results.all_data if event.results else {}
    found = [f"{name}, {_n(n, evidence.get(name))}{_bayes_factor(evidence.get(name))}" for name, n in event.n.items()]
    return "; ".join(found)


def _n(with_outliers: int, evidence: events.Evidence | None) -> str:
    left_out = sum(evidence.outliers or ()) if evidence else 0
    return f"n = {with_outliers - left_out:,}{outliers.without(left_out)}"


def _bayes_factor(evidence: events.Evidence | None) -> str:
    if evidence is None or evidence.log_bf10 is None:
        return ""
    text = f", BF₁₀ = {verdicts.big(evidence.log_bf10)}"
    if evidence.log_bf10_unequal_variances is not None:
        text += f" ({verdicts.big(evidence.log_bf10_unequal_variances)} with unequal variances)"
    return text


def stop_point(event: events.Consequence) -> str:
    return rules.stop_point(event.stopped_at, in_events=event.in_events)


@sentence.register
def _look(event: events.Look) -> str:
    return f"The calendar called for a look, at {_due(event)}."


@sentence.register
def _deadline(event: events.Deadline) -> str:
    return f"The deadline came, at {_due(event)}."


def _due(event: events.Look) -> str:
    return f"{datetime.fromisoformat(event.due).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@sentence.register
def _followed_up(event: events.FollowedUp) -> str:
    return "The last look was held for what had awaited follow-ups."


@sentence.register
def _decision(event: events.Decision) -> str:
    if event.awaiting:
        return f"Stop enrolling at {stop_point(event)}. Follow-ups are due for {phrases.listed(event.awaiting)}."
    stop = "The committee's stop" if event.by_committee else "Stop"
    if not event.verdicts:
        return f"{stop} at {stop_point(event)}."
    if event.by_committee and not event.recommended:
        return f"{stop} at {stop_point(event)}, which was not the rule's and has no verdict."
    found = [f"{name} {verdicts.RECORDED_VERDICTS[verdict]}" for name, verdict in event.verdicts.items()]
    return f"{stop} at {stop_point(event)}: {'; '.join(found)}."


@sentence.register
def _lapse(event: events.Lapse) -> str:
    return f"The decision at {stop_point(event)} ceased to hold."


@sentence.register
def _restoration(event: events.Restoration) -> str:
    return f"The decision at {stop_point(event)} came to hold again."


@sentence.register
def _review(event: events.Review) -> str:
    return f"The decision at {stop_point(event)} {'still held' if event.holds else 'still did not hold'}."


@sentence.register
def _moved(event: events.Moved) -> str:
    return upgrades.moved(event.hypotheses, event.results)


@sentence.register
def _failure(event: events.Failure) -> str:
    return f"The analysis has failed {event.attempts} times."


@sentence.register
def _channel_added(event: events.ChannelAdded) -> str:
    called = event.name or event.target or event.via
    told = "with the evidence" if event.evidence else "for “stop” only"
    if event.committee:
        told = "for the committee alone"
    return f"Channel {event.channel} ({called}) was added, {told}."


@sentence.register
def _channel_ended(event: events.ChannelEnded) -> str:
    if event.gone:
        return f"Channel {event.channel} was switched off, because its receiver answered 410 (gone for good)."
    return f"Channel {event.channel} ({event.via}) was removed."


@sentence.register
def _channel_test(event: events.ChannelTest) -> str:
    return f"A test alert was asked for on channel {event.channel}."


@sentence.register
def _silence(event: events.Silence) -> str:
    return f"No new data for {event.days} days."


@sentence.register
def _alert(event: events.Alert) -> str:
    outcome = "delivered" if event.delivered else "given up"
    attempts = phrases.count(event.attempts, "attempt")
    return f"The {event.via} alert of event {event.about} was {outcome} after {attempts}."


@sentence.register
def _member(event: events.Member) -> str:
    if event.was != event.role:
        return f"{event.email}: {event.was or 'no role'} → {event.role or 'no role'}."
    is_newly_confirmed = event.confirmed and "confirmed" in event.model_fields_set  # 0.1.0 confirmed nobody
    how = ", with the address confirmed" if is_newly_confirmed else ""
    return f"{event.email} keeps the role of {event.role}{how}."


@sentence.register
def _token_made(event: events.TokenMade) -> str:
    return f"{'Invitation' if event.invitation else 'Token'} {event.token} was made, for the role of {event.role}."


@sentence.register
def _token_revoked(event: events.TokenRevoked) -> str:
    return f"Token {event.token} was revoked."
