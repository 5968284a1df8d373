"""The commands that work from summary statistics: `calculate`, `combine` and `prior`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from monitor.cli.common import FILE, as_operator, json_option, print_json, say
from monitor.errors import Refusal

commands = click.Group()
_INTERVALS = ("--null-interval", "--null_interval", "--interval")


class Numbers(click.ParamType[Any]):
    """A number, or a list with one for each look."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            if value.startswith("["):
                return [float(part) for part in _parts(value)]
            return float(value)
        except ValueError:
            self.fail(f"{value!r} is not a number with a decimal point, or a list such as [1.5,2].", param, ctx)


class TakesIntervals(click.Command):
    """An interval may be written as two words, or as one like [-0.1,0.1]."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            option, equals, value = word.partition("=")
            if equals and option in _INTERVALS:
                words += [option, *_parts(value)]
            elif words and words[-1] in _INTERVALS:
                words += _parts(word)
            else:
                words.append(word)
        return super().parse_args(ctx, words)


class TakesStatistics(TakesIntervals):
    """It has an option for each statistic of each summary.

    They are looked up only when this command is used, since the summaries need NumPy and `monitor --help` does not.
    """

    _all_params: list[click.Parameter] | None = None

    @property
    def params(self) -> list[click.Parameter]:
        from monitor.calculator.arguments import statistic_names

        if self._all_params is None:
            statistics = [click.Option([_option(name)], type=Numbers()) for name in statistic_names()]
            self._all_params = [*statistics, *self._declared_params]
        return self._all_params

    @params.setter
    def params(self, declared: list[click.Parameter]) -> None:
        self._declared_params = declared

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from monitor.designs import SUMMARIES

        rows = []
        for name, kind in SUMMARIES.items():
            options = [f"[{_option(one.name)}]" if one.optional else _option(one.name) for one in kind.statistics]
            if kind.default_prior is None:
                options.append("--prior")
            rows.append((name, " ".join(options)))
        with formatter.section("SUMMARY and its options"):
            formatter.write_dl(rows)
        super().format_options(ctx, formatter)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parts(word: str) -> list[str]:
    return word.strip("[]").split(",")


def _hypothesis_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--prior", help="Such as 'normal(0, 2)'."),
        click.option("--direction", type=click.Choice(["two-sided", "greater", "less"])),
        click.option("--null", help="Any prior; the default is no effect."),
        click.option("--null-interval", nargs=2, type=float, metavar="LOW HIGH"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@commands.command(cls=TakesStatistics)
@click.argument("summary")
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

    Example: monitor calculate t --t 3.5 --n1 20 --n2 20
    """
    from monitor.calculator import answers, functions
    from monitor.wording import calculations

    arguments = {key: value for key, value in given.items() if value is not None}
    evidence = functions.calculate(summary, **arguments)
    varied = functions.robustness(summary, **arguments) if robustness else None
    answer = answers.of_evidence(evidence, interval, varied)
    if as_json or evidence.shape:
        print_json(answer)
        return
    say(*calculations.in_words(answer, evidence.comparison, interval))
    if varied:
        say(calculations.robustness(varied))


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
    from monitor.calculator import answers, functions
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
        combined = functions.combine(studies, **options)
    answer = answers.of_combination(combined)
    if as_json:
        print_json(answer)
    else:
        say(*calculations.in_words(answer, combined.comparison))
