"""All outgoing HTTP of the service."""

import http.client
import ipaddress
import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from urllib.parse import unquote

from urllib3 import BaseHTTPResponse
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, InvalidHeader, LocationParseError
from urllib3.util import Retry, Url, make_headers, parse_url

from monitor import __version__
from monitor.alerts import replies
from monitor.alerts.base import Gone, Transport, Undelivered, deadline, tls_failure
from monitor.authorities import tls_context
from monitor.errors import Refusal
from monitor.settings import Settings

CONNECT_SECONDS = 10
ANSWER_SECONDS = 30  # Standard Webhooks advises 15 to 30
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
        with closing(_connect(url, _addresses(url, settings))) as connection:
            _exchange(connection, url, body, _common_headers(url) | dict(headers))
    except Refusal as refusal:
        raise Undelivered(str(refusal)) from None
    except ssl.SSLError as error:
        raise tls_failure("receiver", error) from None
    except (OSError, HTTPError, http.client.HTTPException) as error:
        raise Undelivered(f"No answer from the receiver ({type(error).__name__}).") from None


def is_public(address: str) -> bool:
    """Say whether an address is on the internet, and so not inside the server's own network."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        ip = _embedded_ipv4(ip) or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _embedded_ipv4(ip: ipaddress.IPv6Address) -> ipaddress.IPv4Address | None:
    """An IPv6 address can stand for an IPv4 one in three ways, and must then be judged as that."""
    if ip in _NAT64:
        return ipaddress.IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour


def _parsed(target: str) -> Url:
    with suppress(LocationParseError):
        url = parse_url(target)
        if url.scheme in ("http", "https") and url.host and len(target) <= 4000 and target.isprintable():
            return url
    raise Refusal("That is not a URL. It should begin with https://.")


def _addresses(url: Url, settings: Settings) -> list[str]:
    """Look up the host, and refuse it if any of its addresses is private and not allowed by the operator."""
    host = (url.host or "").strip("[]")
    try:
        answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise Refusal("That URL has no valid host name.") from None
    found = list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in answers))
    listed = settings.allowed_hosts
    if host not in listed and not all(is_public(address) or address in listed for address in found):
        raise Refusal(f"{host} is a private address. The operator can allow it in MONITOR_WEBHOOK_ALLOW_HOSTS.")
    return found


def _connect(url: Url, addresses: list[str]) -> HTTPConnection:
    """Try each address until one connects. Nothing has been sent by then, so no receiver gets a second copy."""
    failures = []
    for address in addresses:
        connection = _connection_to(address, url)
        try:
            connection.connect()
        except (OSError, HTTPError) as error:
            connection.close()
            failures.append(error)
        else:
            return connection
    raise failures[0]


def _connection_to(address: str, url: Url) -> HTTPConnection:
    # Connecting to the very address that was checked leaves DNS no second chance to answer otherwise.
    if url.scheme == "http":
        return HTTPConnection(address, url.port or 80, timeout=CONNECT_SECONDS)
    name = (url.host or "").strip("[]")
    return HTTPSConnection(address, url.port or 443, timeout=CONNECT_SECONDS, server_hostname=name, ssl_context=_tls())


def _common_headers(url: Url) -> dict[str, str]:
    sign_in = url.auth and unquote(url.auth, "latin-1")  # urllib3 encodes it so, which gives the URL's own bytes
    headers = make_headers(user_agent=f"bayes-monitor/{__version__}", basic_auth=sign_in)
    return headers | {"Host": url.netloc or "", "Content-Type": "application/json"}


def _exchange(connection: HTTPConnection, url: Url, body: bytes, headers: dict[str, str]) -> None:
    """Send the request, and raise `Undelivered` unless the answer is 2xx."""
    connection.timeout = ANSWER_SECONDS
    open_socket = connection.sock  # the connection may forget it while the answer's body is still being read
    with deadline(ANSWER_SECONDS, lambda: open_socket):
        connection.request("POST", url.request_uri, body, headers, preload_content=False)
        with closing(connection.getresponse()) as response:
            if 200 <= response.status < 300:
                return
            reply = replies.quotable(_start_of_body(response), _credentials(url, headers))
    if response.status == 410:
        raise Gone(reply)
    raise Undelivered(f"The receiver answered {response.status}.", reply=reply, retry_after=_retry_after(response))


def _start_of_body(response: BaseHTTPResponse) -> bytes:
    try:
        return response.read(replies.MOST_BYTES, decode_content=False)
    except (OSError, HTTPError):
        return b""  # the status counts even if the body never comes


def _credentials(url: Url, headers: Mapping[str, str]) -> list[str]:
    """List what a reply must not repeat: all of the URL but its host, whole or in pieces, and the signed headers."""
    password = (url.auth or "").partition(":")[2]
    parts = [url.auth or "", password, (url.path or "").strip("/"), url.query or ""]
    parts += [unquote(part) for part in parts]
    # A reply may escape the punctuation between the pieces. Shorter ones are words like "api" and "hooks".
    pieces = re.findall(r"[\w-]{6,}", " ".join(parts))
    signed = [headers.get(name, "").removeprefix("Basic ") for name in ("authorization", "webhook-signature")]
    return parts + pieces + signed


def _retry_after(response: BaseHTTPResponse) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, OverflowError, ValueError):
        return 0


@cache
def _tls() -> ssl.SSLContext:
    return tls_context()
