"""Each id's values: its plain columns, the summaries of its trials or items, and the formulas over those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.intake import grouping, texts
from monitor.intake.cells import blamed_on
from monitor.intake.dependencies import parts_first
from monitor.intake.observe.conditions import Unmet, all_hold
from monitor.intake.observe.trials import PlainCells, Trials
from monitor.intake.records import Record
from monitor.notation.conditions import Clause
from monitor.notation.faults import Fault
from monitor.notation.formulas.evaluation import evaluate
from monitor.notation.formulas.tree import Formula, Subset, both
from monitor.notation.formulas.uses import references_in
from monitor.notation.formulas.values import Values, choose
from monitor.notation.values import fold
from monitor.protocol.data import Measure
from monitor.stats.arrays import Bools, Floats, Ints

NO_ROWS = "this id has no row with a value for the measure, which could mean 0 or that the data have not come."
_IF_NONE = 'Give the measure if_none = 0, or if_none = "missing".'
_LONE_ROW = "a file has one row of this id, which could be a session of one trial or a value for all its trials."
_AT_THE_EDGE = 1 + 1e-12  # a trial that lies exactly on the limit of the trimming stays, whatever the rounding
_FEWEST_TO_TRIM = 3

Taken = tuple[str, Formula | None]
"""A measure, and the condition on the rows on which it is taken."""
Faults = dict[int, Fault]
"""By an id's position, the first thing that spoils its value."""


@dataclass(frozen=True)
class Use:
    """What a measure made of each trial. Every mask lies within the one before it."""

    measure: str
    condition: Formula | None
    """That in the brackets of `measure[condition]`."""
    offered: Bools
    chosen: Bools
    """Those that meet the measure's `where`."""
    filled: Bools
    kept: Bools
    """Those left after trimming."""


class Measures:
    """Some ids, as a formula sees them. With a `condition`, the measures are taken on only the rows that meet it."""

    def __init__(self, records: Sequence[Record], trials: Trials, unmet: Unmet | None = None) -> None:
        self.size = len(records)
        self.trials = trials
        self.uses: list[Use] = []
        """Those of the measures that have been worked out so far."""
        self._records = records
        self._readers = trials.readers
        self._columns = trials.readers.columns
        self._by_hand = {i: record["by_hand"] for i, record in enumerate(records) if "by_hand" in record}
        self._plain = PlainCells(records, self._readers, self._by_hand)
        self._unmet = unmet
        self._condition: Formula | None = None
        self._known: dict[Taken, Values] = {}

    def column(self, name: str) -> Values:
        if name not in self._columns.measures:
            return self.of_id(name)
        return self._taken((name, self._condition))

    def subset(self, name: str, condition: Formula) -> Values:
        return self._taken((name, _within(self._condition, condition)))

    def steps(self) -> tuple[Ints, Ints]:
        raise AssertionError("a protocol is refused if an id's formula uses lag, lead or row()")

    # Columns

    def of_id(self, name: str) -> Values:
        if name not in self._columns.over_rows:
            return self._plain.column(name)
        rows = self.trials.from_files_with(self._columns.sources_of([name]))
        remedy = "Reduce it to one number per id under [data.measures]."
        return self._single(name, rows, "{value} differs from its value in this id's other rows.", remedy)

    def beside_trials(self, name: str) -> Values:
        """Give the one value that a file without trials, such as a survey, has in a column of the trials."""
        return Values.blank(self.size) if name in self._columns.computed else self._plain.column(name)

    def _single(self, name: str, rows: Bools, complaint: str, remedy: str) -> Values:
        """Give the one value that each id has among these rows."""
        values = self.trials.column(name)
        first, other = grouping.single_values(values, rows, self.trials.owners, self.size)
        differing = np.flatnonzero(other >= 0)
        seconds = zip(differing.tolist(), values.take(other[differing]).spellings(), strict=True)
        faults = {i: Fault(name, value, complaint, remedy) for i, value in seconds}
        return _spoilt(values.take(first), self._faults_in(values, rows, self.trials.owners) | faults)

    def _corrected(self, name: str, values: Values) -> Values:
        corrected = {i: by_hand[name] for i, by_hand in self._by_hand.items() if name in by_hand}
        if not corrected or self._condition is not None:
            return values
        typed = texts.series_of([corrected.get(i, "") for i in range(self.size)])
        return choose(np.isin(np.arange(self.size), list(corrected)), self._readers[name].column(typed), values)

    # Measures

    def _taken(self, wanted: Taken) -> Values:
        outer = self._condition
        for name, condition in parts_first(wanted, self._parts_of, self._known):
            self._condition = condition
            self._known[name, condition] = self._corrected(name, self._measure(name))
        self._condition = outer
        return self._known[wanted]

    def _parts_of(self, taken: Taken) -> Iterator[Taken]:
        """Yield the measures of which this one is made. Its condition passes down to them."""
        name, condition = taken
        columns = self._columns
        if name not in columns.formulas:
            yield from ((item, condition) for item in columns.parts_of(name) if columns.is_measure_in(item, name))
            return
        for part in references_in(columns.formulas[name]):
            if isinstance(part, Subset):
                yield part.measure.name, _within(condition, part.condition)
            elif part.name in columns.measures:
                yield part.name, condition

    def _measure(self, name: str) -> Values:
        if name in self._columns.formulas:
            return blamed_on(name, evaluate(self._columns.formulas[name], self))
        measure = self._columns.summaries[name]
        items = list(map(fold, measure.sources))
        if not measure.over_rows:
            values = [self.column(i) if self._columns.is_measure_in(i, name) else self.of_id(i) for i in items]
            return self._of_items(measure, values)

        # 1. Choose the rows.
        in_brackets = [] if self._condition is None else [Clause(str(self._condition), self._condition)]
        of_its_task = self.trials.from_files_with(self._columns.sources_of(items))
        offered, faults = self._meeting(in_brackets, of_its_task)
        chosen, more = self._meeting(self._columns.where_of[name], offered)
        faults |= more

        # 2. Take one value of each item from them, or sum up the one column.
        if measure.is_scale:
            second = "{value} is a second value for this item."
            remedy = "Narrow the measure's `where` to one row of each id."
            values = [self._single(item, chosen, second, remedy) for item in items]
            self.uses.append(Use(name, self._condition, offered, chosen, chosen, chosen))
            return _spoilt(self._of_items(measure, values), faults)
        return _spoilt(self._of_trials(name, measure, offered, chosen), faults)

    def _meeting(self, clauses: list[Clause], among: Bools) -> tuple[Bools, Faults]:
        holds, spoilt = all_hold(clauses, self.trials, among, self._unmet)
        faults: Faults = {}
        for verdict, rows in spoilt:
            faults |= self._faults_in(verdict, rows, self.trials.owners)
        return holds, faults

    def _of_trials(self, name: str, measure: Measure, offered: Bools, chosen: Bools) -> Values:
        source = fold(measure.sources[0])
        values = self._prepared(measure, source, self.trials.column(source))
        filled = chosen & ~values.is_blank & ~values.has_fault
        rows = np.flatnonzero(filled)
        counts = grouping.counts_between(filled, np.append(0, np.cumsum(self.trials.counts)))
        result, is_kept = _summary(measure, values.numbers[rows], counts, fewest=measure.min_items or 1)
        kept = filled.copy()
        kept[rows[~is_kept]] = False
        self.uses.append(Use(name, self._condition, offered, chosen, filled, kept))

        faults = self._faults_in(values, chosen, self.trials.owners) | self._lone_rows(source)
        if measure.statistic in ("count", "sum"):
            # A cell without any trial has not been run, which is not the same as a cell without errors.
            is_a_cell = self._condition in self._columns.cells and bool(measure.where)
            trials = np.bincount(self.trials.owners[offered], minlength=self.size) if is_a_cell else self.trials.counts
            has_none = (counts == 0) & (trials > 0)
            result[counts == 0] = np.nan
            if measure.if_none is None:
                faults = dict.fromkeys(np.flatnonzero(has_none).tolist(), Fault(name, "", NO_ROWS, _IF_NONE)) | faults
            elif measure.if_none != "missing":
                result[has_none] = 0
        return _spoilt(Values(result), faults)

    def _lone_rows(self, source: str) -> Faults:
        """Find the ids with a one-row file that was taken for plain values, but has the columns of their trials."""
        needed = set(self._columns.sources_of([source]))
        if len(needed) < 2 or not self._columns.data.sessions or self._columns.session:
            return {}
        faults = {}
        for i, record in enumerate(self._records):
            plain = needed.intersection(record.get("cells", ())) - set(self._columns.plain)
            for session in record.get("trials", ()):
                own = needed.intersection(session["columns"])
                if own and own != needed and own <= plain:
                    faults[i] = Fault(min(own), "", _LONE_ROW, "Set `session_by` under [data], or leave that file out.")
        return faults

    def _of_items(self, measure: Measure, items: list[Values]) -> Values:
        everyone = np.arange(self.size)
        faults: Faults = {}
        numbers = np.empty((self.size, len(items)))
        filled = np.empty((self.size, len(items)), bool)
        for position, (source, item) in enumerate(zip(measure.sources, items, strict=True)):
            values = self._prepared(measure, fold(source), item)
            faults = self._faults_in(values, values.has_fault, everyone) | faults
            numbers[:, position] = values.numbers
            filled[:, position] = ~values.is_blank & ~values.has_fault
        counts = filled.sum(axis=1)
        result, is_kept = _summary(measure, numbers[filled], counts, fewest=measure.min_items or len(items))
        if measure.statistic == "sum":
            # A scale with items missing is prorated, or a skipped question would read as a low score.
            owners = np.repeat(everyone, counts)
            result *= len(items) / np.maximum(np.bincount(owners[is_kept], minlength=self.size), 1)
        return _spoilt(Values(result), faults)

    def _prepared(self, measure: Measure, source: str, values: Values) -> Values:
        """Reverse the values, and take their logarithms, as the measure asks. A plain count takes labels too."""
        if measure.statistic == "count" and not measure.trim:
            return values
        values = values.as_numbers(source)
        if source in map(fold, measure.reverse):
            values = replace(values, numbers=sum(self._columns.ranges[source]) - values.numbers)
        if not measure.log:
            return values
        remedy = "Leave it out with the measure's `where`."
        rows = np.flatnonzero(values.numbers <= 0)
        faults = [
            Fault(source, number, "{value} has no logarithm.", remedy) for number in values.numbers[rows].tolist()
        ]
        values = _spoilt(values, dict(zip(rows.tolist(), faults, strict=True)))
        return replace(values, numbers=np.log(values.numbers))

    def _faults_in(self, values: Values, rows: Bools, owners: Ints) -> Faults:
        if values.fault_codes is None:
            return {}
        first = grouping.first_rows(rows & values.has_fault, owners, self.size)
        return {i: values.faults[values.fault_codes[first[i]]] for i in np.flatnonzero(first >= 0).tolist()}


def _within(outer: Formula | None, condition: Formula) -> Formula:
    return condition if outer is None else both(outer, condition)


def _summary(measure: Measure, numbers: Floats, counts: Ints, *, fewest: int) -> tuple[Floats, Bools]:
    """Give each owner's statistic, and say which of the numbers were left after trimming."""
    has_enough = counts >= fewest
    is_kept = np.ones(len(numbers), bool)
    if measure.trim:
        owners = np.repeat(np.arange(len(counts)), counts)
        deviations, sds = _deviations(numbers, counts)
        with np.errstate(invalid="ignore"):  # an open side times an SD of 0, which then trims nothing
            below, above = (limit * _AT_THE_EDGE * sds[owners] for limit in measure.trim)
        is_kept = (counts[owners] < _FEWEST_TO_TRIM) | ~((deviations < -below) | (deviations > above))
        numbers = numbers[is_kept]
        counts = np.bincount(owners[is_kept], minlength=len(counts))

    if measure.statistic == "count":
        # Counting the items that were answered does not need them all.
        return np.where(has_enough | (measure.min_items is None), counts, np.nan), is_kept
    if measure.statistic == "median":
        result = grouping.medians(numbers, counts)
    elif measure.statistic == "sd":
        result = _deviations(numbers, counts)[1]
    else:
        result = grouping.sums(numbers, counts)
    if measure.statistic == "mean":
        result /= np.maximum(counts, 1)
    return np.where(has_enough & (counts > 0), result, np.nan), is_kept


def _deviations(numbers: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Give each number less its owner's mean, and each owner's sample SD."""
    means = grouping.sums(numbers, counts) / np.maximum(counts, 1)
    deviations = numbers - np.repeat(means, counts)
    variances = grouping.sums(deviations**2, counts) / np.maximum(counts - 1, 1)
    return deviations, np.where(counts > 1, np.sqrt(variances), np.nan)


def _spoilt(values: Values, faults: Faults) -> Values:
    """Put these faults in the place of the values at their positions."""
    if not faults:
        return values
    positions = list(faults)
    numbers = values.numbers.copy()
    numbers[positions] = np.nan
    codes = np.full(len(values), -1) if values.fault_codes is None else values.fault_codes.copy()
    codes[positions] = len(values.faults) + np.arange(len(faults))
    return replace(values, numbers=numbers, fault_codes=codes, faults=[*values.faults, *faults.values()])
