"""What all figures share. A figure is Plotly's JSON, built as plain dicts, which is many times faster."""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from monitor.analysis.results import Json
from monitor.notation import phrases
from monitor.stats.categories import CATEGORIES
from monitor.stats.comparison import Comparison
from monitor.wording import verdicts

# From the Okabe-Ito palette, darkened to read on white. Line and marker shapes repeat every distinction.
BLUE, ORANGE, GREEN, INK, GREY, GRID = "#0061a0", "#b84a00", "#00785a", "#1c2430", "#66707d", "#e4e8ed"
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


def n_axis(last: int, first_event: int) -> Json:
    """Logarithmic once the looks that mattered would be squeezed against the left edge."""
    if last > 400 and last > 25 * first_event:
        ticks = [10**power for power in range(10)]
        labels = [f"{tick:,}" for tick in ticks]
        return titled(
            "Observations (n, log scale)",
            type="log",
            range=[0, math.log10(last) * 1.02],
            tickvals=ticks,
            ticktext=labels,
        )
    return titled(
        "Observations (n)",
        type="linear",
        range=[0, last * 1.03],
        tickformat=",d",
        **({"dtick": 1} if last <= 8 else {}),
    )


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

    def place(self, log_bf10: float | None) -> float | None:
        return None if log_bf10 is None else self._height(self.sign * log_bf10 / _DECADE)

    def _height(self, power: float) -> float:
        if abs(power) <= self.knee:
            return power
        beyond = (self.high if power > 0 else -self.low) - self.knee
        return math.copysign(self.knee + (abs(power) - self.knee) * 2 / max(beyond, 2), power)

    @property
    def range(self) -> list[float]:
        low, high = self._height(self.low), self._height(self.high)
        return [low - (high - low) * 0.11, high + (high - low) * 0.11]

    def axis(self) -> Json:
        ticks = {
            sign * math.log10(v): f"{v}" if sign > 0 or v == 1 else f"1/{v}"
            for v in CATEGORIES.values()
            for sign in (1, -1)
        }
        for sign, end in ((1, self.high), (-1, -self.low)):
            rough = max((end - self.knee) / 3.5, 1)
            unit = 10 ** math.floor(math.log10(rough))
            step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough)
            powers = {*range(3, int(self.knee) + 1), *range(step, int(end * 1.15) + 2, step)}
            for power in powers:
                height = self._height(sign * power)
                if power > 2 and (power <= self.knee or abs(height) > self.knee + 0.3):
                    ticks[height] = f"10<sup>{'−' if sign < 0 else ''}{power}</sup>"
        name = "BF<sub>10</sub>" if self.sign > 0 else "BF<sub>01</sub>"
        note = f", compressed beyond {phrases.threshold(10**self.knee)}" if self.compressed else ""
        return titled(
            f"{name} (log scale{note})",
            range=self.range,
            tickvals=list(ticks),
            ticktext=list(ticks.values()),
            showgrid=False,
        )

    def scenery(self, log_bounds: Sequence[float], comparison: Comparison) -> Json:
        """Jeffreys's bands, named at the side; the thresholds; and which way favours what."""
        (bottom, top), shapes, notes = self.range, [], []
        edges = [*(math.log10(least) for least in CATEGORIES.values()), math.inf]
        across = {"xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
        for side, rgb in ((self.sign, "0,114,178"), (-self.sign, "213,94,0")):
            for depth, name in enumerate(CATEGORIES):
                y0, y1 = sorted(min(max(side * edge, bottom), top) for edge in edges[depth : depth + 2])
                shapes.append(
                    across
                    | {
                        "type": "rect",
                        "y0": y0,
                        "y1": y1,
                        "fillcolor": f"rgba({rgb},{0.02 + 0.035 * depth:.3f})",
                        "line": {"width": 0},
                    }
                )
                if y1 - y0 > (top - bottom) * 0.035:
                    notes.append(
                        _note(name, x=1, y=(y0 + y1) / 2, xanchor="left", xshift=4, font={"size": 11, "color": GREY})
                    )
        shapes.append(across | {"type": "line", "y0": 0, "y1": 0, "line": {"color": GREY, "width": 1}})
        for bound in filter(math.isfinite, log_bounds):
            y = self.place(bound) or 0
            shapes.append(
                across | {"type": "line", "y0": y, "y1": y, "line": {"color": INK, "width": 1.2, "dash": "dash"}}
            )
            label = f"stop at {phrases.threshold(math.exp(self.sign * bound))}"
            notes.append(
                _note(label, x=0, y=y, xanchor="left", yanchor="top" if y > 0 else "bottom", font={"size": 11})
            )
        sides = [verdicts.favouring(comparison, null=null) for null in (False, True)]
        for y, anchor, arrow, (words, colour) in zip(
            (top, bottom),
            ("top", "bottom"),
            "↑↓",
            list(zip(sides, (BLUE, ORANGE), strict=True))[:: self.sign],
            strict=True,
        ):
            notes.append(
                _note(
                    f"{arrow} {words}",
                    x=0,
                    y=y,
                    xanchor="left",
                    yanchor=anchor,
                    font={"size": 12, "color": colour},
                )
            )
        return {"shapes": shapes, "annotations": notes, "margin": {"l": 56, "r": 76, "t": 8, "b": 48}}


def _note(words: str, **place: Any) -> Json:
    return {"text": words, "xref": "paper", "showarrow": False, **place}
