"""Pages that only read."""

import json
from functools import partial
from hashlib import sha256

from flask import Blueprint, Response, render_template, request

from monitor import events, rendering
from monitor.calculator.answers import probability_of
from monitor.errors import Conflict
from monitor.intake.uploads import Upload
from monitor.planning import plans as planning
from monitor.services.operations import health
from monitor.services.reading import displays, error_rates
from monitor.services.reading.overview import overview
from monitor.services.reading.status import has_evidence
from monitor.services.reading.view import head_number, open_view
from monitor.store.models import now
from monitor.web import downloads, slow
from monitor.web.form import planner_form
from monitor.web.guards import asker, context, public, takes_files
from monitor.web.pages import numbers
from monitor.wording import answers, calculations

routes = Blueprint("pages", __name__)
_HYPOTHESES_LISTED = 3  # of each experiment, in the overview
_EVENTS_PER_PAGE = 50


@routes.app_template_global()
def scheduler_runs() -> bool:
    return health.scheduler_runs(context())


@routes.get("/")
def home() -> str:
    found = overview(*asker(), shows_evidence=lambda status: has_evidence(status, first=_HYPOTHESES_LISTED))
    listed = [(protocol, status, answers.needs(status, now())) for protocol, status in found]
    # Those that need attention come first, and closed ones last.
    listed.sort(key=lambda item: (not item[2], item[1].closed))
    return render_template("overview.html", experiments=listed, hypotheses_listed=_HYPOTHESES_LISTED)


@routes.get("/experiments/<name>")
def evidence(name: str) -> str:
    with open_view(*asker(), name) as view:
        status = view.status()
        return render_template(
            "evidence.html",
            view=view,
            status=status,
            protocol=None if view.blind else view.results_protocol,
            displays=[] if view.blind else displays.of(view),
            batches=view.trail([events.Batch.kind, events.BatchRefusal.kind], limit=8),
            sign=-1 if request.args.get("show") == "bf01" else 1,
        )


@routes.get("/experiments/<name>/forecast")
@slow.route
def forecast_and_robustness(name: str) -> str:
    """Robustness and the forecast take longer, so the page fetches them after it has shown the rest."""
    with open_view(*asker(), name) as view:
        shown = displays.of(view)
        forecast = None
        obstacle = None
        try:
            forecast = displays.forecast(view)
        except Conflict as conflict:
            obstacle = None if view.state.decision else str(conflict)
        return render_template(
            "forecast.html", protocol=view.results_protocol, displays=shown, forecast=forecast, obstacle=obstacle
        )


@routes.get("/experiments/<name>/head")
def head(name: str) -> str:
    """What an open page polls to learn whether anything has happened."""
    return str(head_number(*asker(), name))


@routes.get("/experiments/<name>/protocol")
def protocol(name: str) -> str:
    with open_view(*asker(), name) as view:
        in_force = view.protocol
        versions = displays.protocol_versions(view)
    rates = slow.error_rates_if_soon(in_force)
    supposed = planner_form.supposed_fields(in_force)
    return render_template(
        "protocol.html", view=view, protocol=in_force, versions=versions, rates=rates, supposed=supposed
    )


@routes.post("/experiments/<name>/plan")
@takes_files
@slow.route
def plan(name: str) -> str:
    """Give the plan, or how far it has come. The page then sends the same form again."""
    with open_view(*asker(), name) as view:
        protocol = view.protocol
    options = planner_form.options(protocol, request.form)
    pilot = [Upload(file.filename, file.read()) for file in request.files.getlist("pilot") if file.filename]
    key = json.dumps([protocol.as_dict(), options, [sha256(file.data).hexdigest() for file in pilot]])
    work = partial(planning.plan, protocol, **options, pilot=pilot or None, most_draws=error_rates.MOST_DRAWS_ONLINE)
    job = slow.job(key, work)
    if not job.future.done():
        return render_template("progress.html", job=job)
    return render_template("plan.html", view=view, protocol=protocol, plan=job.future.result())


@routes.post("/experiments/<name>/probability")
def probability(name: str) -> str:
    ends = [numbers.typed(key, request.form.get(key)) for key in ("from", "to")]
    with open_view(*asker(), name) as view:
        shown = [(one.hypothesis.name, one.posterior) for one in displays.of(view) if one.posterior]
    lines = [
        f"{hypothesis}: {calculations.within(posterior.effect, ends, probability_of(posterior, ends))}"
        for hypothesis, posterior in shown
    ]
    return render_template("lines.html", lines=lines or ["There is no posterior yet."])


@routes.get("/experiments/<name>/protocol.toml")
def protocol_file(name: str) -> Response:
    with open_view(*asker(), name) as view:
        return downloads.attachment(view.protocol.as_toml(), f"{name}.toml", "application/toml")


@routes.get("/experiments/<name>/audit")
def audit(name: str) -> str:
    kinds = [kind for kind in request.args.getlist("kind") if kind in events.KINDS]
    before = max(request.args.get("before", 0, int), 0)
    with open_view(*asker(), name) as view:
        # One event more than is shown tells whether there is an older page.
        trail = view.trail(kinds, before=before, limit=_EVENTS_PER_PAGE + 1)
        older = trail[-2].number if len(trail) > _EVENTS_PER_PAGE else None
        return render_template(
            "audit.html", view=view, trail=trail[:_EVENTS_PER_PAGE], older=older, kinds=list(events.KINDS), chosen=kinds
        )


@routes.get("/experiments/<name>/audit/<int:number>")
def event(name: str, number: int) -> str:
    with open_view(*asker(), name) as view:
        return render_template(
            "event.html",
            view=view,
            event=view.event(number),
            changes=[] if view.blind else displays.changed_values(view, number),
        )


@routes.get("/experiments/<name>/report")
@slow.route
def report(name: str) -> Response:
    return downloads.report(name)


@routes.get("/experiments/<name>/export")
@slow.route
def export(name: str) -> Response:
    return downloads.bundle(name)


@routes.get("/plotly.min.js")
@public
def plotly() -> Response:
    headers = {"Cache-Control": "public, max-age=86400", "Vary": "Accept-Encoding"}
    if request.accept_encodings["gzip"] > 0:
        script = rendering.plotly_script_gzipped()
        return Response(script, mimetype="text/javascript", headers=headers | {"Content-Encoding": "gzip"})
    return Response(rendering.plotly_script(), mimetype="text/javascript", headers=headers)
