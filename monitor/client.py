"""`monitor.Client`: for an experiment's own script."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote, urlencode

import urllib3

from monitor.errors import Refusal
from monitor.intake.read.batch_data import GivenData
from monitor.intake.uploads import Upload, listed, read_paths
from monitor.proxies import pool_for
from monitor.results import BlindStatus, InterimReport, Landmarks, Receipt, Status


class Refused(Refusal):
    """The server said no, and asking again will not help. `details` is its whole answer."""

    def __init__(self, status: int, details: dict[str, Any]) -> None:
        super().__init__(details["reason"])
        self.status = status
        self.details = details


class Unreachable(ConnectionError):
    """No answer, even after retries. The batch may or may not be stored; sending it again is safe."""


class Client:
    """Sends data to the one experiment that a token opens.

    A batch that arrives twice changes nothing, so every request is retried, for about a minute by default.
    """

    def __init__(self, url: str, token: str, *, retries: int = 7, timeout: float = 300) -> None:
        token = token.strip()
        if not (url.startswith(("http://", "https://")) and token.isascii() and token.isprintable()):
            raise Refusal("Give the server's URL, beginning with http:// or https://, and a token.")
        self._url = url.rstrip("/") + "/api/v1/experiments"
        self._authorization = {"Authorization": f"Bearer {token}"}
        retry = urllib3.Retry(
            retries,
            allowed_methods=None,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.5,
            backoff_max=20,
            backoff_jitter=0.3,
            respect_retry_after_header=False,  # a short one would replace the back-off, and use up the tries
        )
        self._pool = pool_for(url, retries=retry, timeout=urllib3.Timeout(connect=10, read=timeout))

    @cached_property
    def experiment(self) -> str:
        return self._request("GET", "")["experiments"][0]["name"]

    def send(
        self,
        data: GivenData,
        *,
        reason: str | None = None,
        constants: Mapping[str, str] | None = None,
        dry_run: bool = False,
        unattended: bool = False,
    ) -> Receipt:
        """Send one batch: a row, a list of rows, a mapping of columns, a data frame, or paths. Returns its receipt."""
        query = [("set", f"{column}={value}") for column, value in (constants or {}).items()]
        if reason is not None:
            query.append(("reason", reason))
        if dry_run:
            query.append(("dry_run", "true"))
        if unattended:
            query.append(("unattended", "true"))
        body, media_type = _body_of(data)
        path = f"/{quote(self.experiment)}/batches?{urlencode(query)}"
        return Receipt.from_json(self._request("POST", path, body, {"Content-Type": media_type}))

    def status(self) -> Status | BlindStatus:
        """Say whether to stop, and give the evidence unless the token's role is blind."""
        answer = self._request("GET", f"/{quote(self.experiment)}")
        return BlindStatus.from_json(answer) if answer["blind"] else Status.from_json(answer)

    def interim_report(self) -> InterimReport:
        """Give the committee's report by group, or a pooled one if the token's role is blind."""
        return InterimReport.from_json(self._request("GET", f"/{quote(self.experiment)}/committee"))

    def choose(self, choice: Literal["stop", "continue"], reason: str, *, report: int) -> str:
        """Record the committee's choice on the report with this `number`, and say what follows from it.

        A retry is never recorded twice: it is refused, saying that the committee has chosen or the study has stopped.
        """
        body, media_type = _as_json({"choice": choice, "reason": reason, "report": report})
        path = f"/{quote(self.experiment)}/committee/choices"
        return " ".join(self._request("POST", path, body, {"Content-Type": media_type})["notes"])

    def landmarks(self, head: str = "") -> Landmarks:
        """The chain's `head`, the protocol's `fingerprint`, and whether the trail `holds` an earlier head."""
        return Landmarks.from_json(
            self._request("GET", f"/{quote(self.experiment)}/landmarks?{urlencode({'head': head})}")
        )

    def _request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        try:
            reply = self._pool.request(
                method, self._url + path, body, headers={**self._authorization, **(headers or {})}, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)  # after retries, urllib3 wraps the last failure
            raise Unreachable(f"The server did not answer, or was not ready ({type(cause).__name__}).") from None
        return _answer_in(reply)


def _answer_in(reply: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    try:
        answer = reply.json()
    except ValueError:
        answer = None
    if isinstance(answer, dict) and reply.status < 300:
        return answer
    if isinstance(answer, dict) and "reason" in answer:
        raise Refused(reply.status, answer)
    reason = f"The answer ({reply.status}) is not Bayes Monitor's. Check the URL, and any proxy."
    raise Refused(reply.status, {"reason": reason})


def _body_of(data: Any) -> tuple[bytes, str]:
    """Work out what the user gave `send`. Returns the request's body, and its media type."""
    if isinstance(data, str | os.PathLike):
        return _as_multipart(read_paths([data]))
    if hasattr(data, "columns"):  # a data frame
        return _as_json({str(name): listed(data[name]) for name in data.columns})
    if not isinstance(data, Sequence) or not data or isinstance(data[0], Mapping):
        return _as_json(data)
    if isinstance(data[0], Upload):
        return _as_multipart(data)
    if isinstance(data[0], str | os.PathLike):
        return _as_multipart(read_paths(data))
    raise Refusal("Give a row, a list of rows, a mapping of columns, a data frame, or paths.")


def _as_multipart(uploads: Sequence[Upload]) -> tuple[bytes, str]:
    fields = []
    for upload in uploads:
        field = "folder" if upload.swept_up else "file"
        name = upload.name.encode(errors="replace").decode()  # a file's name need not be valid Unicode
        fields.append((field, (name, upload.data)))
    return urllib3.encode_multipart_formdata(fields)


def _as_json(data: Any) -> tuple[bytes, str]:
    return json.dumps(data, default=_plain).encode(), "application/json"


def _plain(value: Any) -> Any:
    """Turn a value of NumPy's or pandas's, or a date, into one that JSON has."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return listed(value)
    return str(value)
