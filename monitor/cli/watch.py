"""`monitor watch`, against this machine's database or a server."""

import hashlib
import os
import time
from pathlib import Path

import click

from monitor.cli.common import name_argument, say, set_option
from monitor.errors import Refusal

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
    from monitor.cli import destinations
    from monitor.settings import read_settings
    from monitor.watcher import Watcher

    destination = destinations.Server(name, constants, url, token) if url else destinations.Database(name, constants)
    key = hashlib.sha256(os.fsencode(f"{name} {folder}")).hexdigest()[:32]
    watcher = Watcher(folder, read_settings().data_folder / "watched" / f"{key}.json", destination, say, settle)
    if once:
        if watcher.scan():
            time.sleep(settle)
        if watcher.scan():
            raise Refusal("Some files could not be sent yet.")
        if watcher.refused:
            raise Refusal(f"These files were refused, and are not stored: {', '.join(watcher.refused)}.")
        return
    say(f"Watching {folder}. Press Ctrl+C to stop.")
    while True:
        watcher.scan()
        time.sleep(min(max(settle / 4, 0.1), 2))
