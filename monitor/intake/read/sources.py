"""The files of one batch, read into tables and checked for the columns that the protocol names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from monitor.errors import suggest
from monitor.intake.problems import BatchRefused, Problem, Problems, printable, quoted
from monitor.intake.read.batch_data import BatchData
from monitor.intake.read.tables import File, Table
from monitor.intake.read.wanted import Wanted, hint_for
from monitor.intake.uploads import UNNAMED
from monitor.notation.values import fold
from monitor.protocol import Hypothesis, Protocol
from monitor.protocol.columns import FILE, ROW, Columns
from monitor.protocol.misspellings import first_mention, names_near

if TYPE_CHECKING:
    from monitor.intake.read.parts import Part


@dataclass
class Sources:
    columns: Columns
    fingerprint: str
    """Of the protocol under which they were read."""
    hypotheses: Sequence[Hypothesis] = ()
    files: list[File] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    notes: list[str] = field(default_factory=list)
    only_leftovers: bool = False

    @property
    def present(self) -> set[str]:
        return {name for table in self.tables for name in table.columns}

    @cached_property
    def ignored_columns(self) -> list[str]:
        wanted = Wanted(self.columns.data, self.columns)
        headings = dict.fromkeys(heading.strip() for file in self.files for heading in file.header)
        return [printable(heading) for heading in headings if heading and not wanted.takes(wanted.name_of(heading))]

    def require_columns(self, seen_before: Collection[str], *, more_to_come: bool) -> None:
        """A column that never turns up is far more often a misspelling than a follow-up yet to come."""
        if self.only_leftovers and more_to_come:
            return
        if not self.tables:
            self.problems.refuse_if_any()
            complaint = " ".join(["No file holds any of the protocol's columns.", *self.notes])
            raise BatchRefused([Problem(complaint, "Send the data files.")])
        accounted_for = {*self.present, *self.columns.id_sources, FILE, ROW}
        absent = [name for name in self.columns.read if name not in accounted_for]
        excused = self._excused(absent, seen_before, more_to_come=more_to_come)
        for name in absent:
            if name in excused:
                self.notes.append(f"This batch has no column {quoted(self.columns.spelling[name])}.")
            else:
                self.problems.add(self._no_such_column(name))
        if not excused.issuperset(absent):
            self.problems.refuse_if_any()

    def _no_such_column(self, name: str) -> Problem:
        spelling = self.columns.spelling[name]
        complaint = f"there is no column {quoted(spelling)}.{hint_for(spelling, self._could_be_meant(name))}"
        remedy = "Correct the name, or list it as `later` under [data] if it only comes in later files."
        formula = first_mention(self.columns.data, self.hypotheses, name)
        if formula:
            remedy += " In a formula, a label goes in quotes."
        return Problem(complaint, remedy, self.files[0].name, formula=formula)

    def _could_be_meant(self, name: str) -> list[str]:
        return [*self.ignored_columns, *names_near(self.columns, self.hypotheses, name, self.present)]

    def _excused(self, absent: list[str], seen_before: Collection[str], *, more_to_come: bool) -> set[str]:
        """Find the columns that this batch need not have."""
        later = set(map(fold, self.columns.data.later))
        excused = {*seen_before, *later}
        if more_to_come:
            excused.update(name for name in absent if not self._could_be_meant(name))
        if not self.present.isdisjoint(self.columns.stored):
            return excused
        if more_to_come and not self.present.isdisjoint(self.columns.stored_filters):  # such as a consent form
            spelling = self.columns.spelling
            return excused | {name for name in absent if not hint_for(spelling[name], self._could_be_meant(name))}
        return excused - (set(self.columns.stored) - later)


def read_sources(protocol: Protocol, data: BatchData, constants: Mapping[str, str] | None = None) -> Sources:
    """Read a batch into tables. `constants` adds columns that have the same value in every row."""
    # These import Polars, which commands that read no data should not wait for.
    from monitor.intake.doubtful_ids import notes_on_ids
    from monitor.intake.read import parts, selection, stacking

    wanted = Wanted(protocol.data, protocol.columns)
    selected = selection.select(data.uploads, wanted)
    sources = Sources(protocol.columns, protocol.fingerprint, protocol.hypotheses, notes=selected.notes)
    sources.only_leftovers = selected.only_leftovers
    for problem in selected.problems:
        sources.problems.add(problem)

    found = selected.used
    if data.columns is not None:
        part = parts.from_columns(UNNAMED, data.columns, wanted)
        part.is_typed = data.is_typed
        found.append((part, bytes))
    for position, (part, contents) in enumerate(found):
        sources.files.append(File(part.file, position, part.rows, part.header, part.unfinished, contents))

    read = [part for part, _ in found]
    for column, text in (constants or {}).items():
        _add_constant(sources, read, column, text)
    sources.tables = stacking.stack(sources.files, read, wanted, sources.problems, sources.notes)
    _refuse_unused_columns(protocol, sources)
    sources.notes += notes_on_ids(protocol, sources.files, data)
    return sources


def _refuse_unused_columns(protocol: Protocol, sources: Sources) -> None:
    """Most columns can be passed over, but a test may know of one that it would be wrong to ignore."""
    for column in sources.ignored_columns:
        objections = [hypothesis.objection_to(column) for hypothesis in protocol.hypotheses]
        for complaint, remedy in dict.fromkeys(filter(None, objections)):
            sources.problems.add(Problem(f"The column {quoted(column)} {complaint}", remedy))


def _add_constant(sources: Sources, parts: list["Part"], column: str, text: str) -> None:
    name = fold(column)
    if name not in sources.columns.read or name in (FILE, ROW):
        hint = suggest(column, sources.columns.spelling.values())
        complaint = f"The protocol uses no column {quoted(column)} to set.{hint}"
        sources.problems.add(Problem(complaint, "Correct its name."))
    elif clash := next((part for part in parts if name in part.columns), None):
        sources.problems.add(Problem(f"it has a column {quoted(column)} already.", "Do not set that one.", clash.file))
    else:
        for part in parts:
            part.add_column(name, [text] * len(part.rows))
