"""`monitor watch`, against this machine's database or a server."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitor.cli.common import as_operator, name_argument, receipt_lines, say, set_option
from monitor.errors import Refusal, TooLarge

if TYPE_CHECKING:
    from monitor.intake.uploads import Upload

commands = click.Group()
Send = Callable[["Upload"], dict[str, Any]]


@commands.command()
@name_argument
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--url", help="A server to send to. Without it, files go to this machine's database.")
@click.option("--token", envvar="MONITOR_TOKEN", help="For --url. MONITOR_TOKEN keeps it out of the process list.")
@set_option
@click.option(
    "--settle",
    type=click.FloatRange(0),
    default=10.0,
    show_default=True,
    help="Seconds for which a file must not change.",
)
@click.option(
    "--once", is_flag=True, help="Send what is there, then exit; non-zero if anything was refused or is left."
)
def watch(
    name: str, folder: Path, url: str | None, token: str | None, constants: dict[str, str], settle: float, once: bool
) -> None:
    """Send each new or changed file in a folder as a batch.

    Example: monitor watch stroop data
    """
    from monitor.settings import read_settings
    from monitor.watcher import Watcher

    destination, send = _to_server(name, url, token, constants) if url else _to_database(name, constants)
    key = hashlib.sha256(f"{destination} {name} {folder}".encode()).hexdigest()[:32]
    memory = read_settings().data_folder / "watched" / f"{key}.json"
    watcher = Watcher(folder, memory, lambda upload: " ".join(receipt_lines(send(upload))), say, settle)
    if once:
        if watcher.scan():
            time.sleep(settle)
        if watcher.scan() or watcher.refused:
            raise Refusal("Some files were refused, or could not be sent yet.")
        return
    say(f"Watching {folder}. Press Ctrl+C to stop.")
    while True:
        watcher.scan()
        time.sleep(min(max(settle / 4, 0.1), 2))


def _to_server(name: str, url: str, token: str | None, constants: dict[str, str]) -> tuple[str, Send]:
    from monitor.client import Client, Refused, Unreachable
    from monitor.watcher import FileRefused, TryLater

    if not token:
        raise Refusal(
            "--url needs a token: set MONITOR_TOKEN to one from `monitor token create NAME --role collector`."
        )
    client = Client(url, token, retries=1)
    client.experiment = name

    def send(upload: "Upload") -> dict[str, Any]:
        try:
            return client.send([upload], constants=constants, unattended=True)
        except Refused as refusal:
            raise (FileRefused if "problems" in refusal.details or refusal.status == 413 else TryLater)(
                refusal
            ) from None
        except Unreachable as outage:
            raise TryLater(outage) from None

    return url, send


def _to_database(name: str, constants: dict[str, str]) -> tuple[str, Send]:
    from monitor.intake.problems import BatchRefused
    from monitor.services import batches
    from monitor.services.view import open_view
    from monitor.store.database import DBAPIError, describe_failure
    from monitor.watcher import FileRefused, TryLater

    context, actor = as_operator()
    with open_view(context, actor, name) as view:
        first_event = view.trail(before=2)[0].hash  # tells this experiment from a namesake in another database

    def send(upload: "Upload") -> dict[str, Any]:
        try:
            return vars(batches.ingest(context, actor, name, [upload], constants=constants, unattended=True))
        except (BatchRefused, TooLarge) as refusal:
            raise FileRefused(refusal) from None
        except Refusal as refusal:
            raise TryLater(refusal) from None
        except DBAPIError as error:
            raise TryLater(describe_failure(error)) from None

    return first_event, send
