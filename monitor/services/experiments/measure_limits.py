"""The values that a measure can take, as far as the protocol's `range` tells. A correction by hand must be one."""

import math
import statistics
from functools import lru_cache

from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.values import Value, fold, spelt
from monitor.protocol.columns import Columns
from monitor.protocol.data import Measure

_ROUNDING = 1e-12


def fault_in(columns: Columns, name: str, value: Value | None) -> Fault | None:
    if value is None:
        return None
    if isinstance(value, str):
        return Fault(name, value, *NOT_A_NUMBER)
    remedy = "Give a value that the data could have given."
    if columns.summaries[name].statistic == "count" and value != round(value):
        return Fault(name, value, "{value} is not a whole number, as a count must be.", remedy)
    low, high = _limits(columns, name)
    if value < low - _ROUNDING * abs(low):
        return Fault(name, value, f"{{value}} is below {spelt(low, 6)}, the least that this measure can be.", remedy)
    if value > high + _ROUNDING * abs(high):
        return Fault(name, value, f"{{value}} is above {spelt(high, 6)}, the most that this measure can be.", remedy)
    return None


@lru_cache(maxsize=1024)  # scales that are made of one another would double the work at each level
def _limits(columns: Columns, name: str) -> tuple[float, float]:
    measure = columns.summaries.get(name)
    if measure is None:  # a formula
        return -math.inf, math.inf
    if measure.statistic == "sd":
        return 0, math.inf
    if measure.statistic == "count":
        return 0, len(measure.sources) if measure.is_scale else math.inf
    items = [_limits_of_item(columns, fold(source), name) for source in measure.sources]
    lowest = _least(measure, [low for low, _ in items])
    highest = -_least(measure, [-high for _, high in items])
    return lowest, highest


def _limits_of_item(columns: Columns, item: str, name: str) -> tuple[float, float]:
    """Reversing an item leaves it within its range."""
    measure = columns.summaries[name]
    if not measure.over_rows and columns.is_measure_in(item, name):
        low, high = _limits(columns, item)
    else:
        low, high = columns.ranges.get(item, (-math.inf, math.inf))
    if measure.log:
        return math.log(low) if low > 0 else -math.inf, math.log(high) if high > 0 else math.inf
    return low, high


def _least(measure: Measure, lows: list[float]) -> float:
    """Give the least that the measure can be, from the least that each of its items can be."""
    if not measure.is_scale:
        # There may be any number of trials, so a sum of negative ones has no end.
        return -math.inf if measure.statistic == "sum" and lows[0] < 0 else lows[0]
    # A scale is lowest when only its lowest items are answered, and as few of them as it allows.
    fewest = 1 if measure.trim_sd else measure.min_items or len(lows)
    answered = sorted(lows)[:fewest]
    if measure.statistic == "median":
        return statistics.median(answered)
    mean = statistics.fmean(answered)
    return mean * len(lows) if measure.statistic == "sum" else mean
