"""The Flask application. Routes parse a request, call a service, and present the answer."""

import hashlib
import mimetypes
from datetime import timedelta

from flask import Flask

from monitor import rendering
from monitor.resources import TEMPLATES
from monitor.services.context import Context
from monitor.web import failures, guards, slow
from monitor.web.api import endpoints
from monitor.web.incoming import InMemoryRequest
from monitor.web.pages import accounts, calculator, committee, data, designer, experiment, management


def create_app(context: Context, listening_on: str = "127.0.0.1") -> Flask:
    for media_type, suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
        mimetypes.add_type(media_type, suffix)  # Windows's registry may say otherwise, and browsers then refuse it
    app = Flask("monitor", template_folder=TEMPLATES, static_folder=TEMPLATES / "static")
    app.request_class = InMemoryRequest
    key = context.cookie_key()
    app.config.update(
        CONTEXT=context,
        LISTENING_ON=listening_on,
        SECRET_KEY=key,
        # Cookies ignore the port, so two installations on one machine need two names.
        SESSION_COOKIE_NAME=f"monitor-{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=(context.settings.base_url or "").startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        WTF_CSRF_TIME_LIMIT=None,  # a dashboard stays open for days
        WTF_CSRF_CHECK_DEFAULT=False,  # `guards` asks for it, once it has set the size limit
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    rendering.equip(app.jinja_env)
    guards.install(app)
    failures.install(app)
    slow.install(app)
    for module in (accounts, calculator, committee, data, designer, endpoints, experiment, management):
        app.register_blueprint(module.routes)
    return app
