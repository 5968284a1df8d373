"""An event of the audit trail in a sentence. For the blind, some of its facts and details are absent."""

from monitor.analysis.results import Json
from monitor.intake.receipt import Receipt
from monitor.intake.uploads import UNNAMED
from monitor.notation import phrases
from monitor.wording import upgrades, verdicts

_FIXED = {
    "correction": "An observation was corrected by hand.",
    "erasure": "A participant was erased.",
    "redaction": "Further traces of an erased participant were removed.",
    "closing": "The experiment was closed.",
    "reopening": "The experiment was reopened.",
    "unblinding": "The experiment was unblinded.",
    "viewing": "Evidence was shown for the first time.",
    "withdrawal": "Batch {batch} was withdrawn.",
    "lapse": "The decision at n = {stopped_at:,} ceased to hold.",
    "restoration": "The decision at n = {stopped_at:,} came to hold again.",
    "failure": "The analysis has failed {attempts} times.",
    "silence": "No new data for {days} days.",
    "test": "A test alert was asked for on channel {channel}.",
}


def sentence(kind: str, facts: Json, details: Json) -> str:
    match kind:
        case "protocol":
            return f"Version {facts['version']} of the protocol, fingerprint {facts['fingerprint'][:12]}."
        case "amendment":
            shown = "after" if facts["evidence_shown"] else "before any"
            return (
                f"Amended to version {facts['version']}, fingerprint {facts['fingerprint'][:12]}, {shown} evidence had"
                " been shown."
            )
        case "batch":
            names = [file["name"] for file in (details.get("files") or {}).get("files", []) if file["name"] != UNNAMED]
            source = (
                f" From {phrases.listed(names) if len(names) <= 3 else phrases.count(len(names), 'file')}."
                if names
                else ""
            )
            return Receipt(facts["rows_read"], facts["rows"], facts["observations"]).sentence() + source
        case "refusal" if "amendment" in facts:
            return "An amendment was refused, because stored values did not fit it."
        case "refusal":
            return f"A batch was refused, with {phrases.count(facts['problems'], 'problem')}."
        case "exclusion":
            return f"An observation was {'excluded' if facts['excluded'] else 'included again'} by hand."
        case "analysis":
            numbers = (details.get("results") or {}).get("all_data", {})
            found = [f"{name}, n = {n:,}" + _evidence(numbers.get(name, {})) for name, n in facts["n"].items()]
            return f"Event {facts['of']} analysed by version {facts['version']}: {'; '.join(found)}."
        case "upgrade":
            return upgrades.upgraded(facts.get("stated", {}))
        case "moved":
            return upgrades.moved(facts["hypotheses"], details["results"])
        case "decision":
            each = [f"{name} {verdicts.VERDICTS[verdict]}" for name, verdict in facts.get("verdicts", {}).items()]
            return f"Stop at n = {facts['stopped_at']:,}{': ' if each else ''}{'; '.join(each)}."
        case "alert":
            outcome = "delivered" if facts["delivered"] else "given up"
            return (
                f"The {facts['via']} alert of event {facts['about']} was {outcome} after"
                f" {phrases.count(facts['attempts'], 'attempt')}."
            )
        case "channel" if facts.get("gone"):
            return f"Channel {facts['channel']} was switched off, because its receiver answered 410 (gone for good)."
        case "channel":
            return _channel(facts, details)
        case "member" if facts["was"] == facts["role"]:
            how = ", with the address confirmed" if facts.get("confirmed") else ""
            return f"{facts['email']} keeps the role of {facts['role']}{how}."
        case "member":
            return f"{facts['email']}: {facts['was'] or 'no role'} → {facts['role'] or 'no role'}."
        case "token":
            what = f"{'Invitation' if facts.get('invitation') else 'Token'} {facts['token']}"
            return f"{what} was made, for the role of {facts['role']}." if facts["role"] else f"{what} was revoked."
    return _FIXED[kind].format(**facts)


def _channel(facts: Json, details: Json) -> str:
    channel = f"Channel {facts['channel']} ({details.get('name') or details.get('target') or facts['via']})"
    if not facts["active"]:
        return f"{channel} was removed."
    return f"{channel} was added, {'with the evidence' if facts.get('evidence', True) else 'for “stop” only'}."


def _evidence(numbers: Json) -> str:
    if numbers.get("log_bf10") is None:
        return ""
    other = numbers.get("log_bf10_unequal_variances")
    unequal = "" if other is None else f" ({verdicts.big(other)} with unequal variances)"
    return f", BF₁₀ = {verdicts.big(numbers['log_bf10'])}{unequal}"
