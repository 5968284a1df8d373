"""From records to observations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor.intake.cells import Readers
from monitor.intake.observe.amendments import amended
from monitor.intake.observe.conditions import Unmet
from monitor.intake.observe.measures import Measures
from monitor.intake.observe.standings import AWAITING, Standing, Standings
from monitor.intake.records import Record
from monitor.notation.faults import Fault
from monitor.notation.formulas.values import Values
from monitor.notation.values import Value, fold, spelt
from monitor.progress import in_parts
from monitor.protocol import Protocol

IDS_AT_ONCE = 2000
"""Enough to spread the cost of each step, and few enough that memory stays flat."""


class Observation(NamedTuple):
    values: dict[str, Value | None]
    """Its columns and measures, without the blank ones."""
    standings: tuple[Standing, ...]
    faults: list[Fault]


class Observed:
    """What some records mean. Lists and dicts go by a record's position."""

    def __init__(self, observer: "Observer", records: Sequence[Record], unmet: Unmet | None = None) -> None:
        protocol = observer.protocol
        self._columns = protocol.columns
        self.records = records
        self.amended = amended(records, protocol, observer.readers)
        self.measures = Measures(records, self.amended.trials, unmet)
        standings = Standings(protocol, records, self.amended, self.measures, unmet)
        by_hypothesis = [standings.of(position) for position in range(len(protocol.hypotheses))]
        self.standings: list[tuple[Standing, ...]] = list(zip(*by_hypothesis, strict=True))
        self.faults = {i: list(dict.fromkeys(faults)) for i, faults in sorted(standings.faults.items()) if faults}

    def values(self, name: str) -> list[Value | None]:
        return self.measures.column(name).to_list()

    def observations(self) -> Iterator[Observation]:
        values = {name: self.values(name) for name in self._columns.shown}
        for i, standings in enumerate(self.standings):
            own = {name: column[i] for name, column in values.items() if column[i] is not None}
            yield Observation(own, standings, self.faults.get(i, []))

    def counted_columns(self, i: int) -> set[str]:
        """Name the stored columns whose values have been counted for this id, or have decided its inclusion."""
        columns = self._columns
        found = set()
        for position, standing in enumerate(self.standings[i]):
            if standing.status != AWAITING or standing.keeps_place:
                found |= columns.needed_by(position)
        judged = {name for clause in columns.include for name in columns.behind_clause(clause)}
        return found | judged

    def blank_columns(self, spelling: str, i: int) -> list[str]:
        """Name the stored columns for want of which this id has no value of a column or a measure."""
        name = fold(spelling)
        if name not in self._columns.shown:
            return []
        blank = [
            part for part in self._columns.parts_of(name) if part != name and self.measures.column(part).is_blank[i]
        ]
        if blank:
            return list(dict.fromkeys(column for part in blank for column in self.blank_columns(part, i)))
        if name in self._columns.summaries:
            return self._columns.sources_of(map(fold, self._columns.summaries[name].sources))
        sources = sorted(self._columns.behind([name]))
        return [
            one for one in sources if one in self._columns.plain and self.measures.of_id(one).is_blank[i]
        ] or sources

    def out_of_range(self) -> Iterator[tuple[int, Fault]]:
        """Yield each stored value that lies outside its `range`. Those of new rows are checked as they are read."""
        columns = self._columns
        trials = self.amended.trials
        for name, bounds in columns.ranges.items():
            sources = set(columns.sources_of([name]))
            if sources <= set(columns.trial):
                faults = range_faults(name, trials.column(name), bounds)
                yield from ((int(trials.owners[row]), fault) for row, fault in faults)
            elif sources <= set(columns.plain):
                yield from range_faults(name, self.measures.of_id(name), bounds)


def range_faults(name: str, values: Values, bounds: Sequence[float]) -> Iterator[tuple[int, Fault]]:
    """Yield each row whose value is no number within the bounds, with its fault."""
    low, high = bounds
    values = values.as_numbers(name)
    complaint = f"{{value}} is outside the range {spelt(low)} to {spelt(high)}."
    remedy = "Correct it, or list it under `missing` in [data]."
    for row in np.flatnonzero(values.has_fault | (values.numbers < low) | (values.numbers > high)).tolist():
        yield row, values.fault_at(row) or Fault(name, float(values.numbers[row]), complaint, remedy)


class Explanation(NamedTuple):
    """One id's trials, and what each measure made of them."""

    observation: Observation
    files: list[str]
    """The file of each trial."""
    columns: dict[str, list[Value | None]]
    """The stored and the computed columns, by their spelling."""
    uses: dict[str, list[str]]
    """For each measure, or `measure[condition]`: "used", "trimmed", "blank", "not chosen" or "" for each trial."""


class Removed(NamedTuple):
    """How many trials one rule left out."""

    rule: str
    """One of "where", "measure's where" and "trimming"."""
    name: str
    """The condition of `[data].where`, or the measure."""
    trials: int
    of: int
    """How many trials the rule was applied to."""


class Observer:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.columns = protocol.columns
        self.readers = Readers(self.columns)

    def observe(self, records: Sequence[Record], unmet: Unmet | None = None) -> Observed:
        return Observed(self, records, unmet)

    def each(self, records: Iterable[Record]) -> Iterator[Observation]:
        for part in in_parts(records, IDS_AT_ONCE):
            yield from self.observe(part).observations()

    def explain(self, record: Record) -> Explanation:
        observed = self.observe([record])
        trials = observed.amended.trials
        uses = {}
        for use in observed.measures.uses:
            name = self.columns.spelling[use.measure] + ("" if use.condition is None else f"[{use.condition}]")
            masks = [use.kept, use.filled, use.chosen, use.offered]
            uses[name] = np.select(masks, ["used", "trimmed", "blank", "not chosen"], "").tolist()
        computed = [
            name for name in self.columns.computed if set(self.columns.sources_of([name])) <= set(self.columns.trial)
        ]
        columns = {self.columns.spelling[name]: trials.column(name).to_list() for name in self.columns.trial + computed}
        files = np.repeat([session["file"] for session in trials.sessions], trials.lengths).tolist()
        return Explanation(next(observed.observations()), files, columns, uses)

    def removed(self, records: Iterable[Record]) -> list[Removed]:
        """Count the trials that each rule left out of these records, in the order in which the rules apply."""
        left_out: Counter[tuple[str, str]] = Counter()
        applied_to: Counter[tuple[str, str]] = Counter()
        kept = 0
        for part in in_parts(records, IDS_AT_ONCE):
            observed = self.observe(part)
            kept += observed.amended.trials.size
            sessions = observed.amended.trials.sessions
            for dropped in (*(session.get("dropped", {}) for session in sessions), observed.amended.dropped):
                left_out.update({("where", title): count for title, count in dropped.items()})
            for key, (before, after) in _trials_of_measures(observed.measures).items():
                applied_to[key] += before
                left_out[key] += before - after
        received = kept + sum(count for (rule, _), count in left_out.items() if rule == "where")
        keys = sorted(left_out, key=lambda key: key[0] != "where")
        return [Removed(*key, left_out[key], applied_to.get(key, received)) for key in keys]


def _trials_of_measures(measures: Measures) -> dict[tuple[str, str], tuple[int, int]]:
    """Count the trials before and after each measure's rules. A trial counts once, in however many subsets it is."""
    columns = measures.trials.readers.columns
    found = {}
    for name, measure in columns.summaries.items():
        uses = [use for use in measures.uses if use.measure == name]
        if uses and measure.where:
            offered = np.any([use.offered for use in uses], axis=0)
            chosen = np.any([use.chosen for use in uses], axis=0)
            found["measure's where", columns.spelling[name]] = (int(offered.sum()), int(chosen.sum()))
        if uses and measure.trim and not measure.is_scale:
            filled = np.any([use.filled for use in uses], axis=0)
            trimmed = np.any([use.filled & ~use.kept for use in uses], axis=0)
            found["trimming", columns.spelling[name]] = (int(filled.sum()), int(filled.sum() - trimmed.sum()))
    return found


@lru_cache(maxsize=64)
def observer_of(protocol: Protocol) -> Observer:
    """It is kept, since its readers remember the labels that they have seen."""
    return Observer(protocol)
