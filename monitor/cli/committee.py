"""The committee's commands. They take its token, since the operator is an owner and may be blind."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.cli.common import OUTPUT, as_operator, json_option, name_argument, print_json, reason_option, say
from monitor.errors import Refusal

if TYPE_CHECKING:
    from monitor.services.context import Context
    from monitor.services.people.access import Actor

commands = click.Group()
_TOKEN_HELP = "A token with the committee role. The default is MONITOR_TOKEN."
token_option = click.option("--token", envvar="MONITOR_TOKEN", required=True, help=_TOKEN_HELP)
report_option = click.option("--report", "number", type=int, required=True, help="The number of the report you read.")


@commands.group()
def committee() -> None:
    """The monitoring committee's reports and choices."""


@committee.command()
@name_argument
@click.option("--token", envvar="MONITOR_TOKEN", help=_TOKEN_HELP)
@click.option("--pooled", is_flag=True, help="Give the report that the blind may read.")
@click.option("--output", type=OUTPUT, help="Write it as a page, instead of printing it.")
@json_option
def report(name: str, token: str | None, pooled: bool, output: Path | None, as_json: bool) -> None:
    """Give the report by group, or the pooled one to someone blind.

    Example: monitor committee report trial --output report.html
    """
    from monitor.services.reading import interim_reports
    from monitor.services.reading.view import open_view
    from monitor.wording import tables

    with open_view(*(_as_bearer(token) if token else as_operator()), name) as view:
        found = interim_reports.for_the_reader(view, pooled=pooled)
    if output:
        output.write_text(interim_reports.as_page(view, found), "utf-8")
        say(f"Wrote {output}.")
    elif as_json:
        print_json(found)
    else:
        say(found.headline if found.pooled else f"Report {found.number}. {found.headline}", *found.sentences)
        for table in found.tables:
            say("", table.title, *tables.as_lines(table), table.caption)
        say("", *found.record)


@committee.command()
@name_argument
@token_option
@report_option
@reason_option
def stop(name: str, token: str, number: int, reason: str) -> None:
    """Stop the experiment: at the look that recommended it, or else on all the data.

    Example: monitor committee stop trial --token bm_… --report 14 --reason "Clear benefit"
    """
    _choose(name, token, "stop", reason, number)


@committee.command("continue")
@name_argument
@token_option
@report_option
@reason_option
def continue_(name: str, token: str, number: int, reason: str) -> None:
    """Let the experiment go on. The rule applies again from the next look.

    Example: monitor committee continue trial --token bm_… --report 14 --reason "Too few to judge safety"
    """
    _choose(name, token, "continue", reason, number)


def _choose(name: str, token: str, choice: str, reason: str, number: int) -> None:
    from monitor.services.experiments import choices
    from monitor.services.pipeline import analyses

    context, actor = _as_bearer(token)
    outcome = choices.choose(context, actor, name, choice, reason, number)
    analyses.catch_up(context, name)
    say(outcome)


def _as_bearer(token: str) -> tuple["Context", "Actor"]:
    from monitor.services.people import tokens

    context, _ = as_operator()
    actor = tokens.bearer(context, token.strip())
    if actor is None:
        raise Refusal("That token is unknown, or has been revoked.")
    return context, actor
