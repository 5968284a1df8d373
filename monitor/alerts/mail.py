"""E-mail over SMTP, as text and HTML."""

import re
import smtplib
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from functools import cache
from html import escape
from urllib.parse import SplitResult, unquote, urlsplit

from monitor.alerts import replies
from monitor.alerts.base import Alert, Transport, Undelivered, deadline, tls_failure
from monitor.authorities import tls_context
from monitor.errors import Refusal
from monitor.settings import Settings

_ADDRESS = re.compile(r"[\w.!#$%&'*+/^`{|}~-]{1,64}@[a-z\d-]+(\.[a-z\d-]+)*", re.ASCII | re.IGNORECASE)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# RFC 5321, section 4.5.3.2: a sender should wait up to 5 minutes at each step, and 10 after the message itself.
# By then the server usually has the message, so giving up early and trying again delivers copies.
STEP_SECONDS = 5 * 60
AFTER_MESSAGE_SECONDS = 10 * 60
_GOODBYE_SECONDS = 2
_SEND_THE_MESSAGE = 354


def check_address(address: str) -> None:
    if len(address) > 254 or not _ADDRESS.fullmatch(address):
        raise Refusal(f"{address[:80]!r} is not an e-mail address. Give one address, like lab@example.org.")


class Mail(Transport):
    def check(self, target: str, settings: Settings) -> None:
        check_address(target)
        _server(settings)

    def label(self, target: str) -> str:
        return target

    def send(self, alert: Alert, target: str, secret: str | None, settings: Settings) -> None:
        try:
            url = _server(settings)
        except Refusal as refusal:
            raise Undelivered(str(refusal)) from None
        try:
            _deliver(url, _message(alert, settings.mail_from or "", target))
        except OSError as error:  # smtplib's and ssl's errors are of this kind too
            raise _explained(error, _credentials(url)) from None


class _PatientSMTP(smtplib.SMTP):
    """Gives each reply its own time, however slowly its bytes arrive."""

    next_wait: float | None = None

    def getreply(self) -> tuple[int, bytes]:
        seconds = self.next_wait or STEP_SECONDS
        if self.sock:
            self.sock.settimeout(seconds)
        with deadline(seconds, lambda: self.sock):
            code, words = super().getreply()
        self.next_wait = AFTER_MESSAGE_SECONDS if code == _SEND_THE_MESSAGE else None
        return code, words


class _PatientSMTPS(_PatientSMTP, smtplib.SMTP_SSL):
    """The same, with TLS from the start."""


def _explained(error: OSError, credentials: list[str]) -> Undelivered:
    match error:
        case smtplib.SMTPRecipientsRefused():
            [(code, words)] = error.recipients.values()
            reply = replies.quotable(words, credentials)
            # Only "no such mailbox" is final. Other refusals, such as to relay, the operator can mend.
            if code >= 500 and words.startswith(b"5.1.1 "):
                return Undelivered(f"The mail server has no such mailbox ({code}).", reply=reply, permanent=True)
            return Undelivered(f"The mail server refused the address, or the sender ({code}).", reply=reply)
        case smtplib.SMTPResponseException(smtp_error=bytes(words)):
            reply = replies.quotable(words, credentials)
            return Undelivered(f"The mail server answered {error.smtp_code}.", reply=reply)
        case smtplib.SMTPNotSupportedError():
            return Undelivered("The mail server offers no TLS, or no sign-in. See MONITOR_SMTP_URL.")
        case ssl.SSLError():
            return tls_failure("mail server", error)
    if type(error) is smtplib.SMTPException:  # what `login` raises when it knows none of the methods on offer
        return Undelivered("The mail server does not let programs sign in with a password.")
    return Undelivered(f"No answer from the mail server ({type(error).__name__}).")


def _credentials(url: SplitResult) -> list[str]:
    """List the password as it is written, and as AUTH LOGIN and AUTH PLAIN send it."""
    if not url.password:
        return []
    password = unquote(url.password)
    plain = f"\0{unquote(url.username or '')}\0{password}"
    return [password, b64encode(password.encode()).decode(), b64encode(plain.encode()).decode()]


def _server(settings: Settings) -> SplitResult:
    if not (settings.smtp_url and settings.mail_from):
        raise Refusal("E-mail cannot be sent until the operator sets MONITOR_SMTP_URL and MONITOR_MAIL_FROM.")
    check_address(parseaddr(settings.mail_from)[1] or settings.mail_from)
    with suppress(ValueError):
        url = urlsplit(settings.smtp_url.get_secret_value())
        usable = url.hostname and url.port != 0 and unquote(url.netloc).isascii()  # smtplib signs in with ASCII only
        if url.scheme in ("smtp", "smtps") and usable and url.query in ("", "tls=off"):
            return url
    raise Refusal("MONITOR_SMTP_URL must be like smtp://user:password@host:587 or smtps://host, in ASCII characters.")


def _message(alert: Alert, sender: str, recipient: str) -> EmailMessage:
    message = EmailMessage()
    message["From"] = sender
    message["To"] = recipient
    message["Date"] = formatdate(usegmt=True)
    # "=?" would begin an encoded word, which the mail library and the reader would both decode.
    message["Subject"] = " ".join(alert.subject.replace("=?", "= ?").split())
    domain = parseaddr(sender)[1].rpartition("@")[2]
    message["Message-ID"] = f"<{alert.id}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join([*alert.paragraphs, alert.link, alert.footer]), cte="quoted-printable")
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in alert.paragraphs)
    link = f'<p><a href="{escape(alert.link)}">Open the experiment</a></p>'
    page = f"<h2>{escape(alert.subject)}</h2>{body}{link}<p><small>{escape(alert.footer)}</small></p>"
    message.add_alternative(page, subtype="html", cte="quoted-printable")
    return message


def _deliver(url: SplitResult, message: EmailMessage) -> None:
    with closing(_connect(url)) as smtp:
        smtp.ehlo_or_helo_if_needed()
        if _needs_starttls(url, smtp):
            smtp.starttls(context=tls_context())  # smtplib's own default checks no certificate
        if url.username:
            smtp.login(unquote(url.username), unquote(url.password or ""))
        smtp.send_message(message)
        # The message is accepted by now, and recording that should not wait for a goodbye.
        smtp.next_wait = _GOODBYE_SECONDS
        with suppress(OSError):
            smtp.quit()


def _needs_starttls(url: SplitResult, smtp: smtplib.SMTP) -> bool:
    if url.scheme == "smtps" or url.query == "tls=off":
        return False
    if url.hostname in _THIS_MACHINE:
        # Nothing crosses the network, but a server may offer to sign us in only after TLS has begun.
        return bool(url.username) and smtp.has_extn("starttls")
    return True


def _connect(url: SplitResult) -> _PatientSMTP:
    host = url.hostname or ""
    if url.scheme == "smtps":
        return _PatientSMTPS(host, url.port or 465, _own_name(), timeout=STEP_SECONDS, context=tls_context())
    return _PatientSMTP(host, url.port or 587, _own_name(), timeout=STEP_SECONDS)


@cache
def _own_name() -> str:
    """smtplib looks it up for each connection, with no time limit."""
    return smtplib.SMTP().local_hostname
