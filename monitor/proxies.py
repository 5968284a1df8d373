"""How the client reaches a server: directly, or through the proxy that HTTPS_PROXY or HTTP_PROXY names."""

import ipaddress
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import LocationParseError, ProxySchemeUnknown
from urllib3.util import Url, parse_url

from monitor.authorities import tls_context
from monitor.errors import Refusal


def pool_for(url: str, **options: Any) -> urllib3.PoolManager:
    """Return the connections for one server. urllib3 itself reads no proxy settings."""
    try:
        server = parse_url(url)
    except LocationParseError:
        raise Refusal("The server's URL has no valid host or port.") from None
    if server.scheme == "https":
        options["ssl_context"] = tls_context()
    proxy = getproxies().get(server.scheme or "")
    if not proxy or _is_this_machine(server) or proxy_bypass(server.netloc or ""):
        return urllib3.PoolManager(**options)
    try:
        return _through(parse_url(proxy if "://" in proxy else f"http://{proxy}"), options)
    except (LocationParseError, ProxySchemeUnknown):
        # The setting is not quoted, since it may hold a password.
        raise Refusal(f"{server.scheme}_proxy".upper() + " must be like http://proxy.example.org:3128.") from None


def _through(proxy: Url, options: dict[str, Any]) -> urllib3.ProxyManager:
    sign_in = proxy.auth and unquote(proxy.auth, "latin-1")
    return urllib3.ProxyManager(
        proxy.url,
        proxy_headers=urllib3.make_headers(proxy_basic_auth=sign_in),
        proxy_ssl_context=tls_context() if proxy.scheme == "https" else None,
        **options,
    )


def _is_this_machine(server: Url) -> bool:
    """A proxy would take such an address to mean itself, and would be handed the token for nothing."""
    try:
        return ipaddress.ip_address((server.host or "").strip("[]")).is_loopback
    except ValueError:
        return server.host == "localhost"
