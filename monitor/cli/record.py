"""The record: reading it, checking it, and taking it elsewhere."""

from pathlib import Path

import click

from monitor.cli.common import FILE, OUTPUT, as_operator, json_option, name_argument, print_json, say
from monitor.errors import Refusal

commands = click.Group()


@commands.command()
@name_argument
@json_option
def audit(name: str, as_json: bool) -> None:
    """Print the audit trail.

    Example: monitor audit stroop
    """
    from monitor.services.reading.view import open_view
    from monitor.wording import events

    with open_view(*as_operator(), name) as view:
        trail = view.trail(limit=None)[::-1]
        actors = list(map(view.who, trail))
    if as_json:
        print_json({"head": view.head, "events": [event.as_json() for event in trail]})
        return
    for event, actor in zip(trail, actors, strict=True):
        line = f"{event.number:>5} {event.at} {actor}: {events.sentence(event)}"
        reason = events.reason(event)
        say(f"{line} Reason: {reason}" if reason else line)
    say(f"Chain head: {view.head}")


@commands.command()
@click.argument("target", required=False, metavar="[NAME | BUNDLE]")
@click.option("--head", help="A chain head from an old alert, report or export, which the record must continue.")
def verify(target: str | None, head: str | None) -> None:
    """Check the audit trail, and recompute every result. With no argument, check all experiments.

    Example: monitor verify stroop
    """
    from monitor.services.record import bundles, verification
    from monitor.services.record.integrity import Mismatch

    if target and Path(target).is_file():
        name, replay = bundles.verify(Path(target), head)
        say(f"{name}: verified. {replay.sentence()}")
        return
    if head and not target:
        raise click.UsageError("A chain head belongs to one experiment: name it.")
    context, actor = as_operator()
    names = [target] if target else verification.all_names(context, actor)
    failures = []
    for name in names:
        try:
            say(f"{name}: verified. {verification.verify(context, actor, name, head).sentence()}")
        except Mismatch as mismatch:
            failures.append(f"{name} does not verify. {mismatch}")
    if failures:
        raise Refusal("\n".join(failures))
    if not names:
        say("There are no experiments to verify.")


@commands.command()
@name_argument
def rebuild(name: str) -> None:
    """Recompute the results on show from the audit trail, if they are missing or damaged.

    Example: monitor rebuild stroop
    """
    from monitor.services.record import verification

    say(f"Rebuilt. {verification.rebuild(*as_operator(), name).sentence()}")


@commands.command()
@name_argument
@click.option("--output", type=OUTPUT, help="The default is NAME.zip.")
def export(name: str, output: Path | None) -> None:
    """Write one zip with the protocol, data, trajectories and audit trail.

    Example: monitor export stroop --output stroop.zip
    """
    from monitor.services.record import bundles

    bundle, head = bundles.export(*as_operator(), name)
    output = output or Path(f"{name}.zip")
    output.write_bytes(bundle)
    say(f"Wrote {output}. Chain head: {head}")


@commands.command()
@name_argument
@click.option("--output", type=OUTPUT, help="The default is NAME.html.")
def report(name: str, output: Path | None) -> None:
    """Write a printable page with methods, results and figures; before the data, the preregistration.

    Example: monitor report stroop --output report.html
    """
    from monitor.services.reading import reports

    page = reports.report(*as_operator(), name)
    output = output or Path(f"{name}.html")
    output.write_text(page, "utf-8")
    say(f"Wrote {output}.")


@commands.command()
@click.argument("file", type=OUTPUT)
def backup(file: Path) -> None:
    """Copy the whole database to a new file. It is safe while the service runs.

    Example: monitor backup monitor-backup.db
    """
    from monitor.services.operations import backups

    backups.back_up(*as_operator(), file)
    say(f"Wrote {file}. It holds participants' data and webhook secrets: keep it private.")


@commands.command()
@click.argument("file", type=FILE)
def restore(file: Path) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from a backup.

    Example: monitor restore monitor-backup.db
    """
    from monitor.services.operations import backups

    backups.restore(*as_operator(), file)
    say("Restored. Check it with `monitor verify`, and repeat any erasure made since the backup.")
