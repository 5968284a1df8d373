"""Plots of simulated studies."""

from monitor.analysis.results import Json
from monitor.plots.style import BLUE, GREEN, GREY, INK, ORANGE, EvidenceAxis, figure, line, markers, titled
from monitor.protocol import Protocol
from monitor.wording.plans import endings, percent, still_running

_LOOKS = {
    "h1": (BLUE, "triangle-up", ""),
    "h0": (ORANGE, "triangle-down", "/"),
    "precise": (GREEN, "square", "x"),
    "mixed": (INK, "cross", "+"),
    "inconclusive": (GREY, "circle", "."),
    "running": (GREY, "triangle-right-open", ""),
}


def fan(protocol: Protocol, plan: Json) -> Json:
    studies = [study for study in plan["trajectories"] if study["n"]]
    bounds = protocol.stopping.log_bounds
    axis, traces = (EvidenceAxis.fitting([value for study in studies for value in study["log_bf10"]], bounds), [])
    for ending, words in (endings(protocol) | {"running": still_running(plan)}).items():
        if own := [study for study in studies if study["ending"] == ending]:
            colour, symbol, _ = _LOOKS[ending]
            x = [n for study in own for n in (*study["n"], None)]
            y = [axis.place(value) for study in own for value in (*study["log_bf10"], None)]
            ends = [study["n"][-1] for study in own], [axis.place(study["log_bf10"][-1]) for study in own]
            traces += [
                line(x, y, None, colour, 1, opacity=0.35),
                markers(*ends, f"{percent(plan[ending])} {words}", {"size": 8, "symbol": symbol, "color": colour}),
            ]
    rows = [
        (i, n, value)
        for i, study in enumerate(studies, 1)
        for n, value in zip(study["n"], study["log_bf10"], strict=True)
    ]
    table = {name: [row[i] for row in rows] for i, name in enumerate(("study", "n", "log_bf10"))}
    scenery = axis.scenery(bounds, protocol.lead.comparison)
    return figure(
        traces, titled("Observations (n)", rangemode="tozero"), axis.axis(), table, showlegend=True, **scenery
    )


def sample_sizes(protocol: Protocol, plan: Json) -> Json:
    bins = plan["distribution_n"]
    traces = [
        {
            "type": "bar",
            "x": bins["from"],
            "y": bins[ending],
            "name": words.capitalize(),
            "marker": {
                "color": _LOOKS[ending][0],
                "pattern": {"shape": _LOOKS[ending][2], "fgcolor": "white", "bgcolor": _LOOKS[ending][0]},
            },
        }
        for ending, words in endings(protocol).items()
        if plan[ending]
    ]
    return figure(
        traces,
        titled("n at the end"),
        titled("Share of studies", tickformat=".0%"),
        bins,
        barmode="stack",
        showlegend=True,
    )
