"""Each file's ids against what is stored: new, known, filled in, or corrected."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from monitor.intake import ordering, trials
from monitor.intake.observations import ANALYSED, AWAITING, Standing, observer_of
from monitor.intake.problems import BatchRefused, Problem, Problems
from monitor.intake.rebuilding import is_whole, returned
from monitor.intake.records import Overwrite, Record, Revision, merge, row_count
from monitor.intake.rows import Rows, Table
from monitor.intake.uploads import UNNAMED
from monitor.progress import in_parts, tracked
from monitor.protocol import Protocol
from monitor.protocol.columns import FILE, ROW
from monitor.results import Receipt

_AT_ONCE = 2000
_GIVE_A_REASON = "If this is a correction, send it again with a reason."
_OTHER_TRIALS = (
    f"If this is another person, give them another id; if another session, set sessions = true. {_GIVE_A_REASON}"
)
_KEEP_THE_ROW = (
    'Left out as erased: data row {}. With id = "@row" it must keep its place in the file, with any made-up values, or'
    " whoever moves into it is left out too."
)
_NAME_THE_SESSION = (
    "Name the column that tells sessions apart, such as the day, as `session_by` under [data]. Then send all the files"
    " again, oldest first."
)
_TWICE = "Another file of this batch has the other value. Send only the right one, or give each person an id."


class Stored:
    """What a batch needs to know of earlier ones. As it stands, it is an experiment with no data."""

    def records(self, ids: Collection[str]) -> dict[str, Record]:
        return {}

    def erased(self, ids: Collection[str]) -> set[str]:
        return set()

    def name_to_store(self, file_name: str) -> str:
        return file_name

    def current(self) -> dict[str, Record]:
        return {}

    def file_names(self) -> dict[str, str]:
        """By SHA-256."""
        return {}


class Receiver:
    def __init__(
        self, protocol: Protocol, stored: Stored, problems: Problems, event: int, reasoned: bool, compare: bool
    ) -> None:
        self.columns, self.observer = protocol.columns, observer_of(protocol)
        self.stored, self.problems, self.reasoned, self.compare = stored, problems, reasoned, compare
        self.event, self.receipt = event, Receipt.empty()
        self.before: dict[str, Record] = {}
        self.after: dict[str, Record] = {}
        self.outcomes: dict[str, str] = {}
        self.further_rows = Counter[str]()
        """Beyond the one row that each id in `outcomes` is taken to have."""
        self.order_cells: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.repeated: set[str] = set()
        self.failing: list[tuple[Rows, list[str]]] = []
        """Stored ids with rows that fail `where`. They are judged last, since another file may hold rows that pass."""
        self.stored_files = stored.file_names() if FILE in self.columns.id and compare else {}
        self.file_names = dict(self.stored_files)

    def take(self, table: Table, number: int) -> None:
        table.stored_as = self.stored.name_to_store(table.file)
        self._add_implicit_columns(table)
        rows = Rows(table, self.observer.readers, self.problems, id_prefix=f"{number}:")
        erased = self._erased(table, [*rows.kept, *rows.dropped])
        erased_and_dropped = sum(len(rows.dropped.pop(id_, ())) for id_ in erased)
        self.receipt = replace(self.receipt, rows_read=self.receipt.rows_read + len(table.rows))
        self.receipt.rows["filtered_out"] += rows.filtered_count - erased_and_dropped
        self.receipt.rows["erased"] += erased_and_dropped
        self.receipt.rows["empty"] += rows.empty_count
        if self.columns.id == [ROW]:
            self._require_all_stored_rows(rows)
            if erased:
                self.receipt.notes.append(_KEEP_THE_ROW.format(", ".join(sorted(erased, key=int))))

        if self.columns.id == [FILE] and self.stored.erased([table.sha256]):
            erased |= set(rows.kept)  # their file under another name
        if rows.unjudged:
            self._mind_unjudged(rows)

        for ids in in_parts(tracked(rows.kept, "Comparing", len(rows.kept)), _AT_ONCE):
            self._take_ids(rows, ids, erased)
        if self.compare:
            self._recall(rows.dropped)
            if stored := [id_ for id_ in rows.dropped if self._current(id_)]:
                self.failing.append((rows, stored))
        if FILE in self.columns.id:
            self._note_origins(rows)
        self._note_order(rows)

    def _note_origins(self, rows: Rows) -> None:
        sha256 = rows.table.sha256
        self.origins |= dict.fromkeys(rows.kept, f"{sha256} {self.file_names[sha256]}")
        if sha256 not in self.stored_files and self.compare:
            # Nothing changes, but the revision remembers these bytes, so that a copy of them is known too.
            self._recall(rows.kept)
            self.after |= {id_: record for id_ in rows.kept if (record := self._current(id_))}

    def _note_order(self, rows: Rows) -> None:
        """Keep each id's first value in the column of `order_by`."""
        for name in self.columns.order:
            cells = rows.table.columns.get(name)
            if not cells:
                continue
            reader = self.observer.readers[name]
            for id_, indexes in rows.kept.items():
                found = (cells[row].strip() for row in indexes if reader[cells[row]] is not None)
                self.order_cells[id_] = self.order_cells.get(id_) or next(found, "")

    def revisions(self) -> list[Revision]:
        for outcome, count in Counter(self.outcomes.values()).items():
            self.receipt.rows[outcome] += count
            self.receipt.observations[outcome] += count
        for id_, count in self.further_rows.items():
            self.receipt.rows[self.outcomes[id_]] += count
        least = self.columns.data.min_rows or 0
        if short := [n for record in (self.after.values() if least else ()) if (n := row_count(record)) < least]:
            self.receipt.notes.append(
                f"Incomplete ids with fewer than the {least:,} rows that min_rows asks for, after `where`:"
                f" {len(short):,}. The longest has {max(short):,}."
            )
        ids: Iterable[str] = self.after
        if column := self.columns.data.order_by:
            ids = ordering.arrange(
                {id_: self.order_cells.get(id_, "") for id_ in ids}, column, self.columns.data.day_first
            )
        return [Revision(id_, self.after[id_], self.before.get(id_)) for id_ in ids]

    def still_needs(self, last_taken: Table) -> bool:
        return bool(self.failing) and self.failing[-1][0].table is last_taken

    def judge_failing(self) -> None:
        for rows, ids in self.failing:
            self._recall(ids)
            for id_ in ids:
                self._mind_dropped(rows, id_)

    def counts(self, id_: str) -> bool:
        record = self.after.get(id_) or self.stored.records([id_]).get(id_)
        return record is not None and _outcome(self.observer.observe(record).standings) == "new"

    def _erased(self, table: Table, ids: list[str]) -> set[str]:
        """An id that holds the file's name may have been erased before that name was given an alias."""
        erased = self.stored.erased(ids)
        if table.stored_as != table.file:
            own_name = unicodedata.normalize("NFC", table.file)
            erased |= {id_ for id_ in ids if self.stored.erased([id_.replace(table.stored_as, own_name)])}
        return erased

    def _recall(self, ids: Iterable[str]) -> None:
        self.before |= self.stored.records([id_ for id_ in ids if id_ not in self.before and id_ not in self.after])

    def _current(self, id_: str) -> Record | None:
        record = self.after.get(id_) or self.before.get(id_)
        return record if record and "cells" in record else None

    def _take_ids(self, rows: Rows, ids: list[str], erased: set[str]) -> None:
        self._recall(ids)
        changed = []
        for id_ in ids:
            indexes = rows.kept[id_]
            if further := len(indexes) - (id_ not in self.outcomes):
                self.further_rows[id_] += further
            if id_ in erased:
                self.outcomes[id_] = "erased"
            elif unchanged := self._take_id(rows, id_, indexes):
                self.outcomes.setdefault(id_, unchanged)
                if id_ not in self.after:
                    self.before.pop(id_, None)  # so that an export sent again takes no more memory than at first
            else:
                changed.append(id_)
        self._observe(rows, changed)

    def _take_id(self, rows: Rows, id_: str, indexes: list[int]) -> str | None:
        """Lay the id's rows over its record. If that changes nothing, returns why."""
        sent, readers = rows.record(id_, indexes), rows.readers
        if (old := self._current(id_)) is None:
            if rows.unjudged:
                return "filtered_out"
            self.after[id_] = returned(self.before[id_], sent, readers) if id_ in self.before else sent
            return None
        if not self.compare:
            return "known"
        if "trials" in sent and trials.may_be_chance(old.get("trials", []), sent["trials"][0], readers):
            complaint = "this could be a new session, or the same values as a stored one sent again."
            rows.report(complaint, _NAME_THE_SESSION, indexes[0], id=id_)
        new, overwrites = (old, []) if sent == old else self._merged(old, sent)
        renamed = FILE in self.columns.id and self.file_names[rows.table.sha256] != rows.table.stored_as
        if id_ in self.before and not renamed and (new is old or is_whole(sent, new)):
            self.repeated.add(id_)
        if new is old or new | {"unfinished": ""} == old | {"unfinished": ""}:
            self.after |= {id_: new} if new != old else {}
            return "known"
        if overwrites and self._judge(rows, id_, indexes, old, overwrites):
            new["corrected"] = self.event
        self.after[id_] = new
        return None

    def _merged(self, old: Record, sent: Record) -> tuple[Record, list[Overwrite]]:
        """Rows put in between stored ones, as REDCap does with a new visit, are ordinary if no measure changes."""
        readers = self.observer.readers
        new, overwrites = merge(old, sent, readers)
        of_cells = [overwrite for overwrite in overwrites if overwrite.trial is None]
        if len(of_cells) == len(overwrites) or len(old["trials"]) > 1 or self.columns.session:
            return new, overwrites
        fewer, more = sorted((old["trials"], sent["trials"]), key=lambda sessions: trials.length(sessions[0]))
        if trials.holds_in_order(more[0], fewer[0], readers):
            known, now = (self.observer.observe({"cells": {}, "trials": sessions}).values for sessions in (fewer, more))
            if known.items() <= now.items():
                return new | {"trials": more}, of_cells
        return new, overwrites

    def _observe(self, rows: Rows, changed: list[str]) -> None:
        known = (id_ for id_ in changed if "cells" in self.before.get(id_, ()))
        counted = set()
        for ids, observed in self.observer.in_parts(known if self.before else (), self.before.__getitem__):
            counted |= {id_ for id_, own in zip(ids, observed.standings, strict=True) if _outcome(own) == "new"}
        for ids, observed in self.observer.in_parts(changed, self.after.__getitem__):
            for i, faults in sorted(observed.faults.items()):
                for fault in dict.fromkeys(faults):
                    rows.report_fault(fault, rows.kept[ids[i]])
            for id_, outcome in zip(ids, map(_outcome, observed.standings), strict=True):
                corrected = self.after[id_].get("corrected") == self.event
                self.outcomes[id_] = (
                    "corrected" if corrected else "updated" if outcome == "new" and id_ in counted else outcome
                )

    def _judge(self, rows: Rows, id_: str, indexes: list[int], old: Record, overwrites: list[Overwrite]) -> bool:
        """Whether the overwrites amount to a correction; reports them if they cannot be accepted."""
        counted = self.observer.counted_columns(old) | old.get("by_hand", {}).keys()
        twice = id_ in self.outcomes and self.outcomes[id_] != "known"
        fixed = twice or ROW in self.columns.id
        corrections = [o for o in overwrites if fixed or o.column is None or o.trial is not None or o.column in counted]
        for change in corrections if twice or not self.reasoned else ():
            row, remedy = indexes[change.trial or 0], _GIVE_A_REASON
            if change.column is None:
                complaint = "this id was found to fail `where`, and now passes."
            elif change.trial is None:
                complaint = "{value} differs from what was received for this id."
                row = next(row for row in indexes if rows.texts[change.column][row])
            else:
                complaint, remedy = "{value} differs from this id's trials as they were received.", _OTHER_TRIALS
            values = {"id": id_, "value": change.value, "stored": change.stored, "needs_reason": not twice}
            rows.report(complaint, _TWICE if twice else remedy, row, change.column, **values)
        return bool(corrections)

    def _mind_dropped(self, rows: Rows, id_: str) -> None:
        """A stored row that now fails `where` is a correction."""
        old, failing = self._current(id_), [row for row in rows.dropped[id_] if rows.failed_column(row)]
        if old is None or not failing or (id_ in self.outcomes and id_ not in rows.kept):
            return
        if "filtered" in old:
            self.repeated.add(id_)
            return
        if (new := rows.without_failing(old, id_, failing)) is None:
            return
        if not self.reasoned:
            complaint = (
                "this id passed `where` before, and now fails it."
                if "filtered" in new
                else "a trial that passed `where` now fails it."
            )
            remedy = (
                _GIVE_A_REASON
                if "trials" in old
                else f"If this is another visit, send it with the id's other rows. {_GIVE_A_REASON}"
            )
            rows.report(complaint, remedy, failing[0], rows.failed_column(failing[0]), id=id_, needs_reason=True)
        self.further_rows[id_] -= id_ not in self.outcomes  # its rows are counted as filtered out
        self.after[id_], self.outcomes[id_] = new | {"corrected": self.event}, "corrected"

    def _mind_unjudged(self, rows: Rows) -> None:
        """A follow-up file need not repeat the columns of `where`, but then it cannot bring anyone new."""
        self._recall(rows.kept)
        strangers = {id_: indexes for id_, indexes in rows.kept.items() if self._current(id_) is None}
        if len(strangers) == len(rows.kept) and any(map(any, rows.texts.values())):
            remedy = "Add the column: `where` needs it to judge a new id."
            rows.report("the file lacks this column.", remedy, 0, rows.unjudged[0])
        elif strangers:
            name = self.columns.spelling[rows.unjudged[0]]
            self.receipt.notes.append(
                f"{rows.table.file} has no column {name!r}, so ids that had not passed `where` before were filtered"
                " out."
            )

    def _add_implicit_columns(self, table: Table) -> None:
        if FILE in self.columns.read:
            if table.file == UNNAMED:
                raise BatchRefused(
                    [Problem('the protocol uses "@file", but these data have no name.', "Send them as a named file.")]
                )
            name = table.stored_as if FILE in self.columns.stored else table.file
            if FILE in self.columns.id:
                name = self.file_names.setdefault(table.sha256, table.stored_as)
            table.columns[FILE] = [name] * len(table.rows)
        if ROW in self.columns.read:
            table.columns[ROW] = [str(row) for row in range(1, len(table.rows) + 1)]

    def _require_all_stored_rows(self, rows: Rows) -> None:
        self._recall(rows.ids)
        present = sum("cells" in self.before.get(id_, ()) for id_ in rows.ids)
        if (absent := len(self.stored.current()) - present) > 0:
            complaint = f'with id = "@row" a file must begin with all the stored rows, and {absent:,} are not there.'
            self.problems.add(Problem(complaint, "Send the whole file, in its first order.", rows.table.file))


def _outcome(standings: tuple[Standing, ...]) -> str:
    outcome = "excluded"
    for status, _, _ in standings:
        if status == ANALYSED:
            return "new"
        outcome = "incomplete" if status == AWAITING else outcome
    return outcome
