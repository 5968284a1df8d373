"""Where each id stands with each hypothesis: analysed, awaiting a value, or left out by a named rule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.designs.shared.sample import Outcomes, Requirement
from monitor.intake import grouping
from monitor.intake.observe.amendments import ALL_ROWS, Amended
from monitor.intake.observe.conditions import Unmet
from monitor.intake.observe.measures import Measures
from monitor.intake.observe.row_entries import RowEntries
from monitor.intake.records import Record, is_only_held, status_of_filtered
from monitor.notation.conditions import Clause
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.formulas.evaluation import judge
from monitor.notation.formulas.uses import names_in
from monitor.notation.formulas.values import Values
from monitor.notation.values import Value, fold, spelt
from monitor.protocol import Hypothesis, Protocol
from monitor.stats.arrays import Bools

ANALYSED = "analysed"
AWAITING = "awaiting"
BY_HAND = "excluded by hand"
# What an id may lack, besides a column or a measure.
ENOUGH_ROWS = "@min_rows"
REVIEW = "@review"
PASSING_ROWS = "@where"
_NO_GROUP = "{value} is not one of the groups."

Texts = NDArray[np.object_]


class Standing(NamedTuple):
    status: str
    """ANALYSED, AWAITING, or the rule that leaves the observation out."""
    group: int | None
    entry: tuple[Any, ...] | None
    """If analysed: the numbers that the hypothesis takes, then the labels of its factors. Or else its rows."""
    trials: int = 0
    lacks: str = ""
    """A column or a measure as the protocol spells it, or ENOUGH_ROWS, PASSING_ROWS, ALL_ROWS or REVIEW."""
    needs_files: bool = False
    """Whether what it lacks was not stored, so that its files must be sent again."""
    keeps_place: bool = False
    """Whether it lacks nothing else. It then did arrive, and it is we who dropped a value."""
    blank_rows: int = 0
    """How many of its rows are not in its entry because of a blank, if the hypothesis analyses rows."""
    is_enrolled: bool = False
    """Whether it is included in the study, whatever this hypothesis makes of it."""

    @property
    def is_waiting(self) -> bool:
        """Whether more data may yet bring it in. So may an id none of whose rows has passed `where` so far."""
        return bool(self.lacks)


def changes_the_past(before: Standing, now: Standing) -> bool:
    """An observation that was waiting may become anything, and one that was left out may get another reason."""
    if before.needs_files or now.needs_files:
        return before != now
    if before.is_waiting or (now.status, now.group, now.entry) == (before.status, before.group, before.entry):
        return False
    return now.is_waiting or ANALYSED in (now.status, before.status)


def is_only_followed_up(hypotheses: Sequence[Hypothesis], before: Sequence[Standing], now: Sequence[Standing]) -> bool:
    """Say whether all that has changed of an id's past is follow-up that has grown, or ended in the event."""
    for hypothesis, old, new in zip(hypotheses, before, now, strict=True):
        follow_up = hypothesis.follow_up
        goes_on = follow_up and old.entry and new.entry and follow_up.goes_on(old.entry, new.entry)
        if changes_the_past(old, new) and not (goes_on and old.group == new.group):
            return False
    return True


class _Verdicts:
    """The status of each id so far, as one rule after another is applied."""

    def __init__(self, status: Texts, lacks: Texts) -> None:
        self.status = status
        self.lacks = lacks
        self.is_out = status != ""
        self.lacks_data = lacks != ""
        """Whether it lacks something that sending its files again would not bring."""
        self.spoilt: list[Values] = []

    def copy(self) -> "_Verdicts":
        other = _Verdicts(self.status.copy(), self.lacks.copy())
        other.lacks_data = self.lacks_data.copy()
        other.spoilt = self.spoilt.copy()
        return other


class Standings:
    """Works out the standings of some records. `faults` has the values that keep any of them from standing."""

    def __init__(
        self, protocol: Protocol, records: Sequence[Record], amended: Amended, measures: Measures, unmet: Unmet | None
    ) -> None:
        self._protocol = protocol
        self._columns = protocol.columns
        self._records = records
        self._awaited = {i: names for i, names in amended.awaited.items() if names and "excluded" not in records[i]}
        self._measures = measures
        self._unmet = unmet
        self.faults: dict[int, list[Fault]] = defaultdict(list, amended.faults)
        self._included = self._barred(amended)
        self._is_filtered = self._included.is_out & (self._included.status != BY_HAND)
        self._lacks_if_out = np.where(self._is_filtered, PASSING_ROWS, "").astype(object)
        self._is_short = self._included.lacks == ENOUGH_ROWS
        self._apply("include", self._columns.include, self._included, among=self._included.lacks == "")
        self._is_enrolled = (~self._included.is_out & (self._included.lacks == "")).tolist()

    def of(self, position: int) -> list[Standing]:
        """Give each id's standing with the hypothesis at this position."""
        hypothesis = self._protocol.hypotheses[position]
        verdicts = self._included.copy()
        self._apply("where", self._columns.subgroups[position], verdicts, among=~verdicts.is_out)
        # While a rule is undecided, the observation may yet belong to a group that is left out.
        is_undecided = (verdicts.lacks != "") & bool(self._columns.subgroups[position])

        entries, blank_rows = self._entries(position, verdicts)
        groups = self._groups(hypothesis, verdicts, is_undecided)
        self._note_faults(verdicts, self._awaited_by(position))

        is_analysed = ~verdicts.is_out & (verdicts.lacks == "")
        status = np.where(verdicts.is_out, verdicts.status, np.where(is_analysed, ANALYSED, AWAITING).astype(object))
        lacks = np.where(verdicts.is_out, self._lacks_if_out, verdicts.lacks).tolist()
        kept = [entry if analysed else None for entry, analysed in zip(entries, is_analysed.tolist(), strict=True)]
        no = [False] * len(lacks)
        trials = self._measures.trials.counts.tolist()
        fields = zip(status.tolist(), groups, kept, trials, lacks, no, no, blank_rows, self._is_enrolled, strict=True)
        found: list[Standing] = list(map(partial(tuple.__new__, Standing), fields))  # a third of Standing's own cost
        for i, name in self._awaited_by(position).items():
            found[i] = Standing(
                AWAITING, groups[i], None, 0, name, True, not verdicts.lacks_data[i], 0, self._is_enrolled[i]
            )
        return found

    def _barred(self, amended: Amended) -> _Verdicts:
        """Find the ids that are out, or incomplete, whatever their values."""
        least = self._protocol.data.min_rows or 0
        status = np.full(len(self._records), "", object)
        lacks = status.copy()
        for i, record in enumerate(self._records):
            if "excluded" in record:
                status[i] = BY_HAND
            elif i in amended.filtered or "filtered" in record:
                status[i] = amended.filtered.get(i) or status_of_filtered(record["filtered"])
            elif is_only_held(record):
                lacks[i] = REVIEW
            elif least and (amended.trials.counts[i] if "trials" in record else record.get("rows", 1)) < least:
                lacks[i] = ENOUGH_ROWS
        return _Verdicts(status, lacks)

    def _apply(self, kind: str, clauses: list[Clause], verdicts: _Verdicts, *, among: Bools) -> None:
        for clause in clauses:
            verdict = judge(clause.formula, self._measures)
            fails = among & ~verdicts.is_out & verdict.is_false
            verdicts.status[fails] = f"{kind}: {clause.title}"
            verdicts.is_out |= fails
            verdicts.spoilt.append(verdict)
            is_undecided = among & ~verdict.is_true & ~verdict.is_false
            if is_undecided.any():
                names = [name.name for name in names_in(clause.formula)]
                blank = [name for name in names if self._measures.column(name).is_blank[is_undecided].any()]
                for name in blank:
                    self._wait_for(name, is_undecided & self._measures.column(name).is_blank, verdicts)
                verdicts.lacks[is_undecided & (verdicts.lacks == "")] = clause.title
            if self._unmet:
                self._unmet.note(clause, self._measures, among & ~is_undecided, verdict.is_true)

    def _wait_for(self, name: str, lacking: Bools, verdicts: _Verdicts) -> None:
        if not lacking.any():
            return
        verdicts.lacks[lacking & (verdicts.lacks == "")] = self._columns.spelling[name]
        behind = {ALL_ROWS, *self._columns.behind([name])}
        is_awaited = np.zeros(len(lacking), bool)
        is_awaited[[i for i, names in self._awaited.items() if not behind.isdisjoint(names)]] = True
        verdicts.lacks_data |= lacking & ~is_awaited

    def _taken(self, name: str, values: Values, verdicts: _Verdicts) -> Values:
        self._wait_for(name, values.is_blank | values.has_fault, verdicts)
        verdicts.spoilt.append(values)
        return values

    def _entries(self, position: int, verdicts: _Verdicts) -> tuple[Iterable[tuple[Any, ...]], list[int]]:
        """Give each id's entry, and how many of its rows that leaves out."""
        hypothesis = self._protocol.hypotheses[position]
        if not hypothesis.row_columns:
            return zip(*self._entry_columns(hypothesis, verdicts), strict=True), [0] * len(self._records)
        rows = RowEntries(hypothesis.row_columns, self._columns.by_row[position], self._measures)
        for name, values in rows.of_each_id().items():
            self._taken(name, values, verdicts)
        return rows.entries(), rows.blank_rows()

    def _entry_columns(self, hypothesis: Hypothesis, verdicts: _Verdicts) -> list[list[Any]]:
        columns: list[list[Any]] = []
        for name in map(fold, hypothesis.numbers):
            numbers = _as_numbers(name, self._measures.column(name), hypothesis.requirements)
            columns.append(self._taken(name, numbers, verdicts).numbers.tolist())
        if hypothesis.outcomes:
            name = fold(hypothesis.outcomes.column)
            outcomes = _as_outcomes(name, self._measures.column(name), hypothesis.outcomes)
            columns.append(self._taken(name, outcomes, verdicts).numbers.tolist())
        for name in map(fold, hypothesis.categories):
            columns.append(list(map(spelt, self._taken(name, self._measures.column(name), verdicts).to_list())))
        return columns

    def _groups(self, hypothesis: Hypothesis, verdicts: _Verdicts, is_undecided: Bools) -> list[int | None]:
        groups = hypothesis.groups
        if groups is None:
            return [0] * len(self._records)
        names = [fold(name) for name in groups.columns]
        cells: list[Any] = list(zip(*(self._labels(name, verdicts) for name in names), strict=True))
        found = list(map(groups.index.get, cells))
        known = [set(levels) for levels in zip(*groups.index, strict=True)]
        remedy = "Correct it, or leave such rows out with the hypothesis's `where`."
        for i in np.flatnonzero(np.equal(found, None) & ~verdicts.is_out).tolist():  # type: ignore[call-overload]
            if None in cells[i]:
                continue
            at = next((j for j, level in enumerate(cells[i]) if level not in known[j]), len(names) - 1)
            verdicts.lacks[i] = verdicts.lacks[i] or self._columns.spelling[names[at]]
            if not is_undecided[i]:
                expected = "; ".join(groups.names)
                self.faults[i].append(Fault(names[at], cells[i][at], _NO_GROUP, remedy, expected))
        return found

    def _labels(self, name: str, verdicts: _Verdicts) -> list[Value | None]:
        """An id that fails `where` has no values, but its group is kept so that it can be counted there."""
        labels = self._taken(name, self._measures.column(name), verdicts).to_list()
        reader = self._measures.trials.readers[name]
        for i in np.flatnonzero(verdicts.is_out).tolist():
            if "group" in self._records[i]:
                labels[i] = reader[self._records[i]["group"].get(name, "")]
        return labels

    def _note_faults(self, verdicts: _Verdicts, awaited: dict[int, str]) -> None:
        """A run that is still too short may yet get the rows that a measure needs, but text never becomes a number."""
        for values in verdicts.spoilt:
            if values.fault_codes is None:
                continue
            for i in np.flatnonzero(values.has_fault & ~verdicts.is_out).tolist():
                fault = values.faults[values.fault_codes[i]]
                if fault.complaint == NOT_A_NUMBER[0] or not (self._is_short[i] or i in awaited):
                    self.faults[i].append(fault)

    def _awaited_by(self, position: int) -> dict[int, str]:
        """Give, for each id whose files this hypothesis needs again, the first thing that they must bring."""
        if not self._awaited:
            return {}
        needed = self._columns.needed_by(position)
        found = {}
        for i, names in self._awaited.items():
            columns = sorted(names & {*needed, *self._columns.filters})
            if ALL_ROWS in names or (columns and not self._is_filtered[i]):
                found[i] = self._columns.spelling[columns[0]] if columns else ALL_ROWS
        return found


def _as_numbers(name: str, values: Values, requirements: Sequence[Requirement]) -> Values:
    """Spoil the labels, and the numbers that the hypothesis cannot take."""
    values = values.as_numbers(name)
    for column, is_met, complaint, remedy in requirements:
        if fold(column) != name:
            continue
        # Inf and 1e400 are read as labels, and the requirement says better what is wrong with them.
        faults = [
            Fault(name, one.value, complaint, remedy) if one == Fault(name, one.value, *NOT_A_NUMBER) else one
            for one in values.faults
        ]
        fails = ~np.isnan(values.numbers) & ~is_met(values.numbers)
        codes = np.where(fails, np.cumsum(fails) - 1, -1)
        failures = [Fault(name, number, complaint, remedy) for number in values.numbers[fails].tolist()]
        values = replace(values, faults=faults).with_faults(codes, failures)
    return values


def _as_outcomes(name: str, values: Values, known: Outcomes) -> Values:
    """Turn each label into the 1 or 0 that it counts as."""
    codes = known.codes
    _, first, kinds = np.unique(grouping.value_codes(values), return_index=True, return_inverse=True)
    labels = values.take(first).to_list()
    numbers = np.array([np.nan if label is None else codes.get(label, np.nan) for label in labels])
    outcomes = Values(numbers[kinds], fault_codes=values.fault_codes, faults=values.faults)
    for kind, label in enumerate(labels):
        if label is not None and label not in codes:
            fault = Fault(name, label, *known.unknown, ", ".join(map(spelt, codes)))
            outcomes = outcomes.with_fault(kinds == kind, fault)
    return outcomes
