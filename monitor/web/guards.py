"""What every request passes through: its Host, who sent it, its size, and CSRF. Routes are closed by default."""

import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flask import Flask, Request, Response, current_app, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask_wtf.csrf import CSRFProtect
from werkzeug.exceptions import BadRequest, Unauthorized

from monitor.intake import limits
from monitor.services.context import Context
from monitor.services.people import accounts, tokens
from monitor.services.people.access import Actor

Route = TypeVar("Route", bound=Callable[..., Any])
LARGEST_UPLOAD = limits.BYTES + 10_000_000  # with room for the form around the files
_LARGEST_OTHER = 1_000_000
_HEALTH_CHECKS = ("/healthz", "/readyz")
_HEADERS = {
    # Plotly styles its SVG inline. Scripts come from our own files only.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_csrf = CSRFProtect()


def public(route: Route) -> Route:
    """Mark a route that needs no sign-in or token."""
    route.public = True  # type: ignore[attr-defined]
    return route


def unguarded(route: Route) -> Route:
    """For signing out, which must work whatever the state of the session, the form or the database.

    Another site cannot use it, since browsers send no SameSite cookie with its posts.
    """
    route.unguarded = True  # type: ignore[attr-defined]
    return route


def takes_files(route: Route) -> Route:
    """Mark a route whose requests may be as large as a batch."""
    route.takes_files = True  # type: ignore[attr-defined]
    return route


def context() -> Context:
    return current_app.config["CONTEXT"]


def asker() -> tuple[Context, Actor]:
    """The first two arguments of most services."""
    return context(), g.actor


def is_api() -> bool:
    return request.path.startswith("/api/") or request.path in _HEALTH_CHECKS


class _PagesOnly(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return None if request.path.startswith("/api/") else super().open_session(app, request)


def install(app: Flask) -> None:
    app.session_interface = _PagesOnly()
    _csrf.init_app(app)
    app.before_request(_admit)
    app.after_request(_harden)


def _admit() -> Any:
    """Run before every request. Returning None lets it through to its route."""
    g.actor = None

    # 1. It must be addressed to this server.
    ours = _is_our_host(request.host, current_app.config["LISTENING_ON"], context().settings.base_url)
    if not ours and request.path not in _HEALTH_CHECKS:
        raise BadRequest("This server does not go by that name. The operator can set MONITOR_BASE_URL.")

    # 2. Static files, unknown paths and signing out need nothing more.
    if request.endpoint is None or request.endpoint == "static":
        return None
    route = current_app.view_functions[request.endpoint]
    if hasattr(route, "unguarded"):
        return None

    # 3. Its sender must be known, unless the route is public.
    g.actor = _identify()
    if g.actor is None and not hasattr(route, "public"):
        return _ask_to_sign_in()

    # 4. Its size is limited before anything reads its body.
    largest = LARGEST_UPLOAD if hasattr(route, "takes_files") else _LARGEST_OTHER
    request.max_content_length = largest
    request.max_form_memory_size = largest
    request.max_form_parts = limits.FILES + 5000  # the files, and the fields of a large form

    # 5. A form must come from one of our own pages.
    if not is_api() and request.method == "POST" and not _sent_by_our_page():
        _csrf.protect()
    return None


def _identify() -> Actor | None:
    """The API takes tokens only and the pages cookies only, so the API needs no CSRF check."""
    if is_api():
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        return tokens.bearer(context(), secret.strip()) if scheme.lower() == "bearer" else None
    return accounts.signed_in(context(), session["token"]) if "token" in session else None


def _ask_to_sign_in() -> Any:
    if is_api():
        raise Unauthorized("Send a valid token, as `Authorization: Bearer TOKEN`.")
    if "X-Fragment" in request.headers:
        raise Unauthorized("You are signed out. Sign in again in another tab, then try once more.")
    following = request.full_path.rstrip("?") if request.method == "GET" else None
    return redirect(url_for("accounts.sign_in", next=following))


def _sent_by_our_page() -> bool:
    """No page can forge `Origin`. It vouches for a form that has outlived its cookie, and so its CSRF token."""
    ours = urlsplit(context().settings.base_url or request.host_url)
    return request.headers.get("Origin") == f"{ours.scheme}://{ours.netloc}"


@lru_cache(maxsize=64)
def _is_our_host(host: str, listening_on: str, base_url: str | None) -> bool:
    """Against DNS rebinding, which needs a name: a bare address is always safe."""
    name = urlsplit(f"//{host}").hostname or ""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    ours = "localhost", listening_on, urlsplit(base_url or "").hostname, socket.gethostname().lower()
    return bool(name) and name in ours


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if current_app.config["SESSION_COOKIE_SECURE"]:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
