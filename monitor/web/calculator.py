"""The calculator, and combining. Both take their input from the address, so a link shares a result."""

import inspect
from typing import Any

from flask import Blueprint, render_template, request

from monitor.analysis import calculator
from monitor.errors import BadArgument, Refusal
from monitor.services import pooling
from monitor.services.overview import overview
from monitor.stats import combination
from monitor.stats.evidence import calculate
from monitor.stats.sensitivity import robustness
from monitor.stats.summaries import SUMMARIES, summary_kind
from monitor.web import numbers
from monitor.web.guards import asker

routes = Blueprint("calculator", __name__)
FIGURES = {name: list(inspect.signature(kind.checked).parameters) for name, kind in SUMMARIES.items()}


@routes.get("/calculator")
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
def combine() -> str:
    result, error = None, None
    try:
        if chosen := request.args.getlist("experiment"):
            result = pooling.combine(*asker(), chosen, **_priors())
        elif lines := request.args.get("studies", "").strip().splitlines():
            result = combination.combine([_study(line) for line in lines if line.strip()], **_priors())
        elif request.args:
            raise Refusal("Choose two or more experiments, or type two or more studies.")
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
    summary, words = (summary_kind(request.args.get("summary")).name, line.replace(";", " ").replace(", ", " ").split())
    if len(words) > len(names := FIGURES[summary]):
        raise BadArgument("studies", f"each line takes {', '.join(names)}.")
    return {"summary": summary} | {name: numbers.typed(name, word) for name, word in zip(names, words, strict=False)}


def _priors() -> dict[str, Any]:
    options: dict[str, Any] = {
        key: text for key in ("prior", "direction", "null") if (text := request.args.get(key, "").strip())
    }
    ends = [numbers.typed("null_interval", request.args.get(key)) for key in ("null_low", "null_high")]
    return options if ends == [None, None] else options | {"null_interval": ends}
