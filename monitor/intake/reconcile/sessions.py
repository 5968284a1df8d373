"""An id's sessions, and how a new one relates to them: the same, grown, an older copy, another one, or a correction.

A session is replaced whole, or not at all.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import chain

from monitor.intake.observe.amendments import change_for
from monitor.intake.observe.observer import Observer
from monitor.intake.reconcile import matching
from monitor.intake.reconcile.findings import GIVE_A_REASON, Change, Findings
from monitor.intake.reconcile.identities import lies_in_other_folders
from monitor.intake.reconcile.matching import Row, missing_from
from monitor.intake.reconcile.pieces import Piece
from monitor.intake.records import Session, length
from monitor.intake.uploads import UNNAMED
from monitor.notation.values import Value

_BEYOND_CHANCE = 5  # different rows
_OTHER_TRIALS = (
    "If this is another person, give them another id. If it is another session, set sessions = true, with `session_by`"
    f" if the files do not tell sessions apart; if a retake, set `repeats`. {GIVE_A_REASON}"
)
_NAME_THE_SESSION = (
    'Name the column that tells sessions apart, such as the day or "@file", as `session_by` under [data]. Then send all'
    " the files again."
)


class Relation(Enum):
    """How a session that was sent stands to a stored one."""

    SAME = auto()
    GROWN = auto()
    OLDER = auto()
    OTHER = auto()


class Sessions:
    """One id's sessions, as new ones are laid over them."""

    def __init__(self, stored: Iterable[Session], observer: Observer, findings: Findings, *, reasoned: bool) -> None:
        self._protocol = observer.protocol
        self._columns = observer.columns
        self._readers = observer.readers
        self._findings = findings
        self._reasoned = reasoned
        self._slots: dict[int, Session] = {}
        self._by_key: dict[Value | None, list[int]] = defaultdict(list)
        self._count = 0
        self._values: dict[int, set[Value | None]] = {}
        self._closed: set[int] = set()
        """Sessions that later pieces are not compared with."""
        for session in stored:
            self._append(session)

    def as_list(self) -> list[Session]:
        return list(self._slots.values())

    def add(self, piece: Piece, *, closing: bool) -> None:
        """Take in a piece's session. With `closing`, it is known to differ from those that are added after it."""
        [sent] = piece.record["trials"]
        named = self._named_like(sent)
        relation = self._lay_over(named, sent, piece) if named else None
        is_by_file = self._columns.data.sessions and not self._columns.session
        if is_by_file and relation not in (Relation.SAME, Relation.OLDER):
            named = self._look_for_its_rows(named, sent, piece)
        if not named:
            named = [self._append(sent)]
            self._findings.has_news = True
        if closing:
            self._closed.update(named)

    def fail(self, piece: Piece) -> None:
        """Take in a piece none of whose rows passes `where`."""
        failing = piece.failing_trials()
        empty = piece.record.get("trials", [])
        named = self._named_like(empty[0] if empty else failing)
        with_rows = [slot for slot in named if length(self._slots[slot])]
        if with_rows and not self._has_come_to_fail(self._joined(with_rows), failing, piece):
            return
        if empty and named and not with_rows:
            self._findings.repeats_something = True
            if not self._tells_more(empty[0], self._slots[named[0]]):
                return
        for slot in named:
            del self._slots[slot]
        for session in empty:
            self._append(session)

    def clear(self) -> list[Session]:
        """Take out every session that has rows, and return those."""
        return [self._slots.pop(slot) for slot, session in list(self._slots.items()) if length(session)]

    def retire_ungrouped(self) -> None:
        """Sessions from before an amendment of `session_by` give way, once their rows have come with their keys."""
        ungrouped = {slot: session for slot, session in self._slots.items() if not self._has_its_key(session)}
        if not (self._columns.session and ungrouped):
            return
        keyed = [session for slot, session in self._slots.items() if slot not in ungrouped]
        names = [name for name in self._columns.trial if name not in self._columns.session]
        for slot, session in ungrouped.items():
            own, *others = matching.parsed([session, *keyed], names, self._readers)
            in_its_file = (rows for one, rows in zip(keyed, others, strict=True) if self._has_its_name(session, one))
            pool = list(chain(*others if self._reasoned or len(set(own)) >= _BEYOND_CHANCE else in_its_file))
            is_superseded = self._reasoned and any(self._has_its_name(session, one) for one in keyed)
            if is_superseded or not missing_from(pool, own):
                del self._slots[slot]
                self._findings.has_news = True
                self._findings.repeats_something = True

    # Finding the stored session that a new one stands for

    def _append(self, session: Session) -> int:
        self._count += 1
        self._slots[self._count] = session
        if self._columns.session and self._has_its_key(session):
            self._by_key[self._key_of(session)].append(self._count)
        return self._count

    def _has_its_key(self, session: Session) -> bool:
        change = change_for(session, self._protocol)
        return not (change and change.regroups)

    def _key_of(self, session: Session) -> Value | None:
        """Format 0001 kept the key only among the session's columns."""
        [name] = self._columns.session
        return self._readers[name][session["key"] if "key" in session else session["columns"].get(name, [""])[0]]

    def _named_like(self, sent: Session) -> list[int]:
        slots = self._by_key[self._key_of(sent)] if self._columns.session else list(self._slots)
        found = self._of_its_task(slots, sent)
        if self._columns.data.sessions and not self._columns.session:
            return [slot for slot in found if self._slots[slot]["file"] == sent["file"] != UNNAMED]
        return found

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

    def _has_its_name(self, stored: Session, sent: Session) -> bool:
        return stored["file"] == sent["file"] != UNNAMED or lies_in_other_folders(stored["file"], sent["file"])

    def _joined(self, slots: Sequence[int]) -> Session:
        sessions = [self._slots[slot] for slot in slots]
        if len(sessions) == 1:
            return sessions[0]
        names = dict.fromkeys(name for session in sessions for name in session["columns"])
        columns = {
            name: [cell for one in sessions for cell in one["columns"].get(name, [""] * length(one))] for name in names
        }
        return sessions[-1] | {"columns": columns}

    def _replace(self, slots: Sequence[int], sent: Session) -> None:
        self._slots[slots[0]] = sent
        self._values.pop(slots[0], None)
        for slot in slots[1:]:
            del self._slots[slot]

    # Comparing the two

    def _lay_over(self, slots: list[int], sent: Session, piece: Piece) -> Relation:
        findings = self._findings
        stored = self._joined(slots)
        relation = self._relation(stored, sent, piece)
        findings.repeats_something = True
        if relation is Relation.SAME:
            findings.repeated_sessions += len(slots)
            if self._tells_more(sent, stored):
                self._replace(slots, sent)
            return relation
        if relation is Relation.OLDER and not self._is_a_correction(stored, piece):
            findings.older_copies.append(piece)
            return relation
        if relation is Relation.OTHER:
            findings.changes.append(self._contradiction(stored, sent, piece))
        findings.repeated_sessions += len(slots)
        findings.has_news = True
        self._replace(slots, sent)
        return relation

    def _tells_more(self, sent: Session, stored: Session) -> bool:
        """The rows are the same, but something about them may be new."""
        has_dropped_more = sum(sent.get("dropped", {}).values()) > sum(stored.get("dropped", {}).values())
        is_confirmed = "unfinished" in stored and "unfinished" not in sent
        has_more_columns = not sent["columns"].keys() <= stored["columns"].keys()
        return has_dropped_more or is_confirmed or has_more_columns or change_for(stored, self._protocol) is not None

    def _shared(self, stored: Session, sent: Session) -> list[str]:
        """Name the columns to compare. One that was not stored cannot be."""
        return [
            name
            for name in self._columns.in_sessions
            if name in stored["columns"] and (name in sent["columns"] or name in self._columns.trial)
        ]

    def _relation(self, stored: Session, sent: Session, piece: Piece) -> Relation:
        names = self._shared(stored, sent)
        brings_columns = any(name in self._columns.trial and name not in names for name in sent["columns"])
        if all(sent["columns"].get(name) == stored["columns"][name] for name in names):  # the usual case, and cheap
            return Relation.GROWN if brings_columns or length(sent) > length(stored) else Relation.SAME

        stored = _without_a_cut_value(stored, sent)
        old, new = matching.parsed([stored, sent], names, self._readers)
        if self._holds(new, old):
            return Relation.GROWN if brings_columns or not self._holds(old, new) else Relation.SAME
        if self._is_explained(stored, sent, piece):
            return Relation.GROWN
        return Relation.OLDER if self._holds(old, new) else Relation.OTHER

    def _holds(self, whole: list[Row], part: list[Row]) -> bool:
        if len(part) > len(whole):
            return False
        if self._columns.steps_through_rows:
            return matching.are_in_order(whole, part)
        return not missing_from(whole, part)

    def _is_explained(self, stored: Session, sent: Session, piece: Piece) -> bool:
        """Say whether the stored rows that are gone only changed where that is expected, or fail an amended `where`."""
        change = change_for(stored, self._protocol)
        is_stricter = change is not None and bool(change.new_clauses)
        if not (is_stricter or self._columns.updates):
            return False
        names = [name for name in self._shared(stored, sent) if name not in self._columns.updates]
        if not is_stricter:
            old, new = matching.parsed([stored, sent], names, self._readers)
            return self._holds(new, old)
        old, new, failing = matching.parsed([stored, sent, piece.failing_trials()], names, self._readers)
        return not missing_from(new + failing, old)

    def _is_a_correction(self, stored: Session, piece: Piece) -> bool:
        """The piece has only some of the stored rows. Say whether it is more than an older copy, and note why."""
        failing = piece.failing_trials()
        failure = piece.failure()
        drops_more = length(failing) > sum(stored.get("dropped", {}).values())
        if failure and drops_more and self._is_among(failing, stored):
            complaint = "a trial that passed `where` now fails it."
            self._findings.changes.append(Change(piece, complaint, row=failure[0], column=failure[1]))
            return True
        if self._reasoned:
            self._findings.changes.append(Change(piece, "the file has only some of this id's stored trials."))
        return self._reasoned

    def _has_come_to_fail(self, stored: Session, failing: Session, piece: Piece) -> bool:
        """No row of the piece passes. Say whether these are the stored trials, and not others such as the practice."""
        change = change_for(stored, self._protocol)
        is_amended = change is not None and piece.record["filtered"] in (clause.title for clause in change.new_clauses)
        failure = piece.failure()
        is_named = bool(self._columns.session) or self._has_its_name(stored, failing)
        if not ((failure or is_amended) and (is_named or self._is_among(failing, stored))):
            self._findings.older_copies.append(piece)
            return False
        if failure and not is_amended:
            complaint = "trials that passed `where` now fail it."
            self._findings.changes.append(Change(piece, complaint, row=failure[0], column=failure[1]))
        self._findings.repeats_something = True
        self._findings.has_news = True
        return True

    def _is_among(self, failing: Session, stored: Session) -> bool:
        """Say whether a failing row could be a stored one. Its values may have been wiped, as after a withdrawal."""
        names = [name for name in self._shared(stored, failing) if name not in self._columns.filters]
        old, new = matching.parsed([stored, failing], names, self._readers)
        return len(missing_from(old, new)) < len(new)

    def _contradiction(self, stored: Session, sent: Session, piece: Piece) -> Change:
        names = self._shared(stored, sent)
        old, new = matching.parsed([stored, sent], names, self._readers)
        lost = missing_from(new, old)
        if not lost:
            return Change(
                piece, "this id's trials are in another order than before, and the protocol steps through them."
            )
        unknown = missing_from(old, new)
        if not unknown:
            return Change(piece, "some of this id's stored trials are gone, and the rest are in another order.")
        was = lost[0]
        now = min(unknown, key=lambda row: sum(a != b for a, b in zip(old[was], new[row], strict=True)))
        name = next(name for name, a, b in zip(names, old[was], new[now], strict=True) if a != b)
        value = sent["columns"][name][now] if name in sent["columns"] else ""
        complaint = "{value} differs from this id's trials as they were received."
        return Change(
            piece, complaint, _OTHER_TRIALS, piece.passing_rows[now], name, stored["columns"][name][was], value
        )

    # Sessions that only their files name

    def _look_for_its_rows(self, named: list[int], sent: Session, piece: Piece) -> list[int]:
        """A file may hold sessions that are stored under other names. Returns the slots that it has taken."""
        held = []
        edited = []
        for slot in self._with_a_value_of(sent, besides=named):
            relation = self._relation(self._slots[slot], sent, piece)
            if relation is Relation.OLDER and not named:
                self._take_if_beyond_chance([slot], sent, piece, relation)
                return [slot]
            if relation in (Relation.SAME, Relation.GROWN):
                held.append(slot)
            elif relation is Relation.OTHER and self._is_an_edit(self._slots[slot], sent):
                edited.append(slot)
        taken = sorted(held + edited)
        if edited:
            self._lay_over(taken, sent, piece)
        elif held:
            self._take_if_beyond_chance(taken, sent, piece, Relation.GROWN)
        taken = [slot for slot in taken if slot in self._slots]
        if named and taken:  # it is there already, under its own name
            self._replace([*taken, *named], sent)
            return taken[:1]
        return taken or named

    def _with_a_value_of(self, sent: Session, besides: list[int]) -> list[int]:
        """List the sessions that have any measured value in common with this one, which is quick to tell."""
        sent_values = self._measured_values(sent)
        slots = self._of_its_task([slot for slot in self._slots if slot not in besides], sent)
        for slot in slots:
            if slot not in self._values:
                self._values[slot] = self._measured_values(self._slots[slot])
        return [slot for slot in slots if not self._values[slot].isdisjoint(sent_values)]

    def _take_if_beyond_chance(self, slots: list[int], sent: Session, piece: Piece, relation: Relation) -> None:
        stored = self._joined(slots)
        old, new = matching.parsed([stored, sent], self._shared(stored, sent), self._readers)
        part, whole = (new, old) if relation is Relation.OLDER else (old, new)
        # Among rows of few kinds, any short session is found in a long one.
        is_telling = 2 * len(set(whole)) >= len(whole) or matching.is_a_run_in(whole, part)
        is_varied = len(set(part)) >= _BEYOND_CHANCE and len(self._measured_values(stored)) > 1
        is_beyond_chance = (is_telling and is_varied) or self._has_its_name(stored, sent)
        if is_beyond_chance and not missing_from(whole, part):
            self._lay_over(slots, sent, piece)
        else:
            complaint = "this could be a new session, or the same values as a stored one sent again."
            self._findings.conflicts.append(Change(piece, complaint, _NAME_THE_SESSION))

    def _is_an_edit(self, stored: Session, sent: Session) -> bool:
        """Half of the stored rows are there, and they are too varied for that to be chance."""
        old, new = matching.parsed([stored, sent], self._shared(stored, sent), self._readers)
        shared = set(old) & set(new)
        values = self._measured_values(stored)
        return len(shared) >= _BEYOND_CHANCE - 1 and 2 * len(shared) >= len(old) and 2 * len(values) >= len(old)

    def _measured_values(self, session: Session) -> set[Value | None]:
        """They are rounded, since they only rule out sessions that have nothing in common."""
        names = [name for name in self._columns.measured if name in session["columns"]]
        values = {self._readers[name][text] for name in names for text in set(session["columns"][name])}
        return {float(f"{value:.9g}") if isinstance(value, float) else value for value in values if value is not None}


def _without_a_cut_value(stored: Session, sent: Session) -> Session:
    """Blank the value in which the stored file ended, if the new one only completes it."""
    name = stored.get("unfinished")
    if name not in sent["columns"] or name is None or length(sent) < length(stored):
        return stored
    *whole, cut = stored["columns"][name]
    if not sent["columns"][name][len(whole)].startswith(cut):
        return stored
    return stored | {"columns": {**stored["columns"], name: [*whole, ""]}}
