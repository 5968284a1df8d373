"""Every failure as a reason that the sender can act on: JSON for programs, a page for people."""

import logging

from flask import Flask, Response, jsonify, make_response, render_template, request
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from monitor import errors
from monitor.intake.problems import BatchRefused
from monitor.protocol import ProtocolRefused
from monitor.store.database import DBAPIError, describe_failure
from monitor.web.api import messages
from monitor.web.guards import is_api

log = logging.getLogger(__name__)
_STATUSES = {
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Throttled: 429,
}


def install(app: Flask) -> None:
    app.register_error_handler(Exception, _respond)


def status_of(refusal: errors.Refusal) -> int:
    for kind, status in _STATUSES.items():
        if isinstance(refusal, kind):
            return status
    return 422


def _respond(error: Exception) -> Response:
    status, reason, headers = _explain(error)
    if is_api():
        response = jsonify(_as_json(error, reason))
    else:
        response = make_response(render_template("failure.html", reason=reason, status=status))
    response.status_code = status
    response.headers.update(headers)
    return response


def _explain(error: Exception) -> tuple[int, str, dict[str, str]]:
    """Give the status, the reason and any further headers."""
    if isinstance(error, errors.Refusal):
        return status_of(error), str(error), {}
    if isinstance(error, CSRFError):
        return 400, "This form is out of date. Reload the page, and try again.", {}
    if isinstance(error, RequestEntityTooLarge):
        reason = f"The request is over the limit of {request.max_content_length:,} bytes, or has too many parts."
        return 413, reason, {}
    if isinstance(error, HTTPException):
        headers = {name: value for name, value in error.get_headers() if name in ("Allow", "Retry-After")}
        if error.code == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return error.code or 400, error.description or "", headers
    if isinstance(error, DBAPIError):
        log.error("%s", describe_failure(error))
        reason = "The database cannot be used just now. Try again: sending a batch twice does no harm."
        return 503, reason, {"Retry-After": "2"}
    log.error("%s met %s", request.endpoint, errors.for_the_log(error))  # not the path, which could be a sign-in link
    return 500, "Something went wrong in the server. The operator will find where in its log.", {}


def _as_json(error: Exception, reason: str) -> messages.Refusal:
    """Give the reason, with what a program needs in order to point at the fault."""
    if isinstance(error, BatchRefused):
        problems = [messages.Problem(**problem.as_dict()) for problem in error.problems]
        return messages.Refusal(reason=reason, problems=problems, count=error.count, needs_reason=error.needs_reason)
    if isinstance(error, ProtocolRefused):
        return messages.Refusal(reason=reason, faults=error.faults)
    if isinstance(error, errors.BadArgument):
        return messages.Refusal(reason=reason, argument=error.argument)
    return messages.Refusal(reason=reason)
