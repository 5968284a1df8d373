"""Where `monitor watch` sends its files when it is given no server: this machine's database."""

from collections.abc import Iterator
from contextlib import contextmanager

from monitor.cli.common import as_operator, receipt_lines
from monitor.errors import Refusal, TooLarge
from monitor.intake.problems import BatchRefused
from monitor.intake.read.batch_data import BatchData
from monitor.intake.uploads import Upload
from monitor.services.pipeline import batches
from monitor.services.reading.view import open_view
from monitor.store.database import DBAPIError, describe_failure
from monitor.watcher import FileRefused, TryLater


class Database:
    def __init__(self, name: str, constants: dict[str, str]) -> None:
        self._asker = as_operator()
        self._name = name
        self._constants = constants
        with open_view(*self._asker, name):
            pass  # a wrong name is told at once

    def send(self, upload: Upload) -> tuple[str, str]:
        data = BatchData([upload])
        with _failures_sorted():
            receipt = batches.ingest(*self._asker, self._name, data, constants=self._constants, unattended=True)
        assert receipt.head  # only a dry run has none
        return " ".join(receipt_lines(receipt)), receipt.head

    def holds(self, head: str) -> bool:
        with _failures_sorted(), open_view(*self._asker, self._name) as view:
            return view.landmarks(head).holds

    def fingerprint(self) -> str:
        with _failures_sorted(), open_view(*self._asker, self._name) as view:
            return view.landmarks().fingerprint


@contextmanager
def _failures_sorted() -> Iterator[None]:
    """Tell the failures that are the file's fault from those that will pass."""
    try:
        yield
    except BatchRefused as refusal:
        raise FileRefused(refusal, awaits_a_file=any(problem.awaits_a_file for problem in refusal.problems)) from None
    except TooLarge as refusal:
        raise FileRefused(refusal, awaits_a_file=False) from None
    except Refusal as refusal:
        raise TryLater(refusal) from None
    except DBAPIError as error:
        raise TryLater(describe_failure(error)) from None
