"""An id's derived values, worked out one row at a time from what docs/protocol.md and docs/formulas.md say."""

import statistics

from monitor.notation.formulas.parsing import parse
from tests.notation.row_by_row import Row

STATISTICS = {"mean": statistics.mean, "median": statistics.median, "sum": sum, "count": len, "sd": statistics.stdev}


class Trial(Row):
    """A row in which a name may be a computed column."""

    def __init__(self, session, index, computed):
        super().__init__(session, index)
        self.computed = computed

    def at(self, index):
        return Trial(self.session, index, self.computed)

    def name_(self, node):
        return self.value(parse(self.computed[node.name])) if node.name in self.computed else super().name_(node)

    def meets(self, *conditions):
        return all(self.value(condition) for condition in conditions)


class Participant(Row):
    """One id, on only those of its trials that meet the conditions."""

    def __init__(self, data, trials, conditions=()):
        self.data = data
        self.trials = trials
        self.conditions = conditions

    @classmethod
    def of(cls, data, sessions):
        trials = []
        for session in sessions:
            where = parse(data.get("where", "true"))
            passing = [row for row in session if Trial([row], 0, data["computed"]).meets(where)]
            trials += [Trial(passing, index, data["computed"]) for index in range(len(passing))]
        return cls(data, trials)

    def subset_(self, node):
        return Participant(self.data, self.trials, (*self.conditions, node.condition)).name_(node.measure)

    def name_(self, node):
        measure = self.data["measures"].get(node.name)
        if measure is None:
            return self.trials[0].value(node)
        return self.value(parse(measure)) if isinstance(measure, str) else self.summary(measure)

    def summary(self, measure):
        (statistic,) = measure.keys() & STATISTICS
        chosen = [trial for trial in self.trials if trial.meets(*self.conditions, parse(measure.get("where", "true")))]
        values = [trial.value(parse(measure[statistic])) for trial in chosen]
        values = [value for value in values if value is not None]
        if not values:
            return 0.0 if measure.get("if_none") == 0 else None
        if len(values) < measure.get("min_items", 1):
            return None
        values = trimmed(values, measure.get("trim_sd", {}))
        return None if statistic == "sd" and len(values) < 2 else float(STATISTICS[statistic](values))


def trimmed(values, limits):
    if len(values) < 3:
        return values
    limits = limits if isinstance(limits, dict) else {"above": limits, "below": limits}
    mean = statistics.mean(values)
    sd = statistics.stdev(values) * (1 + 1e-12)  # a value exactly on the limit stays
    highest = mean + limits["above"] * sd if "above" in limits else max(values)
    lowest = mean - limits["below"] * sd if "below" in limits else min(values)
    return [value for value in values if lowest <= value <= highest]
