"""One number per id, from its trials or its items."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence

from monitor.notation.conditions import Condition, NotANumber, compiled
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.values import Value, fold
from monitor.protocol.columns import Columns

Values = Mapping[str, Value | None]


def passes(
    conditions: Sequence[tuple[str, Condition]], get: Callable[[str], Value | None], faults: list[Fault]
) -> bool:
    """Text where bounds expect a number is a fault, unless another condition drops the row anyway."""
    unreadable = []
    for column, condition in conditions:
        try:
            if not condition.holds(get(column)):
                return False
        except NotANumber:
            unreadable.append(Fault(column, get(column) or "", *NOT_A_NUMBER))
    faults += unreadable
    return not unreadable


class Scorer:
    def __init__(self, name: str, columns: Columns) -> None:
        self.name, self.measure = name, columns.measures[name]
        self.sources = [fold(source) for source in self.measure.sources]
        self.where = compiled(self.measure.where, columns.padded)
        self.flips = {fold(item): sum(columns.ranges[fold(item)]) for item in self.measure.reverse}

    def of_rows(self, rows: Sequence[Values], faults: list[Fault]) -> float | None:
        chosen = [row for row in rows if passes(self.where, row.get, faults)] if self.where else rows
        if not self.measure.is_scale:
            source = self.sources[0]
            return self._reduce([(source, row.get(source)) for row in chosen], faults) if rows else None
        items = {}
        for item in self.sources:
            found = list(dict.fromkeys(value for row in chosen if (value := row.get(item)) is not None))
            items[item] = found[0] if found else None
            if len(found) > 1:
                remedy = "Narrow the measure's `where` to one row of each id."
                faults.append(Fault(item, found[1], "{value} is a second value for this item.", remedy))
        return self.of_items(items, faults)

    def of_items(self, values: Values, faults: list[Fault]) -> float | None:
        return self._reduce([(item, values.get(item)) for item in self.sources], faults)

    def _reduce(self, given: list[tuple[str, Value | None]], faults: list[Fault]) -> float | None:
        measure, counting = self.measure, self.measure.statistic == "count"
        if counting and not measure.trim_sd:
            return float(sum(value is not None for _, value in given))
        numbers = []
        for column, value in given:
            if isinstance(value, str):
                faults.append(Fault(column, value, *NOT_A_NUMBER))
            elif value is not None:
                number = self.flips[column] - value if column in self.flips else float(value)
                if measure.log and number <= 0:
                    faults.append(
                        Fault(column, value, "{value} has no logarithm.", "Leave it out with the measure's `where`.")
                    )
                else:
                    numbers.append(math.log(number) if measure.log else number)
        if len(numbers) < (measure.min_items or (len(given) if measure.is_scale else 1)):
            return 0.0 if counting else None
        if isinstance(measure.trim_sd, float) and len(numbers) > 2:
            mean = statistics.fmean(numbers)
            reach = measure.trim_sd * math.sqrt(math.fsum((x - mean) ** 2 for x in numbers) / (len(numbers) - 1))
            numbers = [x for x in numbers if abs(x - mean) <= reach]
        if measure.statistic == "sum":
            # A scale with items missing is prorated, or a skipped question would read as a low score.
            return math.fsum(numbers) * (len(given) / len(numbers) if measure.is_scale else 1)
        return float({"mean": statistics.fmean, "median": statistics.median, "count": len}[measure.statistic](numbers))  # type: ignore[operator]
