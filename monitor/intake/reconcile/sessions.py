"""An id's sessions, as a batch's are laid over them. A session is replaced whole, or not at all.

Which stored session a new one stands for depends on the protocol, and there is a class for each way.
"""

from collections.abc import Iterable, Sequence

from monitor.intake.observe.observer import Observer
from monitor.intake.reconcile.comparing import Comparer, Relation, joined
from monitor.intake.reconcile.findings import Change, Findings
from monitor.intake.reconcile.identities import lies_in_other_folders
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.records import Session, length
from monitor.intake.uploads import UNNAMED


class Sessions:
    """Without `sessions = true`, an id has one session of each task, whatever its file is called."""

    def __init__(self, stored: Iterable[Session], observer: Observer, findings: Findings, *, reasoned: bool) -> None:
        self._observer = observer
        self._columns = observer.columns
        self._compare = Comparer(observer)
        self._findings = findings
        self._reasoned = reasoned
        self._slots: dict[int, Session] = {}
        self._count = 0
        self._closed: set[int] = set()
        """The slots that pieces of this batch have taken, and that its later pieces are not compared with."""
        for session in stored:
            self._append(session)

    def as_list(self) -> list[Session]:
        return list(self._slots.values())

    def add(self, piece: Piece, *, closing: bool) -> None:
        """Take in a piece's session. With `closing`, it is known to differ from those that are added after it."""
        [sent] = piece.record["trials"]
        slots = self._place(sent, piece)
        if not slots:
            slots = [self._append(sent)]
            self._findings.has_news = True
        if closing:
            self._closed.update(slots)

    def fail(self, piece: Piece) -> None:
        """Take in a piece none of whose rows passes `where`."""
        failing = piece.failing_trials()
        slots = self._of_its_task(self._slots, failing)
        if not slots:
            return
        stored = self._joined(slots)
        are_the_same_rows = has_its_name(stored, failing) or 2 * self._compare.count_now_failing(
            stored, piece
        ) >= length(stored)
        if not (are_the_same_rows and self._drop_as_failing(slots, piece)):
            self._findings.other_rows.append(piece)

    def finish(self, pieces: Sequence[Piece]) -> None:
        """Settle whatever can be told only once all the batch's pieces are in."""

    def clear(self) -> list[Session]:
        """Take out every session that has rows, and return those."""
        return [self._slots.pop(slot) for slot, session in list(self._slots.items()) if length(session)]

    def _place(self, sent: Session, piece: Piece) -> list[int]:
        """Lay the session over the stored ones that it stands for, and give their slots."""
        slots = self._of_its_task(self._slots, sent)
        if slots:
            self._lay_over(slots, sent, piece)
        return slots

    def _append(self, session: Session) -> int:
        self._count += 1
        self._slots[self._count] = session
        return self._count

    def _replace(self, slots: Sequence[int], sent: Session) -> None:
        self._slots[slots[0]] = sent
        for slot in slots[1:]:
            del self._slots[slot]

    def _joined(self, slots: Sequence[int]) -> Session:
        return joined([self._slots[slot] for slot in slots])

    def _of_its_task(self, slots: Iterable[int], sent: Session) -> list[int]:
        """Files with other columns to sum up are of other tasks, and stand side by side."""
        found = []
        for slot in slots:
            if slot in self._slots and slot not in self._closed:
                both = [set(self._columns.trial) & session["columns"].keys() for session in (sent, self._slots[slot])]
                measured = [names.intersection(self._columns.measured) for names in both]
                first, second = measured if all(measured) else both
                if not first.isdisjoint(second):
                    found.append(slot)
        return found

    def _lay_over(self, slots: list[int], sent: Session, piece: Piece) -> Relation:
        findings = self._findings
        stored = self._joined(slots)
        relation = self._compare.relation(stored, sent, piece)
        findings.repeats_something = True
        if relation is Relation.OLDER and not self._is_a_correction(stored, piece):
            findings.older_copies.append(piece)
            return relation
        if relation is Relation.OTHER:
            findings.changes.append(self._compare.contradiction(stored, sent, piece))
        findings.repeated_sessions += sum(length(self._slots[slot]) > 0 for slot in slots)
        findings.has_news |= relation is not Relation.SAME
        if relation is not Relation.SAME or self._compare.tells_more(sent, stored):
            self._replace(slots, sent)
        return relation

    def _is_a_correction(self, stored: Session, piece: Piece) -> bool:
        """The piece has only some of the stored rows. Say whether it is more than an older copy, and note why."""
        failure = piece.failure()
        if failure and self._compare.drops_more(stored, piece) and self._compare.count_now_failing(stored, piece):
            complaint = "a trial that passed `where` now fails it."
            self._findings.changes.append(Change(piece, complaint, row=failure[0], column=failure[1]))
            return True
        if self._reasoned:
            self._findings.changes.append(Change(piece, "the file has only some of this id's stored trials."))
        return self._reasoned

    def _drop_as_failing(self, slots: list[int], piece: Piece) -> bool:
        """Take out sessions whose rows now all fail `where`. A mere blank does not do that, since it never erases."""
        failure = piece.failure()
        if not self._compare.fails_by_amendment(self._joined(slots), piece):
            if not failure:
                return False
            complaint = "trials that passed `where` now fail it."
            self._findings.changes.append(Change(piece, complaint, row=failure[0], column=failure[1]))
        for slot in slots:
            del self._slots[slot]
        self._findings.repeats_something = True
        self._findings.has_news = True
        return True


def has_its_name(stored: Session, sent: Session) -> bool:
    return stored["file"] == sent["file"] != UNNAMED or lies_in_other_folders(stored["file"], sent["file"])
