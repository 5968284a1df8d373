"""Making an experiment, changing its protocol, and seeing where it stands."""

from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from monitor.cli.common import (
    EXISTING,
    FILE,
    as_operator,
    json_option,
    name_argument,
    print_json,
    print_status,
    reason_option,
    say,
)

if TYPE_CHECKING:
    from monitor.protocol import Protocol

commands = click.Group()


@commands.command()
@click.argument("files", nargs=-1, required=True, type=EXISTING)
@click.option(
    "--output", type=click.File("x", "utf-8", lazy=True), default="-", help="A new file to write, instead of printing."
)
def init(files: tuple[Path, ...], output: TextIO) -> None:
    """Draft a commented protocol from a data file.

    Example: monitor init export.csv --output protocol.toml
    """
    from monitor.intake import drafting
    from monitor.intake.uploads import read_paths

    draft = drafting.draft_from(read_paths(files))
    output.write(drafting.as_commented_toml(draft))


@commands.command()
@name_argument
@click.argument("protocol", type=FILE)
def create(name: str, protocol: Path) -> None:
    """Start an experiment from a protocol file.

    Example: monitor create stroop protocol.toml
    """
    from monitor.protocol.reading import protocol_from_file
    from monitor.services.experiments import lifecycle

    made = protocol_from_file(protocol)
    notes = lifecycle.create(*as_operator(), name, made)
    say(
        f"Created {name}. The fingerprint to quote in a preregistration is {made.fingerprint}",
        *notes,
        *_error_rates(made),
    )


@commands.command()
@name_argument
@click.argument("protocol", type=FILE)
@click.option("--reason", help="Why. Required once there are data.")
def amend(name: str, protocol: Path, reason: str | None) -> None:
    """Replace the protocol. Once there are data, this is a recorded amendment.

    Example: monitor amend stroop protocol.toml --reason "More funding: max_n raised"
    """
    from monitor.protocol.reading import protocol_from_file
    from monitor.services.experiments import lifecycle

    new = protocol_from_file(protocol)
    notes = lifecycle.amend(*as_operator(), name, new, reason)
    say(f"The protocol's fingerprint is now {new.fingerprint}", *notes, *_error_rates(new))


@commands.command()
@name_argument
def protocol(name: str) -> None:
    """Print the protocol in force, as TOML.

    Example: monitor protocol stroop
    """
    from monitor.services.reading.view import open_view

    with open_view(*as_operator(), name) as view:
        say(f"# Fingerprint: {view.protocol.fingerprint}", view.protocol.as_toml())


@commands.command()
@name_argument
@click.argument("new_name")
def copy(name: str, new_name: str) -> None:
    """Start a new experiment with the same protocol and no data, as after a pilot.

    Example: monitor copy stroop stroop-main
    """
    from monitor.services.experiments import lifecycle

    notes = lifecycle.copy(*as_operator(), name, new_name)
    say(f"Created {new_name}.", *notes)


@commands.command("list")
def list_() -> None:
    """List the experiments.

    Example: monitor list
    """
    from monitor.services.reading.overview import overview
    from monitor.services.reading.status import has_verdict
    from monitor.wording import answers

    for protocol, status in overview(*as_operator(), shows_evidence=has_verdict):
        n = answers.largest_n(status)
        say(f"{status.name:<24} n = {n:<8,} {answers.headline(protocol, status)}")


@commands.command()
@name_argument
@json_option
def status(name: str, as_json: bool) -> None:
    """Say whether to stop, and give the evidence.

    Example: monitor status stroop
    """
    from monitor.services.reading.view import open_view

    with open_view(*as_operator(), name) as view:
        found = view.status()
        protocol = None if view.blind else view.results_protocol
    if as_json:
        print_json(found)
        return
    print_status(protocol, found)
    if found.analysis_failing:
        say("The analysis is failing. The data are safe, and the worker's log says what went wrong.")
    elif found.pending:
        say("Newer data await analysis. `monitor serve` or `monitor worker --once` will do it.")


@commands.command()
@name_argument
@reason_option
def close(name: str, reason: str) -> None:
    """End the experiment with a final analysis of all data. This lifts blinding.

    Example: monitor close stroop --reason "Out of funding"
    """
    from monitor.services.experiments import lifecycle
    from monitor.services.pipeline import analyses

    context, actor = as_operator()
    lifecycle.close(context, actor, name, reason)
    analyses.catch_up(context, name)
    say(f"Closed {name}.")


@commands.command()
@name_argument
@reason_option
def reopen(name: str, reason: str) -> None:
    """Go on after a decision or a closing. The decision stays on record.

    Example: monitor reopen stroop --reason "The decision rested on a typing error"
    """
    from monitor.services.experiments import lifecycle

    lifecycle.reopen(*as_operator(), name, reason)
    say(f"Reopened {name}. The rule applies again from the next look.")


@commands.command()
@name_argument
@reason_option
def unblind(name: str, reason: str) -> None:
    """Show the evidence to owners and analysts. This is recorded, and cannot be undone.

    Example: monitor unblind stroop --reason "Safety review"
    """
    from monitor.services.experiments import lifecycle

    lifecycle.unblind(*as_operator(), name, reason)
    say(f"Unblinded {name}.")


def _error_rates(protocol: "Protocol") -> list[str]:
    """Say how often the rule would mislead, as the Protocol tab does."""
    from monitor.services.reading import error_rates
    from monitor.wording import plans

    if not (protocol.lead.can_be_simulated or protocol.lead.leaves_out_outliers):
        return []
    rates = error_rates.of(protocol)
    notes = list(rates.unreachable)
    if rates.plans:
        notes.append(plans.error_rates_in_words(protocol, rates.plans))
    if rates.note:
        notes.append(rates.note)
    return notes
