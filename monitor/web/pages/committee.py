"""The committee's page, on which the blind find a pooled report."""

from flask import Blueprint, Response, render_template, request

from monitor.errors import BadArgument
from monitor.services.experiments import choices
from monitor.services.reading import interim_reports
from monitor.services.reading.view import open_view
from monitor.web import downloads, slow
from monitor.web.guards import asker
from monitor.web.pages.management import done

routes = Blueprint("committee", __name__, url_prefix="/experiments/<name>/committee")


@routes.get("")
@slow.route
def page(name: str) -> str:
    with open_view(*asker(), name) as view:
        return render_template("committee.html", view=view, report=interim_reports.for_the_reader(view))


@routes.get("/report")
@slow.route
def report(name: str) -> Response:
    with open_view(*asker(), name) as view:
        found = interim_reports.for_the_reader(view, pooled="pooled" in request.args)
        which = "pooled-report" if found.pooled else f"committee-report-{found.number}"
        return downloads.attachment(interim_reports.as_page(view, found), f"{name}-{which}.html", "text/html")


@routes.post("/choices")
def choose(name: str) -> str:
    form = request.form
    number = form.get("report", type=int)
    if number is None:
        raise BadArgument("report", "must be a whole number.")
    return done(choices.choose(*asker(), name, form["choice"], form["reason"], number))
