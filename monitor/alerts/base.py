import socket
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from monitor.settings import Settings


@dataclass(frozen=True)
class Alert:
    id: str
    """The same at every attempt, so that a receiver can tell a repeat."""
    type: str
    at: str
    subject: str
    paragraphs: list[str]
    """What happened, and what to do. Plain text, which may quote users."""
    link: str
    head: str
    data: dict[str, Any]

    @property
    def footer(self) -> str:
        return f"Audit chain head: {self.head}"


class Undelivered(Exception):
    """The message is stored and shown, so it must never hold a URL or a password."""

    def __init__(self, message: str, *, permanent: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        self.permanent, self.retry_after = permanent, retry_after


def tls_failure(party: str, error: ssl.SSLError) -> Undelivered:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Undelivered(f"The {party}'s TLS certificate could not be verified.")
    return Undelivered(f"No TLS connection to the {party} could be made. Check the URL's scheme and port.")


class Transport(ABC):
    @abstractmethod
    def check(self, target: str, settings: Settings) -> None:
        """Raise a `Refusal` if alerts could never reach this target."""

    @abstractmethod
    def send(self, alert: Alert, target: str, secret: str | None, settings: Settings) -> None:
        """Raise `Undelivered` unless the receiver has accepted the alert."""

    @abstractmethod
    def label(self, target: str) -> str:
        """As much of the target as may be shown and recorded."""

    def new_secret(self) -> str | None:
        return None


def patience(settings: Settings) -> float:
    """Seconds for one attempt: less than its lease, so that no other worker starts the same one."""
    return min(settings.lease_seconds * 0.75, 30)


@contextmanager
def deadline(seconds: float, current_socket: Callable[[], Any]) -> Iterator[None]:
    """A socket's timeout starts again with each byte, so a receiver that drips would hold us for ever."""

    def hang_up() -> None:
        with suppress(OSError, TypeError):
            socket.socket.shutdown(current_socket(), socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
