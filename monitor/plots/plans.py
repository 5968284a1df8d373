"""Plots of simulated studies."""

from itertools import cycle
from typing import NamedTuple

from monitor.plots.style import BLUE, GREEN, GREY, INK, ORANGE, EvidenceAxis, figure, line, markers, titled
from monitor.protocol import Protocol
from monitor.results import Json, Plan, Simulated, SimulatedStudy
from monitor.stopping.registry import VERDICTS
from monitor.wording.plans import endings, percent, still_running


class _Style(NamedTuple):
    colour: str
    symbol: str
    hatching: str


_STYLES = {
    "h1": _Style(BLUE, "triangle-up", ""),
    "h0": _Style(ORANGE, "triangle-down", "/"),
    "mixed": _Style(INK, "cross", "+"),
    "inconclusive": _Style(GREY, "circle", "."),
    "running": _Style(GREY, "triangle-right-open", ""),
}
# The other verdicts take these in turn.
_SPARE_STYLES = [_Style(GREEN, "square", "x"), _Style(GREEN, "diamond", "-"), _Style(INK, "star", "|")]
_STYLES |= zip([name for name in VERDICTS if name not in _STYLES], cycle(_SPARE_STYLES), strict=False)


def fan(protocol: Protocol, plan: Plan) -> Json:
    """Draw the trajectories of some simulated studies, coloured by how they end."""
    studies = [study for study in plan.trajectories or [] if study.n]
    table: dict[str, list[float]] = {"study": [], "n": [], "log_bf10": []}
    for number, study in enumerate(studies, 1):
        table["study"] += [number] * len(study.n)
        table["n"] += study.n
        table["log_bf10"] += study.log_bf10

    bounds = protocol.rules[protocol.lead.name].steady_lines
    axis = EvidenceAxis.fitting(table["log_bf10"], bounds)
    traces = []
    for ending, words in (endings(protocol) | {"running": still_running(plan)}).items():
        alike = [study for study in studies if study.ending == ending]
        if alike:
            traces += _trajectories(alike, axis, _STYLES[ending], f"{percent(plan.share(ending))} {words}")
    x = titled("Observations (n)", rangemode="tozero")
    return figure(traces, x, axis.axis(), table, showlegend=True, **axis.scenery(bounds, protocol.lead.comparison))


def _trajectories(studies: list[SimulatedStudy], axis: EvidenceAxis, style: _Style, label: str) -> list[Json]:
    """Draw all the studies as one line, which None breaks between them, and mark where each ends."""
    x = [n for study in studies for n in (*study.n, None)]
    y = [axis.height(value) for study in studies for value in (*study.log_bf10, None)]
    last_x = [study.n[-1] for study in studies]
    last_y = [axis.height(study.log_bf10[-1]) for study in studies]
    return [
        line(x, y, None, style.colour, 1, opacity=0.35),
        markers(last_x, last_y, label, {"size": 8, "symbol": style.symbol, "color": style.colour}),
    ]


def sample_sizes(protocol: Protocol, plan: Simulated) -> Json:
    """Draw a histogram of n at the end, stacked by ending."""
    bins = plan.distribution_n
    traces = []
    for ending, words in endings(protocol).items():
        if plan.share(ending):
            style = _STYLES[ending]
            pattern = {"shape": style.hatching, "fgcolor": "white", "bgcolor": style.colour}
            marker = {"color": style.colour, "pattern": pattern}
            traces.append(
                {"type": "bar", "x": bins.from_, "y": bins.shares(ending), "name": words.capitalize(), "marker": marker}
            )
    y = titled("Share of studies", tickformat=".0%")
    return figure(traces, titled("n at the end"), y, bins, barmode="stack", showlegend=True)
