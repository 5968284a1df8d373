"""Waitress, set up with our limits."""

import logging
import socket
from typing import Any

from waitress.server import create_server

from monitor.errors import Refusal
from monitor.services.context import Context
from monitor.web import create_app, slow
from monitor.web.guards import LARGEST_UPLOAD

_EVERYWHERE = ("0.0.0.0", "::")
_QUICK_THREADS = 8  # slow work never takes these


def listen(context: Context, host: str, port: int) -> Any:
    """Take the port, and return a server that is ready to `run`."""
    forwarding: dict[str, Any] = {}
    if context.settings.trusted_proxy:
        forwarding["trusted_proxy"] = str(context.settings.trusted_proxy)
        forwarding["trusted_proxy_headers"] = "x-forwarded-for x-forwarded-proto"
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
    try:
        # Waitress would bind with SO_REUSEADDR, which on Windows lets a second server share a port that is in use.
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        server: Any = create_server(
            create_app(context, host),
            sockets=[bound],
            threads=_QUICK_THREADS + slow.SEATS,
            connection_limit=400,
            # Twice ours, so that a batch just too large gets our own message.
            max_request_body_size=2 * LARGEST_UPLOAD,
            ident="monitor",
            **forwarding,
        )
    except (OSError, ValueError) as error:
        raise Refusal(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. Try another --port."
        ) from None
    context.note_address(f"http://{_in_a_link(host)}:{bound.getsockname()[1]}")
    return server


def _in_a_link(host: str) -> str:
    if host in _EVERYWHERE:
        return "127.0.0.1"
    is_ipv6 = ":" in host
    return f"[{host}]" if is_ipv6 else host
