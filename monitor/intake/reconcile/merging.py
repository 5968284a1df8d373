"""Laying what a batch has of one id over its record. The same value changes nothing, and a blank never erases."""

from collections.abc import Collection, Iterable

from monitor.intake.observe.amendments import change_for
from monitor.intake.observe.observer import Observer
from monitor.intake.observe.trials import count_alike, own_text
from monitor.intake.reconcile.failing import Failures, has_values
from monitor.intake.reconcile.findings import GIVE_A_REASON, Change, Findings
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.reconcile.rebuilding import lasting_corrections
from monitor.intake.reconcile.runs import choose_runs
from monitor.intake.reconcile.sessions import Sessions
from monitor.intake.reconcile.sessions_by_file import SessionsByFile
from monitor.intake.reconcile.sessions_by_key import SessionsByKey
from monitor.intake.records import Record, Session, length, without

_TWICE = (
    "Another file of this batch has the other value. Send only the right one, give each person an id, or set `repeats`"
    " if one took the study twice."
)
_TWICE_IN_A_FILE = "Other rows of this id have another value. If they are two people, give each an id."
_FILES_DISAGREE = (
    "Another file of this batch has other trials for this id. If they are two sessions, set sessions = true; if a"
    " retake, set `repeats`; if two people, give each an id."
)
_MEASURE_BY_HAND = (
    "A correction of a single trial lasts as data arrive. To drop this one, send the file again with a reason."
)
_EVENT_BY_HAND = "Put the correction into the file too. To drop it instead, send the file again with a reason."


class Merger:
    """Works out one id's next record. What would refuse the batch, or needs a reason, goes into `findings`."""

    def __init__(self, stored: Record, observer: Observer, seen: Collection[str], *, reasoned: bool) -> None:
        """`stored` has no cells if the id is new. `seen` names the columns that some batch has had."""
        self._stored = stored
        self._observer = observer
        self._columns = observer.columns
        self._readers = observer.readers
        self._seen = seen
        self._reasoned = reasoned
        self._change = change_for(stored, observer.protocol) if "cells" in stored else None
        self._given: dict[str, tuple[str, Piece]] = {}
        """The plain values of this batch."""
        self.findings = Findings()
        self._failures = Failures(stored, observer, self.findings)
        self.record = stored | {"cells": dict(stored.get("cells", {}))}
        if "filtered" in stored:
            self.record = without(self.record, "by_hand", "withdrawn")

    def merged(self, pieces: list[Piece]) -> Record:
        # 1. Set aside the runs that do not count.
        if self._columns.run:
            self.record, pieces = choose_runs(self.record, pieces, self._readers, self.findings)
        passing = [piece for piece in pieces if "filtered" not in piece.record]
        failing = [piece for piece in pieces if "filtered" in piece.record]
        sessions = self._sessions(self.record.get("trials", ()), self.findings, reasoned=self._reasoned)

        # 2. Take out what has come to fail `where`, and put in what passes.
        for piece in failing:
            if not self._failures.is_beside_passing_rows(piece, passing):
                self._failures.take(piece, self.record, sessions)
        for piece in self._distinct_sessions(passing):
            sessions.add(piece, closing=True)
        sessions.finish(pieces)
        for piece in passing:
            self._take_passing(piece)
        self.record = without(self.record, "trials")
        if sessions.as_list():
            self.record["trials"] = sessions.as_list()

        # 3. Settle what follows from that.
        self._settle_filtered(passing, failing)
        self._settle_what_was_not_stored(passing, failing)
        self._settle_what_was_dropped(pieces)
        if self.findings.has_news and pieces:
            self._check_changes_by_hand(pieces[0])
        return self.record

    @property
    def is_whole(self) -> bool:
        """Whether this batch alone gives all that the id's record has."""
        cells = self.record["cells"].items()
        has_every_cell = all(name in self._given or self._readers[name][text] is None for name, text in cells)
        stored_sessions = [session for session in self._stored.get("trials", ()) if length(session)]
        return has_every_cell and self.findings.repeated_sessions >= len(stored_sessions)

    # Rows that pass

    def _sessions(self, stored: Iterable[Session], findings: Findings, *, reasoned: bool) -> Sessions:
        kind = SessionsByKey if self._columns.session else SessionsByFile if self._columns.data.sessions else Sessions
        return kind(stored, self._observer, findings, reasoned=reasoned)

    def _distinct_sessions(self, passing: list[Piece]) -> list[Piece]:
        """Compare the batch's own sessions. One that another holds is dropped, and two must not contradict."""
        pieces = {id(piece.record["trials"][0]): piece for piece in passing if "trials" in piece.record}
        if len(pieces) < 2:
            return list(pieces.values())
        findings = Findings()
        among_themselves = self._sessions((), findings, reasoned=False)
        for piece in pieces.values():
            among_themselves.add(piece, closing=False)
        self.findings.conflicts += findings.conflicts
        self.findings.conflicts += [change._replace(remedy=_FILES_DISAGREE) for change in findings.changes]
        return [pieces[id(session)] for session in among_themselves.as_list()]

    def _take_passing(self, piece: Piece) -> None:
        record = self.record
        sent = piece.record
        for name, text in sent["cells"].items():
            self._take_cell(name, text, piece)
        if "filters" in sent:
            record["filters"] = record.get("filters", {}) | self._new_filters(sent["filters"])
        if "borrowed" in sent:
            record["borrowed"] = sorted({*record.get("borrowed", ()), *sent["borrowed"]})
        if "sparse" in sent:
            record["sparse"] = True
        if sent.get("rows", 1) > record.get("rows", 1):
            record["rows"] = sent["rows"]
            self.findings.has_news |= bool(self._columns.data.min_rows)
        if record.get("unfinished") in sent["cells"] and "unfinished" not in sent:
            del record["unfinished"]
        elif "unfinished" in sent and self.findings.has_news:
            record["unfinished"] = sent["unfinished"]

    def _new_filters(self, sent: dict[str, str | None]) -> dict[str, str | None]:
        """Where two files pass with different values, such as visits 1 and 2, the id has no one value."""
        stored = self.record.get("filters", {})
        found: dict[str, str | None] = {}
        for name, text in sent.items():
            old = stored.get(name, "")
            if old is None or text is None:
                found[name] = None
            elif self._readers[name][old] is None:
                found[name] = text or old
            elif self._readers[name][text] is not None and not self._readers[name].same(old, text):
                found[name] = None
        return found

    def _take_cell(self, name: str, text: str, piece: Piece) -> None:
        cells = self.record["cells"]
        reader = self._readers[name]
        stored = cells.get(name, "")
        if reader[text] is None:
            # After `where` was made stricter, a stored value may have come from a row that is now left out.
            may_be_left_out = self._change and self._change.new_clauses and _has_dropped(piece.record)
            is_only_respelt = reader[stored] is None and (text or name not in cells)
            if is_only_respelt or (may_be_left_out and name not in self._given):
                cells[name] = text
            return
        if self._contradicts_the_batch(name, text, piece):
            return
        if reader.same(stored, text):
            self.findings.repeats_something = True
            return

        cells[name] = text
        self.findings.has_news = True
        by_hand = self.record.get("by_hand", {})
        shown = stored
        is_by_hand = name in by_hand and name not in self._columns.measures
        if is_by_hand:
            shown = by_hand[name]
            self._drop_correction(name)
        is_completed = self._stored.get("unfinished") == name and text.startswith(stored)
        is_ordinary = reader[stored] is None or is_completed or name in self._columns.updates
        self.findings.repeats_something |= reader[stored] is not None
        if (is_by_hand or not is_ordinary) and not reader.same(shown, text):
            complaint = "{value} differs from what was received for this id."
            row = _row_with(name, text, piece)
            self.findings.changes.append(
                Change(piece, complaint, GIVE_A_REASON, row, name, shown, text, not is_by_hand)
            )

    def _contradicts_the_batch(self, name: str, text: str, piece: Piece) -> bool:
        earlier, other = self._given.setdefault(name, (text, piece))
        if name in self._columns.updates or self._readers[name].same(earlier, text):
            return False
        remedy = _TWICE_IN_A_FILE if other.order[0] == piece.order[0] else _TWICE
        complaint = "{value} differs from what was received for this id."
        self.findings.conflicts.append(
            Change(piece, complaint, remedy, _row_with(name, text, piece), name, earlier, text)
        )
        return True

    # What follows

    def _settle_filtered(self, passing: list[Piece], failing: list[Piece]) -> None:
        stored = self._stored
        if passing:
            if "filtered" in stored and "corrected" in stored and "excluded" not in stored and not self._change:
                self.findings.changes.append(Change(passing[0], "this id was found to fail `where`, and now passes."))
            self.findings.has_news |= "filtered" in stored or "cells" not in stored
            self.record = without(self.record, "filtered", "group")
            if "filtered" in stored:
                self.record |= lasting_corrections(stored, self.record, self._readers)
        elif failing and ("filtered" in stored or not has_values(self.record, self._columns)):
            self.record = self._failures.left_out(self.record, failing)

    def _settle_what_was_not_stored(self, passing: list[Piece], failing: list[Piece]) -> None:
        """Note the files that were left out only for another's sake, until they come again."""
        records = [self.record, *(piece.record for piece in failing)]
        unstored = {name for record in records for name in record.get("unstored", ())}
        unstored -= {name for piece in passing for name in piece.part.stored_columns}
        unstored -= {name for piece in failing if "unstored" not in piece.record for name in piece.part.stored_columns}
        self.record = without(self.record, "unstored")
        if unstored:
            self.record["unstored"] = sorted(unstored)

    def _settle_what_was_dropped(self, pieces: list[Piece]) -> None:
        """Count the rows that were left out, and say whether the record now answers today's protocol."""
        record = self.record
        was_left_out = "filtered" in self._stored and not self._columns.data.sessions
        is_sent_again = self.findings.repeats_something or was_left_out
        dropped = {} if self._change and is_sent_again else dict(record.get("dropped", {}))
        for piece in pieces:
            for title, count in piece.record.get("dropped", {}).items():
                dropped[title] = max(dropped.get(title, 0), count)
        record.pop("dropped", None)
        if dropped:
            record["dropped"] = dropped

        # A new column that some batch has brought for others is not awaited from an id whose files lack it.
        if self._change and is_sent_again:
            lacking = [name for name in self._change.new_plain if own_text(record, name) is None]
            if "filtered" in record or all(name in self._seen for name in lacking):
                del record["under"]
                self._drop_retired_columns()

    def _drop_retired_columns(self) -> None:
        """The file may have changed them unseen, so a protocol that comes to need them again must ask for them."""
        record = self.record
        record["cells"] = {name: text for name, text in record["cells"].items() if name in self._columns.stored}
        if "filters" in record:
            record["filters"] = {
                name: text for name, text in record["filters"].items() if name in self._columns.filters
            }

    # Changes by hand

    def _drop_correction(self, name: str) -> None:
        by_hand = {other: text for other, text in self.record.pop("by_hand").items() if other != name}
        if by_hand:
            self.record["by_hand"] = by_hand

    def _check_changes_by_hand(self, piece: Piece) -> None:
        """A correction by hand is of the data as they were. It must not freeze a measure while more arrive."""
        if "filtered" in self.record or "cells" not in self._stored:
            return
        for name, text in self.record.get("by_hand", {}).items():
            if name not in self._columns.measures:
                continue
            by_hand = {other: typed for other, typed in self.record["by_hand"].items() if other != name}
            uncorrected = [record | {"by_hand": by_hand} for record in (self._stored, self.record)]
            before, after = self._observer.observe(uncorrected).values(name)
            if before == after:
                continue
            self._drop_correction(name)
            if after != self._readers[name][text]:
                complaint = "this measure was corrected by hand, and these rows change what it is made of."
                self.findings.changes.append(Change(piece, complaint, _MEASURE_BY_HAND, None, name, text))
        self._check_events_by_hand(piece)
        self._check_trials_by_hand(piece)

    def _check_events_by_hand(self, piece: Piece) -> None:
        """An event that was entered by hand happened at the time that was then stored. It must not move to another."""
        before = self._stored["cells"]
        after = self.record["cells"]
        for name, text in self.record.get("by_hand", {}).items():
            times = [time for time in self._columns.times_of_event(name) if before.get(time)]
            if not all(self._readers[time].same(before[time], after[time]) for time in times):
                self._drop_correction(name)
                complaint = "this was corrected by hand, and the file changes the time to which that applied."
                self.findings.changes.append(Change(piece, complaint, _EVENT_BY_HAND, None, name, text))

    def _check_trials_by_hand(self, piece: Piece) -> None:
        """A correction goes when a file changes its trial. It stays if an amended `where` only leaves that out."""
        lasting = []
        for correction in self.record.pop("trials_by_hand", []):
            column = correction["column"]
            before, after = (count_alike(correction, record, self._readers) for record in (self._stored, self.record))
            is_filled_in = self._readers[column][correction["row"][column]] is None and not self._change
            if after >= before or not (self.findings.changes or is_filled_in):
                lasting.append(correction)
            elif not self.findings.changes:
                complaint = "this fills in a cell of a trial that was filled in by hand."
                self.findings.changes.append(Change(piece, complaint, column=column, stored=correction["text"]))
        if lasting:
            self.record["trials_by_hand"] = lasting


def _has_dropped(record: Record) -> bool:
    return any(part.get("dropped") for part in (record, *record.get("trials", ())))


def _row_with(name: str, text: str, piece: Piece) -> int:
    rows = piece.passing_rows
    cells = piece.table.texts_of(name)
    assert cells is not None
    return int(rows[cells[rows].to_list().index(text)])
