"""E-mail over SMTP, as text and HTML."""

import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from functools import cache
from html import escape
from urllib.parse import SplitResult, unquote, urlsplit

from monitor.alerts.base import Alert, Transport, Undelivered, deadline, patience, tls_failure
from monitor.errors import Refusal
from monitor.settings import Settings

_ADDRESS = re.compile(r"[\w.!#$%&'*+/^`{|}~-]{1,64}@[a-z\d-]+(\.[a-z\d-]+)*", re.ASCII | re.IGNORECASE)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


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
            _deliver(_server(settings), _message(alert, settings.mail_from or "", target), patience(settings))
        except Refusal as refusal:
            raise Undelivered(str(refusal)) from None
        except smtplib.SMTPRecipientsRefused as error:
            code, text = next(iter(error.recipients.values()))
            # Only "no such mailbox" is final. Other refusals, such as to relay, the operator can mend.
            if code >= 500 and text.startswith(b"5.1.1 "):
                raise Undelivered(f"There is no such mailbox ({code}).", permanent=True) from None
            raise Undelivered(f"The mail server refused the address, or the sender ({code}).") from None
        except smtplib.SMTPResponseException as error:
            raise Undelivered(f"The mail server answered {error.smtp_code}.") from None
        except smtplib.SMTPNotSupportedError:
            raise Undelivered("The mail server offers no TLS, or no sign-in. See MONITOR_SMTP_URL.") from None
        except ssl.SSLError as error:
            raise tls_failure("mail server", error) from None
        except OSError as error:
            raise Undelivered(f"No answer from the mail server ({type(error).__name__}).") from None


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
    message["From"], message["To"], message["Date"] = sender, recipient, formatdate(usegmt=True)
    # "=?" would begin an encoded word, which the mail library and the reader would both decode.
    message["Subject"] = " ".join(alert.subject.replace("=?", "= ?").split())
    message["Message-ID"] = f"<{alert.id}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join([*alert.paragraphs, alert.link, alert.footer]), cte="quoted-printable")
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in alert.paragraphs)
    link = f'<p><a href="{escape(alert.link)}">Open the experiment</a></p>'
    page = f"<h2>{escape(alert.subject)}</h2>{body}{link}<p><small>{escape(alert.footer)}</small></p>"
    message.add_alternative(page, subtype="html", cte="quoted-printable")
    return message


def _deliver(url: SplitResult, message: EmailMessage, seconds: float) -> None:
    host, tls = (url.hostname or "", ssl.create_default_context())  # smtplib's own default checks no certificate
    if url.scheme == "smtps":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(host, url.port or 465, _own_name(), timeout=seconds / 2, context=tls)
    else:
        smtp = smtplib.SMTP(host, url.port or 587, _own_name(), timeout=seconds / 2)
    with closing(smtp), deadline(seconds, lambda: smtp.sock):
        smtp.ehlo_or_helo_if_needed()
        wants_tls = host not in _THIS_MACHINE or (url.username and smtp.has_extn("starttls"))
        if url.scheme == "smtp" and url.query != "tls=off" and wants_tls:
            smtp.starttls(context=tls)
        if url.username:
            smtp.login(unquote(url.username), unquote(url.password or ""))
        smtp.send_message(message)
        with suppress(OSError):  # the message is accepted by now
            smtp.quit()


@cache
def _own_name() -> str:
    """smtplib looks it up for each connection, with no time limit."""
    return smtplib.SMTP().local_hostname
