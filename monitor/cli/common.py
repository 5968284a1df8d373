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
    from monitor.results import BlindStatus, HypothesisResult, Receipt, Results
    from monitor.services.context import Context
    from monitor.services.people.access import Actor

_BAR_WIDTH = 30
ROLES = click.Choice(["owner", "committee", "analyst", "collector"])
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
    """Open the installation. Whoever can run a command on it is its operator."""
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


def print_status(protocol: "Protocol | None", status: "Results | BlindStatus") -> None:
    """Print where a study stands. For the blind there is no protocol, and nothing about any hypothesis."""
    from monitor.results import BlindStatus, Results, Status
    from monitor.wording import answers, verdicts

    say(answers.headline(protocol, status), *answers.explanation(protocol, status))
    if protocol and isinstance(status, Results):
        for result in status.hypotheses:
            _print_hypothesis(protocol, result)
    if isinstance(status, Status | BlindStatus) and status.notes:
        say(*status.notes)
    if status.simulated:
        say(verdicts.SIMULATED)


def _print_hypothesis(protocol: "Protocol", result: "HypothesisResult") -> None:
    from monitor.wording import flow as flows
    from monitor.wording import verdicts

    flow = result.flow
    say(
        f"{result.name}: {flow.received:,} received, {flow.excluded:,} excluded, {flow.awaiting:,}"
        f" incomplete, {flow.analysed:,} analysed."
    )
    for exclusion in flow.exclusions:
        of_group = f" of {exclusion.group}" if exclusion.group else ""
        say(f"  {exclusion.n:,} left out{of_group} ({exclusion.rule})")
    for reason in flows.why_incomplete(flow):
        say(f"  {reason}")
    if result.posterior:
        say(f"  Effect: {verdicts.interval(result.posterior, protocol.credible_level)}.")
    say(*result.warnings, *flows.warnings(flow))


def receipt_lines(receipt: "Receipt") -> list[str]:
    from monitor.notation.phrases import first_of

    lines = [receipt.sentence()]
    if receipt.ignored_columns:
        lines.append(f"Columns ignored: {first_of(receipt.ignored_columns, 30)}.")
    return lines + receipt.notes


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show how far long work is: in a terminal as one line that updates, and in a log as a line now and then."""
    terminal = sys.stderr.isatty()
    seconds_before_first = 1.0 if terminal else 5.0
    seconds_between = 0.2 if terminal else 5.0
    # Each stage is timed by itself, or a command that has long been running would report its quickest work.
    due: dict[str, float] = {}

    def show(stage: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if done == 0:
            due[stage] = now + seconds_before_first
        if now < due[stage]:
            return
        due[stage] = now + seconds_between
        line = f"{stage}: {done / total:.0%}" if total else f"{stage}: {done:,}"
        if terminal:
            filled = round(_BAR_WIDTH * done / total) if total else 0
            bar = f"[{'#' * filled:-<{_BAR_WIDTH}}] " if total else ""
            click.echo(f"{bar + line:<{_BAR_WIDTH + 40}}\r", err=True, nl=False)
        else:
            click.echo(line, err=True)

    token = progress.listener.set(show)
    try:
        yield
    finally:
        progress.listener.reset(token)
