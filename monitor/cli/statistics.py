"""The commands that apply a protocol with no experiment, or look ahead: `analyze`, `plan` and `forecast`."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import click

from monitor.cli.common import (
    EXISTING,
    FILE,
    as_operator,
    json_option,
    name_argument,
    print_json,
    print_status,
    receipt_lines,
    say,
    set_option,
)

commands = click.Group()


@commands.command()
@click.argument("protocol", type=FILE)
@click.argument("files", nargs=-1, required=True, type=EXISTING)
@set_option
@json_option
def analyze(protocol: Path, files: tuple[Path, ...], constants: dict[str, str], as_json: bool) -> None:
    """Apply a protocol to files as one batch, with no database.

    Example: monitor analyze protocol.toml export.csv
    """
    from monitor.analysis import offline
    from monitor.protocol.reading import protocol_from_file

    read = protocol_from_file(protocol)
    answer = offline.analyze(read, files, constants=constants)
    if as_json:
        print_json(answer)
    else:
        print_status(read, answer)
        say("", *receipt_lines(answer.receipt))


class _WithKeysOfDesigns(click.Command):
    """A command with an option for each key that a design adds to `[planning]`. Only its use loads the designs."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *self._options_of_designs]

    @cached_property
    def _options_of_designs(self) -> list[click.Option]:
        from monitor.protocol.planning import DesignKeys

        options = []
        for key, [mark] in DesignKeys.shown_keys():
            name = "--" + key.replace("_", "-")
            explained = f"{mark.label}. {mark.help}".strip()
            options.append(click.Option([name], help=explained, callback=partial(_as_in_the_form, mark.kind)))
        return options


def _as_in_the_form(kind: str, _ctx: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from monitor.web.form import field_text

    try:
        return field_text.read(text, kind)
    except field_text.Unclear as unclear:
        raise click.BadParameter(str(unclear)) from None


@commands.command(cls=_WithKeysOfDesigns)
@click.argument("protocol", type=FILE)
@click.option(
    "--effect",
    multiple=True,
    help=(
        "The true effect: a number, or a distribution such as 'normal(0.5, 0.1)'. For several hypotheses, repeat as"
        " NAME=EFFECT. Some tests can take it from [planning] instead."
    ),
)
@click.option("--pilot", multiple=True, type=EXISTING, help="A file of pilot data, for a test that can use them.")
@click.option("--runs", type=int, help="The default is 10,000, or fewer of a test that is slow.")
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--power", type=float, help="Find the smallest max_n with this chance of a correct decision.")
@click.option(
    "--misleading", type=float, help="Find the mildest threshold that keeps misleading evidence under this rate."
)
@click.option("--false-positives", type=float, help="For a whole design: the most that may stop for an absent effect.")
@click.option("--false-negatives", type=float, help="For a whole design: the most that may stop for the null wrongly.")
@click.option("--max-n", type=int, help="Instead of the protocol's.")
@click.option("--sd", type=float, help="On the raw scale: the SD of the outcome, or of the differences.")
@click.option("--predictor-sd", type=float, help="For a raw slope.")
@click.option("--base-rate", type=float, help="For two proportions or survival: the second group's rate.")
@click.option(
    "--subgroup-share", help="The share that a hypothesis's own `where` takes: 0.25, or 'women = 0.6, men = 0.4'."
)
@click.option("--r-squared", type=float, help="For one outcome tested with and without covariates: what they explain.")
@click.option("--per-week", type=float, help="For a rule that goes by the calendar: participants in a week.")
@click.option("--start", help="For a rule with a deadline: the day of the first data, such as 2027-02-01.")
@click.option("--batch-size", type=int, help="The default is one observation for each group.")
@json_option
def plan(protocol: Path, effect: tuple[str, ...], pilot: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Simulate a protocol: how often it ends each way, and at what n.

    With both --power and --misleading, it searches for a whole design: thresholds, min_n and max_n.

    Example: monitor plan protocol.toml --effect 0.4
    """
    from monitor.planning import plans
    from monitor.protocol.reading import protocol_from_file

    by_name = dict(pair.rpartition("=")[::2] for pair in effect)
    read = protocol_from_file(protocol)
    answer = plans.plan(read, by_name.get("", by_name or None), pilot=pilot or None, **options)
    if as_json:
        print_json(answer)
        return
    from monitor.wording import plans as words

    first, *rest = words.plan_in_words(read, answer)
    say(first, *(f"  {line}" for line in rest), *answer.assumptions, *words.unreachable(read))
    if answer.design:
        say("", words.DESIGN_FOUND, "", *answer.design.lines.splitlines(), "", *words.design_in_words(answer.design))


@commands.command()
@name_argument
@json_option
def forecast(name: str, as_json: bool) -> None:
    """How a running experiment is likely to end, and how much longer it may take.

    Example: monitor forecast stroop
    """
    from monitor.planning.forecasts import SECONDS_ON_REQUEST
    from monitor.services.reading import displays
    from monitor.services.reading.view import open_view
    from monitor.wording import plans

    with open_view(*as_operator(), name) as view:
        found = displays.forecast(view, SECONDS_ON_REQUEST)
        print_json(found) if as_json else say(plans.forecast_in_words(view.results_protocol, found))
