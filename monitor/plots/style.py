"""What all figures share. A figure is Plotly's JSON, built as plain dicts, which is many times faster."""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from monitor.notation import phrases
from monitor.results import Json
from monitor.stats.categories import CATEGORIES
from monitor.stats.comparison import Comparison
from monitor.wording import verdicts

# From the Okabe-Ito palette, darkened to read on white. Line and marker shapes repeat every distinction.
BLUE = "#0061a0"
ORANGE = "#b84a00"
GREEN = "#00785a"
INK = "#1c2430"
GREY = "#66707d"
GRID = "#e4e8ed"
_DECADE = math.log(10)


def text(users_words: str) -> str:
    """Plotly reads a little HTML in labels, links included."""
    return html.escape(users_words, quote=False)


def figure(traces: Sequence[Json], x: Json, y: Json, table: Mapping[str, Sequence[Any]], **layout: Any) -> Json:
    """`table` holds the numbers behind it, for download."""
    axis = {
        "gridcolor": GRID,
        "linecolor": GREY,
        "showline": True,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "ticks": "outside",
        "tickcolor": GREY,
    }
    common = {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 56, "r": 16, "t": 8, "b": 48},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "plot_bgcolor": "white",
        "paper_bgcolor": "white",
        "hovermode": "closest",
        "dragmode": False,
        "xaxis": axis | {"showgrid": False} | x,
        "yaxis": axis | y,
    }
    return {"data": list(traces), "layout": common | layout, "table": [list(table), *zip(*table.values(), strict=True)]}


def titled(title: str, **more: Any) -> Json:
    return {"title": {"text": title, "standoff": 8}, **more}


def line(
    x: Iterable[Any],
    y: Iterable[Any],
    name: str | None,
    colour: str,
    width: float = 2,
    dash: str = "solid",
    **more: Any,
) -> Json:
    style = {"color": colour, "width": width, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "x": list(x),
        "y": list(y),
        "name": name,
        "showlegend": bool(name),
        "line": style,
        "hoverinfo": "skip",
    } | more


def markers(x: Iterable[Any], y: Iterable[Any], name: str | None, marker: Json, **more: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(x),
        "y": list(y),
        "name": name,
        "showlegend": bool(name),
        "marker": marker,
        "hoverinfo": "skip",
        "cliponaxis": False,
    } | more


def limits_by_look(n: Iterable[int], heights: Iterable[float | None], name: str | None) -> Json:
    """Mark where the rule stops, if each look has a limit of its own."""
    return markers(n, heights, name, {"size": 18, "symbol": "line-ew", "line": {"color": ORANGE, "width": 2.5}})


def n_axis(last: int, landmark: int, *, with_outliers: bool = False) -> Json:
    """Make the axis of n. It is logarithmic once the look at `landmark` would be squeezed against the left edge."""
    counted = "with outliers" if with_outliers else "n"
    if last > 400 and last > 25 * landmark:
        ticks = [10**power for power in range(10)]
        labels = [f"{tick:,}" for tick in ticks]
        return titled(
            f"Observations ({counted}, log scale)",
            type="log",
            range=[0, math.log10(last) * 1.02],
            tickvals=ticks,
            ticktext=labels,
        )
    axis = titled(f"Observations ({counted})", type="linear", range=[0, last * 1.03], tickformat=",d")
    if last <= 8:
        axis["dtick"] = 1  # or Plotly would put ticks between whole numbers
    return axis


@dataclass(frozen=True)
class EvidenceAxis:
    """A log axis of Bayes factors. Far beyond the thresholds it is compressed, so that the categories stay legible."""

    sign: int
    """-1 shows BF01."""
    knee: float
    low: float
    high: float
    """The knee and the ends, in powers of ten of the Bayes factor shown."""

    @classmethod
    def fitting(cls, log_values: Iterable[float | None], log_bounds: Sequence[float], sign: int = 1) -> "EvidenceAxis":
        bounds = [sign * bound / _DECADE for bound in log_bounds if math.isfinite(bound)]
        shown = [sign * value / _DECADE for value in log_values if value is not None] + bounds
        knee = max([2, *(math.ceil(abs(bound)) for bound in bounds)])
        return cls(sign, knee, min([-0.9, *shown]), max([0.9, *shown]))

    @property
    def compressed(self) -> bool:
        return max(self.high, -self.low) > self.knee + 2

    def height(self, log_bf10: float | None) -> float | None:
        """Return the height at which a Bayes factor is drawn."""
        return None if log_bf10 is None else self._compress(self.sign * log_bf10 / _DECADE)

    def _compress(self, power: float) -> float:
        if abs(power) <= self.knee:
            return power
        beyond = (self.high if power > 0 else -self.low) - self.knee
        return math.copysign(self.knee + (abs(power) - self.knee) * 2 / max(beyond, 2), power)

    @property
    def range(self) -> list[float]:
        low = self._compress(self.low)
        high = self._compress(self.high)
        return [low - (high - low) * 0.11, high + (high - low) * 0.11]

    def axis(self) -> Json:
        """Return Plotly's description of the axis."""
        ticks = {}
        for least in CATEGORIES.values():
            ticks[math.log10(least)] = f"{least}"
            if least > 1:
                ticks[-math.log10(least)] = f"1/{least}"
        ticks |= self._powers_of_ten(1, self.high) | self._powers_of_ten(-1, -self.low)
        name = "BF<sub>10</sub>" if self.sign > 0 else "BF<sub>01</sub>"
        note = f", compressed beyond {phrases.threshold(10**self.knee)}" if self.compressed else ""
        title = f"{name} (log scale{note})"
        return titled(title, range=self.range, tickvals=list(ticks), ticktext=list(ticks.values()), showgrid=False)

    def _powers_of_ten(self, side: int, end: float) -> dict[float, str]:
        """Label, on one side of 1, each power from 1,000 up to the knee, and three or so round ones beyond it."""
        rough = max((end - self.knee) / 3.5, 1)
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough)
        minus = "−" if side < 0 else ""
        ticks = {}
        for power in {*range(3, int(self.knee) + 1), *range(step, int(end * 1.15) + 2, step)}:
            height = self._compress(side * power)
            crowds_the_knee = power > self.knee and abs(height) <= self.knee + 0.3
            if power > 2 and not crowds_the_knee:
                ticks[height] = f"10<sup>{minus}{power}</sup>"
        return ticks

    def scenery(self, log_bounds: Sequence[float], comparison: Comparison | None) -> Json:
        """Return the layout of what lies behind the curves: the bands, the thresholds, and which way favours what."""
        bands, band_names = self._bands()
        thresholds, threshold_names = self._thresholds(log_bounds)
        return {
            "shapes": [*bands, _across("line", 0, 0, line={"color": GREY, "width": 1}), *thresholds],
            "annotations": [*band_names, *threshold_names, *self._arrows(comparison)],
            "margin": {"l": 56, "r": 76, "t": 8, "b": 48},
        }

    def _bands(self) -> tuple[list[Json], list[Json]]:
        """Shade Jeffreys's categories, and name at the side those that have room for it."""
        bottom, top = self.range
        edges = [*(math.log10(least) for least in CATEGORIES.values()), math.inf]
        shapes = []
        names = []
        for side, rgb in ((self.sign, "0,114,178"), (-self.sign, "213,94,0")):
            for depth, name in enumerate(CATEGORIES):
                y0, y1 = sorted(min(max(side * edge, bottom), top) for edge in edges[depth : depth + 2])
                shade = f"rgba({rgb},{0.02 + 0.035 * depth:.3f})"
                shapes.append(_across("rect", y0, y1, fillcolor=shade, line={"width": 0}))
                if y1 - y0 > (top - bottom) * 0.035:
                    font = {"size": 11, "color": GREY}
                    names.append(_note(name, x=1, y=(y0 + y1) / 2, xanchor="left", xshift=4, font=font))
        return shapes, names

    def _thresholds(self, log_bounds: Sequence[float]) -> tuple[list[Json], list[Json]]:
        shapes = []
        names = []
        for bound in filter(math.isfinite, log_bounds):
            y = self.height(bound) or 0
            shapes.append(_across("line", y, y, line={"color": INK, "width": 1.2, "dash": "dash"}))
            label = f"stop at {phrases.threshold(math.exp(self.sign * bound))}"
            anchor = "top" if y > 0 else "bottom"
            names.append(_note(label, x=0, y=y, xanchor="left", yanchor=anchor, font={"size": 11}))
        return shapes, names

    def _arrows(self, comparison: Comparison | None) -> list[Json]:
        """Say at the top and at the bottom what a Bayes factor there is evidence for."""
        bottom, top = self.range
        null_is_up = self.sign < 0
        return [
            _arrow("↑", top, "top", comparison, null=null_is_up),
            _arrow("↓", bottom, "bottom", comparison, null=not null_is_up),
        ]


def _arrow(arrow: str, y: float, anchor: str, comparison: Comparison | None, *, null: bool) -> Json:
    words = f"{arrow} {verdicts.favouring(comparison, null=null)}"
    return _note(words, x=0, y=y, xanchor="left", yanchor=anchor, font={"size": 12, "color": ORANGE if null else BLUE})


def _across(shape: str, y0: float, y1: float, **style: Any) -> Json:
    """Make a line or a rectangle as wide as the plot."""
    return {"type": shape, "xref": "paper", "x0": 0, "x1": 1, "y0": y0, "y1": y1, "layer": "below", **style}


def _note(words: str, **position: Any) -> Json:
    return {"text": words, "xref": "paper", "showarrow": False, **position}
