"""What the commands share."""

import getpass
import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitor import progress

if TYPE_CHECKING:
    from monitor.protocol import Protocol
    from monitor.services.context import Context
    from monitor.services.people.access import Actor

ROLES = click.Choice(["owner", "analyst", "collector"])
EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)

name_argument = click.argument("name")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reason_option = click.option("--reason", required=True, help="Why. It goes on the record.")


def pairs(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write COLUMN=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


set_option = click.option(
    "--set",
    "constants",
    multiple=True,
    callback=pairs,
    metavar="COLUMN=VALUE",
    help="Add a column with this value in every row.",
)


def as_operator() -> tuple["Context", "Actor"]:
    from monitor.services.operations.startup import open_installation
    from monitor.services.people.access import Actor

    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "command line"
    return open_installation(), Actor(f"operator ({user})", operator=True)


def say(*lines: str, aside: bool = False) -> None:
    """Control codes in users' text must not reach the terminal. An aside goes to standard error."""
    for line in lines:
        click.echo("".join(c if c.isprintable() or c == "\n" else " " for c in line), err=aside)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def print_status(protocol: "Protocol | None", status: dict[str, Any]) -> None:
    from monitor.wording import answers, verdicts

    say(answers.headline(protocol, status), *answers.explanation(protocol, status))
    for result in status["hypotheses"] if protocol else ():
        flow = result["flow"]
        say(
            f"{result['name']}: {flow['received']:,} received, {flow['excluded']:,} excluded, {flow['awaiting']:,}"
            f" incomplete, {flow['analysed']:,} analysed."
        )
        say(
            *(
                f"  {e['n']:,} left out{' of ' + e['group'] if e['group'] else ''} ({e['rule']})"
                for e in flow["exclusions"]
            )
        )
        if protocol and result["posterior"]:
            say(f"  Effect: {verdicts.interval(result['posterior'], protocol.credible_level)}.")
        say(*result["warnings"])
    say(*status.get("notes", ()))
    if status["simulated"]:
        say(verdicts.SIMULATED)


def receipt_lines(receipt: dict[str, Any]) -> list[str]:
    from monitor.intake.receipt import Receipt, first_of

    lines = [Receipt(**receipt).sentence()]
    if ignored := receipt["ignored_columns"]:
        lines.append(f"Columns ignored: {first_of(ignored, 30)}.")
    return lines + receipt["notes"]


@contextmanager
def showing_progress() -> Iterator[None]:
    """Nothing for quick work. After that, one line that updates, or a line now and then in a log."""
    terminal = sys.stderr.isatty()
    interval = 0.2 if terminal else 5.0
    due = time.monotonic() + max(interval, 1)

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            line, due = (f"{stage}: {done / total:.0%}" if total else f"{stage}: {done:,}", time.monotonic() + interval)
            click.echo(f"{line:<40}\r" if terminal else line, err=True, nl=not terminal)

    token = progress.listener.set(show)
    try:
        yield
    finally:
        progress.listener.reset(token)
