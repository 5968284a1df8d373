"""The report: one self-contained page. Before the data, and for the blind, it is the preregistration."""

import json
from itertools import pairwise

from monitor import rendering
from monitor.analysis.arrivals import redrawn
from monitor.analysis.descriptives import describe_sample
from monitor.analysis.results import Json
from monitor.protocol import Protocol
from monitor.resources import TEMPLATES
from monitor.services.context import Context
from monitor.services.people.access import Actor, stored_protocol
from monitor.services.reading import displays, error_rates
from monitor.services.reading.view import ShownEvent, View, open_view
from monitor.store.chain import Kind
from monitor.store.models import now
from monitor.wording import methods, results

_CHANGES = (
    Kind.CORRECTION,
    Kind.EXCLUSION,
    Kind.WITHDRAWAL,
    Kind.ERASURE,
    Kind.DECISION,
    Kind.LAPSE,
    Kind.RESTORATION,
    Kind.UPGRADE,
    Kind.MOVED,
    Kind.CLOSING,
    Kind.REOPENING,
    Kind.UNBLINDING,
)


def report(context: Context, actor: Actor, name: str) -> str:
    with open_view(context, actor, name) as view:
        protocol, status = view.protocol, view.status()
        shown = [] if view.blind or not view.locked else displays.of(view, status)
        corrected = [
            event
            for change in status.get("changes", [])
            for event in view.trail([Kind.BATCH], before=change["event"] + 1, limit=1)
            if event.number == change["event"]
        ]
        history = sorted([*view.trail(_CHANGES, limit=None), *corrected], key=lambda event: event.number)
        versions = displays.protocol_versions(view)
        paragraphs = _results(view, shown, status, history)
    method = _method([event for event, _ in versions], status, history, future=not view.locked)
    rates = error_rates.of(protocol)
    static = TEMPLATES / "static"
    scripts = ([rendering.plotly_script().decode()] if shown else []) + [(static / "figures.js").read_text("utf-8")]
    return (
        rendering.standalone()
        .get_template("report.html")
        .render(
            view=view,
            protocol=protocol,
            results_protocol=shown[0].protocol if shown else protocol,
            status=status,
            displays=shown,
            history=history,
            versions=versions,
            method=method,
            # Once there are data, it is too late to advise on a smallest effect.
            rates_note=None if view.locked and rates.plans else rates.note,
            paragraphs=paragraphs,
            made_at=now().isoformat(),
            style=(static / "style.css").read_text("utf-8"),
            scripts=scripts,
        )
    )


def _method(versions: list[ShownEvent], status: Json, history: list[ShownEvent], *, future: bool) -> list[str]:
    """Return a paragraph on the protocol under which the first data arrived, and one on each change to it."""
    drafts = sum(event.kind == Kind.PROTOCOL for event in versions)
    in_force = versions[drafts - 1 :]
    first = _protocol_of(in_force[0])
    opening = methods.paragraph(
        first,
        future=future,
        rates=error_rates.of(first).plans,
        unblinded=_unblinding(history),
        amended=len(in_force) > 1,
    )
    sizes = {change["event"]: change["n"] for change in status.get("changes", [])}
    return [opening, *(_amendment(before, event, sizes.get(event.number)) for before, event in pairwise(in_force))]


def _amendment(before: ShownEvent, event: ShownEvent, n: int | None) -> str:
    old = _protocol_of(before)
    new = _protocol_of(event)
    shown = event.facts["evidence_shown"]
    change = methods.amendment(old, new, n=n, evidence_shown=shown, reason=event.details.get("reason"))
    rates = methods.amended_rates(old, new, error_rates.of(old).plans, error_rates.of(new).plans, evidence_shown=shown)
    return f"{change} {rates}".strip()


def _protocol_of(version: ShownEvent) -> Protocol:
    return stored_protocol(json.dumps(version.details["protocol"]), version.facts["fingerprint"])


def _unblinding(history: list[ShownEvent]) -> str:
    kinds = [event.kind for event in history]
    if Kind.UNBLINDING not in kinds:
        return ""
    at = kinds.index(Kind.UNBLINDING)
    ended = not {Kind.DECISION, Kind.CLOSING}.isdisjoint(kinds[:at]) and Kind.REOPENING not in kinds
    return f"{history[at].at[:10]}, {'after collection had ended' if ended else 'while data could still be collected'}"


def _results(view: View, shown: list[displays.HypothesisDisplay], status: Json, history: list[ShownEvent]) -> list[str]:
    if not shown:
        return []
    ledger, protocol = view.unblinded_ledger(), shown[0].protocol
    arrivals = redrawn(protocol, ledger.history(last=ledger.experiment.analysed))
    decisions = [event.facts for event in history if event.kind == Kind.DECISION]
    set_aside = decisions[:-1] if status["stop"] else decisions
    return [
        results.paragraph(
            protocol,
            one.hypothesis,
            one.result,
            status,
            one.effect,
            describe_sample(one.hypothesis, arrived),
            set_aside,
        )
        for one, arrived in zip(shown, arrivals, strict=True)
    ]
