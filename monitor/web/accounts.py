"""Signing in and out."""

import re
from collections.abc import Callable
from typing import Any

from flask import Blueprint, redirect, render_template, request, session
from flask.typing import ResponseReturnValue

from monitor.errors import BadArgument, Forbidden, Throttled
from monitor.services import accounts
from monitor.web.failures import status_of
from monitor.web.guards import asker, context, public

routes = Blueprint("accounts", __name__)


@routes.get("/enter/<secret>")
@public
def enter(secret: str) -> ResponseReturnValue:
    return _begin(accounts.enter(context(), secret))


@routes.route("/sign-in", methods=["GET", "POST"])
@public
def sign_in() -> ResponseReturnValue:
    return _form(
        "sign-in", lambda: accounts.sign_in(context(), request.form["email"], request.form["password"], _address())
    )


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    accounts.sign_out(context(), session["token"])
    session.clear()
    return redirect("/sign-in")


@routes.route("/invitations/<secret>", methods=["GET", "POST"])
@public
def invitation(secret: str) -> ResponseReturnValue:
    invited = accounts.invitation(context(), secret)
    return _form(
        "invitation", lambda: accounts.accept(context(), secret, request.form["password"], _address()), invited=invited
    )


@routes.route("/password/<secret>", methods=["GET", "POST"])
@public
def reset(secret: str) -> ResponseReturnValue:
    return _form(
        "reset",
        lambda: accounts.reset(context(), secret, request.form["password"]),
        email=accounts.resetting(context(), secret),
    )


@routes.route("/password", methods=["GET", "POST"])
def change_password() -> ResponseReturnValue:
    return _form(
        "change", lambda: accounts.change_password(*asker(), request.form["old"], request.form["password"], _address())
    )


def _form(purpose: str, submit: Callable[[], str], **known: Any) -> ResponseReturnValue:
    error, status = None, 200
    if request.method == "POST":
        try:
            return _begin(submit())
        except (BadArgument, Forbidden, Throttled) as refusal:
            error, status = str(refusal), status_of(refusal)
    return render_template(
        "account.html", purpose=purpose, error=error, shortest=accounts.SHORTEST_PASSWORD, **known
    ), status


def _begin(token: str) -> ResponseReturnValue:
    session.clear()
    session["token"], session.permanent = token, True
    following = request.args.get("next", "")
    return redirect(following if re.fullmatch(r"/[a-z][!-\[\]-~]*", following) else "/")  # a page of ours only


def _address() -> str:
    return request.remote_addr or ""
