"""The kinds of plot that a design may offer of its own. `plots/charts.py` draws each."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Series:
    """One line of a chart. Its lists have an item for each point."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()
    """The ends of an interval around each y, if there is one."""
    marked: Sequence[bool] = ()
    """Which points of a step curve get a tick, as censored times do."""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x_name: str
    y_name: str
    series: Sequence[Series]


@dataclass(frozen=True)
class StepChart(Chart):
    """Curves that hold each y until the next x, with their intervals as bands."""

    y_range: tuple[float, float] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class MeansChart(Chart):
    """Points with error bars. Each x is a position in `levels`."""

    levels: Sequence[str] = field(kw_only=True)
