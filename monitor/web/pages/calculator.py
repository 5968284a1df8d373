"""The calculator, and combining. Both take their input from the address, so a link shares a result."""

import re
from typing import Any, NamedTuple

from flask import Blueprint, render_template, request

from monitor.calculator import answers
from monitor.calculator.arguments import summary_kind
from monitor.calculator.functions import calculate, robustness
from monitor.designs import SUMMARIES
from monitor.errors import BadArgument, Refusal
from monitor.services.reading import combining
from monitor.services.reading.overview import overview
from monitor.stats.summaries import Argument, Summary
from monitor.web import slow
from monitor.web.guards import asker
from monitor.web.pages import numbers

routes = Blueprint("calculator", __name__)


class _Field(NamedTuple):
    name: str
    label: str
    summaries: list[str]
    """The names of the summaries for which it is shown."""


@routes.get("/calculator")
@slow.route_if(lambda: request.args)
def page() -> str:
    shown: dict[str, Any] = {"result": None, "error": None}
    try:
        if request.args.get("summary"):
            shown |= _calculated(summary_kind(request.args["summary"]))
    except BadArgument as error:
        shown["error"] = error
    return render_template("calculator.html", titles=_titles(), fields=_fields(), **shown)


def _calculated(kind: type[Summary]) -> dict[str, Any]:
    """Return what the page shows of the numbers in its address."""
    arguments: dict[str, Any] = {
        one.name: numbers.typed(one.name, request.args.get(one.name)) for one in kind.statistics
    }
    arguments |= _priors()
    ends = [numbers.typed(key, request.args.get(key)) for key in ("from", "to")]
    interval = None if ends == [None, None] else ends
    result = calculate(kind.name, **arguments)
    return {
        "result": result,
        "answer": answers.of_evidence(result, interval),
        "interval": interval,
        "varied": robustness(kind.name, **arguments) if result.comparison.prior.scale else None,
    }


def _titles() -> dict[str, str]:
    return {name: kind.title for name, kind in SUMMARIES.items()}


def _fields() -> list[_Field]:
    """Return the form's fields, in an order that suits every summary. Those with one name and label are shared."""
    fields: list[_Field] = []
    for kind in SUMMARIES.values():
        position = len(fields)
        for statistic in reversed(kind.statistics):
            listed = [(field.name, field.label) for field in fields]
            if (statistic.name, statistic.label) in listed:
                position = listed.index((statistic.name, statistic.label))
            else:
                fields.insert(position, _Field(statistic.name, statistic.label, []))
            fields[position].summaries.append(kind.name)
    return fields


@routes.get("/combine")
@slow.route_if(lambda: request.args)
def combine() -> str:
    result = None
    error = None
    try:
        if request.args:
            lines = request.args.get("studies", "").splitlines()
            result = combining.combine(
                *asker(),
                request.args.getlist("experiment"),
                [_study(line.strip()) for line in lines if line.strip()],
                different_studies="different_studies" in request.args,
                **_priors(),
            )
    except Refusal as refusal:
        error = refusal
    experiments = overview(*asker(), shows_evidence=lambda _status: False)  # the list gives only names and n
    choices = [status for _, status in experiments if not status.blind]
    return render_template(
        "combine.html",
        choices=choices,
        titles=_titles(),
        summaries=SUMMARIES,
        result=result,
        answer=result and answers.of_combination(result),
        error=error,
    )


def _study(line: str) -> dict[str, Any]:
    """One typed line, such as "2.1 30", as a summary with its numbers."""
    if not request.args.get("summary"):
        raise BadArgument("summary", "choose what kind of summaries you have typed.")
    kind = summary_kind(request.args["summary"])
    names = [statistic.name for statistic in kind.statistics]
    words = re.split(r"[ \t]*(?:;|,[ \t])[ \t]*|[ \t]+", line.rstrip(";,"))
    if len(words) > len(names) or "" in words:
        raise BadArgument("studies", f"“{line}” cannot be read. Each line takes {', '.join(names)}.")
    if _may_hide_a_thousand(line, kind.statistics):
        raise BadArgument(
            "studies",
            f"“{line}” could hold one n or two. Write a thousand as 1000, or put semicolons between the numbers.",
        )
    try:
        return {"summary": kind.name} | {
            name: numbers.typed(name, word) for name, word in zip(names, words, strict=False)
        }
    except BadArgument as error:
        raise BadArgument("studies", f"in “{line}”, {error.argument} {error.complaint}") from None


def _may_hide_a_thousand(line: str, statistics: tuple[Argument, ...]) -> bool:
    """Say whether a line that ends like "1 200" could hold two counts, or one with the optional last left out."""
    words = line.split()
    if len(words) != len(statistics) or not re.search(r"\s\d \d{3}$", line):
        return False
    return statistics[-1].optional and statistics[-1].is_count and statistics[-2].is_count


def _priors() -> dict[str, Any]:
    options: dict[str, Any] = {
        key: text for key in ("prior", "direction", "null") if (text := request.args.get(key, "").strip())
    }
    ends = [numbers.typed("null_interval", request.args.get(key)) for key in ("null_low", "null_high")]
    return options if ends == [None, None] else options | {"null_interval": ends}
