"""`monitor watch`, against this machine's database or a server."""

import hashlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.cli.common import name_argument, say, set_option
from monitor.errors import Refusal

if TYPE_CHECKING:
    from monitor.watcher import Destination, Watcher

commands = click.Group()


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

    destination = _destination(name, constants, url, token)
    # Each pair of an experiment and a folder has a memory of its own.
    key = hashlib.sha256(os.fsencode(f"{name} {folder}")).hexdigest()[:32]
    memory = read_settings().data_folder / "watched" / f"{key}.json"
    watcher = Watcher(folder, memory, destination, say, settle)
    if once:
        _send_what_is_there(watcher, settle)
        return
    say(f"Watching {folder}. Press Ctrl+C to stop.")
    seconds_between_scans = min(max(settle / 4, 0.1), 2)
    while True:
        watcher.scan()
        time.sleep(seconds_between_scans)


def _destination(name: str, constants: dict[str, str], url: str | None, token: str | None) -> "Destination":
    if url:
        from monitor.cli.watch_server import Server

        return Server(name, constants, url, token)
    from monitor.cli.watch_database import Database

    return Database(name, constants)


def _send_what_is_there(watcher: "Watcher", settle: float) -> None:
    """The first scan notes the files, and the second sends those that have not changed since."""
    if watcher.scan():
        time.sleep(settle)
    if watcher.scan():
        raise Refusal("Some files could not be sent yet.")
    if watcher.refused:
        raise Refusal(f"These files were refused, and are not stored: {', '.join(watcher.refused)}.")
