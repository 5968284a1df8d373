"""Where `monitor watch` sends: a server, or this machine's database."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.cli.common import as_operator, receipt_lines
from monitor.client import Client, Refused, Unreachable
from monitor.errors import Refusal, TooLarge
from monitor.intake.batch_data import BatchData
from monitor.intake.problems import BatchRefused
from monitor.intake.uploads import Upload
from monitor.services.pipeline import batches
from monitor.services.reading.view import open_view
from monitor.store.database import DBAPIError, describe_failure
from monitor.watcher import FileRefused, TryLater


class Server:
    def __init__(self, name: str, constants: dict[str, str], url: str, token: str | None) -> None:
        if not token:
            raise Refusal(
                "--url needs a token: set MONITOR_TOKEN to one from `monitor token create NAME --role collector`."
            )
        self._client, self._constants = Client(url, token, retries=1), constants
        self._client.experiment = name

    def send(self, upload: Upload) -> tuple[str, str]:
        with _failures_sorted():
            receipt = self._client.send([upload], constants=self._constants, unattended=True)
        return " ".join(receipt_lines(receipt)), receipt["head"]

    def holds(self, head: str) -> bool:
        with _failures_sorted():
            return self._client.landmarks(head)["holds"]

    def fingerprint(self) -> str:
        with _failures_sorted():
            return self._client.landmarks()["fingerprint"]


class Database:
    def __init__(self, name: str, constants: dict[str, str]) -> None:
        self._asker, self._constants = (*as_operator(), name), constants
        with open_view(*self._asker):
            pass  # a wrong name is told at once

    def send(self, upload: Upload) -> tuple[str, str]:
        with _failures_sorted():
            receipt = vars(
                batches.ingest(*self._asker, BatchData([upload]), constants=self._constants, unattended=True)
            )
        return " ".join(receipt_lines(receipt)), receipt["head"]

    def holds(self, head: str) -> bool:
        with _failures_sorted(), open_view(*self._asker) as view:
            return view.landmarks(head)["holds"]

    def fingerprint(self) -> str:
        with _failures_sorted(), open_view(*self._asker) as view:
            return view.landmarks()["fingerprint"]


@contextmanager
def _failures_sorted() -> Iterator[None]:
    """Into those that are the file's fault, and those that will pass."""
    try:
        yield
    except (Refusal, Unreachable) as error:
        by_server = isinstance(error, Refused) and ("problems" in error.details or error.status == 413)
        raise (FileRefused if by_server or isinstance(error, BatchRefused | TooLarge) else TryLater)(error) from None
    except DBAPIError as error:
        raise TryLater(describe_failure(error)) from None
