"""The report: one self-contained page. Before the data, and for the blind, it is the preregistration."""

from itertools import pairwise

from monitor import events, rendering
from monitor.analysis.arrivals import redrawn
from monitor.analysis.descriptives import describe_sample
from monitor.intake.observe.observer import IDS_AT_ONCE
from monitor.intake.observe.removals import count_removals
from monitor.progress import in_parts
from monitor.resources import TEMPLATES
from monitor.results import ListedChange, Status
from monitor.services.context import Context
from monitor.services.people.access import Actor
from monitor.services.reading import displays, error_rates, interim_reports
from monitor.services.reading.view import View, open_view
from monitor.store.models import now
from monitor.store.protocols import protocol_of
from monitor.wording import methods, outliers, removals, results

_CHANGES = (
    events.Correction.kind,
    events.Exclusion.kind,
    events.Withdrawal.kind,
    events.Erasure.kind,
    events.Decision.kind,
    events.Lapse.kind,
    events.Restoration.kind,
    events.Upgrade.kind,
    events.Moved.kind,
    events.Closing.kind,
    events.Reopening.kind,
    events.Unblinding.kind,
)


def report(context: Context, actor: Actor, name: str) -> str:
    with open_view(context, actor, name) as view:
        protocol = view.protocol
        status = view.status()
        changes = status.changes if isinstance(status, Status) else []
        history = _history(view, changes)
        versions = displays.protocol_versions(view)
        committee = interim_reports.committee_record(view)
        shown = []
        paragraphs = []
        removed = []
        if view.locked and isinstance(status, Status):
            shown = displays.of(view)
            paragraphs = _results(view, shown, status, history)
            removed = _removed(view, status)
    method = _method([event for event, _ in versions], changes, history, future=not view.locked) + removed
    if isinstance(status, Status):
        method += outliers.how_many_left_out(status)
    rates = error_rates.of(protocol)
    static = TEMPLATES / "static"
    scripts = [(static / "figures.js").read_text("utf-8")]
    if shown:
        scripts.insert(0, rendering.plotly_script().decode())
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
            committee=committee,
            # Once there are data, it is too late to advise on a smallest effect.
            rates_note=None if view.locked and rates.plans else rates.note,
            paragraphs=paragraphs,
            made_at=now().isoformat(),
            style=(static / "style.css").read_text("utf-8"),
            scripts=scripts,
        )
    )


def _history(view: View, changes: list[ListedChange]) -> list[events.Event]:
    """List the decisions and the changes to the data, among which are the batches that corrected a value."""
    history = view.trail(_CHANGES, limit=None)
    for followed_up in view.trail([events.FollowedUp.kind], limit=None):
        history += view.trail([events.Analysis.kind], before=followed_up.number, limit=1)
    for change in changes:
        batches = view.trail([events.Batch.kind], before=change.event + 1, limit=1)
        history += [batch for batch in batches if batch.number == change.event]
    return sorted(history, key=lambda event: event.number)


def _method(
    versions: list[events.ProtocolVersion], changes: list[ListedChange], history: list[events.Event], *, future: bool
) -> list[str]:
    """Return a paragraph on the protocol under which the first data arrived, and one on each change to it."""
    drafts = sum(event.kind == events.Protocol.kind for event in versions)
    in_force = versions[drafts - 1 :]
    first = protocol_of(in_force[0])
    opening = methods.paragraph(
        first,
        future=future,
        rates=error_rates.of(first).plans,
        unblinded=_unblinding(history),
        amended=len(in_force) > 1,
    )
    sizes = {change.event: change.n for change in changes}
    return [opening, *(_amendment(before, event, sizes.get(event.number)) for before, event in pairwise(in_force))]


def _amendment(before: events.ProtocolVersion, event: events.ProtocolVersion, n: int | None) -> str:
    assert isinstance(event, events.Amendment)  # as is every version once there are data
    old = protocol_of(before)
    new = protocol_of(event)
    shown = event.evidence_shown
    change = methods.amendment(old, new, n=n, evidence_shown=shown, reason=event.reason)
    rates = methods.amended_rates(old, new, error_rates.of(old).plans, error_rates.of(new).plans, evidence_shown=shown)
    return f"{change} {rates}".strip()


def _unblinding(history: list[events.Event]) -> str:
    """Say when blinding was lifted, if it was, and whether collection had ended for good by then."""
    was_reopened = any(isinstance(event, events.Reopening) for event in history)
    when = "while data could still be collected"
    for event in history:
        if isinstance(event, events.Unblinding):
            return f"{event.at[:10]}, {when}"
        if isinstance(event, events.Decision | events.Closing) and not was_reopened:
            when = "after collection had ended"
    return ""


def _removed(view: View, status: Status) -> list[str]:
    """Say how many trials and participants each rule removed, from the data that the results follow."""
    ledger = view.unblinded_ledger()
    protocol = view.results_protocol
    analysed = ledger.experiment.analysed
    ids = dict.fromkeys(id_ for _, id_ in ledger.places(last=analysed))
    records = (record for part in in_parts(ids, IDS_AT_ONCE) for record in ledger.records(part, analysed).values())
    return removals.how_many_removed(protocol, status, count_removals(protocol, records)) if ids else []


def _decisions(history: list[events.Event]) -> list[events.Decision]:
    """List the decisions, each with the verdicts that came after its follow-up too."""
    decisions = []
    for event in history:
        if isinstance(event, events.Decision):
            decisions.append(event)
        elif isinstance(event, events.Analysis) and event.last_looks:
            later = {name: look.verdict for name, look in event.last_looks.items()}
            decisions[-1] = decisions[-1].model_copy(update={"verdicts": decisions[-1].verdicts | later})
    return decisions


def _results(
    view: View, shown: list[displays.HypothesisDisplay], status: Status, history: list[events.Event]
) -> list[str]:
    """Return a Results paragraph for each hypothesis."""
    ledger = view.unblinded_ledger()
    protocol = view.results_protocol
    arrivals = redrawn(protocol, ledger, ledger.experiment.analysed)
    decisions = _decisions(history)
    set_aside = decisions[:-1] if status.stop else decisions
    return [
        results.paragraph(
            protocol,
            one.hypothesis,
            one.result,
            status,
            one.effect,
            describe_sample(one.hypothesis, arrived.sample),
            set_aside,
        )
        for one, arrived in zip(shown, arrivals, strict=True)
    ]
