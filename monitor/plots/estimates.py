"""Figures of the effect itself, and of the data."""

from collections.abc import Sequence

import numpy as np

from monitor.notation import phrases
from monitor.plots.style import BLUE, GREEN, GREY, INK, ORANGE, figure, line, markers, n_axis, text, titled
from monitor.results import Json, Trajectory
from monitor.stats.comparison import Comparison
from monitor.stats.posterior import Posterior, prior_curve
from monitor.wording import outliers

_FILL = "rgba(0,114,178,0.18)"
_DENSITY = titled("Density", rangemode="tozero", showticklabels=False, showgrid=False, ticks="")


def posterior(found: Posterior) -> Json:
    """Draw the prior, the likelihood and the posterior, with the credible interval shaded."""
    curves = found.curves()
    lower, _, upper = found.interval[:, -1]
    x = curves.effect
    inside = np.concatenate([[lower], x[(lower < x) & (x < upper)], [upper]])
    heights = np.interp(inside, x, curves.posterior) if len(x) else np.zeros(2)
    traces = [
        line(
            inside.tolist(),
            heights.tolist(),
            f"{found.level * 100:g}% interval",
            _FILL,
            0,
            fill="tozeroy",
            fillcolor=_FILL,
        )
    ]
    table = {"effect": x.tolist()}
    for name, values, colour, dash in (
        ("prior", curves.prior, GREY, "dash"),
        ("likelihood", curves.likelihood, ORANGE, "dot"),
        ("posterior", curves.posterior, BLUE, "solid"),
    ):
        if values is not None:
            table[name] = values.tolist()
            traces.append(line(table["effect"], table[name], name.capitalize(), colour, 2.2, dash))
    # Some priors are infinite at their ends, so it is the posterior that sets the height.
    y = _DENSITY | {"range": [0, 1.15 * curves.posterior.max(initial=1e-300)]}
    return figure(traces, titled(found.effect.capitalize(), zeroline=True, zerolinecolor=GREY), y, table)


def rates(found: Sequence[Posterior], names: Sequence[str]) -> Json:
    """Draw the posterior of each of two groups' rates."""
    traces = []
    table: Json = {"group": [], "rate": [], "posterior": []}
    for group, name, colour, dash in zip(found, names, (BLUE, ORANGE), ("solid", "dash"), strict=True):
        curves = group.curves()
        seen = curves.posterior > 1e-4 * curves.posterior.max()
        x = curves.effect[seen].tolist()
        y = curves.posterior[seen].tolist()
        traces.append(line(x, y, text(name), colour, 2.2, dash))
        table["group"] += [name] * len(x)
        table["rate"] += x
        table["posterior"] += y
    return figure(traces, titled("Rate"), _DENSITY, table)


def prior(comparison: Comparison) -> Json | None:
    """Draw what the alternative predicts, cut by the direction. A prior with no scale has no curve."""
    if comparison.prior.scale is None:
        return None
    axis, spans = comparison.prior_support
    x, y = (values.tolist() for values in prior_curve(comparison.prior, axis, spans))
    trace = line(x, y, None, BLUE, 2.2, fill="tozeroy", fillcolor=_FILL)
    return figure(
        [trace],
        titled(axis.effect.capitalize(), zeroline=True, zerolinecolor=GREY),
        _DENSITY,
        {"effect": x, "prior": y},
    )


def over_n(path: Trajectory, effect: str, credible_level: float, first_look: int, lines: Sequence[float]) -> Json:
    """Draw the median and credible interval against n, with the rule's `lines`. Some point must have a posterior."""
    n = [size for size, value in zip(path.n_with_outliers, path.median, strict=True) if value is not None]
    lower = [value for value in path.lower if value is not None]
    median = [value for value in path.median if value is not None]
    upper = [value for value in path.upper if value is not None]
    # The first few intervals are so wide that they would flatten all the rest.
    settled = slice(sum(size < min(first_look, n[-1]) / 3 for size in n), None)
    low = min([*lower[settled], *lines])
    high = max([*upper[settled], *lines])
    sizes = [outliers.n_at(path, point) for point, value in enumerate(path.median) if value is not None]
    hover = [
        f"{size}<br>{phrases.rounded(m)} [{phrases.rounded(a)}, {phrases.rounded(b)}]"
        for size, a, m, b in zip(sizes, lower, median, upper, strict=True)
    ]
    traces = [
        line(n, lower, None, _FILL, 0),
        line(n, upper, f"{credible_level * 100:g}% interval", _FILL, 0, fill="tonexty", fillcolor=_FILL),
        line(
            n,
            median,
            "Median",
            BLUE,
            hovertext=hover,
            hoverinfo="text",
            mode="lines+markers" if len(n) < 12 else "lines",
        ),
    ]
    traces += [line([0, n[-1]], [value, value], f"Stop at {value:g}", INK, 1.2, "dash") for value in lines]
    y = titled(
        effect.capitalize(),
        range=[low - (high - low) / 10, high + (high - low) / 10],
        zeroline=True,
        zerolinecolor=GREY,
    )
    x = n_axis(n[-1], first_look, with_outliers=path.outliers is not None)
    heading = "n" if path.outliers is None else "n_with_outliers"
    return figure(traces, x, y, {heading: n, "lower": lower, "median": median, "upper": upper})


def scatter(x_name: str, y_name: str, x: Sequence[float], y: Sequence[float]) -> Json:
    trace = markers(x, y, None, {"size": 7, "color": BLUE, "opacity": 0.6}, hoverinfo="x+y")
    return figure([trace], titled(text(x_name)), titled(text(y_name)), {x_name: x, y_name: y})


def boxes(name: str, samples: dict[str, list[float]], *, binary: bool = False) -> Json:
    """Draw each sample as a box with its points, or if the outcome is `binary` as a bar of its share of successes."""
    table: Json = {
        "group": [label for label, values in samples.items() for _ in values],
        name: [value for values in samples.values() for value in values],
    }
    x = {"type": "linear", "tickvals": list(range(len(samples))), "ticktext": list(map(text, samples))}
    if binary:
        y = titled(f"Share of successes: {text(name)}", range=[0, 1], tickformat=".0%")
        return figure([_bars(list(samples.values()))], x, y, table)
    traces = [_box(position, values) for position, values in enumerate(samples.values())]
    return figure(traces, x, titled(text(name)), table)


def _bars(samples: list[list[float]]) -> Json:
    return {
        "type": "bar",
        "x": list(range(len(samples))),
        "y": [sum(values) / len(values) if values else None for values in samples],
        "width": 0.5,
        "marker": {"color": BLUE},
        "hoverinfo": "y",
    }


def _box(position: int, values: list[float]) -> Json:
    return {
        "type": "box",
        "x0": position,
        "y": values,
        "boxpoints": "all",
        "pointpos": 0,
        "jitter": 0.6,
        "boxmean": True,
        "hoverinfo": "y",
        "showlegend": False,
        "fillcolor": "rgba(0,0,0,0)",
        "line": {"color": INK, "width": 1},
        "marker": {"color": (BLUE, ORANGE, GREEN)[position % 3], "opacity": 0.6},
    }
