"""With `session_by`, that column says which session a row is of, whatever its file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from monitor.intake.observe.amendments import change_for
from monitor.intake.observe.observer import Observer
from monitor.intake.problems import quoted
from monitor.intake.reconcile.comparing import BEYOND_CHANCE, Relation
from monitor.intake.reconcile.findings import GIVE_A_REASON, Change, Findings
from monitor.intake.reconcile.matching import missing_from
from monitor.intake.reconcile.ordering import minutes_meant_by
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.reconcile.sessions import Sessions, has_its_name
from monitor.intake.records import Session, length
from monitor.notation.values import Value

_DATE = re.compile(r"\d+[-./ ]\w+[-./ ,]+\d+|[a-z]{3,9} \d\d?, \d{4}", re.IGNORECASE)
_RELABELLED = f"{GIVE_A_REASON} The stored session is then dropped. If both are right, send this one by itself."


class SessionsByKey(Sessions):
    def __init__(self, stored: Iterable[Session], observer: Observer, findings: Findings, *, reasoned: bool) -> None:
        [self._column] = observer.columns.session
        self._reader = observer.readers[self._column]
        self._by_key: dict[Value | None, list[int]] = defaultdict(list)
        self._dates_by_format: dict[str, list[int]] = defaultdict(list)
        self._pieces: dict[int, Piece] = {}
        """Those whose sessions are new, by slot."""
        super().__init__(stored, observer, findings, reasoned=reasoned)
        self._stored = list(self._slots)

    def add(self, piece: Piece, *, closing: bool) -> None:
        last = self._count
        super().add(piece, closing=closing)
        if self._count > last:
            self._pieces[self._count] = piece

    def fail(self, piece: Piece) -> None:
        """A session that has no row left is kept empty, so that an amendment can tell that rows were left out."""
        [empty] = piece.record["trials"]
        slots = self._named_like(empty, piece)
        if slots and not length(self._joined(slots)):
            self._findings.repeats_something = True
            if self._compare.tells_more(empty, self._slots[slots[0]]):
                self._replace(slots, empty)
        elif not slots or self._drop_as_failing(slots, piece):
            slots = [self._append(empty)]
        else:
            self._findings.other_rows.append(piece)
        self._closed.update(slots)

    def finish(self, pieces: Sequence[Piece]) -> None:
        self._retire_ungrouped(pieces)
        absent = [slot for slot in self._stored if slot in self._slots and slot not in self._closed]
        absent = [slot for slot in absent if length(self._slots[slot])]
        if not absent or not self._closed:
            return
        relabelled = self._relabelled(absent)
        for old, new in relabelled.items():
            label = quoted(self._label(self._slots.pop(old)))
            complaint = f"this session has the very rows of session {label}, which the batch lacks."
            self._findings.changes.append(Change(self._pieces[new], complaint, _RELABELLED, column=self._column))
        if self._is_cumulative():
            self._findings.lacks_sessions = any(slot > min(self._closed) for slot in absent if slot not in relabelled)

    def _place(self, sent: Session, piece: Piece) -> list[int]:
        slots = self._named_like(sent, piece)
        if slots:
            self._lay_over(slots, sent, piece)
        return slots

    def _append(self, session: Session) -> int:
        slot = super()._append(session)
        if self._has_its_key(session):
            label = self._label(session)
            self._by_key[self._reader[label]].append(slot)
            if _DATE.match(label):
                self._dates_by_format[_format_of(label)].append(slot)
        return slot

    def _label(self, session: Session) -> str:
        """Format 0001 kept it only among the session's columns."""
        return session["key"] if "key" in session else session["columns"].get(self._column, [""])[0]

    def _named_like(self, sent: Session, piece: Piece) -> list[int]:
        label = self._label(sent)
        return self._of_its_task(self._by_key[self._reader[label]], sent) or self._of_the_same_date(sent, piece)

    # Labels that have changed

    def _of_the_same_date(self, sent: Session, piece: Piece) -> list[int]:
        """A spreadsheet rewrites 2027-01-03 as 03/01/2027, which is still the same day."""
        label = self._label(sent)
        others = [slots for written, slots in self._dates_by_format.items() if written != _format_of(label)]
        if not others or not _DATE.match(label):
            return []
        day_first = self._columns.data.day_first
        meant = minutes_meant_by(label, day_first)
        candidates = {
            slot: minutes_meant_by(self._label(self._slots[slot]), day_first)
            for slot in self._of_its_task(chain(*others), sent)
        }
        slots = [slot for slot, own in candidates.items() if not meant.isdisjoint(own)]
        alike = [slot for slot in slots if self._compare.relation(self._slots[slot], sent, piece) is Relation.SAME]
        is_in_doubt = len(meant) > 1 or any(len(candidates[slot]) > 1 for slot in slots)
        if slots and not alike and is_in_doubt:
            complaint = (
                f"{{value}} may be the stored session {quoted(self._label(self._slots[slots[0]]))}, or another day."
            )
            remedy = "Write the dates as before, or set day_first under [data]."
            self._findings.conflicts.append(Change(piece, complaint, remedy, column=self._column, value=label))
        return (alike or slots)[:1]

    def _is_cumulative(self) -> bool:
        """Say whether the batch repeats most of the stored sessions, as a whole export does."""
        return 2 * len(self._closed.intersection(self._stored)) >= len(self._stored)

    def _relabelled(self, absent: list[int]) -> dict[int, int]:
        """Pair stored sessions that the batch lacks with new ones that have their very rows, if that is no chance."""
        new = list(self._pieces)
        if not self._closed.intersection(self._stored) and 1 < len(absent) <= len(new):
            old_series = self._joined(absent)
            old_rows, new_rows = self._compare.rows([old_series, self._joined(new[: len(absent)])])
            if old_rows == new_rows and self._is_telling(old_series, precise_values=2):
                return dict(zip(absent, new, strict=False))

        # An export of the last few days lacks the oldest ones, but never one in between.
        is_cumulative = self._is_cumulative()
        found: dict[int, int] = {}
        for old in absent:
            is_a_gap = is_cumulative and old > min(self._closed)
            if not is_a_gap and length(self._slots[old]) < BEYOND_CHANCE:
                continue
            twin = next((slot for slot in new if slot not in found.values() and self._are_alike(old, slot)), None)
            if twin and self._is_telling(self._slots[old], precise_values=1 if is_a_gap else BEYOND_CHANCE):
                found[old] = twin
        return found

    def _are_alike(self, old: int, new: int) -> bool:
        stored = self._slots[old]
        sent = self._slots[new]
        return (
            length(stored) == length(sent) and self._compare.relation(stored, sent, self._pieces[new]) is Relation.SAME
        )

    def _is_telling(self, session: Session, *, precise_values: int) -> bool:
        """Ratings such as 3 and 4 often come again by chance. Times such as 512 do not."""
        values = self._compare.measured_values(session)
        precise = [value for value in values if isinstance(value, float) and float(f"{value:.2g}") != value]
        return len(precise) >= precise_values or 2 * len(values) >= max(length(session), 2 * BEYOND_CHANCE)

    # After an amendment of `session_by`

    def _has_its_key(self, session: Session) -> bool:
        change = change_for(session, self._observer.protocol)
        return not (change and change.regroups)

    def _retire_ungrouped(self, pieces: Sequence[Piece]) -> None:
        """Sessions from before the amendment give way, once their rows have come with their labels."""
        ungrouped = {slot: session for slot, session in self._slots.items() if not self._has_its_key(session)}
        if not ungrouped:
            return
        labelled = [session for slot, session in self._slots.items() if slot not in ungrouped]
        labelled += [piece.failing_trials() for piece in pieces if piece.part.is_of_trials]
        for slot, session in ungrouped.items():
            names = [name for name in self._columns.trial if name in session["columns"] and name != self._column]
            own, *others = self._compare.rows([session, *labelled], names)
            of_its_file = [rows for one, rows in zip(labelled, others, strict=True) if has_its_name(session, one)]
            is_telling = self._reasoned or len(set(own)) >= BEYOND_CHANCE
            if (self._reasoned and of_its_file) or not missing_from(
                list(chain(*others if is_telling else of_its_file)), own
            ):
                del self._slots[slot]
                self._findings.has_news = True
                self._findings.repeats_something = True
            else:
                self._closed.add(slot)


def _format_of(date: str) -> str:
    """Give how a date is written, whichever day it is."""
    return re.sub(r"\d\d?", "9", re.sub(r"[^\W\d]+", "a", date))
