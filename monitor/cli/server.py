"""The long-running commands."""

import logging
import os
import signal
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.cli.common import say
from monitor.errors import Refusal

if TYPE_CHECKING:
    from monitor.scheduler import Scheduler
    from monitor.services.context import Context

commands = click.Group()


@commands.command()
@click.option("--demo", is_flag=True, help="Add three simulated studies, in a throwaway database unless one is set.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--no-worker", is_flag=True, help="Leave the analyses and alerts to `monitor worker`.")
@click.option("--no-link", is_flag=True, help="Print no sign-in link, as when the output is logged.")
def serve(demo: bool, host: str, port: int, no_worker: bool, no_link: bool) -> None:
    """Run the dashboard, the API and the scheduler.

    Example: monitor serve --demo
    """
    from monitor import apart
    from monitor.web.server import listen

    with ExitStack() as stack:
        context = _demo_context(stack) if demo else _context()
        stack.enter_context(apart.processes())
        server = listen(context, host, port)
        stack.callback(server.close)
        say(f"Bayes Monitor is at {context.link('/')} (Ctrl+C stops it).")

        first_page = None
        if demo:
            scheduler = stack.enter_context(_scheduler(context))
            first_page = _start_demo(context, scheduler)
        elif not no_worker:
            stack.enter_context(_scheduler(context))

        if not no_link:
            _offer_sign_in(context, first_page)
        server.run()


def _start_demo(context: "Context", scheduler: "Scheduler") -> str:
    """Make the demo's studies, and have data trickle into one of them. Returns the path of its page."""
    from monitor.services.operations import demo

    name, send_next = demo.stage(context)
    scheduler.every(demo.SECONDS_PER_BATCH, send_next)
    return f"/experiments/{name}"


def _offer_sign_in(context: "Context", first_page: str | None) -> None:
    """Print the operator's link. If there is a page to show, and someone at the terminal, open it too."""
    from monitor.services.people import accounts
    from monitor.services.people.access import Actor

    link = accounts.operator_link(context, Actor("serve", operator=True))
    if first_page:
        link += f"?next={first_page}"
    say(f"Sign in with this link, which works once: {link}")
    if first_page and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


@commands.command()
@click.option("--once", is_flag=True, help="Do all that is due, then exit.")
def worker(once: bool) -> None:
    """Run the scheduler alone: analyses and alerts.

    Example: monitor worker --once
    """
    from monitor import apart
    from monitor.scheduler import run_once

    context = _context()
    if once:
        if not run_once(context):
            raise Refusal("An analysis failed. The data are safe, and it will be tried again.")
        return
    with apart.processes(), _scheduler(context), suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)


@commands.command()
def ready() -> None:
    """Exit 0 if the database answers and a scheduler has run in the last minute.

    Example: monitor ready
    """
    from monitor.services.operations import health

    if not health.scheduler_runs(_context()):
        raise Refusal("No scheduler has run in the last minute.")
    say("Ready.")


def _context() -> "Context":
    """Open the installation for a process that runs unattended, with a log and a clean way to stop."""
    from monitor.services.operations.startup import open_installation

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl+C: finish the work in hand, then leave
    return open_installation()


def _demo_context(stack: ExitStack) -> "Context":
    from monitor.settings import sqlite_url

    if not os.environ.get("MONITOR_DATABASE_URL"):
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        os.environ["MONITOR_DATABASE_URL"] = sqlite_url(Path(folder) / "demo.db")
        say("This is a demo: whatever you add is gone when it stops. For real work, run `monitor serve`.")
    return _context()


@contextmanager
def _scheduler(context: "Context") -> Iterator["Scheduler"]:
    from monitor.scheduler import Scheduler

    scheduler = Scheduler(context)
    scheduler.start()
    try:
        yield scheduler
    finally:
        scheduler.stop()
