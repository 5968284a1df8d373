"""`monitor.Client`: for an experiment's own script."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from monitor.errors import Refusal
from monitor.intake.uploads import Upload, listed, read_paths
from monitor.proxies import pool_for


class Refused(Refusal):
    """The server said no, and asking again will not help. `details` is its whole answer."""

    def __init__(self, status: int, details: dict[str, Any]) -> None:
        super().__init__(details["reason"])
        self.status, self.details = status, details


class Unreachable(ConnectionError):
    """No answer, even after retries. The batch may or may not be stored; sending it again is safe."""


class Client:
    """Sends data to the one experiment that a token opens.

    A batch that arrives twice changes nothing, so every request is retried, for about a minute by default.
    """

    def __init__(self, url: str, token: str, *, retries: int = 7, timeout: float = 300) -> None:
        if not (url.startswith(("http://", "https://")) and token.strip().isascii() and token.strip().isprintable()):
            raise Refusal("Give the server's URL, beginning with http:// or https://, and a token.")
        self._url = url.rstrip("/") + "/api/v1/experiments"
        self._authorization = {"Authorization": f"Bearer {token.strip()}"}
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
        data: Any,
        *,
        reason: str | None = None,
        constants: Mapping[str, str] | None = None,
        dry_run: bool = False,
        unattended: bool = False,
    ) -> dict[str, Any]:
        """Send one batch: a row, a list of rows, a mapping of columns, a data frame, or paths. Returns its receipt."""
        query = [("set", f"{column}={value}") for column, value in (constants or {}).items()]
        if reason is not None:
            query.append(("reason", reason))
        query += [(flag, "true") for flag, on in (("dry_run", dry_run), ("unattended", unattended)) if on]
        items = [data] if isinstance(data, str | os.PathLike) else data
        if isinstance(items, Sequence) and items and not isinstance(items[0], Mapping):
            if not isinstance(items[0], str | os.PathLike | Upload):
                raise Refusal("Give a row, a list of rows, a mapping of columns, a data frame, or paths.")
            uploads: Sequence[Any] = items if isinstance(items[0], Upload) else read_paths(items)
            fields = [
                ("folder" if upload.swept_up else "file", (upload.name.encode(errors="replace").decode(), upload.data))
                for upload in uploads
            ]
            body, kind = urllib3.encode_multipart_formdata(fields)
        else:
            columns = {str(name): listed(data[name]) for name in data.columns} if hasattr(data, "columns") else data
            body, kind = json.dumps(columns, default=_plain).encode(), "application/json"
        return self._request(
            "POST", f"/{quote(self.experiment)}/batches?{urlencode(query)}", body, {"Content-Type": kind}
        )

    def status(self) -> dict[str, Any]:
        return self._request("GET", f"/{quote(self.experiment)}")

    def landmarks(self, head: str = "") -> dict[str, Any]:
        """The chain's `head`, the protocol's `fingerprint`, and whether the trail `holds` an earlier head."""
        return self._request("GET", f"/{quote(self.experiment)}/landmarks?{urlencode({'head': head})}")

    def _request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        try:
            reply = self._pool.request(
                method, self._url + path, body, headers={**self._authorization, **(headers or {})}, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(
                f"The server did not answer, or was not ready ({type(getattr(error, 'reason', error)).__name__})."
            ) from None
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or (reply.status >= 300 and "reason" not in answer):
            raise Refused(
                reply.status,
                {"reason": f"The answer ({reply.status}) is not Bayes Monitor's. Check the URL, and any proxy."},
            )
        if reply.status >= 300:
            raise Refused(reply.status, answer)
        return answer


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return listed(value) if hasattr(value, "tolist") else str(value)
