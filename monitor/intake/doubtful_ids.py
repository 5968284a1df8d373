"""Notes on an id that seems to be a trial or a condition, so that one person would count as many.

The headers are looked at first, and nearly always settle it. Only if one has a column that raises a doubt are the
first rows of a few files read again, with that column. The notes name columns, and never a value or a file.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from monitor.intake.column_names import Kind, kind_of
from monitor.intake.problems import Unreadable, printable, quoted
from monitor.intake.read import formats
from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.parts import Part, from_columns
from monitor.intake.read.tables import File
from monitor.intake.read.wanted import Wanted
from monitor.intake.row_patterns import Column, first_rows, is_named_for_people
from monitor.intake.uploads import Upload
from monitor.notation.values import fold
from monitor.protocol import Protocol
from monitor.protocol.columns import FILE, ROW

_MOST_FILES = 6
_MOST_ROWS = 2000
_IDS_PER_PERSON = 1.2  # fewer may be a slip or two in the other column
_FEW_VALUES = 4  # as in a column of visits, from which a condition may pick one
_WITHIN_A_PERSON = {Kind.TRIAL, Kind.OCCASION, Kind.CONDITION}


@dataclass(frozen=True)
class _AlsoWanted(Wanted):
    """The protocol's columns, and some others."""

    others: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> frozenset[str]:
        return Wanted(self.settings, self.uses).names | self.others


def notes_on_ids(protocol: Protocol, files: Sequence[File], data: BatchData) -> list[str]:
    """Give one note if the protocol's id seems not to tell participants apart in these files, and else none."""
    id_names = protocol.columns.id or [ROW]
    kinds = set(map(kind_of, id_names))
    if kinds <= {Kind.PERSON, Kind.CLUSTER}:
        return []

    wanted = Wanted(protocol.data, protocol.columns)
    first_files = list(islice((file for file in files if file.rows), _MOST_FILES))
    spellings = {wanted.name_of(heading): heading.strip() for file in first_files for heading in file.header}
    suspects = [name for name in spellings if _could_show_a_person(name, id_names)]
    if suspects and sum(len(file.rows) for file in first_files) > 1:
        named = frozenset(name for name in spellings if kind_of(name) not in (Kind.UNKNOWN, Kind.TRAIT))
        parts = _read_again(first_files, data, _AlsoWanted(protocol.data, protocol.columns, named))
        sample = _Sample(protocol, [part for part in parts if part.columns.keys() & suspects])
        for name in sorted(suspects, key=lambda name: kind_of(name).value):
            if sample.shows_one_person_as_many(name):
                return [_note(protocol, _what_shows(name, printable(spellings[name])))]

    if Kind.TRIAL in kinds or kinds == {Kind.CONDITION}:
        return [_note(protocol, "its name is that of a trial or a condition")]
    return []


def _could_show_a_person(name: str, id_names: list[str]) -> bool:
    """Say from the names alone whether this column could show that the id is no participant's."""
    kind = kind_of(name)
    id_kinds = set(map(kind_of, id_names))
    if id_names == [name]:
        return kind is Kind.OCCASION
    if name in id_names:
        return kind in (Kind.PERSON, Kind.PERHAPS_PERSON) and not id_kinds.isdisjoint(_WITHIN_A_PERSON)
    if kind is Kind.TRIAL:
        return ROW in id_names
    if kind is Kind.PERHAPS_PERSON:
        return id_kinds.isdisjoint({Kind.PERSON, Kind.PERHAPS_PERSON})
    return kind is Kind.PERSON and Kind.PERSON not in id_kinds


def _read_again(files: list[File], data: BatchData, wanted: Wanted) -> Iterator[Part]:
    for file in files:
        # What cannot be read with more columns, such as a name that comes twice, is no fault of the batch.
        with suppress(Unreadable):
            if contents := file.contents():
                yield formats.read_start(Upload(file.name, contents), wanted)
            elif data.columns is not None:
                yield from_columns(file.name, [(name, cells[:_MOST_ROWS]) for name, cells in data.columns], wanted)


class _Sample:
    """The first rows of some files, one under another."""

    def __init__(self, protocol: Protocol, parts: list[Part]) -> None:
        self._protocol = protocol
        self._id_names = protocol.columns.id or [ROW]
        cells = first_rows(parts, most=_MOST_ROWS)
        cells[ROW] = [str(row) for row in range(len(cells[FILE]))]
        self._columns = {name: Column(name, column) for name, column in cells.items()}

    def shows_one_person_as_many(self, name: str) -> bool:
        column = self._columns.get(name)
        if column is None or not self._columns.keys() >= set(self._id_names):
            return False
        if column.kind is Kind.TRIAL:
            return column.counts_up and not self._may_pick_rows(column)
        if column.kind is Kind.OCCASION:
            return column.repeats and not (column.is_in_blocks or column.is_constant)
        if column.is_constant and self._id_names == [FILE]:
            return False  # it is the default of the program that wrote the files
        in_the_files = [other for other in self._columns.values() if other.name not in (FILE, ROW)]
        return is_named_for_people(column, in_the_files) and self._has_several_ids(column)

    def _has_several_ids(self, person: Column) -> bool:
        """Say whether one value of this column comes under several ids, in rows that would all be counted."""
        # Each site or dyad may number its own people, and a condition may keep one row for each person.
        others = [column for column in self._columns.values() if column is not person]
        apart = [column for column in others if column.kind is Kind.CLUSTER or self._may_pick_rows(column)]
        people = zip(person.cells, *(column.cells for column in apart), strict=True)
        ids = zip(*(self._columns[name].cells for name in self._id_names), strict=True)
        pairs = {(who, id_) for who, id_ in zip(people, ids, strict=True) if who[0] and all(id_)}
        return len(pairs) >= _IDS_PER_PERSON * max(len({who for who, _ in pairs}), 1)

    def _may_pick_rows(self, column: Column) -> bool:
        """Say whether the protocol may use this column to choose some rows, as `where = { visit = "last" }` does."""
        uses = self._protocol.columns
        tested = {fold(name) for hypothesis in self._protocol.hypotheses for name in hypothesis.needs}
        if column.name not in uses.read or column.name in tested or column.name in (*self._id_names, FILE, ROW):
            return False
        return bool(uses.labels.get(column.name)) or len(column.counts) <= _FEW_VALUES


def _what_shows(name: str, spelling: str) -> str:
    if kind_of(name) is Kind.TRIAL:
        return f"the column {quoted(spelling)} seems to count trials"
    if kind_of(name) is Kind.OCCASION:
        return "its values come round again and again, as those of trials or visits do"
    return f"the column {quoted(spelling)} has the same value for several of them"


def _note(protocol: Protocol, sign: str) -> str:
    names = protocol.data.id
    if not names or names == [ROW]:
        counting = "Each row counts as another participant"
    else:
        counting = f"Each value of the id ({', '.join(map(quoted, names))}) counts as another participant"
    return (
        f"Check the id. {counting}, but {sign}. If one person is counted more than once, n and the Bayes factor are"
        " wrong: make `id` under [data] the participant's column, and sum up their rows with a measure."
    )
