"""What it means for an id when none of a file's rows of it pass `where`.

It may be a file of practice trials or of another visit, which changes nothing. Or it may show that what is stored has
come to fail, as when consent is withdrawn.
"""

from collections.abc import Sequence

from monitor.intake.observe.amendments import change_for
from monitor.intake.observe.observer import Observer
from monitor.intake.observe.trials import own_text
from monitor.intake.reconcile.findings import GIVE_A_REASON, Change, Findings
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.reconcile.rebuilding import set_aside
from monitor.intake.reconcile.sessions import Sessions
from monitor.intake.records import Record, length, without
from monitor.protocol.columns import Columns

_YES_OR_NO = {0, 1, "yes", "no", "y", "n"}
_OF_VALUES = ("trials", "rows", "unfinished", "borrowed", "sparse", "by_hand")


class Failures:
    """One id's failing pieces, against its stored record."""

    def __init__(self, stored: Record, observer: Observer, findings: Findings) -> None:
        self._stored = stored
        self._columns = observer.columns
        self._readers = observer.readers
        self._findings = findings
        self._change = change_for(stored, observer.protocol)

    def is_beside_passing_rows(self, piece: Piece, passing: Sequence[Piece]) -> bool:
        """Say whether a file of the same kind passes in this batch, so that this one says nothing against it."""
        alike = [other for other in passing if self._are_of_one_kind(piece, other)]
        is_newer = any(other.order[0] < piece.order[0] and _is_the_same_but_fails(other, piece) for other in alike)
        failure = piece.failure() if passing else None
        if is_newer or (failure and _speaks_of_the_id(piece, failure[1]) and not alike and _own(passing, failure[1])):
            complaint = "this id passes `where` in one file of the batch, and fails it in another."
            self._findings.conflicts.append(Change(piece, complaint, "Send only the newer file, or mend the older."))
        return bool(alike)

    def take(self, piece: Piece, record: Record, sessions: Sessions) -> None:
        """Take out of `record` and `sessions` whatever the piece shows to fail."""
        if piece.part.is_of_trials:
            sessions.fail(piece)
        if not has_values(self._stored, self._columns):
            return
        failure = piece.failure()
        is_amended = self._fails_by_amendment(piece)
        if not (failure or is_amended):
            return  # a blank never erases
        column = failure[1] if failure else ""
        is_of_the_id = _speaks_of_the_id(piece, column)
        in_trials = any(column in session["columns"] and length(session) for session in sessions.as_list())
        if in_trials and not is_of_the_id and column not in record.get("filters", ()):
            return  # the stored trials passed by values of their own

        # Either the id's other files passed by this one's value, or else only its own values go.
        was_lent = column in record.get("borrowed", ()) or (is_amended and not piece.part.is_of_trials)
        if is_of_the_id or was_lent:
            gone = self._remove_all(piece, record, sessions)
        elif self._was_stored(piece, record):
            gone = self._remove_own(piece, record)
        else:
            return
        filters = record.get("filters", {})
        record["filters"] = {name: text for name, text in filters.items() if not piece.table.has(name)}
        self._findings.repeats_something = True
        self._findings.has_news = True
        if gone and failure and not is_amended and not self._findings.changes:
            remedy = f"If this is another visit, send it with the id's other rows. {GIVE_A_REASON}"
            complaint = "this id passed `where` before, and now fails it."
            self._findings.changes.append(Change(piece, complaint, remedy, failure[0], failure[1]))

    def left_out(self, record: Record, failing: Sequence[Piece]) -> Record:
        """Keep only what is needed to count the id: the last condition that it failed, and its group."""
        titles = [clause.title for clause in self._columns.where]
        rest = without(record, *_OF_VALUES, "filters")
        rest["cells"] = {}
        rest["filtered"] = max((piece.record["filtered"] for piece in failing), key=titles.index)
        if "trials" in record:
            rest["trials"] = [session for session in record["trials"] if not length(session)]
        # What another file gave, such as consent, is still needed to judge this one when it comes again.
        lent = {
            name: text
            for name, text in record.get("filters", {}).items()
            if any(name in one.table.borrowed for one in failing)
        }
        if lent:
            rest["filters"] = lent
        group = {name: text for name in self._columns.grouping if (text := own_text(self._stored, name))}
        for source in (self._stored, *(piece.record for piece in failing)):
            group |= source.get("group", {})
        if group:
            rest["group"] = group
        return set_aside(rest, self._stored) if "by_hand" in self._stored else rest

    def _are_of_one_kind(self, failing: Piece, passing: Piece) -> bool:
        if not (failing.part.is_of_trials and passing.part.is_of_trials):
            return failing.table.table.columns.keys() == passing.table.table.columns.keys()
        if self._columns.session:
            reader = self._readers[self._columns.session[0]]
            return reader.same(failing.part.keys[failing.at], passing.part.keys[passing.at])
        is_one_task = any(failing.table.has(name) and passing.table.has(name) for name in self._columns.measured)
        return is_one_task and (not self._columns.data.sessions or failing.name.stored == passing.name.stored)

    def _fails_by_amendment(self, piece: Piece) -> bool:
        """Say whether it fails a condition that was added since, and has no value that differs from a stored one."""
        if self._change is None or piece.record["filtered"] not in (one.title for one in self._change.new_clauses):
            return False
        for name in self._columns.stored_filters:
            stored = own_text(self._stored, name)
            cells = piece.table.table.columns.get(name)
            if stored is None or cells is None or self._readers[name][stored] is None:
                continue
            if not any(self._readers[name].same(stored, text) for text in cells[piece.rows]):
                return False
        return True

    def _was_stored(self, piece: Piece, record: Record) -> bool:
        """Say whether a file of this kind has given the id values before."""
        if piece.part.is_of_trials:
            return self._findings.repeats_something
        if "filters" not in self._stored and "trials" not in self._stored:  # format 0001 stored no blanks
            return True
        known = {*record["cells"], *(self._change.new_plain if self._change else ())}
        return known.issuperset(self._plain_of(piece))

    def _plain_of(self, piece: Piece) -> list[str]:
        return [name for name in piece.part.stored_columns if name in self._columns.plain]

    def _remove_own(self, piece: Piece, record: Record) -> set[str]:
        """Take the file's own columns out. Returns those that had a value."""
        removed = {name: record["cells"].pop(name, "") for name in self._plain_of(piece)}
        return {name for name, text in removed.items() if self._readers[name][text] is not None}

    def _remove_all(self, piece: Piece, record: Record, sessions: Sessions) -> set[str]:
        gone = {name for name, text in record["cells"].items() if self._readers[name][text] is not None}
        gone |= {name for session in sessions.clear() for name in session["columns"]}
        record["cells"] = {}
        unstored = gone.intersection(self._columns.stored).difference(piece.part.stored_columns)
        if unstored:
            record["unstored"] = sorted(unstored)
        return gone


def has_values(record: Record, columns: Columns) -> bool:
    """Say whether any row that passes `where` has left something that the protocol still uses."""
    if "filtered" in record:
        return False
    has_cells = not record.get("cells", {}).keys().isdisjoint(columns.stored)
    has_filters = not record.get("filters", {}).keys().isdisjoint(columns.filters)
    return has_cells or has_filters or any(map(length, record.get("trials", ())))


def _speaks_of_the_id(piece: Piece, column: str) -> bool:
    """Say whether the file is a list that only answers `where` for each id, as a list of withdrawals does."""
    if piece.part.stored_columns or len(piece.rows) > 1 or column not in piece.table.table.columns:
        return False
    labels = piece.table.columns.labels.get(column)
    is_yes_or_no = column in piece.table.columns.truths or bool(labels and labels <= _YES_OR_NO)
    return is_yes_or_no or _others_pass(piece)


def _own(pieces: Sequence[Piece], column: str) -> bool:
    return any(column in piece.table.table.columns for piece in pieces)


def _others_pass(piece: Piece) -> bool:
    """A file of another visit, or of a page of instructions, has no row that passes at all."""
    table = piece.table
    return bool(table.has_passing_rows[table.files[piece.rows[0]]])


def _is_the_same_but_fails(passing: Piece, failing: Piece) -> bool:
    """Say whether a newer export shows the very rows to fail."""
    if not (failing.failure() and _others_pass(failing)):
        return False
    own = failing.table.table.columns
    other = passing.table.table.columns
    names = [
        name for name in failing.part.stored_columns if name in other and name not in failing.table.columns.filters
    ]
    return all(other[name][passing.rows].to_list() == own[name][failing.rows].to_list() for name in names)
