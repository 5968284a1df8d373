"""Where `monitor watch --url` sends its files: a server. This needs none of the database's code."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from monitor.cli.common import receipt_lines
from monitor.client import Client, Refused, Unreachable
from monitor.errors import Refusal
from monitor.intake.uploads import Upload
from monitor.watcher import FileRefused, TryLater


class Server:
    def __init__(self, name: str, constants: dict[str, str], url: str, token: str | None) -> None:
        if not token:
            raise Refusal(
                "--url needs a token: set MONITOR_TOKEN to one from `monitor token create NAME --role collector`."
            )
        self._constants = constants
        self._client = Client(url, token, retries=1)  # the watcher itself tries again
        self._client.experiment = name

    def send(self, upload: Upload) -> tuple[str, str]:
        with _failures_sorted():
            receipt = self._client.send([upload], constants=self._constants, unattended=True)
        assert receipt.head  # only a dry run has none
        return " ".join(receipt_lines(receipt)), receipt.head

    def holds(self, head: str) -> bool:
        with _failures_sorted():
            return self._client.landmarks(head).holds

    def fingerprint(self) -> str:
        with _failures_sorted():
            return self._client.landmarks().fingerprint


@contextmanager
def _failures_sorted() -> Iterator[None]:
    """Tell the failures that are the file's fault from those that will pass."""
    try:
        yield
    except Refused as refusal:
        if "problems" in refusal.details or refusal.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            problems = refusal.details.get("problems", [])
            raise FileRefused(refusal, awaits_a_file=any(one.get("awaits_a_file") for one in problems)) from None
        raise TryLater(refusal) from None
    except Unreachable as error:
        raise TryLater(error) from None
