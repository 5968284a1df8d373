"""Signing in and out."""

import logging
import re
from collections.abc import Callable
from typing import Any

from flask import Blueprint, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from monitor.errors import BadArgument, Conflict, Forbidden, Throttled
from monitor.services.people import accounts, invitations, passwords
from monitor.store.database import DBAPIError, describe_failure
from monitor.web.failures import status_of
from monitor.web.guards import asker, context, public, unguarded

log = logging.getLogger(__name__)
routes = Blueprint("accounts", __name__)
# A slash, a letter, then visible ASCII but for the backslash. Browsers take //host and /\host for another site.
_OUR_PAGE = re.compile(r"/[a-z][!-\[\]-~]*")


@routes.get("/enter/<secret>")
@public
def enter(secret: str) -> ResponseReturnValue:
    return _begin(accounts.enter(context(), secret))


@routes.route("/sign-in", methods=["GET", "POST"])
@public
def sign_in() -> ResponseReturnValue:
    def check() -> ResponseReturnValue:
        return _begin(accounts.sign_in(context(), request.form["email"], request.form["password"], _address()))

    return _form("sign-in", check)


@routes.post("/sign-out")
@unguarded
def sign_out() -> ResponseReturnValue:
    _end_session()
    return redirect("/sign-in")


@routes.route("/invitations/<secret>", methods=["GET", "POST"])
@public
def invitation(secret: str) -> ResponseReturnValue:
    def accept() -> ResponseReturnValue:
        is_new = "new" in request.args
        return _begin(invitations.accept(context(), secret, request.form["password"], _address(), is_new=is_new))

    return _form("invitation", accept, invited=invitations.read(context(), secret))


@routes.route("/password/<secret>", methods=["GET", "POST"])
@public
def reset(secret: str) -> ResponseReturnValue:
    def save() -> ResponseReturnValue:
        done = accounts.reset(context(), secret, request.form["password"])
        onwards = _begin(done.session)
        return render_template("confirmed.html", notes=done.notes) if done.notes else onwards

    return _form("reset", save, email=accounts.resetting(context(), secret))


@routes.route("/password", methods=["GET", "POST"])
def change_password() -> ResponseReturnValue:
    def save() -> ResponseReturnValue:
        return _begin(accounts.change_password(*asker(), request.form["old"], request.form["password"], _address()))

    return _form("change", save)


def _form(purpose: str, submit: Callable[[], ResponseReturnValue], **known: Any) -> ResponseReturnValue:
    """Show a form that asks for a password. When it is sent, `submit` checks it, and begins a session."""
    error = None
    status = 200
    if request.method == "POST":
        try:
            return submit()
        except (BadArgument, Conflict, Forbidden, Throttled) as refusal:
            error = str(refusal)
            status = status_of(refusal)
    return render_template("account.html", purpose=purpose, error=error, shortest=passwords.SHORTEST, **known), status


def _begin(token: str) -> ResponseReturnValue:
    _end_session()
    session["token"] = token
    session.permanent = True
    following = request.args.get("next", "")
    return redirect(following if _OUR_PAGE.fullmatch(following) else "/")


def _end_session() -> None:
    """The cookie keeps its CSRF secret, on which the forms in the browser's other tabs depend."""
    token = session.pop("token", None)
    if token is None:
        return
    try:
        accounts.sign_out(context(), token)
    except DBAPIError as error:
        # The browser forgets the token all the same, so the person is signed out.
        log.error("A session could not be revoked. %s", describe_failure(error))


def _address() -> str:
    return request.remote_addr or ""
