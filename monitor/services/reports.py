"""The report: one self-contained page. Before the data, and for the blind, it is the preregistration."""

from monitor.figures import rendering
from monitor.resources import TEMPLATES
from monitor.services import exhibits
from monitor.services.access import Actor
from monitor.services.context import Context
from monitor.services.view import open_view
from monitor.store.chain import Kind
from monitor.store.models import now

_CHANGES = (
    Kind.CORRECTION,
    Kind.EXCLUSION,
    Kind.WITHDRAWAL,
    Kind.ERASURE,
    Kind.DECISION,
    Kind.LAPSE,
    Kind.CLOSING,
    Kind.REOPENING,
    Kind.UNBLINDING,
)


def report(context: Context, actor: Actor, name: str) -> str:
    with open_view(context, actor, name) as view:
        protocol, status = view.protocol, view.status()
        shown = [] if view.blind or not view.locked else exhibits.of(view, status)
        corrected = [
            event
            for change in status.get("changes", [])
            for event in view.trail([Kind.BATCH], before=change["event"] + 1, limit=1)
            if event.number == change["event"]
        ]
        history = sorted([*view.trail(_CHANGES, limit=None), *corrected], key=lambda event: event.number)
        versions = exhibits.protocol_versions(view)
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
            exhibits=shown,
            history=history,
            versions=versions,
            costs=exhibits.costs(protocol)[0],
            made_at=now().isoformat(),
            style=(static / "style.css").read_text("utf-8"),
            scripts=scripts,
        )
    )
