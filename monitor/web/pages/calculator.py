"""The calculator, and combining. Both take their input from the address, so a link shares a result."""

import inspect
import re
from typing import Any

from flask import Blueprint, render_template, request

from monitor.analysis import calculator
from monitor.errors import BadArgument, Refusal
from monitor.services.reading import combining
from monitor.services.reading.overview import overview
from monitor.stats.evidence import calculate
from monitor.stats.sensitivity import robustness
from monitor.stats.summaries import SUMMARIES, summary_kind
from monitor.web import slow
from monitor.web.guards import asker
from monitor.web.pages import numbers

routes = Blueprint("calculator", __name__)
FIGURES = {name: list(inspect.signature(kind.checked).parameters) for name, kind in SUMMARIES.items()}


@routes.get("/calculator")
@slow.route_if(lambda: request.args)
def page() -> str:
    found: dict[str, Any] = {}
    try:
        if summary := request.args.get("summary"):
            arguments: dict[str, Any] = {
                key: numbers.typed(key, request.args.get(key)) for key in FIGURES[summary_kind(summary).name]
            } | _priors()
            ends = [numbers.typed(key, request.args.get(key)) for key in ("from", "to")]
            interval = None if ends == [None, None] else ends
            result = calculate(summary, **arguments)
            found = {"result": result, "answer": calculator.of_evidence(result, interval), "interval": interval}
            found["varied"] = robustness(summary, **arguments) if result.comparison.prior.scale else None
    except BadArgument as error:
        found = {"error": error}
    return render_template("calculator.html", figures=FIGURES, **{"result": None, "error": None} | found)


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
    choices = [status for _, status in overview(*asker()) if not status["blind"]]
    return render_template(
        "combine.html",
        choices=choices,
        figures=FIGURES,
        result=result,
        answer=result and calculator.of_combination(result),
        error=error,
    )


def _study(line: str) -> dict[str, Any]:
    """One typed line, such as "2.1 30", as a summary with its numbers."""
    if not request.args.get("summary"):
        raise BadArgument("summary", "choose what kind of summaries you have typed.")
    summary = summary_kind(request.args["summary"]).name
    names = FIGURES[summary]
    words = re.split(r"[ \t]*(?:;|,[ \t])[ \t]*|[ \t]+", line.rstrip(";,"))
    if len(words) > len(names) or "" in words:
        raise BadArgument("studies", f"“{line}” cannot be read. Each line takes {', '.join(names)}.")
    if summary == "t" and re.fullmatch(r"\S+\s+\d \d{3}", line):
        raise BadArgument(
            "studies",
            f"“{line}” could hold one n or two. Write a thousand as 1000, or put semicolons between the numbers.",
        )
    try:
        return {"summary": summary} | {
            name: numbers.typed(name, word) for name, word in zip(names, words, strict=False)
        }
    except BadArgument as error:
        raise BadArgument("studies", f"in “{line}”, {error.argument} {error.complaint}") from None


def _priors() -> dict[str, Any]:
    options: dict[str, Any] = {
        key: text for key in ("prior", "direction", "null") if (text := request.args.get(key, "").strip())
    }
    ends = [numbers.typed("null_interval", request.args.get(key)) for key in ("null_low", "null_high")]
    return options if ends == [None, None] else options | {"null_interval": ends}
