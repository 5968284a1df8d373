"""Figures of the evidence: the trajectory, and its robustness."""

import math
from collections import Counter

from monitor.analysis.results import Json
from monitor.notation import phrases
from monitor.plots.style import BLUE, GREEN, GREY, INK, EvidenceAxis, figure, line, markers, n_axis, titled
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import Robustness
from monitor.wording import verdicts

_MOST_MARKED_LOOKS = 80


def trajectory(protocol: Protocol, hypothesis: Hypothesis, result: Json, changes: list[Json], sign: int = 1) -> Json:
    path, then, stopping = result["trajectory"], result["at_decision"], protocol.stopping
    n, values = path["n"], path["log_bf10"]
    stopped = then["log_bf10"] if then else None
    axis = EvidenceAxis.fitting([*values, stopped], stopping.log_bounds, sign)
    y, name = [axis.place(value) for value in values], "BF₁₀" if sign > 0 else "BF₀₁"
    hover = [
        None if v is None else f"n = {size:,}<br>{name} = {verdicts.big(sign * v, stopping.log_bounds)}"
        for size, v in zip(n, values, strict=True)
    ]
    cut = sum(size <= result["n"] - result["overrun"] for size in n) if result["overrun"] else len(n)
    dots: Json = {"mode": "lines+markers", "marker": {"size": 5}} if len(n) <= 12 else {}
    traces = [line(n[:cut], y[:cut], "Bayes factor", INK, 2.2, hovertext=hover[:cut], hoverinfo="text", **dots)]
    if cut < len(n):
        rest = slice(max(cut - 1, 0), None)
        traces.append(line(n[rest], y[rest], "Overrun", GREY, 2, "dot", hovertext=hover[rest], hoverinfo="text"))
    if looks := [i for i, look in enumerate(path["look"]) if look]:
        size = 8 if len(looks) <= _MOST_MARKED_LOOKS / 3 else 5 if len(looks) <= _MOST_MARKED_LOOKS else 2.5
        ring = {"size": size, "color": "white", "line": {"color": INK, "width": size / 5}}
        traces.append(markers([n[i] for i in looks], [y[i] for i in looks], "Look", ring))

    first_look = stopping.least_n(hypothesis.group_count)
    last = max([*n[-1:], then["n"] if then else math.ceil(first_look * 1.1), 1])
    (bottom, top), flags_at = axis.range, Counter[int]()
    for label, kind in verdicts.CHANGES.items():
        if sizes := sorted({change["n"] for change in changes if change["kind"] == label}):
            last = max(last, sizes[-1])
            flag = {"size": 10, "symbol": _CHANGE_SYMBOLS[label], "color": GREEN}
            heights = [bottom + flags_at[size] * (top - bottom) * 0.04 for size in sizes]  # so that none hides another
            flags_at.update(sizes)
            traces.append(markers(sizes, heights, kind.capitalize(), flag, hovertext=kind, hoverinfo="x+text"))
    if then:
        star = {"size": 15, "symbol": "diamond", "color": BLUE, "line": {"color": "white", "width": 1.5}}
        label = f"Stop (n = {then['n']:,})"
        traces.insert(0, line([then["n"]] * 2, [bottom, top], label if stopped is None else None, BLUE, 1))
        traces += [] if stopped is None else [markers([then["n"]], [axis.place(stopped)], label, star)]
    elif not looks and result["n"] < first_look:
        traces.append(line([first_look] * 2, [bottom, top], f"First look (n = {first_look:,})", GREY, 1, "dashdot"))
    table = {"n": n, "log_bf10": values, "look": path["look"]}
    scenery = axis.scenery(stopping.log_bounds, hypothesis.comparison)
    return figure(
        traces, n_axis(last, then["n"] if then else first_look), axis.axis(), table, showlegend=True, **scenery
    )


_CHANGE_SYMBOLS = dict(
    zip(verdicts.CHANGES, ("triangle-up", "x", "triangle-left", "square", "cross", "triangle-right"), strict=True)
)


def robustness(found: Robustness, comparison: Comparison) -> Json:
    log_bounds = found.log_bounds
    scales, values = found.scales.tolist(), found.log_bf10.tolist()
    axis = EvidenceAxis.fitting(values, log_bounds)
    hover = [
        f"scale {phrases.rounded(scale)}<br>BF₁₀ = {verdicts.big(value)}"
        for scale, value in zip(scales, values, strict=True)
    ]
    traces = [
        line(scales, map(axis.place, values), None, INK, hovertext=hover, hoverinfo="text"),
        markers(
            [found.best_scale],
            [axis.place(found.best_log_bf10)],
            "Largest",
            {"size": 11, "symbol": "triangle-up", "color": GREEN},
        ),
        markers([found.stated_scale], [axis.place(found.stated_log_bf10)], "Stated prior", {"size": 11, "color": BLUE}),
    ]
    x = titled("Scale of the prior", type="log", dtick=1, exponentformat="power")
    return figure(
        traces,
        x,
        axis.axis(),
        {"scale": scales, "log_bf10": values},
        **axis.scenery(log_bounds, comparison),
    )
