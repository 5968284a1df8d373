"""The charts that designs offer. A new kind is a class in `designs/shared/charts.py`, and a function here."""

from functools import singledispatch
from itertools import compress, cycle

from monitor.designs.shared.charts import Chart, MeansChart, Series, StepChart
from monitor.plots.style import BLUE, GREEN, INK, ORANGE, figure, line, markers, text, titled
from monitor.results import Json

# The lengths have no common factor, so that no two of the first twenty series look alike.
_COLOURS = (BLUE, ORANGE, GREEN, INK)
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
_DODGE = 0.3  # the width over which the series at one level are spread, so that their bars do not overlap


@singledispatch
def drawn(chart: Chart) -> Json:
    raise TypeError(f"Nothing draws a {type(chart).__name__}.")


@drawn.register
def _steps(chart: StepChart) -> Json:
    traces = []
    for series, colour, dash in zip(chart.series, cycle(_COLOURS), cycle(_DASHES)):
        if len(series.lower):
            traces.append(line(series.x, series.lower, None, colour, 0))
            traces.append(line(series.x, series.upper, None, colour, 0, fill="tonexty", fillcolor=_faint(colour)))
        traces.append(line(series.x, series.y, text(series.name), colour, 2.2, dash, hoverinfo="x+y+name"))
        tick = {"symbol": "line-ns-open", "size": 8, "color": colour}
        traces.append(markers(compress(series.x, series.marked), compress(series.y, series.marked), None, tick))
    for trace in traces:
        trace.setdefault("line", {})["shape"] = "hv"
    y_axis = titled(text(chart.y_name))
    if chart.y_range:
        y_axis["range"] = list(chart.y_range)
    table = _table(chart, [x for series in chart.series for x in series.x])
    return figure(traces, titled(text(chart.x_name), rangemode="tozero"), y_axis, table, showlegend=True)


@drawn.register
def _means(chart: MeansChart) -> Json:
    traces = []
    count = len(chart.series)
    styles = zip(chart.series, cycle(_COLOURS), cycle(_DASHES), cycle(_SYMBOLS))
    for i, (series, colour, dash, symbol) in enumerate(styles):
        shift = _DODGE * (i - (count - 1) / 2) / count
        trace = line([x + shift for x in series.x], series.y, text(series.name), colour, 1.5, dash, hoverinfo="y+name")
        trace |= {"mode": "lines+markers", "marker": {"size": 9, "symbol": symbol}, "error_y": _error_bars(series)}
        traces.append(trace)
    positions = list(range(len(chart.levels)))
    labels = list(map(text, chart.levels))
    x_axis = titled(text(chart.x_name), tickvals=positions, ticktext=labels, range=[-0.5, positions[-1] + 0.5])
    table = _table(chart, [chart.levels[int(x)] for series in chart.series for x in series.x])
    return figure(traces, x_axis, titled(text(chart.y_name)), table)


def _error_bars(series: Series) -> Json:
    return {
        "array": [upper - y for y, upper in zip(series.y, series.upper, strict=False)],
        "arrayminus": [y - lower for y, lower in zip(series.y, series.lower, strict=False)],
        "symmetric": False,
        "thickness": 1.2,
    }


def _faint(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},0.12)"


def _table(chart: Chart, x: list[float] | list[str]) -> Json:
    """Give the numbers behind a chart, with a row for each point."""
    table: Json = {"series": [series.name for series in chart.series for _ in series.x], "x": x}
    for column in ("y", "lower", "upper"):
        values = [value for series in chart.series for value in getattr(series, column)]
        if len(values) == len(x):
            table[column] = values
    return table
