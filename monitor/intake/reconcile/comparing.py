"""How a session that was sent stands to a stored one. Nothing is changed here."""

from collections.abc import Sequence
from enum import Enum, auto

from monitor.intake.observe.amendments import change_for
from monitor.intake.observe.observer import Observer
from monitor.intake.reconcile import matching
from monitor.intake.reconcile.findings import GIVE_A_REASON, Change
from monitor.intake.reconcile.matching import Row, missing_from
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.records import Session, length
from monitor.notation.values import Value

BEYOND_CHANCE = 5
"""How many different rows two sessions must share for that to be no chance."""
_OTHER_TRIALS = (
    "If this is another person, give them another id. If it is another session, set sessions = true, with `session_by`"
    f" if the files do not tell sessions apart; if a retake, set `repeats`. {GIVE_A_REASON}"
)


class Relation(Enum):
    SAME = auto()
    GROWN = auto()
    """Every stored row is still there, with more rows or with blanks filled in."""
    OLDER = auto()
    """It has only some of the stored rows, and contradicts none."""
    OTHER = auto()


class Comparer:
    def __init__(self, observer: Observer) -> None:
        self._protocol = observer.protocol
        self._columns = observer.columns
        self._readers = observer.readers

    def relation(self, stored: Session, sent: Session, piece: Piece) -> Relation:
        names = self._shared(stored, sent)
        is_new = sent["columns"].keys() - stored["columns"].keys()
        brings_columns = not is_new.isdisjoint(self._columns.trial)
        if names and all(sent["columns"].get(name) == stored["columns"][name] for name in names):  # usual, and cheap
            return Relation.GROWN if brings_columns else Relation.SAME

        old, new = self.rows([_without_a_cut_value(stored, sent), sent], names)
        if self._holds(new, old):
            return Relation.GROWN if brings_columns or not self._holds(old, new) else Relation.SAME
        if self._has_only_updates(stored, sent) or self.fails_by_amendment(stored, piece):
            return Relation.GROWN
        return Relation.OLDER if self._holds(old, new) else Relation.OTHER

    def rows(self, sessions: Sequence[Session], names: Sequence[str] | None = None) -> list[list[Row]]:
        """Parse the sessions, by default in the columns on which the first two can be compared."""
        return matching.parsed(sessions, self._shared(*sessions[:2]) if names is None else names, self._readers)

    def tells_more(self, sent: Session, stored: Session) -> bool:
        """The rows are the same, but something about them may be new."""
        has_dropped_more = _dropped(sent) > _dropped(stored)
        is_confirmed = "unfinished" in stored and "unfinished" not in sent
        has_more_columns = not sent["columns"].keys() <= stored["columns"].keys()
        return has_dropped_more or is_confirmed or has_more_columns or change_for(stored, self._protocol) is not None

    def contradiction(self, stored: Session, sent: Session, piece: Piece) -> Change:
        """Point at a stored row that is gone, and at the new row that is most like it."""
        names = self._shared(stored, sent)
        old, new = self.rows([stored, sent])
        lost = missing_from(new, old)
        unknown = missing_from(old, new)
        if not lost or not unknown:
            return Change(
                piece, "this id's trials are in another order than before, and the protocol steps through them."
            )
        was = lost[0]
        now = min(unknown, key=lambda row: sum(a != b for a, b in zip(old[was], new[row], strict=True)))
        name = next(name for name, a, b in zip(names, old[was], new[now], strict=True) if a != b)
        value = sent["columns"][name][now] if name in sent["columns"] else ""
        complaint = "{value} differs from this id's trials as they were received."
        return Change(
            piece, complaint, _OTHER_TRIALS, piece.passing_rows[now], name, stored["columns"][name][was], value
        )

    # Stored rows that now fail `where`

    def fails_by_amendment(self, stored: Session, piece: Piece) -> bool:
        """Say whether every stored row is there unchanged, though some now fail a condition that was added since."""
        change = change_for(stored, self._protocol)
        if change is None or not change.new_clauses:
            return False
        failing = piece.failing_trials()
        names = [name for name in self._shared(stored, failing) if name not in self._columns.updates]
        old, *sent = self.rows([stored, failing, *piece.record.get("trials", ())], names)
        return not missing_from([row for rows in sent for row in rows], old)

    def count_now_failing(self, stored: Session, piece: Piece) -> int:
        """Count the stored rows that could be among the failing ones, whose values a withdrawal may have wiped."""
        failing = piece.failing_trials()
        names = [name for name in self._shared(stored, failing) if name not in self._columns.filters]
        old, new, *passing = self.rows([stored, failing, *piece.record.get("trials", ())], names)
        lost = [old[row] for row in missing_from(passing[0], old)] if passing else old
        return len(new) - len(missing_from(lost, new))

    def drops_more(self, stored: Session, piece: Piece) -> bool:
        return len(piece.rows) - len(piece.passing_rows) > _dropped(stored)

    # Whether a likeness could be chance

    def is_telling(self, part: Session, whole: Session) -> bool:
        """Say whether the rows of `part` are too many and too varied to lie in `whole` by chance."""
        inner, outer = self.rows([part, whole])
        # Among rows of few kinds, any short session is found in a long one.
        is_rare = 2 * len(set(outer)) >= len(outer) or matching.is_a_run_in(outer, inner)
        return is_rare and len(set(inner)) >= BEYOND_CHANCE and len(self.measured_values(part)) > 1

    def is_an_edit(self, stored: Session, sent: Session) -> bool:
        """Half of the stored rows are there, and they are too varied for that to be chance."""
        old, new = self.rows([stored, sent])
        shared = set(old) & set(new)
        is_varied = 2 * len(self.measured_values(stored)) >= len(old)
        return len(shared) >= BEYOND_CHANCE - 1 and 2 * len(shared) >= len(old) and is_varied

    def measured_values(self, session: Session) -> set[Value | None]:
        """They are rounded, since they only serve to tell quickly that two sessions have nothing in common."""
        names = [name for name in self._columns.measured if name in session["columns"]]
        values = {self._readers[name][text] for name in names for text in set(session["columns"][name])}
        return {float(f"{value:.9g}") if isinstance(value, float) else value for value in values if value is not None}

    def _shared(self, stored: Session, sent: Session) -> list[str]:
        """Name the columns to compare. One that was not stored cannot be, and the session's own label need not be."""
        columns = self._columns
        names = [name for name in columns.in_sessions if name in stored["columns"]]
        names = [name for name in names if name in sent["columns"] or name in columns.trial]
        return [name for name in names if name not in columns.session or name in columns.measured]

    def _holds(self, whole: list[Row], part: list[Row]) -> bool:
        if len(part) > len(whole):
            return False
        if self._columns.steps_through_rows:
            return matching.are_in_order(whole, part)
        return not missing_from(whole, part)

    def _has_only_updates(self, stored: Session, sent: Session) -> bool:
        if not self._columns.updates:
            return False
        old, new = self.rows(
            [stored, sent], [name for name in self._shared(stored, sent) if name not in self._columns.updates]
        )
        return self._holds(new, old)


def joined(sessions: Sequence[Session]) -> Session:
    """Put sessions one under another, to compare them with a file that may hold them all."""
    if len(sessions) == 1:
        return sessions[0]
    names = dict.fromkeys(name for session in sessions for name in session["columns"])
    columns = {
        name: [cell for one in sessions for cell in one["columns"].get(name, [""] * length(one))] for name in names
    }
    return sessions[-1] | {"columns": columns}


def _dropped(session: Session) -> int:
    return sum(session.get("dropped", {}).values())


def _without_a_cut_value(stored: Session, sent: Session) -> Session:
    """Blank the value in which the stored file ended, if the new one only completes it."""
    name = stored.get("unfinished")
    if name is None or name not in sent["columns"] or length(sent) < length(stored):
        return stored
    *whole, cut = stored["columns"][name]
    if not sent["columns"][name][len(whole)].startswith(cut):
        return stored
    return stored | {"columns": {**stored["columns"], name: [*whole, ""]}}
