"""The figure of a probability that the stopping rule watches."""

from monitor.notation import phrases
from monitor.plots.style import BLUE, GREY, INK, figure, limits_by_look, line, markers, n_axis, titled
from monitor.protocol import Protocol
from monitor.results import HypothesisResult, Json
from monitor.stopping.chances import OnAChance
from monitor.wording import outliers


def over_n(protocol: Protocol, criterion: OnAChance, result: HypothesisResult) -> Json:
    """Draw the probability against n, with the looks, the stop and the limit at which the rule stops."""
    path = result.trajectory
    assert path
    assert path.probabilities
    n = path.n_with_outliers
    chances = path.probabilities[criterion.key]
    hover = [
        None if chance is None else f"{outliers.n_at(path, point)}<br>{phrases.chance(chance, criterion.limits)}"
        for point, chance in enumerate(chances)
    ]
    looks = [point for point, is_look in enumerate(path.look) if is_look]
    ring = {"size": 7, "color": "white", "line": {"color": INK, "width": 1.4}}
    traces = [
        line(n, chances, "Probability", INK, 2.2, hovertext=hover, hoverinfo="text"),
        markers([n[point] for point in looks], [chances[point] for point in looks], "Look", ring),
    ]

    last = max(n[-1], protocol.looks.first_n)
    label = f"Stop for {criterion.verdict.name}"
    sizes = protocol.sizes_at_listed_looks(result.name)
    if len(criterion.limits) > 1 and sizes:
        last = max(last, sizes[-1])
        traces.append(limits_by_look(sizes, criterion.limits, label))
    else:
        limit = criterion.limits[-1]
        at_last = " at the last look" if len(criterion.limits) > 1 else ""
        traces.append(line([1, last], [limit, limit], f"{label} at {limit:g}{at_last}", GREY, 1.4, "dash"))

    stop = result.at_decision
    if stop and stop.probabilities and criterion.key in stop.probabilities:
        diamond = {"size": 15, "symbol": "diamond", "color": BLUE, "line": {"color": "white", "width": 1.5}}
        traces.append(markers([stop.n_with_outliers], [stop.probabilities[criterion.key]], "Decision", diamond))
    x = n_axis(last, protocol.looks.first_n, with_outliers=path.outliers is not None)
    y = titled("Probability", range=[-0.03, 1.03])
    return figure(traces, x, y, {"n": path.n, "probability": chances, "look": path.look}, showlegend=True)
