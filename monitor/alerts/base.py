"""What every transport shares: the alert, the ways to fail, and a time limit on the receiver."""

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
    """The message is logged, and shown to every member, so it must hold only our own words and no credential.

    `reply` is what the server said. It may quote the alert, so it is kept apart from the message.
    """

    def __init__(self, message: str, *, reply: str = "", permanent: bool = False, retry_after: float = 0) -> None:
        super().__init__(message)
        self.reply = reply
        self.permanent = permanent
        self.retry_after = retry_after


class Gone(Undelivered):
    """The receiver wants no more alerts, now or later."""

    MESSAGE = "The receiver answered 410 (gone for good), so the channel was switched off."

    def __init__(self, reply: str) -> None:
        super().__init__(self.MESSAGE, reply=reply, permanent=True)


def with_reply(message: str, reply: str | None) -> str:
    """Add the server's own words to ours, for someone who may read them."""
    return f"{message} It said: “{reply}”" if reply else message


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
        """Return as much of the target as may be shown and recorded."""

    def new_secret(self) -> str | None:
        """Make a secret for a new channel, if this transport signs its alerts."""
        return None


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
