"""The entries of a hypothesis that analyses rows: each id's complete rows, and what spoils or lacks in the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from monitor.designs.shared.row_columns import OWN_ID, RowColumn, RowColumns
from monitor.intake import grouping
from monitor.intake.observe.measures import Measures
from monitor.notation.faults import NOT_A_NUMBER, Fault
from monitor.notation.formulas.values import Values
from monitor.notation.values import fold, spelt
from monitor.stats.arrays import Bools, Ints

_LEAVE_OUT = "Correct it, list it under `missing` or `recode` in [data], or leave such rows out with `where` there."
_COMPLAINTS = {
    "positive": "{value} has no logarithm.",
    "count": "{value} is not a count, which is a whole number of at least 0.",
    "binary": "{value} is neither 0 nor 1.",
}
_LIST_LEVELS = f"If the column holds labels, list them under the hypothesis's `levels`. {NOT_A_NUMBER[1]}"
_NOT_GROUPED = "{value} differs from its value in this id's other rows, so nothing in the model groups all those rows."
_CONTRADICTED = "{value} differs from the one value that another file gives this id."
_SEND_THE_RIGHT_ONE = "Correct the file that is wrong. If that one is stored, send it again with a reason."
_IN_FEW_ROWS = "{value} is this id's only value, but many of its rows have none, so it may or may not hold for those."
_FILL_IN = "Fill it in on every row, or leave the other rows out with `where` in [data]."
_MANY_BLANKS = 4  # with fewer, a value that changes between visits may simply be missing at some
_GROUP_BY_ID = "Trials are not people: give the formula a random part for the id alone."


class RowEntries:
    """Those of some ids. A row counts only if it has every value, and one with no outcome can hold no fault."""

    def __init__(self, wanted: RowColumns, by_row: list[str], measures: Measures) -> None:
        """`by_row` has the names that are taken of each trial. With none, each id is a single row."""
        self._wanted = wanted
        self._measures = measures
        self._columns = measures.trials.readers.columns
        self._by_row = by_row
        self._owners = measures.trials.owners if by_row else np.arange(measures.size)
        self._as_read = {fold(column.name): self._read(column) for column in wanted.columns}
        self._values = {
            fold(column.name): _checked(column, self._as_read[fold(column.name)], is_outcome=position == 0)
            for position, column in enumerate(wanted.columns)
        }
        self._stored_names = [fold(column.name) for column in wanted.columns if not self._columns.is_own_id(column)]
        self._offered = np.ones(len(self._owners), bool)
        if by_row:
            self._offered = measures.trials.from_files_with(self._columns.sources_of(by_row[:1]))
        outcome, *_ = self._values.values()
        self._answered = self._offered & ~outcome.is_blank
        for column in wanted.columns[1:]:
            if fold(column.name) in by_row:
                self._refuse_contradicted(fold(column.name))
                if column.kind in ("factor", "label"):
                    self._refuse_sparse(fold(column.name))
        is_filled = [~values.is_blank & ~values.has_fault for values in self._values.values()]
        self._complete = self._answered & np.all(is_filled, axis=0)
        self._refuse_ungrouped()

    def entries(self) -> list[tuple[Any, ...]]:
        rows = np.flatnonzero(self._complete)
        stored = {name: self._values[name].take(rows).to_list() for name in self._stored_names}
        columns = [stored.get(name, OWN_ID) for name in self._values]
        return self._wanted.entries(columns, self._count(self._complete))

    def blank_rows(self) -> list[int]:
        """Count each id's rows that are left out for a blank."""
        return self._count(self._offered & ~self._complete).tolist()

    def of_each_id(self) -> dict[str, Values]:
        """Give one value of each column for each id: a fault if it has any, and a blank if it lacks that column."""
        found = {}
        has_a_row = self._count(self._complete) > 0
        for name in self._stored_names:
            values = self._values[name]
            among = self._answered if self._by_row else self._offered
            faulty = self._first(among & values.has_fault)
            found[name] = values.take(np.where(faulty >= 0, faulty, self._first(among & ~values.is_blank)))
        # An id may have each column in some row, and yet no row with them all.
        is_lacking = np.any([values.is_blank | values.has_fault for values in found.values()], axis=0)
        outcome = self._stored_names[0]
        found[outcome] = found[outcome].take(np.where(has_a_row | is_lacking, np.arange(len(has_a_row)), -1))
        return found

    def _read(self, column: RowColumn) -> Values:
        name = fold(column.name)
        if self._columns.is_own_id(column):
            return Values(np.zeros(len(self._owners)))
        if name in self._by_row:
            return self._measures.trials.column(name)
        return self._measures.column(name).take(self._owners)

    def _refuse_ungrouped(self) -> None:
        """`school:id` groups all of an id's rows if it has one school, but `id:session` does not."""
        groupings = self._columns.groupings_by_id(self._wanted) if self._by_row else []
        is_split = np.ones(self._measures.size, bool)
        second_rows = {}
        for names in groupings:
            for name in names:
                values = self._values[name]
                second_rows[name] = grouping.single_values(values, self._complete, self._owners, len(is_split))[1]
            is_split &= np.any([second_rows[name] >= 0 for name in names], axis=0)
        for name, rows in second_rows.items():
            self._refuse(name, rows[is_split & (rows >= 0)], _NOT_GROUPED, _GROUP_BY_ID)

    def _refuse_contradicted(self, name: str) -> None:
        """The trials and a survey may both have a column, such as the group. Then they must agree."""
        of_id = self._measures.beside_trials(name)
        if of_id.is_blank.all():
            return
        in_survey = np.array(of_id.to_list(), object)[self._owners]
        in_trials = np.array(self._as_read[name].to_list(), object)
        are_filled = ~of_id.is_blank[self._owners] & ~self._as_read[name].is_blank
        self._refuse(name, np.flatnonzero(are_filled & (in_survey != in_trials)), _CONTRADICTED, _SEND_THE_RIGHT_ONE)

    def _refuse_sparse(self, name: str) -> None:
        """A group that stands only in the first row, or in one session's file, must not cost the other rows."""
        values = self._as_read[name]
        blanks = self._count(self._answered & values.is_blank)
        is_sparse = (blanks >= _MANY_BLANKS) & (self._count(~values.is_blank) == 1)
        is_in_its_file = self._measures.trials.from_files_with(self._columns.sources_of([name]))
        is_sparse |= self._count(self._answered & values.is_blank & ~is_in_its_file) > 0
        if is_sparse.any():
            first, other = grouping.single_values(values, ~values.is_blank, self._owners, len(blanks))
            rows = first[is_sparse & (first >= 0) & (other < 0)]
            self._refuse(name, rows, _IN_FEW_ROWS, _FILL_IN)
            self._answered[rows] = True

    def _refuse(self, name: str, rows: Ints, complaint: str, remedy: str) -> None:
        spoilt = _spoilt(self._as_read[name], rows, Fault(name, "", complaint, remedy))
        self._values[name] = self._values[name].with_faults(spoilt.fault_codes, spoilt.faults)

    def _count(self, rows: Bools) -> Ints:
        return np.bincount(self._owners[rows], minlength=self._measures.size)

    def _first(self, rows: Bools) -> Ints:
        return grouping.first_rows(rows, self._owners, self._measures.size)


def _checked(column: RowColumn, values: Values, *, is_outcome: bool) -> Values:
    """Put a fault in the place of each value that does not suit the column."""
    name = fold(column.name)
    if column.kind == "label":
        return values
    if column.kind == "factor":
        return _as_levels(column, values)
    values = values.as_numbers(name)
    if not is_outcome:
        faults = [f._replace(remedy=_LIST_LEVELS) if f.complaint == NOT_A_NUMBER[0] else f for f in values.faults]
        values = replace(values, faults=faults)
    if column.kind == "number":
        return values
    numbers = values.numbers
    is_unfit = {
        "positive": numbers <= 0,
        "count": (numbers < 0) | (numbers > np.floor(numbers)),
        "binary": (numbers < 0) | (numbers > 1) | (numbers > np.floor(numbers)),
    }[column.kind]
    return _spoilt(values, np.flatnonzero(is_unfit), Fault(name, "", _COMPLAINTS[column.kind], _LEAVE_OUT))


def _as_levels(column: RowColumn, values: Values) -> Values:
    _, first, kinds = np.unique(grouping.value_codes(values), return_index=True, return_inverse=True)
    labels = values.take(first).to_list()
    positions = np.array([column.levels.index(label) if label in column.levels else np.nan for label in labels], float)
    is_unknown = np.isnan(positions[kinds]) & ~values.is_blank & ~values.has_fault
    expected = "; ".join(map(spelt, column.levels))
    fault = Fault(fold(column.name), "", "{value} is not one of the levels.", _LEAVE_OUT, expected)
    checked = _spoilt(values, np.flatnonzero(is_unknown), fault)
    return Values(positions[kinds], fault_codes=checked.fault_codes, faults=checked.faults)


def _spoilt(values: Values, rows: Ints, fault: Fault) -> Values:
    """Put this fault in these rows, each with its own value."""
    codes, texts = values.take(rows).distinct_spellings()
    fault_codes = np.full(len(values), -1)
    fault_codes[rows] = codes
    return values.with_faults(fault_codes, [fault._replace(value=text) for text in texts])
