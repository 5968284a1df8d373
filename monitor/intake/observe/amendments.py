"""Rows that one protocol stored, as a later one sees them.

What can be applied to the stored rows is applied at once. Where the later protocol needs a column or rows that were
not stored, the id is awaited until its files are sent again.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from monitor.intake.cells import Cells, Readers
from monitor.intake.observe.trials import PlainCells, Trials, own_text
from monitor.intake.records import Record, Session, is_only_held, length, status_of_filtered
from monitor.notation.conditions import Clause
from monitor.notation.faults import Fault
from monitor.notation.formulas.evaluation import judge
from monitor.notation.formulas.uses import implies, names_in
from monitor.notation.values import fold
from monitor.protocol import Protocol
from monitor.protocol.columns import Columns
from monitor.stats.arrays import Bools

ALL_ROWS = "@rows"
"""Stands among an id's awaited columns when it is rows that were not stored."""
_HOW_FILES_ARE_READ = ("encoding", "decimal", "label_rows", "columns", "sheet")


class Change:
    """How today's protocol differs from the one under which some rows were stored."""

    def __init__(self, old: Protocol, new: Protocol) -> None:
        self.old = old.columns
        self.new = new.columns
        self._old_readers = Readers(self.old)
        self._new_readers = Readers(self.new)
        later = set(map(fold, new.data.later))
        self.new_plain = set(self.new.plain) - set(self.old.plain) - later
        self.new_trial = set(self.new.trial) - set(self.old.trial) - later - set(self.new.session)
        self.retired = {*self.old.stored, *self.old.stored_filters} - {*self.new.stored, *self.new.stored_filters}
        """Columns that are no longer read, so that what is stored of them may go out of date."""
        self.new_clauses = [clause for clause in self.new.where if not self._was_applied(clause)]
        self.successors = {clause.title: self._successor(clause) for clause in self.old.where}
        """For each old condition, the title of one that still leaves out all that it did, or None."""
        is_grouped_alike = self.old.session == self.new.session and computes_alike(old, new, self.new.session)
        is_recoded = any(self.old.recodes.get(name) != self.new.recodes.get(name) for name in self.new.session)
        self.regroups = bool(self.new.session) and (is_recoded or not is_grouped_alike)
        self.rereads = self._reads_otherwise()
        self.picks_other_runs = old.data.repeats not in (None, new.data.repeats)

    @cached_property
    def matters(self) -> bool:
        is_looser = None in self.successors.values()
        needs_more = self.new_plain or self.new_trial or is_looser or self.picks_other_runs
        return bool(needs_more or self.retired or self.new_clauses or self.regroups or self.rereads)

    def brings_back(self, dropped: dict[str, int] | None) -> bool:
        """Say whether some of the rows that were left out might pass today. Format 0001 did not count them."""
        titles = self.successors if dropped is None else dropped
        return any(self.successors.get(title) is None for title in titles)

    def _was_applied(self, clause: Clause) -> bool:
        is_kept = any(implies(old.formula, clause.formula) for old in self.old.where)
        return is_kept and self._reads_alike(clause)

    def _successor(self, old: Clause) -> str | None:
        if not (self._reads_alike(old) or self._only_blanks_more(old)):
            return None
        return next((new.title for new in self.new.where if implies(new.formula, old.formula)), None)

    def _reads_alike(self, clause: Clause) -> bool:
        names = [name.name for name in names_in(clause.formula)]
        return _meaning(names, self._new_readers) == _meaning(names, self._old_readers)

    def _only_blanks_more(self, clause: Clause) -> bool:
        """More codes for a missing value let no row pass a condition on one column that a blank fails."""
        names = {name.name for name in names_in(clause.formula)}
        if len(names) != 1 or not names.isdisjoint({*self.old.computed, *self.new.computed}):
            return False
        [name] = names
        before = self._old_readers[name].special
        now = self._new_readers[name].special
        only_blanks = before.keys() <= now.keys() and all(now[old] in (None, before.get(old)) for old in now)
        return only_blanks and not judge(clause.formula, Cells(self._new_readers, 1)).is_true[0]

    def _reads_otherwise(self) -> bool:
        """A setting that was left open could only have been read one way, or its files would have been refused."""
        old = self.old.data
        new = self.new.data
        stated = [key for key in _HOW_FILES_ARE_READ if getattr(old, key) not in (None, [])]
        if new.decimal == ",":  # 1.250 was read as a decimal
            stated.append("decimal")
        if old.copies == "skip":
            stated.append("copies")
        is_renamed = not old.rename.items() <= new.rename.items()
        return is_renamed or any(getattr(old, key) != getattr(new, key) for key in stated)


def _meaning(names: list[str], readers: Readers) -> list[tuple[str, Hashable]]:
    """Give all that settles the values of these columns."""
    columns = readers.columns
    found: dict[str, Hashable] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in columns.computed and name not in found:
            found[name] = columns.computed[name]
            waiting += [part.name for part in names_in(columns.computed[name])]
        elif name not in found:
            found[name] = frozenset(readers[name].special.items())
    return list(found.items())


def computes_alike(old: Protocol, new: Protocol, names: list[str]) -> bool:
    """Say whether two protocols compute these columns by the same formulas."""
    meanings = (_meaning(names, Readers(protocol.columns)) for protocol in (old, new))
    before, after = ([one for one in own if not isinstance(one[1], frozenset)] for own in meanings)
    return before == after


@lru_cache(maxsize=256)
def change_between(old: Protocol, new: Protocol) -> Change:
    return Change(old, new)


def change_for(stored: Record | Session, protocol: Protocol) -> Change | None:
    """Give what has changed since this was stored, or None if nothing has that bears on it."""
    under = stored.get("under", protocol)
    if under is protocol:
        return None
    change = change_between(under, protocol)
    return change if change.matters else None


@dataclass
class Amended:
    """Some records under today's protocol. The dicts are by a record's position."""

    trials: Trials
    filtered: dict[int, str] = field(default_factory=dict)
    """The status of those that no longer have a row that passes `where`."""
    awaited: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The columns that must be sent again, or ALL_ROWS."""
    faults: defaultdict[int, list[Fault]] = field(default_factory=lambda: defaultdict(list))
    left_out: dict[str, Bools] = field(default_factory=dict)
    """By a new condition's title, which of the stored trials it leaves out. Those are not in `trials`."""


def amended(records: Sequence[Record], protocol: Protocol, readers: Readers) -> Amended:
    found = Amended(Trials(records, readers))
    changes = {i: change for i, record in enumerate(records) if (change := change_for(record, protocol))}
    trials = found.trials
    of_sessions = trials.of_each_session(lambda session: change_for(session, protocol), object)
    amended_sessions = of_sessions.nonzero()[0].tolist()

    # 1. Find what was not stored.
    for i, record in enumerate(records):
        if "unstored" in record and "filtered" not in record:
            found.awaited[i].update(record["unstored"])
    for i, change in changes.items():
        found.awaited[i].update(_lacking_of_record(records[i], change))
        title = change.successors.get(records[i].get("filtered", ""))
        if title:
            found.filtered[i] = status_of_filtered(title)
    for at in amended_sessions:
        i = int(trials.session_owners[at])
        found.awaited[i].update(_lacking_of_session(trials.sessions[at], records[i], of_sessions[at]))

    # 2. Apply the conditions that are new to what was.
    if changes:
        _filter_plain_records(found, records, changes, readers)
    if any(of_sessions[at].new_clauses for at in amended_sessions):
        _filter_trials(found, records, of_sessions.tolist(), readers)
    return found


def _lacking_of_record(record: Record, change: Change) -> Iterator[str]:
    is_old_format = "filters" not in record and "trials" not in record and not record.get("filtered")
    if change.brings_back(record.get("dropped", None if is_old_format else {})):
        yield ALL_ROWS
    if "filtered" in record or "cells" not in record or is_only_held(record):
        return
    other_runs = len(record.get("runs", ())) > 1 and change.picks_other_runs
    if change.rereads or other_runs:
        yield ALL_ROWS
    by_hand = record.get("by_hand", {})
    yield from (name for name in change.new_plain if own_text(record, name) is None and name not in by_hand)
    if "trials" not in record:
        yield from (name for name in change.new_trial if name in change.new.measured or name not in record["cells"])
        yield from (name for name in _judged_by(change) if not _is_known(name, record, change.old))


def _is_known(name: str, record: Record, old: Columns) -> bool:
    """Say whether all the id's rows are known to have one value, or none, in this column."""
    if own_text(record, name) is not None:
        return name in {*record.get("filters", ()), *record.get("of_id", ())} or record.get("rows", 1) == 1
    return name in old.stored and name not in record.get("filters", ())


def _lacking_of_session(session: Session, record: Record, change: Change) -> Iterator[str]:
    if change.brings_back(session.get("dropped")):
        yield ALL_ROWS
    if not length(session):
        return
    if change.regroups or change.rereads:
        yield ALL_ROWS
    was_looked_for = set(change.old.in_sessions if "dropped" in session else change.old.trial)
    for name in {*change.new_trial, *_judged_by(change)} - was_looked_for - session["columns"].keys():
        is_elsewhere = any(name in other["columns"] for other in record["trials"])
        is_of_another_task = is_elsewhere and name in change.new.measured
        if not is_of_another_task and (own_text(record, name) is None or name in change.new.measured):
            yield name


def _judged_by(change: Change) -> set[str]:
    return {name for clause in change.new_clauses for name in change.new.sources_of_clause(clause)}


def _can_be_judged(clause: Clause, i: int, found: Amended, columns: Columns) -> bool:
    """If not, the id is awaited by every hypothesis."""
    if found.awaited[i].isdisjoint(columns.sources_of_clause(clause)):
        return True
    found.awaited[i].add(ALL_ROWS)
    return False


def _filter_plain_records(
    found: Amended, records: Sequence[Record], changes: dict[int, Change], readers: Readers
) -> None:
    columns = readers.columns
    cells = PlainCells(records, readers, by_hand={})
    plain = {i: change for i, change in changes.items() if not records[i].keys() & {"trials", "filtered", "withdrawn"}}
    plain = {i: change for i, change in plain.items() if not is_only_held(records[i])}
    for clause in columns.where:
        judged = [i for i, change in plain.items() if clause in change.new_clauses and i not in found.filtered]
        if not judged or not set(columns.sources_of_clause(clause)).isdisjoint(columns.measured):
            continue  # an id with no trials has none to leave out
        verdict = judge(clause.formula, cells)
        passes = verdict.is_true
        for i in judged:
            if not _can_be_judged(clause, i, found, columns):
                continue
            if fault := verdict.fault_at(i):
                found.faults[i].append(fault)
            elif not passes[i]:
                found.filtered[i] = status_of_filtered(clause.title)
                found.awaited[i] &= {ALL_ROWS} if "dropped" in records[i] else set()
                found.faults.pop(i, None)


def _filter_trials(found: Amended, records: Sequence[Record], changes: list[Change | None], readers: Readers) -> None:
    trials = found.trials
    owners = trials.session_owners.tolist()
    kept = np.ones(trials.size, bool)
    verdicts = []
    for clause in readers.columns.where:
        is_judged = [
            change is not None and clause in change.new_clauses and _can_be_judged(clause, i, found, readers.columns)
            for change, i in zip(changes, owners, strict=True)
        ]
        if not any(is_judged):
            continue
        verdict = judge(clause.formula, trials)
        rows = kept & np.repeat(is_judged, trials.lengths)
        fails = rows & ~verdict.is_true & ~verdict.has_fault
        verdicts.append((verdict, rows))
        kept &= ~fails
        found.left_out[clause.title] = fails | found.left_out.get(clause.title, False)
        _note_losses(found, records, clause, fails, kept)
    for verdict, rows in verdicts:
        for row in np.flatnonzero(kept & rows & verdict.has_fault).tolist():
            found.faults[trials.owners[row]].append(verdict.faults[verdict.fault_codes[row]])  # type: ignore[index]
    found.trials = Trials(_with_only(kept, trials, records), readers)


def _note_losses(found: Amended, records: Sequence[Record], clause: Clause, fails: Bools, kept: Bools) -> None:
    owners = found.trials.owners
    left = np.bincount(owners[kept], minlength=len(records))
    for i in np.unique(owners[fails]).tolist():
        if not left[i]:
            found.filtered[i] = status_of_filtered(clause.title)
        elif "sparse" in records[i]:  # a plain value may have come from a row that now fails
            found.awaited[i].add(ALL_ROWS)


def _with_only(kept: Bools, trials: Trials, records: Sequence[Record]) -> list[Record]:
    """Give the records with just the kept rows, in which any corrections by hand have been made already."""
    sessions: list[list[Session]] = [[] for _ in records]
    parts = np.split(kept, np.cumsum(trials.lengths)[:-1])
    for session, i, own in zip(trials.sessions, trials.session_owners.tolist(), parts, strict=True):
        if not own.all():
            columns = {name: np.array(cells, object)[own].tolist() for name, cells in session["columns"].items()}
            session = session | {"columns": columns}
        sessions[i].append(session)
    return [record | {"trials": own, "trials_by_hand": []} for record, own in zip(records, sessions, strict=True)]
