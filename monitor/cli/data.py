"""Sending data, and changing them by hand."""

from pathlib import Path

import click

from monitor.cli.common import (
    EXISTING,
    as_operator,
    json_option,
    name_argument,
    pairs,
    print_json,
    reason_option,
    receipt_lines,
    say,
    set_option,
)

commands = click.Group()
id_argument = click.argument("id_", metavar="ID")


@commands.command()
@name_argument
@click.argument("files", nargs=-1, required=True, type=EXISTING)
@click.option("--reason", help="Why counted values change, if any do.")
@set_option
@click.option("--dry-run", is_flag=True, help="Show the receipt and store nothing.")
@json_option
def ingest(
    name: str, files: tuple[Path, ...], reason: str | None, constants: dict[str, str], dry_run: bool, as_json: bool
) -> None:
    """Send files, folders or zips as one batch.

    Example: monitor ingest stroop export.csv
    """
    from monitor.intake.read.batch_data import BatchData
    from monitor.intake.uploads import read_paths
    from monitor.services.pipeline import batches

    data = BatchData(read_paths(files))
    receipt = batches.ingest(*as_operator(), name, data, reason=reason, constants=constants, dry_run=dry_run)
    if as_json:
        print_json(receipt)
        return
    say("Dry run: nothing was stored." if dry_run else f"Stored as batch {receipt.batch}.")
    say(*receipt_lines(receipt))


@commands.command()
@name_argument
@id_argument
@click.argument("values", nargs=-1, required=True, callback=pairs, metavar="COLUMN=VALUE...")
@click.option("--trial", type=int, help="Correct only this trial, as `monitor show --trials` numbers them.")
@reason_option
def correct(name: str, id_: str, values: dict[str, str], trial: int | None, reason: str) -> None:
    """Correct values by hand. Later exports that still have the error do not undo it.

    Example: monitor correct stroop P07 congruent=612 --reason "Typed 6120; checked against the sheet"
    """
    from monitor.services.experiments import corrections

    corrections.correct(*as_operator(), name, id_, values, reason, trial=trial)
    say("Corrected.")


@commands.command()
@name_argument
@id_argument
@reason_option
@click.option("--undo", is_flag=True, help="Include the observation again.")
def exclude(name: str, id_: str, reason: str, undo: bool) -> None:
    """Leave one observation out by hand.

    Example: monitor exclude stroop P12 --reason "Fire alarm during the session"
    """
    from monitor.services.experiments import corrections

    corrections.set_excluded(*as_operator(), name, id_, not undo, reason)
    say("Included again." if undo else "Excluded.")


@commands.command()
@name_argument
@click.argument("batch", type=int)
@reason_option
def withdraw(name: str, batch: int, reason: str) -> None:
    """Take back a batch that was sent by mistake.

    Example: monitor withdraw stroop 14 --reason "That file belongs to another study"
    """
    from monitor.services.experiments import withdrawals

    notes = withdrawals.withdraw(*as_operator(), name, batch, reason)
    say(f"Withdrew batch {batch}.", *notes)


@commands.command()
@name_argument
@id_argument
@reason_option
@click.option("--dry-run", is_flag=True, help="Show what would be destroyed, and change nothing.")
@click.option("--yes", is_flag=True, help="Erase without showing that and asking first.")
def erase(name: str, id_: str, reason: str, dry_run: bool, yes: bool) -> None:
    """Destroy a participant's id and values, when they withdraw consent.

    Example: monitor erase stroop P03 --reason "Consent withdrawn"
    """
    from monitor.services.experiments import erasure, erasure_preview

    context, operator = as_operator()
    if dry_run or not yes:
        say(*erasure_preview.preview(context, operator, name, id_).notes)
    if dry_run:
        say("Dry run: nothing was erased.")
        return
    if not yes:
        click.confirm("Erase them?", abort=True)
    say(*erasure.erase(context, operator, name, id_, reason).notes)
