"""A batch's ids against what is stored: new, known, filled in, or corrected."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.intake import grouping
from monitor.intake.observe.conditions import PASSES
from monitor.intake.observe.observer import IDS_AT_ONCE, Observed, observer_of
from monitor.intake.observe.standings import Standing, is_only_followed_up
from monitor.intake.problems import Problem, quoted
from monitor.intake.read.sources import Sources
from monitor.intake.reconcile import filtering, identities, ordering
from monitor.intake.reconcile.findings import Change
from monitor.intake.reconcile.merging import Merger
from monitor.intake.reconcile.pieces import Piece, Pieces
from monitor.intake.reconcile.rebuilding import returned
from monitor.intake.reconcile.receipts import Tally, outcome_of
from monitor.intake.reconcile.rows import NO_ID, NOBODY, Ids, Rows
from monitor.intake.reconcile.stored import Stored
from monitor.intake.records import THIS_EVENT, Hold, Record, Revision, without
from monitor.notation.faults import Fault
from monitor.progress import tracked
from monitor.protocol import Protocol
from monitor.protocol.columns import FILE, ROW
from monitor.stats.arrays import Ints

_ROWS_AT_ONCE = 100_000  # so that the columns of a part stay in the processor's cache
_RESPELT = "If it is the same person, restore the id in the file. If it is someone else, send it again with a reason."
_FOLLOW_UP = "Until the event, follow-up may grow or end in it, if nothing else of this id changes."
_KEEP_THE_ROW = (
    'Left out as erased: data row {}. With id = "@row" it must keep its place in the file, with any made-up values, or'
    " whoever moves into it is left out too."
)


class Received(NamedTuple):
    """An id's new record, and where it then stands with each hypothesis."""

    revision: Revision
    standings: tuple[Standing, ...]
    origin: str = ""
    """Where "@file" is part of the id: the SHA-256 and the name of its file."""


@dataclass(frozen=True)
class Sending:
    """The terms on which a batch is taken."""

    reasoned: bool = False
    """Whether it comes with a reason, so that it may correct what is stored."""
    blind: bool = False
    compares: bool = True
    """If not, stored ids count as known whatever their values."""
    held: Mapping[str, Problem] = field(default_factory=dict)
    """Ids whose rows are set aside for review, each with the reason."""


class _Changed(NamedTuple):
    revision: Revision
    pieces: list[Piece]
    rows: int
    """How many of its rows pass `where`."""
    merger: Merger | None = None


class Receiver:
    def __init__(self, protocol: Protocol, sources: Sources, stored: Stored, sending: Sending) -> None:
        self._observer = observer_of(protocol)
        self._columns = protocol.columns
        self._sources = sources
        self._stored = stored
        self._sending = sending
        self._seen = {*stored.columns_seen(), *sources.present}
        self._ids = Ids()
        self.problems = sources.problems.copy()
        self.tally = Tally(protocol, blind=sending.blind)
        self.repeated: set[str] = set()
        """Stored ids for which it gave every value again, so that they outlast the withdrawal of an earlier batch."""

    def has_ids_besides(self, ids: Mapping[str, object]) -> bool:
        return not self._ids.keys() <= ids.keys()

    def received(self) -> Iterator[Received]:
        """Yield the ids that change, in their order of arrival. Whatever is wrong goes into `problems`."""
        # 1. Find each row's id, and whether it passes `where`.
        known = self._stored.files_that_are_ids() if FILE in self._columns.id and self._sending.compares else []
        names = identities.name_files(self._sources.files, known, self._columns, self._stored, self.problems)
        tables = [Rows(one, self._observer.readers, names, self._ids, self.problems) for one in self._sources.tables]
        if not tables:
            return
        ids = list(self._ids)
        self._set_aside(tables, ids)
        filtering.apply_where(tables, ids, self._stored, self.tally.unmet)
        passing_rows = np.zeros(len(ids), int)
        for rows in tables:
            rows.check()
            empty, by_id = rows.count_passing(len(ids))
            passing_rows += by_id
            self.tally.rows["empty"] += empty
            self.tally.rows["filtered_out"] += rows.count_failing()
        if self._columns.id == [ROW]:
            self._require_all_stored_rows()

        # 2. Take the ids in their order of arrival, some at a time.
        order = ordering.order_of_arrival(tables, ids)
        ranks = np.empty(len(ids), int)
        ranks[order] = np.arange(len(order))
        sorted_tables = [Pieces(rows, ranks) for rows in tables]
        parts = _parts(passing_rows[order])
        for start, stop in tracked(parts, "Comparing", len(parts), every=1):
            numbers = order[start:stop]
            pieces: list[list[Piece]] = [[] for _ in numbers]
            for table in sorted_tables:
                for rank, piece in table.between(start, stop):
                    pieces[rank - start].append(piece)
            yield from self._take([ids[number] for number in numbers.tolist()], pieces, passing_rows[numbers])

        # 3. Put the ids that were set aside on the record, so that they do not vanish.
        yield from self._held()

    # Before the rows are judged

    def _set_aside(self, tables: list[Rows], ids: list[str]) -> None:
        erased = self._stored.erased(ids)
        if FILE in self._columns.id:
            erased |= {id_ for rows in tables for id_ in self._erased_under_another_name(rows, ids)}
        if erased and self._columns.id == [ROW]:
            self.tally.notes.append(_KEEP_THE_ROW.format(", ".join(sorted(erased, key=int))))
        for outcome, own in (("erased", erased), ("held", self._sending.held)):
            self.tally.ids[outcome] += len(own)
            for rows in tables if own else ():
                is_theirs = rows.is_data & np.isin(rows.ids, [self._ids[id_] for id_ in own if id_ != NOBODY])
                if NOBODY in own:
                    is_theirs |= rows.values_without_id()
                self.tally.rows[outcome] += int(np.count_nonzero(is_theirs))
                rows.is_data &= ~is_theirs

    def _erased_under_another_name(self, rows: Rows, ids: list[str]) -> Iterator[str]:
        """The same file may come in other folders, as a copy, or with a name that has since been given an alias."""
        is_known_by_its_bytes = self._columns.id == [FILE] and self._columns.data.copies != "count"
        for file, name, end in zip(rows.table.files, rows.names, rows.file_ends.tolist(), strict=True):
            own = unicodedata.normalize("NFC", file.name)
            for number in set(rows.ids[end - len(file.rows) : end].tolist()) - {NO_ID}:
                id_ = ids[number]
                others = [id_.replace(name.as_id, path) for path in (own, *identities.tails(own))]
                if self._stored.erased([*others, file.sha256] if is_known_by_its_bytes else others):
                    yield id_

    def _require_all_stored_rows(self) -> None:
        absent = len(self._stored.current().keys() - self._ids.keys())
        if absent:
            complaint = f'with id = "@row" a file must begin with all the stored rows, and {absent:,} are not there.'
            self.problems.add(
                Problem(complaint, "Send the whole file, in its first order.", self._sources.files[0].name)
            )

    # Some ids

    def _take(self, ids: list[str], pieces: list[list[Piece]], passing_rows: Ints) -> Iterator[Received]:
        alike = self._stored.spelt_like(ids)
        stored = self._stored.latest(alike.intersection(ids))
        changed = []
        for id_, own, rows in zip(ids, pieces, passing_rows.tolist(), strict=True):
            old = stored.get(id_)
            if old is None and len(own) == 1 and not self._columns.run:
                changed.append(_Changed(Revision(id_, own[0].record, None), own, rows))
            elif old and len(own) == 1 and self._is_just_as_stored(own[0], old):
                self.repeated.add(id_)
                self._count_unchanged(rows)
            elif merged := self._merged(id_, old, sorted(own, key=lambda piece: piece.order), rows):
                changed.append(merged)
        if not changed:
            return
        self._mind_respelt(changed, alike)
        were_counted = self._judge_changes(changed)

        # Whether a condition was met can turn on stored values, such as the group, which the blind must not learn.
        unmet = None if self._sending.blind else self.tally.unmet
        observed = self._observer.observe([one.revision.record for one in changed], unmet)
        for i, faults in observed.faults.items():
            for fault in faults:
                self._report_fault(fault, changed[i])
        for i, (one, standings) in enumerate(zip(changed, observed.standings, strict=True)):
            self._count(one, observed, i, was_counted=i in were_counted)
            yield Received(one.revision, standings, self._origin(one.pieces) if FILE in self._columns.id else "")

    def _is_just_as_stored(self, piece: Piece, old: Record) -> bool:
        """Most rows of an export that is sent again are, and need no closer look."""
        is_current = old.get("under") is self._observer.protocol and FILE not in self._columns.id
        return is_current and piece.record == without(old, "under", "of_id")

    def _merged(self, id_: str, old: Record | None, pieces: list[Piece], rows: int) -> _Changed | None:
        """Lay the id's pieces over its record. Gives None if that changes nothing."""
        has_data = old is not None and "cells" in old
        if has_data and not self._sending.compares:
            self._count_unchanged(rows)
            return None
        merger = Merger(
            old if old and has_data else Record(), self._observer, self._seen, reasoned=self._sending.reasoned
        )
        record = merger.merged(pieces)
        for conflict in merger.findings.conflicts:
            self._report(conflict, id_, needs_reason=False)
        self.tally.note_findings(id_, merger.findings)
        if old is not None and not has_data:
            record = returned(old, record, self._observer.readers)
            if "excluded" in old and "excluded" not in record:
                self.tally.note(
                    "An exclusion by hand was of other data, which were withdrawn, and no longer applies, for", id_
                )
        if self._ends_a_hold(record, pieces):
            record = without(record, "held")
        if old is not None and merger.is_whole and not any(piece.name.is_copy for piece in pieces):
            self.repeated.add(id_)
        # A file's new bytes are remembered even if its values are the same, so that a copy of it is known too.
        if record == old and not any(piece.name.has_new_bytes for piece in pieces):
            self._count_unchanged(rows)
            return None
        return _Changed(Revision(id_, record, old), pieces, rows, merger)

    def _ends_a_hold(self, record: Record, pieces: list[Piece]) -> bool:
        """With sessions, another day's file does not settle what was wrong with this one."""
        if "held" not in record:
            return False
        is_same_file = any(piece.name.stored == record["held"]["file"] for piece in pieces)
        return is_same_file or self._sending.reasoned or not self._columns.data.sessions

    def _mind_respelt(self, changed: list[_Changed], alike: set[str]) -> None:
        new = {one.revision.id: one for one in changed if not _has_data(one.revision.previous)}
        absent = sorted(id_ for id_ in alike if id_ not in self._ids)
        for id_, other in identities.respelt(new, absent, self._stored):
            whose = f"the stored id {quoted(other)}" if other else "an id that was erased"
            if self._sending.reasoned:
                self.tally.note("Taken for other people than stored or erased ids that are spelt nearly alike", id_)
            else:
                complaint = f"this new id differs from {whose} only in capitals or zeros."
                self._report(Change(new[id_].pieces[0], complaint, _RESPELT), id_, needs_reason=True)

    def _judge_changes(self, changed: list[_Changed]) -> set[int]:
        """Mark the corrections, or report them if there is no reason. Returns the ids that had been counted before."""
        known = [i for i, one in enumerate(changed) if one.revision.previous and "cells" in one.revision.previous]
        if not known:
            return set()
        before = self._observer.observe([changed[i].revision.previous or Record() for i in known])
        followed_up = self._followed_up([changed[i] for i in known], before)
        for position, i in enumerate(known):
            (id_, record, _), _, _, merger = changed[i]
            changes = merger.findings.changes if merger else []
            if changes and self._columns.id != [ROW]:  # a row that moves up takes the place of another person's
                counted = before.counted_columns(position)
                changes = [change for change in changes if not change.only_if_counted or change.column in counted]
            changes = _besides_follow_up(changes, self._columns.of_follow_up, goes_on=position in followed_up)
            if changes:
                record["corrected"] = THIS_EVENT
            for change in () if self._sending.reasoned else changes:
                self._report(change, id_, needs_reason=True)
        return {i for position, i in enumerate(known) if outcome_of(before.standings[position]) == "new"}

    def _followed_up(self, known: list[_Changed], before: Observed) -> set[int]:
        """Find the ids whose follow-up has only grown, or ended in the event. Under "@row" it may be another's."""
        if not self._columns.of_follow_up or self._columns.id == [ROW]:
            return set()
        now = self._observer.observe([one.revision.record for one in known])
        pairs = enumerate(zip(before.standings, now.standings, strict=True))
        return {i for i, pair in pairs if is_only_followed_up(self._observer.protocol.hypotheses, *pair)}

    def _origin(self, pieces: list[Piece]) -> str:
        piece = pieces[-1]
        return f"{piece.table.file_at(piece.rows[0]).sha256} {piece.name.as_id}"

    def _held(self) -> Iterator[Received]:
        held = dict(self._sending.held)
        if NOBODY in held:
            self.tally.notes.append(f"Rows with no id were left out. The first: {held.pop(NOBODY).blinded()}")
        stored = self._stored.latest(held)
        revisions = []
        for id_, problem in held.items():
            self.tally.note_held(id_, problem)
            old = stored.get(id_)
            hold = Hold(file=self._stored.name_to_store(problem.file or ""), problem=problem.blinded().cause)
            if old is None or "held" not in old or old["held"]["problem"] != hold["problem"]:
                revisions.append(Revision(id_, Record(cells={}) | (old or Record()) | {"held": hold}, old))
        if revisions:
            observed = self._observer.observe([revision.record for revision in revisions])
            yield from map(Received, revisions, observed.standings)

    # Counting and reporting

    def _count_unchanged(self, rows: int) -> None:
        self.tally.ids["known" if rows else "filtered_out"] += 1
        self.tally.rows["known"] += rows

    def _count(self, one: _Changed, observed: Observed, i: int, *, was_counted: bool) -> None:
        (id_, record, _), pieces, rows, merger = one
        outcome = outcome_of(observed.standings[i])
        if outcome == "new":
            self.tally.note_counted(id_, observed.standings[i])
        if record.get("corrected") == THIS_EVENT:
            outcome = "corrected"
        elif not rows:
            outcome = "filtered_out"
        elif merger and not merger.findings.has_news and was_counted == (outcome == "new"):
            outcome = "known"
        elif outcome == "new" and was_counted:
            outcome = "updated"
        elif outcome == "incomplete":
            self.tally.note_incomplete(id_, pieces[-1], observed, i)
        self.tally.ids[outcome] += 1
        self.tally.rows[outcome] += rows

    def _report(self, change: Change, id_: str, *, needs_reason: bool) -> None:
        row = int(change.piece.rows[0] if change.row is None else change.row)
        values = {"id": id_, "value": change.value, "stored": change.stored, "needs_reason": needs_reason}
        change.piece.table.report(change.complaint, change.remedy, row, change.column, **values)

    def _report_fault(self, fault: Fault, one: _Changed) -> None:
        """Report it at the row that holds the value. One that a measure made is of the id as a whole."""
        for piece in one.pieces if self.problems.has_room else ():
            cells = piece.table.table.columns.get(fault.column)
            rows = piece.rows[piece.table.failed[piece.rows] == PASSES]
            for row, text in zip(rows.tolist(), () if cells is None else cells[rows].to_list(), strict=False):
                if piece.table.holds(fault, text):
                    piece.table.report_fault(fault, row)
                    return
        piece = one.pieces[0]
        piece.table.report_fault(fault, int(piece.rows[0]), id=one.revision.id)


def _besides_follow_up(changes: list[Change], of_follow_up: set[str], *, goes_on: bool) -> list[Change]:
    """Leave out the changes that only continue an id's follow-up. Of any other change to that, say what is allowed."""
    found = []
    for change in changes:
        if not (change.only_if_counted and change.column in of_follow_up):
            found.append(change)
        elif not goes_on:
            found.append(change._replace(remedy=f"{_FOLLOW_UP} {change.remedy}"))
    return found


def _parts(rows_of_each: Ints) -> list[tuple[int, int]]:
    """Cut the ids into parts that have neither too many ids nor too many rows. Gives where each starts and stops."""
    work = np.maximum(rows_of_each, _ROWS_AT_ONCE // IDS_AT_ONCE)
    parts = (work.cumsum() - work) // _ROWS_AT_ONCE
    return list(pairwise(grouping.runs_of(parts).tolist()))


def _has_data(record: Record | None) -> bool:
    """An id that was only ever held has none, and is checked afresh each time that it comes."""
    return (
        record is not None
        and "cells" in record
        and ("held" not in record or bool(record["cells"] or "trials" in record))
    )
