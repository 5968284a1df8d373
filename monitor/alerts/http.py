"""All outgoing HTTP of the service."""

import http.client
import ipaddress
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from urllib.parse import unquote

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, InvalidHeader, LocationParseError
from urllib3.util import Retry, Url, make_headers, parse_url

from monitor import __version__
from monitor.alerts.base import Transport, Undelivered, deadline, patience, tls_failure
from monitor.errors import Refusal
from monitor.settings import Settings

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class OverHttp(Transport):
    def check(self, target: str, settings: Settings) -> None:
        with suppress(OSError):  # a name that does not resolve now may do so later
            _addresses(_parsed(target), settings)

    def label(self, target: str) -> str:
        # The rest of the URL is a credential.
        url = _parsed(target)
        return f"{url.scheme}://{url.host}/…"


def post(target: str, body: bytes, headers: Mapping[str, str], settings: Settings) -> None:
    """Only 2xx succeeds, and no redirect is followed."""
    try:
        url = _parsed(target)
        *others, last = _addresses(url, settings)
        for address in others[:2]:
            with suppress(OSError, HTTPError):
                return _post_to(address, url, body, headers, patience(settings) / 3)
        return _post_to(last, url, body, headers, patience(settings) / (len(others[:2]) + 1))
    except Refusal as refusal:
        raise Undelivered(str(refusal)) from None
    except ssl.SSLError as error:
        raise tls_failure("receiver", error) from None
    except (OSError, HTTPError, http.client.HTTPException) as error:
        raise Undelivered(f"No answer from the receiver ({type(error).__name__}).") from None


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(int(ip) & 0xFFFF_FFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if ip.is_site_local:
            return False
        ip = embedded or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _parsed(target: str) -> Url:
    with suppress(LocationParseError):
        url = parse_url(target)
        if url.scheme in ("http", "https") and url.host and len(target) <= 4000 and target.isprintable():
            return url
    raise Refusal("That is not a URL. It should begin with https://.")


def _addresses(url: Url, settings: Settings) -> list[str]:
    host = (url.host or "").strip("[]")
    try:
        found = list(dict.fromkeys(str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))
    except UnicodeError:
        raise Refusal("That URL has no valid host name.") from None
    listed = settings.allowed_hosts
    if host not in listed and not all(is_public(address) or address in listed for address in found):
        raise Refusal(f"{host} is a private address. The operator can allow it in MONITOR_WEBHOOK_ALLOW_HOSTS.")
    return found


def _post_to(address: str, url: Url, body: bytes, headers: Mapping[str, str], seconds: float) -> None:
    # Connecting to the very address that was checked leaves DNS no second chance to answer otherwise.
    connection = HTTPConnection(address, url.port or 80, timeout=seconds)
    if url.scheme == "https":
        name = (url.host or "").strip("[]")
        connection = HTTPSConnection(
            address, url.port or 443, timeout=seconds, server_hostname=name, ssl_context=_tls()
        )
    sign_in = url.auth and unquote(url.auth, "latin-1")  # urllib3 encodes it so, which gives the URL's own bytes
    common = make_headers(user_agent=f"bayes-monitor/{__version__}", basic_auth=sign_in)
    common |= {"Host": url.netloc.rpartition("@")[2] if url.netloc else "", "Content-Type": "application/json"}
    with closing(connection), deadline(seconds, lambda: connection.sock):
        connection.request("POST", url.request_uri, body, common | dict(headers), preload_content=False)
        with closing(connection.getresponse()) as reply:
            status, wait = reply.status, reply.headers.get("Retry-After", "0")
    if not 200 <= status < 300:
        retry_after = 0.0
        with suppress(InvalidHeader, OverflowError, ValueError):
            retry_after = Retry().parse_retry_after(wait)
        raise Undelivered(f"The receiver answered {status}.", permanent=status == 410, retry_after=retry_after)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
