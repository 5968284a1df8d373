"""Figures of the evidence: the trajectory, and its robustness."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from monitor.notation import phrases
from monitor.plots.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    EvidenceAxis,
    figure,
    limits_by_look,
    line,
    markers,
    n_axis,
    titled,
)
from monitor.protocol import Hypothesis, Protocol
from monitor.results import AtDecision, HypothesisResult, Json, ListedChange, Trajectory
from monitor.stats.comparison import Comparison
from monitor.stats.sensitivity import Robustness
from monitor.wording import outliers, verdicts

_MOST_MARKED_LOOKS = 80
_MOST_DOTTED_POINTS = 12
_CHANGE_SYMBOLS = {
    "correction": "triangle-up",
    "exclusion": "x",
    "withdrawal": "triangle-left",
    "amendment": "square",
    "erasure": "cross",
    "reopening": "triangle-right",
}


def trajectory(
    protocol: Protocol, hypothesis: Hypothesis, result: HypothesisResult, changes: list[ListedChange], sign: int = 1
) -> Json:
    """Draw the Bayes factor against n, with the looks, the changes and the stop. A `sign` of -1 shows BF01."""
    path = result.trajectory
    assert path
    stop = result.at_decision
    rule = protocol.rules[hypothesis.name]
    bounds = rule.evidence_lines
    by_look = rule.lines_by_look
    sizes = protocol.sizes_at_listed_looks(hypothesis.name) if by_look else []
    first_look = protocol.stopping.least_n(hypothesis.group_count)
    axis = EvidenceAxis.fitting([*path.log_bf10, stop.log_bf10 if stop else None, *chain(*by_look)], bounds, sign)

    flagged = [change for change in changes if change.kind in _CHANGE_SYMBOLS]
    traces = [*_curve(result, path, axis, bounds), *_looks(path, axis), *_flags(flagged, axis)]
    for i, lines in enumerate(by_look if sizes else []):
        traces.append(limits_by_look(sizes, map(axis.height, lines), None if i else "Threshold at that look"))
    if stop:
        traces = [_stop_line(stop, axis), *traces, *_stop_marker(stop, axis)]
    elif not any(path.look) and not protocol.stopping.count and result.n_with_outliers < first_look:
        traces.append(line([first_look] * 2, axis.range, f"First look (n = {first_look:,})", GREY, 1, "dashdot"))

    landmark = stop.n_with_outliers if stop else first_look
    room = landmark if stop else math.ceil(first_look * 1.1)
    last = max(1, room, *path.n_with_outliers[-1:], *sizes[-1:], *(change.n for change in flagged))
    table: Json = {"n": path.n, "log_bf10": path.log_bf10, "look": path.look}
    if path.outliers is not None:
        table["outliers"] = path.outliers
    scenery = axis.scenery(rule.steady_lines, hypothesis.comparison)
    x_axis = n_axis(last, landmark, with_outliers=path.outliers is not None)
    return figure(traces, x_axis, axis.axis(), table, showlegend=True, **scenery)


def _curve(result: HypothesisResult, path: Trajectory, axis: EvidenceAxis, bounds: Sequence[float]) -> list[Json]:
    """Draw a solid line up to the stop, and a dotted one through the overrun."""
    n = path.n_with_outliers
    y = [axis.height(value) for value in path.log_bf10]
    hover = [_hover(path, point, axis.sign, bounds) for point in range(len(n))]
    cut = len(n)
    if result.overrun:
        cut = sum(size <= result.n_with_outliers - result.overrun for size in n)

    solid = line(n[:cut], y[:cut], "Bayes factor", INK, 2.2, hovertext=hover[:cut], hoverinfo="text")
    if len(n) <= _MOST_DOTTED_POINTS:
        solid |= {"mode": "lines+markers", "marker": {"size": 5}}
    if cut == len(n):
        return [solid]
    rest = slice(max(cut - 1, 0), None)
    return [solid, line(n[rest], y[rest], "Overrun", GREY, 2, "dot", hovertext=hover[rest], hoverinfo="text")]


def _hover(path: Trajectory, point: int, sign: int, bounds: Sequence[float]) -> str | None:
    log_bf10 = path.log_bf10[point]
    if log_bf10 is None:
        return None
    name = "BF₁₀" if sign > 0 else "BF₀₁"
    return f"{outliers.n_at(path, point)}<br>{name} = {verdicts.big(sign * log_bf10, bounds)}"


def _looks(path: Trajectory, axis: EvidenceAxis) -> list[Json]:
    """Ring each look. The more there are, the smaller the rings."""
    looks = [i for i, is_look in enumerate(path.look) if is_look]
    if not looks:
        return []
    size: float = 8
    if len(looks) > _MOST_MARKED_LOOKS:
        size = 2.5
    elif len(looks) > _MOST_MARKED_LOOKS / 3:
        size = 5
    ring = {"size": size, "color": "white", "line": {"color": INK, "width": size / 5}}
    n = path.n_with_outliers
    rings = markers([n[i] for i in looks], [axis.height(path.log_bf10[i]) for i in looks], "Look", ring)
    if path.has_looks_at_one_n:  # the line alone would not show their order
        numbers = [str(number) for number in range(1, len(looks) + 1)]
        rings |= {"mode": "markers+text", "text": numbers, "textposition": "middle left"}
    return [rings]


def _flags(changes: list[ListedChange], axis: EvidenceAxis) -> list[Json]:
    """Mark the changes along the bottom, stacked where several kinds were made at one n."""
    bottom, top = axis.range
    flags_at = Counter[int]()
    traces = []
    for kind, words in verdicts.CHANGES.items():
        sizes = sorted({change.n for change in changes if change.kind == kind})
        if sizes:
            heights = [bottom + flags_at[size] * (top - bottom) * 0.04 for size in sizes]
            flags_at.update(sizes)
            flag = {"size": 10, "symbol": _CHANGE_SYMBOLS[kind], "color": GREEN}
            traces.append(markers(sizes, heights, words.capitalize(), flag, hovertext=words, hoverinfo="x+text"))
    return traces


def _stop_line(stop: AtDecision, axis: EvidenceAxis) -> Json:
    """The line takes the label if there is no Bayes factor to mark."""
    label = _stop_label(stop) if stop.log_bf10 is None else None
    return line([stop.n_with_outliers] * 2, axis.range, label, BLUE, 1)


def _stop_marker(stop: AtDecision, axis: EvidenceAxis) -> list[Json]:
    if stop.log_bf10 is None:
        return []
    diamond = {"size": 15, "symbol": "diamond", "color": BLUE, "line": {"color": "white", "width": 1.5}}
    return [markers([stop.n_with_outliers], [axis.height(stop.log_bf10)], _stop_label(stop), diamond)]


def _stop_label(stop: AtDecision) -> str:
    return f"Stop ({outliers.n_of(stop)})"


def robustness(found: Robustness, comparison: Comparison | None) -> Json:
    """Draw the Bayes factor against the scale of the prior."""
    log_bounds = found.log_bounds
    scales = found.scales.tolist()
    values = found.log_bf10.tolist()
    axis = EvidenceAxis.fitting(values, log_bounds)
    hover = [
        f"scale {phrases.rounded(scale)}<br>BF₁₀ = {verdicts.big(value)}"
        for scale, value in zip(scales, values, strict=True)
    ]
    traces = [
        line(scales, map(axis.height, values), None, INK, hovertext=hover, hoverinfo="text"),
        markers(
            [found.best_scale],
            [axis.height(found.best_log_bf10)],
            "Largest",
            {"size": 11, "symbol": "triangle-up", "color": GREEN},
        ),
        markers(
            [found.stated_scale], [axis.height(found.stated_log_bf10)], "Stated prior", {"size": 11, "color": BLUE}
        ),
    ]
    x = titled("Scale of the prior", type="log", dtick=1, exponentformat="power")
    return figure(
        traces,
        x,
        axis.axis(),
        {"scale": scales, "log_bf10": values},
        **axis.scenery(log_bounds, comparison),
    )
