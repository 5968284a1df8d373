"""Alerts, people, and ending an experiment."""

from collections.abc import Sequence

from flask import Blueprint, render_template, request, url_for

from monitor.errors import BadArgument
from monitor.services.experiments import channels, lifecycle
from monitor.services.people import members, tokens
from monitor.services.reading.view import open_view
from monitor.services.record import verification
from monitor.web import slow
from monitor.web.guards import asker

routes = Blueprint("management", __name__, url_prefix="/experiments/<name>")
_TEST_WAIT_SECONDS = 5  # a mail server may take minutes, and requests have few threads


def done(message: str, secret: str | None = None, link: str | None = None, notes: Sequence[str] = ()) -> str:
    """Say that something was done, with the notes that the service returned."""
    return render_template("done.html", message=message, secret=secret, link=link, notes=notes)


@routes.get("/manage")
def page(name: str) -> str:
    with open_view(*asker(), name) as view:
        return render_template("manage.html", view=view)


@routes.post("/channels")
def add_channel(name: str) -> str:
    form = request.form
    days = form.get("quiet_days", type=int)
    if days is None and form.get("quiet_days"):
        raise BadArgument("quiet_days", "must be a whole number.")
    evidence = form.get("told") == "evidence"
    added = channels.add(
        *asker(), name, form["kind"], form["target"], days, called=form.get("called", ""), evidence=evidence
    )
    about_secret = " Its signing secret is shown only now:" if added.secret else ""
    return done(f"{added.note} Send it a test.{about_secret}", added.secret)


@routes.post("/channels/<int:number>/test")
def test_channel(name: str, number: int) -> str:
    if channels.send_test(*asker(), name, number, _TEST_WAIT_SECONDS):
        return done("The receiver accepted the test alert.")
    return done("The receiver has not answered yet. Its answer will appear under “Did they arrive?”.")


@routes.post("/channels/<int:number>/removal")
def remove_channel(name: str, number: int) -> str:
    channels.remove(*asker(), name, number)
    return done("Channel removed.")


@routes.post("/invitations")
def invite(name: str) -> str:
    link = members.invite(*asker(), name, request.form["email"], request.form["role"])
    return done("Send them this link. It works once, for seven days, and is shown only now:", link)


@routes.post("/members")
def set_role(name: str) -> str:
    change, *notes = members.set_role(*asker(), name, request.form["email"], request.form["role"] or None)
    return done(change, notes=notes)


@routes.post("/tokens")
def create_token(name: str) -> str:
    token = tokens.create(*asker(), name, request.form["role"], request.form["label"])
    return done("The token is shown only now:", token)


@routes.post("/tokens/<int:number>/revocation")
def revoke_token(name: str, number: int) -> str:
    tokens.revoke(*asker(), name, number)
    return done("Revoked.")


@routes.post("/closing")
def close(name: str) -> str:
    lifecycle.close(*asker(), name, request.form["reason"])
    return done("The experiment is closed.")


@routes.post("/reopening")
def reopen(name: str) -> str:
    lifecycle.reopen(*asker(), name, request.form["reason"])
    return done("The experiment is open again. The rule applies from the next look.")


@routes.post("/unblinding")
def unblind(name: str) -> str:
    lifecycle.unblind(*asker(), name, request.form["reason"])
    return done("The experiment is unblinded.")


@routes.post("/copies")
def copy(name: str) -> str:
    new_name = request.form["new_name"].strip()
    notes = lifecycle.copy(*asker(), name, new_name)
    return done("The copy has this protocol, and no data.", link=url_for("pages.evidence", name=new_name), notes=notes)


@routes.post("/verification")
@slow.route
def verify(name: str) -> str:
    replay = verification.verify(*asker(), name, request.form.get("head"))
    return done(f"Verified: {replay.sentence()}")
