"""What each file has of each id, made into a record of its own. It is done for some of the ids at a time."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from monitor.intake import grouping
from monitor.intake.cells import Cells
from monitor.intake.observe.conditions import PASSES
from monitor.intake.reconcile.identities import FileName
from monitor.intake.reconcile.rows import Rows
from monitor.intake.records import Record, Session
from monitor.intake.texts import Stretch, taken
from monitor.notation.formulas.values import Values
from monitor.notation.values import spelt
from monitor.protocol.columns import FILE, ROW
from monitor.stats.arrays import Ints

if TYPE_CHECKING:
    from polars import Series

_GROUP_BY_ID = (
    "Trials are not people: a model takes them only if its formula has a random part for the id, such as (1 | id) or"
    " (1 | `@file`). "
)
_TRIALS_BY_WHERE = "To choose a model's trials, use `where` under [data]: a hypothesis's own chooses participants. "
_NOT_ONE_VALUE = (
    "If the rows are trials, reduce them to one number per id under [data.measures]. If they are two people, give each"
    " an id; if one person took the study twice, set `repeats`."
)


class Piece(NamedTuple):
    """The rows of one id in one file, of one run and one session."""

    record: Record
    """All that would be stored of the id if there were no other rows."""
    part: "Part"
    at: int

    @property
    def rows(self) -> Ints:
        """Its rows in the table, whether or not they pass `where`."""
        return self.part.rows[self.part.bounds[self.at] : self.part.bounds[self.at + 1]]

    @property
    def passing_rows(self) -> Ints:
        return self.rows[self.table.failed[self.rows] == PASSES]

    @property
    def table(self) -> Rows:
        return self.part.table

    @property
    def name(self) -> FileName:
        return self.table.names[self.table.files[self.rows[0]]]

    @property
    def order(self) -> tuple[int, int]:
        """Where it stands in the batch."""
        return self.part.orders[self.at]

    def failing_trials(self) -> Session:
        failing = self.rows[self.table.failed[self.rows] != PASSES]
        own = self.table.table.columns
        names = [name for name in self.table.columns.in_sessions if name in own]
        return Session(file=self.name.stored, columns={name: own[name][failing].to_list() for name in names})

    def failure(self) -> tuple[int, str] | None:
        """Find a row and a column in which a value, and not a mere blank, fails `where`."""
        table = self.table
        for row in self.rows[table.failed[self.rows] != PASSES].tolist():
            for name in table.columns.sources_of_clause(table.columns.where[table.failed[row]]):
                if not table.column(name).take(np.array([row])).is_blank[0]:
                    return row, name
        return None


class Pieces:
    """One table's rows, sorted by their ids' order of arrival."""

    def __init__(self, table: Rows, ranks: Ints) -> None:
        self._table = table
        columns = table.columns
        splitting = columns.run + (columns.session if table.has_any_of(columns.measured) else [])
        labels = [grouping.value_codes(table.column(name)) for name in splitting if table.has_any_of([name])]

        # 1. Find the stretches of rows that belong together. There are far fewer of those to sort.
        keys: list[Any] = [table.ids, table.files, *labels]
        bounds = grouping.runs_of(*keys, table.is_data)
        is_taken = table.is_taken[bounds[:-1]]
        starts = bounds[:-1][is_taken]
        lengths = bounds[1:][is_taken] - starts

        # 2. Sort them by id, then by file, run and session.
        keys = [ranks[table.ids[starts]], *(key[starts] for key in keys[1:])]
        order = np.lexsort(keys[::-1])
        self._starts = starts[order]
        self._lengths = lengths[order]
        self._ranks = keys[0][order]
        self._begins_a_piece = grouping.begins_a_run(*(key[order] for key in keys))

        # 3. Rows that lie all over the table are gathered faster from columns that are in one chunk.
        if (order[1:] < order[:-1]).any():
            for name, cells in table.table.columns.items():
                table.table.columns[name] = cells.rechunk()

    def between(self, first_rank: int, stop_rank: int) -> Iterator[tuple[int, Piece]]:
        """Yield the pieces of the ids with these ranks, each with its id's rank."""
        start, stop = self._ranks.searchsorted([first_rank, stop_rank])
        if start == stop:
            return iter(())
        lengths = self._lengths[start:stop]
        offsets = lengths.cumsum() - lengths
        rows = np.arange(lengths.sum()) + (self._starts[start:stop] - offsets).repeat(lengths)
        begins = self._begins_a_piece[start:stop]
        part = Part(self._table, rows, np.concatenate((offsets[begins], [len(rows)])))
        ranks = self._ranks[start:stop][begins].tolist()
        return zip(ranks, map(Piece, part.records(), repeat(part), range(part.count)), strict=True)


def _is_of_trials(table: Rows) -> bool:
    """Say whether even an id's only row in this table is a trial.

    It is not if the table has just a part of what a formula needs, as a list of each id's right `answer` has.
    """
    columns = table.columns
    if not table.has_any_of(columns.measured):
        return False
    has_sessions = bool(columns.session) and table.has_any_of(columns.session)
    return has_sessions or columns.has_a_whole_measure({name for name in columns.measured if table.has(name)})


class Part(Cells):
    """The rows of some pieces."""

    def __init__(self, table: Rows, rows: Ints, bounds: Ints) -> None:
        """`bounds` say where each piece begins among the rows, and where the last ends."""
        super().__init__(table.readers, len(rows))
        self.table = table
        self.rows = rows
        self.bounds = bounds
        self.count = len(self.bounds) - 1
        self.is_of_trials = _is_of_trials(table)
        self._columns = table.columns
        self._passes = table.failed[rows] == PASSES
        self._lengths = bounds[1:] - bounds[:-1]
        self._passing = self._lengths - grouping.counts_between(~self._passes, bounds)
        self._files = table.files[rows[self.bounds[:-1]]].tolist()
        self._is_sparse = np.zeros(self.count, bool)

    @cached_property
    def _owners(self) -> Ints:
        return np.arange(self.count).repeat(self._lengths)

    @cached_property
    def orders(self) -> list[tuple[int, int]]:
        positions = [self.table.table.files[file].position for file in self._files]
        return list(zip(positions, self.rows[self.bounds[:-1]].tolist(), strict=True))

    @cached_property
    def runs(self) -> list[str]:
        return self._labels(self._columns.run)

    @cached_property
    def times(self) -> list[str]:
        """Each piece's first value of `order_by`."""
        return self._labels(self._columns.order)

    @cached_property
    def keys(self) -> list[str]:
        """Each piece's value of `session_by`. A code for a missing one is kept, since an amendment may unlist it."""
        labels = self._labels(self._columns.session)
        cells = (
            self.table.table.columns.get(self._columns.session[0]) if "" in labels and self._columns.session else None
        )
        if cells is None:
            return labels
        return [label or text for label, text in zip(labels, cells[self.rows[self.bounds[:-1]]], strict=True)]

    @cached_property
    def stored_columns(self) -> list[str]:
        return [name for name in self._columns.stored if name in self.table.table.columns]

    def records(self) -> list[Record]:
        columns = self._columns
        names = [name for name in columns.plain if self.table.has(name)]
        cells = zip(*map(self._plain_texts, names), strict=True) if names else repeat((), self.count)
        records = [Record(cells=dict(zip(names, own, strict=True))) for own in cells]
        if columns.trial:
            self._add_trials(records)
        for i in np.flatnonzero(self._passing > 1).tolist():
            if "trials" not in records[i]:
                records[i]["rows"] = int(self._passing[i])
            elif self._is_sparse[i]:
                records[i]["sparse"] = True
        if any(self.table.table.files[file].unfinished for file in set(self._files)):
            self._note_unfinished(records)
        if columns.where:
            self._note_where(records)
        return records

    def texts_of(self, name: str) -> "Series | None":
        cells = self.table.texts_of(name)
        return None if cells is None else taken(cells, self.rows)

    # One value for each piece

    def _labels(self, names: list[str]) -> list[str]:
        if not names:
            return [""] * self.count
        values = self.column(names[0])
        first = grouping.first_rows(~values.is_blank, self._owners, self.count)
        cells = None if names[0] in self._columns.computed else self.texts_of(names[0])
        if cells is None:
            return values.take(first).spellings()
        return [text if row >= 0 else "" for text, row in zip(cells[first].to_list(), first.tolist(), strict=True)]

    def _single(self, name: str) -> tuple[list[str], Ints, Ints]:
        """Give each piece's text in this column, the row that has it, and a row with another value or else -1."""
        cells = self.table.texts_of(name)
        assert cells is not None
        chosen = grouping.first_rows(self._passes, self._owners, self.count)
        other = np.full(self.count, -1)
        if self._passing.max() > 1:
            own = taken(cells, self.rows)
            values = self.readers[name].column(own)
            filled, other = grouping.single_values(values, self._passes, self._owners, self.count)
            # A code for a missing value is kept, since an amendment may take it off the list.
            coded = grouping.first_rows(self._passes & (own != "").to_numpy(), self._owners, self.count)
            chosen = np.where(filled >= 0, filled, np.where(coded >= 0, coded, chosen))
            if name in self._columns.plain:
                has_a_blank = grouping.first_rows(self._passes & values.is_blank, self._owners, self.count) >= 0
                self._is_sparse |= has_a_blank & (filled >= 0)
        return taken(cells, self.rows[chosen]).to_list(), chosen, other

    def _plain_texts(self, name: str) -> list[str]:
        cells, first, other = self._single(name)
        for i in np.flatnonzero(other >= 0).tolist():
            row = int(self.rows[other[i]])
            complaint = f"{{value}} differs from this id's value in row {self.table.number_of(self.rows[first[i]])}."
            value = self.table.texts_of(name)[row]  # type: ignore[index]
            remedy = _GROUP_BY_ID * self._columns.ungrouped + _NOT_ONE_VALUE
            if self._columns.row_outcomes and any(self._columns.subgroups):
                remedy = _TRIALS_BY_WHERE + remedy
            self.table.report(complaint, remedy, row, name, id=self.table.id_at(row), value=value)
        return cells

    # Trials

    def _add_trials(self, records: list[Record]) -> None:
        """In a file with nothing to sum up, such as a survey, a column with one value holds for all the id's trials."""
        columns = self._columns
        names = [name for name in columns.trial if name in self.table.table.columns and name not in columns.session]
        singles = {} if self.is_of_trials else {name: self._single(name) for name in names}
        varies = np.any([np.zeros(self.count, bool), *(other >= 0 for _, _, other in singles.values())], axis=0)
        # A file may have only a part of what a formula needs. It is of trials if anyone's rows in it differ.
        has_trials = self.is_of_trials | (self.table.has_any_of(columns.measured) & varies.any() & (self._passing > 1))
        is_session = has_trials | varies
        for name, (cells, _, other) in singles.items():
            for i in np.flatnonzero((other < 0) & ~has_trials).tolist():
                records[i]["cells"][name] = cells[i]
        if not is_session.any():
            return

        rows = self.rows[self._passes]
        names = [name for name in columns.in_sessions if self.table.has(name)]
        shared = [(name, self.table.shared(name, rows)) for name in names]
        bounds = pairwise([0, *np.cumsum(self._passing).tolist()])
        for i, (start, stop) in enumerate(bounds):
            if is_session[i]:
                own = {name: Stretch(column, start, stop) for name, column in shared}
                session = Session(file=self.table.names[self._files[i]].stored, columns=own)
                if columns.session:
                    session["key"] = self.keys[i]
                records[i]["trials"] = [session]

    def _note_unfinished(self, records: list[Record]) -> None:
        last_rows = self.rows[self.bounds[1:] - 1]
        ends_its_file = last_rows == self.table.file_ends[self._files] - 1
        for i in np.flatnonzero(ends_its_file & (self.table.failed[last_rows] == PASSES)).tolist():
            name = self.table.table.files[self._files[i]].unfinished
            if name in records[i]["cells"]:
                records[i]["unfinished"] = name
            for session in records[i].get("trials", ()):
                if name in session["columns"]:
                    session["unfinished"] = name

    # What `where` made of each piece

    def _note_where(self, records: list[Record]) -> None:
        columns = self._columns
        names = [name for name in columns.stored_filters if name in self.table.table.columns]
        filters = {} if self.is_of_trials else {name: self._filter_texts(name) for name in names}
        for i, (record, dropped) in enumerate(zip(records, self._dropped(), strict=True)):
            if not self._passing[i]:
                records[i] = self._left_out(i, record, dropped)
                continue
            if self.table.borrowed:
                record["borrowed"] = list(self.table.borrowed)
            if "trials" in record:
                record["trials"][0]["dropped"] = dropped
                continue
            record["filters"] = {name: cells[i] for name, cells in filters.items()}
            if dropped:
                record["dropped"] = dropped

    def _filter_texts(self, name: str) -> list[str | None]:
        cells, _, other = self._single(name)
        return [text if row < 0 else None for text, row in zip(cells, other.tolist(), strict=True)]

    def _dropped(self) -> list[dict[str, int]]:
        dropped: list[dict[str, int]] = [{} for _ in range(self.count)]
        failed = self.table.failed[self.rows]
        for position, clause in enumerate(self._columns.where):
            counts = np.bincount(self._owners[failed == position], minlength=self.count)
            for i in np.flatnonzero(counts).tolist():
                dropped[i][clause.title] = int(counts[i])
        return dropped

    def _left_out(self, i: int, whole: Record, dropped: dict[str, int]) -> Record:
        """Of an id none of whose rows pass, keep only what is needed to count it."""
        title = list(dropped)[-1]
        record = Record(cells={}, filtered=title)
        if "trials" in whole and self._columns.session:
            record["trials"] = [whole["trials"][0] | {"dropped": dropped}]
        else:
            record["dropped"] = dropped
        group = {name: labels[i] for name, labels in self._groups.items() if labels[i]}
        if group:
            record["group"] = group
        if title in self._borrowed_titles and self.stored_columns:
            record["unstored"] = self.stored_columns
        return record

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        """Give each piece's label in the columns that make groups, if it has just one and the protocol names it."""
        found = {}
        for name in sorted(self._columns.grouping - set(self._columns.measures)):
            values = self.column(name)
            first, other = grouping.single_values(values, np.ones(self.size, bool), self._owners, self.count)
            found[name] = self._levels(name, values.take(np.where(other < 0, first, -1)))
        return found

    def _levels(self, name: str, values: Values) -> list[str]:
        """The text must read as the same level again, so one that was recoded is kept as the file has it."""
        recoded = {new: str(old) for old, new in self._columns.recodes.get(name, {}).items()}
        known = self._columns.labels[name]
        return [recoded.get(level, spelt(level)) if level in known else "" for level in values.to_list()]

    @cached_property
    def _borrowed_titles(self) -> set[str]:
        columns = self._columns
        borrowed = self.table.borrowed.keys() - {FILE, ROW}
        return {clause.title for clause in columns.where if not borrowed.isdisjoint(columns.sources_of_clause(clause))}
