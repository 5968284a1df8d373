"""Calculating, combining and planning."""

import json
from collections.abc import Callable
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
from monitor.errors import Refusal

commands = click.Group()
_FIGURES = ("estimate", "se", "df", "t", "n1", "n2", "r", "n", "successes", "successes1", "successes2")
_INTERVALS = ("--null-interval", "--null_interval", "--interval")


class Numbers(click.ParamType[Any]):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return [float(part) for part in value.strip("[]").split(",")] if value.startswith("[") else float(value)
        except ValueError:
            self.fail(f"{value!r} is not a number with a decimal point, or a list such as [1.5,2].", param, ctx)


class TakesIntervals(click.Command):
    """An interval may be written as two words, or as one like [-0.1,0.1]."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            option, equals, value = word.partition("=")
            ends = (value if equals and option in _INTERVALS else word).strip("[]").split(",")
            words += (
                [option, *ends]
                if equals and option in _INTERVALS
                else ends
                if words[-1:] and words[-1] in _INTERVALS
                else [word]
            )
        return super().parse_args(ctx, words)


def _with_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_hypothesis_options = _with_options(
    click.option("--prior", help="Such as 'normal(0, 2)'."),
    click.option("--direction", type=click.Choice(["two-sided", "greater", "less"])),
    click.option("--null", help="Any prior; the default is no effect."),
    click.option("--null-interval", nargs=2, type=float, metavar="LOW HIGH"),
)


@commands.command(cls=TakesIntervals)
@click.argument("summary")
@_with_options(*(click.option(f"--{name}", type=Numbers()) for name in _FIGURES))
@_hypothesis_options
@click.option("--estimation-prior", help="For the posterior, if not the prior itself.")
@click.option("--prior-odds", type=float)
@click.option("--level", type=float, help="Of the credible interval; the default is 0.95.")
@click.option(
    "--interval", nargs=2, type=float, metavar="LOW HIGH", help="Give the probability that the effect lies here."
)
@click.option("--robustness", is_flag=True, help="Vary the prior's scale.")
@json_option
def calculate(
    summary: str, interval: tuple[float, float] | None, robustness: bool, as_json: bool, **given: Any
) -> None:
    """A Bayes factor from summary statistics.

    \b
    SUMMARY and its options:
      t                --t --n1 [--n2]
      estimate         --estimate --se [--df] --prior
      correlation      --r --n
      proportion       --successes --n
      two-proportions  --successes1 --n1 --successes2 --n2

    Example: monitor calculate t --t 3.5 --n1 20 --n2 20
    """
    import monitor
    from monitor.analysis import calculator
    from monitor.wording import calculations

    arguments = {key: value for key, value in given.items() if value is not None}
    evidence = monitor.calculate(summary, **arguments)
    answer = calculator.of_evidence(evidence, interval)
    varied = monitor.robustness(summary, **arguments) if robustness else None
    if as_json or evidence.shape:
        print_json(answer | ({"robustness": calculator.of_robustness(varied)} if varied else {}))
    else:
        say(
            *calculations.in_words(answer, evidence.comparison, interval),
            *([calculations.robustness(varied)] if varied else []),
        )


@commands.command()
@click.option("--most-likely", type=float, help="The effect that you most expect.")
@click.option("--chance-below-zero", type=float, help="With --most-likely; such as 0.1.")
@click.option("--largest", type=float, help="Instead: the largest effect that is plausible.")
def prior(**judgements: float | None) -> None:
    """Turn plain judgements into a prior.

    Example: monitor prior --most-likely 1 --chance-below-zero 0.1
    """
    from monitor.stats.elicitation import elicit

    say(elicit(**judgements))


@commands.command(cls=TakesIntervals)
@click.argument("experiments", nargs=-1, metavar="[NAME[:HYPOTHESIS]]...")
@click.option("--summaries", type=FILE, help='A JSON list of studies, each like {"summary": "t", "t": 2.1, "n1": 30}.')
@click.option(
    "--different-studies", is_flag=True, help="Confirm that studies with the same numbers are different ones."
)
@_hypothesis_options
@json_option
def combine(
    experiments: tuple[str, ...], summaries: Path | None, different_studies: bool, as_json: bool, **given: Any
) -> None:
    """Combine experiments under one shared effect.

    Example: monitor combine site-a site-b
    """
    from monitor.analysis import calculator
    from monitor.stats import combination
    from monitor.wording import calculations

    options = {key: value for key, value in given.items() if value is not None}
    if not (summaries or experiments):
        raise click.UsageError("Name experiments, give --summaries, or do both.")
    try:
        studies = json.loads(summaries.read_bytes()) if summaries else []
    except (ValueError, RecursionError):
        raise Refusal(f"{summaries} is not JSON.") from None
    if experiments:
        from monitor.services.reading import combining

        combined = combining.combine(
            *as_operator(), experiments, studies, different_studies=different_studies, **options
        )
    else:
        combined = combination.combine(studies, **options)
    answer = calculator.of_combination(combined)
    print_json(answer) if as_json else say(*calculations.in_words(answer, combined.comparison))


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
        say("", *receipt_lines(answer["receipt"]))


@commands.command()
@click.argument("protocol", type=FILE)
@click.option(
    "--effect",
    required=True,
    multiple=True,
    help=(
        "The true effect: a number, or a distribution such as 'normal(0.5, 0.1)'. For several hypotheses, repeat as"
        " NAME=EFFECT."
    ),
)
@click.option("--runs", type=int, default=10_000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--power", type=float, help="Find the smallest max_n with this chance of a correct decision.")
@click.option(
    "--misleading", type=float, help="Find the mildest threshold that keeps misleading evidence under this rate."
)
@click.option("--max-n", type=int, help="Instead of the protocol's.")
@click.option("--sd", type=float, help="On the raw scale: the SD of the outcome, or of the differences.")
@click.option("--predictor-sd", type=float, help="For a raw slope.")
@click.option("--base-rate", type=float, help="For two proportions: the second group's rate.")
@click.option(
    "--subgroup-share", help="The share that a hypothesis's own `where` takes: 0.25, or 'women = 0.6, men = 0.4'."
)
@click.option("--r-squared", type=float, help="For one outcome tested with and without covariates: what they explain.")
@click.option("--batch-size", type=int, help="The default is one observation for each group.")
@json_option
def plan(protocol: Path, effect: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Simulate a protocol: how often it ends each way, and at what n.

    Example: monitor plan protocol.toml --effect 0.4
    """
    from monitor.planning import plans
    from monitor.protocol.reading import protocol_from_file

    by_name = dict(pair.rpartition("=")[::2] for pair in effect)
    read = protocol_from_file(protocol)
    answer = plans.plan(read, by_name.get("", by_name), **options)
    if as_json:
        print_json(answer)
        return
    from monitor.wording import plans as words

    first, *rest = words.plan_in_words(read, answer)
    say(first, *(f"  {line}" for line in rest), *answer["assumptions"], *words.unreachable(read))


@commands.command()
@name_argument
@json_option
def forecast(name: str, as_json: bool) -> None:
    """How a running experiment is likely to end, and how much longer it may take.

    Example: monitor forecast stroop
    """
    from monitor.services.reading import displays
    from monitor.services.reading.view import open_view
    from monitor.wording import plans

    with open_view(*as_operator(), name) as view:
        found = displays.forecast(view)
        print_json(found) if as_json else say(plans.forecast_in_words(view.results_protocol, found))
