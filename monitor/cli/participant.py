"""Showing one id."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from monitor.cli.common import as_operator, name_argument, say

if TYPE_CHECKING:
    from monitor.intake.observe.explanations import Explanation

commands = click.Group()


@commands.command()
@name_argument
@click.argument("id_", metavar="ID")
@click.option("--trials", "with_trials", is_flag=True, help="List its trials too, with what each measure made of each.")
def show(name: str, id_: str, with_trials: bool) -> None:
    """Show one id's status, values and changes by hand, and how many trials each measure used.

    Example: monitor show stroop P07 --trials
    """
    from monitor.notation.values import spelt
    from monitor.services.reading.participants import participant
    from monitor.services.reading.view import open_view
    from monitor.wording import events, standings

    with open_view(*as_operator(), name) as view:
        one = participant(view, id_)
        hypotheses = view.protocol.hypotheses
    say(f"Id {one.id}")
    for hypothesis, standing in zip(hypotheses, one.observation.standings, strict=True):
        say(f"{hypothesis.name}: {standings.status(standing)}.")
    if one.observation.held:
        say(standings.hold(one.observation.held))
    say(*(f"  {column} = {spelt(value, 9) or '(no value)'}" for column, value in one.values.items()), *one.by_hand)
    for event in one.changes:
        say(f"Event {event.number}, by {event.actor}: {events.sentence(event)} Reason: {events.reason(event)}")
    if one.explanation.size:
        say("", *_aligned(list(_measures(one.explanation))))
    if one.explanation.size and with_trials:
        say("", *_aligned(list(_trials(one.explanation))))


def _measures(explanation: "Explanation") -> Iterator[list[str]]:
    from monitor.intake.observe.explanations import FATES
    from monitor.notation.values import spelt

    yield ["measure", "value", *FATES]
    for measure in explanation.measures:
        yield [measure.name, spelt(measure.value, 9), *(str(measure.counts[fate]) for fate in FATES)]


def _trials(explanation: "Explanation") -> Iterator[list[str]]:
    from monitor.wording import standings

    yield ["#", "file", *explanation.columns, *(measure.name for measure in explanation.measures), ""]
    for trial in explanation.trials():
        why = standings.left_out(trial.left_out_by) if trial.left_out_by else ""
        yield [str(trial.number), trial.file, *trial.cells, *trial.fates, why]


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.replace("\n", " ").ljust(width) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join(cells).rstrip()
